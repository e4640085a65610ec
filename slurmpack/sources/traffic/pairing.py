"""Which request a reply answers, and what it means when none comes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from slurmpack.protocol.batches import ANSWER_TO, BATCHES
from slurmpack.protocol.dbd import HANDSHAKES
from slurmpack.protocol.replies import needs_reply
from slurmpack.sources.traffic.findings import Findings
from slurmpack.sources.traffic.frames import FileOffset, Frame
from slurmpack.sources.traffic.kinds import MessageKind
from slurmpack.wire.releases import Release, accepted_by
from slurmpack.wire.step_ids import StepId

_MOST_UNANSWERED = 256


@dataclass(slots=True)
class Request:
    kind: MessageKind
    client: str
    server: str
    place: FileOffset
    time: float | None
    step_id: StepId | None
    jobs: list[str] | None
    """The ids as the request gave them, where `step_id` doesn't say as much."""
    items: dict[int, Request] | None = None
    """The requests inside a batch, by their position in it."""

    def describe_in(self, extra: dict[str, Any], reply: Frame) -> None:
        extra["request_type"], extra["request_offset"] = self.kind.name, self.place[1]
        if self.jobs:
            extra["request_jobs"] = self.jobs
        if reply.time is not None and self.time is not None:
            if not reply.keys or reply.epoch_time is not None:
                extra["request_time"] = self.time
            # Epoch seconds in a float are good to about a microsecond.
            seconds = reply.time - self.time
            extra["reply_seconds"] = round(seconds * 1e6) / 1e6 if seconds > 0 else 0.0

    def __str__(self) -> str:
        return f"{self.client} > {self.server}: {self.kind.name} of release {self.kind.release}"


class Unanswered(list[Request]):
    """One connection's open requests. Replies come in their order."""

    is_doubtful = False
    """Whether a message may have gone unseen, so that order alone proves nothing."""

    def add(self, request: Request) -> None:
        # This many unanswered requests mean that the capture lacks the other direction.
        if len(self) >= _MOST_UNANSWERED:
            self.clear()
        self.append(request)

    def answered_by(self, reply: MessageKind, frame: Frame) -> Request | None:
        if self.is_doubtful and self:
            if (frame.time or 0) < (self[-1].time or 0):
                return None
            if len(self) > 1:
                self.clear()
        while self and self[0].server == frame.sender:
            request = self.pop(0)
            if reply.number not in BATCHES or reply.number == ANSWER_TO.get(request.kind.number):
                return request
        return None


def report_unanswered(request: Request, findings: Findings) -> None:
    if needs_reply(request.kind.name):
        text = f"{request} was closed without reply{_window_hint(request, findings)}"
        findings.remark("requests closed without reply", text, request.place)


def check_window(
    request: Request, answered: Release, error: str | None, findings: Findings
) -> None:
    """Learn the server's release from a reply, and say if it can't speak the client's."""
    asked = request.kind.release
    if asked is not answered and min(asked, answered) not in accepted_by(max(asked, answered)):
        text = f"{request} is outside the peer's window: it answered in {answered}"
    elif error == "SLURM_PROTOCOL_VERSION_ERROR":
        text = f"{request} is outside the peer's window: it answered {error}"
    elif error and request.kind.number in HANDSHAKES:
        text = f"{request} was refused with {error}{_window_hint(request, findings)}"
    else:
        findings.add_server(request.server, answered)
        return
    findings.remark("refused releases and handshakes", text, request.place)


def _window_hint(request: Request, findings: Findings) -> str:
    served = findings.servers.get(request.server)
    if not served or request.kind.release in accepted_by(served):
        return ""
    return f"; it is outside the window of {served}, the newest release seen from that peer"
