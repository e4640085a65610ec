"""One cluster's tree of accounts and users."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from slurmpack.wire.sentinels import INFINITE, NO_VAL

Values = dict[str, Any]
"""A record's fields by name, in no particular release."""

ROOT = "root"
DEFAULT_QOS_ID = 1
TEST_DEFAULTS = {"shares_raw": 1, "qos_list": [str(DEFAULT_QOS_ID)]}
"""What `sacctmgr add` would give an association that a test has only named."""
_GROUP_LIMITS = ("grp_jobs", "grp_jobs_accrue", "grp_submit_jobs", "grp_wall")
_INHERITED_LIMITS = (
    "max_jobs", "max_jobs_accrue", "max_submit_jobs", "max_wall_pj", "min_prio_thresh", "priority",
)  # fmt: skip
_INHERITED_TRES_LIMITS = ("max_tres_mins_pj", "max_tres_run_mins", "max_tres_pj", "max_tres_pn")
_UNKNOWN = dict.fromkeys((*_GROUP_LIMITS, *_INHERITED_LIMITS), INFINITE) | {"shares_raw": NO_VAL}


def bare_association(cluster: str, id_: int, account: str, user: str | None = None) -> Values:
    """For one that is known only by its names. sacctmgr prints the rest as empty cells."""
    names = {"cluster": cluster, "id": id_, "acct": account, "user": user}
    return _UNKNOWN | names | {"qos_list": [], "uid": NO_VAL, "is_bare": True}


class Tree:
    """Accounts that the input only mentions are put under root, with ids that are free."""

    def __init__(self, cluster: str, known: dict[int, Values], has_test_defaults: bool) -> None:
        self.cluster = cluster
        self.by_id = {id_: dict(values) for id_, values in known.items()}
        self._accounts = {a["acct"]: a for a in self.by_id.values() if not a["user"]}
        self._next_id = max(2, *self.by_id) + 1 if self.by_id else 3
        self.root = self._account(ROOT)
        if not any(each["user"] == ROOT for each in self.by_id.values()):
            self._add(ROOT, ROOT, preferred_id=2)["uid"] = 0
        self._children: dict[int, list[Values]] = defaultdict(list)
        self._link()
        self.in_order = list(self._numbered())
        """Each account before its members."""
        if has_test_defaults:
            self._give_test_defaults()

    def _give_test_defaults(self) -> None:
        with_default = {each["user"] for each in self.in_order if each.get("is_def") == 1}
        for each in self.in_order:
            each |= TEST_DEFAULTS if each.get("is_bare") else {}
            if each["user"] and each["user"] not in with_default:
                each["is_def"] = 1
                with_default.add(each["user"])

    def own_limits(self, association: Values, *, with_raw_qos: bool) -> Values:
        """slurmctld saves limits as inherited, so one that equals the parent's counts as unset."""
        if association is self.root:
            return {}
        parent = self.by_id[association["parent_id"]]
        own: Values = {n: INFINITE for n in _INHERITED_LIMITS if association[n] == parent[n]}
        if association.get("def_qos_id") == parent.get("def_qos_id"):
            own["def_qos_id"] = 0
        for name in _INHERITED_TRES_LIMITS:
            inherited = (parent.get(name) or "").split(",")
            limits = (association.get(name) or "").split(",")
            own[name] = ",".join(limit for limit in limits if limit not in inherited) or None
        allowed, inherited = self._allowed_qos[association["id"]], self._allowed_qos[parent["id"]]
        if set(inherited) <= set(allowed):
            allowed = ["+" * with_raw_qos + id_ for id_ in allowed if id_ not in inherited]
        elif with_raw_qos and not allowed:
            allowed = [f"-{id_}" for id_ in inherited]
        return own | {"qos_list": allowed}

    @cached_property
    def _allowed_qos(self) -> dict[int, list[str]]:
        """An account's saved list can lack an inherited QOS that all of its users do have."""
        of_all_users: dict[int, set[str]] = {}
        for each in reversed(self.in_order):
            below = [of_all_users[child["id"]] for child in self._children[each["id"]]]
            of_all_users[each["id"]] = set.intersection(*below or [set(each["qos_list"] or ())])
        allowed: dict[int, list[str]] = {}
        for each in self.in_order:
            passed_on = (
                q for q in allowed.get(each["parent_id"], ()) if q in of_all_users[each["id"]]
            )
            allowed[each["id"]] = list(dict.fromkeys((*(each["qos_list"] or ()), *passed_on)))
        return allowed

    def members(self, association: Values) -> list[Values]:
        """Itself, and all that are below it."""
        first = association["place"]
        return self.in_order[first : first + (association["rgt"] - association["lft"] + 1) // 2]

    def _account(self, name: str) -> Values:
        if name not in self._accounts:
            self._accounts[name] = self._add(name, None, preferred_id=1 if name == ROOT else None)
        return self._accounts[name]

    def _add(self, account: str, user: str | None, preferred_id: int | None) -> Values:
        id_ = preferred_id
        if id_ is None or id_ in self.by_id:
            id_, self._next_id = self._next_id, self._next_id + 1
        self.by_id[id_] = bare_association(self.cluster, id_, account, user)
        return self.by_id[id_]

    def _link(self) -> None:
        for each in list(self.by_id.values()):
            self._account(each["acct"])
        for each in self.by_id.values():
            if each is not self.root:
                self._children[self._parent(each)["id"]].append(each)

    def _parent(self, association: Values) -> Values:
        if association["user"]:
            return self._accounts[association["acct"]]
        parent = ancestor = self._stated_parent(association)
        # Records of different times can make a circle, which would hide its accounts from root.
        for _ in self._accounts:
            if ancestor is self.root:
                return parent
            ancestor = self._stated_parent(ancestor)
        return self.root

    def _stated_parent(self, account: Values) -> Values:
        by_name = self._accounts.get(account.get("parent_acct") or "")
        parent = by_name or self.by_id.get(account.get("parent_id") or 0)
        return parent if parent and not parent["user"] else self.root

    def _numbered(self) -> Iterator[Values]:
        """Fills in both of Slurm's ways to state a place: `lft` to `rgt`, and `lineage`."""
        self.root |= {"lineage": "/", "parent_id": 0, "parent_acct": None}
        pending, place, number = [(self.root, False)], 0, 0
        while pending:
            each, is_done = pending.pop()
            number += 1
            if is_done:
                each["rgt"] = number
                continue
            each["lft"], each["place"] = number, place
            place += 1
            yield each
            pending.append((each, True))
            for child in self._children[each["id"]]:
                child["lineage"] = each["lineage"] + _last_part(child)
                child["parent_id"] = each["id"]
                child["parent_acct"] = None if child["user"] else each["acct"]
            by_name = sorted(self._children[each["id"]], key=_last_part, reverse=True)
            pending += ((child, False) for child in by_name)


def _last_part(association: Values) -> str:
    if not association["user"]:
        return f"{association['acct']}/"
    partition = association.get("partition")
    return f"0-{association['user']}/{f'{partition}/' if partition else ''}"
