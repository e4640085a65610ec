"""Decides which frames stay. A request and its reply stay or go together."""

from __future__ import annotations

from collections.abc import Callable

from slurmpack.extract import omissions
from slurmpack.extract.capture.messages import Builder, Message
from slurmpack.extract.capture.streams import Connection, Stream
from slurmpack.extract.other_jobs import OtherJobs
from slurmpack.protocol.batches import BATCHES
from slurmpack.protocol.dbd import HANDSHAKES
from slurmpack.protocol.replies import is_reply
from slurmpack.protocol.versions import VERSIONS
from slurmpack.sources.filters import Filters
from slurmpack.sources.traffic.new_jobs import name_by_reply

END = 1 << 62
"""A position beyond that of any frame."""
_MOST_ASKED = 256

WriteLate = Callable[[Stream, Message, bytes, list[str] | None], bool]
"""Writes a frame whose own packets have gone, with its comments, and says whether it could."""


class Selection:
    write_late: WriteLate

    def __init__(
        self,
        filters: Filters,
        other_jobs: OtherJobs,
        builder: Builder,
        left_out: omissions.Omissions,
    ) -> None:
        self._other_jobs = other_jobs
        self._filters, self._builder, self._left_out = filters, builder, left_out
        self.is_filtering = filters.leaves_out
        self.written = 0

    def take(self, connection: Connection, message: Message) -> None:
        stream, request = connection.stream_of(message), _paired(connection, message)
        connection.has_slurm = True
        connection.is_persistent |= message.number not in VERSIONS
        stream.framed = message.frame.position + len(message.frame.data)
        if self.is_filtering:
            message.selected = {r.offset for r in message.records if self._filters.accepts(r)}
            for record in message.records:
                self._other_jobs.learn_owners(record)
        if request is message:
            stream.waiting.append(message)
            return
        self.settle_before(stream, END)
        if request:
            self._take_reply(stream, message, request)
        else:
            self._keep_if_selected(stream, message)

    def take_as_it_is(self, connection: Connection, message: Message) -> None:
        """For packets that are copied, and need only their comments."""
        request = _paired(connection, message)
        if request and request.comments and request.first.step_id:
            # The reply may have named its job.
            request.comments[:] = self._builder.comments_on(request) or ()
        comments = message.comments = self._builder.comments_on(message)
        start, stream = message.frame.position, connection.stream_of(message)
        if comments and not stream.keep(start, start + len(message.frame.data), b"", comments):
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
            is_others = self._other_jobs.is_another_users(request.first)
            if not (is_others or (self.is_filtering and is_persistent)):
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
        """Whether it stays. A batch keeps the items that pass, or else all of the wanted jobs."""
        excluded, record = self._filters.excluded_types, message.record
        passes = bool(record and record.offset in message.selected and record.type not in excluded)
        allowed = [item for item in message.inner if item.type not in excluded]
        items = [item for item in allowed if item.offset in message.selected]
        if not (passes or items):
            return False
        other_jobs = self._other_jobs
        if message.number in BATCHES and message.inner:
            message.inner = list(filter(other_jobs.allows_in_batch, items or allowed))
            others = sum(map(other_jobs.is_another_users, items))
            self._left_out[omissions.OTHER_USER] += others
            return bool(message.inner)
        is_others = other_jobs.is_another_users(message.first)
        self._left_out[omissions.OTHER_USER] += is_others
        return not is_others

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


def _paired(connection: Connection, message: Message) -> Message | None:
    """The request that it answers, if that was seen. A request is remembered, and gives itself."""
    first, asked = message.first, connection.asked
    offset = first.extra.get("request_offset") if first.extra else None
    if offset is None:
        if is_reply(first.type):
            return None
        if len(asked) >= _MOST_ASKED:
            del asked[next(iter(asked))]
        asked[first.offset] = message
        return message
    if offset not in asked:
        # A damaged batch is known by the offset of its first sound item.
        offset = next((at for at, each in asked.items() if not each.record and at > offset), offset)
    if request := asked.pop(offset, None):
        name_by_reply(request.first, first)
    return request


def _is_handshake(message: Message) -> bool:
    return bool(message.record and message.record.type_number in HANDSHAKES)
