"""The words for states and SLUIDs, which a selection reads and a report prints."""

from __future__ import annotations

from slurmpack.messages.states import JOB_REQUEUE, JOB_RESIZING, JOB_REVOKED, JobState

_SHORT_STATES = "PD R S CD CA F TO NF PR BF DL OOM".split()  # noqa: SIM905
STATES = {
    JOB_RESIZING: ("RESIZING", "RS"),
    JOB_REQUEUE: ("REQUEUED", "RQ"),
    JOB_REVOKED: ("REVOKED", "RV"),
    **{
        int(state): (state.name, short)
        for state, short in zip(JobState, _SHORT_STATES, strict=True)
    },
}
"""The states that slurmdbd stores, each with its name and its abbreviation."""
_BASE32 = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


def sluid(number: int) -> str:
    return "s" + "".join(_BASE32[number >> shift & 31] for shift in range(60, -1, -5))
