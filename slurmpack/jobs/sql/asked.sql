-- Each job that an entry of `wanted` asks for, with that entry's step.
-- The id of a heterogeneous job selects all of its components, unless `by_leader` is false.
create or replace temp table asked as
select job_key, het_job_id, step_id, step_het_comp from (
    select job_key, id_job, id_array_job, id_array_task, het_job_id, het_job_offset, job_db_inx,
        sluid, unnest(list_distinct(
            [id_job, id_array_job, het_job_id, job_db_inx, sluid]::hugeint[]
        )) as number
    from merged_jobs
    where id_job {is_near} or id_array_job {is_near} or het_job_id {is_near}
        or job_db_inx {is_near} or sluid {is_near}
) join wanted using (number)
where case
    when is_sluid then number in (job_db_inx, sluid)
    when array_task is not null then id_array_job = number and id_array_task = array_task
    when het_offset is not null then het_job_id = number and het_job_offset = het_offset
    else number in (id_job, id_array_job) or {by_leader} and het_job_id = number
end;
