"""The filters that every command shares."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from slurmpack.messages.catalog import all_names, is_name, unknown_name
from slurmpack.sources.filters.job_ids import JobFilter, JobSelector
from slurmpack.sources.filters.users import UserFilter
from slurmpack.sources.record import Note, Record
from slurmpack.terminal import counted
from slurmpack.wire.step_ids import STEP_NAMES


class _MatchedName(str):
    """The name of a type that a pattern chose."""


def spelled_out(names: Iterable[str]) -> frozenset[str]:
    """The types that `parse_types` got by name, not by pattern. Only these ask for a state file."""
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
        self.job_filter = JobFilter(self.jobs) if self.jobs else None

    @property
    def needs_order(self) -> bool:
        """Whether a record is judged by those before it, so that all must pass one by one."""
        return bool(self.jobs or self.users)

    @property
    def needs_bodies(self) -> bool:
        return self.needs_order or self.since is not None or self.until is not None

    @property
    def leaves_out(self) -> bool:
        """Whether any filter is set."""
        return self.needs_bodies or bool(self.types or self.excluded_types)

    def accepts_type(self, name: str) -> bool:
        return (not self.types or name in self.types) and name not in self.excluded_types

    def accepts(self, record: Record) -> bool:
        is_theirs = not self.users or self.users.accepts(record)
        if self.job_filter and not self.job_filter.accepts(record):
            if is_theirs and self.accepts_type(record.type):
                self.job_filter.count_if_undecoded(record)
            return False
        return is_theirs and self.accepts_type(record.type) and self._accepts_time(record)

    def notes(self) -> Iterator[Note]:
        """What was left out only because a filter could not judge it."""
        if self.undated:
            yield Note(f"the time filter left out {counted(self.undated, 'record')} with no time")
        yield from self.job_and_user_notes()

    def job_and_user_notes(self) -> Iterator[Note]:
        if self.job_filter:
            yield from self.job_filter.notes()
        if self.users:
            yield from self.users.notes()

    def _accepts_time(self, record: Record) -> bool:
        if self.since is None and self.until is None:
            return True
        time = record.event_time
        if time is None:
            self.undated += 1
            return False
        is_early = self.since is not None and time < self.since
        return not is_early and (self.until is None or time <= self.until)
