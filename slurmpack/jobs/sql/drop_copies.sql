-- Archived rows are copies if they agree in their identity, and in their release or their end.
-- A database that was made afresh uses ids and indexes again, so those alone identify nothing,
-- and a row that was loaded and archived again after an upgrade has another release.
-- The copy that comes first by precedence counts whole, and between equals the one read last.
delete from {table} where {key} in (
    with rivals as materialized (
        select distinct on ({key}) {key}, {identity}, release, time_end,
            [{precedence}, {key}] as precedence
        from {table} where hash({identity}) in (
            select hash({identity}) as shared from {table} group by shared having count(*) > 1
        )
    ), by_release as (
        from rivals
        qualify row_number() over (partition by {identity}, release order by precedence desc) = 1
    )
    select {key} from rivals
    except
    select arg_max({key}, precedence) from by_release group by {identity}, time_end
);
