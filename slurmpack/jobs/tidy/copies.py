"""`jobs.copies.winners` for whole columns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.jobs.rules import Copies
from slurmpack.jobs.tidy.owners import text_ranks
from slurmpack.jobs.tidy.reading import joined, numbers_at
from slurmpack.wire.sentinels import NO_VAL

_COLUMNS = {"cluster": "_cluster", "release": "_release", "time": "_written", "id_step": "_step"}


def winners(
    batches: Iterable[pa.RecordBatch], rule: Copies, within: Sequence[str], budget: int
) -> pa.RecordBatch:
    """Sorted by the columns `within`, which copies share too, and then by the rule's.

    Copies are dropped on the way whenever more than `budget` bytes are held.
    """
    identity = (*within, *rule.identity)
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.nbytes) > budget:
            held = [_without_losers(joined(held), (*identity, rule.one_of[0]), rule.precedence)]
            size = held[0].nbytes
            budget = max(budget, 2 * size)
    rows = joined(held)
    held.clear()
    if not len(rows):
        return rows
    parts = _parts(rows, identity)
    order = order_by(parts)
    if not _is_last(parts, order).all():
        for also in rule.one_of:
            rows = _without_losers(rows, (*identity, also), rule.precedence)
        order = order_by(_parts(rows, (*identity, *rule.one_of)))
    return rows if (order[1:] > order[:-1]).all() else rows.take(arrays.numbers(order))


def _parts(rows: pa.RecordBatch, names: Sequence[str]) -> list[Numbers]:
    def part(name: str) -> Numbers:
        if name in ("_cluster", "_release"):
            return text_ranks(rows, name)[0]
        return numbers_at(rows, name, NO_VAL if name == "step_het_comp" else 0)

    return [part(_COLUMNS.get(name, name)) for name in names]


def _without_losers(
    rows: pa.RecordBatch, identity: Sequence[str], precedence: Sequence[str]
) -> pa.RecordBatch:
    """The rest stay in the order read."""
    parts = _parts(rows, identity)
    order = order_by([*parts, *_parts(rows, precedence)])
    is_last = _is_last(parts, order)
    return rows if is_last.all() else rows.take(arrays.numbers(np.sort(order[is_last])))


def _is_last(parts: list[Numbers], order: Numbers) -> Numbers:
    """For the rows in this order: whether the next differs in any part."""
    is_last = np.zeros(len(order), bool)
    is_last[-1] = True
    for part in parts:
        part = part[order]
        is_last[:-1] |= part[1:] != part[:-1]
    return is_last


def order_by(parts: list[Numbers]) -> Numbers:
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
