"""From paths to records."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from slurmpack.errors import DamagedInputError, DecodeError, UnreadableInputError
from slurmpack.sources.files import Source, as_sources
from slurmpack.sources.recognition import Kind, Recognised, module_of, recognised_inputs
from slurmpack.sources.record import Event, Note, Options, Problem, Record
from slurmpack.sources.stream import Input
from slurmpack.wire.releases import ReleaseLike, as_release

_KEPT_ERRORS = 1000


class Readers:
    """One reader for each kind, kept for a whole run: a connection can span rotated files."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._readers: dict[Kind, Any] = {}

    def read(self, kind: Kind, source: Input) -> Iterator[Event]:
        if kind not in self._readers:
            self._readers[kind] = module_of(kind).Reader(self._options)
        events: Iterator[Event] = self._readers[kind].read(source)
        return events

    def finish(self) -> Iterator[Event]:
        for reader in self._readers.values():
            yield from reader.finish()


def events(sources: Iterable[Source], options: Options) -> Iterator[Event]:
    """Records and problems, in the order found. Bad input never raises."""
    readers = Readers(options)
    for item in recognised_inputs(sources, options):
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

            logging.getLogger("slurmpack").warning("%s", printable(str(problem)))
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


def read(
    source: Source | Iterable[Source],
    *,
    release: ReleaseLike | None = None,
    on_damage: Callable[[DecodeError], object] | None = None,
) -> Iterator[Record]:
    """Stream the records of a file, folder, tarball or open binary file, or of several.

    `release` is for input that doesn't say. Without `on_damage`, damage raises one
    DamagedInputError after all that was readable. Notes go to the logger `slurmpack`.
    """
    options = Options(None if release is None else as_release(release))
    return _records(events(as_sources(source), options), Problems(on_damage))


def _records(found: Iterator[Event], problems: Problems) -> Iterator[Record]:
    for event in found:
        if isinstance(event, Record):
            yield event
        else:
            problems.report(event)
    problems.raise_any()
