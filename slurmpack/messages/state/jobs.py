"""The jobs that slurmctld has saved."""

from __future__ import annotations

from slurmpack.messages import states
from slurmpack.messages.catalog import message
from slurmpack.messages.rpc.job_record import JobRecord
from slurmpack.messages.state import OLDEST_RELEASE


@message("job_state", channel="state", since=OLDEST_RELEASE, event_time="last_event_time")
class JobState(JobRecord):
    """A job that is pending or running, or ended within MinJobAge. job_mgr_dump_job_state."""

    @property
    def is_pending(self) -> bool:
        return self.job_state & states.JOB_STATE_BASE == states.BaseState.PENDING

    @property
    def has_ended(self) -> bool:
        return self.job_state & states.JOB_STATE_BASE >= states.BaseState.COMPLETED

    @property
    def last_event_time(self) -> int:
        """When it ended, or else started, or else was submitted. Never an estimate."""
        if self.is_pending:
            return self.details.submit_time if self.details else 0
        return self.end_time if self.has_ended else self.start_time
