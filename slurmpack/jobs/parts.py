"""Archived steps and suspensions, which name their job only by its index in the job table."""

from __future__ import annotations

import marshal
from bisect import bisect_right
from collections import defaultdict, namedtuple
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from functools import cache
from operator import attrgetter
from typing import Any, cast

from slurmpack.jobs import archived, rows
from slurmpack.jobs.rows import Job
from slurmpack.messages.catalog import codec_for
from slurmpack.sources.record import Record
from slurmpack.wire.releases import Release

Key = tuple[str, Release, str, bytes]
"""A record's type, release, cluster (empty if unknown) and packed body."""
Index = tuple[str, int]
"""A cluster, and a row of its job table."""
Span = tuple[int, int, Release]
"""A job's submit time, end and release."""
_Part = tuple[Key, Any]

# A database that was made afresh uses its indexes again, so a part must also fit its job in time.
LARGEST_CLOCK_SKEW = 86_400
_NOBODY = -1
# In later versions, equal values need not give equal bytes.
_MARSHAL_VERSION = 2


def key_of(record: Record, cluster: str) -> Key:
    """An archived row is slow to decode, so its values are kept in place of its bytes."""
    packed = record.raw
    if record.channel == "archive":
        values = _columns(record.type, record.release)[0](record.body)
        try:
            packed = marshal.dumps(values, _MARSHAL_VERSION)
        except ValueError:  # An ExactFloat.
            plain = tuple(float(v) if isinstance(v, float) else v for v in values)
            packed = marshal.dumps(plain, _MARSHAL_VERSION)
    return record.type, record.release, cluster, packed


def decoded(key: Key) -> Any:
    type_, release, _, packed = key
    if type_.endswith("_table"):
        return _columns(type_, release)[1](marshal.loads(packed))
    return codec_for(type_, release).decode(packed)


@cache
def _columns(table: str, release: Release) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """From a row to its values, and from those to something with the row's attributes."""
    names = [field.name for field in fields(codec_for(table, release).layout.cls)]
    return attrgetter(*names), cast(Any, namedtuple)("Row", names)._make


def span_of(job: Any, release: Release) -> Span:
    return job.time_submit or 0, job.time_end or 1 << 62, release


class Claims:
    """One handing out of the parts. `spans` are those of the archived jobs with each index."""

    def __init__(self, keys: dict[Index, set[Key]], spans: dict[Index, list[Span]]) -> None:
        self._untouched, self._spans = dict(keys), spans
        self._by_submit: dict[Index, dict[int, list[_Part]]] = {}

    def give(self, job: Job, index: Index) -> None:
        """The job gets the parts that fit no other job better."""
        own = span_of(job, job.release)
        if index in self._untouched:
            parts = _parts(self._untouched.pop(index))
            self._by_submit[index] = _shared_out(parts, self._spans.get(index, [own]))
        elif index in self._by_submit and index not in self._spans:
            self._by_submit[index] = _shared_out(self._by_submit[index][_NOBODY], [own])
        if shares := self._by_submit.get(index):
            _attach(job, shares.pop(own[0], ()))
            if not shares:
                del self._by_submit[index]

    def orphans(self) -> Iterator[Job]:
        """A job with nothing but steps, for each index whose job was not found."""
        for index in sorted({*self._untouched, *self._by_submit}):
            parts = _parts(self._untouched.get(index, ()))
            parts += (part for share in self._by_submit.get(index, {}).values() for part in share)
            if releases := [key[1] for key, _ in parts if key[0] == "step_table"]:
                job = Job(release=max(releases), cluster=index[0] or None, job_db_inx=index[1])
                _attach(job, parts)
                yield job


def _parts(keys: Iterable[Key]) -> list[_Part]:
    return [(key, decoded(key)) for key in sorted(keys)]


def _shared_out(parts: list[_Part], spans: list[Span]) -> dict[int, list[_Part]]:
    """By the submit time of the job that was nearest, one of the part's own release if possible."""
    if len(spans) == 1:
        submit, end, _ = spans[0]
        if all(submit <= (row.time_start or submit) <= end for _, row in parts):
            return defaultdict(list, {submit: parts})
    shares, spans = defaultdict(list), sorted(set(spans))
    releases = {key[1] for key, _ in parts}
    by_release = {release: [span for span in spans if span[2] == release] for release in releases}
    for key, row in parts:
        time = row.time_start or spans[0][0]
        owner = _nearest(by_release[key[1]], time)
        shares[_nearest(spans, time) if owner == _NOBODY else owner].append((key, row))
    return shares


def _nearest(spans: list[Span], time: int) -> int:
    later = bisect_right(spans, time, key=lambda span: span[0])
    near = spans[max(0, later - 1) : later + 1]
    distances = ((max(submit - time, time - end, 0), submit) for submit, end, _ in near)
    distance, submit = min(distances, default=(0, _NOBODY))
    return submit if distance <= LARGEST_CLOCK_SKEW else _NOBODY


def _attach(job: Job, parts: Iterable[_Part]) -> None:
    # With no job to tell them apart, steps of the same number that began apart stay apart.
    def identity(step: rows.Step) -> object:
        return step.id_step, step.step_het_comp, None if job.id_job is not None else step.time_start

    steps = {identity(step): step for step in job.steps}
    suspensions = dict(job.suspensions)
    for (type_, release, _, _), row in parts:
        if type_ == "suspend_table":
            suspensions[row.time_start or 0] = row.time_end or None
            continue
        step = archived.step_from(row, release)
        if (known := steps.setdefault(identity(step), step)) is not step:
            rows.lay_over(known, step)
    job.steps = sorted(steps.values(), key=rows.step_order)
    job.suspensions = sorted(suspensions.items())
