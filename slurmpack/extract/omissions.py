"""Counts what an extract leaves out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from slurmpack.sources.record import Note
from slurmpack.terminal import counted

SECRET = "script, environment or credential field"
UNDECLARED = "field", "of unknown meaning"
NO_SCHEMA = "undecoded message", "except for the type"
NODE_REPLIES = "list", "of nodes' replies that could not be read"
DAMAGE = "damaged part"
OTHER_PACKET = "packet", "of other traffic"
METADATA = "capture header", "with any interface names, comments and link addresses"
UNANSWERED = "request", "whose reply was lost, since the next reply would seem to answer it"
LATE_COMMENT = "comment", "on messages that could be read only long after their packets"
UNFIT = "message", "that could not be rewritten"
OTHER_JOB = "description", "of other jobs in listings"
OTHER_USER = "message", "about jobs of other or unknown users"
UNTRIMMED = "message", "that may describe other jobs and could not be trimmed"

Omission = str | tuple[str, str]
"""A noun, or a noun and the words after it."""


class Omissions(Counter[Omission]):
    def notes(self) -> Iterator[Note]:
        if parts := [_phrase(what, count) for what, count in self.items() if count]:
            yield Note(f"left out {'; '.join(parts)}")


def _phrase(what: Omission, count: int) -> str:
    return counted(count, what) if isinstance(what, str) else f"{counted(count, what[0])} {what[1]}"
