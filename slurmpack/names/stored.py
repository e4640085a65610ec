"""Learns names from the rows of record tables, as `Names.learn` does from records."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from slurmpack.columnar import NAMES
from slurmpack.names import Entry, Names

if TYPE_CHECKING:
    from slurmpack.columnar.record_tables import RecordTables

LIKELY_CLUSTER = "likely_cluster"
"""The kind of the entry that stores `Reading.likely_cluster`."""
_OF_RESERVATION = "ReservationRec", "[rec]", "coalesce(_time, rec.time_start)"
_OF_JOBS = """[
    {'associd': job.associd, 'account': job.account, 'user': job.user, 'cluster': job.cluster}
    for job in my_list
]"""
NAMED_ITEMS = {
    "DBD_ADD_RESV": _OF_RESERVATION,
    "DBD_MODIFY_RESV": _OF_RESERVATION,
    "DBD_GOT_RESVS": ("ReservationRec", "my_list", "_time"),
    "DBD_GOT_ASSOCS": ("AssocRec", "my_list", "_time"),
    "DBD_GOT_JOBS": ("JobRec", _OF_JOBS, "_time"),
    "DBD_GOT_QOS": ("QosRec", "my_list", "_time"),
    "DBD_GOT_TRES": ("TresRec", "my_list", "_time"),
    "RESPONSE_JOB_STEP_STAT": ("TresRec", "jobacct.tres_list", "_time"),
    "ACCOUNTING_UPDATE_MSG": ("", "update_list", "_time"),
    "resv_table": ("ResvTable", "[{'id_resv': id_resv, 'resv_name': resv_name}]", "time_start"),
}
"""For each type that gives names: the class of its items, and SQL for their list and its time."""


def entries_in(records: RecordTables, reading: int) -> list[Entry]:
    return list(map(Entry._make, records.read(NAMES, ", ".join(Entry._fields), reading)))


def learn(
    names: Names, records: RecordTables, reading: int, origin: str, cluster_of: Callable[..., Any]
) -> None:
    """`cluster_of` tells a row's cluster from the values of the columns in `origin`."""
    for table, (kind, items, time) in NAMED_ITEMS.items():
        for found, when, *sent in records.read(table, f"{items}, {time}, {origin}", reading):
            names.learn_items(_items(kind, found or ()), cluster_of(*sent), when or 0)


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
