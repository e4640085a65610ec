"""The filters that every command shares."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from slurmpack.messages.catalog import all_names, is_name, unknown_name
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.sources.record import Record
from slurmpack.sources.users import UserFilter
from slurmpack.wire.declare import fields_meaning
from slurmpack.wire.meanings import M
from slurmpack.wire.sentinels import NO_VAL
from slurmpack.wire.step_ids import STEP_NAMES, StepId, step_number_from_sql


class JobSelector(NamedTuple):
    job_id: int
    step_id: int | None = None


class _MatchedName(str):
    """The name of a type that a pattern chose."""


def spelled_out(names: Iterable[str]) -> frozenset[str]:
    """Those of `parse_types` that no pattern stood for. Only these ask for a state file."""
    return frozenset(name for name in names if not isinstance(name, _MatchedName))


def parse_types(text: str) -> set[str]:
    """Names in any letter case, or patterns with `*`, separated by commas."""
    names = set()
    for word in text.split(","):
        word = word.strip()
        exact = next(filter(is_name, (word.upper(), word.lower())), None)
        if exact or re.fullmatch(r"UNKNOWN_\d+", word.upper()):
            names.add(exact or word.upper())
        elif found := {name for name in all_names() if fnmatchcase(name.upper(), word.upper())}:
            names.update(map(_MatchedName, found))
        else:
            raise unknown_name(word)
    return names


def parse_jobs(text: str) -> set[JobSelector]:
    """`12`, `12.0` or `12.batch`, separated by commas."""
    special = {name.lower(): number for number, name in STEP_NAMES.items()}
    selectors = set()
    for word in text.lower().split(","):
        match = re.fullmatch(rf"([0-9]{{1,10}})(?:\.([0-9]+|{'|'.join(special)}))?", word.strip())
        if not match:
            raise ValueError(
                f"{word!r} is not a job id such as 12, 12.0 or 12.batch; for an array task or a "
                "heterogeneous component, give its own id (sacct's JobIDRaw)"
            )
        step = match[2] and (special[match[2]] if match[2] in special else int(match[2]))
        selectors.add(JobSelector(int(match[1]), None if match[2] is None else int(step)))
    return selectors


def jobs_named_by(value: Any) -> Iterator[JobSelector]:
    """The jobs and steps that a body mentions, at any depth."""
    if isinstance(value, StepId):
        yield JobSelector(value.job_id, None if value.step_id == NO_VAL else value.step_id)
    elif isinstance(value, list):
        if value and not isinstance(value[0], int | str):
            for item in value:
                yield from jobs_named_by(item)
    elif dataclasses.is_dataclass(value):
        yield from map(JobSelector, _numbers_meaning(M.job_id, value))
        for name in value.__dataclass_fields__:
            if not isinstance(member := getattr(value, name), int | str | None | JobacctInfo):
                yield from jobs_named_by(member)


def _numbers_meaning(meaning: M, body: object) -> Iterator[int]:
    for name in fields_meaning(type(body), meaning):
        value = getattr(body, name)
        yield from (
            n for n in (value if isinstance(value, list) else [value]) if isinstance(n, int)
        )


class Filters:
    """`accepts` learns from what it sees, so give it records in the order read."""

    def __init__(
        self,
        *,
        types: Iterable[str] = (),
        excluded_types: Iterable[str] = (),
        jobs: Iterable[JobSelector] = (),
        since: float | None = None,
        until: float | None = None,
        users: UserFilter | None = None,
    ) -> None:
        self.types, self.excluded_types = frozenset(types), frozenset(excluded_types)
        self.jobs, self.since, self.until = frozenset(jobs), since, until
        self.users = users
        self.undated = 0
        """How many records a time filter left out for having no time."""
        self._job_ids = {selector.job_id for selector in self.jobs}
        self._members: dict[int, int] = {}
        self._archived: dict[tuple[object, int], int] = {}

    @property
    def needs_order(self) -> bool:
        """Whether a record is judged by those before it, so that all must pass one by one."""
        return bool(self.jobs or self.users)

    @property
    def needs_bodies(self) -> bool:
        return self.needs_order or self.since is not None or self.until is not None

    def accepts_type(self, name: str) -> bool:
        return (not self.types or name in self.types) and name not in self.excluded_types

    def accepts(self, record: Record) -> bool:
        is_theirs = not self.users or self.users.accepts(record)
        if (self.jobs and not self._accepts_job(record)) or not is_theirs:
            return False
        return self.accepts_type(record.type) and self._accepts_time(record)

    def _accepts_time(self, record: Record) -> bool:
        if self.since is None and self.until is None:
            return True
        time = record.event_time
        if time is None:
            self.undated += 1
            return False
        is_early = self.since is not None and time < self.since
        return not is_early and (self.until is None or time <= self.until)

    def _accepts_job(self, record: Record) -> bool:
        named = [*jobs_named_by(record.step_id), *jobs_named_by(record.body)]
        if record.channel == "archive":
            named += self._archived_job(record, named)
        # The id of an array or a heterogeneous job selects its members, as in sacct.
        for group in _numbers_meaning(M.job_group, record.body):
            if named and group in self._job_ids:
                self._members[named[0].job_id] = group
        return any(
            JobSelector(selected) in self.jobs or JobSelector(selected, step_id) in self.jobs
            for job_id, step_id in named
            for selected in (job_id, self._members.get(job_id, job_id))
        )

    def _archived_job(self, record: Record, named: list[JobSelector]) -> list[JobSelector]:
        """Archived steps and suspensions name their job only by its row in the job table."""
        row = record.body
        key = ((record.file or {}).get("cluster"), next(_numbers_meaning(M.job_row, row), -1))
        if named:
            ids = {named[0].job_id, *_numbers_meaning(M.job_group, row)}
            if ids & self._job_ids:
                self._archived[key] = named[0].job_id
            return []
        if key not in self._archived:
            return []
        return [JobSelector(self._archived[key], _archived_step(record))]


def _archived_step(record: Record) -> int | None:
    number = getattr(record.body, "id_step", None)
    return None if number is None else step_number_from_sql(number, record.release)
