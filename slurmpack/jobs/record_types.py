"""The record tables that jobs are made from, and the columns by which each one names a job."""

from __future__ import annotations

from typing import NamedTuple

from slurmpack.columnar import NAMES, SNAPSHOTS
from slurmpack.names.stored import NAMED_ITEMS


class Keys(NamedTuple):
    """Where a record table has a job's ids and times. Each is a column, or `column.member`."""

    job: str
    db_index: str
    submit: str | None
    times: tuple[str, ...] = ()
    """The first of these that is set tells when the event happened."""
    aliases: tuple[str, str, str] | None = None
    """The array's id, the heterogeneous job's id and the SLUID."""

    @property
    def event_time(self) -> str:
        """SQL for `Record.event_time`, with 0 for none."""
        times = (f"nullif({column}, 0)" for column in self.times or ("_time",))
        return f"coalesce({', '.join(times)}, 0)"


_OF_JOB = "job_id", "db_index", "submit_time"
_OF_STEP = "step_id.job_id", "db_index", "job_submit_time"
_ALIASES = "array_job_id", "het_job_id", "sluid"
MESSAGE_TYPES = {
    "DBD_JOB_START": Keys(*_OF_JOB, ("_time", "start_time", "submit_time"), _ALIASES),
    "DBD_JOB_SUSPEND": Keys(*_OF_JOB, ("_time", "suspend_time")),
    "DBD_JOB_COMPLETE": Keys(*_OF_JOB, ("_time", "end_time")),
    "DBD_STEP_START": Keys(*_OF_STEP, ("_time", "start_time")),
    "DBD_STEP_COMPLETE": Keys(*_OF_STEP, ("_time", "end_time")),
    "DBD_ID_RC": Keys("job_id", "db_index", None),
    SNAPSHOTS: Keys(*_OF_JOB, ("_time", "_written"), _ALIASES),
}
"""The tables whose rows are replayed."""
JOB_TYPES = MESSAGE_TYPES | {
    "job_table": Keys(
        "id_job",
        "job_db_inx",
        "time_submit",
        ("time_end", "time_start", "time_submit"),
        ("id_array_job", "het_job_id", "sluid"),
    )
}
"""The tables whose rows have a job id."""
PART_TYPES = ("step_table", "suspend_table")
"""The parts of an archived job, which name it only by its index."""
SCRIPT_TYPES = ("job_script_table", "job_env_table", "DBD_JOB_HEAVY", "script", "environment")
HANDSHAKES = ("REQUEST_PERSIST_INIT", "DBD_INIT")
COLD_START = "DBD_FLUSH_JOBS"
TABLES_READ = frozenset({*JOB_TYPES, *PART_TYPES, *HANDSHAKES, COLD_START, NAMES, *NAMED_ITEMS})
"""All that jobs and their names are made from, but for scripts."""
