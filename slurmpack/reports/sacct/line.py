"""One line of the report, with the gaps that real sacct fills.

A gap is filled only where the input shows that slurmdbd had no value either.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from slurmpack.jobs.rows import Job, Step
from slurmpack.jobs.timing import Window, job_timing, step_timing
from slurmpack.messages import behaviour, tres
from slurmpack.messages.states import exit_code_and_signal
from slurmpack.messages.tres_texts import PLAIN, allocated_amount, count_in, counts_in
from slurmpack.names import Names
from slurmpack.output.units import duration
from slurmpack.reports.sacct import patterns, spelling
from slurmpack.reports.sacct.formats import Placeholder, Style, scaled
from slurmpack.wire.hostlist import nth_host
from slurmpack.wire.sentinels import INFINITE, INFINITE64, NO_VAL, NO_VAL64, known32, known64

UNKNOWN = Placeholder("Unknown")
_REMEMBERED_ALLOCATIONS = 4096


@dataclass(slots=True)
class Context:
    names: Names
    style: Style
    now: int
    """Where the clock stops for what is unfinished."""
    has_steps: bool
    shows_steps: bool
    window: Window | None
    """What -T cuts times to."""
    unnamed: set[str] = field(default_factory=set)
    """The kinds of id that were shown as numbers."""
    has_zeroed_cpu_time: bool = False
    # What is slow to spell, and comes again on the following lines.
    last_job: Job | None = None
    last_job_id: str = ""
    allocations: dict[str, str | None] = field(default_factory=dict)


class Line:
    __slots__ = (
        "context", "elapsed", "end", "job", "row", "start", "state", "step", "steps", "suspended"
    )  # fmt: skip

    def __init__(self, context: Context, job: Job, steps: list[Step], step: Step | None) -> None:
        """`steps` are those of the job that are shown, and `step` is None on the job's own line."""
        self.context, self.job, self.steps, self.step = context, job, steps, step
        self.row = step or job
        if step:
            timing = step_timing(step, job, context.now, context.window)
        else:
            timing = job_timing(job, context.now, context.window)
        self.start, self.end, self.state, self.suspended, self.elapsed = timing

    def job_id(self) -> str:
        context = self.context
        if context.last_job is not self.job:
            context.last_job = self.job
            context.last_job_id = spelling.job_id(self.job, context.style.longest_task_list)
        return context.last_job_id + spelling.step_suffix(self.step)

    @property
    def never_ran(self) -> bool:
        return bool(self.end and not self.start and not self.row.nodelist)

    def start_time(self) -> int | Placeholder | None:
        if self.never_ran:
            is_marked = self.job.release >= behaviour.MARKS_START_RECEIVED
            return Placeholder("None") if is_marked else self.end
        return self.or_unknown(self.start)

    def or_unknown(self, time: int | None) -> int | Placeholder | None:
        return time or (UNKNOWN if self.row.is_described else None)

    def planned(self, *, per_cpu: bool = False) -> int | None:
        job = self.job
        if self.step or not job.is_described:
            return None
        until = self.start or self.end or self.context.now
        seconds = max(0, until - job.time_eligible) if job.time_eligible else 0
        return seconds * (job.cpus_req or 0) if per_cpu else seconds

    def timelimit(self) -> int | Placeholder | None:
        named = {INFINITE: "UNLIMITED", NO_VAL: "Partition_Limit"}.get(self.row.timelimit or 0)
        return Placeholder(named) if named else self.row.timelimit

    def wait_status(self, stored: int | None, *, is_due: bool) -> int | None:
        """Until one is due, slurmdbd's row holds 0."""
        return 0 if stored is None and self.row.is_described and not is_due else stored

    def exit_code(self, stored: int | None, *, is_due: bool) -> str | None:
        parts = exit_code_and_signal(self.wait_status(stored, is_due=is_due))
        return parts and f"{parts[0]}:{parts[1]}"

    def cpus(self) -> int | None:
        count = count_in(self.row.tres_alloc, tres.CPU)
        if count is None and self.row.is_described:
            return count_in(self.job.tres_alloc, tres.CPU) or 0
        return count

    def cpu_seconds(self) -> int | None:
        elapsed, cpus = self.elapsed, self.cpus()
        return None if elapsed is None or cpus is None else elapsed * cpus

    def nodes(self, *, or_requested: bool = False) -> int | None:
        text = self.row.tres_alloc or (self.job.tres_req if or_requested else None)
        return self.row.nodes_alloc or count_in(text, tres.NODE) or self.row.nodes_alloc

    def nodelist(self) -> str | None:
        is_unassigned = not self.step and (self.job.is_described or self.never_ran)
        return self.row.nodelist or (Placeholder("None assigned") if is_unassigned else None)

    def requested_memory(self) -> int | None:
        job = self.job
        if self.step or not job.is_described:
            return None
        if job.tres_req or job.mem_req is None:
            return count_in(job.tres_req, tres.MEM) or 0
        shares = job.cpus_req if job.mem_req_is_per_cpu else job.nodes_alloc
        return job.mem_req * shares if shares else None

    def steps_with_cpu_time(self) -> list[Step] | None:
        """A job's CPU time is that of the steps that are shown. None if the input has no steps."""
        if self.step:
            return [self.step]
        if not self.context.shows_steps:
            self.context.has_zeroed_cpu_time = True
            return []
        has_lost_steps = self.job.is_only_saved and self.job.nodelist and not self.job.steps
        has_steps = self.context.has_steps and not has_lost_steps
        return self.steps if has_steps or not self.job.time_start else None

    def cpu_time(self, *, user: bool = True, system: bool = True) -> int | Placeholder | None:
        """Microseconds."""
        if (steps := self.steps_with_cpu_time()) is None:
            return None
        if not self.context.shows_steps:
            return Placeholder(duration(0))
        total = 0
        for step in steps:
            if user:
                total += (step.user_sec or 0) * 1_000_000 + (step.user_usec or 0)
            if system:
                total += (step.sys_sec or 0) * 1_000_000 + (step.sys_usec or 0)
        return total

    def energy(self) -> int | None:
        if self.step:
            return 0 if self.step.user_sec is None else self.step.consumed_energy
        if not (self.job.is_described or self.job.tres_alloc):
            return None
        return known64(counts_in(self.job.tres_alloc).get(tres.ENERGY, 0))

    def usage(self, column: str, tres_id: int) -> int | None:
        return count_in(getattr(self.step, column), tres_id) if self.step else None

    def usage_node(self, column: str, tres_id: int) -> str | None:
        return nth_host(self.row.nodelist, self.usage(column, tres_id))

    def usage_task(self, column: str, tres_id: int) -> int | None:
        return known32(self.usage(column, tres_id))

    def stream(self, column: str) -> str | None:
        if self.context.style.expands_patterns:
            return self.expanded_stream(column)
        path: str | None = getattr(self.row, column)
        is_relative = path and not path.startswith("/")
        return f"{self.step.cwd}/{path}" if self.step and self.step.cwd and is_relative else path

    def expanded_stream(self, column: str) -> str | None:
        path: str | None = getattr(self.row, column)
        user = self.context.names.user(self.job.cluster, self.job.id_assoc, self.job.id_user)
        return path and patterns.expanded(path, self.job, self.step, user)

    def reservation(self) -> str | None:
        return self.context.names.reservation(self.job.cluster, self.job.id_resv)

    def cluster(self) -> str | None:
        return self.context.names.cluster(self.job.cluster)

    def account(self) -> str | None:
        return self.job.account or self.context.names.account(self.job.cluster, self.job.id_assoc)

    def user(self) -> str | None:
        job = self.job
        id_assoc = None if self.context.style.prefers_uids else job.id_assoc
        name = self.context.names.user(job.cluster, id_assoc, job.id_user)
        return name or self._numbered("user", job.id_user)

    def killer(self) -> str | None:
        uid = self.row.kill_requid
        if uid is not None and uid == self.job.id_user:
            return self.user()
        return self.context.names.user(None, None, uid) or self._numbered("user", uid)

    def tres_name(self, id_: int) -> str:
        return self.context.names.tres.get(id_) or self._numbered("TRES", id_) or ""

    def group(self) -> str | None:
        gid = self.job.id_group
        return (
            None
            if gid is None
            else self.context.names.gids.get(gid) or self._numbered("group", gid)
        )

    def qos(self) -> str | None:
        id_qos = self.job.id_qos
        return self.context.names.qos.get(id_qos or 0) or self._numbered("QOS", id_qos)

    def _numbered(self, kind: str, number: int | None) -> str | None:
        if number is None:
            return None
        self.context.unnamed.add(kind)
        return str(number)

    def tres_list(self, column: str) -> str | None:
        """The `name=value` list of a column of allocations, usage, nodes or tasks."""
        if not (text := getattr(self.row, column, None)):
            return None
        if column.startswith("tres_usage"):
            return self._spelled_tres(column, text)
        known = self.context.allocations
        if text not in known:
            if len(known) > _REMEMBERED_ALLOCATIONS:
                known.clear()
            known[text] = self._spelled_tres(column, text)
        return known[text]

    def _spelled_tres(self, column: str, text: str) -> str | None:
        entries = []
        for id_, count in counts_in(text).items():
            if count != NO_VAL64:
                name = self.tres_name(id_)
                entries.append(f"{name}={self._tres_value(column, name, count)}")
        return ",".join(sorted(entries)) or None

    def _tres_value(self, column: str, name: str, count: int) -> str:
        is_usage, style = column.startswith("tres_usage"), self.context.style
        if count == INFINITE64:
            return "NONE"
        if column.endswith("_nodeid"):
            return nth_host(self.row.nodelist, count) or "(null)"
        if column.endswith("_taskid") or (is_usage and name.endswith("/gpuutil")):
            return str(count)
        if is_usage:
            return duration(count // 1000) if name == "cpu" else scaled(count, PLAIN, style)
        return allocated_amount(name, count, style.units, style.convert)
