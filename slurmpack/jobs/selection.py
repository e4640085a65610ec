"""sacct's filters, and the words that they are given in."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from slurmpack.errors import SlurmpackError
from slurmpack.jobs.words import STATES
from slurmpack.wire.step_ids import STEP_NAMES

if TYPE_CHECKING:
    from slurmpack.names import Names

_SPECIAL_STEPS = {name.lower(): number for number, name in STEP_NAMES.items()}
_NUMBER = "([0-9]{1,10})"
_JOB = re.compile(
    rf"(?:{_NUMBER}(?:_{_NUMBER}|\+{_NUMBER})?|(s[0-9a-z]{{13}}))"
    rf"(?:\.({'|'.join(_SPECIAL_STEPS)}|[0-9]{{1,10}})(?:\+{_NUMBER})?)?"
)


class WantedJob(NamedTuple):
    job_id: int | None
    array_task: int | None
    het_offset: int | None
    sluid: str | None
    step_id: int | None
    step_het_comp: int | None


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
    """sacct's filters. An empty list selects everything, and the time range leaves out its end."""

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

    def check(self, names: Names) -> None:
        """Refuse a name that can't be matched, since no lines would pass for no jobs."""
        if self.start is not None and self.end is not None and self.start > self.end:
            raise SlurmpackError("the start time is later than the end time")
        for kind, wanted, known in (
            ("user", self.users, names.users()),
            ("group", self.groups, set(names.gids.values())),
            ("QOS", self.qos, set(names.qos.values())),
        ):
            lowered = set(map(str.lower, known)) if wanted else ()
            for name in wanted:
                if not name.isdecimal() and name.lower() not in lowered:
                    raise SlurmpackError(
                        f"the input names no {kind} {name!r}: give the number, or --names"
                    )
