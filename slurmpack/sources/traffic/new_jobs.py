"""A request for a new job or step learns its id from the reply, so it waits for that reply."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from slurmpack.sources.filters.job_ids import is_job_id
from slurmpack.sources.record import Event, Record
from slurmpack.wire.step_ids import StepId

_REQUESTS = frozenset((
    "REQUEST_HET_JOB_ALLOCATION", "REQUEST_JOB_ID", "REQUEST_JOB_STEP_CREATE",
    "REQUEST_RESOURCE_ALLOCATION", "REQUEST_SUBMIT_BATCH_HET_JOB", "REQUEST_SUBMIT_BATCH_JOB",
))  # fmt: skip
# Slurm warns of a MessageTimeout above 100 seconds.
_LONGEST_WAIT_SECONDS = 100
_MOST_HELD_EVENTS = 20_000
_MOST_HELD_BYTES = 1 << 25

_Key = tuple[int | None, int | None]
"""A request's connection and offset."""


def named_by_replies(events: Iterable[Event]) -> Iterator[Event]:
    """The same events in the same order, with the `step_id` of each such request filled in."""
    waiting: dict[_Key, Record] = {}
    held: deque[Event] = deque()
    held_bytes = 0
    for event in events:
        if isinstance(event, Record):
            if event.type in _REQUESTS and event.body is not None:
                waiting[event.connection, event.offset] = event
            elif waiting and (asked := waiting.pop((event.connection, event.request_offset), None)):
                name_by_reply(asked, event)
        if not (waiting or held):
            yield event
            continue
        held.append(event)
        held_bytes += _size(event)
        while held:
            first = held[0]
            if isinstance(first, Record) and (first.connection, first.offset) in waiting:
                is_full = len(held) > _MOST_HELD_EVENTS or held_bytes > _MOST_HELD_BYTES
                if not (is_full or _is_overdue(first, event)):
                    break
                del waiting[first.connection, first.offset]
            held_bytes -= _size(first)
            yield held.popleft()
    yield from held


def name_by_reply(request: Record, reply: Record) -> None:
    """Gives both the id of the new job or step, if the request asked for one."""
    if request.type in _REQUESTS and request.body is not None:
        request.step_id = reply.step_id = _created_by(reply) or reply.step_id


def _size(event: Event) -> int:
    return len(event.raw) if isinstance(event, Record) else 0


def _is_overdue(request: Record, latest: Event) -> bool:
    now = latest.time if isinstance(latest, Record) else None
    return bool(now and request.time and now - request.time > _LONGEST_WAIT_SECONDS)


def _created_by(reply: Record) -> StepId | None:
    """A heterogeneous job has the id of its first component."""
    body = next(iter(getattr(reply.body, "job_resp_list", ())), reply.body)
    step = getattr(body, "step_id", None)
    if not isinstance(step, StepId):
        return None
    if reply.type == "RESPONSE_JOB_STEP_CREATE" and reply.step_id:
        # In 22.05 a new step comes without its job's id, which the request had.
        return replace(step, job_id=step.job_id or reply.step_id.job_id)
    return StepId(job_id=step.job_id) if is_job_id(step.job_id) else None
