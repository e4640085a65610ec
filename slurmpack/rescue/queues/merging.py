"""One queue from several, in which what they share is there once.

A real queue repeats some messages, so they can't be taken as a set. Two queues are lined up
like two versions of a text.
"""

from __future__ import annotations

import dataclasses
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from hashlib import blake2b
from typing import NamedTuple

from slurmpack.messages.dbd.cluster_events import DbdNodeState
from slurmpack.messages.dbd.job_events import DbdJobComplete, DbdJobStart
from slurmpack.protocol.payloads import payload_of
from slurmpack.reports.checks.job_rows import JOB_MESSAGES, STEP_MESSAGES
from slurmpack.sources.record import Record

_KEY_BYTES = 16
_SENT_ONCE = (*STEP_MESSAGES, DbdJobComplete)
_BUCKETS = 256
_ANY_PART = -1
"""For a message that is an overlap wherever it repeats."""


class Message(NamedTuple):
    key: bytes
    """Equal for two copies of a message."""
    payload: bytes
    time: float
    """It was queued then or later. 0 if it doesn't tell."""
    is_sent_once: bool


def message_of(record: Record, payload: bytes) -> Message:
    body, compared = record.body, payload
    if getattr(body, "node_inx", None) is not None:
        # A slurmctld that loads an older release's queue can drop this field.
        compared = payload_of(dataclasses.replace(body, node_inx=None), record.release).build()
    # A pending job's start time, or a reservation's, can lie in the future.
    time = body.submit_time if isinstance(body, DbdJobStart) else record.event_time
    is_dated = isinstance(body, (*JOB_MESSAGES, DbdNodeState))
    key = blake2b(compared, digest_size=_KEY_BYTES).digest()
    return Message(key, payload, (is_dated and time) or 0, isinstance(body, _SENT_ONCE))


def merged(queues: Iterable[list[Message]]) -> list[Message]:
    whole, *others = [queue for queue in queues if queue] or [[]]
    while others:
        # A queue that bridges two others must be taken before the second of them.
        shared = [_shared(whole, queue) for queue in others] if len(others) > 1 else [(0, 0)]
        whole = _merged_pair(whole, others.pop(shared.index(max(shared))))
    return whole


def _shared(first: list[Message], second: list[Message]) -> tuple[int, int]:
    """The length of their exact overlap, and how many messages they share anywhere."""
    known = {message.key for message in first}
    overlap = max(_overlap(first, second), _overlap(second, first))
    return overlap, sum(message.key in known for message in second)


def _merged_pair(first: list[Message], second: list[Message]) -> list[Message]:
    """A chance match among repeated messages can be longer than the true overlap. So an exact
    overlap wins, unless it leaves more in twice of what slurmctld sends only once.
    """
    exact = _exactly_overlapped(first, second)
    if exact and not _doubled(exact):
        return exact
    aligned = list(_aligned(first, second))
    return exact if exact and _doubled(exact) <= _doubled(aligned) else aligned


def _doubled(queue: list[Message]) -> int:
    keys = [message.key for message in queue if message.is_sent_once]
    return len(keys) - len(set(keys))


def _exactly_overlapped(first: list[Message], second: list[Message]) -> list[Message] | None:
    """The result if one holds the other whole, or begins with the other's end."""
    ahead, behind = _overlap(first, second), _overlap(second, first)
    if not ahead and not behind:
        return None
    if ahead == len(second) or behind == len(first):
        return max(first, second, key=len)
    is_swapped = not ahead or (behind and _latest(second) < _latest(first))
    return second + first[behind:] if is_swapped else first + second[ahead:]


def _overlap(first: list[Message], second: list[Message]) -> int:
    """How many of `second`'s first messages end `first`: all, if it lies anywhere within.

    This is Knuth, Morris and Pratt's search, which stays linear however many messages repeat.
    """
    keys = [message.key for message in second]
    fallback = [0] * len(keys)

    def extended(length: int, key: bytes) -> int:
        while length and key != keys[length]:
            length = fallback[length - 1]
        return length + (key == keys[length])

    for index in range(1, len(keys)):
        fallback[index] = extended(fallback[index - 1], keys[index])
    length = 0
    for message in first:
        length = extended(length, message.key)
        if length == len(keys):
            break
    return length


def _aligned(first: list[Message], second: list[Message]) -> Iterator[Message]:
    """Between the stretches that they share, the older queue's own messages come first."""
    matcher = SequenceMatcher(None, [m.key for m in first], [m.key for m in second])
    stretches = matcher.get_opcodes()
    # Those that both hold, but in different places, stay where the first has them.
    unmatched = Counter(
        message.key
        for tag, start, end, _, _ in stretches
        if tag != "equal"
        for message in first[start:end]
    )
    for tag, start, end, second_start, second_end in stretches:
        own, added = first[start:end], []
        for message in second[second_start:second_end] if tag != "equal" else ():
            if unmatched[message.key]:
                unmatched[message.key] -= 1
            else:
                added.append(message)
        yield from added + own if 0 < _latest(added) < _latest(own) else own + added


def _latest(messages: list[Message]) -> float:
    return max((message.time for message in messages), default=0)


class Overlap:
    """Counts the messages that are in a file twice because the queues joined in it overlap."""

    def __init__(self) -> None:
        self._part = 0
        # Each message's hash and part. Arrays take a sixth of a dict's memory, and each of
        # them is small enough to be made into one at the end.
        self._buckets = [array("q") for _ in range(_BUCKETS)]

    def begin_part(self) -> None:
        self._part += 1

    def take(self, record: Record) -> None:
        key = hash((record.type, record.raw))
        bucket = self._buckets[key % _BUCKETS]
        bucket.append(key)
        bucket.append(_ANY_PART if isinstance(record.body, _SENT_ONCE) else self._part)

    def count(self) -> int:
        count = 0
        for bucket in self._buckets:
            keys = bucket[::2]
            if len(set(keys)) == len(keys):
                continue
            first_parts: dict[int, int] = {}
            for key, part in zip(keys, bucket[1::2], strict=True):
                count += key in first_parts and (part == _ANY_PART or part != first_parts[key])
                first_parts.setdefault(key, part)
        return count
