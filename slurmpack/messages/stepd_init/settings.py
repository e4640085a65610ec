"""The settings that slurmd hands to a new slurmstepd, so that it need read no files.

Both programs come from one build, so maintenance releases add fields here with no new version.
"""

from __future__ import annotations

from typing import Any

from slurmpack.messages.passwords import holds_password, if_password_in
from slurmpack.messages.tres import TresRec
from slurmpack.wire import (
    REST,
    U8,
    U16,
    U32,
    U64,
    Array,
    Bitmap,
    Bool,
    Bytes,
    Double,
    Float,
    HexBitmap,
    List,
    LongDouble,
    M,
    Maybe,
    Str,
    Switch,
    V,
    When,
    gated,
    record,
    wire,
)
from slurmpack.wire.kinds import Kind
from slurmpack.wire.primitives import IfItFits, IfNext, Nothing, UnlessNext

_NO_CONTAINER_PLUGIN = Maybe(Str, absent=Str.build("job_container/none"), present=b"")
"""23.02 names a plugin that does nothing, where later releases send NULL."""
_SINCE_25_11_6 = UnlessNext(bytes(3), U32)
"""Microseconds. Before 25.11.6 the length of a short string comes here, which is under 256."""
_LAST_IF_ANY = IfNext(b"", Bool, at=1)
"""A last field that came in 23.02.1, or in 26.05.2."""


@record
class StepdSlurmConf:
    """The parts of slurm.conf that a slurmstepd uses, and the TRES. pack_slurm_conf_lite."""

    accounting_storage_enforce: int | None = gated(U16, since=V.v24_05)
    accounting_storage_params: str | None = gated(
        Str, since=V.v24_05, means=M.free_text, secret=if_password_in("accounting_storage_params")
    )
    accounting_storage_type: str | None = gated(Str, since=V.v24_05, means=M.plain)
    acct_gather_energy_type: str | None = wire(Str, means=M.plain)
    acct_gather_profile_type: str | None = wire(Str, means=M.plain)
    acct_gather_interconnect_type: str | None = wire(Str, means=M.plain)
    acct_gather_filesystem_type: str | None = wire(Str, means=M.plain)
    acct_gather_node_freq: int = wire(U16)
    authalttypes: str | None = wire(Str, means=M.plain)
    authinfo: str | None = wire(Str, means=M.free_text, secret=if_password_in("authinfo"))
    authalt_params: str | None = wire(
        Str, means=M.free_text, secret=if_password_in("authalt_params")
    )
    authtype: str | None = wire(Str, means=M.plain)
    core_spec_plugin: str | None = gated(Str, until=V.v24_05, means=M.plain)
    cluster_name: str | None = wire(Str, means=M.cluster)
    comm_params: str | None = wire(Str, means=M.free_text)
    conf_flags: int = wire(U32)
    control_addr: list[str | None] = wire(Array(Str), means=M.hosts)
    cpu_freq_def: int = wire(U32)
    cpu_freq_govs: int = wire(U32)
    cred_type: str | None = wire(Str, means=M.plain)
    debug_flags: int = wire(U64)
    epilog: list[str | None] | None = gated(Array(Str), since=V.v24_05, means=M.path)
    epilog_msg_time: int | None = gated(_SINCE_25_11_6, since=V.v25_11)
    gres_plugins: str | None = wire(Str, means=M.name)
    gpu_freq_def: str | None = wire(Str, means=M.plain)
    hash_plugin: str | None = gated(Str, since=V.v24_05, means=M.plain)
    job_acct_gather_freq: str | None = wire(Str, means=M.plain)
    job_acct_gather_type: str | None = wire(Str, means=M.plain)
    job_acct_gather_params: str | None = wire(Str, means=M.plain)
    job_acct_oom_kill: int = wire(U16)
    namespace_plugin: str | None = wire(Str, before={V.v23_11: _NO_CONTAINER_PLUGIN}, means=M.plain)
    job_file_append: int = wire(U16)
    keepalive_interval: int = wire(U32)
    keepalive_probes: int = wire(U32)
    keepalive_time: int = wire(U32)
    kill_wait: int = wire(U16)
    launch_params: str | None = wire(Str, means=M.plain)
    log_fmt: int = wire(U16)
    max_step_cnt: int | None = gated(U32, since=V.v24_05)
    max_tasks_per_node: int | None = gated(U16, since=V.v24_05)
    mpi_default: str | None = wire(Str, means=M.plain)
    msg_timeout: int = wire(U16)
    plugindir: str | None = wire(Str, means=M.path)
    plugstack: str | None = wire(Str, means=M.path)
    preempt_params: str | None = gated(Str, since=V.v23_11, means=M.plain)
    prep_params: str | None = wire(Str, means=M.free_text)
    prep_plugins: str | None = wire(Str, means=M.plain)
    proctrack_type: str | None = wire(Str, means=M.plain)
    prolog: list[str | None] | None = gated(Array(Str), since=V.v24_05, means=M.path)
    prolog_flags: int | None = gated(U16, since=V.v24_05)
    propagate_prio_process: int = wire(U16)
    propagate_rlimits: str | None = wire(Str, means=M.plain)
    propagate_rlimits_except: str | None = wire(Str, means=M.plain)
    route_plugin: str | None = gated(Str, until=V.v23_11, means=M.plain)
    select_type: str | None = wire(Str, means=M.plain)
    select_type_param: int = wire(U16)
    slurm_user_id: int = wire(U32, means=M.uid)
    slurmd_user_id: int = wire(U32, means=M.uid)
    slurmctld_addr: str | None = wire(Str, means=M.hosts)
    slurmctld_port: int = wire(U32)
    slurmctld_port_count: int = wire(U16)
    slurmctld_timeout: int = wire(U16)
    slurmd_spooldir: str | None = wire(Str, means=M.path)
    srun_port_range: list[int] | None = gated(Array(U16, count=2), since=V.v24_05)
    switch_type: str | None = wire(Str, means=M.plain)
    switch_param: str | None = wire(Str, means=M.free_text, secret=if_password_in("switch_param"))
    task_epilog: str | None = wire(Str, means=M.path)
    task_plugin: str | None = wire(Str, means=M.plain)
    task_plugin_param: int = wire(U32)
    task_prolog: str | None = wire(Str, means=M.path)
    tcp_timeout: int = wire(U16)
    tls_params: str | None = gated(
        Str, since=V.v25_11, means=M.free_text, secret=if_password_in("tls_params")
    )
    tls_type: str | None = gated(Str, since=V.v24_05, means=M.plain)
    tmp_fs: str | None = wire(Str, means=M.path)
    topology_param: str | None = wire(Str, means=M.plain)
    topology_plugin: str | None = wire(Str, means=M.plain)
    tree_width: int = wire(U16)
    unkillable_program: str | None = wire(Str, means=M.path)
    unkillable_timeout: int = wire(U16)
    vsize_factor: int = wire(U16)
    wait_time: int = wire(U16)
    x11_params: str | None = wire(Str, means=M.plain)
    tres_list: list[TresRec] | None = wire(List(TresRec))


