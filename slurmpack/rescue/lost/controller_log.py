"""What slurmctld's log tells about jobs, at its default level."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from slurmpack.rescue.lost.clock import Readings, in_order
from slurmpack.rescue.lost.completions import NAME_REACH
from slurmpack.rescue.lost.stamps import Stamps

# What follows the id is an array task, or a part of a heterogeneous job, with its own id.
_JOB = r"JobId=(\d{1,10})(?:([_+]\d{1,10})\((\d{1,10})\)|_\*)?(?: SLUID=\w+)?"
# A request has the job as it was typed: 12, 12_3, 12_[1-3] or 12+1.
_TYPED = r"(\d{1,10})([_+][-\d,\[\]*]+)?()"
_NODES = r"([-\w.,\[\]]+)"
_MESSAGES = (
    ("exited", rf"_job_complete: {_JOB} WEXITSTATUS (\d{{1,3}})$"),
    ("done", rf"_job_complete: {_JOB} done$"),
    ("submitted", rf"_slurm_rpc_submit_batch_(?:het_)?job: {_JOB} (?:InitPrio|usec)="),
    ("started", rf"Allocate {_JOB} NodeList={_NODES} #CPUs=(\d{{1,9}}) Partition=(\S+)$"),
    ("backfilled", rf"(?:_start_job: )?(?:HETJOB: )?Started {_JOB} in (\S+) on {_NODES}$"),
    ("allocated", rf"_slurm_rpc_allocate_resources {_JOB} NodeList=(?:\(null\)|{_NODES}) "),
    ("signalled", rf"_job_complete: {_JOB} WTERMSIG (\d{{1,3}})$"),
    ("out of memory", rf"_job_complete: {_JOB} OOM failure$"),
    ("abandoned", rf"_job_complete: {_JOB} cancelled by interactive user$"),
    ("lost", rf"_job_complete: {_JOB} cancelled by node failure$"),
    ("not launched", rf"_job_complete: requeue {_JOB} (?:due to node|per user/system) "),
    ("requeued", rf"Requeuing {_JOB}$"),
    ("kill", rf"_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId={_TYPED} uid (\d{{1,10}})$"),
    ("kill refused", rf"_slurm_rpc_kill_job: job_str_signal\(\) uid=\d+ JobId={_TYPED} sig="),
    ("suspend", rf"_slurm_rpc_suspend\(suspend\) for {_TYPED} usec="),
    ("resume", rf"_slurm_rpc_suspend\(resume\) for {_TYPED} usec="),
    ("timed out", rf"(?:Time limit exhausted|Reservation ended) for {_JOB}$"),
    ("timed out", rf"job_time_limit: inactivity time limit reached for {_JOB}$"),
    ("node failed", rf"Killing {_JOB} on (?:failed|DOWN) node "),
    ("node failed", rf"requeue (?:job )?{_JOB} due to failure of node "),
    ("partition removed", rf"(?:error: )?Killing {_JOB} on defunct partition "),
    ("preempted", rf"(?:\w+: )?preempted {_JOB} (?:has been (?:killed|requeued)|had to be killed)"),
    ("never ready", rf"\w+: Job dependency can't be satisfied, cancelling {_JOB}$"),
    ("too late", rf"\w+: {_JOB} with time_(?:limit|min) \d+ exceeded deadline "),
    ("resized", rf"_update_job: set(?:ting)? nodes to (?=\S+ for {_JOB}$){_NODES}"),
    ("resized", rf"error: Removing failed node \S+ from {_JOB}$"),
)
REQUESTS = ("kill", "kill refused", "suspend", "resume")
_MESSAGE = re.compile(
    "(?:sched: |sched/backfill: |backfill: )?(?:{})".format(
        "|".join(f"{pattern}(?P<m{index}>)" for index, (_, pattern) in enumerate(_MESSAGES))
    ),
    re.ASCII,
)
# By the number of the group that closes a pattern: its kind, and the numbers of its own groups.
_KINDS = {
    last: (kind, range(last - re.compile(pattern).groups, last))
    for (kind, pattern), last in zip(_MESSAGES, _MESSAGE.groupindex.values(), strict=True)
}
_USERS_TEXT = re.compile(
    r"(?:sched: )?(?:_update_job|update_job_wckey): setting "
    r"(?:name|comment|extra|mail_user|work_dir|wckey) to "
)
_END_OF_USERS_TEXT = re.compile(r" for JobId=\S+$")
_MINUTE = re.compile(r"[^{:]*\d\d:\d\d(?=:)")
_FIRST_JOB = re.compile(r"JobId=(\d+)")

_Line = tuple[Readings, tuple[int, str]]


class Event(NamedTuple):
    family: int
    time: int
    kind: str
    job_id: int
    suffix: str | None
    """Such as `_3` or `+1`."""
    details: str
    """The message's other values, with spaces between them."""
    is_sure: bool
    file: str
    line: int


