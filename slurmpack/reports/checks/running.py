"""Runs every check over any inputs, in one pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from slurmpack.errors import DecodeError, UnreadableInputError
from slurmpack.messages import behaviour
from slurmpack.reports.checks.findings import Finding, about, about_harm, damage
from slurmpack.reports.checks.plausibility import Plausibility
from slurmpack.reports.checks.queue_effects import Effects, Harm
from slurmpack.reports.checks.queue_loading import QueueLoading
from slurmpack.reports.checks.state_loading import CHECKED_FILES, StateLoading
from slurmpack.sources.filters import Filters
from slurmpack.sources.queue import Part, QueueFile
from slurmpack.sources.reading import Readers
from slurmpack.sources.recognition import Recognised, recognised_inputs
from slurmpack.sources.record import Event, Note, Options, Record
from slurmpack.sources.stream import Input
from slurmpack.sources.unwrap.files import Source
from slurmpack.wire.releases import Release


def check(
    sources: Iterable[Source], options: Options, filters: Filters, for_release: Release | None
) -> Iterator[Finding | Note | UnreadableInputError]:
    """The filters choose the records whose accounting is judged. Damage is always reported."""
    plausibility = Plausibility()
    for event in _events(sources, options, for_release):
        if isinstance(event, Record):
            # Both learn from every record, so neither may be skipped.
            is_chosen = filters.accepts(event)
            for finding in plausibility.findings(event):
                if is_chosen:
                    yield finding
        elif isinstance(event, Harm):
            yield from [about_harm(event)] if filters.accepts(event.record) else ()
        else:
            yield damage(event) if isinstance(event, DecodeError) else event


def _events(
    sources: Iterable[Source], options: Options, for_release: Release | None
) -> Iterator[Event | Finding | Harm]:
    options = options._replace(state_files=options.state_files | CHECKED_FILES)
    readers, state_loading = Readers(options), StateLoading(options, for_release)
    for item in recognised_inputs(sources, options):
        if not isinstance(item, Recognised):
            yield item
        elif item.kind == "queue":
            yield from _queue_events(item.source, options.release, for_release)
        elif item.kind == "state":
            yield from state_loading.read(item.source)
        elif item.kind == "archive" and for_release:
            yield from _with_archive_loading(readers.read(*item), for_release)
        else:
            yield from readers.read(*item)
    yield from readers.finish()
    yield from state_loading.findings()


def _queue_events(
    source: Input, named_release: Release | None, for_release: Release | None
) -> Iterator[Event | Finding | Harm]:
    queue, loading = QueueFile(source, named_release), QueueLoading(source.name, for_release)
    effects = Effects()
    for item in queue.parts():
        if not isinstance(item, Part):
            yield item
            continue
        if isinstance(item.reading, DecodeError):
            effects.take_gap()
            yield damage(item.reading, item.span.size)
        elif item.reading:
            effects.take(item.reading)
            yield item.reading
        yield from loading.take(item, queue.tracker.release)
    # A release that slurmpack doesn't know has a loader that it doesn't know.
    if queue.tracker.foreign_version is None:
        yield from loading.findings()
    yield from effects.harms()


def _with_archive_loading(events: Iterator[Event], loader: Release) -> Iterator[Event | Finding]:
    is_judged = False
    for event in events:
        if isinstance(event, Record) and not is_judged:
            is_judged = True
            if reason := _why_not_loaded(event, loader):
                yield about(event, "error", "upgrade-window", reason, for_release=loader)
        yield event


def _why_not_loaded(row: Record, loader: Release) -> str | None:
    if row.release > loader:
        return f"slurmdbd {loader} refuses an archive of the newer {row.release}"
    if row.type == "job_table" and row.release == behaviour.ONLY_JOB_ARCHIVE_MISREAD_LATER < loader:
        return (
            f"slurmdbd {loader} misreads the jobs that 20.02 archived: it expects two fields fewer"
        )
    return None
