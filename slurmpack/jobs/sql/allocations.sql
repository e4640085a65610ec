-- What each job held, and from when to when. One that never started belongs to the moment when it
-- ended, or else was submitted. A REVOKED one was run by another cluster of its federation.
-- Slurm keeps a job's energy among its TRES, but that is a total and no allocation.
create temp view allocations as
select *, coalesce(held_from, time_end, time_submit, -1) as first,
    coalesce(held_until, first) as last,
    if(',{energy}=' in concat(',', tres_alloc),
        regexp_replace(tres_alloc, '(^|,){energy}=[^,]*', ''), tres_alloc) as resources,
    nullif(tres_count(tres_alloc, {energy}), 0) as joules,
    -- Older releases store a job that was cancelled while it waited as one of no length.
    held_from is not null
        and (first < last or tres_count(tres_alloc, {node}) is not null) as has_run
from job_rows where id_job is not null and state is distinct from {revoked};

-- The rules of slurmdbd's rollup: each job of the table is cut to each row of `periods`.
create temp macro parts_of(jobs) as table
select *, greatest(first, period_start) as since, least(last, period_end) as until,
    until - since as seconds,
    active_seconds(suspensions, time_suspended, first, last, since, until) as active
from query_table(jobs)
join periods on first < period_end and greatest(last, first + 1) > period_start;

-- A suspension frees only CPUs.
create temp macro allocated_seconds(entry, seconds, active) as
    entry.count::hugeint * if(entry.id = {cpu}, active, seconds);
