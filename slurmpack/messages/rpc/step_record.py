"""A step that has not ended, as slurmctld holds it."""

from __future__ import annotations

from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.rpc.gres_state import STEP_GRES, GresStepState
from slurmpack.messages.rpc.plugin_data import SWITCH_STEPINFO, SelectJobinfo, SwitchStepinfo
from slurmpack.messages.rpc.step_creation import RequestJobStepCreate
from slurmpack.messages.rpc.step_layout import STEP_LAYOUT, StepLayout
from slurmpack.messages.states import JOB_STATE
from slurmpack.wire import (
    NO_VAL,
    U16,
    U32,
    U64,
    Array,
    Bitmap,
    HexBitmap,
    M,
    Maybe,
    Str,
    Time,
    V,
    When,
    filler,
    gated,
    record,
    wire,
)


@record
class StepNumbers:
    """A step's id within its job, without the job's own."""

    step_id: int = wire(U32)
    step_het_comp: int = wire(U32)


@record
class StepRecord:
    """A step with its nodes, resources and usage so far. _pack_step_state."""

    _another_step = filler(b"\xbb\xbb", until=V.v24_11)
    step_id: StepNumbers = wire(StepNumbers)
    cyclic_alloc: int | None = gated(U16, until=V.v26_05)
    srun_pid: int = wire(U32)
    port: int = wire(U16)
    cpus_per_task: int = wire(U16)
    container: str | None = wire(Str, means=M.path)
    container_id: str | None = gated(Str, since=V.v23_02, means=M.name)
    container_type: str | None = gated(Str, since=V.v26_05, means=M.name)
    resv_port_cnt: int = wire(U16)
    state: int = wire(U16, means=JOB_STATE)
    start_protocol_ver: int = wire(U16)
    flags: int = wire(U32)
    cpu_alloc_reps: list[int] | None = gated(Array(U32), since=V.v23_11)
    cpu_alloc_values: list[int] | None = gated(Array(U16), since=V.v23_11)
    cpu_count: int = wire(U32)
    pn_min_memory: int = wire(U64)
    exit_code: int = wire(U32, means=M.wait_status)
    exit_node_bitmap: Bitmap | None = wire(When("exit_code", HexBitmap, unless=(NO_VAL,)))
    core_bitmap_job: Bitmap | None = wire(HexBitmap)
    time_limit: int = wire(U32)
    cpu_freq_min: int = wire(U32)
    cpu_freq_max: int = wire(U32)
    cpu_freq_gov: int = wire(U32)
    start_time: int = wire(Time)
    pre_sus_time: int = wire(Time)
    tot_sus_time: int = wire(Time)
    host: str | None = wire(Str, means=M.hosts)
    resv_ports: str | None = wire(Str, means=M.plain)
    name: str | None = wire(Str, means=M.name)
    network: str | None = wire(Str, means=M.free_text)
    gres_list_req: list[GresStepState] = wire(STEP_GRES)
    gres_list_alloc: list[GresStepState] = wire(STEP_GRES)
    step_layout: StepLayout | None = wire(STEP_LAYOUT)
    switch_step: SwitchStepinfo | None = wire(Maybe(SWITCH_STEPINFO))
    select_jobinfo: SelectJobinfo | None = gated(SelectJobinfo, until=V.v25_05)
    tres_alloc_str: str | None = wire(Str, means=M.tres)
    tres_fmt_alloc_str: str | None = wire(Str, means=M.tres_names)
    cpus_per_tres: str | None = wire(Str, means=M.tres_names)
    mem_per_tres: str | None = wire(Str, means=M.tres_names)
    cwd: str | None = gated(Str, since=V.v25_05, means=M.path)
    std_in: str | None = gated(Str, since=V.v25_05, means=M.path)
    std_err: str | None = gated(Str, since=V.v25_05, means=M.path)
    std_out: str | None = gated(Str, since=V.v25_05, means=M.path)
    submit_line: str | None = wire(Str, means=M.free_text)
    tres_bind: str | None = wire(Str, means=M.free_text)
    tres_freq: str | None = wire(Str, means=M.free_text)
    tres_per_step: str | None = wire(Str, means=M.tres_names)
    tres_per_node: str | None = wire(Str, means=M.tres_names)
    tres_per_socket: str | None = wire(Str, means=M.tres_names)
    tres_per_task: str | None = wire(Str, means=M.tres_names)
    jobacct: JobacctInfo | None = wire(Maybe(JobacctInfo))
    memory_allocated: list[int] = wire(Array(U64))
    step_req: RequestJobStepCreate | None = gated(Maybe(RequestJobStepCreate), since=V.v26_05)