@record
class SlurmdConf:
    """The node as its slurmd knows it, and slurmd's version. send_slurmd_conf_lite.

    Where a maintenance release has another layout for `slurm_conf`, that is None, and
    `unknown_conf` has its bytes.
    """

    protocol_version: int = wire(U16)
    hostname: str | None = wire(Str, means=M.hosts)
    cpus: int = wire(U16)
    boards: int = wire(U16)
    sockets: int = wire(U16)
    cores: int = wire(U16)
    threads: int = wire(U16)
    actual_threads: int | None = gated(U16, since=V.v23_11)
    cpu_spec_list: str | None = wire(Str, means=M.plain)
    core_spec_cnt: int = wire(U16)
    mem_spec_limit: int = wire(U64)
    conf_memory_size: int = wire(U64)
    block_map_size: int = wire(U16)
    block_map: list[int] = wire(Array(U16))
    block_map_inv: list[int] = wire(Array(U16))
    conffile: str | None = gated(Str, since=V.v24_05, means=M.path)
    spooldir: str | None = wire(Str, means=M.path)
    node_name: str | None = wire(Str, means=M.hosts)
    logfile: str | None = wire(Str, means=M.path)
    debug_level: int = wire(U32)
    syslog_debug: int = wire(U32)
    stepd_loc: str | None = gated(Str, since=V.v24_05, means=M.path)
    daemonize: int = wire(U8, before={V.v23_02: U32})
    node_topo_addr: str | None = wire(Str, means=M.hosts)
    node_topo_pattern: str | None = wire(Str, means=M.plain)
    port: int = wire(U16)
    tres_list: list[TresRec] | None = gated(List(TresRec), until=V.v23_02)
    slurm_conf: StepdSlurmConf | None = gated(IfItFits(StepdSlurmConf), since=V.v23_02)
    unknown_conf: bytes | None = gated(
        When("slurm_conf", Bytes(REST), among=(0,)), since=V.v23_02, secret=True
    )


@record
class NodeNameLine:
    """A NodeName line of slurm.conf. _pack_node_conf_lite."""

    nodenames: str | None = wire(Str, means=M.hosts)
    addresses: str | None = wire(Str, means=M.hosts)
    bcast_addresses: str | None = wire(Str, means=M.hosts)
    hostnames: str | None = wire(Str, means=M.hosts)
    port_str: str | None = wire(Str, means=M.plain)


