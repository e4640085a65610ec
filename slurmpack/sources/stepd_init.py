"""The bytes that slurmd wrote to a new slurmstepd: a file of them, or those found in a trace."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from slurmpack import limits
from slurmpack.errors import (
    DecodeError,
    UnknownReleaseError,
    UnknownTypeError,
    UnreadableInputError,
)
from slurmpack.messages.rpc.codes import error_name
from slurmpack.protocol.job_credentials import grant_in
from slurmpack.protocol.stepd import init_pipe
from slurmpack.protocol.stepd.exchange import Event as Sent
from slurmpack.protocol.stepd.init_pipe import ANSWER, INIT, OPENING_SIZE, Opening
from slurmpack.sources.record import Event, Note, Options, Record
from slurmpack.sources.stepd_stream.connection import Message, Pair, Place, cause_of
from slurmpack.sources.stream import Input
from slurmpack.wire.releases import as_release
from slurmpack.wire.sentinels import BATCH_STEP, NO_VAL
from slurmpack.wire.step_ids import StepId

RELEASE_FROM = "conf.protocol_version"


def recognises(source: Input) -> bool:
    return init_pipe.opening_of(source.peek(OPENING_SIZE)) is not None


class Reader:
    def __init__(self, options: Options) -> None:
        """The bytes tell the release, so no option applies."""

    def read(self, source: Input) -> Iterator[Event]:
        opening = init_pipe.opening_of(source.peek(OPENING_SIZE))
        assert opening
        try:
            start = StepdStart(source.name, opening, Place(0, is_verbatim=True))
        except (UnknownReleaseError, UnknownTypeError) as error:
            yield UnreadableInputError(f"{source.name}: starts like {INIT}, but {error}")
            return
        start.data += source.read(limits.MESSAGE_BYTES.value + 1)
        yield from start.pair().events

    def finish(self) -> Iterator[Event]:
        return iter(())


class StepdStart:
    """Gathers one STEPD_INIT and its answer."""

    def __init__(self, source: str, opening: Opening, place: Place) -> None:
        self.source, self.place = source, place
        self.release = as_release(opening.version)
        self.data = bytearray()
        self.answer: tuple[bytes, Place] | None = None
        self._byte_order = opening.byte_order
        self._codec = init_pipe.pipe_codec(INIT, self.release, opening.byte_order)

    @property
    def is_whole(self) -> bool:
        return init_pipe.split(bytes(self.data), self._codec) is not None

    def pair(self) -> Pair:
        """STEPD_INIT and its answer. If it doesn't fit its layout, it keeps its name and bytes."""
        data, pair = bytes(self.data), Pair()
        body, raw, answer = init_pipe.split(data, self._codec) or (None, data, b"")
        pair.request = Message(Sent("client", INIT, body, raw, 0), self.place)
        if answer and self.place.is_verbatim:
            self.answer = answer, self.place._replace(offset=len(raw))
        if self.answer:
            sent, place = self.answer
            reply = init_pipe.pipe_codec(ANSWER, self.release, self._byte_order).decode(sent)
            pair.reply = Message(Sent("stepd", ANSWER, reply, sent, 0), place)
        if body is None:
            pair.problems.append(self._fault(data))
        elif body.conf.unknown_conf is not None:
            text = (
                f"{INIT} has its slurm.conf in a layout that is not known, so that stays as bytes"
            )
            pair.problems.append(Note(text, self.source, self.place.offset))
        pair.events = [*self._records(pair.request, pair.reply), *pair.problems]
        return pair

    def _fault(self, data: bytes) -> DecodeError:
        try:
            limits.MESSAGE_BYTES.check(len(data))
            self._codec.decode(data)
        except DecodeError as error:
            error.source, error.record_offset, error.raw = self.source, self.place.offset, data
            if not self.place.is_verbatim:
                error.reason += f" (at byte {error.offset or 0:,} of the pipe)"
                error.offset = self.place.offset
            return error
        raise AssertionError("the two decoders disagree")

    def _records(self, request: Message, reply: Message | None) -> Iterator[Record]:
        step_id = self._step_id(request.event.body)
        outcome: dict[str, Any] = {"release_from": RELEASE_FROM, "reply_type": reply and ANSWER}
        if reply:
            outcome["rc"] = reply.event.body.rc
        yield self._record(request, step_id, outcome)
        if reply:
            code = reply.event.body.rc
            error = error_name(code & 0xFFFFFFFF, self.release) if code else None
            cause = {**cause_of(request, reply), "return_code": code, "error": error}
            yield self._record(reply, step_id, cause)

    def _record(self, message: Message, step_id: StepId | None, keys: dict[str, Any]) -> Record:
        sent, place = message
        return Record(
            type=sent.type,
            channel="stepd",
            release=self.release,
            source=self.source,
            offset=place.offset,
            time=place.time,
            body=sent.body,
            raw=sent.data,
            step_id=step_id,
            file={"kind": "message", "type_prefix": False} if place.is_verbatim else None,
            extra={"size": len(sent.data), **(place.extra or {}), **keys},
        )

    def _step_id(self, init: Any) -> StepId | None:
        if init is None or hasattr(init.msg, "step_id"):
            step_id: StepId | None = init and init.msg.step_id
            return step_id
        if not (grant := grant_in(init.msg, self.release)):
            return None
        return StepId(
            sluid=grant.step_id.sluid,
            job_id=grant.step_id.job_id,
            step_id=BATCH_STEP,
            step_het_comp=NO_VAL,
        )
