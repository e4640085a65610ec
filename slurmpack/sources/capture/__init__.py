"""Packet captures: from packets to the TCP streams that `traffic` reads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from slurmpack.sources.capture.magic import is_capture_file
from slurmpack.sources.record import Options

if TYPE_CHECKING:
    from slurmpack.sources.capture.reader import CaptureReader

recognises = is_capture_file


def Reader(options: Options) -> CaptureReader:
    """Imports the rest late, as inputs of every kind are offered to `recognises`."""
    from slurmpack.sources.capture.reader import CaptureReader

    return CaptureReader(options)
