"""Partitions, as sinfo and squeue ask for them and as an administrator changes them."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.rpc._flags import SHOW_FLAGS
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Array,
    Bitmap,
    Enum,
    Flags,
    HexBitmap,
    List,
    M,
    Str,
    Time,
    V,
    gated,
    record,
    wire,
)

PARTITION_STATE = Enum({0: "INACTIVE", 1: "DOWN", 2: "DRAIN", 3: "UP"})
_SETTINGS = (
    "DEFAULT",
    "HIDDEN",
    "NO_ROOT",
    "ROOT_ONLY",
    "REQ_RESV",
    "LLN",
    "EXCLUSIVE_USER",
    "PDOI",
)
PARTITION_FLAGS = Flags(
    {1 << bit: name for bit, name in enumerate(_SETTINGS)}
    | {1 << bit: f"{name}_CLR" for bit, name in enumerate(_SETTINGS, 8)}
    | {1 << 16: "EXCLUSIVE_TOPO", 1 << 17: "EXCLUSIVE_TOPO_CLR"}
)


@message("REQUEST_PARTITION_INFO", since=V.v22_05)
class RequestPartitionInfo:
    """Asks for every partition, unless none changed after `last_update`.

    _pack_part_info_request_msg.
    """

    last_update: int = wire(Time)
    show_flags: int = wire(U16, means=SHOW_FLAGS)


@record
class JobDefaults:
    """A default for jobs that ask for GPUs. job_defaults_pack."""

    type: int = wire(U16, means=Enum({1: "DefCpuPerGPU", 2: "DefMemPerGPU"}))
    value: int = wire(U64)


@record
class PartitionInfo:
    """One partition. `max_time` and `default_time` are in minutes. pack_part."""

    name: str | None = wire(Str, means=M.partition)
    cpu_bind: int = wire(U32)
    grace_time: int = wire(U32)
    max_time: int = wire(U32)
    default_time: int = wire(U32)
    max_nodes: int = wire(U32)
    min_nodes: int = wire(U32)
    total_nodes: int = wire(U32)
    total_cpus: int = wire(U32)
    def_mem_per_cpu: int = wire(U64)
    max_cpus_per_node: int = wire(U32)
    max_cpus_per_socket: int | None = gated(U32, since=V.v23_02)
    max_mem_per_cpu: int = wire(U64)
    flags: int = wire(U32, before={V.v24_05: U16}, means=PARTITION_FLAGS)
    max_share: int = wire(U16)
    over_time_limit: int = wire(U16)
    preempt_mode: int = wire(U16)
    priority_job_factor: int = wire(U16)
    priority_tier: int = wire(U16)
    state_up: int = wire(U16, means=PARTITION_STATE)
    cr_type: int = wire(U16)
    resume_timeout: int = wire(U16)
    suspend_timeout: int = wire(U16)
    suspend_time: int = wire(U32)
    allow_accounts: str | None = wire(Str, means=M.account)
    allow_groups: str | None = wire(Str, means=M.group)
    allow_alloc_nodes: str | None = wire(Str, means=M.hosts)
    allow_qos: str | None = wire(Str, means=M.qos)
    qos_char: str | None = wire(Str, means=M.qos)
    alternate: str | None = wire(Str, means=M.partition)
    deny_accounts: str | None = wire(Str, means=M.account)
    deny_qos: str | None = wire(Str, means=M.qos)
    nodes: str | None = wire(Str, means=M.hosts)
    nodesets: str | None = wire(Str, means=M.name)
    node_inx: Bitmap | None = wire(HexBitmap)
    billing_weights_str: str | None = wire(Str, means=M.tres_names)
    topology_name: str | None = gated(Str, since=V.v25_05, means=M.name)
    tres_fmt_str: str | None = wire(Str, means=M.tres_names)
    job_defaults_list: list[JobDefaults] | None = wire(List(JobDefaults))


@message("RESPONSE_PARTITION_INFO", since=V.v22_05)
class ResponsePartitionInfo:
    """The partitions that the user may see. pack_all_part."""

    record_count: int = wire(U32)
    last_update: int = wire(Time)
    partition_array: list[PartitionInfo] = wire(Array(PartitionInfo, count="record_count"))


@message("REQUEST_UPDATE_PARTITION", since=V.v22_05)
class RequestUpdatePartition:
    """`scontrol update partitionname=`. NULL and NO_VAL change nothing.

    _pack_update_partition_msg.
    """

    allow_accounts: str | None = wire(Str, means=M.account)
    allow_alloc_nodes: str | None = wire(Str, means=M.hosts)
    allow_groups: str | None = wire(Str, means=M.group)
    allow_qos: str | None = wire(Str, means=M.qos)
    alternate: str | None = wire(Str, means=M.partition)
    billing_weights_str: str | None = wire(Str, means=M.tres_names)
    cpu_bind: int = wire(U32)
    def_mem_per_cpu: int = wire(U64)
    default_time: int = wire(U32)
    deny_accounts: str | None = wire(Str, means=M.account)
    deny_qos: str | None = wire(Str, means=M.qos)
    flags: int = wire(U32, before={V.v24_05: U16}, means=PARTITION_FLAGS)
    job_defaults_str: str | None = wire(Str, means=M.plain)
    grace_time: int = wire(U32)
    max_cpus_per_node: int = wire(U32)
    max_cpus_per_socket: int | None = gated(U32, since=V.v23_02)
    max_mem_per_cpu: int = wire(U64)
    max_nodes: int = wire(U32)
    max_share: int = wire(U16)
    max_time: int = wire(U32)
    min_nodes: int = wire(U32)
    name: str | None = wire(Str, means=M.partition)
    nodes: str | None = wire(Str, means=M.hosts)
    over_time_limit: int = wire(U16)
    preempt_mode: int = wire(U16)
    priority_job_factor: int = wire(U16)
    priority_tier: int = wire(U16)
    qos_char: str | None = wire(Str, means=M.qos)
    state_up: int = wire(U16, means=PARTITION_STATE)
    topology_name: str | None = gated(Str, since=V.v25_05, means=M.name)


@message("REQUEST_CREATE_PARTITION", since=V.v22_05)
class RequestCreatePartition(RequestUpdatePartition):
    """`scontrol create partitionname=`."""


@message("REQUEST_DELETE_PARTITION", since=V.v22_05)
class RequestDeletePartition:
    """`scontrol delete partitionname=`. _pack_delete_partition_msg."""

    name: str | None = wire(Str, means=M.partition)
