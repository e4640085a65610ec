"""From the rows of record tables to facts, and to what `Context` learns.

A column that is all null may be missing. A path is a column's name, or `column.member`.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import cache, partial
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.columnar.schemas import is_archived
from slurmpack.columnar.text import unescaped
from slurmpack.columnar.to_records import values_in
from slurmpack.jobs.context import COLD_START, HANDSHAKES, Context
from slurmpack.jobs.facts import (
    SCRIPTS,
    STEP_ID,
    Fact,
    StepEnd,
    StepRow,
    StepStart,
    body_names,
    narrowed,
    origin_of,
)
from slurmpack.jobs.rules import STEP_COPIES
from slurmpack.jobs.tidy.usage import usages
from slurmpack.jobs.usage import Usage
from slurmpack.messages.catalog import find
from slurmpack.wire.releases import Release, as_release

CLUSTER_COLUMNS = ("_cluster", "_connection")
ROWS_WORTH_NARROWING = 1000
"""Most of a step's columns are empty. A shape without them pays for itself on this many rows."""
_ROWS_AT_ONCE = 8192
_NAMED_ITEMS = {
    "DBD_ADD_RESV": ("ReservationRec", "rec"),
    "DBD_MODIFY_RESV": ("ReservationRec", "rec"),
    "DBD_GOT_RESVS": ("ReservationRec", "my_list"),
    "DBD_GOT_ASSOCS": ("AssocRec", "my_list"),
    "DBD_GOT_JOBS": ("JobRec", "my_list"),
    "DBD_GOT_QOS": ("QosRec", "my_list"),
    "DBD_GOT_TRES": ("TresRec", "my_list"),
    "RESPONSE_JOB_STEP_STAT": ("TresRec", "jobacct.tres_list"),
    "ACCOUNTING_UPDATE_MSG": ("", "update_list"),
    "resv_table": ("ResvTable", ""),
}
"""For each type that gives names: the class of its items, and their path."""


def path_of(shape: Any, name: str) -> str:
    """For a fact's field, or its `job` or `index`."""
    name = shape.roles.get(name, name)
    return f"step_id.{name}" if shape in (StepStart, StepEnd) and name in STEP_ID else name


def array_at(rows: pa.RecordBatch, path: str) -> pa.Array | None:
    name, *members = path.split(".")
    if rows.schema.get_field_index(name) < 0:
        return None
    array = rows[name]
    for member in members:
        if array.type.get_field_index(member) < 0:
            return None
        array = array.field(member)
    return array


def numbers_at(rows: pa.RecordBatch, path: str, fill: int = 0) -> Numbers:
    array = array_at(rows, path)
    return np.full(len(rows), fill, np.int64) if array is None else arrays.values_of(array, fill)


def values_at(rows: pa.RecordBatch, path: str) -> list[Any]:
    array = array_at(rows, path)
    return [None] * len(rows) if array is None else values_in(array)


def without_empty_columns(rows: pa.RecordBatch) -> pa.RecordBatch:
    filled = [place for place, column in enumerate(rows.columns) if column.null_count < len(rows)]
    return rows.select(filled)


def taken(rows: pa.RecordBatch, positions: Numbers) -> pa.RecordBatch:
    """The positions must ascend, and there must be one."""
    if positions[-1] - positions[0] + 1 == len(positions):
        return rows.slice(positions[0], len(positions))
    return rows.take(arrays.numbers(positions))


