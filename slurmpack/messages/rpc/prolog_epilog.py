"""What slurmctld tells each of a job's nodes when the job begins there, and when it must end."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.rpc.credential import JobCredential
from slurmpack.messages.rpc.gres_state import GRES_MAGIC
from slurmpack.messages.rpc.job_record import JobRecord
from slurmpack.messages.rpc.node_record import NodeRecord, PartRecord
from slurmpack.messages.rpc.plugin_data import SelectJobinfo
from slurmpack.messages.states import JOB_STATE
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Array,
    Bitmap,
    HexBitmap,
    List,
    M,
    Maybe,
    StepId,
    Str,
    Time,
    V,
    When,
    filler,
    gated,
    record,
    wire,
)
from slurmpack.wire.declare import varying


@record
class GresPrep:
    """One resource of a job, such as its GPUs, as prologs and epilogs see it. gres_prep_pack."""

    _magic = filler(GRES_MAGIC)
    plugin_id: int = wire(U32, means=M.name)
    node_cnt: int = wire(U32)
    gres_cnt_node_alloc: list[int] | None = wire(Maybe(Array(U64)))
    gres_bit_alloc: list[Bitmap | None] | None = wire(Maybe(Array(HexBitmap, count="node_cnt")))


_GRES_PREP = varying(List(GresPrep), before={V.v25_05: Array(GresPrep, count=U16)})


@message("REQUEST_LAUNCH_PROLOG", since=V.v22_05)
class RequestLaunchProlog:
    """Starts a job's prolog and extern step on a node. _pack_prolog_launch_msg.

    From 25.11 only `cred` names the job. `job_ptr` and what follows are for a step manager.
    """

    alloc_tls_cert: str | None = gated(Str, since=V.v25_05, means=M.opaque)
    job_gres_prep: list[GresPrep] | None = wire(_GRES_PREP)
    job_id: int | None = gated(U32, until=V.v25_11, means=M.job_id)
    het_job_id: int = wire(U32, means=M.job_group)
    uid: int = wire(U32, means=M.uid)
    gid: int = wire(U32, means=M.gid)
    alias_list: str | None = gated(Str, until=V.v25_05, means=M.address)
    nodes: str | None = wire(Str, means=M.hosts)
    std_err: str | None = gated(Str, until=V.v23_11, means=M.path)
    std_out: str | None = gated(Str, until=V.v23_11, means=M.path)
    work_dir: str | None = wire(Str, means=M.path)
    x11: int = wire(U16)
    x11_alloc_host: str | None = wire(Str, means=M.hosts)
    x11_alloc_port: int = wire(U16)
    x11_magic_cookie: str | None = wire(Str, secret=True)
    x11_target: str | None = wire(Str, means=M.free_text)
    x11_target_port: int = wire(U16)
    spank_job_env: list[str | None] = wire(Array(Str), secret=True)
    cred: JobCredential = wire(JobCredential)
    user_name: str | None = gated(Str, until=V.v23_11, means=M.user)
    job_ptr: JobRecord | None = gated(Maybe(JobRecord), since=V.v24_05)
    job_node_array: list[NodeRecord] | None = gated(
        When("job_ptr", List(NodeRecord)), since=V.v24_05
    )
    part_ptr: PartRecord | None = gated(When("job_ptr", PartRecord), since=V.v24_05)


@record
class _KillJob:
    cred: JobCredential | None = wire(Maybe(JobCredential))
    details: str | None = wire(Str, means=M.free_text)
    derived_ec: int = wire(U32, means=M.wait_status)
    exit_code: int = wire(U32, means=M.wait_status)
    job_gres_prep: list[GresPrep] | None = wire(_GRES_PREP)
    step_id: StepId = wire(StepId)
    het_job_id: int = wire(U32, means=M.job_group)
    job_state: int = wire(U32, means=JOB_STATE)
    job_uid: int = wire(U32, means=M.uid)
    job_gid: int = wire(U32, means=M.gid)
    nodes: str | None = wire(Str, means=M.hosts)
    select_jobinfo: SelectJobinfo | None = gated(SelectJobinfo, until=V.v23_02)
    spank_job_env: list[str | None] = wire(Array(Str), secret=True)
    start_time: int = wire(Time)
    time: int = wire(Time)
    work_dir: str | None = wire(Str, means=M.path)


@message("REQUEST_TERMINATE_JOB", since=V.v22_05)
class RequestTerminateJob(_KillJob):
    """Ends whatever is left of a job on a node, and runs the epilog. _pack_kill_job_msg."""


@message("REQUEST_ABORT_JOB", since=V.v22_05)
class RequestAbortJob(_KillJob):
    """Kills a job that a node runs and slurmctld does not expect there. _pack_kill_job_msg."""


@message("REQUEST_KILL_PREEMPTED", since=V.v22_05)
class RequestKillPreempted(_KillJob):
    """Ends a job that must make way for another. _pack_kill_job_msg."""


@message("REQUEST_KILL_TIMELIMIT", since=V.v22_05)
class RequestKillTimelimit(_KillJob):
    """Ends a job or a step whose time is up. _pack_kill_job_msg."""
