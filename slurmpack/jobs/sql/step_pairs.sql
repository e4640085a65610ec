-- A replayed step fills the gaps of its job's archived step with the same number.
-- Among several of those, one that began at the same time comes first.
update replayed_steps set archived_key = pair.part_key from (
    select r.rowid as replayed_row, arg_min(a.part_key, (
        a.time_start is distinct from r.time_start, coalesce(a.time_start, 0), a.part_key
    )) as part_key
    from replayed_steps r join step_owners a on a.job_key = r.job_key and a.id_step = r.id_step
        and a.step_het_comp is not distinct from r.step_het_comp
    group by all
) pair where replayed_steps.rowid = pair.replayed_row;
