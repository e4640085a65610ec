"""The messages that give the database what it lacks of a run."""

from __future__ import annotations

import dataclasses
import re
from collections import defaultdict
from fractions import Fraction
from typing import Any

from slurmpack.messages import behaviour
from slurmpack.messages.blank import blank
from slurmpack.messages.dbd.job_events import DbdJobComplete, DbdJobStart, DbdJobSuspend
from slurmpack.messages.job_values import START_RECEIVED
from slurmpack.messages.states import JOB_RESIZING, JOB_STATE_BASE, BaseState
from slurmpack.messages.tres import CPU, NODE
from slurmpack.messages.tres_texts import MEGA, PREFIXES
from slurmpack.names import Names
from slurmpack.protocol.payloads import payload_of
from slurmpack.reports.checks.job_rows import Row
from slurmpack.rescue.conversion import made_index
from slurmpack.rescue.lost.clock import is_near
from slurmpack.rescue.lost.evidence import Evidence
from slurmpack.rescue.lost.facts import Facts
from slurmpack.rescue.lost.runs import Run
from slurmpack.rescue.lost.verdicts import UnresolvedError, Verdict
from slurmpack.wire.declare import from_sent
from slurmpack.wire.hostlist import parsed_hostlist
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import INFINITE, NO_VAL

_AMOUNT = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,9})?)([KMGTP]?)")
_POSSIBLE_WHILE_WAITING = (BaseState.CANCELLED, BaseState.DEADLINE)
_Values = dict[str, Any]


