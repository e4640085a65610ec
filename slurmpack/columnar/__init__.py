"""Record tables: as Arrow columns, and in DuckDB.

`batches.batches` is the way in. It gives queues and archives to the fast decoder in `lockstep/`,
and all other input to the ordinary decoder, whose records `from_records` turns into the same
columns. `schemas` says what those columns are. `record_tables` keeps them in the DuckDB of
`engine`, beside the files that `exported` finds.
"""

FORMAT_VERSION = 1
"""Of exported tables."""
VERSION_KEY = "slurmpack.format_version"
TIDY_TABLES = ("jobs", "steps")
SNAPSHOTS = "job_snapshots"
"""Not a type of Slurm's: the jobs that `job_state` and DBD_GOT_JOBS hold, one to a row."""
NAMES = "names"
"""Not a type of Slurm's: the names that an export was given, or found in state files."""
