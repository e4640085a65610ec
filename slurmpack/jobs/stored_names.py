"""Learns names from the rows of record tables, as `Names.learn` does from records."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

from slurmpack.jobs.context import SENDER_COLUMNS, Context
from slurmpack.jobs.record_types import NAMED_ITEMS, NAMES
from slurmpack.jobs.records import RecordTables
from slurmpack.names import Entry, Names

LIKELY_CLUSTER = "likely_cluster"
"""The kind of the entry that stores `Reading.likely_cluster`."""


def entries_in(records: RecordTables, reading: int) -> list[Entry]:
    return list(map(Entry._make, records.read(NAMES, ", ".join(Entry._fields), reading)))


def learn(names: Names, records: RecordTables, context: Context, reading: int) -> None:
    for table, (kind, items, time) in NAMED_ITEMS.items():
        cells = f"{items}, {time}, {', '.join(SENDER_COLUMNS)}"
        for found, when, *sent in records.read(table, cells, reading):
            names.learn_items(_items(kind, found or ()), context.sender(*sent).cluster, when or 0)


class _Item:
    """A row's values as attributes. One that the row lacks is None."""

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def __getattr__(self, name: str) -> Any:
        return self._values.get(name)

    @property
    def full_name(self) -> str:
        """Of a TRES."""
        return "/".join(filter(None, (self.type, self.name)))


def _items(kind: str, found: Sequence[Any]) -> Iterator[tuple[str, _Item]]:
    for item in filter(None, found):
        if kind:
            yield kind, _Item(item)
        else:
            yield from _updated_items(item["objects"] or ())


def _updated_items(objects: Sequence[str]) -> Iterator[tuple[str, _Item]]:
    """An update's objects are JSON texts, whose keys tell their class."""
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
