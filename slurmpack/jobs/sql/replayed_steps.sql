-- A replayed step fills the gaps of its job's archived step with the same number, or else is added.
-- Among several archived ones, one that began at the same time comes first.
create or replace table replayed_steps as {replayed};

create temp table pairs as
select r.rowid as replayed_row, arg_min(a.part_key, (
    a.time_start is distinct from r.time_start, coalesce(a.time_start, 0), a.part_key
)) as archived_key
from replayed_steps r join step_rows a on a.job_key = r.job_key and a.id_step = r.id_step
    and a.step_het_comp is not distinct from r.step_het_comp
group by all;

update step_rows set {gaps}
from pairs join replayed_steps r on r.rowid = replayed_row where part_key = archived_key;

insert into step_rows by name
select {cells} from replayed_steps where rowid not in (select replayed_row from pairs);

drop table pairs;
drop table replayed_steps;
