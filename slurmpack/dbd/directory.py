"""What the input says about TRES, QOS, users, accounts, associations, wckeys and clusters.

Whole records come from state files and captured replies. The rest is what names and jobs imply,
and an id with no name is served under its number, so that no usage drops out of a report.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

from slurmpack.dbd.associations import DEFAULT_QOS_ID, Tree, Values, bare_association
from slurmpack.dbd.records import values_of
from slurmpack.jobs import Job
from slurmpack.messages.tres_texts import counts_in
from slurmpack.names import Names
from slurmpack.sources.record import Record
from slurmpack.wire.sentinels import INFINITE

DEFAULT_CLUSTER = "cluster"
_REPLIES = ("ACCOUNTS", "ASSOCS", "CLUSTERS", "FEDERATIONS", "QOS", "RES", "USERS", "WCKEYS")
DIRECTORY_TYPES = frozenset(("assoc_mgr_state", *(f"DBD_GOT_{name}" for name in _REPLIES)))
_SAVED_LISTS = ("user_list", "res_list", "qos_list", "wckey_list", "assoc_list")
# Lists that depend on the question that was asked, and so are made anew for each answer.
_NOT_KEPT = ("accounting_list", "assoc_list", "wckey_list", "root_assoc")
_FIRST_SITE_TRES = 1001
_UNLIMITED_QOS = {
    **dict.fromkeys(
        (
            "grp_jobs", "grp_jobs_accrue", "grp_submit_jobs", "grp_wall", "max_jobs_pa",
            "max_jobs_pu", "max_jobs_accrue_pa", "max_jobs_accrue_pu", "min_prio_thresh",
            "max_submit_jobs_pa", "max_submit_jobs_pu", "max_wall_pj", "preempt_exempt_time",
        ),
        INFINITE,
    ),
    "usage_factor": 1.0, "usage_thres": float(INFINITE), "limit_factor": float(INFINITE),
}  # fmt: skip


class Directory:
    def __init__(self, names: Names, cluster: str | None) -> None:
        self.names, self._chosen_cluster = names, cluster
        self._whole: dict[str, dict[Any, Values]] = defaultdict(dict)
        self._clusters: set[str] = set()
        self._tres_ids: set[int] = set()
        self._qos_ids: set[int] = set()
        self._owners: dict[tuple[str | None, int], tuple[str | None, int | None]] = {}
        """The account and the uid that jobs give for an association."""
        self._wckeys: dict[tuple[str | None, str, int | None], int | None] = {}
        self._trees: dict[str, Tree] = {}

    def learn(self, record: Record) -> None:
        """From one of DIRECTORY_TYPES. Of two records of one thing, the last read counts."""
        lists = _SAVED_LISTS if record.channel == "state" else ("my_list",)
        for item in (each for name in lists for each in getattr(record.body, name) or () if each):
            values = {k: v for k, v in values_of(item).items() if k not in _NOT_KEPT}
            key = (values.get("cluster"), values["id"]) if "cluster" in values else values["name"]
            self._whole[type(item).__name__][key] = values
            self.learn_cluster(values.get("cluster"))
        self._trees.clear()

    def learn_job(self, job: Job) -> None:
        self.learn_cluster(job.cluster)
        self._tres_ids.update(counts_in(job.tres_alloc), counts_in(job.tres_req))
        self._qos_ids.add(job.id_qos or DEFAULT_QOS_ID)
        if job.id_assoc:
            self.learn_association(job.cluster, job.id_assoc, job.account, job.id_user)
        if job.wckey and not self._wckeys.get(key := (job.cluster, job.wckey, job.id_user)):
            self._wckeys[key] = job.id_wckey

    def learn_association(
        self, cluster: str | None, id_: int, account: str | None = None, uid: int | None = None
    ) -> None:
        if self._owners.get((cluster, id_), (None, None))[1] is None:
            self._owners[cluster, id_] = account, uid
            self._trees.clear()

    def learn_cluster(self, name: str | None) -> None:
        if name:
            self._clusters.add(name)

    def learn_tres(self, id_: int) -> None:
        self._tres_ids.add(id_)

    def tres_id(self, name: str) -> int:
        """A new name gets the next free id."""
        known = {known: id_ for id_, known in self.names.tres.items()}
        if name not in known:
            known[name] = max(_FIRST_SITE_TRES - 1, *self.names.tres, *self._tres_ids) + 1
            self.names.name_tres(known[name], name)
        return known[name]

    def cluster_names(self) -> list[str]:
        chosen = [self._chosen_cluster] if self._chosen_cluster else []
        found = {*chosen, *self._clusters, *self.names.clusters, *self._whole["ClusterRec"]}
        return sorted(found) or [DEFAULT_CLUSTER]

    def cluster_of(self, stated: str | None) -> str:
        """What states no cluster belongs to the one that clients are configured for."""
        if not self._chosen_cluster and not stated:
            self._chosen_cluster = self.names.cluster(None) or min(
                self._clusters or self.cluster_names()
            )
        return stated or self._chosen_cluster or DEFAULT_CLUSTER

    def whole(self, kind: str) -> dict[Any, Values]:
        return self._whole[kind]

    def tres(self) -> dict[int, Values]:
        named = {id_: f"tres/{id_}" for id_ in self._tres_ids} | self.names.tres
        parts = ((id_, *named[id_].partition("/")) for id_ in sorted(named))
        return {
            id_: {"id": id_, "type": kind, "name": name or None} for id_, kind, _, name in parts
        }

    def qos(self) -> list[Values]:
        named = {id_: str(id_) for id_ in self._qos_ids} | {DEFAULT_QOS_ID: "normal"}
        found = {
            id_: _UNLIMITED_QOS | {"id": id_, "name": name, "description": name}
            for id_, name in (named | self.names.qos).items()
        }
        found |= {each["id"]: each for each in self._whole["QosRec"].values()}
        return [found[id_] for id_ in sorted(found)]

    def tree(self, cluster: str) -> Tree:
        if cluster not in self._trees:
            self._trees[cluster] = Tree(cluster, dict(self._associations(cluster)))
        return self._trees[cluster]

    def forget_trees(self) -> None:
        """After `names` has changed."""
        self._trees.clear()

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
            if (name := each["user"]) and (name not in found or each.get("is_def") == 1):
                level = 3 if name == "root" else 1  # Administrator, or none.
                found[name] = {"name": name, "default_acct": each["acct"], "admin_level": level}
        for name, values in self._whole["UserRec"].items():
            found[name] = found.get(name, {}) | {k: v for k, v in values.items() if v is not None}
        return [found[name] for name in sorted(found, key=str)]

    def accounts(self) -> list[Values]:
        names = {a["acct"] for c in self.cluster_names() for a in self.tree(c).in_order}
        found = {name: {"name": name, "description": name, "organization": name} for name in names}
        found |= self._whole["AccountRec"]
        return [found[name] for name in sorted(found, key=str)]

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
        ids = (id_ for (_, id_), (_, owner) in self._owners.items() if owner == uid)
        return self.names.user(cluster, next(ids, None), uid) or str(uid)
