"""Counts a queue's messages by the column, for `stats`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, cast

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.columnar.batches import accepted, columnar_events, event_times
from slurmpack.columnar.schemas import Batch
from slurmpack.columnar.to_records import records_in
from slurmpack.reports.statistics.counter import Statistics
from slurmpack.reports.statistics.dimensions import (
    PERSON_COLUMNS,
    OwnerOfAssociation,
    interval_start,
)
from slurmpack.reports.statistics.queues import QUEUE_OVERHEAD
from slurmpack.sources.copied_files import without_copies
from slurmpack.sources.filters import Filters
from slurmpack.sources.recognition import recognised_inputs
from slurmpack.sources.record import Event, Options, Record
from slurmpack.wire.releases import as_release
from slurmpack.wire.sentinels import NO_VAL, known32

_Coded = tuple[Numbers, list[Any]]
"""For each row an index, and the values that those stand for."""


def uncounted_events(
    paths: Sequence[str], options: Options, filters: Filters, statistics: Statistics
) -> Iterator[Event]:
    """Adds most messages of queues to `statistics`, and yields all else. Not for `--job`."""
    inputs = without_copies(recognised_inputs(paths, options))
    found = columnar_events(inputs, options, False, {"queue"})
    # A file starts with an ordinary record, so batches that follow each other are of one file.
    for are_batches, items in groupby(found, lambda item: isinstance(item, Batch)):
        if are_batches:
            _count_all(cast(Iterator[Batch], items), filters, statistics)
        else:
            yield from cast(Iterator[Event], items)


def _count_all(batches: Iterator[Batch], filters: Filters, statistics: Statistics) -> None:
    notable, completed = [], set()
    for whole in batches:
        _learn_owners(whole, statistics)
        for batch in accepted(whole, filters):
            notable += _count(batch, statistics)
            if batch.table == "DBD_JOB_COMPLETE":
                completed.update(_field(batch.rows, "job_id").tolist())
    for record in sorted(notable, key=lambda record: record.offset):
        statistics.add_to_queue(record, record.event_time)
    if completed:
        statistics.queues[notable[0].source].completed_jobs |= completed


def _learn_owners(batch: Batch, statistics: Statistics) -> None:
    if batch.table == "DBD_JOB_START":
        columns = (_field(batch.rows, name).tolist() for name in ("uid", "assoc_id"))
        for uid, association in set(zip(*columns, strict=True)):
            statistics.learn_owner(known32(uid), known32(association))


def _count(batch: Batch, statistics: Statistics) -> list[Record]:
    """Returns the records that may be their queue's first, largest or oldest."""
    times = event_times(batch)
    for grouping in statistics.groups:
        coded = [_dimension(name, batch, times, statistics.interval) for name in grouping]
        groups = np.zeros(len(times), np.intp)
        for codes, values in coded:
            combined = groups * len(values) + codes
            _, members, groups = np.unique(combined, return_index=True, return_inverse=True)
        parts = ([values[code] for code in codes[members].tolist()] for codes, values in coded)
        counts = np.bincount(groups).tolist()
        sizes = np.bincount(groups, batch.sizes + QUEUE_OVERHEAD).astype(int).tolist()
        for key, count, size in zip(zip(*parts, strict=True), counts, sizes, strict=True):
            statistics.add_many(grouping, key, count, size)
    rows = {0, int(batch.sizes.argmax())}
    if len(dated := np.flatnonzero(times)):
        rows.add(oldest := int(dated[times[dated].argmin()]))
        statistics.note_time(int(times[oldest]))
        statistics.note_time(int(times[dated].max()))
    return list(records_in(batch.table, batch.rows.take(arrays.numbers(np.array([*rows])))))


def _field(rows: pa.RecordBatch, name: str) -> Numbers:
    """NO_VAL where the type has no such field."""
    if name not in rows.schema.names:
        return np.full(len(rows), NO_VAL)
    return arrays.values_of(rows[name]).astype(np.int64)


def _dimension(name: str, batch: Batch, times: Numbers, interval: int) -> _Coded:
    rows = batch.rows
    if name == "job":
        has_step = "step_id" in rows.schema.names
        ids = (
            arrays.values_of(rows["step_id"].field("job_id"))
            if has_step
            else _field(rows, "job_id")
        )
        return _coded(ids, lambda job_id: known32(job_id or None))
    if name in PERSON_COLUMNS:
        uids, associations = _field(rows, "uid"), _field(rows, "assoc_id")
        return _coded(np.where(uids < NO_VAL, uids, -1 - associations), _user)
    if name == "interval":
        return _coded(times, lambda time: interval_start(time, interval) if time else None)
    shared = {"type": batch.table, "release": as_release(rows["_release"][0].as_py())}
    return np.zeros(len(rows), np.intp), [shared.get(name)]


def _coded(numbers: Numbers, meaning: Callable[[int], Any]) -> _Coded:
    distinct, codes = np.unique(numbers, return_inverse=True)
    return codes, list(map(meaning, distinct.tolist()))


def _user(number: int) -> int | OwnerOfAssociation | None:
    if number >= 0:
        return number
    association = known32(-1 - number)
    return OwnerOfAssociation(association) if association else None
