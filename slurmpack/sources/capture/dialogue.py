"""One connection's frames as records: their release, and which reply answers which request."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from slurmpack.errors import DecodeError, UnknownReleaseError, UnreadableInputError
from slurmpack.sources.capture import signatures
from slurmpack.sources.capture.batches import items_of
from slurmpack.sources.capture.findings import Findings, Place
from slurmpack.sources.capture.frames import Frame
from slurmpack.sources.capture.guessing import narrowed, span_text
from slurmpack.sources.capture.records import Kind, add_code, kind_of, placed, step_named_by
from slurmpack.sources.capture.rpc import describe_credential, parser_for
from slurmpack.sources.capture.signatures import (
    BATCHES,
    DBD_INIT,
    HEAD_BYTES,
    PERSIST_INITS,
    PERSIST_RC,
    VERSIONS,
)
from slurmpack.sources.record import Record
from slurmpack.wire.releases import (
    BY_PROTOCOL_VERSION,
    RELEASES,
    Release,
    accepted_by,
    as_release,
)
from slurmpack.wire.step_ids import StepId

_MOST_UNANSWERED = 256
_MOST_HELD_FRAMES = 200
_MOST_HELD_BYTES = 1 << 22
# In some release, or between some two programs, these get no reply.
_ONE_WAY = (
    "DBD_FINI", "MESSAGE_", "SRUN_", "RESPONSE_", "REQUEST_PERSIST_INIT_TLS", "REQUEST_SHUTDOWN",
    "REQUEST_RECONFIGURE", "REQUEST_REBOOT_NODES",
)  # fmt: skip


@dataclass(slots=True)
class _Request:
    side: int
    kind: Kind
    place: Place
    time: float | None
    step_id: StepId | None
    items: dict[int, _Request] | None = None
    """Those of a batch, by rank."""


class Dialogue:
    __slots__ = (
        "_candidates", "_findings", "_held", "_held_bytes", "_is_refused", "_release",
        "_serial", "_uid", "_unanswered", "client", "endpoints", "is_encrypted", "is_persistent",
    )  # fmt: skip

    def __init__(self, endpoints: tuple[str, str], findings: Findings) -> None:
        self.endpoints, self._findings = endpoints, findings
        self.client: int | None = None
        self.is_persistent = self.is_encrypted = self._is_refused = False
        self._serial = 0
        self._uid: int | None = None
        self._unanswered: list[_Request] = []
        self._release: Release | None = None
        """Of the frames that carry none."""
        self._candidates: tuple[Release, ...] = RELEASES
        """Empty once the release is certain."""
        self._held: list[tuple[int, Frame] | None] = []
        """Frames that wait for the release to be clear, and None for a loss between them."""
        self._held_bytes = 0

    def route(self, side: int) -> str:
        return f"{self.endpoints[side]} > {self.endpoints[1 - side]}"

    def name_of(self, head: bytearray) -> tuple[str | None, Release | None]:
        """The type and release of a frame of which only the start is at hand."""
        _, number = signatures.unpack_head(head)
        if number in VERSIONS or not self._release or not signatures.is_head(head, 0, 1 << 32):
            return signatures.rpc_named(head) or (None, None)
        return kind_of(number, self._release).name, self._release

    def take(self, side: int, frame: Frame) -> None:
        self._findings.frames += 1
        if not self._serial:
            self._serial = self._findings.connections = self._findings.connections + 1
        number = frame.data[4] << 8 | frame.data[5]
        if number in VERSIONS:
            self._rpc(side, frame, 4)
            return
        self.is_persistent = True
        if number in PERSIST_INITS:
            self._rpc(side, frame, HEAD_BYTES)
        elif number == DBD_INIT and (release := self._release_at(side, frame, HEAD_BYTES + 2)):
            self._release, self._candidates = release, ()
            self._typed(side, frame, release)
        elif not self._candidates:
            if self._release:
                self._typed(side, frame, self._release)
        elif not self._ends_handshake(side, frame, number):
            self._guess(side, frame)

    def interrupt(self) -> None:
        """After a loss, the next reply may answer a request that we never saw."""
        if self._held:
            self._held.append(None)
        else:
            self._unanswered.clear()

    def close(self, ended: list[bool]) -> None:
        if self._held:
            self.release_held()
        for request in self._unanswered:
            side, kind = request.side, request.kind
            if ended[1 - side] and not kind.name.startswith(_ONE_WAY):
                text = f"{self.route(side)}: {kind.name} ({kind.release}) was closed without reply"
                served = self._findings.servers.get(self.endpoints[1 - side])
                if served and kind.release not in accepted_by(served):
                    text += (
                        f"; its release is outside the window of {served}, which that peer speaks"
                    )
                self._findings.remark("requests closed without reply", text, request.place)

    def release_held(self) -> None:
        held, self._held, self._held_bytes = self._held, [], 0
        self._findings.undecided.pop(self, None)
        for entry in held:
            if entry:
                self._read_as_guessed(*entry)
            else:
                self.interrupt()

    def _release_at(self, side: int, frame: Frame, position: int) -> Release | None:
        version = int.from_bytes(frame.data[position : position + 2], "big")
        try:
            return BY_PROTOCOL_VERSION.get(version) or as_release(version)
        except UnknownReleaseError as error:
            named = self._findings.named_release
            outcome = f"read as {named}, so values may be wrong" if named else "skipped"
            text = f"{self.route(side)}: {error}; {outcome}"
            self._findings.remark("messages of an unknown release", text, frame.place(0))
            self._release, self._candidates = named, ()
            return named

    def _rpc(self, side: int, frame: Frame, start: int) -> None:
        if not (release := self._release_at(side, frame, start)):
            return
        try:
            rpc = parser_for(release).parse(frame.data, start)
        except DecodeError as error:
            error.type, error.release = signatures.rpc_named(frame.data, start) or (None, release)
            self._findings.events.append(placed(error, frame, 0, 0, self.route(side)))
            self.interrupt()
            return
        kind = kind_of(rpc.number, release)
        if self.client is None and not kind.is_reply:
            self.client = side
        is_reply = side != self.client
        request = self._request_for(side, kind) if is_reply else None
        span = 0, rpc.body_start, len(frame.data)
        record = self._record(side, frame, span, kind, rpc.extra, is_reply, request)
        if not is_reply:
            self._await(self._as_request(side, frame, 0, kind, record))
            if kind.number in PERSIST_INITS:
                self._open(kind, record)
        elif request:
            self._check_window(request, kind, record)
        for reply in rpc.replies:
            extra = {"in_batch": kind.name, "node": reply.node}
            if reply.error:
                add_code(extra, reply.error, release)
            span = reply.start, reply.body_start, reply.end
            self._record(side, frame, span, kind_of(reply.number, release), extra, True, request)
        if rpc.blocked_by:
            text = f"other nodes' replies were skipped, as {rpc.blocked_by} has no schema"
            kind_text = "aggregated replies that were not opened"
            self._findings.remark(kind_text, f"{self.route(side)}: {text}", frame.place(0))

    def _open(self, kind: Kind, record: Record | None) -> None:
        self.is_persistent, self.is_encrypted = True, kind.name.endswith("_TLS")
        self._uid = record.extra.get("uid") if record and record.extra else None
        newest = record.body.version if record and record.body else 1 << 16
        self._release = None
        self._candidates = tuple(
            r for r in RELEASES if r >= kind.release and r.protocol_version <= newest
        ) or (kind.release,)

    def _ends_handshake(self, side: int, frame: Frame, number: int) -> bool:
        """The answer to a handshake ends with the version that both sides speak from then on."""
        if number != PERSIST_RC or not self._unanswered:
            return False
        request = self._unanswered[0].kind
        if request.number not in PERSIST_INITS:
            return False
        agreed = BY_PROTOCOL_VERSION.get(int.from_bytes(frame.data[-2:], "big"))
        choices = (*filter(None, [agreed]), request.release, *RELEASES[::-1])
        release = narrowed(choices, frame.data).releases[0]
        if agreed:
            self._release, self._candidates = agreed, ()
        self._typed(side, frame, release)
        return True

    def _guess(self, side: int, frame: Frame) -> None:
        if named := self._findings.named_release:
            self._release, self._candidates = named, ()
            self._typed(side, frame, named)
        elif self._release:
            self._read_as_guessed(side, frame)
        else:
            self._candidates = narrowed(self._candidates, frame.data).releases
            self._held.append((side, frame))
            self._held_bytes += len(frame.data)
            self._findings.undecided[self] = None
            is_full = len(self._held) >= _MOST_HELD_FRAMES or self._held_bytes > _MOST_HELD_BYTES
            if is_full or len(self._candidates) == 1:
                self.release_held()

    def _read_as_guessed(self, side: int, frame: Frame) -> None:
        self._candidates, agree = narrowed(self._candidates, frame.data)
        source, offset = place = frame.place(0)
        text = (
            f"{self.route(side)}: the handshake is not in the capture, and the messages fit "
            f"{span_text(self._candidates)}"
        )
        if not agree:
            if not self._is_refused:
                self._is_refused = True
                advice = "which read different values; name the release with --release"
                error = UnreadableInputError(f"{source}: offset {offset}: {text}, {advice}")
                self._findings.events.append(error)
            self.interrupt()
            return
        if not self._release or self._release not in self._candidates:
            seen = set(self._findings.servers.values()).intersection(self._candidates)
            self._release = max(seen or self._candidates)
            text += f"; read as {self._release}" + " (--release overrides)" * (
                len(self._candidates) > 1
            )
            self._findings.remark("inferred releases", text, place)
        self._typed(side, frame, self._release)

    def _typed(self, side: int, frame: Frame, release: Release) -> None:
        data = frame.data
        kind = kind_of(data[4] << 8 | data[5], release)
        is_reply = kind.is_reply
        if self.client is None:
            self.client = 1 - side if is_reply else side
        request = self._request_for(side, kind) if is_reply else None
        span = 0, HEAD_BYTES, len(data)
        record = self._record(side, frame, span, kind, {}, is_reply, request)
        if kind.number == DBD_INIT and record and record.body.auth_cred:
            describe_credential(record.body.auth_cred, record.extra)
            self._uid = record.extra.get("uid")
        items = None
        if kind.number in BATCHES:
            items = self._batch(side, frame, kind, record is not None, request)
        if not is_reply:
            self._await(self._as_request(side, frame, 0, kind, record, items))
        elif request and request.kind.number in (DBD_INIT, *PERSIST_INITS):
            self._check_window(request, kind, record)

    def _batch(
        self, side: int, frame: Frame, batch: Kind, is_sound: bool, request: _Request | None
    ) -> dict[int, _Request]:
        data, release, is_reply = frame.data, batch.release, batch.is_reply
        asked, requests = (request and request.items) or {}, {}
        for item in items_of(data, HEAD_BYTES, len(data), batch.number, release, is_sound):
            kind, extra = kind_of(item.number, release), {"in_batch": batch.name}
            span, answered = item[2:], asked.get(item.rank)
            record = self._record(side, frame, span, kind, extra, is_reply, answered)
            if not is_reply:
                requests[item.rank] = self._as_request(side, frame, item.start, kind, record)
        return requests

    def _record(
        self,
        side: int,
        frame: Frame,
        span: tuple[int, int, int],
        kind: Kind,
        details: dict[str, Any],
        is_reply: bool,
        request: _Request | None,
    ) -> Record | None:
        start, body_start, end = span
        raw, time = frame.data[body_start:end], frame.time
        try:
            body = kind.codec.decode(raw) if kind.codec else None
        except DecodeError as error:
            error.raw = raw
            self._findings.events.append(placed(error, frame, start, body_start, self.route(side)))
            return None
        extra, step_id = {"connection": self._serial, "size": end - start, **details}, None
        if self._uid is not None and not is_reply:
            extra["uid"] = self._uid
        if request:
            extra["request_type"], extra["request_offset"] = request.kind.name, request.place[1]
            if time is not None and request.time is not None:
                extra["request_time"] = request.time
                extra["reply_seconds"] = max(0.0, round(time - request.time, 9))
            step_id = request.step_id
        if is_reply and kind.code_field and "return_code" not in extra:
            add_code(extra, getattr(body, kind.code_field), kind.release)
        source, offset = frame.place(start)
        record = Record(
            type=kind.name,
            channel=kind.channel,
            release=kind.release,
            source=source,
            offset=offset,
            time=time,
            body=body,
            raw=raw,
            type_number=kind.number,
            sender=self.endpoints[side],
            receiver=self.endpoints[1 - side],
            step_id=step_id,
            extra=extra,
        )
        self._findings.events.append(record)
        return record

    def _as_request(
        self,
        side: int,
        frame: Frame,
        start: int,
        kind: Kind,
        record: Record | None,
        items: dict[int, _Request] | None = None,
    ) -> _Request:
        if not record:
            return _Request(side, kind, frame.place(start), frame.time, None, items)
        step_id = step_named_by(kind, record.body)
        return _Request(side, kind, (record.source, record.offset), frame.time, step_id, items)

    def _await(self, request: _Request) -> None:
        self._unanswered.append(request)
        if len(self._unanswered) > _MOST_UNANSWERED:
            self._unanswered.clear()

    def _request_for(self, side: int, reply: Kind) -> _Request | None:
        """Replies come in order. A batch's number is one more than that of its request."""
        while self._unanswered and self._unanswered[0].side != side:
            request = self._unanswered.pop(0)
            if reply.number not in BATCHES or reply.number == request.kind.number + 1:
                return request
        return None

    def _check_window(self, request: _Request, reply: Kind, record: Record | None) -> None:
        asked, answered = request.kind.release, reply.release
        server = self.endpoints[1 - request.side]
        if self._findings.servers.get(server) is not answered:
            self._findings.add_server(server, answered)
        is_refused = record and record.extra and record.extra.get("error") == _VERSION_ERROR
        if is_refused or (
            asked is not answered and min(asked, answered) not in accepted_by(max(asked, answered))
        ):
            text = (
                f"{self.route(request.side)}: {request.kind.name} of release {asked} is outside "
                "the peer's window" + f" (it answered in {answered})" * (asked is not answered)
            )
            self._findings.remark("requests outside the peer's window", text, request.place)


_VERSION_ERROR = "SLURM_PROTOCOL_VERSION_ERROR"
