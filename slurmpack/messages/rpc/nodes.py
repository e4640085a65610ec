"""Nodes, as sinfo and `scontrol show node` list them and as an administrator changes them."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.rpc._flags import SHOW_FLAGS
from slurmpack.messages.rpc.energy import AcctGatherEnergy
from slurmpack.messages.states import NODE_STATE
from slurmpack.wire import (
    REST,
    U16,
    U32,
    U64,
    Array,
    Bitmap,
    Double,
    Flags,
    HexBitmap,
    M,
    Str,
    Time,
    V,
    gated,
    record,
    wire,
)
from slurmpack.wire.declare import varying


@message("REQUEST_NODE_INFO", since=V.v22_05)
class RequestNodeInfo:
    """Asks for every node, unless none changed after `last_update`. _pack_node_info_request_msg."""

    last_update: int = wire(Time)
    show_flags: int = wire(U16, means=SHOW_FLAGS)


@message("REQUEST_NODE_INFO_SINGLE", since=V.v22_05)
class RequestNodeInfoSingle:
    """Asks for one node. _pack_node_info_single_msg."""

    node_name: str | None = wire(Str, means=M.hosts)
    show_flags: int = wire(U16, means=SHOW_FLAGS)


@record
class ExtSensorsData:
    """What sensors outside a node read. ext_sensors_data_pack."""

    consumed_energy: int = wire(U64)
    temperature: int = wire(U32)
    energy_update_time: int = wire(Time)
    current_watts: int = wire(U32)


@record
class PowerMgmtData:
    """A node's power cap. power_mgmt_data_pack."""

    cap_watts: int = wire(U32)


@record
class NodeInfo:
    """One node as sinfo sees it. Memory is in MiB, and `cpu_load` in hundredths. _pack_node.

    `node_state` is ALLOCATED however little is in use: sinfo works out "mixed" from `alloc_cpus`.
    """

    name: str | None = wire(Str, means=M.hosts)
    node_hostname: str | None = wire(Str, means=M.hosts)
    node_addr: str | None = wire(Str, means=M.hosts)
    bcast_address: str | None = wire(Str, means=M.hosts)
    cert_flags: int | None = gated(U16, since=V.v25_05)
    port: int = wire(U16)
    next_state: int = wire(U32, means=NODE_STATE)
    node_state: int = wire(U32, means=NODE_STATE)
    version: str | None = wire(Str, means=M.plain)
    cpus: int = wire(U16)
    boards: int = wire(U16)
    sockets: int = wire(U16)
    cores: int = wire(U16)
    threads: int = wire(U16)
    real_memory: int = wire(U64)
    tmp_disk: int = wire(U32)
    gpu_spec: str | None = gated(Str, since=V.v24_05, means=M.plain)
    mcs_label: str | None = wire(Str, means=M.name)
    owner: int = wire(U32, means=M.uid)
    core_spec_cnt: int = wire(U16)
    cpu_bind: int = wire(U32)
    mem_spec_limit: int = wire(U64)
    cpu_spec_list: str | None = wire(Str, means=M.plain)
    cpus_efctv: int = wire(U16)
    cpu_load: int = wire(U32)
    free_mem: int = wire(U64)
    weight: int = wire(U32)
    res_cores_per_gpu: int | None = gated(U16, since=V.v24_05)
    reason_uid: int = wire(U32, means=M.uid)
    suspend_time: int | None = gated(U32, since=V.v26_05)
    boot_time: int = wire(Time)
    last_busy: int = wire(Time)
    reason_time: int = wire(Time)
    resume_after: int | None = gated(Time, since=V.v23_02)
    slurmd_start_time: int = wire(Time)
    select_plugin_id: int | None = gated(U32, until=V.v25_05)
    cert_last_renewal: int | None = gated(Time, since=V.v25_05)
    alloc_cpus: int = wire(U16)
    alloc_memory: int = wire(U64)
    alloc_tres_fmt_str: str | None = wire(Str, means=M.tres_names)
    tres_alloc_weighted: float | None = gated(Double, until=V.v25_05)
    arch: str | None = wire(Str, means=M.plain)
    features: str | None = wire(Str, means=M.name)
    features_act: str | None = wire(Str, means=M.name)
    gres: str | None = wire(Str, means=M.tres_names)
    gres_drain: str | None = wire(Str, means=M.tres_names)
    gres_used: str | None = wire(Str, means=M.tres_names)
    os: str | None = wire(Str, means=M.free_text)
    comment: str | None = wire(Str, means=M.free_text)
    extra: str | None = wire(Str, means=M.free_text)
    instance_id: str | None = gated(Str, since=V.v23_11, means=M.name)
    instance_type: str | None = gated(Str, since=V.v23_11, means=M.name)
    parameters: str | None = gated(Str, since=V.v25_11, means=M.free_text)
    reason: str | None = wire(Str, means=M.free_text)
    energy: AcctGatherEnergy = wire(AcctGatherEnergy)
    ext_sensors: ExtSensorsData | None = gated(ExtSensorsData, until=V.v24_05)
    power: PowerMgmtData | None = gated(PowerMgmtData, until=V.v24_05)
    tres_fmt_str: str | None = wire(Str, means=M.tres_names)
    resv_name: str | None = gated(Str, since=V.v23_02, means=M.name)
    topology_str: str | None = gated(Str, since=V.v25_05, means=M.free_text)


