"""Which nodes a job was given, and whether they are ready."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.clusters import ClusterRec
from slurmpack.messages.rpc.codes import WHY_WAITING
from slurmpack.messages.rpc.plugin_data import SelectJobinfo
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Address,
    Array,
    M,
    Maybe,
    StepId,
    Str,
    V,
    When,
    formerly,
    gated,
    record,
    wire,
)


@record
class ResourceAllocation:
    """A job's nodes, or none while it is pending. _pack_resource_allocation_response_msg.

    `cpu_count_reps` says how many nodes in a row have each count of `cpus_per_node`.
    """

    account: str | None = wire(Str, means=M.account)
    alias_list: str | None = gated(Str, until=V.v25_05, means=M.address)
    batch_host: str | None = wire(Str, means=M.hosts)
    environment: list[str | None] = wire(Array(Str), secret=True)
    error_code: int = wire(U32, means=WHY_WAITING)
    gid: int | None = gated(U32, since=V.v23_02, means=M.gid)
    group_name: str | None = gated(Str, since=V.v23_02, means=M.group)
    job_submit_user_msg: str | None = wire(Str, means=M.free_text)
    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    node_cnt: int = wire(U32)
    node_addr: list[Address] | None = gated(Maybe(Array(Address)), until=V.v25_05)
    node_list: str | None = wire(Str, means=M.hosts)
    ntasks_per_board: int = wire(U16)
    ntasks_per_core: int = wire(U16)
    ntasks_per_tres: int = wire(U16)
    ntasks_per_socket: int = wire(U16)
    num_cpu_groups: int = wire(U32)
    cpus_per_node: list[int] | None = wire(When("num_cpu_groups", Array(U16)))
    cpu_count_reps: list[int] | None = wire(When("num_cpu_groups", Array(U32)))
    partition: str | None = wire(Str, means=M.partition)
    pn_min_memory: int = wire(U64)
    qos: str | None = wire(Str, means=M.qos)
    resv_name: str | None = wire(Str, means=M.name)
    select_jobinfo: SelectJobinfo | None = gated(SelectJobinfo, until=V.v23_02)
    segment_size: int | None = gated(U16, since=V.v25_11)
    start_protocol_ver: int | None = gated(U16, since=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    tres_per_node: str | None = gated(Str, since=V.v23_02, means=M.tres_names)
    tres_per_task: str | None = gated(Str, since=V.v25_05, means=M.tres_names)
    uid: int | None = gated(U32, since=V.v23_02, means=M.uid)
    user_name: str | None = gated(Str, since=V.v23_02, means=M.user)
    working_cluster_rec: ClusterRec | None = wire(Maybe(ClusterRec))


@message("RESPONSE_RESOURCE_ALLOCATION", since=V.v22_05)
class ResponseResourceAllocation(ResourceAllocation):
    """Answers salloc or srun, and is sent again when a pending job starts."""


@message("RESPONSE_JOB_ALLOCATION_INFO", since=V.v22_05)
class ResponseJobAllocationInfo(ResourceAllocation):
    """The nodes of a job that exists already."""


@message("RESPONSE_HET_JOB_ALLOCATION", since=V.v22_05)
class ResponseHetJobAllocation:
    """The nodes of each component. An ordinary job has one. _pack_job_info_list_msg."""

    job_resp_list: list[ResourceAllocation] = wire(Array(ResourceAllocation, count=U16))


@record
class _AllocationQuery:
    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    req_cluster: str | None = wire(Str, means=M.cluster)


@message("REQUEST_JOB_ALLOCATION_INFO", since=V.v22_05)
class RequestJobAllocationInfo(_AllocationQuery):
    """Asks for a job's nodes. _pack_job_alloc_info_msg."""


@message("REQUEST_HET_JOB_ALLOC_INFO", since=V.v22_05)
class RequestHetJobAllocInfo(_AllocationQuery):
    """srun asks for the nodes of the job that it runs in. _pack_job_alloc_info_msg."""


@message("REQUEST_JOB_END_TIME", since=V.v22_05)
class RequestJobEndTime(_AllocationQuery):
    """Asks when a job's time is up. SRUN_TIMEOUT answers. _pack_job_alloc_info_msg."""


@message("REQUEST_JOB_READY", since=V.v22_05)
class RequestJobReady:
    """Asks whether a job's nodes have booted and run their prologs. _pack_job_ready_msg."""

    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    step_id: StepId = wire(StepId, since=V.v25_11)
    show_flags: int = wire(U16)
