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
from slurmpack.protocol.state import CLUSTER_FILE, QUEUE_FILE, TYPES
from slurmpack.sources.record import Note, Options
from slurmpack.sources.stream import Input
from slurmpack.terminal import counted

OTHER = "other"
USAGE = "usage"
"""`assoc_usage` or `qos_usage`, under a name that doesn't say which."""

_ON_REQUEST = " (`decode --type NAME` reads these)"
_TOO_OLD = f" (from before {OLDEST_RELEASE})"
_OTHER_NAMES = re.compile(
    "(node|part|resv|trigger|fed_mgr|front_end|certmgr|burst_buffer_[a-z]+)_state"
    "|last_config_lite|priority_last_decay_ran|heartbeat"
)
_NAME = re.compile(r"(?P<stem>.*?)(?P<copy>\.old|\.new)?(\.(gz|bz2|xz|zst))*", re.DOTALL)


class Identity(NamedTuple):
    type: str
    """One of TYPES, or CLUSTER_FILE, USAGE or OTHER."""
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
            return source.named or not self.is_too_old
        return source.named and self.type in TYPES


def split_path(source_name: str) -> tuple[str, str]:
    """The folder, with its separator, and the file's name. A tarball's member is TARBALL:MEMBER."""
    start = max(map(source_name.rfind, "/:")) + 1
    return source_name[:start], source_name[start:]


def _name_parts(source: Input) -> tuple[str, str, str]:
    """The whole name, and without any ending of a compressed file: its stem, and .old or .new."""
    parts = _NAME.fullmatch(split_path(source.name)[1])
    assert parts
    return parts[0], parts["stem"], parts["copy"] or ""


def is_named_so(source: Input) -> bool:
    """Whether it has the very name of a state file that slurmpack reads."""
    return _name_parts(source)[1] in (*TYPES, CLUSTER_FILE)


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
        return Identity(stem, name, copy, is_too_old)
    if _OTHER_NAMES.fullmatch(stem):
        return Identity(OTHER, name, copy)
    if version is None:
        return None
    has_marker = source.peek(len(state.MARKER)) == state.MARKER
    possible = [type_ for type_ in TYPES if bool(state.marker_of(type_)) == has_marker]
    hinted = [type_ for type_ in possible if type_ in stem]
    if source.named and not hinted:
        asked = [options.message_type] if options.message_type else options.state_files
        hinted = [type_ for type_ in possible if [type_] == list(asked)]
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
    return f"{text} state files, of which slurmpack reads {', '.join(TYPES)}"


def notes_on(skipped: Iterable[Identity], folder: object, options: Options) -> Iterator[Note]:
    """Names each state file of a folder that was not read."""
    groups: dict[str, dict[str, None]] = {_ON_REQUEST: {}, _TOO_OLD: {}, "": {}}
    is_any_asked_for = bool(options.state_files.intersection(TYPES))
    for found in skipped:
        is_on_offer = found.is_readable and not found.copy and not is_any_asked_for
        groups[_ON_REQUEST if is_on_offer else _TOO_OLD * found.is_too_old][found.name] = None
    if count := sum(map(len, groups.values())):
        lists = "; ".join(", ".join(names) + why for why, names in groups.items() if names)
        yield Note(f"skipped {counted(count, 'state file')}: {lists}", str(folder))
