"""`sacct --json`, in the shape of 26.05's data parser.

What the input lacks is unset in Slurm's way: an empty text, 0 for an id or a moment, or
`"set": false`. But a duration that the input can't tell is null, since 0 would be a claim.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from slurmpack.errors import SlurmpackError
from slurmpack.jobs.rows import Job, Step
from slurmpack.messages.dbd.job_events import DbdStepStart
from slurmpack.messages.states import job_state_name
from slurmpack.messages.tres_texts import counts_in
from slurmpack.messages.words import reason, sluid
from slurmpack.output.jsonl import dumps
from slurmpack.reports.sacct import formats, patterns, spelling
from slurmpack.reports.sacct.columns import DATA_PARSER, VERSION
from slurmpack.reports.sacct.fields import BY_NAME, KNOWS_CPU_TIME, wait_status
from slurmpack.reports.sacct.formats import Context
from slurmpack.reports.sacct.report import Report
from slurmpack.wire.declare import sent_in
from slurmpack.wire.hostlist import expand_hostlist, nth_host
from slurmpack.wire.sentinels import INFINITE, INFINITE64, NO_VAL, NO_VAL64

_Object = dict[str, Any]
_FLAGS = (
    "NOT_SET", "STARTED_ON_SUBMIT", "STARTED_ON_SCHEDULE", "STARTED_ON_BACKFILL", "START_RECEIVED",
    "JOB_ALTERED",
)  # fmt: skip
# Linux's numbers, which need not be this machine's. Slurm has no name for the others.
_SIGNALS = {
    1: "HUP", 2: "INT", 3: "QUIT", 6: "ABRT", 9: "KILL", 10: "USR1", 12: "USR2", 13: "PIPE",
    14: "ALRM", 15: "TERM", 17: "CHLD", 18: "CONT", 19: "STOP", 20: "TSTP", 21: "TTIN",
    22: "TTOU", 23: "URG", 24: "XCPU",
}  # fmt: skip
_STEPS_HAVE_LIMITS = sent_in(DbdStepStart, "time_limit")
_STREAMS = {"stdin": "std_in", "stdout": "std_out", "stderr": "std_err"}
_SIGNAL_BITS, _CORE_BIT = 0x7F, 0x80


def _attributes(*, is_of_step: bool, **fields: str) -> dict[str, str]:
    """SQL for the attributes that the document reads besides a row's columns."""
    fields |= {"shown_nodes": "AllocNodes", "shown_nodelist": "NodeList"}
    cells = {
        name: BY_NAME[field].of_step if is_of_step else BY_NAME[field].of_job
        for name, field in fields.items()
    }
    paths = {
        f"{column}_pattern": patterns.arguments(column, is_of_step=is_of_step)
        for column in _STREAMS.values()
    }
    return (
        {name: sql or "null" for name, sql in cells.items()}
        | paths
        | {"status": wait_status("exit_code")}
    )


_OF_JOBS = _attributes(is_of_step=False, shown_account="Account", planned="Planned") | {
    "derived_status": wait_status("derived_ec"),
    "knows_cpu_time": KNOWS_CPU_TIME,
    **{name: name for name in ("user_name", "uid_name", "group_name", "qos_name")},
}
_OF_STEPS = _attributes(is_of_step=True, shown_id="JobIDRaw", energy="ConsumedEnergyRaw")


class Line(NamedTuple):
    """A job or one of its steps."""

    row: Job | Step
    job: Job
    context: Context

    @property
    def user(self) -> str | None:
        job = self.job
        name = job.uid_name if self.context.style.prefers_uids else job.user_name
        return self.context.named("user", job.id_user, name)

    @property
    def killer(self) -> str | None:
        if (uid := self.row.kill_requid) is None:
            return None
        is_own = uid == self.job.id_user
        return (
            self.user
            if is_own
            else self.context.named("user", uid, self.context.names.uids.get(uid))
        )


def document(report: Report, command: Sequence[str]) -> Iterator[bytes]:
    """In pieces, with a line of text for each job."""
    yield b'{"jobs":['
    clusters, separator = set(), b"\n"
    for job, _, _ in report.jobs(_OF_JOBS, _OF_STEPS):
        clusters.add(job.cluster)
        yield separator + dumps(_job(Line(job, job, report.context))).rstrip()
        separator = b",\n"
    meta = _meta(command, clusters.pop() if len(clusters) == 1 else None)
    yield b"\n]," + dumps({"meta": meta, "errors": [], "warnings": []}).removeprefix(b"{")


def _meta(command: Sequence[str], cluster: str | None) -> _Object:
    major, minor, micro = VERSION.split(".")
    return {
        "plugin": {
            "type": "",
            "name": "",
            "data_parser": f"data_parser/{DATA_PARSER}",
            "accounting_storage": "",
        },
        "client": {"source": "", "user": "", "group": ""},
        "command": list(map(_text, command)),
        "slurm": {
            "version": {"major": major, "micro": micro, "minor": minor},
            "release": VERSION,
            "cluster": _text(cluster),
        },
    }


