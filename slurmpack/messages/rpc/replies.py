"""Return codes, and the other short answers that nodes gather for one another."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.rpc.codes import READINESS
from slurmpack.wire import U32, U64, M, Str, V, gated, wire


@message("RESPONSE_SLURM_RC")
class ResponseSlurmRc:
    """Success, or an error's number. In Slurm: _pack_return_code_msg."""

    return_code: int = wire(U32, means=M.return_code)


@message("RESPONSE_SLURM_RC_MSG")
class ResponseSlurmRcMsg:
    """An error's number and a text for the user. In Slurm: _pack_return_code2_msg."""

    return_code: int = wire(U32, means=M.return_code)
    err_msg: str | None = wire(Str, means=M.free_text)


@message("RESPONSE_JOB_READY")
class ResponseJobReady:
    """Whether a job's nodes are ready.

    The code holds the READY_ flags. In Slurm: _pack_return_code_msg.
    """

    return_code: int = wire(U32, means=READINESS)


@message("RESPONSE_PROLOG_EXECUTING")
class ResponsePrologExecuting:
    """A job's prolog is still running.

    The code holds the READY_ flags. In Slurm: _pack_return_code_msg.
    """

    return_code: int = wire(U32, means=READINESS)


@message("RESPONSE_FORWARD_FAILED")
class ResponseForwardFailed:
    """Stands for a node that a forwarded request did not reach. It has no fields."""


@message("RESPONSE_PING_SLURMD")
class ResponsePingSlurmd:
    """A node's load and free memory.

    The load is in hundredths, and the memory in MiB. In Slurm: _pack_ping_slurmd_resp.
    """

    cpu_load: int = wire(U32)
    free_mem: int | None = gated(U64, since=V.v15_08, before={V.v17_02: U32})
    node_name: str | None = gated(Str, since=V.v26_05, means=M.hosts)
