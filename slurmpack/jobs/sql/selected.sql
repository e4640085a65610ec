-- `is_accepted` is null if the input lacks something that a filter asks about.
create temp table verdicts as
select job_key, id_job, coalesce(cluster, origin) as home, state, {is_elsewhere} as is_elsewhere,
    {is_accepted} as is_accepted, asked_steps, time_submit, job_db_inx, time_start, release,
    time_end, id_array_job, id_array_task
from job_rows left join (
    select job_key, true as is_asked,
        if(bool_and(step_id is not null), list([step_id, step_het_comp]), null) as asked_steps
    from asked group by job_key
) using (job_key)
where {may_count};

-- Without -D, a job is hidden if it is not its id's last, or an earlier size of that one. A job
-- that another cluster of its federation ran is REVOKED here, and is hidden too. slurmdbd asks
-- about nodes only afterwards, so a job that ran elsewhere can hide another.
create temp table hidden as
select job_key from verdicts where not {duplicates} and is_accepted and state = {revoked}
union all
select job_key from verdicts
where not {duplicates} and is_accepted and state is distinct from {revoked}
    and id_job in (select id_job from verdicts group by id_job having count(*) > 1)
qualify state is distinct from {resizing} and not is_elsewhere and row_number() over (
    partition by id_job, home order by time_submit desc nulls last, job_db_inx desc nulls last,
        time_start desc nulls last, release desc, time_end desc nulls last
) > 1;

-- `place` gives sacct's order, in which archived steps with no job come last.
create temp table selected as
select job_rows.*, asked_steps, place,
    job_rows.id_job is not null and (asked_steps is null or not {has_steps}) as has_line
from job_rows join (
    select job_key, asked_steps, row_number() over (
        order by id_job is null, case when id_job is null then home end,
            coalesce(time_submit, time_end - 1, 0), coalesce(id_array_job, 0),
            id_array_task nulls last, id_job, home, job_db_inx nulls first, job_key
    ) as place
    from verdicts anti join hidden using (job_key) where is_accepted and not is_elsewhere
) using (job_key);
