"""Packet captures: from packets to TCP streams, to frames, to records."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from slurmpack.sources.record import Options
from slurmpack.sources.stream import Input

if TYPE_CHECKING:
    from slurmpack.sources.capture.reader import CaptureReader

_MAGIC = (
    rb"\xa1\xb2(\xc3\xd4|\x3c\x4d|\xcd\x34)|(\xd4\xc3|\x4d\x3c|\x34\xcd)\xb2\xa1"
    rb"|\n\r\r\n....(\x1a\x2b\x3c\x4d|\x4d\x3c\x2b\x1a)"
)


def recognises(source: Input) -> bool:
    return bool(re.match(_MAGIC, source.peek(12), re.DOTALL))


def Reader(options: Options) -> CaptureReader:
    """Imports the rest late, as inputs of every kind are offered to `recognises`."""
    from slurmpack.sources.capture.reader import CaptureReader

    return CaptureReader(options)
