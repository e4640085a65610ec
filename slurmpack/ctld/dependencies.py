"""`--dependency`: its text, and when each kind is met."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from slurmpack.ctld.replies import Refused
from slurmpack.messages.behaviour import REFUSES_UNKNOWN_DEPENDENCY
from slurmpack.messages.states import BaseState
from slurmpack.wire.releases import Release

if TYPE_CHECKING:
    from slurmpack.ctld.cluster import Cluster
    from slurmpack.ctld.jobs import Job

_KINDS = ("after", "afterany", "afterok", "afternotok", "aftercorr", "afterburstbuffer")
_TARGET = re.compile(r"([0-9]{1,10})(?:_([0-9]{1,10}|\*))?(?:\+([0-9]{1,9}))?(\(\w+\))?")
SINGLETON = "singleton"


@dataclass(frozen=True, slots=True)
class Condition:
    kind: str
    job_id: int = 0
    task: str | None = None
    """A task's number, or `*` for a whole array."""
    minutes: int = 0
    has_failed: bool = False

    def __str__(self) -> str:
        text = self.kind if self.kind == SINGLETON else f"{self.kind}:{self.job_id}"
        text += f"_{self.task}" if self.task else ""
        text += f"+{self.minutes}" if self.minutes else ""
        return f"{text}({'failed' if self.has_failed else 'unfulfilled'})"

    def verdict(self, job: Job, cluster: Cluster) -> bool | None:
        """Whether it is met, or None while that is open."""
        if self.has_failed:
            return False
        if self.kind == SINGLETON:
            rivals = (other for other in cluster.namesakes(job) if other is not job)
            return None if any(r.is_active or r.id < job.id for r in rivals) else True
        task = self.task
        if self.kind == "aftercorr" and job.task is not None and task == "*":
            task = str(job.task)
        targets = cluster.named(self.job_id, task) or cluster.named(self.job_id, self.task)
        if self.kind == "after":
            begun_by = cluster.now - 60 * self.minutes
            is_met = all(not t.is_pending and t.info.start_time <= begun_by for t in targets)
            return is_met or None
        if not all(target.is_over for target in targets):
            return None
        went_well = all(target.base_state == BaseState.COMPLETED for target in targets)
        if self.kind == "afternotok":
            return not went_well
        if self.kind == "aftercorr" and job.waiting_tasks:
            return went_well or None
        return went_well or self.kind in ("afterany", "afterburstbuffer")


@dataclass(frozen=True, slots=True)
class Dependency:
    """The conditions that are not met yet."""

    conditions: tuple[Condition, ...] = ()
    needs_only_one: bool = False

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def __str__(self) -> str:
        return ("?" if self.needs_only_one else ",").join(map(str, self.conditions))

    @property
    def is_hopeless(self) -> bool:
        failures = [condition.has_failed for condition in self.conditions]
        return bool(failures) and (all(failures) if self.needs_only_one else any(failures))

    def remaining(self, job: Job, cluster: Cluster) -> Dependency:
        left = []
        for each in self.conditions:
            if (verdict := each.verdict(job, cluster)) and self.needs_only_one:
                return Dependency()
            if not verdict:
                left.append(
                    Condition(each.kind, each.job_id, each.task, each.minutes, verdict is False)
                )
        return Dependency(tuple(left), self.needs_only_one)


def parse_dependency(text: str | None, cluster: Cluster, client: Release | None) -> Dependency:
    """With no client it is a saved text, which has each condition's state, and is never refused."""
    conditions = []
    for part in re.split("[,?]", text) if text and text != "0" else ():
        kind, *targets = part.lower().split(":")
        if kind.partition("(")[0] == SINGLETON and not targets:
            conditions.append(Condition(SINGLETON))
            continue
        if not targets:
            kind, targets = "afterany", [kind]
        for target in targets:
            if kind not in _KINDS or not (match := _TARGET.fullmatch(target)):
                if not client:
                    continue
                raise Refused("ESLURM_DEPENDENCY")
            job_id, task = int(match[1]), match[2]
            task = task or ("*" if job_id in cluster.arrays else None)
            has_failed = match[4] == "(failed)"
            if has_failed or any(job.is_listed for job in cluster.named(job_id, task)):
                conditions.append(Condition(kind, job_id, task, int(match[3] or 0), has_failed))
            elif (
                kind in ("afterok", "afternotok")
                and client
                and client >= REFUSES_UNKNOWN_DEPENDENCY
            ):
                raise Refused("ESLURM_DEPENDENCY")
    return Dependency(tuple(conditions), "?" in (text or ""))
