"""The file of `jobcomp/filetxt`, which has a line for each run that ended.

slurmctld writes a job's name, folder and wckey into the line as they are, line breaks included.
So a record is read from both ends: its head and its last tail are slurmctld's own. Whatever may
lie inside another record is doubtful, and counts only if slurmctld's log bears it out.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import islice

from slurmpack.messages.states import JOB_REQUEUE, JOB_RESIZING, OUT_OF_MEMORY_STATUS, BaseState
from slurmpack.rescue.lost.clock import Readings, in_order, readings, twins
from slurmpack.rescue.lost.facts import STATES, Facts, Place
from slurmpack.wire.sentinels import INFINITE

NAME_REACH = 1024
"""The longest name that slurmctld accepts."""
_RECORD_REACH = 8 * NAME_REACH
# Up to 23.11 a record is cut after this many bytes, and the next follows on the same line.
_CUT_AT = 1023
_MOST_VERSIONS = 64

_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d|[Uu]nknown"
_ID = r"\d{1,10}"
_HEAD = re.compile(
    rf"JobId=(?P<job>{_ID}) UserId=(?P<user>[^=\n]{{0,256}}?)\((?P<uid>{_ID})\) "
    rf"GroupId=[^=\n]{{0,256}}?\((?P<gid>{_ID})\) Name=",
    re.ASCII,
)
_MIDDLE = re.compile(
    r" JobState=(?P<state>[A-Z_]+) Partition=(?P<partition>\S*) "
    rf"TimeLimit=(?P<limit>{_ID}|UNLIMITED) StartTime=(?P<start>{_TIME}) "
    rf"EndTime=(?P<end>{_TIME}) NodeList=(?P<nodes>\S*) NodeCnt={_ID} "
    rf"ProcCnt=(?P<cpus>{_ID}) WorkDir=",
    re.ASCII,
)
_CHARGE = re.compile(
    r" ReservationName=(?P<reservation>[^=\n]*) Tres=(?P<tres>\S*) Account=(?P<account>[^=\n]*) "
    r"QOS=(?P<qos>[^=\n]*) WcKey="
)
_TAIL = re.compile(
    rf" Cluster=(?P<cluster>\S*) SubmitTime=(?P<submit>{_TIME}) EligibleTime=(?P<eligible>{_TIME})"
    rf"(?: ArrayJobId=(?P<array>{_ID}) ArrayTaskId=(?P<task>{_ID}))?"
    rf"(?: HetJobId=(?P<het>{_ID}) HetJobOffset=(?P<offset>{_ID}))?"
    r" DerivedExitCode=(?P<derived>\d{1,3}:\d{1,3}) ExitCode=(?P<exit>\d{1,3}:\d{1,3})\s*",
    re.ASCII,
)

Doubt = Callable[[int, int], object]
"""Takes the first and last offset of lines that may be part of a name."""
_Timed = tuple[Readings, list[Facts]]


def is_record(line: str) -> bool:
    return bool(_HEAD.match(line.lstrip()))


def completions_in(lines: Iterable[str], file: str, doubt: Doubt) -> Iterator[Facts]:
    """A record that can't be read has no state, and the end of the one before it."""
    recent: deque[Facts] = deque()
    for end, is_sure, versions in in_order(_in_sequence(_records(lines, file, doubt))):
        for facts in versions:
            if not facts.is_doubtful:
                facts.end, facts.end_is_sure = end, is_sure
            _settle_earlier_times(facts)
            facts.end = facts.end or end
            yield facts
        if not (facts := versions[0]).is_doubtful:
            _doubt_repeats(facts, recent, doubt)


def _records(lines: Iterable[str], file: str, doubt: Doubt) -> Iterator[list[Facts]]:
    """For each record, the ways in which it can be read."""
    unfinished, opening = "", Place(file)
    for place, line, is_cut in _pieces(lines, file):
        head, tail = _HEAD.match(line), _tail_of(line)
        if len(unfinished) > (2 * NAME_REACH if head else _RECORD_REACH):
            yield _unreadable(unfinished, opening)
            unfinished = ""
        if unfinished and head:
            name_start = opening.offset + unfinished.index(" Name=") + len(" Name=")
            doubt(opening.offset + 1, name_start + NAME_REACH)
        if is_cut and (not head or _size_of(line) != _CUT_AT):
            doubt(place.offset - NAME_REACH, place.offset)

        if unfinished and tail and not head:
            doubt(opening.offset + 1, place.offset)
            yield _versions(f"{unfinished}\n{line}", opening)
            unfinished = ""
            continue
        if head and tail:
            yield _versions(line, place)
        elif tail:
            doubt(place.offset - NAME_REACH, place.offset)
            yield _unreadable(line, place)
        elif head and (is_cut or unfinished):
            yield _unreadable(line, place)

        if unfinished:
            unfinished += f"\n{line}"
        elif head and not tail and not is_cut:
            unfinished, opening = line, place
    if unfinished:
        yield _unreadable(unfinished, opening)


def _unreadable(text: str, place: Place) -> list[Facts]:
    head = _HEAD.match(text)
    return [Facts("completion", int(head["job"]) if head else 0, place, is_doubtful=True)]


def _pieces(lines: Iterable[str], file: str) -> Iterator[tuple[Place, str, bool]]:
    """The lines, divided where a record was cut short, and whether each piece was cut."""
    offset = 0
    for number, line in enumerate(lines, start=1):
        start = 0
        for head in _HEAD.finditer(line, 1) if line.find("JobId=", 1) > 0 else ():
            before = line[start : head.start()]
            if before.strip() and (_size_of(before) == _CUT_AT or not before.endswith(" ")):
                yield Place(file, number, offset + start), before, True
                start = head.start()
        piece = line[start:]
        piece = piece.lstrip() if is_record(piece) else piece
        yield Place(file, number, offset + start), piece, False
        offset += len(line) + 1


