"""From a test's few words about a job to the messages that a controller would have sent."""

from __future__ import annotations

import os
import pwd
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypedDict

from slurmpack.dbd.associations import DEFAULT_QOS_ID
from slurmpack.dbd.database import Database
from slurmpack.dbd.records import filled
from slurmpack.jobs.selection import parse_states
from slurmpack.messages import tres
from slurmpack.messages.dbd.job_events import (
    DbdJobComplete,
    DbdJobStart,
    DbdJobSuspend,
    DbdStepComplete,
    DbdStepStart,
)
from slurmpack.messages.states import BaseState
from slurmpack.names import Association
from slurmpack.stepd.usage import new_usage, with_usage
from slurmpack.wire import INFINITE, NO_VAL, StepId
from slurmpack.wire.hostlist import expand_hostlist
from slurmpack.wire.releases import RELEASES
from slurmpack.wire.step_ids import STEP_NAMES

RELEASE = RELEASES[-1]
_FIRST_MADE_UP_UID = 60001
_SPECIAL_STEPS = {name: number for number, name in STEP_NAMES.items()}
_BOUNDS = {"job_id": (1, NO_VAL - 1), "exit_code": (0, 255)}
_UNFINISHED = (BaseState.PENDING, BaseState.RUNNING, BaseState.SUSPENDED)


class StepWords(TypedDict, total=False):
    name: str
    cpu_seconds: float
    max_rss: int
    tasks: int
    exit_code: int
    state: str


def check_numbers(**numbers: float) -> None:
    """The messages would wrap such a number around, and describe another job."""
    for name, number in numbers.items():
        least, most = _BOUNDS.get(name, (0, INFINITE))
        if not least <= number <= most:
            raise ValueError(f"{name} is from {least} to {most}, not {number}")


def state_for(word: str | None, exit_code: int) -> int:
    if word is None:
        return int(BaseState.FAILED if exit_code else BaseState.COMPLETED)
    (state,) = parse_states(word)
    return state


def owner(database: Database, user: str | None, account: str, qos: str) -> dict[str, int]:
    """The ids for these names. Those that are new get some."""
    directory, names = database.directory, database.jobs.names
    cluster, uid = directory.cluster_of(None), _uid_of(user, names.uids)
    if user is None:
        user = str(uid)
        with suppress(KeyError):
            user = pwd.getpwuid(uid).pw_name
    names.name_uid(uid, user)
    known = directory.tree(cluster).by_id
    own = (id_ for id_, each in known.items() if (each["acct"], each["user"]) == (account, user))
    id_assoc = next(own, max(known) + 1)
    names.name_association(cluster, id_assoc, Association(account, user))
    directory.forget_trees()
    qos_ids = {each["name"]: each["id"] for each in directory.qos()}
    id_qos = qos_ids.get(qos, max(DEFAULT_QOS_ID, *qos_ids.values()) + 1)
    names.name_qos(id_qos, qos)
    return {"uid": uid, "gid": uid, "assoc_id": id_assoc, "qos_id": id_qos}


def _uid_of(user: str | None, known: Mapping[int, str]) -> int:
    if user is None:
        return os.getuid()
    with suppress(KeyError):
        return pwd.getpwnam(user).pw_uid
    own = (uid for uid, name in known.items() if name == user)
    return next(own, max(_FIRST_MADE_UP_UID - 1, *known) + 1)


def resources(database: Database, cpus: int, memory_mib: int, nodes: str, gpus: int) -> str:
    counts = {tres.CPU: cpus, tres.MEM: memory_mib, tres.NODE: len(expand_hostlist(nodes))}
    counts[tres.BILLING] = cpus
    if gpus:
        counts[database.directory.tres_id("gres/gpu")] = gpus
    return ",".join(f"{id_}={count}" for id_, count in counts.items())


def job_messages(job: dict[str, Any], steps: Sequence[StepWords]) -> Iterator[object]:
    """`job` has the fields of its start and of its completion."""
    state = job["job_state"]
    job = job | dict.fromkeys(("array_task_id", "het_job_offset"), NO_VAL) | {"req_uid": INFINITE}
    job["alloc_nodes"] = job["node_cnt"] = len(expand_hostlist(job["nodes"]))
    if state == BaseState.PENDING:
        if steps:
            raise ValueError("a pending job has no steps")
        job |= {"start_time": 0, "nodes": None, "tres_alloc_str": None}
    is_finished = state not in _UNFINISHED
    yield filled(
        DbdJobStart, RELEASE, job | {"job_state": BaseState.RUNNING if is_finished else state}
    )
    numbers = iter(range(len(steps)))
    for words in steps:
        if unknown := words.keys() - StepWords.__annotations__.keys():
            known = ", ".join(StepWords.__annotations__)
            raise ValueError(f"a step has no {min(unknown)!r}, only {known}")
        name = words.get("name", job["name"])
        number = _SPECIAL_STEPS[name] if name in _SPECIAL_STEPS else next(numbers)
        start, end = _step_messages(job, words, name, number)
        yield from (start, end) if is_finished else (start,)
    if state == BaseState.SUSPENDED:
        yield filled(DbdJobSuspend, RELEASE, job | {"suspend_time": job["end_time"]})
    if is_finished:
        yield filled(DbdJobComplete, RELEASE, job)


def _step_messages(
    job: dict[str, Any], words: StepWords, name: str, number: int
) -> tuple[DbdStepStart, DbdStepComplete]:
    tasks, exit_code = words.get("tasks", 1), words.get("exit_code", 0)
    check_numbers(tasks=tasks, exit_code=exit_code)
    usage = new_usage(RELEASE, user_cpu_seconds=words.get("cpu_seconds", 0))
    if (memory := words.get("max_rss")) is not None:
        usage = with_usage(
            usage, "mem", total=memory * tasks, max=memory, min=memory, node=0, task=0
        )
    step = job | dict.fromkeys(("req_cpufreq_min", "req_cpufreq_max", "req_cpufreq_gov"), NO_VAL)
    step |= {
        "exit_code": exit_code << 8,
        "job_submit_time": job["submit_time"],
        "jobacct": usage,
        "name": name,
        "step_id": StepId(sluid=0, job_id=job["job_id"], step_id=number, step_het_comp=NO_VAL),
        "total_tasks": tasks,
    }
    start = filled(DbdStepStart, RELEASE, step | {"state": BaseState.RUNNING})
    state = state_for(words.get("state"), exit_code)
    return start, filled(DbdStepComplete, RELEASE, step | {"state": state})
