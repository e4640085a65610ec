-- The selected jobs and steps, with their times as slurmdbd answers them. `now` is where the clock
-- stops for what is unfinished. With -T, `cuts` is true and times are cut to `since` and `until`.
-- The stored suspended seconds leave out a suspension that hasn't ended.
create temp macro with_open_suspension(seconds, state, spans, now) as seconds + if(
    state = {suspended} and spans is not null and spans[-1]['end'] is null,
    greatest(0, now - spans[-1]['start']), 0
);
create temp macro elapsed_of(started, ended, suspended, now, is_described, nodelist) as case
    when started is null then if(is_described or ended is not null and nodelist is null, 0, null)
    when suspended is not null then greatest(0, coalesce(ended, now) - started - suspended)
end;

create temp view shown_jobs as
with whole as (
    select *, case when time_start is not null then least(time_start, time_end) end as whole_start,
        with_open_suspension(time_suspended, state, suspensions, now) as whole_suspended,
        if({cuts}, least(coalesce(time_end, now), {until}), time_end) as shown_end,
        {cuts} and time_start is null and (is_described or nodelist is null) as is_unstarted
    from selected
), cut as (
    select *, case
        when is_unstarted then shown_end
        when {cuts} and whole_start is not null then greatest(whole_start, {since})
        else whole_start
    end as shown_start
    from whole
), timed as (
    select *, state as shown_state, case
        when is_unstarted then 0
        when {cuts} and whole_suspended <> 0
            and (shown_start <> whole_start or shown_end <> coalesce(time_end, now))
        then overlap(suspensions, shown_start, shown_end)
        else whole_suspended
    end as suspended
    from cut
)
select *, elapsed_of(shown_start, shown_end, suspended, now, is_described, nodelist) as elapsed
from timed;

-- A step has those columns of its job that it has no namesake of. A step with no end takes its
-- job's end and state. As in slurmdbd, one that is cut keeps all of its suspended time.
create temp view shown_steps as
with joined as (
    select {step_columns}, {job_columns},
        step.time_end is null and job.time_end is not null
            and job.state is distinct from {resizing} as ends_with_job,
        if(ends_with_job, job.time_end, step.time_end) as whole_end,
        if(ends_with_job, job.state, step.state) as shown_state
    from step_rows step join selected job using (job_key)
    where {step_conditions}
), cut as (
    select *, if({cuts_steps}, least(coalesce(whole_end, now), {until}), whole_end) as cut_end,
        case when not {cuts_steps} then time_start when time_start is null then cut_end
            else greatest(time_start, {since}) end as cut_start,
        {cuts_steps} and cut_start > cut_end as is_outside
    from joined
), timed as (
    select *, if(is_outside, null, cut_start) as shown_start,
        if(is_outside, null, cut_end) as shown_end,
        if(is_outside, time_suspended,
            with_open_suspension(time_suspended, shown_state, suspensions, now)) as suspended
    from cut
)
select *, if(is_outside, 0,
    elapsed_of(shown_start, shown_end, suspended, now, is_described, nodelist)) as elapsed
from timed;
