"""Finds in a trace the pipes on which slurmd starts its slurmstepds.

One thread does all of the work at each end, so a pipe is known by its thread and its descriptor.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from slurmpack import limits
from slurmpack.errors import UnknownReleaseError, UnknownTypeError
from slurmpack.protocol.stepd.bodies import INT_SIZE
from slurmpack.protocol.stepd.init_pipe import ACKNOWLEDGEMENT, INIT, opening_of
from slurmpack.sources.record import Note, Problem
from slurmpack.sources.stepd_init import StepdStart
from slurmpack.sources.stepd_stream.connection import Pair
from slurmpack.sources.strace.arguments import ShownBytes, descriptor_in, payload
from slurmpack.sources.strace.calls import Call
from slurmpack.sources.strace.endpoint import loss_in
from slurmpack.sources.strace.twins import Sighting

_STANDARD_OUTPUT = 1
_MOST_FALSE_ANSWERS = 8


@dataclass(slots=True)
class _End:
    start: StepdStart
    descriptor: int
    call_name: str
    """slurmd's end writes, and the slurmstepd's reads."""
    false_answers: int = 0
    size_at_answer: int = 0

    def sighting(self, pair: Pair) -> Sighting:
        return Sighting(pair, "client" if self.call_name == "write" else "stepd", None)


class InitPipes:
    def __init__(self, source: str) -> None:
        self._source = source
        self._lengths: dict[int | None, Call] = {}
        """Each thread's last call, if that moved one int, as STEPD_INIT's first does."""
        self._ends: dict[int | None, _End] = {}

    def follow(self, call: Call) -> Iterator[Sighting]:
        previous = self._lengths.pop(call.pid, None)
        if call.name in ("read", "write") and call.result == INT_SIZE:
            self._lengths[call.pid] = call
        elif previous and previous.name == call.name and (call.result or 0) > INT_SIZE:
            yield from self._open_if_init(previous, call)
        if end := self._ends.get(call.pid):
            yield from self._continue(end, call)
        if len(self._lengths) > limits.OPEN_CONNECTIONS.value:
            del self._lengths[next(iter(self._lengths))]
        if len(self._ends) > limits.OPEN_CONNECTIONS.value:
            yield self._close(next(iter(self._ends)))

    def finish(self) -> Iterator[Sighting]:
        for thread in list(self._ends):
            yield self._close(thread)

    def _close(self, thread: int | None) -> Sighting:
        end = self._ends.pop(thread)
        if end.start.data[end.size_at_answer :] == ACKNOWLEDGEMENT:
            del end.start.data[end.size_at_answer :]
        return end.sighting(end.start.pair())

    def _open_if_init(self, first: Call, second: Call) -> Iterator[Sighting]:
        (descriptor, length), (same, content) = _transfer(first), _transfer(second)
        if descriptor is None or descriptor != same:
            return
        if not (opening := opening_of(length.data + content.data)):
            return
        if second.pid in self._ends:
            yield self._close(second.pid)
        try:
            start = StepdStart(self._source, opening, first.place)
        except UnknownTypeError:  # A release before 22.05.
            return
        except UnknownReleaseError as error:
            note = Note(f"{INIT} is not decoded: {error}", self._source, first.place.offset)
            yield Sighting(_only(note), "client", None)
            return
        start.data += length.data
        self._ends[second.pid] = _End(start, descriptor, second.name)

    def _continue(self, end: _End, call: Call) -> Iterator[Sighting]:
        if call.name == "close":
            if (found := descriptor_in(call.arguments)) and found[0].number == end.descriptor:
                yield self._close(call.pid)
            return
        if call.name not in ("read", "write") or (call.result is not None and call.result <= 0):
            return
        descriptor, moved = _transfer(call)
        if call.name == end.call_name and descriptor == end.descriptor:
            end.start.data += moved.data
            if loss := loss_in(moved, call.place):
                loss.source, loss.type, loss.release = self._source, INIT, end.start.release
                yield self._ends.pop(call.pid).sighting(_only(loss))
            elif len(end.start.data) > limits.MESSAGE_BYTES.value:
                yield self._close(call.pid)
        elif call.name != end.call_name and len(moved.data) == call.result == INT_SIZE:
            if call.name == "write" and descriptor != _STANDARD_OUTPUT:
                return
            # While slurmd looks up an address it may read an int from elsewhere.
            is_sure = call.name == "write" or end.false_answers == _MOST_FALSE_ANSWERS
            end.start.answer = moved.data, call.place
            end.size_at_answer = len(end.start.data)
            end.false_answers += 1
            if is_sure or end.start.is_whole:
                yield self._close(call.pid)


def _transfer(call: Call) -> tuple[int | None, ShownBytes]:
    found = descriptor_in(call.arguments)
    return (found[0].number, payload(call, found[1])) if found else (None, ShownBytes(b""))


def _only(problem: Problem) -> Pair:
    return Pair(problems=[problem], events=[problem])
