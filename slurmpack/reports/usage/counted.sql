-- A later size of a resized job has no waiting time. A resized job's steps are all filed under the
-- size that they began in, and an unfinished job's haven't reported, so neither has an efficiency.
create temp table counted as
with resizes as (
    select distinct cluster, id_job, time_end as time_submit, true as follows_resize
    from allocations where state = {resizing}
), sized as (
    select job.*, (time_start < job.time_submit or follows_resize) is true as is_later_size,
        time_end is not null and not is_later_size
            and state is distinct from {resizing} as is_whole,
        tres_count(tres_alloc, {cpu}) as cpus, tres_count(tres_alloc, {mem}) as mebibytes
    from allocations job left join resizes on job.cluster is not distinct from resizes.cluster
        and job.id_job = resizes.id_job and job.time_submit = resizes.time_submit
)
select job_key, {keys} first, last, suspensions, time_suspended, resources, joules, has_run, cpus,
    mebibytes, time_end is null as is_unfinished, has_run and not is_later_size as has_waited,
    case when has_waited and time_eligible <= first then first - time_eligible end as wait,
    case when is_whole and cpus is not null then used_cpu_seconds end as cpu_used,
    case when is_whole and mebibytes is not null then peak_memory_bytes end as memory_used,
    is_datable(first, last) as is_dated,
    first < {end} and greatest(last, first + 1) > {start} as is_in_range,
    {unnamed} as unnamed
from sized left join job_usage using (job_key);

create temp view dated as from counted where is_dated;