class Wanted(NamedTuple):
    since: int
    jobs: Collection[int]
    """The families whose earlier lines are wanted too."""
    around: int
    """A time that gives the year to a log that has none."""


def events_in(lines: Iterable[str], file: str, wanted: Wanted) -> Iterator[Event]:
    for time, is_sure, (number, text) in in_order(_without_names(_stamped(lines, wanted))):
        if found := _MESSAGE.match(text):
            kind, groups = _KINDS[found.lastindex or 0]
            family, suffix, own_id, *details = found.group(*groups)
            job_id, values = int(own_id or family), " ".join(filter(None, details))
            yield Event(int(family), time, kind, job_id, suffix, values, is_sure, file, number)


def _stamped(lines: Iterable[str], wanted: Wanted) -> Iterator[_Line]:
    """The lines about wanted jobs, and enough of the others to see the clock go back."""
    split, minute, is_early = Stamps(wanted.around).split, "\n", False
    jobs = set(map(str, wanted.jobs))
    for number, line in enumerate(lines, start=1):
        is_about_a_job = "JobId=" in line or "_suspend(" in line or ": setting " in line
        if line.startswith(minute):
            if not is_about_a_job:
                continue
            job = _FIRST_JOB.search(line) if is_early else None
            # A line that may end a user's text is needed to find the lines that the text added.
            if job and job[1] not in jobs and "_update_job" not in line and " for " not in line:
                continue
        times, text = split(line)
        if times and not line.startswith(minute) and (clock := _MINUTE.match(line)):
            minute, is_early = clock[0], times[-1] < wanted.since - 60
        yield times, (number, text.rstrip() if is_about_a_job else "")


def _without_names(lines: Iterator[_Line]) -> Iterator[_Line]:
    """The lines that have a time, except those that a job's new name or comment may have added."""
    ahead: deque[_Line] = deque()
    while line := ahead.popleft() if ahead else next(lines, None):
        times, (_, text) = line
        if not times:
            continue
        yield line
        if "setting " in text and _USERS_TEXT.match(text):
            for _ in range(_lines_of_name(times[0], ahead, lines)):
                ahead.popleft()


def _lines_of_name(time: int, ahead: deque[_Line], lines: Iterator[_Line]) -> int:
    """slurmctld ends the message with the job's id, and reports the update in the next instant."""
    size = count = index = 0
    has_closed = False
    while size <= NAME_REACH or has_closed:
        if index == len(ahead):
            if not (line := next(lines, None)):
                return index if has_closed else count
            ahead.append(line)
        times, (_, text) = ahead[index]
        if has_closed and times and abs(times[0] - time) <= 1:
            count = index
        has_closed = size <= NAME_REACH and bool(_END_OF_USERS_TEXT.search(text))
        size, index = size + len(text) + len("[Jan 1 00:00:00] "), index + 1
    return count
