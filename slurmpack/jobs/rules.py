"""Which rows are the same job, which copy wins, which job owns a step, and what is unset.

Two executors apply these rules: `assembly` and `ownership` to one row at a time, and `tidy` to
whole columns of archived rows. Columns have the names of slurmdbd's tables, or of `facts.HEAD`.

Messages are only ever applied one at a time. They are about the same job if they have its id and
submit time; `runs` has the exceptions.
"""

from __future__ import annotations

from typing import NamedTuple

from slurmpack.wire.sentinels import INFINITE, INFINITE64, NO_VAL, NO_VAL16, NO_VAL64


class Copies(NamedTuple):
    """When two archived rows of a cluster are copies. The winner counts whole, gaps included."""

    identity: tuple[str, ...]
    """Copies are equal in all of these."""
    one_of: tuple[str, ...]
    """They are also equal in one of these. Each is tried in turn, on the winners so far."""
    precedence: tuple[str, ...]
    """The copy with the highest values wins, and between equals the one that was read last."""


# A database that was made afresh uses ids and indexes again, so these alone identify nothing.
# A row that was loaded and archived again after an upgrade has another release, but the same end.
JOB_COPIES = Copies(
    identity=("job_db_inx", "time_submit", "id_job", "time_start"),
    one_of=("release", "time_end"),
    precedence=("mod_time", "time"),
)
STEP_COPIES = Copies(
    identity=("id_step", "step_het_comp", "time_start"),
    one_of=("release", "time_end"),
    precedence=("time", "time_end"),
)
"""Among the steps of one job, or among those of one index that have no job."""


class Owners(NamedTuple):
    """Jobs that can own an archived step or suspension, given that they have its cluster and index.

    Put in the order of `JOB_COPIES`, two are considered: the last that was submitted by the part's
    start, and the next. The nearer in time owns it, or the first if they are equally near.
    """

    are_archived: bool
    share_its_release: bool


OWNERS = (Owners(True, True), Owners(True, False), Owners(False, False))
"""Each group is tried in turn. A part that none of them owns is an orphan.

A job with no index owns none, and nor does one that is known only from a queue.
"""
LARGEST_CLOCK_SKEW = 86_400
"""How many seconds before its job's submission, or after its end, a part can start."""
LAST_TIME = (1 << 36) - 1
"""The end of a job that has none. A later time counts as this one, and a negative one as 0."""

_NO_TIME = (0, NO_VAL, INFINITE)
_NO_USER = (-1, NO_VAL, INFINITE)
_NO_ID = (0, NO_VAL)
JOB_UNSET: dict[str, tuple[object, ...]] = {
    "job_db_inx": (0, NO_VAL, NO_VAL64),
    "sluid": (0,),
    "id_array_job": _NO_ID,
    "id_array_task": (NO_VAL,),
    "array_max_tasks": (0,),
    "het_job_id": _NO_ID,
    "het_job_offset": (NO_VAL,),
    "id_assoc": _NO_ID,
    "id_qos": _NO_ID,
    "id_resv": _NO_ID,
    "id_wckey": _NO_ID,
    "exit_code": (NO_VAL,),
    "derived_ec": (NO_VAL,),
    "kill_requid": _NO_USER,
    "time_submit": _NO_TIME,
    "time_eligible": _NO_TIME,
    "time_start": _NO_TIME,
    "time_end": _NO_TIME,
    "timelimit": (0,),
    "priority": (NO_VAL, INFINITE),
    "nodelist": ("None assigned", "(null)"),
    "cpus_req": (NO_VAL,),
    "segment_size": (0, NO_VAL16),
    "script_hash_inx": (0,),
    "env_hash_inx": (0,),
}
"""The values that stand for None, besides empty text."""
STEP_UNSET: dict[str, tuple[object, ...]] = {
    "step_het_comp": (NO_VAL,),
    "exit_code": (NO_VAL,),
    "kill_requid": _NO_USER,
    "time_start": _NO_TIME,
    "time_end": _NO_TIME,
    "timelimit": (0, NO_VAL, INFINITE),
    "step_name": ("(null)",),
    "nodelist": ("(null)",),
    "tres_alloc": ("(null)",),
    "req_cpufreq_min": (NO_VAL,),
    "req_cpufreq": (NO_VAL,),
    "req_cpufreq_gov": (NO_VAL,),
    "user_sec": (NO_VAL, NO_VAL64),
    "sys_sec": (NO_VAL, NO_VAL64),
    "act_cpufreq": (NO_VAL,),
    "consumed_energy": (NO_VAL, NO_VAL64, INFINITE64, float(NO_VAL64)),
}
SET_ONLY_WITH = {"id_array_task": "id_array_job", "het_job_offset": "het_job_id"}
"""Rows that slurmdbd made up from a later message have zeros for the keys."""
