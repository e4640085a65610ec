"""What one source says about one run, in the same terms for every source."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from slurmpack.messages.states import JOB_REQUEUE, JOB_RESIZING, JOB_REVOKED, BaseState

STATES = {state.name: state.value for state in BaseState}
STATES |= {"REQUEUED": JOB_REQUEUE, "RESIZING": JOB_RESIZING, "REVOKED": JOB_REVOKED}
LAG = 2
"""Seconds by which a line of the log may differ from the time that slurmctld accounted."""


class Place(NamedTuple):
    file: str
    line: int | None = None
    offset: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else f"{self.file}: offset {self.offset}"


@dataclass(slots=True)
class Facts:
    """What one source says about one run. A value that the source doesn't give is None."""

    source: Literal["listing", "state", "completion", "log"]
    job_id: int
    place: Place = field(compare=False)
    array_job_id: int | None = None
    array_task_id: int | None = None
    het_job_id: int | None = None
    het_job_offset: int | None = None

    submit: int | None = None
    eligible: int | None = None
    start: int | None = None
    end: int | None = None
    end_is_sure: bool = True
    """False in an hour that occurs twice, if the order of the lines doesn't tell which."""
    state: int | None = None
    exit_code: int | None = None
    derived_exit_code: int | None = None
    suspended: int | None = None

    name: str | None = None
    user: str | None = None
    uid: int | None = None
    gid: int | None = None
    account: str | None = None
    cluster: str | None = None
    partition: str | None = None
    qos: str | None = None
    wckey: str | None = None
    reservation: str | None = None
    work_dir: str | None = None
    time_limit: int | None = None
    nodes: str | None = None
    cpus: int | None = None
    allocated: str | None = None
    requested: str | None = None
    """Like `allocated`, TRES by name: `cpu=2,mem=1G`."""

    db_index: int | None = None
    assoc_id: int | None = None
    reservation_id: int | None = None
    start_message: dict[str, Any] | None = None
    end_message: dict[str, Any] | None = None
    """A saved job has all that its messages need."""
    saved_at: int | None = None
    is_doubtful: bool = field(default=False, compare=False)
    """Whether the text may be part of a job's name."""

    @property
    def family(self) -> int:
        return self.array_job_id or self.het_job_id or self.job_id

    @property
    def is_open(self) -> bool:
        return (self.state or 0) < BaseState.COMPLETED

    @property
    def may_have_false_end(self) -> bool:
        """Whether a listed row looks like the work of `sacctmgr show runawayjobs`.

        That sets the end to the latest other time, which is infinite for a throttled array.
        """
        latest = max(self.submit or 0, self.eligible or 0, self.start or 0)
        is_plain = self.state in (BaseState.COMPLETED, BaseState.FAILED) and not self.exit_code
        return is_plain and self.end in (latest, None)

    @property
    def lacks_end(self) -> bool:
        return self.is_open or self.may_have_false_end
