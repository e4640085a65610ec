"""Which jobs and steps sacct's filters select."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from slurmpack.errors import SlurmpackError
from slurmpack.jobs.rows import Job, Step
from slurmpack.jobs.timing import Window
from slurmpack.jobs.words import STATES, reason, sluid
from slurmpack.messages import behaviour, tres
from slurmpack.messages.states import JOB_RESIZING, JOB_REVOKED, BaseState
from slurmpack.messages.tres_texts import count_in
from slurmpack.names import Names
from slurmpack.wire.hostlist import parsed_hostlist
from slurmpack.wire.step_ids import STEP_NAMES

_SPECIAL_STEPS = {name.lower(): number for number, name in STEP_NAMES.items()}
_NUMBER = "([0-9]{1,10})"
_JOB = re.compile(
    rf"(?:{_NUMBER}(?:_{_NUMBER}|\+{_NUMBER})?|(s[0-9a-z]{{13}}))"
    rf"(?:\.({'|'.join(_SPECIAL_STEPS)}|[0-9]{{1,10}})(?:\+{_NUMBER})?)?"
)
_PASSING_STATES = (BaseState.PENDING, BaseState.RUNNING, BaseState.SUSPENDED)


class WantedJob(NamedTuple):
    job_id: int | None
    array_task: int | None
    het_offset: int | None
    sluid: str | None
    step_id: int | None
    step_het_comp: int | None

    def is_job(self, job: Job, by_leader: bool = True) -> bool:
        """`by_leader`: whether the id of a heterogeneous job selects all of its components."""
        if self.sluid:
            indexes = filter(None, (job.job_db_inx, job.sluid))
            return any(sluid(index).lower() == self.sluid for index in indexes)
        if self.array_task is not None:
            return (job.id_array_job, job.id_array_task) == (self.job_id, self.array_task)
        if self.het_offset is not None:
            return (job.het_job_id, job.het_job_offset) == (self.job_id, self.het_offset)
        return self.job_id in (job.id_job, job.id_array_job, job.het_job_id if by_leader else None)

    def could_be(self, job: Job) -> bool:
        """Whether the input lacks the id by which this one asks."""
        is_part = self.array_task is not None or self.het_offset is not None
        return not self.sluid and (job.id_job is None or (is_part and not job.is_described))

    def is_step(self, step: Step) -> bool:
        is_component = self.step_het_comp in (None, step.step_het_comp)
        return self.step_id in (None, step.id_step) and is_component


def parse_list(text: str) -> list[str]:
    if not (words := [word for part in text.split(",") if (word := part.strip())]):
        raise ValueError("the list is empty")
    return words


def parse_jobs(text: str) -> list[WantedJob]:
    wanted = []
    for word in parse_list(text):
        if not (match := _JOB.fullmatch(word.lower())):
            raise ValueError(f"{word!r} is not a job id such as 12, 12.0, 12.batch, 12_3 or 12+1")
        job, task, offset, unique, step, component = match.groups()
        numbers = [
            None if part is None else int(_SPECIAL_STEPS.get(part, part))
            for part in (job, task, offset, step, component)
        ]
        wanted.append(WantedJob(numbers[0], numbers[1], numbers[2], unique, *numbers[3:]))
    return wanted


def parse_states(text: str) -> list[int]:
    known = {name: number for number, names in STATES.items() for name in names}
    for word in (words := parse_list(text.upper())):
        if word not in known:
            listed = ", ".join(f"{name} ({short})" for name, short in STATES.values())
            raise ValueError(f"{word!r} is not a state that is stored; those are {listed}")
    return [known[word] for word in words]


@dataclass(frozen=True, kw_only=True)
class Selection:
    """An empty list selects everything. The time range leaves out its end."""

    jobs: Sequence[WantedJob] = ()
    users: Collection[str] = ()
    accounts: Collection[str] = ()
    partitions: Collection[str] = ()
    clusters: Collection[str] = ()
    job_names: Collection[str] = ()
    qos: Collection[str] = ()
    states: Collection[int] = ()
    groups: Collection[str] = ()
    associations: Collection[int] = ()
    reservations: Collection[int] = ()
    wckeys: Collection[str] = ()
    constraints: Collection[str] = ()
    """A job's constraints must hold each of these texts."""
    reasons: Collection[str] = ()
    nodes: frozenset[str] = frozenset()
    flags: int | None = None
    """A job must have one of these bits, or none at all if it is 0."""
    node_counts: tuple[int, int] | None = None
    """The least and the most, like the next two."""
    cpu_counts: tuple[int, int] | None = None
    timelimits: tuple[int, int] | None = None
    whole_hetjob: bool | None = None
    """Whether any component's id selects them all. If None, only the leader's does."""
    truncates: bool = False
    start: float | None = None
    end: float | None = None
    duplicates: bool = False
    steps: bool = True
    now: float = math.inf
    """Where a range with no end stops."""

    def check(self, names: Names) -> None:
        """Refuse a name that can't be matched, since no lines would pass for no jobs."""
        if self.start is not None and self.end is not None and self.start > self.end:
            raise SlurmpackError("the start time is later than the end time")
        for kind, wanted, known in (
            ("user", self.users, names.users()),
            ("group", self.groups, set(names.gids.values())),
            ("QOS", self.qos, set(names.qos.values())),
        ):
            for name in wanted:
                if not name.isdecimal() and not _is_among(name, known):
                    raise SlurmpackError(
                        f"the input names no {kind} {name!r}: give the number, or --names"
                    )

    def accepts(self, job: Job, names: Names) -> bool | None:
        """None if the input lacks something that a filter asks about."""
        if self.jobs and not self._asking_for(job):
            return None if any(wanted.could_be(job) for wanted in self.jobs) else False
        verdicts = list(self._verdicts(job, names))
        return False if False in verdicts else None if None in verdicts else True

    def _verdicts(self, job: Job, names: Names) -> Iterator[bool | None]:
        yield self._is_in_state(job) if self.states else self._is_in_range(job)
        # A queue names no cluster, and its jobs must not be lost for that.
        if self.clusters and (cluster := names.cluster(job.cluster)):
            yield _is_among(cluster, self.clusters)
        if self.accounts:
            yield _matches(self.accounts, job.account or names.account(job.cluster, job.id_assoc))
        if self.partitions:
            yield _matches(self.partitions, job.partition)
        if self.job_names:
            yield _matches(self.job_names, job.job_name)
        if self.users:
            # A uid can have a name of its own beside its association's, and either will do.
            uid, id_assoc = job.id_user, job.id_assoc
            own = names.user(job.cluster, None, uid)
            user = names.user(job.cluster, id_assoc, uid)
            yield _matches(self.users, own) or _identifies(self.users, uid, user)
        if self.groups:
            gid = job.id_group
            yield _identifies(self.groups, gid, None if gid is None else names.gids.get(gid))
        if self.qos:
            yield _identifies(self.qos, job.id_qos, names.qos.get(job.id_qos or 0))
        if self.associations:
            yield job.id_assoc in self.associations if job.id_assoc else None
        if self.nodes and not job.nodelist:
            yield False if job.is_described or job.time_end else None
        for value, verdict in self._described_verdicts(job):
            yield None if value is None and not job.is_described else verdict

    def _described_verdicts(self, job: Job) -> Iterator[tuple[object, bool]]:
        """Each with the value asked about, which is really unset only in a described job."""
        if self.reservations:
            yield job.id_resv, job.id_resv in self.reservations
        if self.wckeys:
            yield job.wckey, _is_among(job.wckey or "", self.wckeys)
        if self.constraints:
            held = (job.constraints or "").lower()
            yield job.constraints, all(wanted.lower() in held for wanted in self.constraints)
        if self.reasons:
            number = job.state_reason_prev
            yield number, _is_among(reason(number or 0, job.release), self.reasons)
        if self.flags is not None:
            yield job.flags, bool((job.flags or 0) & self.flags) if self.flags else not job.flags
        if self.node_counts:
            count = job.nodes_alloc or count_in(job.tres_alloc, tres.NODE)
            yield count, _is_within(self.node_counts, count)
        if self.cpu_counts:
            count = count_in(job.tres_alloc, tres.CPU)
            yield count, _is_within(self.cpu_counts, count)
        if self.timelimits:
            yield job.timelimit, _is_within(self.timelimits, job.timelimit)

    def without_duplicates(self, jobs: list[Job]) -> list[Job]:
        """Of one id's accepted jobs, each cluster's last and the earlier sizes of a resized one.

        A job that another cluster of its federation ran is REVOKED here, and is a duplicate too.
        """
        if self.duplicates:
            return jobs
        jobs = [job for job in jobs if job.state != JOB_REVOKED]
        last = {job.cluster or job.origin: job for job in jobs}
        return [
            job
            for job in jobs
            if job.id_job is None
            or job.state == JOB_RESIZING
            or job is last[job.cluster or job.origin]
            or self._is_elsewhere(job)  # `shown` drops it, and -D would not show it either.
        ]

    def shown(self, job: Job) -> tuple[bool, list[Step]]:
        """Whether an accepted job has a line of its own, and which of its steps have one."""
        if self.nodes and self._is_elsewhere(job):
            return False, []
        asks_only_pending = self.states and set(self.states) == {BaseState.PENDING}
        has_line = job.id_job is not None
        steps = job.steps if self.steps and not asks_only_pending else []
        wanted = self._asking_for(job) if self.jobs else []
        if wanted and all(each.step_id is not None for each in wanted):
            has_line = has_line and not self.steps
            steps = [step for step in steps if any(each.is_step(step) for each in wanted)]
        if self.start is not None or self.end is not None:
            start, end = self._range()
            steps = [
                step
                for step in steps
                if (step.time_start or 0) <= end and (step.time_end or math.inf) >= start
            ]
        if self.nodes:
            steps = [step for step in steps if not self._is_elsewhere(step)]
        return has_line, steps

    def window(self) -> Window | None:
        """What `timing` must cut the selected rows to."""
        if not self.truncates:
            return None
        start, end = self._range()
        # With -j and no -S, slurmdbd leaves the steps as they are.
        cuts_steps = bool(self.start or not self.jobs)
        return Window(int(max(0, start)), None if end == math.inf else int(end), cuts_steps)

    def with_whole_het_jobs(self, select: Callable[[Selection], Iterable[Any]]) -> Selection:
        """Settles `whole_hetjob` by adding the leaders' ids. `select` is `JobIndex.select`."""
        if not (self.whole_hetjob and self.jobs):
            return self
        leaders = {
            wanted._replace(job_id=job.het_job_id, het_offset=None, sluid=None)
            for job, _, _ in select(Selection(jobs=self.jobs, duplicates=True, steps=False))
            for wanted in self._asking_for(job)
            if job.het_job_id
        }
        return replace(self, jobs=[*self.jobs, *leaders], whole_hetjob=None)

    def _asking_for(self, job: Job) -> list[WantedJob]:
        by_leader = self.whole_hetjob is not False
        return [wanted for wanted in self.jobs if wanted.is_job(job, by_leader)]

    def _is_elsewhere(self, row: Job | Step) -> bool:
        """Whether it ran on none of the nodes. slurmdbd asks this after it drops duplicates."""
        if not self.nodes or (row.nodelist is None and isinstance(row, Step)):
            return False
        return not _shares_a_node(row.nodelist, self.nodes)

    def _range(self) -> tuple[float, float]:
        end = math.inf if self.end is None else self.end
        return self.start or -math.inf, end + (end == self.start)

    def _is_in_range(self, job: Job) -> bool:
        if self.start is None and self.end is None:
            return True
        start, end = self._range()
        if self.end is None:
            end = self.now + 1
        begun = job.time_eligible
        counts_from_submit = not begun and job.release < behaviour.RANGE_SKIPS_JOBS_NEVER_ELIGIBLE
        if self.jobs or not job.is_described or counts_from_submit:
            begun = job.time_submit or 0
        return begun is not None and begun < end and (job.time_end or math.inf) >= start

    def _is_in_state(self, job: Job) -> bool | None:
        if job.state is None:
            return None
        if self.start is None and self.end is None and not self.jobs:
            return job.state in self.states
        start, end = self._range()
        has_ended_so = job.state in self.states and job.state not in _PASSING_STATES
        if has_ended_so and job.time_end and start <= job.time_end <= end:
            return True
        # With only a start time, the question is what the job was doing at that moment.
        end = start + 1 if self.start and self.end is None else end
        return any(
            begun < end and start < (until or math.inf)
            for state in self.states
            for begun, until in _periods(job, state)
        )


