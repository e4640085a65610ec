"""The values that slurmctld and slurmdbd store in a column that is not set."""

from __future__ import annotations

from slurmpack.wire.sentinels import INFINITE, INFINITE64, NO_VAL, NO_VAL16, NO_VAL64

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
    "consumed_energy": (NO_VAL, NO_VAL64, INFINITE64),
}
SET_ONLY_WITH = {"id_array_task": "id_array_job", "het_job_offset": "het_job_id"}
"""Rows that slurmdbd made up from a later message have zeros for the keys."""
