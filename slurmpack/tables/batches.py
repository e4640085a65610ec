"""From inputs of any kind to batches of rows, in the order read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from slurmpack.messages.catalog import find
from slurmpack.sources.filters import Filters
from slurmpack.sources.reading import Readers
from slurmpack.sources.recognition import Recognised
from slurmpack.sources.record import Event, Options, Problem, Record
from slurmpack.tables import arrays
from slurmpack.tables.arrays import Numbers
from slurmpack.tables.queues import queue_batches
from slurmpack.tables.rows import Gatherer
from slurmpack.tables.schemas import Batch


def batches(
    inputs: Iterable[Recognised | Problem], options: Options, filters: Filters, show_secrets: bool
) -> Iterator[Batch | Problem]:
    gatherer = Gatherer(show_secrets)
    # Which jobs a record belongs to is learnt from record to record.
    found = columnar_events(inputs, options, show_secrets, in_lock_step=not filters.jobs)
    for item in found:
        if isinstance(item, Record):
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
    *,
    in_lock_step: bool = True,
) -> Iterator[Batch | Event]:
    """What the ordinary readers would give, with batches in place of most records."""
    readers = Readers(options)
    for item in inputs:
        if not isinstance(item, Recognised):
            yield item
        elif in_lock_step and item.kind == "queue":
            yield from queue_batches(item.source, options.release, show_secrets)
        elif in_lock_step and item.kind == "archive":
            from slurmpack.tables.archives import archive_batches

            yield from archive_batches(item.source, options.release, show_secrets)
        else:
            yield from readers.read(*item)
    yield from readers.finish()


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
