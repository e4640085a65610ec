"""What slurmctld saves of its triggers, its federation and its own configuration."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.federations import FederationRec
from slurmpack.messages.rpc.job_details import DependSpec
from slurmpack.messages.state import OLDEST_RELEASE
from slurmpack.wire import (
    U8,
    U16,
    U32,
    U64,
    Array,
    Bool,
    Enum,
    Flags,
    List,
    M,
    Maybe,
    RestStr,
    StepId,
    Str,
    Time,
    V,
    formerly,
    record,
    wire,
)

_WATCHED = Enum(
    dict(enumerate(("job", "node", "slurmctld", "slurmdbd", "database", "front_end", "other"), 1))
)
_EVENTS = """
    up down fail time fini reconfig block_err idle drained primary_slurmctld_failure
    primary_slurmctld_resumed_operation primary_slurmctld_resumed_control
    primary_slurmctld_acct_buffer_full backup_slurmctld_failure backup_slurmctld_resumed_operation
    backup_slurmctld_assumed_control primary_slurmdbd_failure primary_slurmdbd_resumed_operation
    primary_database_failure primary_database_resumed_operation burst_buffer draining resume
"""
_CLUSTER_IDS = 64


@message("trigger_state", channel="state", since=OLDEST_RELEASE)
class SavedTrigger:
    """A trigger, as `strigger --set` made it. _dump_trigger_state.

    `orig_time` is the offset in seconds, plus 0x8000. The four flags at the start are the
    controller's own, and are the same in every row.
    """

    ctld_failure: bool = wire(Bool)
    bu_ctld_failure: bool = wire(Bool)
    dbd_failure: bool = wire(Bool)
    db_failure: bool = wire(Bool)
    flags: int = wire(U16, means=Flags({1: "PERM"}))
    trig_id: int = wire(U32)
    res_type: int = wire(U16, means=_WATCHED)
    orig_res_id: str | None = wire(Str, means=M.hosts)
    trig_type: int = wire(
        U32, means=Flags({1 << bit: name for bit, name in enumerate(_EVENTS.split())})
    )
    orig_time: int = wire(U64)
    user_id: int = wire(U32, means=M.uid)
    group_id: int = wire(U32, means=M.gid)
    program: str | None = wire(Str, means=M.path)
    state: int = wire(U8, means=Enum({0: "pending", 1: "pulled", 2: "completed"}))

    @property
    def watches_job(self) -> bool:
        """If so, `orig_res_id` is the job's id."""
        return self.res_type == 1

    @property
    def is_completed(self) -> bool:
        return self.state == 2


@record
class FedJobInfo:
    """Which siblings hold a job. Bitmaps and arrays count by cluster id. _pack_fed_job_info."""

    cluster_lock: int = wire(U32)
    job_id: int = wire(U32, means=M.job_id)
    siblings_active: int = wire(U64)
    siblings_viable: int = wire(U64)
    updating_sibs: list[int] = wire(Array(U32, count=_CLUSTER_IDS))
    updating_time: list[int] = wire(Array(Time, count=_CLUSTER_IDS))


@record
class RemoteDepJob:
    """A sibling's job that depends on jobs of this cluster. _pack_remote_dep_job."""

    array_job_id: int = wire(U32, means=M.job_group)
    array_task_id: int = wire(U32)
    depend_list: list[DependSpec] = wire(Array(DependSpec))
    dependency: str | None = wire(Str, means=M.plain)
    is_array: bool = wire(Bool)
    _job_id = formerly("step_id.job_id", U32, until=V.v25_11)
    name: str | None = wire(Str, means=M.name)
    step_id: StepId = wire(StepId, since=V.v25_11)
    user_id: int = wire(U32, means=M.uid)


@message("fed_mgr_state", channel="state", since=OLDEST_RELEASE)
class FedMgrState:
    """The cluster's federation, or None, and its federated jobs. fed_mgr_state_save."""

    federation: FederationRec | None = wire(Maybe(FederationRec))
    fed_job_list: list[FedJobInfo] | None = wire(List(FedJobInfo))
    remote_dep_job_list: list[RemoteDepJob] | None = wire(List(RemoteDepJob))


@message("clustername", channel="state", since=OLDEST_RELEASE)
class SavedClusterName:
    """The cluster's name and, from 24.11, `|` and its id. _create_clustername_file."""

    text: str = wire(RestStr, means=M.cluster)

    @property
    def cluster_name(self) -> str:
        return self.text.partition("|")[0]

    @property
    def cluster_id(self) -> int | None:
        digits = self.text.partition("|")[2].strip()
        return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 6 else None


@message("last_config_lite", channel="state", since=OLDEST_RELEASE)
class LastConfigLite:
    """The accounting plugin with which slurmctld last ran. dump_config_state_lite."""

    accounting_storage_type: str | None = wire(Str, means=M.plain)


@message("priority_last_decay_ran", channel="state", since=OLDEST_RELEASE, event_time="last_ran")
class PriorityLastDecayRan:
    """When fair-share usage last decayed, and was last reset. _write_last_decay_ran."""

    last_ran: int = wire(Time)
    last_reset: int = wire(Time)
