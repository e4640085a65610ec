"""One queue from several, in which what they share is there once.

A real queue repeats some messages, so queues can't be taken as sets. Two queues are lined up like
two versions of a text, by patience diff, in O(n log n) time. A message is known here by its index:
how many messages were added before it.
"""

from __future__ import annotations

import dataclasses
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from hashlib import blake2b
from itertools import chain, takewhile
from typing import Any

from slurmpack.messages.dbd.cluster_events import DbdFlushJobs, DbdNodeState
from slurmpack.messages.dbd.job_events import (
    DbdJobComplete,
    DbdJobStart,
    DbdJobSuspend,
    DbdStepComplete,
)
from slurmpack.messages.states import JOB_STATE_BASE, BaseState
from slurmpack.protocol.payloads import parse, payload_of
from slurmpack.reports.checks.job_rows import STEP_MESSAGES
from slurmpack.rescue.conversion import converted
from slurmpack.sources.record import Record
from slurmpack.wire.releases import Release

Queue = Sequence[int]
"""The indexes of messages, in the order of delivery."""
_Labels = Iterable[tuple[Hashable, int]]
"""For some messages of a queue: a label that only the message's copies share, and its position."""

_SENT_ONCE = (*STEP_MESSAGES, DbdJobComplete)
_DATED = (DbdJobComplete, DbdFlushJobs)
_NO_SUBJECT = 0
_LATEST_TIME = 1 << 40
# Choosing the best order for a group of queues takes time in the square of the group's size.
_GROUP = 8
_BUCKET_SIZE = 10_000


def _placing(record: Record) -> tuple[Hashable, float | None, bool]:
    """What a message changes, when it was queued at the earliest, and if it is a later stage."""
    body = record.body
    if isinstance(body, STEP_MESSAGES):
        step = body.step_id
        subject = step.job_id, step.step_id, step.step_het_comp, body.job_submit_time
        return subject, record.event_time, isinstance(body, DbdStepComplete)
    if isinstance(body, DbdJobStart):
        # A pending job's start time can lie in the future.
        has_run = body.job_state & JOB_STATE_BASE != BaseState.PENDING
        time = max(body.submit_time, body.start_time * has_run)
        return (body.job_id, body.submit_time), time, has_run
    if isinstance(body, DbdJobSuspend):
        return (DbdJobSuspend, body.job_id, body.submit_time), record.event_time, False
    if isinstance(body, DbdNodeState):
        return body.hostlist, record.event_time, False
    return None, record.event_time if isinstance(body, _DATED) else None, False


def _digest(record: Record, payload: bytes, release: Release) -> bytes:
    """Also equal for the copy that an upgraded slurmctld saved, which can have lost `node_inx`."""
    body, written_in = record.body, record.release
    if written_in != release and (other := converted(record, release).payload):
        payload, body, written_in = other, parse(other, release).decode(), release
    if getattr(body, "node_inx", None) is not None:
        payload = payload_of(dataclasses.replace(body, node_inx=None), written_in).build()
    return blake2b(payload, digest_size=8).digest()


