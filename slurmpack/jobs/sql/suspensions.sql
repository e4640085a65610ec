-- Archived suspensions join those from messages. Of copies, the archived one that ends last counts.
update merged_jobs set suspensions = found.suspensions from (
    with archived as materialized (from ({owned}) where job_key is not null), spans as (
        select job_key, coalesce(time_start, 0) as start, nullif(time_end, 0) as "end", 1 as rank
        from archived
        union all
        select job_key, unnest(suspensions, recursive := true), 0
        from merged_jobs semi join archived using (job_key)
    )
    select job_key, list({{'start': start, 'end': "end"}} order by start) as suspensions from (
        select distinct on (job_key, start) * from spans order by rank desc, "end" desc nulls last
    ) group by job_key
) found where merged_jobs.job_key = found.job_key;