@record
class FrontendNameLine:
    """A FrontendName line of slurm.conf. _pack_frontend_conf_lite."""

    frontends: str | None = wire(Str, means=M.hosts)
    addresses: str | None = wire(Str, means=M.hosts)
    port: int = wire(U16)


@record
class _Key:
    """s_p_pack_hashtbl, up to a key's value. There is none if `data_count` is 0."""

    type: int = wire(U16)
    key: str | None = wire(Str, means=M.plain)
    operator: int = wire(U16)
    data_count: int = wire(U32)


@record
class NodeNameLines(_Key):
    """Every NodeName line."""

    data: list[NodeNameLine] | None = wire(When("data_count", Array(NodeNameLine)))


@record
class FrontendNameLines(_Key):
    """Every FrontendName line."""

    data: list[FrontendNameLine] | None = wire(When("data_count", Array(FrontendNameLine)))


@record
class NodeAddresses:
    """The lines of slurm.conf that say how to reach the other nodes. read_conf_send_stepd."""

    count: int = wire(U32)
    nodes: NodeNameLines = wire(NodeNameLines)
    front_ends: FrontendNameLines | None = gated(FrontendNameLines, until=V.v25_05)


_VALUES: dict[int, Kind[Any]] = {
    0: Nothing, 1: Str, 2: U32, 3: U16, 4: U32, 5: U64, 8: Bool, 11: Str,
    12: Float, 13: Double, 14: LongDouble,
}  # fmt: skip


def _is_password(setting: PluginSetting) -> bool:
    return holds_password(f"{setting.key}={setting.data}")


@record
class PluginSetting(_Key):
    """A key of acct_gather.conf, and its value if it is set."""

    data: Any = wire(
        When("data_count", Switch("type", _VALUES, default=None)),
        means=M.free_text,
        secret=_is_password,
    )


@record
class CgroupConf:
    """The settings of cgroup.conf. _pack_cgroup_conf."""

    cgroup_automount: bool | None = gated(Bool, until=V.v23_11)
    cgroup_mountpoint: str | None = wire(Str, means=M.path)
    cgroup_prepend: str | None = wire(Str, means=M.path)
    cgroup_slice: str | None = gated(Str, since=V.v25_11, means=M.path)
    constrain_cores: bool = wire(Bool)
    constrain_ram_space: bool = wire(Bool)
    allowed_ram_space: float = wire(Float)
    max_ram_percent: float = wire(Float)
    min_ram_space: int = wire(U64)
    constrain_kmem_space: bool | None = gated(Bool, until=V.v23_11)
    allowed_kmem_space: float | None = gated(Float, until=V.v23_11)
    max_kmem_percent: float | None = gated(Float, until=V.v23_11)
    min_kmem_space: int | None = gated(U64, until=V.v23_11)
    constrain_swap_space: bool = wire(Bool)
    allowed_swap_space: float = wire(Float)
    max_swap_percent: float = wire(Float)
    memory_swappiness: int = wire(U64)
    constrain_devices: bool = wire(Bool)
    cgroup_plugin: str | None = wire(Str, means=M.plain)
    ignore_systemd: bool = wire(Bool)
    ignore_systemd_on_failure: bool = wire(Bool)
    root_owned_cgroups: bool | None = gated(Bool, since=V.v23_02, until=V.v23_11)
    enable_controllers: bool | None = gated(Bool, before={V.v23_11: _LAST_IF_ANY}, since=V.v23_02)
    enable_extra_controllers: str | None = gated(Str, since=V.v25_05, means=M.plain)
    signal_children_processes: bool | None = gated(Bool, since=V.v23_11)
    systemd_timeout: int | None = gated(U64, since=V.v24_05)
    cgroup_job_id_paths: bool | None = gated(_LAST_IF_ANY, since=V.v26_05)


@record
class GresConfLine:
    """A line of gres.conf. _pack_gres_slurmd_conf."""

    config_flags: int = wire(U32)
    count: int = wire(U64)
    cpu_cnt: int = wire(U32)
    cpus: str | None = wire(Str, means=M.plain)
    cpus_bitmap: Bitmap | None = wire(HexBitmap)
    file: str | None = wire(Str, means=M.path)
    links: str | None = wire(Str, means=M.plain)
    name: str | None = wire(Str, means=M.name)
    type_name: str | None = wire(Str, means=M.name)
    unique_id: str | None = wire(Str, means=M.name)
    plugin_id: int = wire(U32)


@record
class GresConf:
    """The node's part of gres.conf. _pack_gres_conf."""

    autodetect_flags: int = wire(U32)
    count: int = wire(U32)
    gres_conf_list: list[GresConfLine] | None = wire(When("count", List(GresConfLine)))
