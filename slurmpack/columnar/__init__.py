"""Records as Arrow columns.

`batches.batches` is the way in. It gives queues and archives to the fast decoder in `lockstep/`,
and all other input to the ordinary decoder, whose records `from_records` turns into the same
columns. `schemas` says what those columns are.
"""

FORMAT_VERSION = 1
"""Of exported tables."""
VERSION_KEY = "slurmpack.format_version"
TIDY_TABLES = ("jobs", "steps")
