"""Archived jobs and steps of a range of indexes: each once, and each step with its job."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.jobs.parts import LARGEST_CLOCK_SKEW as LARGEST_CLOCK_SKEW
from slurmpack.jobs.tidy.archived import archived_jobs, archived_steps, step_numbers
from slurmpack.jobs.tidy.spill import KEY, Chunk, Range, Spill
from slurmpack.jobs.tidy.values import Columns, mapped
from slurmpack.wire.sentinels import NO_VAL

BUDGET = 48 << 20
_TIME_BITS = 36
_LAST_TIME = (1 << _TIME_BITS) - 1


class Mentions(NamedTuple):
    """The jobs that messages tell of. Their archived rows are left to the model."""

    job_ids: Numbers
    indexes: Numbers
    """Ascending."""
    job_of_index: Numbers


def joined(
    chunks: Sequence[Chunk], keys: Range, mentions: Mentions, for_model: Spill
) -> Iterator[tuple[str, pa.RecordBatch]]:
    found = (chunk.rows(keys) for chunk in chunks if chunk.table == "job_table")
    jobs = _distinct(found, _job_identity)
    owners = _Owners(jobs)
    ids = _numbers(jobs, "id_job")
    yield "jobs", archived_jobs(_divert("job_table", jobs, ids, mentions, for_model))
    steps = [chunk for chunk in chunks if chunk.table == "step_table"]
    # A few jobs can have more steps than fit. Then each pass takes a share of them.
    passes = 1 + sum(chunk.size_within(keys) for chunk in steps) // (2 * BUDGET)
    for share in range(passes):
        found = (_share(owners.join(chunk.rows(keys)), share, passes) for chunk in steps)
        rows = _distinct(found, _step_identity)
        ids = _mentioned_ids(rows, mentions)
        yield "steps", archived_steps(_divert("step_table", rows, ids, mentions, for_model))


def _numbers(rows: pa.RecordBatch, name: str, fill: int = 0) -> Numbers:
    return arrays.values_of(Columns(rows, {}).raw(name, pa.int64()), fill)


def _cluster_ranks(rows: pa.RecordBatch, names: list[str] | None = None) -> Numbers:
    """Each cluster's place among `names`, by default those of the rows. -1 for any other."""
    clusters = Columns(rows, {}).texts("_cluster")
    ranks = {name: rank for rank, name in enumerate(_clusters(rows) if names is None else names)}
    return arrays.values_of(mapped(clusters, ranks.get, pa.int64()), -1)


def _clusters(rows: pa.RecordBatch) -> list[str]:
    return sorted(filter(None, Columns(rows, {}).texts("_cluster").unique().to_pylist()))


def _job_identity(rows: pa.RecordBatch) -> list[Numbers]:
    names = ("time_submit", "id_job", "mod_time")
    return [_numbers(rows, KEY), _cluster_ranks(rows), *(_numbers(rows, name) for name in names)]


def _step_identity(rows: pa.RecordBatch) -> list[Numbers]:
    return [
        _numbers(rows, KEY),
        _cluster_ranks(rows),
        _numbers(rows, "time_submit", -1),
        _numbers(rows, "_step").astype(np.int32),
        _numbers(rows, "step_het_comp", NO_VAL),
        _start_if_jobless(rows),
        _numbers(rows, "time_end"),
    ]


def _start_if_jobless(rows: pa.RecordBatch) -> Numbers:
    """With no job to tell them apart, steps of the same number that began apart stay apart."""
    return _numbers(rows, "time_start") * (_numbers(rows, "id_job", -1) < 0)


def _share(rows: pa.RecordBatch, share: int, passes: int) -> pa.RecordBatch:
    if passes == 1:
        return rows
    lots = (_numbers(rows, "_step") + _start_if_jobless(rows)) % 65_521 % passes
    return rows.filter(arrays.booleans(lots == share))


def _distinct(
    batches: Iterable[pa.RecordBatch], identity: Callable[[pa.RecordBatch], list[Numbers]]
) -> pa.RecordBatch:
    """Sorted by identity. Its last part only picks the latest among a row's copies."""
    held, size, limit = [], 0, 2 * BUDGET
    for batch in batches:
        held.append(batch)
        if (size := size + batch.nbytes) > limit:
            held = [_latest(held, identity)]
            size = held[0].nbytes
            limit = max(limit, 2 * size)
    return _latest(held, identity)


