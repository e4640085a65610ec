"""Orders to the daemons themselves, and how controllers and slurmdbd find one another."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.clusters import CLUSTER_REC, ClusterRec
from slurmpack.messages.rpc._flags import DEBUG_FLAGS, LOG_LEVEL
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Enum,
    M,
    Maybe,
    Str,
    Time,
    V,
    gated,
    wire,
)


@message("REQUEST_RECONFIGURE", since=V.v22_05)
class RequestReconfigure:
    """Tells a daemon to read its configuration again."""


@message("REQUEST_SHUTDOWN", since=V.v22_05)
class RequestShutdown:
    """Tells a daemon to stop. _pack_shutdown_msg."""

    options: int = wire(U16, means=Enum({0: "ALL", 1: "ABORT", 2: "CTLD"}))


@message("REQUEST_TAKEOVER", since=V.v22_05)
class RequestTakeover:
    """Tells a backup controller to take over."""


@message("REQUEST_CONTROL", since=V.v22_05)
class RequestControl:
    """Tells a controller to give up control."""


@message("REQUEST_CONTROL_STATUS", since=V.v22_05)
class RequestControlStatus:
    """Asks a controller whether it is in control."""


@message("RESPONSE_CONTROL_STATUS", since=V.v22_05)
class ResponseControlStatus:
    """A controller's rank, and when it took control, or 0. _pack_control_status_msg."""

    backup_inx: int = wire(U16)
    control_time: int = wire(Time)


@message("ACCOUNTING_FIRST_REG", since=V.v22_05)
class AccountingFirstReg:
    """slurmdbd asks a cluster that is new to it for its jobs, nodes and reservations."""


@message("ACCOUNTING_REGISTER_CTLD", since=V.v22_05)
class AccountingRegisterCtld:
    """slurmdbd asks a controller to register again."""


@message("REQUEST_SET_DEBUG_FLAGS", since=V.v22_05)
class RequestSetDebugFlags:
    """`scontrol setdebugflags`. _pack_set_debug_flags_msg."""

    debug_flags_minus: int = wire(U64, means=DEBUG_FLAGS)
    debug_flags_plus: int = wire(U64, means=DEBUG_FLAGS)


@message("REQUEST_SET_DEBUG_LEVEL", since=V.v22_05)
class RequestSetDebugLevel:
    """`scontrol setdebug`. _pack_set_debug_level_msg."""

    debug_level: int = wire(U32, means=LOG_LEVEL)


@message("REQUEST_SET_SCHEDLOG_LEVEL", since=V.v22_05)
class RequestSetSchedlogLevel:
    """`scontrol schedloglevel`: 1 turns the scheduler's log on. _pack_set_debug_level_msg."""

    debug_level: int = wire(U32)


@message("REQUEST_SET_FS_DAMPENING_FACTOR", since=V.v22_05)
class RequestSetFsDampeningFactor:
    """`scontrol fsdampeningfactor`. _pack_set_fs_dampening_factor_msg."""

    dampening_factor: int = wire(U16)


@message("REQUEST_AUTH_TOKEN", since=V.v22_05)
class RequestAuthToken:
    """`scontrol token`. `lifespan` is in seconds. _pack_token_request_msg."""

    lifespan: int = wire(U32)
    username: str | None = wire(Str, means=M.user)


@message("RESPONSE_AUTH_TOKEN", since=V.v22_05)
class ResponseAuthToken:
    """A JSON Web Token that acts as its user. _pack_token_response_msg."""

    token: str | None = wire(Str, secret=True)


@message("RESPONSE_SLURM_REROUTE_MSG", since=V.v22_05)
class ResponseSlurmRerouteMsg:
    """Sends the client on to another cluster, or to a job's step manager. _pack_reroute_msg."""

    working_cluster_rec: ClusterRec | None = wire(Maybe(CLUSTER_REC))
    stepmgr: str | None = gated(Str, since=V.v24_05, means=M.hosts)
