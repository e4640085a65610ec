"""The words for states, reasons and SLUIDs, which a selection reads and a report prints."""

from __future__ import annotations

from slurmpack.messages.numbers import all_names, names_by_number
from slurmpack.messages.states import JOB_REASON, JOB_REQUEUE, JOB_RESIZING, JOB_REVOKED, BaseState
from slurmpack.wire.releases import Release

_SHORT_STATES = "PD R S CD CA F TO NF PR BF DL OOM".split()  # noqa: SIM905
STATES = {
    JOB_RESIZING: ("RESIZING", "RS"),
    JOB_REQUEUE: ("REQUEUED", "RQ"),
    JOB_REVOKED: ("REVOKED", "RV"),
    **{
        int(state): (state.name, short)
        for state, short in zip(BaseState, _SHORT_STATES, strict=True)
    },
}
"""The states that slurmdbd stores, each with its name and its abbreviation."""
_BASE32 = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


def sluid(number: int) -> str:
    return "s" + "".join(_BASE32[number >> shift & 31] for shift in range(60, -1, -5))


def reason(number: int, release: Release) -> str:
    return JOB_REASON.spell(number, release)


def reason_number(name: str, release: Release) -> int | None:
    reasons = names_by_number("job_reasons", release)
    return next((number for number, known in reasons.items() if known == name), None)


def reason_names(release: Release | None = None) -> list[str]:
    """The names of the job reasons in one release, or in all releases."""
    if release:
        return list(names_by_number("job_reasons", release).values())
    return sorted(all_names("job_reasons"))


def sluid_number(text: str) -> int | None:
    """The inverse of `sluid`, in any letter case. None if it spells no number."""
    digits = [_BASE32.find(letter) for letter in text[1:].upper()]
    number = sum(digit << 5 * place for place, digit in enumerate(reversed(digits)))
    return None if -1 in digits or number >> 64 else number
