"""Makes records of one connection's frames, and pairs replies with their requests."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from slurmpack import limits
from slurmpack.errors import DecodeError, LimitError, UnknownReleaseError
from slurmpack.protocol import dbd
from slurmpack.protocol.batches import BATCHES
from slurmpack.protocol.dbd import DBD_INIT, HANDSHAKES, PERSIST_RC
from slurmpack.protocol.frames import HEAD_BYTES, LENGTH_BYTES, unpack_head
from slurmpack.protocol.payloads import PERSIST_INITS
from slurmpack.protocol.rpc import Rpc, layout_of, named_in
from slurmpack.protocol.versions import VERSIONS, is_version
from slurmpack.sources.record import Record
from slurmpack.sources.traffic import signatures
from slurmpack.sources.traffic.batches import MOST_ITEMS, items_of
from slurmpack.sources.traffic.findings import Findings
from slurmpack.sources.traffic.frames import Frame
from slurmpack.sources.traffic.headers import KnownHeader
from slurmpack.sources.traffic.kinds import MessageKind, add_code, kind_of
from slurmpack.sources.traffic.pairing import Request, Unanswered, check_window, report_unanswered
from slurmpack.sources.traffic.persistent import ReleaseFinder
from slurmpack.sources.traffic.subjects import subject_of
from slurmpack.wire.releases import BY_PROTOCOL_VERSION, Release, as_release

Bounds = tuple[int, int, int]
"""Where in its frame a message starts, where its body does, and where it ends."""


class _TcpDirection(Protocol):
    start: int | None


class Recorder:
    __slots__ = (
        "_client_ids", "_finder", "_findings", "_is_request_new", "_serial", "_unanswered",
        "client", "tcp",
    )  # fmt: skip

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.client: str | None = None
        self.tcp: Mapping[str, _TcpDirection] | None = None
        """By sender. The capture's reader sets it if copies are to be left out."""
        self._is_request_new = False
        self._serial = 0
        self._client_ids: dict[str, int] = {}
        """The `uid` and `gid` of the handshake."""
        self._unanswered = Unanswered()
        self._finder: ReleaseFinder | None = None

    @property
    def is_persistent(self) -> bool:
        return self._finder is not None

    @property
    def has_open_ends(self) -> bool:
        """Whether `close` has anything to deliver or to report."""
        return bool(self._finder or self._unanswered)

    def name_of(self, head: bytearray) -> tuple[str | None, Release | None]:
        """The type and release of a frame of which only the start is at hand."""
        _, number = unpack_head(head)
        release = self._finder.release if self._finder else None
        if number in VERSIONS or not release or not signatures.is_head(head, 0, 1 << 32):
            return signatures.rpc_named(head) or (None, None)
        return kind_of(number, release).name, release

    def take(self, frame: Frame, header: KnownHeader | None = None) -> None:
        """`header` saves parsing that of an RPC."""
        findings = self._findings
        findings.frames += 1
        if not self._serial:
            self._serial = findings.connections = findings.connections + 1
        if header:
            extra: dict[str, Any] = {}
            if header.has_token:
                token = frame.data[len(header.fixed) : header.body_start - 1]
                findings.credentials.describe_munge(token, extra)
            elif header.credential:
                findings.credentials.describe(header.credential, extra)
            self._paired(frame, header.body_start, header.kind, extra)
        elif (number := unpack_head(frame.data)[1]) in VERSIONS:
            self._rpc(frame, LENGTH_BYTES, BY_PROTOCOL_VERSION.get(number))
        elif number in HANDSHAKES and not is_version(_version_in(frame), of_dbd=True):
            self._report(DecodeError("the handshake has no version of Slurm's"), frame, 0, 0)
            self.interrupt()
        elif number in PERSIST_INITS:
            self._rpc(frame, HEAD_BYTES)
        else:
            finder = self._persistent()
            if number == DBD_INIT:
                finder.settle(self._release_of(frame), frame)
            finder.take(frame, is_return_code=number == PERSIST_RC)

    def doubt_order(self) -> None:
        self._unanswered.is_doubtful = True

    def interrupt(self) -> None:
        """After a loss, the next reply may answer a request that we never saw."""
        if self._finder:
            self._finder.note_loss()
        else:
            self._unanswered.clear()

    def close(self, ended: list[str]) -> None:
        """`ended` has the endpoints that were seen to close."""
        if self._finder:
            self._finder.flush()
        for request in self._unanswered:
            if request.server in ended and not self._unanswered.is_doubtful:
                report_unanswered(request, self._findings)

    def _persistent(self) -> ReleaseFinder:
        if not self._finder:
            self._finder = ReleaseFinder(self._findings, self._typed, self._unanswered.clear)
        return self._finder

    def _release_of(self, frame: Frame) -> Release | None:
        version = _version_in(frame)
        try:
            return BY_PROTOCOL_VERSION.get(version) or as_release(version)
        except UnknownReleaseError as error:
            findings, (source, offset) = self._findings, frame.place(0)
            if named := findings.named_release:
                text = f"{frame.route}: {error}; read as {named}, so values may be wrong"
                findings.remark("messages of an unknown release", text, (source, offset))
            else:
                text = f"{frame.route}: {error}; skipped, unless --release names a layout to try"
                problem = DecodeError(text, source=source, offset=offset)
                findings.report_one_of("messages of an unknown release", problem)
            return named

    def _rpc(self, frame: Frame, start: int, release: Release | None = None) -> None:
        release = release or self._release_of(frame)
        if not release:
            if start == HEAD_BYTES:
                self._persistent().settle(None)
            self.interrupt()
            return
        try:
            rpc = layout_of(release).parse(frame.data, start)
        except DecodeError as error:
            error.type, error.release = named_in(frame.data, start) or (None, release)
            self._report(error, frame, 0, 0)
            self.interrupt()
            return
        kind = kind_of(rpc.number, release)
        if start == LENGTH_BYTES and rpc.version == release.protocol_version:
            self._findings.headers.learn(frame.data, rpc, kind)
        extra: dict[str, Any] = {"forward_to": rpc.forward.nodelist} if rpc.forward else {}
        if rpc.credential:
            self._findings.credentials.describe(rpc.credential, extra)
        answered = self._paired(frame, len(frame.data) - len(rpc.raw), kind, extra)
        if frame.sender != self.client and (rpc.node_replies or rpc.unopened):
            self._node_replies(frame, rpc, kind, answered)

    def _paired(
        self, frame: Frame, body_start: int, kind: MessageKind, extra: dict[str, Any]
    ) -> Request | None:
        """Records an RPC. If it is a reply, returns the request that it answers."""
        bounds = 0, body_start, len(frame.data)
        if self.client is None and not kind.is_reply:
            self.client = frame.sender
        if frame.sender == self.client:
            request, body = self._request(frame, bounds, kind, extra)
            self._unanswered.add(request)
            if kind.number in PERSIST_INITS:
                self._client_ids = _ids_in(extra)
                self._persistent().offer(kind.release, body.version if body else VERSIONS[-1])
            return None
        answered = self._unanswered.answered_by(kind, frame)
        self._reply(frame, bounds, kind, extra, answered)
        if answered:
            check_window(answered, kind.release, extra.get("error"), self._findings)
        return answered

    def _node_replies(
        self, frame: Frame, rpc: Rpc, kind: MessageKind, answered: Request | None
    ) -> None:
        for reply in rpc.node_replies:
            extra = {"in_batch": kind.name, "node": reply.node}
            if reply.error:
                add_code(extra, reply.error, kind)
            bounds = reply.start, reply.body_start, reply.body_start + len(reply.raw)
            self._reply(frame, bounds, kind_of(reply.number, kind.release), extra, answered)
        if not (unopened := rpc.unopened):
            return
        if unopened.error:
            unopened.error.type = unopened.type
            unopened.error.reason += "; it hides the replies of the nodes after it"
            self._report(unopened.error, frame, 0, 0)
        else:
            text = f"{frame.route}: skipped other nodes' replies, as {unopened.type} has no schema"
            self._findings.remark("aggregated replies left unopened", text, frame.place(0))

    def _typed(self, frame: Frame, release: Release) -> None:
        """A frame of a persistent connection: a type and a body."""
        data = frame.data
        kind, bounds = kind_of(unpack_head(data)[1], release), (0, HEAD_BYTES, len(data))
        if self.client is None:
            self.client = frame.receiver if kind.is_reply else frame.sender
        extra: dict[str, Any] = {}
        if kind.is_reply or (frame.sender != self.client and not kind.codec):
            answered = self._unanswered.answered_by(kind, frame)
            self._reply(frame, bounds, kind, extra, answered)
            if answered and answered.kind.number in HANDSHAKES:
                check_window(answered, release, extra.get("error"), self._findings)
            return
        request, body = self._request(frame, bounds, kind, extra)
        self._unanswered.add(request)
        if kind.number == DBD_INIT and body and body.auth_cred:
            self._findings.credentials.describe(body.auth_cred, extra)
            self._client_ids = _ids_in(extra)

    def _request(
        self, frame: Frame, bounds: Bounds, kind: MessageKind, extra: dict[str, Any], depth: int = 0
    ) -> tuple[Request, Any]:
        if self._client_ids:
            extra.update(self._client_ids)
        record = self._record(frame, bounds, kind, extra)
        body = record.body if record else None
        place = (record.source, record.offset) if record else frame.place(bounds[0])
        step_id, jobs = subject_of(kind, body)
        if record and kind.channel == "rpc" and step_id is not getattr(body, "step_id", None):
            record.step_id = step_id
        request = Request(kind, frame.sender, frame.receiver, place, frame.time, step_id, jobs)
        if kind.number in BATCHES:
            is_sound = body is not None
            request.items = {
                rank: self._request(frame, part, item, {"in_batch": kind.name}, depth + 1)[0]
                for rank, part, item in self._items(frame, bounds, kind, is_sound, depth)
            }
        return request, body

    def _reply(
        self,
        frame: Frame,
        bounds: Bounds,
        kind: MessageKind,
        extra: dict[str, Any],
        answered: Request | None,
        depth: int = 0,
    ) -> None:
        if record := self._record(frame, bounds, kind, extra):
            if answered:
                answered.describe_in(extra, frame)
                record.step_id = answered.step_id
            if kind.code_field and record.body and "return_code" not in extra:
                add_code(extra, getattr(record.body, kind.code_field), kind)
        if kind.number in BATCHES:
            is_sound = bool(record and record.body)
            asked = (answered.items if answered else None) or {}
            for rank, part, item in self._items(frame, bounds, kind, is_sound, depth):
                self._reply(frame, part, item, {"in_batch": kind.name}, asked.get(rank), depth + 1)

    def _items(
        self, frame: Frame, bounds: Bounds, batch: MessageKind, is_sound: bool, depth: int
    ) -> list[tuple[int, Bounds, MessageKind]]:
        start, body_start, end = bounds
        if depth and depth >= limits.NESTING.value:
            self._report(limits.NESTING.refusal(), frame, start, start)
            return []
        items = items_of(frame.data, body_start, end, batch.number, batch.release, is_sound)
        if len(items) > MOST_ITEMS:
            reason = f"only the first {MOST_ITEMS:,} messages of a batch are read"
            self._report(LimitError(reason), frame, start, items.pop().start)
        found = []
        for item in items:
            if item.body_start <= item.end:
                found.append((item.rank, item[2:], kind_of(item.number, batch.release)))
            else:
                reason = f"message {item.rank + 1} of the batch is too short to have a type"
                self._report(DecodeError(reason, type=batch.name), frame, start, item.start)
        return found

    def _record(
        self, frame: Frame, bounds: Bounds, kind: MessageKind, extra: dict[str, Any]
    ) -> Record | None:
        start, body_start, end = bounds
        raw, findings = frame.data[body_start:end], self._findings
        codec = kind.outline if findings.wants_outlines else kind.codec
        try:
            body = codec.decode(raw) if codec else None
        except DecodeError as error:
            error.raw = raw
            self._report(error, frame, start, body_start)
            if not kind.may_lack_body:
                return None
            body = None
        extra["connection"], extra["size"] = self._serial, end - start
        if frame.keys:
            frame.add_keys_to(extra)
        source, offset = frame.place(start) if start else frame.start
        # Calling the class would put the keywords into a dict first, and take twice as long.
        record = object.__new__(Record)
        Record.__init__(
            record,
            type=kind.name,
            channel=kind.channel,
            release=kind.release,
            source=source,
            offset=offset,
            time=frame.epoch_time if frame.keys else frame.time,
            body=body,
            raw=raw,
            type_number=kind.number,
            sender=frame.sender,
            receiver=frame.receiver,
            extra=extra,
        )
        if self.tcp and self._is_copy(record, frame, start):
            findings.copied_messages += 1
            return record
        findings.events.append(record)
        if findings.traced is not None:
            findings.traced.append((self, frame, record, start))
        return record

    def _is_copy(self, record: Record, frame: Frame, start: int) -> bool:
        assert self.tcp
        assert self._findings.copies
        sequence_number = (self.tcp[frame.sender].start or 0) + frame.position + start
        is_seen = self._findings.copies.has_seen(record, sequence_number % (1 << 32))
        if frame.sender == self.client:
            self._is_request_new = not is_seen
        # A request that counts keeps its reply.
        return is_seen and not self._is_request_new

    def _report(self, error: DecodeError, frame: Frame, start: int, origin: int) -> None:
        """The message is at `start` in the frame, and the error's offset counts from `origin`."""
        index = min(origin + (error.offset or 0), len(frame.data) - 1)
        error.source, error.offset = frame.place(index)
        error.record_offset = frame.place(start)[1]
        error.reason = f"{frame.route}: {error.reason}"
        self._findings.events.append(error)


def _version_in(frame: Frame) -> int:
    return dbd.version_in(frame.data, LENGTH_BYTES)


def _ids_in(extra: dict[str, Any]) -> dict[str, int]:
    return {key: extra[key] for key in ("uid", "gid") if key in extra}
