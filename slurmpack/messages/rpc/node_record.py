"""A node and a partition as slurmctld saves them, and sends them to a job's step manager."""

from __future__ import annotations

from slurmpack.messages.rpc.gres_state import NODE_GRES, GresNodeState
from slurmpack.messages.rpc.partitions import PARTITION_FLAGS, PARTITION_STATE
from slurmpack.messages.states import NODE_STATE
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Bitmap,
    HexBitmap,
    M,
    Str,
    Time,
    V,
    gated,
    record,
    wire,
)


@record
class NodeRecord:
    """A node's configuration and state. node_record_pack."""

    cert_last_renewal: int | None = gated(Time, since=V.v25_05)
    cert_token: str | None = gated(Str, since=V.v24_11, secret=True)
    comm_name: str | None = wire(Str, means=M.hosts)
    name: str | None = wire(Str, means=M.hosts)
    node_hostname: str | None = wire(Str, means=M.hosts)
    comment: str | None = wire(Str, means=M.free_text)
    extra: str | None = wire(Str, means=M.free_text)
    reason: str | None = wire(Str, means=M.free_text)
    features: str | None = wire(Str, means=M.name)
    features_act: str | None = wire(Str, means=M.name)
    gres: str | None = wire(Str, means=M.tres_names)
    instance_id: str | None = gated(Str, since=V.v23_11, means=M.name)
    instance_type: str | None = gated(Str, since=V.v23_11, means=M.name)
    cpu_spec_list: str | None = wire(Str, means=M.plain)
    next_state: int = wire(U32, means=NODE_STATE)
    node_state: int = wire(U32, means=NODE_STATE)
    cpu_bind: int = wire(U32)
    suspend_time: int | None = gated(U32, since=V.v26_05)
    cpus: int = wire(U16)
    boards: int = wire(U16)
    tot_cores: int | None = gated(U16, since=V.v25_05)
    tot_sockets: int = wire(U16)
    cores: int = wire(U16)
    core_spec_cnt: int = wire(U16)
    mem_spec_limit: int | None = gated(U64, since=V.v24_11)
    threads: int = wire(U16)
    real_memory: int = wire(U64)
    res_cores_per_gpu: int | None = gated(U16, since=V.v24_05)
    gpu_spec_bitmap: Bitmap | None = gated(HexBitmap, since=V.v24_05)
    tmp_disk: int = wire(U32)
    topology_str: str | None = gated(Str, since=V.v25_05, means=M.free_text)
    topology_orig_str: str | None = gated(Str, since=V.v25_11, until=V.v26_05, means=M.free_text)
    reason_uid: int = wire(U32, means=M.uid)
    reason_time: int = wire(Time)
    resume_after: int | None = gated(Time, since=V.v23_02)
    boot_req_time: int = wire(Time)
    power_save_req_time: int = wire(Time)
    last_busy: int | None = gated(Time, since=V.v24_05)
    last_response: int = wire(Time)
    parameters: str | None = gated(Str, since=V.v25_11, means=M.free_text)
    port: int | None = gated(U16, since=V.v23_11)
    power_action_name: str | None = gated(Str, since=V.v26_05, means=M.name)
    protocol_version: int = wire(U16)
    tpc: int | None = gated(U16, since=V.v24_05)
    mcs_label: str | None = wire(Str, means=M.name)
    gres_list: list[GresNodeState] = wire(NODE_GRES)
    weight: int = wire(U32)


@record
class PartRecord:
    """A partition's configuration. Its time limits are in minutes. part_record_pack."""

    cpu_bind: int = wire(U32)
    name: str | None = wire(Str, means=M.partition)
    grace_time: int = wire(U32)
    max_time: int = wire(U32)
    default_time: int = wire(U32)
    max_cpus_per_node: int = wire(U32)
    max_cpus_per_socket: int | None = gated(U32, since=V.v23_02)
    max_nodes: int = wire(U32)
    min_nodes: int = wire(U32)
    flags: int = wire(U32, before={V.v24_05: U16}, means=PARTITION_FLAGS)
    max_share: int = wire(U16)
    over_time_limit: int = wire(U16)
    preempt_mode: int = wire(U16)
    priority_job_factor: int = wire(U16)
    priority_tier: int = wire(U16)
    state_up: int = wire(U16, means=PARTITION_STATE)
    cr_type: int = wire(U16)
    allow_accounts: str | None = wire(Str, means=M.account)
    allow_groups: str | None = wire(Str, means=M.group)
    allow_qos: str | None = wire(Str, means=M.qos)
    qos_char: str | None = wire(Str, means=M.qos)
    allow_alloc_nodes: str | None = wire(Str, means=M.hosts)
    alternate: str | None = wire(Str, means=M.partition)
    deny_accounts: str | None = wire(Str, means=M.account)
    deny_qos: str | None = wire(Str, means=M.qos)
    orig_nodes: str | None = wire(Str, means=M.hosts)
    topology_name: str | None = gated(Str, since=V.v25_05, means=M.name)
