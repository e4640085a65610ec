"""Unwraps each input and finds its kind. Content decides; a name helps only with state files."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator
from importlib import import_module
from typing import Any, Literal, NamedTuple

from slurmpack import limits
from slurmpack.errors import DecodeError, UnreadableInputError
from slurmpack.sources import queue
from slurmpack.sources.capture.rotation import oldest_first
from slurmpack.sources.record import Note, Options, Problem
from slurmpack.sources.state import identity
from slurmpack.sources.stream import Input
from slurmpack.sources.unwrap import compression, files, lookalikes, tarballs
from slurmpack.terminal import counted

Kind = Literal[
    "queue",
    "capture",
    "archive",
    "state",
    "strace",
    "packet_dump",
    "network_log",
    "stepd_stream",
    "stepd_init",
    "rpc_bytes",
    "message",
    "json_lines",
]

_LISTED_NAMES = 3
_LOOKS_AT_TEXT = 1 << 9, 1 << 16
_FOREIGN = {
    rb"\0\0\0\x07VER[0-9]{3}\0": "another of slurmctld's state files",
    rb'\s*\{\s*"format_version"': "slurmpack's JSON, but not `decode`'s lines",
    rb"PK\x03\x04": "a zip file: unpack it first",
    rb"[-\d :.]{8,30} (\w+ +(In|Out) +)?IP6? ": "tcpdump's text, which needs -x to hold the bytes",
    rb"PAR1": "a Parquet file",
}


_Skipped = str | identity.Identity
"""A file in a folder or tarball: the name of an unrelated one, or a state file not asked for."""


class Recognised(NamedTuple):
    kind: Kind
    source: Input


def module_of(kind: Kind) -> Any:
    """A kind's module has a `Reader(options)`, and `recognises(input)` or, for text, `is_in(head)`.

    A reader yields events from `read(input)` for each input, and from `finish()` at the end.
    """
    return import_module(f"slurmpack.sources.{kind}")


def recognised_inputs(
    sources: Iterable[files.Source], options: Options, passed_over: Container[str] = ()
) -> Iterator[Recognised | Problem]:
    """Each input must be read before the next is asked for.

    `passed_over` names files in folders that the caller reads by itself, which need no note.
    """
    for source in oldest_first(sources):
        skipped: list[str] = []
        state_files: list[identity.Identity] = []
        is_fruitful = has_state = False
        for item in _unwrap_each(files.opened(source, oldest_first), options):
            if isinstance(item, str):
                skipped += [item] * (item not in passed_over)
            elif isinstance(item, identity.Identity):
                state_files.append(item)
            else:
                is_fruitful = True
                has_state |= isinstance(item, Recognised) and item.kind == "state"
                yield item
        yield from identity.notes_on(state_files, source, options)
        names = ", ".join(skipped[:_LISTED_NAMES]) + ", ..." * (len(skipped) > _LISTED_NAMES)
        if not is_fruitful and any(found.is_readable for found in state_files):
            yield UnreadableInputError(f"{source}: holds state files, but no queue")
        elif not is_fruitful:
            seen = f" (it has {names})" if skipped else ""
            yield UnreadableInputError(f"{source}: holds nothing that slurmpack reads{seen}")
        elif skipped:
            text = f"skipped {counted(len(skipped), 'unrelated file')}: {names}"
            # A daemon's log is recognised only by its start, and may hold messages further on.
            has_log = any(".log" in identity.split_path(name)[1] for name in skipped)
            yield Note(text, is_minor=(has_state or bool(state_files)) and not has_log)


def _unwrap_each(
    inputs: Iterable[Input | Problem | str], options: Options
) -> Iterator[Recognised | Problem | _Skipped]:
    for source in inputs:
        if isinstance(source, Input):
            yield from _unwrap(source, options)
        else:
            yield source


def _unwrap(source: Input, options: Options) -> Iterator[Recognised | Problem | _Skipped]:
    if source.depth > limits.NESTING.value:
        yield UnreadableInputError(f"{source.name}: {limits.NESTING.refusal()}")
    elif (content := compression.unpacked(source)) is not None:
        yield from _unwrap(_inside(source, content), options)
    elif twin := identity.twin_of_queue(source):
        yield twin
    elif lookalikes.is_emptied_archive(source):
        yield UnreadableInputError(f"{source.name}: named like an archive, but empty")
    elif not _goes_by_name(source) and (kind := _binary_kind(source)):
        yield Recognised(kind, source)
    elif not _goes_by_name(source) and tarballs.is_tarball(source):
        yield from _unwrap_each(tarballs.members(source), options)
    elif found := identity.identify(source, options):
        if found.is_read(source, options):
            yield Recognised("state", source)
        elif source.named:
            yield UnreadableInputError(f"{source.name}: {identity.refusal(found)}")
        else:
            yield found
    elif kind := _text_kind(source):
        yield Recognised(kind, source)
    elif (content := _dumped_bytes(source)) is not None:
        yield from _unwrap(_inside(source, content), options)
    elif kind := _headless_kind(source, options):
        yield Recognised(kind, source)
    elif not source.named and not source.fault and (likeness := lookalikes.likeness(source)):
        yield UnreadableInputError(f"{source.name}: {likeness}")
    elif not source.named:
        yield source.name
        # A file that happens to look like a hex dump is not damaged, only unrelated.
        if source.fault and "hex dump" in source.fault.reason:
            return
    elif not source.fault:
        yield UnreadableInputError(f"{source.name}: {_what_it_is(source)}")
    else:
        yield UnreadableInputError(str(source.fault))
        return
    if source.fault:
        yield _fault_of(source, source.fault)


def _goes_by_name(source: Input) -> bool:
    """In a folder, slurmctld takes a state file for what its name says, whatever it holds."""
    return not (source.named and source.peek(1)) and identity.is_named_so(source)


def _fault_of(source: Input, fault: DecodeError) -> Problem:
    return UnreadableInputError(str(fault)) if source.named and not fault.offset else fault


def _inside(outer: Input, content: Iterator[bytes]) -> Input:
    return Input(outer.name, content, parent=outer, named=outer.named)


def _dumped_bytes(source: Input) -> Iterator[bytes] | None:
    from slurmpack.sources.unwrap import hexdump

    return hexdump.dumped_bytes(source) if hexdump.is_hex_dump(source) else None


def _binary_kind(source: Input) -> Kind | None:
    """Recognise a queue, capture or archive by few bytes, so a live capture is not kept waiting."""
    if queue.recognises(source):
        return "queue" if source.peek(1) or not source.fault else None
    kinds: tuple[Kind, ...] = ("capture", "archive")
    return next((kind for kind in kinds if module_of(kind).recognises(source)), None)


def _text_kind(source: Input) -> Kind | None:
    """The first look is short, so that a live input is not kept waiting."""
    if b"\0\0" in source.peek(_LOOKS_AT_TEXT[0]):
        return None
    kinds: tuple[Kind, ...] = ("json_lines", "strace", "network_log", "packet_dump")
    for size in _LOOKS_AT_TEXT:
        head = source.peek(size)
        if kind := next((kind for kind in kinds if module_of(kind).is_in(head)), None):
            return kind
        if source.named and module_of("network_log").starts_like_a_log(head):
            return "network_log"
    return None


def _headless_kind(source: Input, options: Options) -> Kind | None:
    """The kinds with no signature of their own."""
    is_described = source.named and options.release and options.message_type and source.peek(1)
    if is_described and module_of("message").is_sound(source, options):
        return "message"
    if module_of("stepd_init").recognises(source):
        return "stepd_init"
    stepd = module_of("stepd_stream")
    if stepd.recognises(source) or stepd.is_sound(source, options):
        return "stepd_stream"
    if queue.recognises_damaged(source):
        return "queue"
    if module_of("rpc_bytes").recognises(source):
        return "rpc_bytes"
    return "message" if is_described else None


def _what_it_is(source: Input) -> str:
    head = source.peek(64)
    known = next((what for start, what in _FOREIGN.items() if re.match(start, head)), None)
    ours = "not a queue, archive, packet capture or trace"
    if known:
        return f"{ours}; it looks like {known}"
    if likeness := lookalikes.likeness(source):
        ours += f"; {likeness}"
    return f"{ours}; if it is one message, name its --type and --release"
