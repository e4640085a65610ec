"""The answer to each question that the server serves. Nothing here changes anything."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from slurmpack.dbd.associations import Values
from slurmpack.dbd.conditions import selection_of
from slurmpack.dbd.database import ASSOCIATION, QOS, WCKEY, Database
from slurmpack.dbd.errors import Refusal
from slurmpack.dbd.history import CLUSTER_EVENT
from slurmpack.dbd.job_records import JobWriter
from slurmpack.dbd.records import as_text, filled, is_among
from slurmpack.messages.dbd.accounts import AccountCond, AccountRec
from slurmpack.messages.dbd.associations import AssocCond, AssocRec
from slurmpack.messages.dbd.cluster_events import ReservationRec
from slurmpack.messages.dbd.clusters import ClusterCond, ClusterRec
from slurmpack.messages.dbd.events import EventCond, EventRec
from slurmpack.messages.dbd.federations import FederationCond, FederationRec
from slurmpack.messages.dbd.jobs import JobCond, JobRec
from slurmpack.messages.dbd.qos import QosCond, QosRec
from slurmpack.messages.dbd.reservations import ReservationCond
from slurmpack.messages.dbd.resources import ResCond, ResRec
from slurmpack.messages.dbd.transactions import TxnCond, TxnRec
from slurmpack.messages.dbd.tres import TresCond
from slurmpack.messages.dbd.usage import AccountingRec, ClusterAccountingRec
from slurmpack.messages.dbd.users import UserCond, UserRec
from slurmpack.messages.dbd.wckeys import WckeyCond, WckeyRec
from slurmpack.messages.states import NODE_STATE_BASE
from slurmpack.messages.switches import JobQuery, is_on
from slurmpack.messages.tres import CPU, TresRec
from slurmpack.messages.tres_texts import count_in
from slurmpack.sources.record import Note
from slurmpack.terminal import counted
from slurmpack.wire.hostlist import expand_hostlist
from slurmpack.wire.sentinels import known32

if TYPE_CHECKING:
    from slurmpack.dbd.service import Peer
    from slurmpack.dbd.usage import Usage

T = TypeVar("T")
_ONLY_OPEN_EVENTS = 1
_NO_TRES = 0


class Answers:
    def __init__(self, database: Database, peer: Peer) -> None:
        self._database, self._directory = database, database.directory
        self._peer, self._release = peer, peer.release

    def _usage(self, cluster: str) -> Usage:
        from slurmpack.dbd.usage import Usage  # Loads DuckDB.

        return Usage(self._database, cluster)

    def _used(self, kind: str, cluster: str, cond: Any) -> dict[int, list[tuple[int, int, int]]]:
        self._peer.asked_for_shares = True
        return self._usage(cluster).by_id(kind, cond.usage_start, cond.usage_end)

    @cached_property
    def _tres(self) -> dict[int, Values]:
        return self._directory.tres()

    def _made(self, cls: type[T], values: Values, **more: Any) -> T:
        return filled(cls, self._release, values | more)

    def _clusters(self, wanted: list[str | None] | None) -> list[str]:
        return [name for name in self._directory.cluster_names() if is_among(name, wanted)]

    def jobs(self, cond: JobCond) -> Iterator[JobRec]:
        database = self._database
        if cond.flags & (JobQuery.SCRIPT | JobQuery.ENV) and not database.keeps_scripts:
            comment = "scripts and environments are secrets: start the server with --show-secrets"
            raise Refusal("ESLURM_ACCESS_DENIED", comment)
        selection = selection_of(cond, self._release, database.now)
        writer = JobWriter(self._directory, self._release, cond.flags)
        unserved = 0
        for match in database.jobs.select(selection):
            if match.job.id_job is None:
                unserved += len(match.steps)
            elif is_among(self._directory.cluster_of(match.job.cluster), cond.cluster_list):
                yield writer.job(match)
        if unserved:
            text = f"left out {counted(unserved, 'step')} whose job is not in the input"
            database.report(Note(text))

    def tres(self, cond: TresCond) -> Iterator[TresRec]:
        for each in (self._made(TresRec, values) for values in self._tres.values()):
            is_of_type = is_among(each.type, cond.type_list) or is_among(
                each.full_name, cond.type_list
            )
            if (
                is_of_type
                and is_among(each.id, cond.id_list)
                and is_among(each.name, cond.name_list)
            ):
                yield each

    def qos(self, cond: QosCond) -> Iterator[QosRec]:
        asked = {"id": cond.id_list, "name": cond.name_list, "description": cond.description_list}
        return (self._made(QosRec, each) for each in _matching(self._directory.qos(), asked))

    def associations(self, cond: AssocCond) -> Iterator[AssocRec]:
        for cluster in self._clusters(cond.cluster_list):
            tree, rows = self._directory.tree(cluster), self._association_usage(cluster, cond)
            is_raw = is_on(cond, "with_raw_qos")
            if is_raw and tree.root.get("is_bare") and not self._directory.has_test_defaults:
                comment = f"the input lacks the settings of {cluster}: add its assoc_mgr_state"
                raise Refusal("ESLURM_NOT_SUPPORTED", comment)
            for each in self._selected_associations(cluster, cond):
                if is_raw and each.get("is_bare") and not self._directory.has_test_defaults:
                    continue  # Only jobs name it, so `sacctmgr dump` must not bring it back.
                members = [each] if is_on(cond, "with_ng_usage") else tree.members(each)
                own = (row for one in members for row in rows.get(one["id"], ())) if rows else ()
                used = self._accounting(each["id"], own, cond)
                if is_on(cond, "without_parent_limits"):
                    each = each | tree.own_limits(each, with_raw_qos=is_raw)
                yield self._made(AssocRec, each, accounting_list=used)

    def _selected_associations(self, cluster: str, cond: AssocCond) -> list[Values]:
        tree = self._directory.tree(cluster)
        asked = {
            "acct": cond.acct_list,
            "id": cond.id_list,
            "parent_acct": cond.parent_acct_list,
            "def_qos_id": cond.def_qos_id_list,
        }
        found = _matching(tree.in_order, asked)
        if is_on(cond, "with_sub_accts"):
            ids = {member["id"] for each in found for member in tree.members(each)}
            found = [each for each in tree.in_order if each["id"] in ids]
        wanted_qos = None if is_on(cond, "with_qos_usage") else cond.qos_list
        return [
            each
            for each in _matching(found, {"user": cond.user_list, "partition": cond.partition_list})
            # A list of users that is there but empty asks for any user, and so for no account.
            if each["user"] or cond.user_list != []
            if each.get("is_def") == 1 or not is_on(cond, "only_defs")
            if not wanted_qos or any(is_among(id_, wanted_qos) for id_ in each["qos_list"] or ())
        ]

    def _association_usage(self, cluster: str, cond: AssocCond) -> dict[int, list[Any]]:
        if is_on(cond, "with_qos_usage"):
            rows = self._used(QOS, cluster, cond).items()
            return {id_: [r for r in own if is_among(r[0], cond.qos_list)] for id_, own in rows}
        is_wanted = is_on(cond, "with_usage") or is_on(cond, "with_ng_usage")
        return self._used(ASSOCIATION, cluster, cond) if is_wanted else {}

    def _accounting(self, id_: int, rows: Iterable[Any], cond: Any) -> list[AccountingRec] | None:
        sums: Counter[tuple[int, int]] = Counter()
        for id_alt, id_tres, seconds in rows:
            sums[id_alt, id_tres] += seconds
        shared = {"id": id_, "period_start": cond.usage_start}
        return [
            self._made(
                AccountingRec, shared, id_alt=alt, alloc_secs=n, tres_rec=self._tres_rec(tres)
            )
            for (alt, tres), n in sorted(sums.items())
        ] or None

    def _tres_rec(self, id_: int, **more: Any) -> TresRec:
        return self._made(TresRec, self._tres.get(id_, {"id": id_}), **more)

    def users(self, cond: UserCond) -> Iterator[UserRec]:
        of_associations = cond.assoc_cond or self._made(AssocCond, {})
        associations = list(self.associations(of_associations)) if cond.with_assocs else []
        wckeys = list(self.wckeys(self._made(WckeyCond, {}))) if cond.with_wckeys else []
        asked = {
            "name": of_associations.user_list,
            "default_acct": cond.def_acct_list,
            "default_wckey": cond.def_wckey_list,
            "admin_level": [str(cond.admin_level)] if cond.admin_level else None,
        }
        by_user, wckeys_by_user = _grouped(associations, "user"), _grouped(wckeys, "user")
        for each in _matching(self._directory.users(), asked):
            own = {"assoc_list": by_user[each["name"]], "wckey_list": wckeys_by_user[each["name"]]}
            yield self._made(UserRec, each, **{name: found or None for name, found in own.items()})

    def accounts(self, cond: AccountCond) -> Iterator[AccountRec]:
        of_associations = cond.assoc_cond or self._made(AssocCond, {})
        with_associations = is_on(cond, "with_assocs")
        by_account = _grouped(
            self.associations(of_associations) if with_associations else (), "acct"
        )
        asked = {
            "name": of_associations.acct_list,
            "description": cond.description_list,
            "organization": cond.organization_list,
        }
        for each in _matching(self._directory.accounts(), asked):
            if (own := by_account.get(each["name"])) or not with_associations:
                yield self._made(AccountRec, each, assoc_list=own)

    def wckeys(self, cond: WckeyCond) -> Iterator[WckeyRec]:
        asked = {"id": cond.id_list, "name": cond.name_list, "user": cond.user_list}
        for cluster in self._clusters(cond.cluster_list):
            rows = self._used(WCKEY, cluster, cond) if cond.with_usage else {}
            for each in _matching(self._directory.wckeys(cluster), asked):
                if each.get("is_def") == 1 or not cond.only_defs:
                    used = self._accounting(each["id"], rows.get(each["id"], ()), cond)
                    yield self._made(WckeyRec, each, accounting_list=used)

    def clusters(self, cond: ClusterCond) -> Iterator[ClusterRec]:
        for name in () if cond.federation_list else self._clusters(cond.cluster_list):
            events = reversed(self._database.events_of(name))
            size = next((each for each in events if each["event_type"] == CLUSTER_EVENT), {})
            # No address: a client that took one from a recording would call a real controller.
            yield self._made(
                ClusterRec,
                {"name": name, "dimensions": 1, "rpc_version": self._release.protocol_version},
                accounting_list=self._utilization(name, cond) if cond.with_usage else [],
                nodes=size.get("cluster_nodes"),
                root_assoc=self._made(AssocRec, self._directory.tree(name).root),
                tres_str=size.get("tres_str"),
            )

    def _utilization(self, cluster: str, cond: ClusterCond) -> list[ClusterAccountingRec]:
        """Every report of sreport asks this, and skips a cluster that has no row.

        So an unknown size is answered with a row of no TRES. Utilization then prints no line,
        and the reports by account, user and wckey go on.
        """
        from slurmpack.dbd.utilization import utilization

        rows = utilization(self._usage(cluster), cond.usage_start, cond.usage_end)
        if not rows:
            self._peer.lacked_size, rows = True, [{"id_tres": _NO_TRES, "count": 0}]
            text = f"no utilization or percentages for {cluster}: the input lacks its size then"
            self._database.report(Note(f"{text}; add its usage archives, or its event archive"))
        sizes = (self._tres_rec(row["id_tres"], count=row["count"]) for row in rows)
        return [self._made(ClusterAccountingRec, row, tres_rec=next(sizes)) for row in rows]

    def events(self, cond: EventCond) -> Iterator[EventRec]:
        asked = {
            "event_type": [str(cond.event_type)] if cond.event_type else None,
            "node_name": [*expand_hostlist(cond.node_list)],
            "reason_uid": cond.reason_uid_list,
        }
        states = [int(text) for text in cond.state_list or () if text and text.isdecimal()]
        reasons = [(text or "").lower() for text in cond.reason_list or ()]
        found = (e for c in self._clusters(cond.cluster_list) for e in self._database.events_of(c))
        for each in _matching(found, asked):
            cpus, state = count_in(each["tres_str"], CPU) or 0, each["state"] or 0
            if (
                _overlaps(
                    each["period_start"], each["period_end"], cond.period_start, cond.period_end
                )
                and not (each["period_end"] and cond.cond_flags & _ONLY_OPEN_EVENTS)
                and (not cond.cpus_min or cond.cpus_min <= cpus <= (cond.cpus_max or cond.cpus_min))
                and (not states or any(_is_in_state(state, wanted) for wanted in states))
                and (not reasons or any(text in (each["reason"] or "").lower() for text in reasons))
            ):
                yield self._made(EventRec, each, node_name=each["node_name"] or None)

    def reservations(self, cond: ReservationCond) -> Iterator[ReservationRec]:
        asked, nodes = (
            {"id": cond.id_list, "name": cond.name_list},
            set(expand_hostlist(cond.nodes)),
        )
        for cluster in self._clusters(cond.cluster_list):
            usage = self._usage(cluster) if cond.with_usage else None
            for each in _matching(self._database.reservations_of(cluster), asked):
                span = each["time_start"], each["time_end"]
                if (
                    _overlaps(*span, cond.time_start, cond.time_end)
                    and (not nodes or nodes.intersection(expand_hostlist(each["nodes"])))
                    and (not known32(cond.flags) or cond.flags & each["flags"])
                ):
                    rows = usage.of_jobs([span], "id_resv") if usage else ()
                    used = [
                        self._tres_rec(r[2], alloc_secs=r[3]) for r in rows if r[0] == each["id"]
                    ]
                    yield self._made(ReservationRec, each, tres_list=used if usage else None)

    def transactions(self, cond: TxnCond) -> Iterator[TxnRec]:
        if (
            cond.acct_list
            or cond.user_list
            or cond.cluster_list
            or cond.name_list
            or cond.info_list
        ):
            comment = "slurmpack selects transactions only by time, id, action and actor"
            raise Refusal("ESLURM_NOT_SUPPORTED", comment)
        asked = {"id": cond.id_list, "action": cond.action_list, "actor_name": cond.actor_list}
        found = sorted(self._database.history.transactions.values(), key=lambda t: t["timestamp"])
        for each in _matching(found, asked):
            if _overlaps(each["timestamp"], each["timestamp"], cond.time_start, cond.time_end):
                yield self._made(TxnRec, each)

    def resources(self, cond: ResCond) -> Iterator[ResRec]:
        asked = {"id": cond.id_list, "name": cond.name_list, "server": cond.server_list}
        found = _matching(self._directory.whole("ResRec").values(), asked)
        return (self._made(ResRec, each) for each in found)

    def federations(self, _cond: FederationCond) -> Iterator[FederationRec]:
        """None, even if the input has one: a controller would go on to call its siblings."""
        return iter(())


QUESTIONS: dict[str, tuple[str, Callable[[Answers, Any], Iterator[Any]]]] = {
    "DBD_GET_ACCOUNTS": ("DBD_GOT_ACCOUNTS", Answers.accounts),
    "DBD_GET_ASSOCS": ("DBD_GOT_ASSOCS", Answers.associations),
    "DBD_GET_CLUSTERS": ("DBD_GOT_CLUSTERS", Answers.clusters),
    "DBD_GET_EVENTS": ("DBD_GOT_EVENTS", Answers.events),
    "DBD_GET_FEDERATIONS": ("DBD_GOT_FEDERATIONS", Answers.federations),
    "DBD_GET_JOBS_COND": ("DBD_GOT_JOBS", Answers.jobs),
    "DBD_GET_QOS": ("DBD_GOT_QOS", Answers.qos),
    "DBD_GET_RES": ("DBD_GOT_RES", Answers.resources),
    "DBD_GET_RESVS": ("DBD_GOT_RESVS", Answers.reservations),
    "DBD_GET_TRES": ("DBD_GOT_TRES", Answers.tres),
    "DBD_GET_TXN": ("DBD_GOT_TXN", Answers.transactions),
    "DBD_GET_USERS": ("DBD_GOT_USERS", Answers.users),
    "DBD_GET_WCKEYS": ("DBD_GOT_WCKEYS", Answers.wckeys),
}
"""Each with the type of its answer, and what lists the records for its `cond`."""


def _matching(records: Iterable[Values], asked: dict[str, Any]) -> list[Values]:
    given = {field: set(map(as_text, texts)) for field, texts in asked.items() if texts}
    return [r for r in records if all(as_text(r.get(field)) in given[field] for field in given)]


def _grouped(records: Iterable[T], field: str) -> dict[object, list[T]]:
    found = defaultdict(list)
    for record in records:
        found[getattr(record, field)].append(record)
    return found


def _overlaps(start: int, end: int | None, first: int, last: int) -> bool:
    return (not last or start < last) and (not end or end >= first)


def _is_in_state(state: int, wanted: int) -> bool:
    """A node's base state must be equal, and any one of the flags will do."""
    base, flags = wanted & NODE_STATE_BASE, wanted & ~NODE_STATE_BASE
    return (not base or state & NODE_STATE_BASE == base) and (not flags or bool(state & flags))