def _job(line: Line) -> _Object:
    job, cluster, context = line.job, _text(line.job.cluster), line.context
    wckey, is_per_cpu = _text(job.wckey), job.mem_req_is_per_cpu
    return {
        "account": _text(job.shown_account),
        "comment": {
            "administrator": _text(job.admin_comment),
            "job": _text(job.derived_es),
            "system": _text(job.system_comment),
        },
        "allocation_nodes": line.row.shown_nodes or 0,
        "array": {
            "job_id": job.id_array_job or 0,
            "limits": {"max": {"running": {"tasks": job.array_max_tasks or 0}}},
            "task_id": _optional(job.id_array_task),
            "task": _text(job.array_task_str),
        },
        "association": {
            "account": "",
            "cluster": cluster,
            "partition": "",
            "user": "",
            "id": job.id_assoc or 0,
        },
        "block": _text(job.id_block),
        "cluster": cluster,
        "constraints": _text(job.constraints),
        "container": _text(job.container),
        "sluid": sluid(job.job_db_inx) if job.job_db_inx else "",
        "derived_exit_code": _exit_code(job.derived_status),
        "time": {
            "elapsed": line.row.timing.elapsed,
            "eligible": job.time_eligible or 0,
            "end": line.row.timing.end or 0,
            "planned": _optional(_planned(line)),
            "start": line.row.timing.start or 0,
            "submission": job.time_submit or 0,
            **_used_time(line),
        },
        "exclusive": _text(job.exclusive),
        "exit_code": _exit_code(job.status),
        "extra": _text(job.extra),
        "failed_node": _text(job.failed_node),
        "flags": _flags(job.flags),
        "group": _text(context.named("group", job.id_group, job.group_name)),
        "het": {"job_id": job.het_job_id or 0, "job_offset": _optional(job.het_job_offset)},
        "job_id": job.id_job or 0,
        "name": _text(job.job_name),
        "licenses": _text(job.licenses),
        "mcs": {"label": _text(job.mcs_label)},
        "nodes": _text(job.shown_nodelist),
        "oversubscribe": _text(job.oversubscribe),
        "partition": _text(job.partition),
        "hold": job.priority == 0,
        "priority": _optional(job.priority),
        "qos": _text(context.named("QOS", job.id_qos, job.qos_name)),
        "qosreq": _text(job.qos_req),
        "required": {
            "CPUs": job.cpus_req or 0,
            "memory_per_cpu": _optional(job.mem_req if is_per_cpu else None),
            "memory_per_node": _optional(None if is_per_cpu else job.mem_req),
        },
        "kill_request_user": _text(line.killer),
        "restart_cnt": job.restart_cnt or 0,
        "reservation": {
            "id": job.id_resv or 0,
            "name": _text(context.names.reservation(job.cluster, job.id_resv)),
            "requested": _text(job.resv_req),
        },
        "script": _text(job.batch_script),
        "segment_size": job.segment_size or 0,
        "original_sluid": sluid(job.sluid) if job.sluid else "",
        **_streams(line),
        "state": {
            "current": _state(line),
            "reason": reason(job.state_reason_prev or 0, job.release),
        },
        "steps": [_step(step, line._replace(row=step)) for step in job.steps],
        "submit_line": _text(job.submit_line),
        "tres": {"allocated": _tres(line, job.tres_alloc), "requested": _tres(line, job.tres_req)},
        "used_gres": "",
        "user": _text(line.user),
        "wckey": {
            "wckey": wckey.removeprefix("*"),
            "flags": ["ASSIGNED_DEFAULT"] if wckey.startswith("*") else [],
        },
        "working_directory": _text(job.work_dir),
    }


def _step(step: Step, line: Line) -> _Object:
    governor = NO_VAL if step.req_cpufreq_gov is None else step.req_cpufreq_gov
    return {
        "time": {
            "elapsed": line.row.timing.elapsed,
            "end": _optional(line.row.timing.end or 0),
            "start": _optional(line.row.timing.start or 0),
            **_used_time(line),
        },
        "exit_code": _exit_code(step.status),
        "nodes": {
            "count": line.row.shown_nodes or 0,
            "range": _text(step.nodelist),
            "list": _hosts(line),
        },
        "tasks": {"count": step.task_cnt or 0},
        "CPU": {
            "requested_frequency": {
                "min": _optional(step.req_cpufreq_min),
                "max": _optional(step.req_cpufreq),
            },
            "governor": formats.requested_frequency(governor),
        },
        "kill_request_user": _text(line.killer),
        "state": _state(line),
        "statistics": {
            "CPU": {"actual_frequency": _bits_of(step.act_cpufreq or 0)},
            "energy": {"consumed": _optional(step.energy, NO_VAL64, INFINITE64)},
        },
        "step": {
            "id": step.shown_id,
            "name": _text(step.step_name),
            **_streams(line),
        },
        "submit_line": _text(step.submit_line),
        "task": {"distribution": "" if step.task_dist is None else spelling.layout(step.task_dist)},
        "tres": {
            "requested": _usage(line, "in"),
            "consumed": _usage(line, "out"),
            "allocated": _tres(line, step.tres_alloc),
        },
    }


