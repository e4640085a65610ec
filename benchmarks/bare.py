"""The least that sacct could cost: one DuckDB query, from an export's tidy tables to six fields.

python benchmarks/bare.py FOLDER
"""

import os
import sys

import duckdb

QUERY = """
create macro clock(s) as
    if(s >= 86400, s // 86400 || '-', '')
    || printf('%02d:%02d:%02d', s // 3600 % 24, s // 60 % 60, s % 60);
create macro cpu(s) as
    if(s >= 3600, clock(s::bigint), printf('%02d:%06.3f', (s // 60)::bigint % 60, s % 60));
copy (
    select id, name, state, elapsed, rss, cpu from (
        select submit_time, job_id, '' as step, job_id::varchar as id, name, state,
            clock(elapsed_seconds) as elapsed, null as rss, cpu(used_cpu_seconds) as cpu
        from 'jobs.parquet'
        union all
        select job_submit_time, job_id, step, job_id || '.' || step, name, state,
            clock(elapsed_seconds), max_rss_bytes // 1024 || 'K', cpu(cpu_seconds)
        from 'steps.parquet'
    ) order by submit_time, job_id, step
) to '/dev/stdout' (delimiter '|')
"""

if __name__ == "__main__":
    os.chdir(sys.argv[1])
    duckdb.connect(config={"threads": 1}).execute(QUERY)
