-- Archived steps with no owner get a job that has nothing but their cluster and index.
insert into merged_jobs by name
select min(part_key) as job_key, cluster, job_db_inx, max(release) as release, '' as origin,
    false as is_described, false as is_archived, false as is_only_saved
from step_rows where job_key is null group by cluster, job_db_inx;

update step_rows set job_key = orphan.job_key from merged_jobs orphan
where step_rows.job_key is null and orphan.id_job is null
    and step_rows.cluster is not distinct from orphan.cluster
    and step_rows.job_db_inx is not distinct from orphan.job_db_inx;
