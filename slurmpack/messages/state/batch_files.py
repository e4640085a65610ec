"""What slurmctld keeps of a batch job in `hash.N/job.ID/`, to send to the node that runs it.

The folder alone names the job. For an array, ID is the array's, and all tasks share the files.
"""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.state import OLDEST_RELEASE
from slurmpack.wire import U32, Array, CStr, host, wire


@message("script", channel="state", since=OLDEST_RELEASE)
class SavedScript:
    """A job's batch script. The record's `step_id` names the job. write_data_to_file."""

    script: str = wire(CStr, secret=True)


@message("environment", channel="state", since=OLDEST_RELEASE)
class SavedEnvironment:
    """`NAME=value` texts. The record's `step_id` names the job. _write_data_array_to_file."""

    environment: list[str] = wire(Array(CStr, count=host(U32)), secret=True)
