"""The names behind the numbers of users, groups, TRES, QOS, associations and reservations."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from slurmpack.messages.catalog import codec_for, declared_releases
from slurmpack.messages.tres import BUILT_IN_NAMES
from slurmpack.protocol.state import CLUSTER_FILE, cluster_name_in
from slurmpack.sources.record import Record
from slurmpack.sources.state.identity import place_of, split_path
from slurmpack.wire.sentinels import known32

NAMING_FILES = ("assoc_mgr_state", "last_tres", CLUSTER_FILE)
"""The state files that hold names."""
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
    *NAMING_FILES,
)
_SUPPLIED, _SUPPLIED_BEFORE = float("inf"), 1e300
_FOLDER = "state_folder"
_ByIdAndCluster = dict[int, dict[str | None, str]]


class Association(NamedTuple):
    """An association's account and user. Either is empty if it is not known."""

    account: str
    user: str


class Entry(NamedTuple):
    """One name. For a state folder, `name` is its path and `cluster` is whose it is."""

    kind: str
    cluster: str | None
    id: int | None
    name: str
    time: float | None
    """When a record gave the name. None if `--names` did."""


class Names:
    """Where two records disagree the later one counts. What `--names` supplies beats both.

    The `name_...` methods take a `time` only for a name that a record gives.
    """

    def __init__(self) -> None:
        self.tres: dict[int, str] = dict(BUILT_IN_NAMES)
        self.qos: dict[int, str] = {}
        self.uids: dict[int, str] = {0: "root"}
        self.gids: dict[int, str] = {0: "root"}
        self.clusters: set[str] = set()
        """The clusters that `--names` or a state folder mentions."""
        self.partitions: dict[tuple[str | None, int], str] = {}
        """By an association's cluster and id, where stated. Empty if it is for all partitions."""
        self._accounts: _ByIdAndCluster = {}
        self._users: _ByIdAndCluster = {}
        self._reservations: _ByIdAndCluster = {}
        self._folders: dict[str, str] = {}
        self._by_id = {"tres": self.tres, "qos": self.qos, "uid": self.uids, "gid": self.gids}
        self._by_cluster = {
            "account": self._accounts,
            "user": self._users,
            "reservation": self._reservations,
        }
        self._times: dict[tuple[str, str | None, Any], float] = {}
        self.changes = 0
        """Rises whenever a name is set."""

    def cluster(self, stated: str | None) -> str | None:
        """A queue states no cluster. If only one is mentioned, it is that one's."""
        return stated or (next(iter(self.clusters)) if len(self.clusters) == 1 else None)

    def cluster_beside(self, source: str) -> str | None:
        """The cluster of the state folder that holds this file, if one does."""
        return self._folders.get(place_of(source)[0]) if self._folders else None

    def association(self, cluster: str | None, id_assoc: int | None) -> Association | None:
        account = self._in_cluster(self._accounts, id_assoc, cluster)
        user = self._in_cluster(self._users, id_assoc, cluster)
        return Association(account or "", user or "") if account or user else None

    def account(self, cluster: str | None, id_assoc: int | None) -> str | None:
        """The association's. A job that states an account has that one."""
        return self._in_cluster(self._accounts, id_assoc, cluster)

    def user(self, cluster: str | None, id_assoc: int | None, uid: int | None) -> str | None:
        """As in sacct: the association's user, or else the name of the uid."""
        name = self._in_cluster(self._users, id_assoc, cluster)
        return name or (None if uid is None else self.uids.get(uid))

    def reservation(self, cluster: str | None, id_resv: int | None) -> str | None:
        return self._in_cluster(self._reservations, id_resv, cluster)

    def reservation_ids(self, cluster: str | None, name: str) -> list[int]:
        return [id_ for id_ in self._reservations if self.reservation(cluster, id_) == name]

    def users(self) -> set[str]:
        associated = (name for by_cluster in self._users.values() for name in by_cluster.values())
        return {*associated, *self.uids.values()}

    def associations(self) -> Iterator[tuple[str | None, int, Association]]:
        """Each one's cluster, id and names, by id."""
        for id_ in sorted({*self._accounts, *self._users}):
            clusters = {*self._accounts.get(id_, ()), *self._users.get(id_, ())}
            for cluster in sorted(clusters, key=lambda name: name or ""):
                if found := self.association(cluster, id_):
                    yield cluster, id_, found

    def entries(self) -> Iterator[Entry]:
        """All but the built-in names, in a form that can be stored."""
        for (kind, cluster, key), time in self._times.items():
            when = None if time >= _SUPPLIED_BEFORE else time
            if kind == _FOLDER:
                yield Entry(kind, self._folders[key], None, key, when)
            elif kind in self._by_id:
                yield Entry(kind, None, key, self._by_id[kind][key], when)
            else:
                yield Entry(kind, cluster, key, self._by_cluster[kind][key][cluster], when)

    def restore(self, entries: Iterable[Entry]) -> None:
        """Names that were supplied then yield to those that are supplied now."""
        for kind, cluster, id_, name, time in entries:
            time = _SUPPLIED_BEFORE if time is None else time
            if kind == _FOLDER and cluster:
                self._set(kind, None, name, cluster, time)
            elif id_ is not None and (kind in self._by_id or kind in self._by_cluster):
                self._set(kind, cluster, id_, name, time)

    def name_cluster(self, name: str) -> None:
        self.clusters.add(name)

    def name_tres(self, id_: int, name: str, time: float = _SUPPLIED) -> None:
        self._set("tres", None, id_, name, time)

    def name_qos(self, id_: int, name: str, time: float = _SUPPLIED) -> None:
        self._set("qos", None, id_, name, time)

    def name_uid(self, uid: int, name: str, time: float = _SUPPLIED) -> None:
        self._set("uid", None, uid, name, time)

    def name_gid(self, gid: int, name: str, time: float = _SUPPLIED) -> None:
        self._set("gid", None, gid, name, time)

    def name_association(
        self, cluster: str | None, id_: int, association: Association, time: float = _SUPPLIED
    ) -> None:
        for kind, name in association._asdict().items():
            if name:
                self._set(kind, cluster, id_, name, time)

    def name_reservation(
        self, cluster: str | None, id_: int, name: str, time: float = _SUPPLIED
    ) -> None:
        self._set("reservation", cluster, id_, name, time)

    def _set(self, kind: str, cluster: str | None, key: Any, name: str, time: float) -> None:
        slot = kind, cluster, key
        table: dict[Any, str]
        if kind in self._by_cluster:
            table, key = self._by_cluster[kind].setdefault(key, {}), cluster
        else:
            table = self._folders if kind == _FOLDER else self._by_id[kind]
        # Between equal times the name decides, so that the order of the inputs doesn't matter.
        if slot not in self._times or (time, name) > (self._times[slot], table[key]):
            table[key], self._times[slot] = name, time
            self.changes += 1

    def _in_cluster(
        self, table: _ByIdAndCluster, id_: int | None, cluster: str | None
    ) -> str | None:
        """Where either side names no cluster, any entry fits, provided that they all agree."""
        if not (by_cluster := table.get(id_ or 0)):
            return None
        if cluster := self.cluster(cluster):
            return by_cluster.get(cluster) or by_cluster.get(None)
        names = set(by_cluster.values())
        return names.pop() if len(names) == 1 else None

    def learn(self, record: Record, cluster: str | None, *, is_supplied: bool = False) -> None:
        """From a record of one of NAMING_TYPES. `is_supplied` if it comes from `--names`."""
        time = record.event_time or 0
        if record.channel == "state":
            time = (record.file or {}).get("written", 0)
            if name := _saved_cluster(record):
                self.name_cluster(name)
                # slurmctld refuses to start if `clustername` is wrong, so that file decides.
                folder, rank = split_path(record.source)[0], record.type == CLUSTER_FILE
                self._set(_FOLDER, None, folder, name, rank)
        items = ((type(item).__name__, item) for item in _items(record))
        self.learn_items(items, cluster, _SUPPLIED if is_supplied else time)

    def learn_saved_job(self, saved: Any, cluster: str | None, time: float) -> None:
        """A saved job names its reservation and, depending on settings, its user and groups."""
        if saved.resv_id and saved.resv_name:
            self.name_reservation(cluster, saved.resv_id, saved.resv_name, time)
        if user := saved.user_name or (saved.id and saved.id.pw_name):
            self.name_uid(saved.user_id, user, time)
        for gid, group in zip(saved.id.gids, saved.id.gr_names, strict=False) if saved.id else ():
            if group:
                self.name_gid(gid, group, time)

    def learn_items(
        self, items: Iterable[tuple[str, Any]], cluster: str | None, time: float
    ) -> None:
        """Each comes with the name of its class, and need only have that class's attributes."""
        for kind, item in items:
            if kind in ("TresRec", "LastTres") and _is_id(item.id) and item.type:
                self.name_tres(item.id, item.full_name, time)
            elif kind.startswith("QosRec") and _is_id(item.id) and item.name:
                self.name_qos(item.id, item.name, time)
            elif kind == "AssocRec" and _is_id(item.id) and item.acct and item.user:
                association = Association(item.acct, item.user)
                self.name_association(item.cluster, item.id, association, time)
                self.partitions[item.cluster, item.id] = getattr(item, "partition", None) or ""
            elif kind == "UserRec" and known32(item.uid) is not None and item.name:
                self.name_uid(item.uid, item.name, time)
            elif kind == "JobRec" and _is_id(item.associd) and item.account and item.user:
                association = Association(item.account, item.user)
                self.name_association(item.cluster, item.associd, association, time)
            elif kind == "ReservationRec" and _is_id(item.id) and item.name:
                self.name_reservation(item.cluster or cluster, item.id, item.name, time)
            elif kind == "ResvTable" and item.id_resv and item.resv_name:
                self.name_reservation(cluster, item.id_resv, item.resv_name, time)


def _is_id(number: int) -> bool:
    return bool(known32(number))


def _saved_cluster(record: Record) -> str | None:
    if record.type == CLUSTER_FILE:
        return cluster_name_in(record.raw)
    associations = getattr(record.body, "assoc_list", None)
    return associations[0].cluster if associations else None


def _items(record: Record) -> Iterable[Any]:
    body = record.body
    if record.type == "assoc_mgr_state":
        return body.user_list or body.qos_list or body.assoc_list or ()
    if body is None:
        # Older releases have no schema for this reply, but its layout has never changed.
        if record.type != "DBD_GOT_TRES":
            return ()
        body = codec_for(record.type, declared_releases(record.type)[0]).attempt(record.raw)
        return (body and body.my_list) or ()
    if record.type == "ACCOUNTING_UPDATE_MSG":
        return (item for update in body.update_list for item in update.objects or ())
    if record.type == "RESPONSE_JOB_STEP_STAT":
        return (body.jobacct and body.jobacct.tres_list) or ()
    if record.type.startswith("DBD_GOT"):
        return body.my_list or ()
    return (body if record.channel in ("archive", "state") else body.rec,)
