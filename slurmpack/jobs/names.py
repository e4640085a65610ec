"""The names behind the numbers of TRES, QOS, associations and reservations."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from slurmpack.messages.catalog import codec_for
from slurmpack.messages.tres import BUILT_IN_NAMES
from slurmpack.sources.record import Record
from slurmpack.wire.releases import V
from slurmpack.wire.sentinels import known32

NAMING_TYPES = (
    "ACCOUNTING_UPDATE_MSG",
    "DBD_ADD_RESV",
    "DBD_GOT_ASSOCS",
    "DBD_GOT_JOBS",
    "DBD_GOT_QOS",
    "DBD_GOT_RESVS",
    "DBD_GOT_TRES",
    "DBD_MODIFY_RESV",
    "RESPONSE_JOB_STEP_STAT",
    "resv_table",
)
_SUPPLIED = float("inf")


class Association(NamedTuple):
    account: str
    user: str


class Names:
    """Where two records disagree the later one counts, and the user's own word beats both."""

    def __init__(self) -> None:
        self.tres: dict[int, str] = dict(BUILT_IN_NAMES)
        self.qos: dict[int, str] = {}
        self._associations: dict[int, dict[str | None, Association]] = {}
        self._reservations: dict[int, dict[str | None, str]] = {}
        self._times: dict[object, float] = {}

    def association(self, cluster: str | None, id_assoc: int | None) -> Association | None:
        found: Association | None = _in_cluster(self._associations.get(id_assoc or 0), cluster)
        return found

    def reservation(self, cluster: str | None, id_resv: int | None) -> str | None:
        found: str | None = _in_cluster(self._reservations.get(id_resv or 0), cluster)
        return found

    def users(self) -> set[str]:
        return {found.user for each in self._associations.values() for found in each.values()}

    def name_tres(self, id_: int, name: str, time: float = _SUPPLIED) -> None:
        self._set(self.tres, id_, name, ("tres", id_), time)

    def name_qos(self, id_: int, name: str, time: float = _SUPPLIED) -> None:
        self._set(self.qos, id_, name, ("qos", id_), time)

    def name_association(
        self, cluster: str | None, id_: int, association: Association, time: float = _SUPPLIED
    ) -> None:
        by_cluster = self._associations.setdefault(id_, {})
        self._set(by_cluster, cluster, association, ("association", cluster, id_), time)

    def name_reservation(
        self, cluster: str | None, id_: int, name: str, time: float = _SUPPLIED
    ) -> None:
        by_cluster = self._reservations.setdefault(id_, {})
        self._set(by_cluster, cluster, name, ("reservation", cluster, id_), time)

    def _set(
        self, table: dict[Any, Any], key: object, value: Any, slot: object, time: float
    ) -> None:
        if slot not in self._times or (time, value) > (self._times[slot], table[key]):
            table[key], self._times[slot] = value, time

    def learn(self, record: Record, cluster: str | None) -> None:
        """From a record of one of NAMING_TYPES."""
        time = record.event_time or 0
        for item in _items(record):
            kind = type(item).__name__
            if kind == "TresRec" and _is_id(item.id) and item.type:
                self.name_tres(item.id, item.full_name, time)
            elif kind.startswith("QosRec") and _is_id(item.id) and item.name:
                self.name_qos(item.id, item.name, time)
            elif kind == "AssocRec" and _is_id(item.id) and item.acct and item.user:
                association = Association(item.acct, item.user)
                self.name_association(item.cluster, item.id, association, time)
            elif kind == "JobRec" and _is_id(item.associd) and item.account and item.user:
                association = Association(item.account, item.user)
                self.name_association(item.cluster, item.associd, association, time)
            elif kind == "ReservationRec" and _is_id(item.id) and item.name:
                self.name_reservation(item.cluster or cluster, item.id, item.name, time)
            elif kind == "ResvTable" and item.id_resv and item.resv_name:
                self.name_reservation(cluster, item.id_resv, item.resv_name, time)


def _is_id(number: int) -> bool:
    return bool(known32(number))


def _in_cluster(by_cluster: dict[str | None, Any] | None, cluster: str | None) -> Any:
    """Where either side names no cluster, any entry fits, provided that they all agree."""
    if not by_cluster:
        return None
    if cluster is not None:
        return by_cluster.get(cluster) or by_cluster.get(None)
    values = set(by_cluster.values())
    return values.pop() if len(values) == 1 else None


def _items(record: Record) -> Iterable[Any]:
    body = record.body
    if body is None:
        # Older releases have no schema for this reply, but its layout has never changed.
        is_tres = record.type == "DBD_GOT_TRES"
        body = codec_for(record.type, V.v22_05).attempt(record.raw) if is_tres else None
        return (body and body.my_list) or ()
    if record.type == "ACCOUNTING_UPDATE_MSG":
        return (item for update in body.update_list for item in update.objects or ())
    if record.type == "RESPONSE_JOB_STEP_STAT":
        return (body.jobacct and body.jobacct.tres_list) or ()
    if record.type.startswith("DBD_GOT"):
        return body.my_list or ()
    return (body if record.channel == "archive" else body.rec,)
