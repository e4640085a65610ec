"""Return codes: signed numbers in unsigned fields, and a few that are news rather than errors."""

from __future__ import annotations

from slurmpack.messages.numbers import names_by_number, numbers_of, type_name
from slurmpack.wire.meanings import Flags, Naming
from slurmpack.wire.releases import Release, V

READINESS_FLAGS = {1: "nodes", 2: "job", 4: "prolog"}
READINESS = Flags(READINESS_FLAGS)
"""What is ready for a job. It is sent in a return code's place, and is never an error."""
# slurmdbd asks for a cluster's whole state by answering with the number of one of these RPCs.
_REQUESTS_FOR_STATE = (
    "ACCOUNTING_FIRST_REG",
    "ACCOUNTING_TRES_CHANGE_DB",
    "ACCOUNTING_NODES_CHANGE_DB",
)
_CLUSTER_ID_MARK = 0x8000


def signed_code(code: int) -> int:
    return code - (1 << 32) if code >> 31 else code


def error_name(code: int, release: Release) -> str:
    """Small codes are errno values. They stay numbers, as names depend on the sender's system."""
    code = signed_code(code)
    known = names_by_number("error_codes", release).get(code)
    return known or f"{'ERRNO' if 0 < code < 1000 else 'UNKNOWN'}_{code}"


def _why_waiting(code: int, release: Release) -> str:
    return error_name(code, release) if code else "unset"


WHY_WAITING = Naming("why it waits", _why_waiting)
"""The error that keeps a new job from starting. The job was accepted, so it is no failure."""


def news_in(code: int, release: Release) -> tuple[str, str | int] | None:
    """The name and value of what slurmdbd tells a registering cluster in place of a code."""
    if code in numbers_of(*_REQUESTS_FOR_STATE):
        return "asks", type_name("rpc_types", code, release)
    if code >> 16 == _CLUSTER_ID_MARK and release >= V.v24_11:
        return "cluster_id", code & 0xFFFF
    return None
