"""A frame with its records, and how it gets its new bytes and its comments."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from slurmpack.errors import EncodeError
from slurmpack.extract import omissions
from slurmpack.extract.bodies import Anonymizer
from slurmpack.extract.other_jobs import OtherJobs
from slurmpack.output.summaries import summarise
from slurmpack.protocol import batches, rpc
from slurmpack.protocol.batches import BATCHES, CODE_BYTES
from slurmpack.protocol.frames import HEAD_BYTES, LENGTH_BYTES, framed, unpack_head
from slurmpack.protocol.payloads import PERSIST_INITS, TYPE_BYTES, Payload, typed
from slurmpack.protocol.versions import VERSIONS
from slurmpack.sources.record import Record
from slurmpack.sources.traffic.frames import Frame
from slurmpack.terminal import printable
from slurmpack.wire.meanings import M

_MOST_HEADERS = 4096
# What a summary may still say of an anonymized record, beside its body.
_SAFE_KEYS = ("request_type", "reply_seconds", "return_code", "error", "in_batch", "auth")


class Message:
    __slots__ = ("comments", "frame", "inner", "is_kept", "number", "record", "selected")

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.number: int = unpack_head(frame.data)[1]
        """A type number, or else an RPC's version."""
        self.record: Record | None = None
        """None where it is damaged, and only the messages inside it could be read."""
        self.inner: list[Record] = []
        """A batch's items, or the replies of other nodes. In the end, only those that stay."""
        self.selected: set[int] = set()
        """The offsets of those of its records that pass the filters, or whose replies do."""
        self.comments: list[str] | None = None
        self.is_kept: bool | None = None
        """None until that is decided."""

    @property
    def first(self) -> Record:
        return self.record or self.inner[0]

    @property
    def records(self) -> list[Record]:
        return [self.record, *self.inner] if self.record else self.inner