class Merger:
    """Merges queues. It keeps 25 bytes a message, in arrays, since a queue can hold millions."""

    def __init__(self, rank: Callable[[int], Any] = int) -> None:
        """Of two copies of a message, the one with the lower `rank` is kept."""
        self._rank = rank
        self._release: Release | None = None
        self.keys = array("q")
        """Equal for two copies of a message."""
        self._is_sent_once = bytearray()
        self._subjects = array("q")
        """Equal for messages whose order matters, such as a step's start and its completion."""
        self._moments = array("q")
        """The order among the messages of a subject: twice the time, plus 1 for a later stage."""

    def add(self, record: Record, payload: bytes) -> None:
        body, self._release = record.body, self._release or record.release
        self.keys.frombytes(_digest(record, payload, self._release))
        self._is_sent_once.append(isinstance(body, _SENT_ONCE))
        subject, time, is_later_stage = _placing(record)
        self._subjects.append(_NO_SUBJECT if subject is None else hash(subject))
        moment = 0
        if time and 0 < time < _LATEST_TIME:
            # What a later release saved came later, whatever the clocks said.
            moment = 2 * (record.release.protocol_version * _LATEST_TIME + int(time))
        self._moments.append(moment and moment + is_later_stage)

    def split_at_joins(self, part: range) -> Iterator[range]:
        """Finds joins that no version record marks, by a repeat of what is sent only once."""
        keys, is_sent_once = self.keys, self._is_sent_once
        start, seen = part.start, set[int]()
        for index in filter(is_sent_once.__getitem__, part if self._doubles(part) else ()):
            key = keys[index]
            if key in seen:
                original, join = keys.index(key, start), index
                while original > start and keys[original - 1] == keys[join - 1]:
                    original, join = original - 1, join - 1
                yield range(start, join)
                start, seen = join, set()
            seen.add(key)
        yield range(start, part.stop)

    def joined(self, parts: Sequence[Queue]) -> Queue:
        """For the parts of one file. Those that share nothing keep their order, if that is safe."""
        if len(parts) < 2:
            return parts[0] if parts else ()
        first, second = self.joined(parts[: len(parts) // 2]), self.joined(parts[len(parts) // 2 :])
        if not first or not second:
            return first or second
        whole, both = self._merged_pair(first, second), array("q", [*first, *second])
        # A single equal message is more likely a repeat than an overlap.
        if len(both) - len(whole) <= 1 < len(whole) and not self._doubles(both):
            return min(both, self._in_turn(first, second), key=self._disorder)
        return whole

    def merged(self, queues: Iterable[Queue]) -> Queue:
        rest = list(filter(None, queues))
        if len(rest) > 2:
            rest.sort(key=self._time_of)
        if len(rest) > _GROUP:
            groups = (rest[start : start + _GROUP] for start in range(0, len(rest), _GROUP))
            return self.merged(map(self.merged, groups))
        whole = rest.pop(0) if rest else ()
        while rest:
            # A queue that bridges two others must be taken before the second of them.
            shared = self._shared(whole, rest) if len(rest) > 1 else [(0, 0)]
            pair = sorted((whole, rest.pop(shared.index(max(shared)))), key=min)
            whole = self._merged_pair(*pair)
        return whole

    def _keys_of(self, queue: Queue) -> Sequence[int]:
        return array("q", map(self.keys.__getitem__, queue))

    def _time_of(self, queue: Queue) -> int:
        """The median, to the second, which a message sent late can't upset. 0 if none tells."""
        moments = sorted(filter(None, map(self._moments.__getitem__, queue)))
        return moments[len(moments) // 2] // 2 if moments else 0

    def _shared(self, whole: Queue, others: list[Queue]) -> list[tuple[int, int]]:
        """For each other queue: its exact overlap, and how many messages it shares anywhere."""
        keys = self._keys_of(whole)
        known = set(keys)
        return [
            (max(_overlap(keys, other)[1], _overlap(other, keys)[1]), count)
            if (count := sum(map(known.__contains__, other)))
            else (0, 0)
            for other in map(self._keys_of, others)
        ]

    def _merged_pair(self, first: Queue, second: Queue) -> Queue:
        """A chance match among repeated messages can be longer than the true overlap. So an exact
        overlap wins, unless it leaves in twice what slurmctld sends only once.
        """
        exact = self._exactly_overlapped(first, second)
        if exact and not self._doubles(exact):
            return exact
        keys = zip(self._keys_of(first), self._keys_of(second), strict=False)
        same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], keys))
        start = map(partial(min, key=self._rank), first[:same], second[:same])
        return array("q", chain(start, self._merged_rests(first[same:], second[same:])))

    def _merged_rests(self, first: Queue, second: Queue) -> Queue:
        """If they share only a few messages that can be sent twice, those are likely repeats."""
        aligned = self._aligned(first, second, (self._sent_once, self._unique, self._numbered))
        shared = len(first) + len(second) - len(aligned)
        if 2 * shared > min(len(first), len(second)) or self._doubles([*first, *second]):
            return aligned
        return min(self._in_turn(first, second), aligned, key=self._disorder)

    def _doubles(self, queue: Queue) -> bool:
        """Whether a queue has twice what is sent only once. One set would take too much memory."""
        buckets = [array("q") for _ in range(1 + len(queue) // _BUCKET_SIZE)]
        for key in map(self.keys.__getitem__, filter(self._is_sent_once.__getitem__, queue)):
            buckets[key % len(buckets)].append(key)
        return any(len(bucket) > len(set(bucket)) for bucket in buckets)

    def _exactly_overlapped(self, first: Queue, second: Queue) -> Queue | None:
        """The result if one holds the other whole, or begins with the other's end."""
        keys = self._keys_of(first), self._keys_of(second)
        (start, ahead), (other_start, behind) = _overlap(*keys), _overlap(*reversed(keys))
        if not ahead and not behind:
            return None
        is_older = behind and self._time_of(second) < self._time_of(first)
        if ahead < len(second) and (not ahead or behind == len(first) or is_older):
            first, second, start, ahead = second, first, other_start, behind
        result = array("q", first)
        for position, copy in enumerate(second[:ahead], start):
            result[position] = min(result[position], copy, key=self._rank)
        result.extend(second[ahead:])
        return result

    def _sent_once(self, queue: Queue) -> _Labels:
        keys, is_sent_once = self.keys, self._is_sent_once
        return ((keys[index], at) for at, index in enumerate(queue) if is_sent_once[index])

    def _unique(self, queue: Queue) -> _Labels:
        keys = self._keys_of(queue)
        counts = Counter(keys)
        return ((key, at) for at, key in enumerate(keys) if counts[key] == 1)

    def _numbered(self, queue: Queue) -> _Labels:
        counts: Counter[int] = Counter()
        for at, key in enumerate(self._keys_of(queue)):
            counts[key] += 1
            yield (key, counts[key]), at

    def _aligned(
        self, first: Queue, second: Queue, labellings: Sequence[Callable[[Queue], _Labels]]
    ) -> Queue:
        """Pins the queues together at the copies that the first, surest labelling finds, and
        leaves the stretches between those to the other labellings.
        """
        if not first or not second:
            return first or second
        if not labellings:
            return self._in_turn(first, second)
        labelled, *weaker = labellings
        pins, has_moved = _pins(labelled(first), labelled(second))
        moved = self._moved(first, second, pins) if has_moved else ()
        result, start, other_start = array("q"), 0, 0
        for end, other_end in (*pins, (len(first), len(second))):
            if start < end or other_start < other_end:
                added = [index for index in second[other_start:other_end] if index not in moved]
                result.extend(self._aligned(first[start:end], added, weaker))
            if end < len(first):
                result.append(min(first[end], second[other_end], key=self._rank))
            start, other_start = end + 1, other_end + 1
        return result

    def _moved(self, first: Queue, second: Queue, pins: list[tuple[int, int]]) -> set[int]:
        """The second queue's copies of messages that the first holds in another place."""
        keys, moved = self.keys, set()
        unpinned = Counter(self._keys_of(first))
        unpinned.subtract(keys[first[position]] for position, _ in pins)
        pinned = {position for _, position in pins}
        for position, index in enumerate(second):
            if position not in pinned and unpinned[keys[index]] > 0:
                unpinned[keys[index]] -= 1
                moved.add(index)
        return moved

    def _in_turn(self, first: Queue, second: Queue) -> Queue:
        """The older queue goes first, but each message waits for its subject's earlier
        messages in the other queue.
        """
        if 0 < self._time_of(second) < self._time_of(first):
            first, second = second, first
        subjects, moments = self._subjects, self._moments
        shared = set(map(subjects.__getitem__, first)) - {_NO_SUBJECT}
        waiting: defaultdict[int, list[int]] = defaultdict(list)
        for position in reversed(range(len(second))):
            if subjects[second[position]] in shared:
                waiting[subjects[second[position]]].append(position)
        result, taken = array("q"), 0
        for index in first:
            positions = waiting.get(subjects[index])
            while positions and moments[second[positions[-1]]] < moments[index]:
                end = max(taken, positions.pop() + 1)
                result.extend(second[taken:end])
                taken = end
            result.append(index)
        result.extend(second[taken:])
        return result

    def _disorder(self, queue: Queue) -> int:
        """How many messages follow a later one of their subject."""
        count, latest = 0, dict[int, int]()
        for index in filter(self._subjects.__getitem__, queue):
            subject, moment = self._subjects[index], self._moments[index]
            count += moment < latest.get(subject, 0)
            latest[subject] = moment
        return count


def _overlap(first: Sequence[int], second: Sequence[int]) -> tuple[int, int]:
    """Where in `first` the beginning of `second` lies, and its length. The match is all of
    `second`, or else reaches the end of `first`.

    This is Knuth, Morris and Pratt's search, which stays linear however many messages repeat.
    """
    fallback = array("q", [0]) * len(second)

    def extended(length: int, key: int) -> int:
        while length and key != second[length]:
            length = fallback[length - 1]
        return length + (key == second[length])

    if second[0] not in first:
        return len(first), 0
    for index in range(1, len(second)):
        fallback[index] = extended(fallback[index - 1], second[index])
    length = 0
    for end, key in enumerate(first, 1):
        length = extended(length, key)
        if length == len(second):
            return end - length, length
    return len(first) - length, length


def _pins(first: _Labels, second: _Labels) -> tuple[list[tuple[int, int]], bool]:
    """The positions of the most shared labels that both queues have in one order, and whether
    there are other shared labels. This is the longest increasing subsequence.
    """
    positions = dict(first)
    pairs = [(positions[label], at) for label, at in second if label in positions]
    del positions
    ends: list[int] = []  # The lowest position in `first` at which a chain of each length ends.
    lengths = array("q")  # Of the longest chain before each pair.
    for position, _ in pairs:
        length = bisect_left(ends, position)
        ends[length : length + 1] = [position]
        lengths.append(length)
    pins: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(pins) - 1:
            pins.append(pair)
    return pins[::-1], len(pins) < len(pairs)
