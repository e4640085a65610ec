"""Whether a queue file is the one that slurmctld last held.

slurmctld writes it only as it stops, after its other state files, and leaves it in place when it
has loaded it. So a newer state file beside it means that slurmctld has run since.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from slurmpack.output.units import local_time
from slurmpack.protocol.queue import payload_at, version_in
from slurmpack.protocol.state import QUEUE_FILE, SIGNATURE_BYTES, stated_version
from slurmpack.sources.record import Note
from slurmpack.wire.releases import RELEASES, accepted_by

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
            state_file = os.path.join(os.path.dirname(path), newest[1])
            return None if _is_too_old_to_load(path, state_file) else newest
    return None


def _is_too_old_to_load(queue: str, state_file: str) -> bool:
    """Whether the slurmctld that wrote `state_file` dropped the whole queue, and delivered none."""
    try:
        with open(queue, "rb") as file, open(state_file, "rb") as state:
            head, loader = file.read(64), stated_version(state.read(SIGNATURE_BYTES))
    except OSError:
        return False
    version = version_in(payload_at(head, 0, sys.byteorder) or b"")
    known = (release for release in RELEASES if release.protocol_version == loader)
    return any(version and version < accepted_by(each)[0].protocol_version for each in known)


def _state_times(path: str) -> list[tuple[float, str]]:
    folder, own_name = os.path.split(path)
    times = []
    for name in _SAVED_WHILE_RUNNING if own_name == QUEUE_FILE else ():
        with suppress(OSError):
            times.append((os.path.getmtime(os.path.join(folder, name)), name))
    return times
