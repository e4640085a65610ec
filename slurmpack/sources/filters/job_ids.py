"""Which jobs a record names, and the filter that selects records by that."""

from __future__ import annotations

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.sources.record import Note, Record
from slurmpack.terminal import counted
from slurmpack.wire.bitmaps import Bitmap
from slurmpack.wire.declare import fields_meaning
from slurmpack.wire.meanings import M
from slurmpack.wire.sentinels import NO_VAL
from slurmpack.wire.step_ids import StepId, step_number_from_sql

_WITHOUT_JOBS = (int, str, bytes, float, type(None), JobacctInfo, Bitmap)
_JOB_IN_TEXT = re.compile(r"([0-9]{1,10})(?![0-9])(_?)")
_LISTED_TYPES = 3


class JobSelector(NamedTuple):
    job_id: int
    step_id: int | None = None


def is_job_id(number: int | None) -> bool:
    """Slurm sends 0 or NO_VAL for "any job", and for a job that has no id yet."""
    return number is not None and 0 < number < NO_VAL


def job_ids_in(text: str) -> Iterator[int]:
    """Of a text such as `12,13`, `12+1` or `12_[1-3,5]`. A task or a component names its whole."""
    is_among_tasks = False
    for word in text.split(","):
        if match := _JOB_IN_TEXT.match(word.strip()):
            if match[2] or not is_among_tasks:
                yield int(match[1])
            is_among_tasks = is_among_tasks or bool(match[2])


def values_meaning(meaning: M, part: object) -> Iterator[Any]:
    """The values and the items in those fields of one record that have this meaning."""
    for name in fields_meaning(type(part), meaning):
        value = getattr(part, name)
        yield from filter(None, value if isinstance(value, list) else [value])


def _own_jobs(part: object) -> Iterator[JobSelector]:
    for value in values_meaning(M.job_id, part):
        yield from map(JobSelector, job_ids_in(value) if isinstance(value, str) else [value])


def jobs_in(
    part: Any,
    told: Iterable[JobSelector] = (),
    on_record: Callable[[object, list[JobSelector]], None] | None = None,
) -> list[JobSelector]:
    """The jobs and steps in a part of a body, at any depth. The part's own job is first."""
    named = list(told)
    if isinstance(part, StepId):
        named.append(JobSelector(part.job_id, None if part.step_id == NO_VAL else part.step_id))
    elif isinstance(part, list):
        if part and not isinstance(part[0], int | str):
            named += (job for item in part for job in jobs_in(item, (), on_record))
    elif dataclasses.is_dataclass(part):
        named += _own_jobs(part)
        for name in part.__dataclass_fields__:
            if not isinstance(member := getattr(part, name), _WITHOUT_JOBS):
                named += jobs_in(member, (), on_record)
        if on_record:
            on_record(part, named)
    return named


class JobFilter:
    """Learns from what it sees, so give it records in the order read."""

    def __init__(self, jobs: Iterable[JobSelector]) -> None:
        self._jobs = frozenset(jobs)
        self._job_ids = {selector.job_id for selector in self._jobs}
        self._groups: dict[int, int] = {}
        """For each member of a selected array or heterogeneous job, the id of the whole."""
        self._archived: dict[tuple[object, int], int] = {}
        self._undecoded: Counter[str] = Counter()
        """By type, the messages that were left out although they might name a selected job."""

    def accepts(self, record: Record) -> bool:
        told = jobs_in(record.step_id)
        for asked in record.request_jobs or ():
            told += map(JobSelector, job_ids_in(asked))
        named = jobs_in(record.body, told, self._learn_group)
        if record.channel == "archive":
            named += self._archived_job(record, named)
        return any(
            JobSelector(selected) in self._jobs or JobSelector(selected, step_id) in self._jobs
            for job_id, step_id in named
            for selected in (job_id, self._groups.get(job_id, job_id))
        )

    def selects(self, job_id: int) -> bool:
        """Whether the job, or a step of it, is selected."""
        return job_id in self._job_ids or job_id in self._groups

    def count_if_undecoded(self, record: Record) -> None:
        if record.body is None and record.raw and not record.step_id:
            self._undecoded[record.type] += 1

    def notes(self) -> Iterator[Note]:
        if self._undecoded:
            types = [name for name, _ in self._undecoded.most_common(_LISTED_TYPES)]
            types += ["..."] * (len(self._undecoded) > _LISTED_TYPES)
            yield Note(
                f"--job left out {counted(self._undecoded.total(), 'undecoded message')}, whose "
                f"jobs it can't tell: {', '.join(types)}"
            )

    def _learn_group(self, part: object, named: list[JobSelector]) -> None:
        """The id of an array or a heterogeneous job selects its members, as in sacct."""
        member = next(filter(is_job_id, (job.job_id for job in named)), None)
        for group in values_meaning(M.job_group, part):
            if member and group in self._job_ids:
                self._groups[member] = group

    def _archived_job(self, record: Record, named: list[JobSelector]) -> list[JobSelector]:
        """Archived steps and suspensions name their job only by its row in the job table."""
        row = record.body
        key = ((record.file or {}).get("cluster"), next(values_meaning(M.job_row, row), 0))
        if named:
            if {named[0].job_id, *values_meaning(M.job_group, row)} & self._job_ids:
                self._archived[key] = named[0].job_id
            return []
        if key not in self._archived:
            return []
        return [JobSelector(self._archived[key], _archived_step(record))]


def _archived_step(record: Record) -> int | None:
    number = getattr(record.body, "id_step", None)
    return None if number is None else step_number_from_sql(number, record.release)
