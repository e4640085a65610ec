"""Return codes, and the other short answers that nodes gather for one another."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.wire import U32, U64, Str, V, gated, wire


@message("RESPONSE_SLURM_RC")
class ResponseSlurmRc:
    """_pack_return_code_msg."""

    return_code: int = wire(U32)


@message("RESPONSE_SLURM_RC_MSG")
class ResponseSlurmRcMsg:
    """_pack_return_code2_msg."""

    return_code: int = wire(U32)
    err_msg: str | None = wire(Str)


@message("RESPONSE_JOB_READY")
class ResponseJobReady:
    """_pack_return_code_msg. The code holds the READY_ flags."""

    return_code: int = wire(U32)


@message("RESPONSE_PROLOG_EXECUTING")
class ResponsePrologExecuting:
    """_pack_return_code_msg. The code holds the READY_ flags."""

    return_code: int = wire(U32)


@message("RESPONSE_FORWARD_FAILED")
class ResponseForwardFailed:
    """Stands for a node that a forwarded request did not reach. It has no fields."""


@message("RESPONSE_PING_SLURMD")
class ResponsePingSlurmd:
    """_pack_ping_slurmd_resp. The load is in hundredths, and the memory in MiB."""

    cpu_load: int = wire(U32)
    free_mem: int | None = gated(U64, since=V.v15_08, before={V.v17_02: U32})
    node_name: str | None = gated(Str, since=V.v26_05)