class Builder:
    def __init__(
        self,
        other_jobs: OtherJobs,
        anonymizer: Anonymizer | None,
        left_out: omissions.Omissions,
        annotates: bool,
    ) -> None:
        self._other_jobs = other_jobs
        self._anonymizer, self._left_out, self._annotates = anonymizer, left_out, annotates
        self._headers: dict[tuple[object, ...], tuple[bytes, bytes]] = {}

    def frame_of(self, message: Message) -> bytes | None:
        """None if it can't be kept."""
        number, record, anonymizer = message.number, message.record, self._anonymizer
        if number in BATCHES:
            return self._batch(message)
        if not record:
            return None
        header_end = len(message.frame.data) - len(record.raw)
        bodies = [each.raw for each in message.records]
        if not all(map(self._other_jobs.trim, message.records)):
            return None
        if not anonymizer and bodies == [each.raw for each in message.records]:
            return message.frame.data
        if anonymizer and not anonymizer.rewrite(record):
            return None
        if number not in VERSIONS and number not in PERSIST_INITS:
            return framed(typed(number, record.raw))
        try:
            if not anonymizer:
                return _with_new_bodies(message, record)
            before, after = self._header(message, record, header_end, anonymizer)
        except EncodeError:
            self._left_out[omissions.UNFIT] += 1
            return None
        return framed(before + len(record.raw).to_bytes(LENGTH_BYTES, "big") + after + record.raw)

    def comments_on(self, message: Message) -> list[str] | None:
        if not self._annotates:
            return None
        shown = message.records
        if self._anonymizer:
            shown = [_with_safe_keys(record, self._anonymizer) for record in shown]
        return [printable(f"{record.type} {summarise(record)}".rstrip()) for record in shown]

    def _batch(self, message: Message) -> bytes | None:
        record, release, count = message.record, message.first.release, len(message.inner)
        if self._anonymizer:
            message.inner = list(filter(self._anonymizer.rewrite, message.inner))
        elif record and record.body and count == len(record.body.my_list or ()):
            return message.frame.data
        if count and not message.inner:
            return None
        code = record.raw[-CODE_BYTES:] if record else bytes(CODE_BYTES)
        items = [Payload(release, item.type_number or 0, item.raw) for item in message.inner]
        batch = Payload(release, message.number, batches.packed(message.number, items, code))
        if record and self._annotates:
            record.raw, record.body = batch.raw, batch.attempt()
        return framed(batch.build())

    def _header(
        self, message: Message, record: Record, end: int, anonymizer: Anonymizer
    ) -> tuple[bytes, bytes]:
        """An RPC's new header: what is before the length of its body, and what is after."""
        data, extra, layout = message.frame.data, record.extra or {}, rpc.layout_of(record.release)
        start = LENGTH_BYTES if message.number in VERSIONS else HEAD_BYTES
        length_at = start + layout.type_at + TYPE_BYTES
        token, uid, gid = extra.get("credential"), extra.get("uid"), extra.get("gid")
        # Most headers differ only in their token, which ends MUNGE's credential.
        ends_in_token = bool(token) and extra["auth"] == "munge"
        rest_end = end - ends_in_token * (LENGTH_BYTES + len(token or b"") + 1)
        key = data[LENGTH_BYTES:length_at], data[length_at + LENGTH_BYTES : rest_end], uid, gid
        if token and uid is not None:
            extra["auth"] = "none"
        if known := self._headers.get(key):
            self._left_out[omissions.SECRET] += ends_in_token
            return known
        whole = layout.parse(data, start)
        is_usual = not (whole.unopened or whole.node_replies or whole.forward)
        if whole.unopened:
            self._left_out[omissions.NODE_REPLIES] += 1
            whole.unopened = None
        if token and uid is not None:
            # The sender is known, and would be lost with the token.
            self._left_out[omissions.SECRET] += 1
            whole.credential = rpc.none_credential(record.release, uid, gid or 0)
        for part in filter(None, (whole.credential, whole.origin, whole.forward)):
            anonymizer.clean(part)
        if whole.node_replies:
            whole.node_replies = list(_node_replies(whole, message, anonymizer))
        whole.raw = b""
        built = data[:start] + layout.build(whole)
        header = built[LENGTH_BYTES:length_at], built[length_at + LENGTH_BYTES :]
        if is_usual and (ends_in_token or not token) and len(self._headers) < _MOST_HEADERS:
            self._headers[key] = header
        return header


def _with_new_bodies(message: Message, record: Record) -> bytes:
    """An RPC's frame, with its header as it was."""
    whole = rpc.layout_of(record.release).parse(message.frame.data, LENGTH_BYTES)
    replies = zip(whole.node_replies, message.inner, strict=True)
    whole.node_replies = [reply._replace(raw=each.raw) for reply, each in replies]
    whole.raw = record.raw
    return whole.frame()


def _node_replies(
    whole: rpc.Rpc, message: Message, anonymizer: Anonymizer
) -> Iterator[rpc.NodeReply]:
    hosts = anonymizer.texts.by_meaning[M.hosts]
    records, message.inner = message.inner, []
    for reply, record in zip(whole.node_replies, records, strict=True):
        if anonymizer.rewrite(record):
            message.inner.append(record)
            yield reply._replace(node=reply.node and hosts(reply.node), raw=record.raw)


def _with_safe_keys(record: Record, anonymizer: Anonymizer) -> Record:
    texts, extra = anonymizer.texts, record.extra or {}
    safe = {key: extra[key] for key in _SAFE_KEYS if key in extra}
    if record.node:
        safe["node"] = texts.by_meaning[M.hosts](record.node)
    if record.uid is not None:
        safe["uid"] = texts.number(M.uid, record.uid)
    if record.request_jobs:
        safe["request_jobs"] = list(map(texts.by_meaning[M.job_id], record.request_jobs))
    return replace(record, source="", sender=None, receiver=None, extra=safe)
