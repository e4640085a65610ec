"""A selection as SQL conditions. Null means that the input lacks what a filter asks about.

Each list of users' words is the parameter with the name of its field in `Selection`.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator

from slurmpack.jobs.selection import Selection
from slurmpack.messages import behaviour, tres
from slurmpack.messages.states import BaseState

FOREVER = 1 << 62
_PASSING_STATES = (BaseState.PENDING, BaseState.RUNNING, BaseState.SUSPENDED)


def time_range(selection: Selection) -> tuple[int, int]:
    start, end = selection.start, selection.end
    last = FOREVER if end is None else math.ceil(end) + (end == start)
    return math.ceil(start) if start else -FOREVER, last


def of_jobs(selection: Selection, now: int) -> str:
    """Over `job_rows` and `is_asked`. `now` is where a range with no end stops."""
    test = " and ".join(f"({each})" for each in _job_conditions(selection, now))
    if not selection.jobs:
        return test
    by_id = [each for each in selection.jobs if not each.sluid]
    asks_for_part = any((each.array_task, each.het_offset) != (None, None) for each in by_id)
    could_be = f"{bool(by_id)} and (id_job is null or {asks_for_part} and not is_described)"
    return f"case when is_asked then {test} when not ({could_be}) then false end"


def of_steps(selection: Selection) -> str:
    """Over a `step`, and its job's `asked_steps`."""
    return " and ".join(f"({each})" for each in _step_conditions(selection)) or "true"


def _job_conditions(selection: Selection, now: int) -> Iterator[str]:
    yield _is_in_state(selection) if selection.states else _is_in_range(selection, now)
    if selection.clusters:
        # A queue names no cluster, and its jobs must not be lost for that.
        yield "is_among(cluster, $clusters) is not false"
    for field, value in {
        "accounts": "coalesce(account, association_account)",
        "partitions": "partition",
        "job_names": "job_name",
    }.items():
        if getattr(selection, field):
            yield f"is_among({value}, ${field})"
    if selection.users:
        # A uid can have a name of its own beside its association's, and either will do.
        by_association = _identifies(selection.users, "$users", "id_user", "user_name")
        yield f"is_among(uid_name, $users) is true or {by_association}"
    if selection.groups:
        yield _identifies(selection.groups, "$groups", "id_group", "group_name")
    if selection.qos:
        yield _identifies(selection.qos, "$qos", "id_qos", "qos_name")
    if selection.associations:
        yield "id_assoc in (select unnest($associations))"
    if selection.nodes:
        yield "if(nodelist is null, if(is_described or time_end is not null, false, null), true)"
    for value, condition in _of_described_jobs(selection):
        yield f"case when ({value}) is not null or is_described then {condition} end"


def _of_described_jobs(selection: Selection) -> Iterator[tuple[str, str]]:
    """Each with the value asked about, which is really unset only in a described job."""
    if selection.reservations:
        yield "id_resv", "coalesce(id_resv, -1) in (select unnest($reservations))"
    if selection.wckeys:
        yield "wckey", "is_among(coalesce(wckey, ''), $wckeys)"
    if selection.constraints:
        held = "lower(coalesce(constraints, ''))"
        yield "constraints", f"list_bool_and([contains({held}, lower(w)) for w in $constraints])"
    if selection.reasons:
        named = "select (release, number) from reasons where is_among(name, $reasons)"
        yield "state_reason_prev", f"(release, coalesce(state_reason_prev, 0)) in ({named})"
    if selection.flags is not None:
        test = f"& {selection.flags:d} <> 0" if selection.flags else "= 0"
        yield "flags", f"coalesce(flags, 0) {test}"
    for bounds, value in (
        (
            selection.node_counts,
            f"coalesce(nullif(nodes_alloc, 0), tres_count(tres_alloc, {tres.NODE}))",
        ),
        (selection.cpu_counts, f"tres_count(tres_alloc, {tres.CPU})"),
        (selection.timelimits, "timelimit"),
    ):
        if bounds:
            yield value, f"coalesce({value}, 0) between {bounds[0]:d} and {bounds[1]:d}"


def _identifies(wanted: Collection[str], words: str, number: str, name: str) -> str:
    needed = {number if word.isdecimal() else name for word in wanted}
    is_told = " and ".join(f"{column} is not null" for column in sorted(needed))
    is_wanted = f"is_among({number}::varchar, {words}) or is_among({name}, {words})"
    return f"case when {is_wanted} then true when {is_told} then false end"


def _is_in_range(selection: Selection, now: int) -> str:
    if selection.start is None and selection.end is None:
        return "true"
    start, end = time_range(selection)
    counts_from_submit = f"""{bool(selection.jobs)} or not is_described
        or time_eligible is null and release < '{behaviour.RANGE_SKIPS_JOBS_NEVER_ELIGIBLE}'"""
    begun = f"if({counts_from_submit}, coalesce(time_submit, 0), time_eligible)"
    end = now + 1 if selection.end is None else end
    return f"({begun} < {end}) is true and coalesce(time_end, {FOREVER}) >= {start}"


def _is_in_state(selection: Selection) -> str:
    states = list(map(int, selection.states))
    if selection.start is None and selection.end is None and not selection.jobs:
        return f"state in {states}"
    start, end = time_range(selection)
    final = [state for state in states if state not in _PASSING_STATES]
    tests = [f"state in {final} and time_end between {start} and {end}"] if final else []
    # With only a start time, the question is what the job was doing at that moment.
    end = start + 1 if selection.start and selection.end is None else end
    for state, begun, until in (
        (BaseState.PENDING, "time_eligible", "coalesce(time_start, time_end)"),
        (BaseState.RUNNING, "time_start", "time_end"),
    ):
        # slurmdbd counts a period with no end only while the job is in that state, not suspended.
        if state in states:
            tests.append(f"{begun} < {end} and coalesce({until} > {start}, state = {state:d})")
    if BaseState.SUSPENDED in states:
        # slurmdbd counts a suspension that only touches the range.
        touches = f"s['start'] <= {end} and coalesce(s['end'] >= {start}, true)"
        tests.append(f"list_bool_or([{touches} for s in suspensions])")
    return f"case when state is not null then ({' or '.join(tests)}) is true end"


def _step_conditions(selection: Selection) -> Iterator[str]:
    if not selection.steps or set(selection.states) == {BaseState.PENDING}:
        yield "false"
    if any(wanted.step_id is not None for wanted in selection.jobs):
        is_asked = "a[1] = step.id_step and (a[2] is null or a[2] = step.step_het_comp)"
        yield f"asked_steps is null or list_bool_or([{is_asked} for a in asked_steps])"
    if selection.start is not None or selection.end is not None:
        start, end = time_range(selection)
        yield f"(step.time_start > {end} or step.time_end < {start}) is not true"
    if selection.nodes:
        yield "step.nodelist is null or step.nodelist in (from wanted_nodelists)"
