"""sacct's filters."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from slurmpack.errors import SlurmpackError

if TYPE_CHECKING:
    from slurmpack.names import Names


class WantedJob(NamedTuple):
    job_id: int | None
    array_task: int | None
    het_offset: int | None
    sluid: str | None
    step_id: int | None
    step_het_comp: int | None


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
