"""Whether a queue file is the one that slurmctld last held.

slurmctld writes it only as it stops, after its other state files, and leaves it in place when it
has loaded it. So a newer state file beside it means that slurmctld has run since.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from slurmpack.output.units import local_time
from slurmpack.protocol.state import QUEUE_FILE
from slurmpack.sources.record import Note

_SAVED_WHILE_RUNNING = ("job_state", "node_state", "part_state", "last_config_lite")
# A copy that doesn't keep times gives its files the moments at which they were copied.
_COPYING_SECONDS = 2


def is_stale(path: str) -> bool:
    """`path` is a queue or its folder, here and below."""
    return _newer_state_file(_queue_of(path)) is not None


def saved_at(path: str) -> float | None:
    """None unless the queue is a controller's own, which the state files beside it show."""
    path = _queue_of(path)
    return os.path.getmtime(path) if os.path.isfile(path) and _state_times(path) else None


def _queue_of(path: str) -> str:
    return os.path.join(path, QUEUE_FILE) if os.path.isdir(path) else path


def staleness_notes(paths: Iterable[str]) -> Iterator[Note]:
    for path in map(_queue_of, paths):
        if saved_at(path) is None:
            continue
        if not os.path.getsize(path):
            text = (
                "empty: nothing was waiting when slurmctld last stopped. If it is running, its "
                "queue is in memory: see 'DBD Agent queue size' in sdiag"
            )
            yield Note(text, path)
        elif newer := _newer_state_file(path):
            text = (
                f"may be stale: it was written at {local_time(int(os.path.getmtime(path)))}, and "
                f"{newer[1]} at {local_time(int(newer[0]))}. slurmctld has run since, and may "
                "have delivered these messages: a second delivery harms the database"
            )
            yield Note(text, path)


def _newer_state_file(path: str) -> tuple[float, str] | None:
    """The newest one's time and name."""
    with suppress(OSError, ValueError):
        newest = max(_state_times(path))
        if newest[0] > os.path.getmtime(path) + _COPYING_SECONDS:
            return newest
    return None


def _state_times(path: str) -> list[tuple[float, str]]:
    folder, own_name = os.path.split(path)
    times = []
    for name in _SAVED_WHILE_RUNNING if own_name == QUEUE_FILE else ():
        with suppress(OSError):
            times.append((os.path.getmtime(os.path.join(folder, name)), name))
    return times
