"""How a step manager's accounting reaches slurmdbd, by way of slurmctld."""

from __future__ import annotations

from typing import Any

from slurmpack.messages.catalog import message
from slurmpack.messages.numbers import numbers_of
from slurmpack.messages.rpc.nesting import DBD_TYPE, body_by_number
from slurmpack.wire import (
    REST,
    U16,
    Bytes,
    M,
    When,
    wire,
)

_RELAYED = ("DBD_STEP_START", "DBD_STEP_COMPLETE")
# The body of any other type takes the padding in, as nothing tells where it ends.
_PADDING = When("msg_type", Bytes(REST), among=numbers_of(*_RELAYED))


@message("REQUEST_DBD_RELAY")
class RequestDbdRelay:
    """A step's start or end, for slurmctld to queue for slurmdbd. _pack_dbd_relay.

    The type is sent twice. Slurm sends its whole buffer, so about 16 KiB of zeros follow `data`.
    """

    outer_msg_type: int = wire(U16, means=DBD_TYPE)
    msg_type: int = wire(U16, means=DBD_TYPE)
    data: Any = wire(body_by_number("msg_type", "dbd_types", *_RELAYED))
    padding: bytes | None = wire(_PADDING, means=M.opaque)