_NODES = varying(
    Array(NodeInfo, count=REST), before={V.v24_11: Array(NodeInfo, count="record_count")}
)


@message("RESPONSE_NODE_INFO", since=V.v22_05)
class ResponseNodeInfo:
    """The nodes that were asked for. pack_all_nodes and pack_one_node.

    `record_count` includes hidden nodes and empty slots. Before 24.11 each is sent as a node with
    no name; from then on it is left out, and its position is set in `hidden_nodes`.
    """

    record_count: int = wire(U32)
    last_update: int = wire(Time)
    hidden_nodes: Bitmap | None = gated(HexBitmap, since=V.v24_11)
    node_array: list[NodeInfo] = wire(_NODES)


@message("REQUEST_UPDATE_NODE", since=V.v22_05)
class RequestUpdateNode:
    """`scontrol update nodename=`. NULL and NO_VAL change nothing. _pack_update_node_msg."""

    cert_token: str | None = gated(Str, since=V.v24_11, secret=True)
    comment: str | None = wire(Str, means=M.free_text)
    cpu_bind: int = wire(U32)
    extra: str | None = wire(Str, means=M.free_text)
    features: str | None = wire(Str, means=M.name)
    features_act: str | None = wire(Str, means=M.name)
    gres: str | None = wire(Str, means=M.tres_names)
    instance_id: str | None = gated(Str, since=V.v23_11, means=M.name)
    instance_type: str | None = gated(Str, since=V.v23_11, means=M.name)
    node_addr: str | None = wire(Str, means=M.hosts)
    node_hostname: str | None = wire(Str, means=M.hosts)
    node_names: str | None = wire(Str, means=M.hosts)
    node_state: int = wire(U32, means=NODE_STATE)
    power_action_name: str | None = gated(Str, since=V.v26_05, means=M.name)
    reason: str | None = wire(Str, means=M.free_text)
    reason_uid: int | None = gated(U32, until=V.v23_02, means=M.uid)
    resume_after: int | None = gated(U32, since=V.v23_02)
    topology_str: str | None = gated(Str, since=V.v25_05, means=M.free_text)
    weight: int = wire(U32)


@message("REQUEST_CREATE_NODE", since=V.v22_05)
class RequestCreateNode(RequestUpdateNode):
    """`scontrol create nodename=`. `extra` is the node's line, as in slurm.conf."""


@message("REQUEST_DELETE_NODE", since=V.v22_05)
class RequestDeleteNode(RequestUpdateNode):
    """`scontrol delete nodename=`."""


@message("REQUEST_REBOOT_NODES", since=V.v22_05)
class RequestRebootNodes:
    """`scontrol reboot`, and slurmctld's order to the nodes. _pack_reboot_msg."""

    features: str | None = wire(Str, means=M.name)
    flags: int = wire(U16, means=Flags({1: "ASAP", 2: "FORCE"}))
    next_state: int = wire(U32, means=NODE_STATE)
    node_list: str | None = wire(Str, means=M.hosts)
    power_action_name: str | None = gated(Str, since=V.v26_05, means=M.name)
    reason: str | None = wire(Str, means=M.free_text)
