"""Tells a file of ours that has lost its start from a file that was never ours.

Both are unrecognisable. Skipping the first as unrelated would lose its records in silence.
"""

from __future__ import annotations

import os
import re
from itertools import islice

from slurmpack.sources.stream import CHUNK, Input

_ARCHIVE, _CAPTURE = "an archive", "a packet capture"
_TIME = r"\d{4}-\d\d-\d\dT\d\d.\d\d.\d\d"
_NAMES = {
    "a queue": r"dbd\.messages|.*\.queue",
    _ARCHIVE: rf".*_archive_{_TIME}_{_TIME}|.*\.archive",
    _CAPTURE: r".*\.pcap(ng)?\d*",
    "a trace": r".*\.strace",
    "a tarball": r".*\.(tar|tgz)",
}
_COPY_SUFFIXES = r"(\.(\d+|old|new|bak|gz|bz2|xz|zst))*"
# For each kind, bytes that are typical of its content, and how many matches rule out chance.
_SHAPES = {
    # A column that holds a time as ten digits, between two other columns.
    _ARCHIVE: (rb"\0\0\0\0\x0b[12][0-9]{9}\0\0\0", 1),
    # The IPv4 header of an unfragmented TCP packet.
    _CAPTURE: (rb"E[\0\x10].{4}[@\0]\0[\x30-\xff]\x06", 3),
}
# A daemon's core dump holds a little of everything, and is often left in its state folder.
_CORE_DUMP = b"\x7fELF"


def named_like(path: str) -> str | None:
    """The kind of input that such a name usually stands for, as in "an archive"."""
    name = os.path.basename(path)
    if name.startswith("._"):  # macOS keeps a file's attributes under this name.
        return None
    # A tarball's member is called TARBALL:MEMBER.
    matches = (k for k, p in _NAMES.items() if re.fullmatch(f"(.*:)?({p}){_COPY_SUFFIXES}", name))
    return None if ":._" in name else next(matches, None)


def is_emptied_archive(source: Input) -> bool:
    """Any other empty file is an empty queue, but slurmdbd gives every archive a header."""
    return not source.peek(1) and not source.any_fault() and named_like(source.name) == _ARCHIVE


def likeness(source: Input) -> str | None:
    """Why an unrecognised file seems to be one of ours, if it does."""
    if kind := named_like(source.name):
        return f"named like {kind}, but its start is damaged or it is something else"
    head = source.peek(CHUNK)
    for kind, (pattern, needed) in _SHAPES.items():
        found = list(islice(re.finditer(pattern, head, re.DOTALL), needed))
        if len(found) == needed and not head.startswith(_CORE_DUMP):
            return f"shaped like {kind}, but its header is damaged or missing"
    return None