def joined(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """They need not have the same columns."""
    batches = [batch for batch in batches if len(batch)]
    if len(batches) < 2:
        return batches[0] if batches else pa.RecordBatch.from_arrays([], names=[])
    tables = [pa.Table.from_batches([batch]) for batch in batches]
    (rows,) = pa.concat_tables(tables, promote_options="default").combine_chunks().to_batches()
    return rows


def distinct_rows(rows: pa.RecordBatch, names: Sequence[str]) -> tuple[list[Any], Numbers]:
    """The distinct tuples of these columns' values, and each row's position among them."""
    positions, firsts = np.zeros(len(rows), np.int64), np.zeros(min(1, len(rows)), np.int64)
    for array in filter(None, (array_at(rows, name) for name in names)):
        if not arrays.is_constant(array):
            codes = arrays.values_of(array.dictionary_encode(null_encoding="encode").indices)
            combined = positions * len(rows) + codes
            _, firsts, positions = np.unique(combined, return_index=True, return_inverse=True)
    found = rows.select([n for n in names if n in rows.schema.names]).take(arrays.numbers(firsts))
    columns = [values_at(found, name) or [None] * len(firsts) for name in names]
    return list(zip(*columns, strict=True)), positions


def time_columns(table: str) -> list[str]:
    found = find(table)
    return [*(() if is_archived(table) else ("_time",)), *(found.event_time if found else ())]


def event_times(table: str, rows: pa.RecordBatch) -> Numbers:
    """As `Record.event_time`, with 0 for none."""
    times = np.zeros(len(rows), np.int64)
    for path in time_columns(table):
        if array_at(rows, path) is not None:
            times = np.where(times, times, numbers_at(rows, path))
    return times


def clusters_in(rows: pa.RecordBatch, context: Context) -> list[str | None]:
    if array_at(rows, "_connection") is None:
        return [name or None for name in values_at(rows, "_cluster")]
    return [context.clusters.get(number) or None for number in values_at(rows, "_connection")]


def _origins(rows: pa.RecordBatch) -> list[str]:
    sources = [source or "" for source in values_at(rows, "_source")]
    if array_at(rows, "_sender") is None:
        return sources
    return list(map(cache(origin_of), values_at(rows, "_sender"), sources))


def _by_release(rows: pa.RecordBatch) -> Iterator[tuple[Release, pa.RecordBatch]]:
    encoded = rows["_release"].dictionary_encode()
    names, positions = encoded.dictionary.to_pylist(), arrays.values_of(encoded.indices)
    for position, name in enumerate(names):
        same = rows.filter(arrays.booleans(positions == position)) if len(names) > 1 else rows
        for first in range(0, len(same), _ROWS_AT_ONCE):
            yield as_release(name), same.slice(first, _ROWS_AT_ONCE)


def facts_in(
    shape: Any, rows: pa.RecordBatch, context: Context, *, keeps_scripts: bool = False
) -> Iterator[Fact]:
    """What `facts.fact_of` makes of the same records."""
    for release, some in _by_release(rows) if len(rows) else ():
        some = without_empty_columns(some)
        times = (
            numbers_at(some, "_written")
            if is_archived(shape.type)
            else event_times(shape.type, some)
        )
        is_queued = [time is None for time in values_at(some, "_time")]
        head = is_queued, times.tolist(), numbers_at(some, "_offset").tolist(), _origins(some)
        columns: list[Any] = [*head, clusters_in(some, context), repeat(release)]
        made = _fitted(shape, some)
        for name in body_names(made):
            if name == "usage":
                columns.append(_usages(some, release))
            elif (array := array_at(some, path_of(shape, name))) is None:
                columns.append(repeat(None))
            else:
                columns.append(
                    repeat(None) if name in SCRIPTS and not keeps_scripts else values_in(array)
                )
        yield from map(partial(tuple.__new__, made), zip(*columns, strict=False))


def _fitted(shape: Any, rows: pa.RecordBatch) -> Any:
    if shape is not StepRow or len(rows) < ROWS_WORTH_NARROWING:
        return shape
    kept = {*rows.schema.names, *STEP_COPIES.identity, shape.roles["index"]}
    return narrowed(shape, tuple(name for name in body_names(shape) if name in kept))


def _usages(rows: pa.RecordBatch, release: Release) -> list[Usage | None]:
    if (array := array_at(rows, "jobacct")) is None:
        return [None] * len(rows)
    return usages(array, numbers_at(rows, "total_tasks"), release)


class _Item:
    """A row's values as attributes. One that it lacks is None."""

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def __getattr__(self, name: str) -> Any:
        value = self._values.get(name)
        return unescaped(value) if isinstance(value, str) else value

    @property
    def full_name(self) -> str:
        """Of a TRES."""
        return "/".join(filter(None, (self.type, self.name)))


def bodies_in(rows: pa.RecordBatch, context: Context) -> Iterator[tuple[Any, str | None, str]]:
    """Each with its cluster and its release."""
    bodies = (_Item(rows.slice(place, 1).to_pylist()[0]) for place in range(len(rows)))
    return zip(bodies, clusters_in(rows, context), values_at(rows, "_release"), strict=True)


def learn(context: Context, table: str, rows: pa.RecordBatch) -> None:
    """As `Context.learn` does from the same records."""
    if table in HANDSHAKES:
        found = zip(values_at(rows, "_connection"), values_at(rows, "cluster_name"), strict=True)
        context.clusters.update((n, name or "") for n, name in found if n is not None)
    elif table == COLD_START:
        found = zip(clusters_in(rows, context), _origins(rows), strict=True)
        for (cluster, origin), time in zip(found, values_at(rows, "event_time"), strict=True):
            if time is not None:
                context.flushes[cluster or origin].add(time)
    elif table in _NAMED_ITEMS:
        kind, path = _NAMED_ITEMS[table]
        array = array_at(rows, path) if path else rows.to_struct_array()
        clusters, times = clusters_in(rows, context), event_times(table, rows).tolist()
        for place, value in enumerate(() if array is None else array):
            context.names.learn_items(_items(kind, value.as_py()), clusters[place], times[place])


def _items(kind: str, value: Any) -> Iterator[tuple[str, _Item]]:
    for item in filter(None, value if isinstance(value, list) else [value]):
        if kind:
            yield kind, _Item(item)
        else:
            yield from _updated_items(item["objects"] or ())


def _updated_items(objects: Sequence[str]) -> Iterator[tuple[str, _Item]]:
    """An update's objects are JSON texts. Their keys tell their class."""
    from slurmpack.messages.dbd.associations import AssocRec
    from slurmpack.messages.dbd.qos import QosRec, QosRecWithUsage
    from slurmpack.messages.tres import TresRec

    classes: tuple[Any, ...] = TresRec, AssocRec, QosRec, QosRecWithUsage
    for values in map(json.loads, filter(None, objects)):
        # Text that is not UTF-8 is an object here, and gives no name.
        plain = {name: value for name, value in values.items() if not isinstance(value, dict)}
        for cls in classes:
            if values.keys() <= {field.name for field in fields(cls)}:
                yield cls.__name__, _Item(plain)
                break
