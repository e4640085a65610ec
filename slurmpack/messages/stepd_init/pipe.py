"""What slurmd writes to the pipe of a slurmstepd that it has just started, and the answer.

Numbers and lengths are in the machine's byte order. What a length bounds is packed as on a network.
"""

from __future__ import annotations

from typing import Any

from slurmpack.messages.catalog import message
from slurmpack.messages.rpc.launch import RequestBatchJobLaunch, RequestLaunchTasks
from slurmpack.messages.stepd_init.settings import (
    CgroupConf,
    GresConf,
    NodeAddresses,
    PluginSetting,
    SlurmdConf,
)
from slurmpack.wire import (
    EXTERN_STEP,
    I32,
    INTERACTIVE_STEP,
    U16,
    Address,
    Array,
    BareStr,
    Bytes,
    Enum,
    M,
    Maybe,
    Mem,
    Sized,
    SizedOrNone,
    Str,
    Switch,
    V,
    When,
    formerly,
    gated,
    host,
    record,
    wire,
)
from slurmpack.wire.primitives import IfNext

_BATCH, _TASKS = 0, 1
_SOCKADDR_STORAGE_SIZE, _CPU_FREQ_DATA_SIZE = 128, 332
_I32 = host(I32)
_CGROUP_CONF = host(Sized(Maybe(CgroupConf)))
_ACCT_GATHER_CONF = host(Sized(Array(PluginSetting)))


@record
class MpiConf:
    """The step's MPI plugin, and its part of mpi.conf. mpi_conf_send_stepd."""

    mpi_type: str | None = wire(host(BareStr), means=M.plain)
    conf: bytes | None = wire(When("mpi_type", Mem), means=M.opaque)


_MPI_CONF = When(
    "type",
    When("msg.step_id.step_id", MpiConf, unless=(EXTERN_STEP, INTERACTIVE_STEP)),
    among=(_TASKS,),
)


@message("STEPD_INIT", channel="stepd", since=V.v22_05)
class StepdInit:
    """Everything that a new slurmstepd needs, with the launch as `msg`. _send_slurmstepd_init.

    `rank` to `parent_addr` place the node in the tree up which the step's end is reported.
    `cli` sent the launch, in `protocol_version`. slurmd repacks it in its own version.
    `cpufreq` has a C struct for each CPU whose frequency can be set.
    """

    conf: SlurmdConf = wire(host(Sized(SlurmdConf)))
    _cgroup = formerly("cgroup_conf", _CGROUP_CONF, until=V.v23_02)
    _acct_gather = formerly("acct_gather_conf", _ACCT_GATHER_CONF, until=V.v23_02)
    node_addresses: NodeAddresses | None = gated(host(Sized(NodeAddresses)), since=V.v23_02)
    type: int = wire(_I32, means=Enum({_BATCH: "LAUNCH_BATCH_JOB", _TASKS: "LAUNCH_TASKS"}))
    rank: int = wire(_I32)
    parent_rank: int = wire(_I32)
    children: int = wire(_I32)
    depth: int = wire(_I32)
    max_depth: int = wire(_I32)
    parent_alias: str | None = gated(host(BareStr), since=V.v23_11, means=M.hosts)
    parent_addr: bytes | None = gated(Bytes(_SOCKADDR_STORAGE_SIZE), until=V.v23_11, means=M.opaque)
    cli: Address = wire(host(Sized(Address)))
    self_addr: Address | None = gated(host(SizedOrNone(Address)), until=V.v23_11)
    cpufreq: list[bytes] = wire(Array(Bytes(_CPU_FREQ_DATA_SIZE), count=host(U16)), means=M.opaque)
    protocol_version: int = wire(host(U16))
    msg: Any = wire(
        host(
            Sized(
                Switch(
                    "type",
                    {_BATCH: RequestBatchJobLaunch, _TASKS: RequestLaunchTasks},
                    default=None,
                )
            )
        )
    )
    cgroup_scope_path: str | None = gated(host(Str), since=V.v24_11, means=M.path)
    cgroup_conf: CgroupConf | None = wire(_CGROUP_CONF, since=V.v23_02)
    acct_gather_conf: list[PluginSetting] = wire(_ACCT_GATHER_CONF, since=V.v23_02)
    namespace_conf: bytes | None = gated(
        When("conf.slurm_conf.namespace_plugin", host(Mem)), since=V.v23_02, means=M.opaque
    )
    gres_context: bytes = wire(host(Mem), means=M.opaque)
    # Sent if the credential grants GRES, which a token hides. Its flags start with a zero byte,
    # where the name of an MPI plugin would have a letter.
    gres_conf: GresConf | None = wire(IfNext(b"\0", host(Sized(GresConf)), at=4))
    mpi_conf: MpiConf | None = wire(_MPI_CONF)


@message("RESPONSE_STEPD_INIT", channel="stepd", since=V.v22_05)
class ResponseStepdInit:
    """A new slurmstepd says whether it could set the step up. _send_ok_to_slurmd."""

    rc: int = wire(_I32, means=M.return_code)
