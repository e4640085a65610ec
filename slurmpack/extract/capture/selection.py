"""Decides which frames stay. A request and its reply stay or go together."""

from __future__ import annotations

from collections.abc import Callable

from slurmpack.extract import omissions
from slurmpack.extract.capture.messages import Builder, Message
from slurmpack.extract.capture.streams import Connection, Stream
from slurmpack.protocol.batches import BATCHES
from slurmpack.protocol.dbd import HANDSHAKES
from slurmpack.protocol.replies import is_reply
from slurmpack.protocol.versions import VERSIONS
from slurmpack.sources.filters import Filters

END = 1 << 62
"""A position beyond that of any frame."""
_MOST_ASKED = 256

WriteLate = Callable[[Stream, Message, bytes, list[str] | None], bool]
"""Writes a frame whose own packets have gone, with its comments, and says whether it could."""


class Selection:
    write_late: WriteLate

    def __init__(self, filters: Filters, builder: Builder, left_out: omissions.Omissions) -> None:
        self._filters, self._builder, self._left_out = filters, builder, left_out
        self.is_filtering = filters.leaves_out
        self.written = 0

    def take(self, connection: Connection, message: Message) -> None:
        stream, first = connection.stream_of(message), message.first
        connection.has_slurm = True
        stream.framed = message.frame.position + len(message.frame.data)
        connection.is_persistent |= message.number not in VERSIONS
        if self.is_filtering:
            message.selected = {r.offset for r in message.records if self._filters.accepts(r)}
        answered = (first.extra or {}).get("request_offset")
        if answered is None and not is_reply(first.type):
            if len(connection.asked) >= _MOST_ASKED:
                del connection.asked[next(iter(connection.asked))]
            connection.asked[first.offset] = message
            stream.waiting.append(message)
            return
        self.settle_before(stream, END)
        if answered is not None and (request := _asked(connection, answered)):
            self._take_reply(stream, message, request)
        else:
            self._keep_if_selected(stream, message)

    def take_as_it_is(self, connection: Connection, message: Message) -> None:
        """For packets that are copied, and need only their comments."""
        start, comments = message.frame.position, self._builder.comments_on(message)
        end = start + len(message.frame.data)
        if comments and not connection.stream_of(message).keep(start, end, b"", comments):
            self._left_out[omissions.LATE_COMMENT] += len(comments)
        self.written += len(message.records)

    def settle_before(self, stream: Stream, position: int) -> None:
        """The requests that start before this position can wait no longer."""
        while stream.waiting and stream.waiting[0].frame.position < position:
            self._keep_if_selected(stream, stream.waiting.pop(0))

    def _take_reply(self, stream: Stream, reply: Message, request: Message) -> None:
        is_persistent, asker = stream.connection.is_persistent, stream.connection.stream_of(request)
        if reply.selected:
            passed = (record for record in reply.records if record.offset in reply.selected)
            request.selected.update(record.request_offset or 0 for record in passed)
        while request.is_kept is None:
            earlier = asker.waiting.pop(0)
            if earlier is request or not is_persistent:
                self._keep_if_selected(asker, earlier)
            else:
                # Order alone pairs replies here, so the next one would seem to answer this.
                earlier.is_kept = False
                is_selected = bool(earlier.selected) or not self.is_filtering
                self._left_out[omissions.UNANSWERED] += is_selected
        if not request.is_kept:
            if not (self.is_filtering and is_persistent):
                self._keep_if_selected(stream, reply)
        elif is_persistent or reply.first.type not in self._filters.excluded_types:
            if reply.number in BATCHES:
                kept = {item.offset for item in request.inner}
                reply.inner = [item for item in reply.inner if item.request_offset in kept]
            self._keep(stream, reply, is_wanted=not _is_handshake(request))
        if request.is_kept and not reply.is_kept:
            stream.framed = -1

    def _keep_if_selected(self, stream: Stream, message: Message) -> None:
        is_wanted = not self.is_filtering or self._cut_down(message)
        message.is_kept = False
        if is_wanted or _is_handshake(message):
            self._keep(stream, message, is_wanted)

    def _cut_down(self, message: Message) -> bool:
        """Whether it stays. A batch keeps the items that pass, or all if only it passes itself."""
        excluded, record = self._filters.excluded_types, message.record
        passes = bool(record and record.offset in message.selected and record.type not in excluded)
        allowed = [item for item in message.inner if item.type not in excluded]
        items = [item for item in allowed if item.offset in message.selected]
        if message.number in BATCHES and message.inner:
            if not allowed:
                return False
            message.inner = items or allowed
        return passes or bool(items)

    def _keep(self, stream: Stream, message: Message, is_wanted: bool) -> None:
        if (data := self._builder.frame_of(message)) is None:
            return
        connection, start = stream.connection, message.frame.position
        comments, count = self._builder.comments_on(message), len(message.records)
        is_in_time = stream.keep(start, start + len(message.frame.data), data, comments)
        connection.is_wanted |= is_wanted
        message.is_kept = is_in_time or self.write_late(stream, message, data, comments)
        if not message.is_kept:
            self._left_out[omissions.UNFIT] += count
        elif connection.is_wanted:
            self.written += count + connection.uncounted
            connection.uncounted = 0
        else:
            connection.uncounted += count


def _asked(connection: Connection, offset: int) -> Message | None:
    """The request at that offset. A damaged batch is known by its first item's instead."""
    if offset not in connection.asked:
        later = (at for at, each in connection.asked.items() if not each.record and at > offset)
        offset = next(later, offset)
    return connection.asked.pop(offset, None)


def _is_handshake(message: Message) -> bool:
    return bool(message.record and message.record.type_number in HANDSHAKES)
