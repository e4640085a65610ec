"""Which saved jobs `state filter` leaves out."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from slurmpack.errors import SlurmpackError
from slurmpack.rescue.state.jobs import Job, orphaned_tasks
from slurmpack.wire.sentinels import NO_VAL


def parse_job_ids(text: str) -> list[str]:
    words = []
    for word in text.split(","):
        if not (match := re.fullmatch(r"([0-9]{1,10})(?:_([0-9]{1,10}))?", word.strip())):
            raise ValueError(f"{word!r} is not a job id such as 12, or a task such as 12_3")
        words.append("_".join(str(int(number)) for number in match.groups() if number))
    return words


@dataclass
class Selection:
    """A job matches if it meets every condition given."""

    job_ids: Collection[str]
    partitions: Collection[str]
    uids: Collection[int] | None
    drop: bool

    def unwanted(self, jobs: Sequence[Job]) -> set[int]:
        """Their ids. A heterogeneous job stays or goes whole, since slurmctld aborts a part."""
        self._require_known(jobs)
        wholes = {job.het_job_id or job.job_id for job in jobs if self._matches(job)}
        if not wholes:
            raise SlurmpackError("nothing was written: no saved job meets every condition")
        unwanted = {j.job_id for j in jobs if ((j.het_job_id or j.job_id) in wholes) == self.drop}
        for task in orphaned_tasks([job for job in jobs if job.job_id not in unwanted]):
            if task.array_job_id in unwanted:
                raise SlurmpackError(
                    f"nothing was written: job {task.array_job_id}_{task.array_task_id} can't run "
                    f"without its array's own record: choose all of job {task.array_job_id}"
                )
        return unwanted

    def _require_known(self, jobs: Sequence[Job]) -> None:
        """A mistyped id would drop the job that was to be kept, or keep one that was to go."""
        known = {name for job in jobs for name in _names_of(job)} if self.job_ids else set()
        for word in sorted(set(self.job_ids) - known):
            is_waiting = "_" in word and word.partition("_")[0] in known
            advice = "; a task has no record until it is about to start" * is_waiting
            raise SlurmpackError(f"nothing was written: there is no saved job {word}{advice}")

    def _matches(self, job: Job) -> bool:
        # A job that has started is in the first of the partitions that it asked for.
        partitions = job.partition.split(",")[: None if job.is_pending else 1]
        return (
            (not self.job_ids or any(name in self.job_ids for name in _names_of(job)))
            and (not self.partitions or any(name in self.partitions for name in partitions))
            and (self.uids is None or job.user_id in self.uids)
        )


def _names_of(job: Job) -> list[str]:
    names = [str(each) for each in (job.job_id, job.array_job_id) if each]
    is_task = job.array_job_id and job.array_task_id != NO_VAL
    return [*names, f"{job.array_job_id}_{job.array_task_id}"] if is_task else names
