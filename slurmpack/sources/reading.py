"""From paths to records."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, overload

from slurmpack.errors import DamagedInputError, DecodeError, UnknownTypeError, UnreadableInputError
from slurmpack.messages.catalog import find
from slurmpack.sources.copied_files import without_copies
from slurmpack.sources.filters import parse_types, spelled_out
from slurmpack.sources.recognition import Kind, Recognised, module_of, recognised_inputs
from slurmpack.sources.record import Event, Note, Options, Problem, Record
from slurmpack.sources.stream import Input
from slurmpack.sources.unwrap.files import Source, as_sources
from slurmpack.terminal import counted
from slurmpack.wire.releases import ReleaseLike, as_release

T = TypeVar("T")
_KEPT_ERRORS = 1000
_KINDS_WITH_RPCS = ("capture", "strace", "packet_dump", "network_log")


class Readers:
    """One reader for each kind, kept for a whole run: a connection can span rotated files."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._readers: dict[Kind, Any] = {}

    def read(self, kind: Kind, source: Input) -> Iterator[Event]:
        if kind not in self._readers:
            self._readers[kind] = module_of(kind).Reader(self._options)
        events: Iterator[Event] = self._readers[kind].read(source)
        is_live = source.outermost.size is None
        if kind in _KINDS_WITH_RPCS and (self._options.is_patient or not is_live):
            from slurmpack.sources.traffic.new_jobs import named_by_replies

            return named_by_replies(events)
        return events

    def finish(self) -> Iterator[Event]:
        for reader in self._readers.values():
            yield from reader.finish()


def events(sources: Iterable[Source], options: Options) -> Iterator[Event]:
    """Records and problems, in the order found. Bad input never raises."""
    readers, inputs = Readers(options), recognised_inputs(sources, options)
    for item in without_copies(inputs) if options.drops_copies else inputs:
        if isinstance(item, Recognised):
            yield from readers.read(*item)
        else:
            yield item
    yield from readers.finish()


class Problems:
    """How the library treats problems: log the notes, and raise once, at the end."""

    def __init__(self, on_damage: Callable[[DecodeError], object] | None) -> None:
        self._on_damage = on_damage
        self._errors: list[DecodeError] = []
        self._count = 0
        self._unreadable: list[UnreadableInputError] = []

    def report(self, problem: Problem) -> None:
        if isinstance(problem, Note):
            import logging

            from slurmpack.terminal import printable

            level = logging.INFO if problem.is_minor else logging.WARNING
            logging.getLogger("slurmpack").log(level, "%s", printable(str(problem)))
        elif isinstance(problem, UnreadableInputError):
            self._unreadable.append(problem)
        elif self._on_damage:
            self._on_damage(problem)
        else:
            self._count += 1
            if self._count <= _KEPT_ERRORS:
                self._errors.append(problem)

    def raise_any(self) -> None:
        damage = DamagedInputError(self._errors, self._count) if self._count else None
        if self._unreadable:
            raise UnreadableInputError("; ".join(map(str, self._unreadable))) from damage
        if damage:
            raise damage


@overload
def read(
    source: Source | Iterable[Source],
    *,
    release: ReleaseLike | None = ...,
    on_damage: Callable[[DecodeError], object] | None = ...,
    types: Iterable[type[T]],
    munge_key: str | os.PathLike[str] | bytes | None = ...,
) -> Iterator[Record[T]]: ...
@overload
def read(
    source: Source | Iterable[Source],
    *,
    release: ReleaseLike | None = ...,
    on_damage: Callable[[DecodeError], object] | None = ...,
    types: Iterable[type | str] | None = ...,
    munge_key: str | os.PathLike[str] | bytes | None = ...,
) -> Iterator[Record]: ...
def read(
    source: Source | Iterable[Source],
    *,
    release: ReleaseLike | None = None,
    on_damage: Callable[[DecodeError], object] | None = None,
    types: Iterable[type | str] | None = None,
    munge_key: str | os.PathLike[str] | bytes | None = None,
) -> Iterator[Record]:
    """Stream the records of a file, folder, tarball or open binary file, or of several.

    `release` is for input that doesn't say. Without `on_damage`, damage raises one
    DamagedInputError after all that was readable. Notes go to the logger `slurmpack`.
    `types` keeps only those of some message classes, whose instances the bodies then are, or of
    some type names. `munge_key`, a key file's path or bytes, fills `uid` and `gid` in traffic.
    """
    options = Options(None if release is None else as_release(release))
    if munge_key is not None:
        from slurmpack.sources.munge import MungeKey

        key = MungeKey(munge_key) if isinstance(munge_key, bytes) else MungeKey.load(munge_key)
        options = options._replace(munge_key=key)
    if types is None:
        return _records(events(as_sources(source), options), Problems(on_damage))
    wanted = [types] if isinstance(types, str | type) else list(types)
    names = [name for each in wanted if isinstance(each, str) for name in parse_types(each)]
    class_names = {_name_of(cls) for cls in wanted if not isinstance(cls, str)}
    asked = spelled_out(names) | class_names
    found = events(as_sources(source), options._replace(state_files=asked))
    return _records(_only(found, set(names), class_names), Problems(on_damage))


def _name_of(cls: type) -> str:
    if not (found := find(cls)):
        raise UnknownTypeError(f"{getattr(cls, '__name__', cls)} is not a message class")
    return found.name


def _only(found: Iterator[Event], names: set[str], class_names: set[str]) -> Iterator[Event]:
    """Whoever asks by class is promised a body."""
    bodiless: Counter[str] = Counter()
    for event in found:
        if not isinstance(event, Record) or event.type in names:
            yield event
        elif event.type in class_names and event.body is None:
            bodiless[event.type] += 1
        elif event.type in class_names:
            yield event
    for name, count in bodiless.items():
        yield Note(f"left out {counted(count, f'undecoded {name} record')}; ask by name for them")


def _records(found: Iterator[Event], problems: Problems) -> Iterator[Record]:
    for event in found:
        if isinstance(event, Record):
            yield event
        else:
            problems.report(event)
    problems.raise_any()
