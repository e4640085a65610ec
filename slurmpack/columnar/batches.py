"""From inputs of any kind to batches of rows, in the order read."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.columnar.from_records import Gatherer
from slurmpack.columnar.schemas import Batch
from slurmpack.messages.catalog import find
from slurmpack.sources.filters import Filters
from slurmpack.sources.reading import Readers
from slurmpack.sources.recognition import Kind, Recognised
from slurmpack.sources.record import Event, Options, Problem, Record
from slurmpack.sources.stream import Input

LOCK_STEP_KINDS: tuple[Kind, ...] = ("queue", "archive")
SMALL_BYTES = 1 << 15
"""Lock step takes milliseconds to start on each file, so smaller files are decoded as usual."""


def batches(
    inputs: Iterable[Recognised | Problem], options: Options, filters: Filters, gatherer: Gatherer
) -> Iterator[Batch | Problem]:
    # The job filter learns from each record for the next (an array's members), so it needs records.
    found = columnar_events(
        inputs, options, gatherer.show_secrets, () if filters.needs_order else LOCK_STEP_KINDS
    )
    for item in found:
        if isinstance(item, Record):
            gatherer.observe(item)
            yield from gatherer.add(item) if filters.accepts(item) else ()
        elif isinstance(item, Batch):
            yield from gatherer.flush()
            yield from accepted(item, filters)
        else:
            yield item
    yield from gatherer.flush()


def columnar_events(
    inputs: Iterable[Recognised | Problem],
    options: Options,
    show_secrets: bool,
    in_lock_step: Collection[Kind] = LOCK_STEP_KINDS,
) -> Iterator[Batch | Event]:
    """What the ordinary readers would give, with batches in place of most records."""
    readers = Readers(options)
    for item in inputs:
        if not isinstance(item, Recognised):
            yield item
        elif item.kind not in in_lock_step or _is_small(item.source):
            yield from readers.read(*item)
        elif item.kind == "queue":
            from slurmpack.columnar.lockstep.queue_batches import queue_batches

            yield from queue_batches(item.source, options.release, show_secrets)
        else:
            from slurmpack.columnar.lockstep.archive_batches import archive_batches

            yield from archive_batches(item.source, options.release, show_secrets)
    yield from readers.finish()


def _is_small(source: Input) -> bool:
    return len(source.peek(SMALL_BYTES)) < SMALL_BYTES


def accepted(batch: Batch, filters: Filters) -> Iterator[Batch]:
    """The rows that pass the filters by type and time, if there are any."""
    if not filters.accepts_type(batch.table):
        return
    if filters.since is not None or filters.until is not None:
        times = event_times(batch)
        is_kept = times != 0
        filters.undated += len(times) - int(is_kept.sum())
        is_kept &= times >= (-np.inf if filters.since is None else filters.since)
        is_kept &= times <= (np.inf if filters.until is None else filters.until)
        rows = batch.rows.filter(arrays.booleans(is_kept))
        batch = Batch(batch.table, rows, batch.sizes[is_kept])
    if len(batch.rows):
        yield batch


def event_times(batch: Batch) -> Numbers:
    """0 for a record that has none."""
    times, found = np.zeros(len(batch.rows), np.int64), find(batch.table)
    for path in found.event_time if found else ():
        name, *members = path.split(".")
        values = batch.rows[name]
        for member in members:
            values = values.field(member)
        times = np.where(times, times, arrays.values_of(values))
    return times
