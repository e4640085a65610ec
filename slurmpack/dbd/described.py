"""From a test's few words about a job to the messages that a controller would have sent."""

from __future__ import annotations

import os
import pwd
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, TypedDict

from slurmpack.dbd.associations import TEST_DEFAULTS, bare_association
from slurmpack.dbd.database import FIRST_TASK_ID, Database
from slurmpack.dbd.records import filled, listing_of
from slurmpack.messages import tres
from slurmpack.messages.dbd.associations import AssocRec, DbdGotAssocs
from slurmpack.messages.dbd.job_events import (
    DbdJobComplete,
    DbdJobStart,
    DbdJobSuspend,
    DbdStepComplete,
    DbdStepStart,
)
from slurmpack.messages.dbd.qos import DbdGotQos, QosRec
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.states import BaseState
from slurmpack.reports.sacct.arguments import parse_jobs, parse_states
from slurmpack.stepd.usage import new_usage, with_usage
from slurmpack.wire import INFINITE, NO_VAL, StepId
from slurmpack.wire.hostlist import expand_hostlist
from slurmpack.wire.releases import RELEASES
from slurmpack.wire.step_ids import STEP_NAMES

RELEASE = RELEASES[-1]
_FIRST_MADE_UP_UID = 60001
_SPECIAL_STEPS = {name: number for number, name in STEP_NAMES.items()}
_BOUNDS = {
    "job_id": (1, NO_VAL - 1),
    "array_task": (0, NO_VAL - 1),
    "exit_code": (0, 255),
    "signal": (0, 126),
    "nodes": (1, 1 << 16),
}
_UNFINISHED = (BaseState.PENDING, BaseState.RUNNING, BaseState.SUSPENDED)


class StepWords(TypedDict, total=False):
    name: str
    cpu_seconds: float
    max_rss: int
    tasks: int
    exit_code: int
    signal: int
    state: str


def check_numbers(**numbers: float) -> None:
    """The messages would wrap such a number around, and describe another job."""
    for name, number in numbers.items():
        least, most = _BOUNDS.get(name, (0, INFINITE))
        if not least <= number <= most:
            raise ValueError(f"{name} is from {least} to {most}, not {number}")


def wait_status(exit_code: int, signal: int = 0) -> int:
    check_numbers(exit_code=exit_code, signal=signal)
    if exit_code and signal:
        raise ValueError("a process ends with an exit_code or by a signal, not both")
    return exit_code << 8 | signal


def state_for(word: str | None, exit_code: int, signal: int = 0) -> int:
    if word is None:
        return int(BaseState.FAILED if exit_code or signal else BaseState.COMPLETED)
    (state,) = parse_states(word)
    return state


class Ids:
    """The numbers for a test's names. New names reach the database as slurmdbd's listings."""

    def __init__(self, database: Database) -> None:
        self._database, self._directory = database, database.directory
        self._uids = {name: uid for uid, name in self._directory.names.uids.items()}
        self._free_uids = count(max(_FIRST_MADE_UP_UID - 1, *self._uids.values()) + 1)
        self._cluster = self._directory.cluster_of(None)
        known = self._directory.tree(self._cluster).by_id
        self._associations = {(a["acct"], a["user"]): id_ for id_, a in known.items() if a["user"]}
        self._last_association = max(known)
        self._named: set[int] = set()
        self._task_ids: dict[tuple[int, int], int] = {}
        self._groups: dict[int, dict[str, int]] = {}

    def of_owner(self, user: str | None, account: str, qos: str) -> dict[str, int]:
        user, uid = self._user(user)
        association = self._association(account, user, uid)
        return {"uid": uid, "gid": uid, "assoc_id": association, "qos_id": self._qos(qos)}

    def of_tres(self, name: str) -> int:
        if name not in self._directory.names.tres.values():
            self._database.add([self._directory.tres_record([name])], is_lasting=True)
        return next(id_ for id_, known in self._directory.names.tres.items() if known == name)

    def of_job(self, given: int | str | None) -> dict[str, int]:
        """For an id as sacct prints it: 7, 9_1 or 12+1."""
        job_id = self._database.last_job_id + 1 if given is None else given
        if isinstance(job_id, str):
            job_id = self._raw_id(job_id)
        check_numbers(job_id=job_id)
        alone = {"job_id": job_id, "array_task_id": NO_VAL, "het_job_offset": NO_VAL}
        return alone | self._groups.get(job_id, {})

    def _raw_id(self, text: str) -> int:
        wanted, *others = parse_jobs(text)
        if others or wanted.job_id is None or wanted.step_id is not None:
            raise ValueError(f"{text!r} is not one job's id, such as 12, 12_3 or 12+1")
        job_id, task, offset = wanted.job_id, wanted.array_task, wanted.het_offset
        check_numbers(job_id=job_id, array_task=task or 0)
        if task is not None:
            raw_id = self._task_ids.setdefault((job_id, task), FIRST_TASK_ID + len(self._task_ids))
            self._groups[raw_id] = {"array_job_id": job_id, "array_task_id": task}
            return raw_id
        if offset is not None:
            self._groups[job_id + offset] = {"het_job_id": job_id, "het_job_offset": offset}
        return job_id + (offset or 0)

    def _user(self, name: str | None) -> tuple[str, int]:
        with suppress(KeyError):
            entry = pwd.getpwuid(os.getuid()) if name is None else pwd.getpwnam(name)
            return entry.pw_name, entry.pw_uid
        if name is None:
            return str(os.getuid()), os.getuid()
        if name not in self._uids:
            self._uids[name] = next(self._free_uids)
        return name, self._uids[name]

    def _association(self, account: str, user: str, uid: int) -> int:
        if (account, user) not in self._associations:
            self._last_association = max(self._last_association, self._directory.last_job_owner) + 1
            self._associations[account, user] = self._last_association
        id_ = self._associations[account, user]
        if id_ not in self._named and (self._cluster, id_) not in self._directory.whole("AssocRec"):
            self._named.add(id_)
            values = bare_association(self._cluster, id_, account, user) | TEST_DEFAULTS
            listing = listing_of(DbdGotAssocs, AssocRec, [values | {"uid": uid}])
            self._database.add([listing], is_lasting=True)
        return id_

    def _qos(self, name: str) -> int:
        known: dict[str, int] = {each["name"]: each["id"] for each in self._directory.qos()}
        if name not in known:
            known[name] = max(known.values()) + 1
            values = self._directory.bare_qos(known[name], name)
            self._database.add([listing_of(DbdGotQos, QosRec, [values])], is_lasting=True)
        return known[name]