def _size_of(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))


def _tail_of(text: str) -> re.Match[str] | None:
    return _TAIL.fullmatch(text, max(0, text.rfind(" Cluster=")))


def _versions(text: str, place: Place) -> list[Facts]:
    """A name can imitate the fields after it, and a folder those before it."""
    head, tail = _HEAD.match(text), _tail_of(text)
    assert head
    assert tail
    middles = islice(_MIDDLE.finditer(text, head.end(), tail.start()), _MOST_VERSIONS)
    versions = []
    for middle in middles:
        for charge in islice(_CHARGE.finditer(text, middle.end(), tail.start()), _MOST_VERSIONS):
            try:
                versions.append(_facts(head, middle, charge, tail, place))
            except (ValueError, KeyError, OverflowError):
                continue
    return versions or _unreadable(text, place)


def _facts(
    head: re.Match[str],
    middle: re.Match[str],
    charge: re.Match[str],
    tail: re.Match[str],
    place: Place,
) -> Facts:
    state = STATES[middle["state"]] or JOB_REQUEUE  # A requeued job is PENDING again.
    has_run = middle["nodes"] not in ("(null)", "")
    submit, start, end = _time(tail["submit"]), _time(middle["start"]), _time(middle["end"])
    if not submit or not end or state < BaseState.COMPLETED or submit > twins(end)[-1] + 1:
        raise ValueError("not the record of a run that ended")
    if has_run and start and not submit - 1 <= twins(start)[-1]:
        raise ValueError("started before it was submitted")
    text, is_oom = head.string, state == BaseState.OUT_OF_MEMORY
    return Facts(
        "completion",
        _number(head["job"]) or 0,
        place,
        array_job_id=_number(tail["array"]),
        array_task_id=_number(tail["task"]),
        het_job_id=_number(tail["het"]),
        het_job_offset=_number(tail["offset"]),
        submit=submit,
        eligible=_time(tail["eligible"]),
        # The start in the record of a resize is that of the next size.
        start=start if has_run and state != JOB_RESIZING else None,
        end=end,
        state=state,
        exit_code=OUT_OF_MEMORY_STATUS if is_oom else _wait_status(tail["exit"]),
        derived_exit_code=_wait_status(tail["derived"]),
        name=text[head.end() : middle.start()],
        user=head["user"],
        uid=_number(head["uid"]),
        gid=_number(head["gid"]),
        account=charge["account"],
        cluster=None if tail["cluster"] == "unknown" else tail["cluster"].lower(),
        # Once a job starts, slurmctld puts its partition first among those that it asked for.
        partition=middle["partition"].partition(",")[0] if has_run else middle["partition"],
        qos=charge["qos"],
        wckey=text[charge.end() : tail.start()] or None,
        reservation=charge["reservation"] or None,
        work_dir=text[middle.end() : charge.start()],
        time_limit=INFINITE if middle["limit"] == "UNLIMITED" else _number(middle["limit"]),
        nodes=middle["nodes"] if has_run else None,
        cpus=_number(middle["cpus"]) if has_run else None,
        requested=charge["tres"] or None,
    )


def _number(digits: str | None) -> int | None:
    if digits and int(digits) > INFINITE:
        raise OverflowError(digits)
    return int(digits) if digits else None


def _time(text: str) -> int | None:
    if text.lower() == "unknown":
        return None
    time = readings(datetime.fromisoformat(text))[0]
    return time if 0 < time < INFINITE - 1 else None


def _wait_status(text: str) -> int:
    code, signal = map(int, text.split(":"))
    return code << 8 | signal


def _in_sequence(records: Iterable[list[Facts]]) -> Iterator[_Timed]:
    """Ends rise through the file, which usually tells a record's true version from the others."""
    waiting: list[list[Facts]] = []
    before: Readings = ()
    for versions in records:
        first = versions[0]
        if len(versions) > 1 or first.is_doubtful:
            waiting.append(versions)
            continue
        after = twins(first.end or 0)
        yield from _between(waiting, before, after)
        yield after, versions
        waiting, before = [], after
    yield from _between(waiting, before, ())


def _between(records: list[list[Facts]], before: Readings, after: Readings) -> Iterator[_Timed]:
    earliest, latest = min(before, default=0), max(after, default=INFINITE)
    for versions in records:
        fitting = [facts for facts in versions if earliest <= (facts.end or 0) <= latest]
        if len(fitting) == 1 and not fitting[0].is_doubtful:
            yield twins(fitting[0].end or 0), fitting
        else:
            # With a neighbour's time, such a record has no say in the order of the hours.
            for facts in versions:
                facts.is_doubtful = True
            yield before or after or (0,), versions


def _settle_earlier_times(facts: Facts) -> None:
    """In an hour that occurs twice, each is the latest that doesn't come after the next."""
    limit = facts.end or 0
    for name in ("start", "eligible", "submit"):
        if time := getattr(facts, name):
            time = max((each for each in twins(time) if each <= limit), default=time)
            setattr(facts, name, time)
            limit = min(limit, time)


def _doubt_repeats(facts: Facts, recent: deque[Facts], doubt: Doubt) -> None:
    """A name that ends its own record, and begins it again, may have whole lines in between."""
    while recent and recent[0].place.offset < facts.place.offset - 2 * NAME_REACH:
        recent.popleft()
    for earlier in recent:
        if earlier.job_id == facts.job_id and earlier != facts:
            is_next_run = (earlier.end or 0) <= (facts.submit or 0) != earlier.submit
            if not is_next_run and earlier.state != JOB_RESIZING:
                doubt(earlier.place.offset, facts.place.offset)
    recent.append(facts)