def _latest(
    held: list[pa.RecordBatch], identity: Callable[[pa.RecordBatch], list[Numbers]]
) -> pa.RecordBatch:
    tables = [pa.Table.from_batches([batch]) for batch in held if len(batch)]
    held.clear()
    if not tables:
        return pa.record_batch({KEY: arrays.nulls(pa.uint64(), 0)})
    (rows,) = pa.concat_tables(tables, promote_options="default").combine_chunks().to_batches()
    del tables
    parts = identity(rows)
    order = _order_by(parts)
    is_last = np.zeros(len(rows), bool)
    is_last[-1] = True
    for part in parts[:-1]:
        part = part[order]
        is_last[:-1] |= part[1:] != part[:-1]
    is_unchanged = is_last.all() and (order[1:] > order[:-1]).all()
    return rows if is_unchanged else rows.take(arrays.numbers(order[is_last]))


def _order_by(parts: list[Numbers]) -> Numbers:
    """The first parts usually settle it, and one sort by all of those is much the faster."""
    varying = [part for part in parts if part.min() < part.max()] or parts[:1]
    packed, values = np.zeros(len(parts[0]), np.uint64), 1
    for part in varying:
        span = int(part.max()) - int(part.min()) + 1
        if (values := values * span) >> 63:
            break
        packed = packed * np.uint64(span) + (part.astype(np.uint64) - part.min().astype(np.uint64))
    order = packed.argsort(kind="stable")
    packed = packed.take(order)
    return order if (packed[1:] != packed[:-1]).all() else np.lexsort(varying[::-1])


class _Owners:
    """Finds the job with a step's cluster and index that is nearest in time, as the model does."""

    def __init__(self, jobs: pa.RecordBatch) -> None:
        self._ids, self._submits = _numbers(jobs, "id_job"), _numbers(jobs, "time_submit")
        ends = _numbers(jobs, "time_end")
        self._ends = np.where(ends, ends, _LAST_TIME)
        self._keys, self._ranks = _numbers(jobs, KEY), _cluster_ranks(jobs)
        self._clusters = _clusters(jobs)
        self._places = self._place(self._keys, self._ranks, self._submits)

    def _place(self, keys: Numbers, ranks: Numbers, times: Numbers) -> Numbers:
        """One number that sorts as the three do."""
        groups = self._keys.searchsorted(keys) * (len(self._clusters) + 1) + ranks + 1
        places: Numbers = groups << _TIME_BITS | times.clip(0, _LAST_TIME)
        return places

    def join(self, steps: pa.RecordBatch) -> pa.RecordBatch:
        steps = steps.append_column("_step", arrays.numbers(step_numbers(steps)))
        if not len(self._ids):
            return steps
        keys, ranks = _numbers(steps, KEY), _cluster_ranks(steps, self._clusters)
        times = _numbers(steps, "time_start")
        later = self._places.searchsorted(self._place(keys, ranks, times), "right")
        candidates = np.stack((later - 1, later)).clip(0, len(self._ids) - 1)
        distances = np.maximum(self._submits[candidates] - times, times - self._ends[candidates])
        distances = distances.clip(0) * (times != 0)
        is_other = (self._keys[candidates] != keys) | (self._ranks[candidates] != ranks)
        distances[is_other | (ranks < 0)] = LARGEST_CLOCK_SKEW + 1
        jobs = np.where(distances[1] < distances[0], candidates[1], candidates[0])
        has_job = distances.min(axis=0) <= LARGEST_CLOCK_SKEW
        for name, values in {"id_job": self._ids, "time_submit": self._submits}.items():
            steps = steps.append_column(name, arrays.numbers(values[jobs], valid=has_job))
        return steps


def _mentioned_ids(steps: pa.RecordBatch, mentions: Mentions) -> Numbers:
    """The id of each step's archived job, or else of a job that messages give its index."""
    ids, keys = _numbers(steps, "id_job", -1), _numbers(steps, KEY)
    if not len(mentions.indexes):
        return ids
    nearest = mentions.indexes.searchsorted(keys).clip(max=len(mentions.indexes) - 1)
    is_named = (ids < 0) & (mentions.indexes[nearest] == keys)
    return np.where(is_named, mentions.job_of_index[nearest], ids)


def _divert(
    table: str, rows: pa.RecordBatch, ids: Numbers, mentions: Mentions, for_model: Spill
) -> pa.RecordBatch:
    """Returns the rows that no message bears on."""
    is_mentioned = np.isin(ids, mentions.job_ids)
    if not is_mentioned.any():
        return rows
    diverted = rows.drop_columns([KEY]).filter(arrays.booleans(is_mentioned))
    for_model.add(table, diverted, ids[is_mentioned])
    return rows.filter(arrays.booleans(~is_mentioned))
