"""Jobs as bytes, to set them aside in a temporary file. Several times as fast as pickle."""

from __future__ import annotations

import marshal
from collections.abc import Iterable, Iterator
from dataclasses import fields
from operator import attrgetter
from typing import Any

from slurmpack.jobs.compiled import setter
from slurmpack.jobs.rows import Job, Step
from slurmpack.wire.releases import RELEASES

_STEPS_IN_A_PIECE = 1000
_PLAIN_FORMAT = 2
"""Later versions of marshal look for repeated objects, which takes longer than it saves."""
_NAMES = {
    cls: [field.name for field in fields(cls) if field.name not in ("release", "steps")]
    for cls in (Job, Step)
}
_GETTERS = {cls: attrgetter(*names) for cls, names in _NAMES.items()}
_SETTERS = {cls: setter(names) for cls, names in _NAMES.items()}
_RELEASE_NUMBERS = {release: number for number, release in enumerate(RELEASES)}


def dumps(values: Iterable[Any]) -> bytes:
    """The values come back from `marshal.loads` as a tuple."""
    values = tuple(values)
    try:
        return marshal.dumps(values, _PLAIN_FORMAT)
    except ValueError:
        return marshal.dumps(_plain(values), _PLAIN_FORMAT)


def _plain(value: Any) -> Any:
    """marshal refuses subclasses, such as an enum or an ExactFloat."""
    if isinstance(value, tuple | list):
        return type(value)(map(_plain, value))
    return next((kind(value) for kind in (bool, int, float) if isinstance(value, kind)), value)


def packed(job: Job) -> Iterator[bytes]:
    """The job's own row, then its steps in pieces of a modest size."""
    yield dumps(_values(job))
    for first in range(0, len(job.steps), _STEPS_IN_A_PIECE):
        yield dumps(map(_values, job.steps[first : first + _STEPS_IN_A_PIECE]))


def unpacked(pieces: Iterable[bytes]) -> Job:
    rest = iter(pieces)
    job: Job = _row(Job, *marshal.loads(next(rest)))
    job.steps = [_row(Step, *values) for piece in rest for values in marshal.loads(piece)]
    return job


def _values(row: Job | Step) -> tuple[int, Any]:
    return _RELEASE_NUMBERS[row.release], _GETTERS[type(row)](row)


def _row(cls: Any, release: int, values: Any) -> Any:
    row = object.__new__(cls)
    row.release = RELEASES[release]
    _SETTERS[cls](row, values)
    return row
