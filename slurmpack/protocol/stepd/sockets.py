"""The name of a step's socket, which gives its node and step."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from slurmpack.wire import StepId
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import INFINITE
from slurmpack.wire.step_ids import OLD_STEP_NUMBERS, no_component

SocketPath = str | os.PathLike[str]

_NAME = re.compile(r"(.+)_([0-9]{1,10})\.([0-9]{1,10})(?:\.([0-9]{1,10}))?", re.DOTALL)


class StepSocket(NamedTuple):
    path: Path
    node: str
    step_id: StepId

    def __fspath__(self) -> str:
        return str(self.path)


def step_socket(path: SocketPath, release: Release | None = None) -> StepSocket | None:
    """What a name such as `node1_12.0` says, if it is of that form."""
    match = _NAME.fullmatch(os.path.basename(path))
    if not match:
        return None
    job, step = int(match[2]), int(match[3])
    unsplit = no_component(release) if release else None
    component = int(match[4]) if match[4] else unsplit
    if max(job, step, component or 0) > INFINITE:
        return None
    step = OLD_STEP_NUMBERS.get(step, step)
    step_id = StepId(job_id=job, step_id=step, step_het_comp=component)
    return StepSocket(Path(path), match[1], step_id)