class Messages:
    def __init__(self, evidence: Evidence, names: Names, release: Release) -> None:
        self._evidence, self._names, self._release = evidence, names, release
        self._cluster = cluster = evidence.extent.cluster
        self._tres_ids = {name.lower(): id_ for id_, name in names.tres.items()}
        self._qos_ids = {name.lower(): id_ for id_, name in names.qos.items()}
        self._uids = {name: uid for uid, name in names.uids.items()}
        self._associations: dict[tuple[str, str], dict[int, str | None]] = defaultdict(dict)
        for stated, id_, (account, user) in names.associations():
            if user and (stated or cluster).lower() == cluster:
                partition = names.partitions.get((stated, id_))
                self._associations[user.lower(), account.lower()][id_] = partition
        classes: tuple[Any, ...] = DbdJobStart, DbdJobSuspend, DbdJobComplete
        self._blanks = {cls: dataclasses.asdict(blank(cls, release)) for cls in classes}

    def of(self, verdict: Verdict) -> list[bytes]:
        """Raises UnresolvedError, and adds to the verdict's gaps."""
        run, row = verdict.run, verdict.run.listed
        owner = self._owner(run)
        if not run.submit:
            raise UnresolvedError("no source has its submit time")
        index = row.db_index if row else self._new_index(run)
        key: _Values = {"job_id": run.job_id, "submit_time": run.submit, "db_index": index}
        payloads = []
        if row and row.start:
            values = key | {"assoc_id": row.assoc_id, "tres_alloc_str": self._listed_tres(row)}
        elif row and not verdict.start:
            values = key | {"assoc_id": row.assoc_id}
        else:
            values = self._start(verdict, owner) | key
            payloads.append(self._payload(DbdJobStart, values))
        for number, time in enumerate(verdict.pauses, start=len(verdict.pauses)):
            state = BaseState.RUNNING if number % 2 else BaseState.SUSPENDED
            pause = {"job_state": state, "suspend_time": time}
            payloads.append(self._payload(DbdJobSuspend, values | pause))
        if verdict.state == JOB_RESIZING and not index:
            # With no index, slurmdbd would look for the row of the next size, and leave this open.
            verdict.state = BaseState.COMPLETED
            verdict.gaps.append("it was resized, which this release can't store for a new row")
        if verdict.ending:
            payloads.append(self._payload(DbdJobComplete, _completion(verdict, values)))
        return payloads

    def _payload(self, cls: type, values: _Values) -> bytes:
        body: Any = from_sent(cls, self._release, self._blanks[cls] | values)
        return payload_of(body, self._release).build()

    def _owner(self, run: Run) -> Facts:
        for each in run.lineage():
            if facts := each.saved or each.record or each.listed:
                return facts
        raise UnresolvedError("only the log tells of it, and the log has no owner")

    def _new_index(self, run: Run) -> int:
        if self._release < behaviour.CONTROLLER_CHOOSES_INDEX:
            return 0  # slurmdbd chooses one, and finds the row by its id and submit time.
        return (run.saved and run.saved.db_index) or made_index(Row(run.job_id, run.submit or 0))

    def _start(self, verdict: Verdict, owner: Facts) -> _Values:
        run, start = verdict.run, verdict.start
        if run.saved and run.saved.start_message:
            values = dict(run.saved.start_message)
        else:
            values = self._identity(verdict, owner) | self._allocation(verdict)
        # A job that was never eligible is left out of the usage tables.
        eligible = min(run.told("eligible") or start or 0, start or INFINITE)
        is_sent_late = self._release < behaviour.CONTROLLER_CHOOSES_INDEX
        if not start and is_sent_late and verdict.state == BaseState.CANCELLED:
            start = verdict.end  # As slurmctld has it for a job that was cancelled as it waited.
        state = BaseState.RUNNING if verdict.start else verdict.state & JOB_STATE_BASE
        flags = values.get("db_flags", 0) & ~START_RECEIVED
        return values | {
            "eligible_time": eligible,
            "start_time": start or 0,
            "job_state": state,
            "db_flags": flags | (START_RECEIVED if run.listed else 0),
            "sluid": values.get("sluid") or self._new_index(run),
        }

    def _identity(self, verdict: Verdict, owner: Facts) -> _Values:
        run = verdict.run
        task, offset = run.told("array_task_id"), run.told("het_job_offset")
        values = {
            "array_job_id": 0 if task is None else run.told("array_job_id"),
            "array_task_id": NO_VAL if task is None else task,
            "het_job_id": run.told("het_job_id") or 0,
            "het_job_offset": NO_VAL if offset is None else offset,
        }
        if owner.start_message:
            same = "account assoc_id gid name partition qos_id resv_id timelimit uid wckey work_dir"
            return values | {name: owner.start_message[name] for name in same.split()}
        logged = run.logged.partition if run.logged and not run.record else None
        uid = self._uids.get(owner.user or "") if owner.uid is None else owner.uid
        return values | {
            "account": owner.account,
            "assoc_id": self._association(run, owner),
            # Not 0, which would give the job to root. Reports find its user by the association.
            "uid": NO_VAL if uid is None else uid,
            "gid": NO_VAL if owner.gid is None else owner.gid,
            "name": owner.name,
            "partition": logged or owner.partition,
            "qos_id": self._qos(owner.qos),
            "resv_id": self._reservation(verdict, owner),
            "timelimit": NO_VAL if owner.time_limit is None else owner.time_limit,
            "wckey": owner.wckey,
            "work_dir": owner.work_dir,
        }

    def _association(self, run: Run, owner: Facts) -> int:
        if owner.assoc_id is not None:
            return owner.assoc_id
        user = self._names.uids.get(owner.uid or -1) or owner.user or ""
        if listed := self._evidence.associations.get((user, owner.account, owner.partition)):
            return listed
        partitions = self._associations.get((user.lower(), (owner.account or "").lower()), {})
        for wanted in (owner.partition, "", None):
            if len(ids := [id_ for id_, name in partitions.items() if name == wanted]) == 1:
                return ids[0]
        if run.listed and run.listed.account == owner.account:
            return run.listed.assoc_id or 0
        raise UnresolvedError(
            f"--names has {'no one' if partitions else 'no'} association of {user} with account "
            f"{owner.account}: give `sacctmgr -P show assoc withdeleted "
            "format=cluster,id,account,user,partition`"
        )

    def _qos(self, name: str | None) -> int:
        if name and name.lower() not in self._qos_ids:
            raise UnresolvedError(
                f"--names lacks the QOS {name}: give `sacctmgr -P show qos format=id,name`"
            )
        return self._qos_ids[name.lower()] if name else 0

    def _reservation(self, verdict: Verdict, owner: Facts) -> int:
        row = verdict.run.listed or owner
        if not owner.reservation or row.reservation_id:
            return row.reservation_id or 0
        if len(ids := self._names.reservation_ids(self._cluster, owner.reservation)) == 1:
            return ids[0]
        verdict.gaps.append("--names doesn't tell the id of its reservation")
        return 0

    def _allocation(self, verdict: Verdict) -> _Values:
        """The completion file has the TRES that a job asked for, and only counts what it got."""
        run, record = verdict.run, verdict.run.record
        requested = self._tres(record.requested if record else None)
        nodes, cpus = run.told("nodes"), run.told("cpus")
        hosts = parsed_hostlist(nodes) if nodes else None
        counted = {CPU: cpus, NODE: hosts.size if hosts else None}
        allocated = {id_: count for id_, count in counted.items() if count}
        if nodes and requested and all(requested.get(id_) == n for id_, n in counted.items()):
            allocated = requested
        elif nodes or verdict.start:
            names = self._names.tres
            allocated |= {i: n for i, n in requested.items() if names[i].startswith("license/")}
            known = ", ".join(names[id_] for id_ in sorted(allocated)) or "none"
            verdict.gaps.append(f"of its TRES only these are known: {known}")
        return {
            "nodes": nodes,
            "alloc_nodes": allocated.get(NODE, 0),
            "req_cpus": requested.get(CPU, 0),
            "tres_alloc_str": _tres_text(allocated),
            "tres_req_str": _tres_text(requested),
        }

    def _listed_tres(self, row: Facts) -> str | None:
        """A completion with no TRES leaves the row's as they are."""
        try:
            return _tres_text(self._tres(row.allocated))
        except UnresolvedError:
            return None

    def _tres(self, text: str | None) -> dict[int, int]:
        counts = {}
        for entry in text.split(",") if text else ():
            name, _, amount = entry.rpartition("=")
            if name.lower() not in self._tres_ids:
                raise UnresolvedError(
                    f"--names lacks the TRES {name}: give `sacctmgr -P show tres`"
                )
            found = _AMOUNT.fullmatch(amount)
            power = PREFIXES.index(found[2]) - MEGA if found and found[2] else 0
            count = Fraction(found[1]) * Fraction(1024) ** power if found else None
            if count is None or count.denominator != 1 or count >= 1 << 64:
                raise UnresolvedError(f"its TRES {entry} is not an exact amount")
            counts[self._tres_ids[name.lower()]] = int(count)
        return counts


