-- Archived steps or suspensions, the parts, each with the `job_key` of its owner or null.
-- A part names its job only by cluster and index. Among the jobs with those, an archived one of the
-- part's own release comes first, then any archived one, then the others. In each of these ranks,
-- only the last job that was submitted by the part's start and the next one can own it. The nearer
-- in time does, or the first if they are equally near, provided that it is within a day.
with parts as not materialized (
    select *, coalesce(cluster, '') as place, clipped_time(time_start) as moment from {parts}
), owners as materialized (
    select job_key, coalesce(cluster, '') as place, job_db_inx, release, is_archived, id_job,
        coalesce(time_start, 0) as started, clipped_time(time_submit) as since,
        clipped_time(coalesce(time_end, {last_time})) as until
    from merged_jobs where job_db_inx is not null and (cluster is not null or is_archived)
), contested as materialized (
    select place, job_db_inx from owners group by all having count(*) > 1
), ranks(rank, are_archived) as (
    values (0, true), (1, true), (2, false)
), rivals as materialized (
    select place, job_db_inx, rank, if(rank = 0, release, '') as rank_release, since,
        arg_min((job_key, since, until), (id_job, started, release, until)) as first,
        arg_max((job_key, since, until), (id_job, started, release, until)) as last
    from owners semi join contested using (place, job_db_inx)
    join ranks on is_archived = are_archived group by all
), claims as (
    select part_key, place, job_db_inx, moment, rank, if(rank = 0, release, '') as rank_release
    from parts semi join contested using (place, job_db_inx) cross join ranks
), candidates as (
    select part_key, moment, c.rank, unnest([earlier.last, later.first]) as job
    from claims c
    asof left join rivals earlier on (c.place, c.job_db_inx, c.rank, c.rank_release)
        = (earlier.place, earlier.job_db_inx, earlier.rank, earlier.rank_release)
        and moment >= earlier.since
    asof left join rivals later on (c.place, c.job_db_inx, c.rank, c.rank_release)
        = (later.place, later.job_db_inx, later.rank, later.rank_release)
        and moment < later.since
), nearest as (
    select part_key, arg_min(job[1], (rank, distance(moment, job[2], job[3]), job[2])) as job_key
    from candidates where job is not null and distance(moment, job[2], job[3]) <= {largest_skew}
    group by part_key
)
select parts.* exclude (place, moment), coalesce(
    nearest.job_key, if(distance(moment, since, until) <= {largest_skew}, sole.job_key, null)
) as job_key
from parts
left join (from owners anti join contested using (place, job_db_inx)) sole using (place, job_db_inx)
left join nearest using (part_key)
