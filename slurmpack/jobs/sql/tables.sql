-- A negative amount, or one too large for its unit, is a sentinel or damage.
create macro amount(value, unit := 1) as
    case when value between 0 and 9223372036854775807 // unit - 1 then value::bigint * unit end;
create macro dated(epoch) as case when epoch between 0 and {year_10000} - 1 then epoch end;
create macro moment(epoch) as make_timestamptz(dated(epoch) * 1000000);
create macro microseconds(whole, fraction) as
    case when whole between 0 and 4000000000000 and fraction >= 0
        then whole * 1000000 + fraction end;

-- What a job's steps used, as seff counts it. The peak is that of the step whose tasks' peaks add
-- up to the most. Archives up to 17.11 have only the tasks' average. The `case` keeps DuckDB from
-- splitting that text for the rows that don't need it.
create table job_usage as
select job_key,
    sum(microseconds(user_sec, user_usec) + microseconds(sys_sec, sys_usec)) / 1e6
        as used_cpu_seconds,
    max(coalesce(
        tres_count(tres_usage_in_tot, {mem}),
        case when task_cnt is not null
            then amount(tres_count(tres_usage_in_ave, {mem})::hugeint * task_cnt) end
    )) as peak_memory_bytes
from step_rows group by job_key;
