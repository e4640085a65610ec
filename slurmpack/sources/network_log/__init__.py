"""A Slurm log with `DebugFlags=NetworkRaw`, from a file, syslog or the journal.

Slurm logs a *buffer* as rows of 16 bytes, each with a label that says what the buffer is.
`buffers` puts the rows together again, and `reader` makes frames of the buffers.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from slurmpack.sources.record import Options

if TYPE_CHECKING:
    from slurmpack.sources.network_log.reader import LogReader

_ROW = rb"NET_RAW: .{1,300}\[\d+/\d+\]\s+0x[\da-fA-F]{2}"
_FIRST_LINE = (
    rb"(?:-- .*\n)?(?:\[\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[^]\n]{0,13}\] "
    rb"|[\w :.+-]{15,100} slurm\w{1,5}\[\d+\]: )"
)


def is_in(head: bytes) -> bool:
    return bool(re.search(_ROW, head))


def starts_like_a_log(head: bytes) -> bool:
    """The flag may have been set at any later line."""
    return bool(re.match(_FIRST_LINE, head))


def Reader(options: Options) -> LogReader:
    from slurmpack.sources.network_log.reader import LogReader

    return LogReader(options)
