"""Accounting that decodes, and can't be true."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any, NamedTuple

from slurmpack.messages import tres
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.output.units import cpu_time, local_time
from slurmpack.reports.checks.findings import Finding, about
from slurmpack.sources.record import Record
from slurmpack.terminal import counted
from slurmpack.wire.sentinels import known32, known64
from slurmpack.wire.step_ids import STEP_NAMES, step_number_from_sql

_REMEMBERED_STEPS = 200_000
# Start and end are each cut to whole seconds, so a step can have run for almost one more.
_ROUNDING_SECONDS = 1
# A stat reply is not among these: user and system time are only known once tasks end.
_COMPLETIONS = frozenset(
    (
        "REQUEST_STEP_COMPLETE",
        "REQUEST_STEP_COMPLETE_AGGR",
        "REQUEST_STEP_COMPLETION",
        "REQUEST_COMPLETE_BATCH_SCRIPT",
        "REQUEST_COMPLETE_BATCH_JOB",
    )
)
_ARCHIVED_PERIODS = {
    "job_table": ("job", "id_job"),
    "suspend_table": ("a suspension of job row", "job_db_inx"),
    "resv_table": ("reservation", "id_resv"),
    "event_table": ("the event", ""),
}


class _Facts(NamedTuple):
    """The values of one record that are checked. Each is None if the record doesn't give it."""

    subject: str
    start: int | None = None
    end: int | None = None
    cpus: int | None = None
    cpu_seconds: float | None = None
    sampled_cpu_seconds: float | None = None


class Plausibility:
    """Give it records in the order read: a step's CPUs are told only by its start."""

    def __init__(self) -> None:
        self._cpus_of_steps: OrderedDict[tuple[object, ...], int | None] = OrderedDict()

    def findings(self, record: Record) -> Iterator[Finding]:
        if record.body is None or (facts := self._facts(record)) is None:
            return
        subject, start, end, cpus, used, sampled = facts
        if start and end and end < start:
            text = f"{subject} ends at {local_time(end)}, before its start at {local_time(start)}"
            yield about(record, "warning", "end-before-start", text, start=start, end=end)
        elif start and end and cpus and used and used > (end - start + _ROUNDING_SECONDS) * cpus:
            text = (
                f"{subject} has {cpu_time(used)} of CPU time, more than "
                f"{counted(cpus, 'CPU')} can use in {counted(end - start, 'second')}"
            )
            numbers = {"cpu_seconds": used, "cpus": cpus, "elapsed_seconds": end - start}
            yield about(record, "warning", "cpu-time-too-high", text, **numbers)
        if used == 0 and sampled:
            text = (
                f"{subject} has no user or system time, "
                f"although its TRES show {cpu_time(sampled)} of CPU use"
            )
            yield about(record, "warning", "cpu-time-missing", text, tres_cpu_seconds=sampled)

    def _facts(self, record: Record) -> _Facts | None:
        type_, body = record.type, record.body
        if type_ == "DBD_STEP_START":
            self._cpus_of_steps[_step_key(body)] = body.total_cpus or _cpu_entry(
                body.tres_alloc_str
            )
            if len(self._cpus_of_steps) > _REMEMBERED_STEPS:
                self._cpus_of_steps.popitem(last=False)
        elif type_ == "DBD_STEP_COMPLETE":
            cpus = self._cpus_of_steps.pop(_step_key(body), None) or _cpu_entry(
                body.job_tres_alloc_str
            )
            times = body.start_time, body.end_time
            return _Facts(f"step {body.step_id}", *times, cpus, *_cpu_seconds(body.jobacct))
        elif type_ == "DBD_JOB_COMPLETE":
            return _Facts(f"job {body.job_id}", body.start_time, body.end_time)
        elif type_ in _COMPLETIONS:
            step_id = getattr(body, "step_id", None)
            step_id = step_id if hasattr(step_id, "job_id") else record.step_id
            subject = f"step {step_id}" if step_id else "the step"
            return _Facts(subject, None, None, None, *_cpu_seconds(body.jobacct))
        elif type_ == "step_table":
            return _archived_step(record)
        elif type_ in _ARCHIVED_PERIODS:
            noun, key = _ARCHIVED_PERIODS[type_]
            subject = f"{noun} {getattr(body, key)}" if key else noun
            return _Facts(subject, body.time_start, body.time_end)
        return None


def _step_key(body: Any) -> tuple[object, ...]:
    """The submit time tells apart a requeued job's runs, and the jobs of two clusters."""
    step = body.step_id
    return step.job_id, step.step_id, step.step_het_comp, body.job_submit_time


def _cpu_entry(tres_text: str | None) -> int | None:
    try:
        count = known32(known64(tres.parse_tres(tres_text).get(tres.CPU)))
    except ValueError:
        return None
    return count if count and 0 < count < 1 << 64 else None


def _cpu_seconds(usage: JobacctInfo | None) -> tuple[float | None, float | None]:
    if usage is None:
        return None, None
    used = usage.cpu_seconds
    milliseconds = usage.usage(tres.CPU).total if used == 0 else None
    return used, milliseconds and milliseconds / 1000


def _archived_step(record: Record) -> _Facts:
    row, used, sampled = record.body, None, None
    parts = row.user_sec, row.sys_sec, row.user_usec, row.sys_usec
    user, system, user_micro, system_micro = (known32(known64(part)) for part in parts)
    if user is not None and system is not None:
        used = user + system + ((user_micro or 0) + (system_micro or 0)) / 1e6
    if milliseconds := _cpu_entry(row.tres_usage_in_tot):
        sampled = milliseconds / 1000
    elif row.ave_cpu is not None and known32(row.min_cpu) is not None:
        sampled = row.ave_cpu * (row.task_cnt or 1)
    number = step_number_from_sql(row.id_step or 0, record.release)
    return _Facts(
        f"step {STEP_NAMES.get(number, number)} of job row {row.job_db_inx}",
        row.time_start,
        row.time_end,
        row.cpus_alloc or _cpu_entry(row.tres_alloc),
        used,
        sampled,
    )