def _text(text: str | None) -> str:
    """JSON can't hold bytes that aren't UTF-8, so they appear as escapes."""
    if not text or text.isascii():
        return str(text or "")
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _optional(number: int | None, unset: int = NO_VAL, infinite: int = INFINITE) -> _Object:
    is_set = number not in (None, unset, infinite)
    return {"set": is_set, "infinite": number == infinite, "number": number if is_set else 0}


def _planned(line: Line) -> int | None:
    """As in sacct, negative for a resized job's later size, which keeps the first one's start."""
    eligible = line.job.time_eligible
    return (
        line.row.timing.start - eligible if line.row.timing.start and eligible else line.job.planned
    )


def _bits_of(frequency: float) -> int:
    """sacct prints the bits of this double as a whole number, and its readers expect that."""
    return int.from_bytes(struct.pack(">d", frequency), "big")


def _used_time(line: Line) -> _Object:
    """Like sacct, this adds up seconds and microseconds apart, and carries nothing over."""
    step = line.row if isinstance(line.row, Step) else None
    steps = [step] if step else line.job.steps if line.job.knows_cpu_time else None

    def total(*kinds: str) -> _Object:
        return {
            unit: None
            if steps is None
            else sum(getattr(step, f"{kind}_{ending}") or 0 for step in steps for kind in kinds)
            for unit, ending in (("seconds", "sec"), ("microseconds", "usec"))
        }

    limit = line.row.timelimit
    if limit is None and step and step.is_described and step.release in _STEPS_HAVE_LIMITS:
        limit = INFINITE
    return {
        "suspended": line.row.timing.suspended,
        "system": total("sys"),
        "limit": _optional(limit),
        "total": total("user", "sys"),
        "user": total("user"),
    }


def _exit_code(status: int | None) -> _Object:
    code = signal = None
    if status is None or status == NO_VAL:
        outcome = "PENDING"
    elif not status & _SIGNAL_BITS:
        code = status >> 8 & 0xFF
        outcome = "ERROR" if code else "SUCCESS"
    elif status & _SIGNAL_BITS != _SIGNAL_BITS:
        outcome, signal = "SIGNALED", status & _SIGNAL_BITS
    elif status & _CORE_BIT:
        outcome = "CORE_DUMPED"
    else:
        outcome, code = "INVALID", status
    name = "" if signal is None else _SIGNALS.get(signal, str(signal))
    return {
        "status": [outcome],
        "return_code": _optional(code),
        "signal": {"id": _optional(signal), "name": name},
    }


def _flags(flags: int | None) -> list[str]:
    if flags == 0:
        return ["NONE"]
    return [name for bit, name in enumerate(_FLAGS) if (flags or 0) >> bit & 1]


def _state(line: Line) -> list[str]:
    state = line.row.timing.state
    return [] if state is None else job_state_name(state).split("+")


def _streams(line: Line) -> _Object:
    made = {}
    for key, column in _STREAMS.items():
        made[key] = _text(getattr(line.row, column))
        pattern = getattr(line.row, f"{column}_pattern")
        made[f"{key}_expanded"] = _text(pattern and patterns.expanded(pattern))
    return made


def _hosts(line: Line) -> list[str]:
    try:
        return list(map(_text, expand_hostlist(line.row.nodelist)))
    except SlurmpackError:  # The list is still there as text, beside this one.
        return []


def _tres_entry(line: Line, id_: int, count: int) -> _Object:
    type_, _, name = _text(line.context.tres_name(id_)).partition("/")
    signed = count - (count >> 63 << 64)
    return {"type": type_, "name": name, "id": id_, "count": signed}


def _tres(line: Line, text: str | None) -> list[_Object]:
    return [_tres_entry(line, id_, count) for id_, count in counts_in(text).items()]


def _usage(line: Line, direction: str) -> _Object:
    column = f"tres_usage_{direction}"
    return {
        "max": _extremes(line, f"{column}_max"),
        "min": _extremes(line, f"{column}_min"),
        "average": _tres(line, getattr(line.row, f"{column}_ave")),
        "total": _tres(line, getattr(line.row, f"{column}_tot")),
    }


def _extremes(line: Line, column: str) -> list[_Object]:
    """Each TRES with the task and the node where it was seen."""
    counts, nodes, tasks = (
        counts_in(getattr(line.row, column + ending)) for ending in ("", "_nodeid", "_taskid")
    )
    entries = []
    for id_, count in sorted(counts.items()):
        node, task = nth_host(line.row.nodelist, nodes.get(id_)), tasks.get(id_, 0)
        if count or node or task:
            entries.append(_tres_entry(line, id_, count) | {"task": task, "node": _text(node)})
    return entries