def _tres_text(counts: dict[int, int]) -> str | None:
    return ",".join(f"{id_}={count}" for id_, count in sorted(counts.items())) or None


def _completion(verdict: Verdict, start: _Values) -> _Values:
    run, ending = verdict.run, verdict.ending
    assert ending
    if not verdict.start and (ending.nodes or verdict.state not in _POSSIBLE_WHILE_WAITING):
        verdict.gaps.append("no source has its start, so its usage is unknown")
    cancels = [kill for kill in run.kills if is_near(kill.time, verdict.end)] or run.kills[-1:]
    is_cancelled = verdict.state == BaseState.CANCELLED and cancels
    derived = ending.derived_exit_code
    saved = {name: value for name, value in (ending.end_message or {}).items() if value}
    key = {name: start[name] for name in ("job_id", "submit_time", "db_index", "assoc_id")}
    return {"tres_alloc_str": start.get("tres_alloc_str")} | saved | key | {
        "nodes": run.told("nodes"),
        "start_time": verdict.start or (verdict.end if is_cancelled else 0),
        "end_time": verdict.end,
        "job_state": verdict.state,
        "exit_code": ending.exit_code,
        "derived_ec": NO_VAL if derived is None else derived,
        "req_uid": min(int(cancels[0].details), INFINITE) if is_cancelled else INFINITE,
    }  # fmt: skip
