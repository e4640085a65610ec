"""What a node's energy sensors read, and the requests that poll them."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Array,
    M,
    Str,
    Time,
    V,
    gated,
    record,
    wire,
)


@record
class AcctGatherEnergy:
    """One sensor's reading, in joules and watts. acct_gather_energy_pack."""

    base_consumed_energy: int = wire(U64)
    ave_watts: int = wire(U32)
    consumed_energy: int = wire(U64)
    current_watts: int = wire(U32)
    previous_consumed_energy: int = wire(U64)
    poll_time: int = wire(Time)
    slurmd_start_time: int | None = gated(Time, since=V.v24_11)


@message("REQUEST_ACCT_GATHER_UPDATE", since=V.v22_05)
class RequestAcctGatherUpdate:
    """slurmctld asks the nodes for their energy use."""


@message("REQUEST_ACCT_GATHER_ENERGY", since=V.v22_05)
class RequestAcctGatherEnergy:
    """A step asks its slurmd for a reading at most `delta` seconds old.

    _pack_acct_gather_energy_req.
    """

    context_id: int = wire(U16)
    delta: int = wire(U16)


@message("RESPONSE_ACCT_GATHER_UPDATE", since=V.v22_05)
class ResponseAcctGatherUpdate:
    """A node's readings, for slurmctld. _pack_acct_gather_node_resp_msg."""

    node_name: str | None = wire(Str, means=M.hosts)
    energy: list[AcctGatherEnergy] = wire(Array(AcctGatherEnergy, count=U16))


@message("RESPONSE_ACCT_GATHER_ENERGY", since=V.v22_05)
class ResponseAcctGatherEnergy(ResponseAcctGatherUpdate):
    """A node's readings, for a step."""
