"""What the input says about TRES, QOS, users, accounts, associations, wckeys and clusters.

Whole records come from state files and captured replies. The rest is what names and jobs imply,
and an id with no name is served under its number, so that no usage drops out of a report.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

from slurmpack.dbd.associations import DEFAULT_QOS_ID, ROOT, Tree, Values, bare_association
from slurmpack.dbd.records import listing_of, values_of
from slurmpack.messages.dbd.associations import AssocRec
from slurmpack.messages.dbd.tres import DbdGotTres
from slurmpack.messages.dbd.users import CoordRec
from slurmpack.messages.tres import TresRec
from slurmpack.names import Names
from slurmpack.protocol.state import cluster_name_in
from slurmpack.sources.record import Record
from slurmpack.wire.sentinels import INFINITE, known32

DEFAULT_CLUSTER = "cluster"
_REPLIES = ("ACCOUNTS", "ASSOCS", "CLUSTERS", "FEDERATIONS", "QOS", "RES", "USERS", "WCKEYS")
DIRECTORY_TYPES = frozenset(("assoc_mgr_state", *(f"DBD_GOT_{name}" for name in _REPLIES)))
_SAVED_LISTS = ("user_list", "res_list", "qos_list", "wckey_list", "assoc_list")
# Lists that depend on the question that was asked, and so are made anew for each answer.
_NOT_KEPT = ("accounting_list", "assoc_list", "wckey_list", "root_assoc")
_FIRST_SITE_TRES = 1001
_ADMINISTRATOR = 3
_UNLIMITED_QOS = {
    **dict.fromkeys(
        (
            "grp_jobs", "grp_jobs_accrue", "grp_submit_jobs", "grp_wall", "max_jobs_pa",
            "max_jobs_pu", "max_jobs_accrue_pa", "max_jobs_accrue_pu", "min_prio_thresh",
            "max_submit_jobs_pa", "max_submit_jobs_pu", "max_wall_pj", "preempt_exempt_time",
        ),
        INFINITE,
    ),
    "usage_thres": float(INFINITE), "limit_factor": float(INFINITE), "description": "",
}  # fmt: skip


class Directory:
    def __init__(self, names: Names, cluster: str | None) -> None:
        self.names, self.chosen_cluster = names, cluster
        self.has_test_defaults = False
        """Whether what is only named gets the settings that `sacctmgr add` would give it."""
        self.cluster_ids: dict[str | None, int] = {}
        self.last_job_owner = 0
        """The highest id of an association that a job gives."""
        self._whole: dict[str, dict[Any, Values]] = defaultdict(dict)
        self._clusters: set[str] = set()
        self._tres_ids: set[int] = set()
        self._qos_ids: set[int] = set()
        self._owners: dict[tuple[str | None, int], tuple[str | None, int | None]] = {}
        """The account and the uid that jobs give for an association."""
        self._used_associations: dict[tuple[str | None, int | None], int] = {}
        self._wckeys: dict[tuple[str | None, str, int | None], int | None] = {}
        self._trees: dict[str, Tree] = {}

    def learn(self, record: Record) -> None:
        """From one of DIRECTORY_TYPES. Of two records of one thing, the last read counts."""
        lists = _SAVED_LISTS if record.channel == "state" else ("my_list",)
        for item in (each for name in lists for each in getattr(record.body, name) or () if each):
            values = {k: v for k, v in values_of(item).items() if k not in _NOT_KEPT}
            if isinstance(item, AssocRec) and record.channel == "state":
                # slurmctld saves an unset priority as 0.
                values["priority"] = values["priority"] or INFINITE
            key = (values.get("cluster"), values["id"]) if "cluster" in values else values["name"]
            self._whole[type(item).__name__][key] = values
            self.learn_cluster(values.get("cluster"))
        self._trees.clear()

    def learn_owner(
        self,
        cluster: str | None,
        id_assoc: int | None,
        account: str | None = None,
        uid: int | None = None,
        id_qos: int | None = None,
        wckey: str | None = None,
        id_wckey: int | None = None,
    ) -> None:
        """From a job, or from a row of usage."""
        self.learn_cluster(cluster)
        self._qos_ids.add(known32(id_qos) or DEFAULT_QOS_ID)
        if wckey and not self._wckeys.get(key := (cluster, wckey, uid)):
            self._wckeys[key] = id_wckey
        if id_assoc and known32(id_assoc):
            self._used_associations.setdefault((cluster, uid), id_assoc)
            if self._owners.get((cluster, id_assoc), (None, None))[1] is None:
                self._owners[cluster, id_assoc] = account, uid
                self.last_job_owner = max(self.last_job_owner, id_assoc)
                self._trees.clear()

    def learn_cluster(self, name: str | None) -> None:
        self._clusters.update(filter(None, [name]))

    def learn_tres(self, ids: Iterable[int]) -> None:
        self._tres_ids.update(ids)

    def learn_cluster_id(self, saved: bytes) -> None:
        """From a state folder's `clustername`."""
        if (id_ := saved.partition(b"|")[2].strip()).isdigit() and len(id_) < 5:
            self.cluster_ids[cluster_name_in(saved)] = int(id_)

    def tres_record(self, names: Iterable[str]) -> Record:
        """slurmdbd's listing of these TRES, in which a new one has the next free id."""
        ids = {name: id_ for id_, name in self.names.tres.items()}
        free = count(max(_FIRST_SITE_TRES - 1, *self.tres_names()) + 1)
        rows = [_tres(ids.get(name) or next(free), name) for name in dict.fromkeys(names)]
        return listing_of(DbdGotTres, TresRec, rows)

    def cluster_names(self) -> list[str]:
        chosen = [self.chosen_cluster] if self.chosen_cluster else []
        found = {*chosen, *self._clusters, *self.names.clusters, *self._whole["ClusterRec"]}
        return sorted(found) or [DEFAULT_CLUSTER]

    def cluster_of(self, stated: str | None) -> str:
        """What states no cluster belongs to the one that clients are configured for."""
        if not self.chosen_cluster and not stated:
            self.chosen_cluster = self.names.cluster(None) or min(
                self._clusters or self.cluster_names()
            )
        return stated or self.chosen_cluster or DEFAULT_CLUSTER

    def whole(self, kind: str) -> dict[Any, Values]:
        return self._whole[kind]

    def tres_names(self) -> dict[int, str]:
        return {id_: f"tres/{id_}" for id_ in self._tres_ids} | self.names.tres

    def tres(self) -> dict[int, Values]:
        return {id_: _tres(id_, name) for id_, name in sorted(self.tres_names().items())}

    def qos(self) -> list[Values]:
        named = {id_: str(id_) for id_ in self._qos_ids} | {DEFAULT_QOS_ID: "normal"}
        found = {id_: self.bare_qos(id_, name) for id_, name in (named | self.names.qos).items()}
        found |= {each["id"]: each for each in self._whole["QosRec"].values()}
        return [found[id_] for id_ in sorted(found)]

    def bare_qos(self, id_: int, name: str) -> Values:
        priority, factor = (0, 1) if self.has_test_defaults else (INFINITE, INFINITE)
        settings = {"priority": priority, "usage_factor": float(factor)}
        return _UNLIMITED_QOS | settings | {"id": id_, "name": name}

    def tree(self, cluster: str) -> Tree:
        if cluster not in self._trees:
            known = dict(self._associations(cluster))
            self._trees[cluster] = Tree(cluster, known, self.has_test_defaults)
        return self._trees[cluster]

    def position(self, cluster: str, id_assoc: int | None) -> Values:
        """By which sreport tells whether a job is under an account."""
        association = self.tree(cluster).by_id.get(id_assoc or 0, {})
        return {key: association.get(key) for key in ("lft", "lineage")}

    def _associations(self, cluster: str) -> Iterable[tuple[int, Values]]:
        owners = {i: o for (c, i), o in self._owners.items() if self.cluster_of(c) == cluster}
        named = {i for c, i, _ in self.names.associations() if self.cluster_of(c) == cluster}
        for id_ in named | owners.keys():
            account, uid = owners.get(id_, (None, None))
            account = self.names.account(cluster, id_) or account or str(id_)
            user = self.names.user(cluster, id_, uid) or (None if uid is None else str(uid))
            yield id_, bare_association(cluster, id_, account, user) | {"uid": uid}
        for (stated, id_), values in self._whole["AssocRec"].items():
            if self.cluster_of(stated) == cluster and values["acct"]:
                yield id_, values | {"cluster": cluster}

    def users(self) -> list[Values]:
        found: dict[str, Values] = {}
        for each in (a for name in self.cluster_names() for a in self.tree(name).in_order):
            if name := each["user"]:
                level = _ADMINISTRATOR if name == ROOT else int(self.has_test_defaults)
                unknown = {"default_acct": "", "default_wckey": "", "coord_accts": []}
                user = found.setdefault(name, unknown | {"name": name, "admin_level": level})
                user |= {"default_acct": each["acct"]} if each.get("is_def") == 1 else {}
        for name, values in self._whole["UserRec"].items():
            found[name] = found.get(name, {}) | {k: v for k, v in values.items() if v is not None}
        return [found[name] for name in sorted(found, key=str)]

    def accounts(self) -> list[Values]:
        """A state folder has no descriptions, and lists coordinators only under each user."""
        coordinators = defaultdict(list)
        for user in self.users():
            for role in user.get("coord_accts") or ():
                coordinators[role.name].append(CoordRec(name=user["name"], direct=role.direct))
        names = {a["acct"] for c in self.cluster_names() for a in self.tree(c).in_order}
        found = {name: {"name": name, "description": "", "organization": ""} for name in names}
        found |= self._whole["AccountRec"]
        return [
            found[name] | {"coordinators": found[name].get("coordinators") or coordinators[name]}
            for name in sorted(found, key=str)
        ]

    def wckeys(self, cluster: str) -> list[Values]:
        found: dict[tuple[str, str], Values] = {
            (values["name"], values["user"]): values | {"cluster": cluster}
            for (stated, _), values in self._whole["WckeyRec"].items()
            if self.cluster_of(stated) == cluster
        }
        taken = [*(each["id"] for each in found.values()), *filter(None, self._wckeys.values())]
        free = count(max(taken, default=0) + 1)
        for (stated, name, uid), id_ in self._wckeys.items():
            user = self.user_named(cluster, uid)
            if self.cluster_of(stated) == cluster and (name, user) not in found:
                names = {"cluster": cluster, "name": name, "user": user}
                found[name, user] = names | {"id": id_ or next(free)}
        return sorted(found.values(), key=lambda each: (each["name"] or "", each["user"] or ""))

    def user_named(self, cluster: str, uid: int | None) -> str:
        """By any association under which the uid has run a job."""
        id_ = self._used_associations.get((cluster, uid), self._used_associations.get((None, uid)))
        return self.names.user(cluster, id_, uid) or str(uid)


def _tres(id_: int, full_name: str) -> Values:
    kind, _, name = full_name.partition("/")
    return {"id": id_, "type": kind, "name": name or None}
