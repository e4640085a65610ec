"""How slurmd introduces its node to slurmctld, and how slurmctld checks on it."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.rpc._flags import LOG_LEVEL
from slurmpack.messages.rpc.energy import AcctGatherEnergy
from slurmpack.messages.tres import TresRec
from slurmpack.wire import (
    U8,
    U16,
    U32,
    U64,
    Array,
    Bool,
    List,
    M,
    Sized,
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


@message("REQUEST_PING", since=V.v22_05)
class RequestPing:
    """Asks a daemon whether it is alive."""


@message("REQUEST_HEALTH_CHECK", since=V.v22_05)
class RequestHealthCheck:
    """Tells nodes to run HealthCheckProgram."""


@message("REQUEST_NODE_HEALTH_CHECK")
class RequestNodeHealthCheck:
    """Tells nodes to run HealthCheckProgram, and whether they count as healthy.

    _pack_node_health_check_msg.
    """

    healthy: bool = wire(Bool)


@message("REQUEST_NODE_REGISTRATION_STATUS", since=V.v22_05)
class RequestNodeRegistrationStatus:
    """Tells nodes to register again."""


@record
class GresSlurmdConf:
    """One resource that slurmd found or read in gres.conf."""

    _magic = filler(bytes.fromhex("438a34d4"))
    count: int = wire(U64)
    cpu_cnt: int = wire(U32)
    config_flags: int = wire(U32)
    plugin_id: int = wire(U32, means=M.name)
    cpus: str | None = wire(Str, means=M.plain)
    links: str | None = wire(Str, means=M.plain)
    name: str | None = wire(Str, means=M.name)
    type_name: str | None = wire(Str, means=M.name)
    unique_id: str | None = wire(Str, means=M.name)


@record
class GresNodeConfig:
    """A node's generic resources. `version` is slurmd's protocol. gres_node_config_pack."""

    version: int = wire(U16)
    gres_conf_list: list[GresSlurmdConf] = wire(Array(GresSlurmdConf, count=U16))


@message("MESSAGE_NODE_REGISTRATION_STATUS", since=V.v22_05)
class MessageNodeRegistrationStatus:
    """A node's hardware and its running steps. _pack_node_registration_status_msg.

    `hash_val` is of its slurm.conf. Memory is in MiB, and `cpu_load` in hundredths.
    """

    timestamp: int = wire(Time)
    slurmd_start_time: int = wire(Time)
    status: int = wire(U32, means=M.return_code)
    extra: str | None = gated(Str, since=V.v23_11, means=M.free_text)
    features_active: str | None = wire(Str, means=M.name)
    features_avail: str | None = wire(Str, means=M.name)
    hostname: str | None = wire(Str, means=M.hosts)
    instance_id: str | None = gated(Str, since=V.v23_11, means=M.name)
    instance_type: str | None = gated(Str, since=V.v23_11, means=M.name)
    node_name: str | None = wire(Str, means=M.hosts)
    arch: str | None = wire(Str, means=M.plain)
    cpu_spec_list: str | None = wire(Str, means=M.plain)
    mem_spec_limit: int | None = gated(U64, since=V.v25_05)
    os: str | None = wire(Str, means=M.free_text)
    parameters: str | None = gated(Str, since=V.v25_11, means=M.free_text)
    cpus: int = wire(U16)
    boards: int = wire(U16)
    sockets: int = wire(U16)
    cores: int = wire(U16)
    threads: int = wire(U16)
    real_memory: int = wire(U64)
    tmp_disk: int = wire(U32)
    up_time: int = wire(U32)
    hash_val: int = wire(U32)
    cpu_load: int = wire(U32)
    free_mem: int = wire(U64)
    step_id: list[StepId] = wire(Array(StepId))
    flags: int = wire(U16)
    gres_info_size: int = wire(U32)
    gres_info: GresNodeConfig | None = wire(
        When("gres_info_size", Sized(Sized(GresNodeConfig, "gres_info_size")))
    )
    energy: AcctGatherEnergy = wire(AcctGatherEnergy)
    version: str | None = wire(Str, means=M.plain)
    dynamic_type: int = wire(U8)
    dynamic_conf: str | None = wire(Str, means=M.free_text)
    dynamic_feature: str | None = wire(Str, means=M.name)


@message("RESPONSE_NODE_REGISTRATION", since=V.v22_05)
class ResponseNodeRegistration:
    """The cluster's TRES, and the name that a dynamic node was given. _pack_node_reg_resp."""

    tres_list: list[TresRec] | None = wire(List(TresRec))
    node_name: str | None = wire(Str, means=M.hosts)


@message("REQUEST_DAEMON_STATUS", since=V.v22_05)
class RequestDaemonStatus:
    """Asks slurmd about itself, for `scontrol show slurmd`."""


@message("RESPONSE_SLURMD_STATUS", since=V.v22_05)
class ResponseSlurmdStatus:
    """slurmd's view of its node. _pack_slurmd_status."""

    booted: int = wire(Time)
    last_slurmctld_msg: int = wire(Time)
    slurmd_debug: int = wire(U16, means=LOG_LEVEL)
    actual_cpus: int = wire(U16)
    actual_boards: int = wire(U16)
    actual_sockets: int = wire(U16)
    actual_cores: int = wire(U16)
    actual_threads: int = wire(U16)
    actual_real_mem: int = wire(U64)
    actual_tmp_disk: int = wire(U32)
    pid: int = wire(U32)
    hostname: str | None = wire(Str, means=M.hosts)
    slurmd_logfile: str | None = wire(Str, means=M.path)
    step_list: str | None = wire(Str, means=M.plain)
    version: str | None = wire(Str, means=M.plain)


@message("REQUEST_TLS_CERT")
class RequestTlsCert:
    """A node asks for its certificate to be signed. _pack_tls_cert_request_msg."""

    csr: str | None = wire(Str, secret=True)
    node_name: str | None = wire(Str, means=M.hosts)
    token: str | None = wire(Str, secret=True)


@message("RESPONSE_TLS_CERT")
class ResponseTlsCert:
    """The signed certificate. _pack_tls_cert_response_msg."""

    signed_cert: str | None = wire(Str, secret=True)
