"""One thing that is wrong."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from slurmpack.errors import DecodeError
from slurmpack.reports.checks.queue_effects import Harm, Severity
from slurmpack.sources.record import Record


class Finding(NamedTuple):
    severity: Severity
    check: str
    source: str | None
    offset: int | None
    message: str
    details: Mapping[str, Any] = MappingProxyType({})
    """The message's facts, for programs."""

    def __str__(self) -> str:
        offset = None if self.offset is None else f"offset {self.offset}"
        return ": ".join(filter(None, (self.source, offset, self.severity, self.message)))

    def as_json(self) -> dict[str, Any]:
        entry = self._asdict()
        del entry["details"]
        return {**entry, **self.details}


def about(record: Record, severity: Severity, check: str, text: str, **details: Any) -> Finding:
    details = {"type": record.type, "release": record.release, **details}
    message = f"{record.type}: {text}"
    return Finding(severity, check, record.source, record.offset, message, details)


def about_harm(harm: Harm) -> Finding:
    subject = {"job_id": harm.job_id, "step": harm.step}
    return about(harm.record, harm.severity, harm.check, harm.text, **subject)


def damage(error: DecodeError, size: int | None = None) -> Finding:
    """Placed at the damaged record's start, which is what `spool filter --offset` takes."""
    start = error.offset if error.record_offset is None else error.record_offset
    parts = (error.type, error.field and f"field {error.field}", error.reason)
    message = ": ".join(filter(None, parts))
    if error.offset != start:
        message += f" (at offset {error.offset})"
    details = {"type": error.type, "release": error.release, "field": error.field, "size": size}
    return Finding("error", "damage", error.source, start, message, details)
