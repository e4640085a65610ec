"""The tidy tables, `jobs` and `steps`, made from the rows of record tables.

1. `tasks.keep` sets aside the rows that bear on them: archived ones by index, messages by job id.
2. Each of `Plan.archive_tasks` joins a range of archived rows, whole columns at a time, by the
   rules in `jobs.rules`. It diverts the rows of jobs that messages tell of too.
3. Each of `Plan.message_tasks` puts a range of job ids through `jobs.assembly`.
"""
