"""How a connection to a slurmstepd begins, which is all that marks one out."""

from __future__ import annotations

import re
from typing import NamedTuple

from slurmpack.errors import UnknownReleaseError
from slurmpack.messages.behaviour import STEPD_GREETED_WITH_VERSION
from slurmpack.messages.stepd import RequestConnect
from slurmpack.protocol.stepd.bodies import INT_SIZE
from slurmpack.protocol.versions import is_version
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import BY_PROTOCOL_VERSION, Release, as_release

OLD_OPENING_SIZE = 17
"""Enough of a handshake with a credential to know it."""
_CREDENTIAL = re.compile(rb"\0\0\0[\x06-\x20]auth/|\0\0\0[\x64-\x67]")
_PLUGIN_VERSION = re.compile(rb"\0\0\0.auth/\w+\0\0(.)(.)", re.DOTALL)


class FirstInt(NamedTuple):
    value: int
    byte_order: ByteOrder


def first_int(data: bytes) -> FirstInt:
    """Codes, versions and lengths are all small, so the smaller reading is the right one."""
    little, big = (int.from_bytes(data[:INT_SIZE], order) for order in ("little", "big"))
    return FirstInt(big, "big") if big < little else FirstInt(little, "little")


def may_start_handshake(data: bytes) -> bool:
    value = first_int(data).value
    is_modern = is_version(value) and value >= STEPD_GREETED_WITH_VERSION.protocol_version
    return len(data) >= INT_SIZE and (value == 0 or is_modern)


def has_credential(data: bytes) -> bool:
    return data[:INT_SIZE] == bytes(INT_SIZE) and bool(_CREDENTIAL.match(data, 2 * INT_SIZE))


def byte_order_of(data: bytes) -> ByteOrder:
    return first_int(data if any(data[:INT_SIZE]) else data[INT_SIZE:]).byte_order


def release_of_client(greeting: RequestConnect) -> Release | None:
    """From 15.08, a credential holds its maker's release."""
    if not (match := _PLUGIN_VERSION.match(greeting.credential or b"")):
        return BY_PROTOCOL_VERSION.get(greeting.protocol_version)
    try:
        return as_release(f"{match[1][0]}.{match[2][0]:02}")
    except UnknownReleaseError:
        return None
