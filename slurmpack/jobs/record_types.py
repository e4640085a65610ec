"""The record tables that jobs are made from, and the columns by which each one names a job."""

from __future__ import annotations

from typing import NamedTuple

SNAPSHOTS = "job_snapshots"
"""Not a type of Slurm's: the jobs that `job_state` and DBD_GOT_JOBS hold, one to a row."""
NAMES = "names"
"""Not a type of Slurm's: the names that an export was given, or found in state files."""


class Keys(NamedTuple):
    """Where a record table has a job's ids and times. Each is a column, or `column.member`."""

    job: str
    db_index: str
    submit: str | None
    times: tuple[str, ...] = ()
    """The first of these that is set tells when the event happened."""
    aliases: tuple[str, str, str] | None = None
    """The array's id, the heterogeneous job's id and the SLUID."""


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
_OF_RESERVATION = "ReservationRec", "[rec]", "coalesce(_time, rec.time_start)"
_OF_JOBS = """[
    {'associd': job.associd, 'account': job.account, 'user': job.user, 'cluster': job.cluster}
    for job in my_list
]"""
NAMED_ITEMS = {
    "DBD_ADD_RESV": _OF_RESERVATION,
    "DBD_MODIFY_RESV": _OF_RESERVATION,
    "DBD_GOT_RESVS": ("ReservationRec", "my_list", "_time"),
    "DBD_GOT_ASSOCS": ("AssocRec", "my_list", "_time"),
    "DBD_GOT_JOBS": ("JobRec", _OF_JOBS, "_time"),
    "DBD_GOT_QOS": ("QosRec", "my_list", "_time"),
    "DBD_GOT_TRES": ("TresRec", "my_list", "_time"),
    "RESPONSE_JOB_STEP_STAT": ("TresRec", "jobacct.tres_list", "_time"),
    "ACCOUNTING_UPDATE_MSG": ("", "update_list", "_time"),
    "resv_table": ("ResvTable", "[{'id_resv': id_resv, 'resv_name': resv_name}]", "time_start"),
}
"""For each type that gives names: the class of its items, and SQL for their list and its time."""
TABLES_READ = frozenset({*JOB_TYPES, *PART_TYPES, *HANDSHAKES, COLD_START, NAMES, *NAMED_ITEMS})
"""All that jobs and their names are made from, but for scripts."""
