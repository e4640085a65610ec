"""What happened to nodes and reservations, and who changed the database."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from slurmpack.dbd.associations import Values
from slurmpack.dbd.records import values_of
from slurmpack.sources.record import Record
from slurmpack.wire.sentinels import INFINITE, NO_VAL

CLUSTER_EVENT, NODE_EVENT = 1, 2
_NODE_DOWN, _NODE_UP = 1, 2
_RESERVATION_CHANGES = ("DBD_ADD_RESV", "DBD_MODIFY_RESV", "DBD_REMOVE_RESV")
HISTORY_TYPES = frozenset(
    (
        "event_table", "resv_table", "txn_table", "DBD_CLUSTER_TRES", "DBD_NODE_STATE",
        *_RESERVATION_CHANGES,
    )
)  # fmt: skip


class History:
    """Node events, reservations and transactions, with the `cluster` the input states, or None."""

    def __init__(self) -> None:
        self._archived_events: dict[tuple[Any, ...], Values] = {}
        self._changes: dict[tuple[Any, ...], tuple[str | None, Any]] = {}
        self._reservations: dict[tuple[Any, ...], Values] = {}
        self.transactions: dict[tuple[Any, ...], Values] = {}

    def learn(self, record: Record, cluster: str | None) -> None:
        """From one of HISTORY_TYPES. What is there twice counts once."""
        row = record.body
        if record.type == "event_table":
            self._archived_events[cluster, row.node_name or "", row.time_start] = values_of(row) | {
                "cluster": cluster,
                "period_start": row.time_start or 0,
                "period_end": row.time_end,
                "tres_str": row.tres,
            }
        elif record.type == "resv_table":
            self._reservations[cluster, row.id_resv, row.time_start] = values_of(row) | {
                "cluster": cluster,
                "assocs": row.assoclist,
                "id": row.id_resv,
                "name": row.resv_name,
                "nodes": row.nodelist,
                "tres_str": row.tres,
            }
        elif record.type == "txn_table":
            renamed = {"actor_name": row.actor, "where_query": row.name, "set_info": row.info}
            self.transactions[row.timestamp, row.id] = (
                values_of(row) | renamed | {"clusters": row.cluster}
            )
        elif record.type in _RESERVATION_CHANGES:
            self._change_reservation(record.type, row.rec, row.rec.cluster or cluster)
        else:
            self._changes[row.event_time, cluster, repr(values_of(row))] = cluster, row

    def _change_reservation(self, change: str, new: Any, cluster: str | None) -> None:
        own = [key for key in self._reservations if key[:2] == (cluster, new.id)]
        old = self._reservations.pop(max(own)) if own else {}
        if change == "DBD_REMOVE_RESV":
            # `time_start_prev` is the time of deletion. A reservation that never began has no row.
            if old and old["time_start"] <= new.time_start_prev:
                old["time_end"] = min(old["time_end"], new.time_start_prev)
                self._reservations[max(own)] = old
            return
        given = {k: v for k, v in values_of(new).items() if v not in (None, NO_VAL)}
        self._reservations[cluster, new.id, new.time_start] = old | given | {"cluster": cluster}

    def reservations(self) -> list[Values]:
        found = (each | {"flags": each.get("flags") or 0} for each in self._reservations.values())
        return sorted(found, key=lambda each: each["time_start"] or 0)

    def events(self) -> list[Values]:
        found = {(e["cluster"], e["node_name"], e["period_start"]): e for e in self._replayed()}
        events = sorted((found | self._archived_events).values(), key=lambda e: e["period_start"])
        return [e | {"event_type": NODE_EVENT if e["node_name"] else CLUSTER_EVENT} for e in events]

    def _replayed(self) -> Iterator[Values]:
        """An event lasts until the next change to the same node, or to the cluster's size."""
        current: dict[tuple[str | None, str], Values] = {}
        for cluster, change in sorted(self._changes.values(), key=lambda c: c[1].event_time):
            node = getattr(change, "hostlist", None) or ""
            if node and change.new_state not in (_NODE_DOWN, _NODE_UP):
                continue
            event = {"reason": "Cluster Registered TRES", "reason_uid": INFINITE, "state": 0}
            event |= values_of(change) | {"cluster": cluster, "node_name": node, "period_end": 0}
            old = current.get((cluster, node))
            facts = ("state", "reason", "tres_str", "cluster_nodes", "new_state")
            if old and all(old.get(fact) == event.get(fact) for fact in facts):
                continue
            if old:
                current.pop((cluster, node))["period_end"] = change.event_time
            if not node or change.new_state == _NODE_DOWN:
                current[cluster, node] = event | {"period_start": change.event_time}
                yield current[cluster, node]
