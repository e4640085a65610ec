"""Which state file an input is, and whether it is to be read.

Here the name has a say. The files start alike, `assoc_usage` and `qos_usage` are alike throughout,
and a `job_state` that has lost its start must still be reported.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from slurmpack.messages.state import OLDEST_RELEASE
from slurmpack.protocol import state
from slurmpack.protocol.state import BATCH_FILES, QUEUE_FILE, TYPES
from slurmpack.sources.record import Note, Options
from slurmpack.sources.state.places import place_of as place_of
from slurmpack.sources.state.places import split_path as split_path
from slurmpack.sources.stream import Input
from slurmpack.terminal import counted

OTHER = "other"
USAGE = "usage"
"""`assoc_usage` or `qos_usage`, under a name that doesn't say which."""

OLDER_FILES = "older"
"""In `Options.state_files`: also hand over the files that are too old to be decoded."""

_ON_REQUEST = " (`decode --type NAME` reads these)"
_TOO_OLD = f" (from before {OLDEST_RELEASE})"
_OTHER_NAMES = re.compile("(front_end|certmgr|burst_buffer_[a-z]+)_state|heartbeat")
_NAME = re.compile(r"(?P<stem>.*?)(?P<copy>\.old|\.new)?(\.(gz|bz2|xz|zst))*", re.DOTALL)


class Identity(NamedTuple):
    type: str
    """One of TYPES, or USAGE or OTHER."""
    name: str
    """The file's own, without its folder."""
    copy: str = ""
    """`.old` or `.new`: slurmctld writes NAME.new, and keeps the former file as NAME.old."""
    is_too_old: bool = False

    @property
    def is_readable(self) -> bool:
        return self.type in TYPES and not self.is_too_old

    def is_read(self, source: Input, options: Options) -> bool:
        if self.type + self.copy in options.state_files:
            return source.named or not self.is_too_old or OLDER_FILES in options.state_files
        return source.named and self.type in TYPES


def _name_parts(source: Input) -> tuple[str, str, str]:
    """The whole name, and without any ending of a compressed file: its stem, and .old or .new."""
    parts = _NAME.fullmatch(split_path(source.name)[1])
    assert parts
    return parts[0], parts["stem"], parts["copy"] or ""


def is_named_so(source: Input) -> bool:
    """Whether it has the very name of a state file that slurmpack reads."""
    stem = _name_parts(source)[1]
    return stem in TYPES and (stem not in BATCH_FILES or place_of(source.name)[1] is not None)


def twin_of_queue(source: Input) -> Identity | None:
    """A folder's `dbd.messages.old` or `.new`, if it has the same bytes as the queue beside it.

    slurmctld makes no such copy, so one that differs is a queue that somebody set aside.
    """
    if source.named or source.depth or not source.name.endswith((".old", ".new")):
        return None
    name, stem, copy = _name_parts(source)
    if stem != QUEUE_FILE:
        return None
    import filecmp

    with suppress(OSError):
        if filecmp.cmp(source.name, source.name.removesuffix(copy), shallow=False):
            return Identity(OTHER, name, copy)
    return None


def identify(source: Input, options: Options) -> Identity | None:
    """None for anything that is not a state file. Nothing is consumed."""
    name, stem, copy = _name_parts(source)
    version = state.stated_version(source.peek(state.SIGNATURE_BYTES))
    is_too_old = version is not None and version < OLDEST_RELEASE.protocol_version
    if is_named_so(source):
        return Identity(stem, name, copy, is_too_old and bool(state.fields_of(stem)))
    if _OTHER_NAMES.fullmatch(stem):
        return Identity(OTHER, name, copy)
    asked = [options.message_type] if options.message_type else list(options.state_files)
    named_type = asked[0] if source.named and len(asked) == 1 and asked[0] in TYPES else None
    if version is None:
        has_no_header = named_type and not state.fields_of(named_type)
        return Identity(named_type, name, copy) if named_type and has_no_header else None
    has_marker = source.peek(len(state.MARKER)) == state.MARKER
    possible = [t for t in TYPES if state.fields_of(t) and bool(state.marker_of(t)) == has_marker]
    hinted = [t for t in possible if t in stem] or [t for t in possible if t == named_type]
    found = hinted[0] if hinted else _by_content(source, possible, options)
    return Identity(found, name, copy, is_too_old)


def _by_content(source: Input, possible: list[str], options: Options) -> str:
    from slurmpack.sources.state.rows import starts_with_a_row

    found = next((t for t in possible if starts_with_a_row(source, t, options.release)), OTHER)
    return USAGE if found.endswith("_usage") else found


def refusal(found: Identity) -> str:
    """Why a file that the user named is not read."""
    if found.type == USAGE:
        return "either assoc_usage or qos_usage, which look alike: say which with --type"
    text = "not a queue, archive, packet capture or trace; it looks like another of slurmctld's"
    return f"{text} state files: if it is one of {', '.join(TYPES)}, say which with --type"


def notes_on(skipped: Iterable[Identity], folder: object, options: Options) -> Iterator[Note]:
    """Names each state file of a folder that was not read."""
    groups: dict[str, dict[str, None]] = {_ON_REQUEST: {}, _TOO_OLD: {}, "": {}}
    is_any_asked_for, count = bool(options.state_files.intersection(TYPES)), 0
    for found in skipped:
        count += 1
        is_on_offer = found.is_readable and not found.copy and not is_any_asked_for
        groups[_ON_REQUEST if is_on_offer else _TOO_OLD * found.is_too_old][found.name] = None
    if count:
        lists = "; ".join(", ".join(names) + why for why, names in groups.items() if names)
        text = f"skipped {counted(count, 'state file')}: {lists}"
        yield Note(text, str(folder), is_minor=not groups[_TOO_OLD])
