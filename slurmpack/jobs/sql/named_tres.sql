-- Each allocation as a map from name to count. A TRES with no name goes by its id.
-- Until the id of GPUs is known, any TRES with no name could be them.
create table named_tres as
with allocations as (
    select distinct tres_alloc from merged_jobs where tres_alloc is not null
), entries as (
    select tres_alloc, coalesce(name, entry.id::varchar) as name,
        bool_or(name is null) as is_unnamed, max(entry.count) as count
    from (select tres_alloc, unnest(tres_entries(tres_alloc)) as entry from allocations)
    left join tres_names on tres_names.id = entry.id
    group by 1, 2
)
select tres_alloc,
    map_from_entries(coalesce(list_sort(list((name, count)) filter (count >= 0)), [])) as tres,
    coalesce(
        max(count) filter (name = '{gpu}'), sum(count) filter (name like '{gpu}:%')::bigint,
        if({knows_gpus} or bool_or(is_unnamed) is not true, 0, null)
    ) as gpus,
    max(count) filter (name = 'billing') as billing
from allocations left join entries using (tres_alloc) group by tres_alloc;
