-- A job's text is found by its hash, by its cluster and index, or in a state folder by its id.
-- One of the job's own release comes first. If several still fit, as where a database that was made
-- afresh used the index again, none is taken. An exported folder has a mark in place of a secret.
(
    with jobs as materialized (from {jobs}), texts as (
        from ({texts}) where text <> '' and not starts_with(text, '{hidden}')
    ), found as (
        select job_key, 0 as rank, texts.release = jobs.release as is_own, text
        from jobs join texts on hash = {hash}
        union all
        select job_key, 1, texts.release = jobs.release, text
        from jobs join texts on inx = {hash}_inx and home is not distinct from cluster
        union all
        select job_key, 2, true, text from jobs join texts
            on job_id = coalesce(id_array_job, id_job) and home = coalesce(cluster, origin)
        where not is_archived
    ), choices as (
        select job_key, rank, is_own, any_value(text) as text,
            min(hash(text)) = max(hash(text)) as is_one
        from found group by all
    ), chosen as (
        select job_key, arg_min_null(if(is_one, text, null), (rank, not is_own)) as text
        from choices group by job_key
    )
    select jobs.* replace (coalesce(nullif({column}, '{hidden}'), text) as {column})
    from jobs left join chosen using (job_key)
)
