"""What the steps of one rescue share: where they read and write, and what they tell the user."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from slurmpack.errors import DecodeError
from slurmpack.protocol.state import Header
from slurmpack.rescue.state.output import NewFolder
from slurmpack.rescue.state.scanning import Row
from slurmpack.rescue.state.translation import Translation
from slurmpack.sources.record import Problem
from slurmpack.wire.releases import Release


class Restored(NamedTuple):
    """The rows that one `.old` file supplied."""

    path: str
    names: list[str]
    written: int
    seconds_older: int | None


@dataclass
class Outcome:
    release: Release
    """The release of the new folder."""
    jobs: int = 0
    left_out: dict[str, list[int]] = field(default_factory=dict)
    """The ids of whole jobs, by the reason."""
    lost: list[int] = field(default_factory=list)
    """The jobs of which only a script is left."""
    may_lack_jobs: bool = False
    """Whether job_state is damaged. A job with no script, such as srun's, then leaves no trace."""
    held: dict[int, str] = field(default_factory=dict)
    restored: list[Restored] = field(default_factory=list)
    losses: Counter[str] = field(default_factory=Counter)
    """What a conversion loses, which needs the user's consent."""
    is_damaged: bool = False
    has_list: bool = False


@dataclass
class Work:
    source: str
    release: Release
    """The release of the source folder."""
    target: Release | None
    new: NewFolder
    outcome: Outcome
    on_problem: Callable[[Problem], None]

    def report(self, problem: Problem) -> None:
        self.outcome.is_damaged |= isinstance(problem, DecodeError)
        self.on_problem(problem)

    def translation(self, header: Header) -> Translation | None:
        target = self.target
        return Translation(header, target) if target and target != header.release else None

    def converted(self, translation: Translation, row: Row, body: Any) -> bytes:
        """The original of a row that loses something is saved."""
        raw, lost = translation.convert(body)
        if lost:
            header, paths = translation.own_header, list(dict.fromkeys(lost))
            self.outcome.losses.update(f"{header.type}: field {path}" for path in paths)
            self.new.save_row(header, row.raw, "changed", f"loses {', '.join(paths)}", row=row.key)
        return raw
