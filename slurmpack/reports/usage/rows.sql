-- A row for each period and group. What was measured for a whole job is shared among its parts by
-- their length, and evenly among its nodes. Each ratio is over the jobs for which it is known.
with parts as materialized (
    select *, active_seconds(suspensions, time_suspended, first, last, first, last) as whole_active
    from {parts}
), shares as (
    select {group}, resources, position, node_count, sum(seconds) as seconds, sum(active) as active
    from parts where has_run group by all
), by_tres as (
    select {group}, entry.id, sum(
        allocated_seconds(entry, seconds, active) * (position + 1) // node_count
        - allocated_seconds(entry, seconds, active) * position // node_count
    ) as total
    from (select *, unnest(tres_entries(resources)) as entry from shares) group by all
), measures as (
    select {group}, count(*) as jobs,
        sum(if(seconds = 0, 1, seconds / (last - first)) * joules / node_count)
            filter (has_run) as energy,
        sum(cpu_used * active / whole_active / node_count) filter (active > 0 and whole_active > 0)
            / sum(cpus::double * active / node_count)
            filter (cpu_used is not null and whole_active > 0) as cpu_efficiency,
        sum(memory_used::double * seconds / node_count) filter (mebibytes > 0)
            / sum(mebibytes::double * seconds / node_count)
            filter (memory_used is not null) / 1048576 as memory_efficiency,
        quantile_cont(wait, [0.5, 0.95]) filter (since = first) as waits
    from parts group by all
)
select {group}, jobs, energy, cpu_efficiency, memory_efficiency, waits, allocated
from measures left join (
    select ({group}, 0) as whose, list((id, total)) as allocated from by_tres group by all
) on whose is not distinct from ({group}, 0)