def _periods(job: Job, state: int) -> list[tuple[int, int | None]]:
    # slurmdbd counts a period with no end only while the job is in that state, not suspended.
    is_current = job.state == state
    if state == BaseState.PENDING and job.time_eligible:
        until = job.time_start or job.time_end
        return [(job.time_eligible, until)] if until or is_current else []
    if state == BaseState.RUNNING and job.time_start:
        return [(job.time_start, job.time_end)] if job.time_end or is_current else []
    if state == BaseState.SUSPENDED:
        # slurmdbd counts a suspension that only touches the range.
        return [(begun - 1, until and until + 1) for begun, until in job.suspensions]
    return []


@lru_cache(maxsize=1024)
def _shares_a_node(nodelist: str | None, nodes: frozenset[str]) -> bool:
    return not nodes.isdisjoint(parsed_hostlist(nodelist or "") or ())


def _is_within(bounds: tuple[int, int], number: int | None) -> bool:
    return bounds[0] <= (number or 0) <= bounds[1]


def _is_among(name: str, names: Collection[str]) -> bool:
    """Without regard to letter case, as slurmdbd's database compares."""
    return name.lower() in map(str.lower, names)


def _matches(wanted: Collection[str], value: str | None) -> bool | None:
    return not wanted or (None if value is None else _is_among(value, wanted))


def _identifies(wanted: Collection[str], number: int | None, name: str | None) -> bool | None:
    if not wanted or str(number) in wanted or (name and _is_among(name, wanted)):
        return True
    is_told = all((number if word.isdecimal() else name) is not None for word in wanted)
    return False if is_told else None
