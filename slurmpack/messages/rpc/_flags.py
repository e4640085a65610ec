"""The names of flags and levels that several RPCs carry, as Slurm's commands spell them."""

from __future__ import annotations

from slurmpack.wire import Enum, Flags, Naming, V
from slurmpack.wire.releases import Release


def _by_bit(names: str) -> dict[int, str]:
    """`names` starts at the lowest bit, with a dash for an unused one."""
    return {1 << bit: name for bit, name in enumerate(names.split()) if name != "-"}


SHOW_FLAGS = Flags(_by_bit("ALL DETAIL - MIXED LOCAL SIBLING FEDERATION FUTURE"))
LOG_LEVEL = Enum(
    dict(enumerate(("quiet", "fatal", "error", "info", "verbose", "debug")))
    | {level + 4: f"debug{level}" for level in range(2, 6)}
)
RESERVATION_FLAGS = Flags(
    _by_bit("""
    MAINT NO_MAINT DAILY NO_DAILY WEEKLY NO_WEEKLY IGNORE_JOBS NO_IGNORE_JOBS ANY_NODES
    NO_ANY_NODES STATIC NO_STATIC PART_NODES NO_PART_NODES OVERLAP SPEC_NODES FIRST_CORES
    TIME_FLOAT REPLACE ALL_NODES PURGE_COMP WEEKDAY NO_WEEKDAY WEEKEND NO_WEEKEND FLEX NO_FLEX
    DURATION_PLUS DURATION_MINUS NO_HOLD_JOBS_AFTER_END REPLACE_DOWN NO_PURGE_COMP MAGNETIC
    NO_MAGNETIC SKIP HOURLY NO_HOURLY GRES_REQ - USER_DELETE NO_USER_DELETE SCHED_FAILED FORCE_START
    """)
)

_DEBUG_FLAGS = _by_bit("""
    SelectType Steps Triggers CPU_Bind NetworkRaw NO_CONF_HASH Gres MPI Data ConMgr Network Priority
    Backfill Gang Reservation FrontEnd Sack Switch Energy TLS License Profile Interconnect
    GLOB_SILENCE Namespace - Protocol BackfillMap TraceJobs Route DB_Assoc DB_Event DB_Job DB_QOS
    DB_Query DB_Reservation DB_Resource DB_Step DB_Usage DB_WCKey BurstBuffer CpuFrequency Power
    thread DB_Archive DB_TRES JobComp NodeFeatures Federation Hetjob Accrue DBD_Agent Agent
    Dependency JobAccountGather Cgroup Script Metrics
""")
_OLDER_DEBUG_FLAGS = {
    # The bit, the first release without this name, and the name.
    (9, V.v24_11, "WorkQueue"),
    (19, V.v24_05, "ExtSensors"),
    (24, V.v25_11, "JobContainer"),
    (43, V.v24_05, "TimeCray"),
    (46, V.v23_02, "Elasticsearch"),
}


def _debug_flags(flags: int, release: Release) -> str:
    older = {1 << bit: name for bit, until, name in _OLDER_DEBUG_FLAGS if release < until}
    return Flags(_DEBUG_FLAGS | older).spell(flags, release)


DEBUG_FLAGS = Naming("flags", _debug_flags)