def resources(ids: Ids, cpus: int, memory_mib: int, nodes: str, gpus: int) -> str:
    counts = {tres.CPU: cpus, tres.MEM: memory_mib, tres.NODE: len(expand_hostlist(nodes))}
    counts[tres.BILLING] = cpus
    if gpus:
        counts[ids.of_tres("gres/gpu")] = gpus
    return ",".join(f"{id_}={amount}" for id_, amount in counts.items())


def job_messages(job: dict[str, Any], steps: Sequence[StepWords]) -> Iterator[object]:
    """`job` has the fields of its start and of its completion."""
    state = job["job_state"]
    job = dict.fromkeys(("array_task_id", "het_job_offset"), NO_VAL) | {"req_uid": INFINITE} | job
    job["alloc_nodes"] = job["node_cnt"] = len(expand_hostlist(job["nodes"]))
    if state == BaseState.PENDING:
        if steps:
            raise ValueError("a pending job has no steps")
        job |= {"start_time": 0, "nodes": None, "tres_alloc_str": None}
    is_finished = state not in _UNFINISHED
    yield filled(
        DbdJobStart, RELEASE, job | {"job_state": BaseState.RUNNING if is_finished else state}
    )
    numbers = count()
    for words in steps:
        name = words.get("name", job["name"])
        number = _SPECIAL_STEPS[name] if name in _SPECIAL_STEPS else next(numbers)
        start, end = step_messages(job, words, name, number)
        yield from (start, end) if is_finished else (start,)
    if state == BaseState.SUSPENDED:
        yield filled(DbdJobSuspend, RELEASE, job | {"suspend_time": job["end_time"]})
    if is_finished:
        yield filled(DbdJobComplete, RELEASE, job)


def usage_of(words: StepWords) -> JobacctInfo:
    if unknown := words.keys() - StepWords.__annotations__.keys():
        known = ", ".join(StepWords.__annotations__)
        raise ValueError(f"a step has no {min(unknown)!r}, only {known}")
    check_numbers(tasks=(tasks := words.get("tasks", 1)))
    usage = new_usage(RELEASE, user_cpu_seconds=words.get("cpu_seconds", 0))
    if (memory := words.get("max_rss")) is None:
        return usage
    return with_usage(usage, "mem", total=memory * tasks, max=memory, min=memory, node=0, task=0)


def step_messages(
    job: dict[str, Any], words: StepWords, name: str, number: int
) -> tuple[DbdStepStart, DbdStepComplete]:
    exit_code, signal = words.get("exit_code", 0), words.get("signal", 0)
    step = job | dict.fromkeys(("req_cpufreq_min", "req_cpufreq_max", "req_cpufreq_gov"), NO_VAL)
    step |= {
        "exit_code": wait_status(exit_code, signal),
        "job_submit_time": job["submit_time"],
        "jobacct": usage_of(words),
        "name": name,
        "step_id": StepId(sluid=0, job_id=job["job_id"], step_id=number, step_het_comp=NO_VAL),
        "total_tasks": words.get("tasks", 1),
    }
    start = filled(DbdStepStart, RELEASE, step | {"state": BaseState.RUNNING})
    # slurmdbd stores a step that a signal ended as cancelled.
    state = state_for(words.get("state", "CANCELLED" if signal else None), exit_code)
    return start, filled(DbdStepComplete, RELEASE, step | {"state": state})
