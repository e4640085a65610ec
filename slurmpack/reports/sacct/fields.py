"""sacct's fields: each one's name, default width, kind of value, and where the value comes from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from slurmpack.jobs.words import reason
from slurmpack.messages import tres
from slurmpack.messages.tres_texts import count_in
from slurmpack.reports.sacct import formats as f
from slurmpack.reports.sacct import spelling
from slurmpack.reports.sacct.formats import Kind
from slurmpack.reports.sacct.line import UNKNOWN, Line

Getter = Callable[[Line], Any]


class Field(NamedTuple):
    name: str
    width: int
    """Negative for text at the left."""
    kind: Kind
    value: Getter
    needs: tuple[str, ...] = ()
    """Which of `archived.needless_columns` it reads. Those that no field reads are not loaded."""


def _job(column: str) -> Getter:
    """On the job's line only."""
    return lambda line: None if line.step else getattr(line.job, column)


def _step(column: str) -> Getter:
    return lambda line: line.step and getattr(line.step, column)


def _own(column: str) -> Getter:
    """The job's on its line, and the step's on its."""
    return attrgetter(f"row.{column}")


def _shared(column: str) -> Getter:
    """The job's, on every line."""
    return attrgetter(f"job.{column}")


def _either(on_job: Getter, on_step: Getter = lambda _: None) -> Getter:
    return lambda line: on_step(line) if line.step else on_job(line)


def _name(line: Line) -> str | None:
    return line.step.step_name if line.step else line.job.job_name


def _spelled(value: Getter, spell: Callable[[Any], Any]) -> Getter:
    return lambda line: None if (found := value(line)) is None else spell(found)


def _frequency(name: str, width: int, column: str) -> Field:
    def requested(line: Line) -> Any:
        found = getattr(line.row, column, None)
        return UNKNOWN if found is None and line.row.is_described else found

    return Field(name, width, f.FREQUENCY_REQUEST, requested, (column,))


def _state(line: Line) -> str | None:
    return None if line.state is None else spelling.state(line.state, line.row.kill_requid)


def _exit_code(line: Line) -> str | None:
    return line.exit_code(line.row.exit_code, is_due=bool(line.row.time_end))


def _derived_exit_code(line: Line) -> str | None:
    return line.exit_code(line.job.derived_ec, is_due=False)


def _reason(line: Line) -> str | None:
    number = line.job.state_reason_prev
    return None if number is None else reason(number, line.job.release)


def _average_frequency(line: Line) -> float | None:
    if line.step is None:
        return None
    return 0 if line.step.user_sec is None else line.step.act_cpufreq


def _stream(name: str, column: str) -> Field:
    return Field(name, 20, f.TEXT, lambda line: line.stream(column), (column, "cwd", "work_dir"))


def _resource(name: str, kind: Kind, column: str, tres_id: int, *widths: int) -> Iterator[Field]:
    """A value, and with three widths also the node and the task where it was seen."""
    column = f"tres_usage_{column}"
    yield Field(name, widths[0], kind, lambda line: line.usage(column, tres_id), (column,))
    if widths[1:]:
        node = partial(Line.usage_node, column=f"{column}_nodeid", tres_id=tres_id)
        task = partial(Line.usage_task, column=f"{column}_taskid", tres_id=tres_id)
        yield Field(f"{name}Node", widths[1], f.TEXT, node, (f"{column}_nodeid",))
        yield Field(f"{name}Task", widths[2], f.NUMBER, task, (f"{column}_taskid",))


def _tres_usage(direction: str) -> Iterator[Field]:
    for part in ("Ave", "Max", "MaxNode", "MaxTask", "Min", "MinNode", "MinTask", "Tot"):
        name = f"TRESUsage{direction}{part}"
        ending = f"{part[:3]}_{part[3:]}id" if part[3:] else part
        column = f"tres_usage_{direction}_{ending}".lower()
        yield Field(name, len(name), f.TEXT, partial(Line.tres_list, column=column), (column,))


# An abbreviation means the first field that it fits, so the order is sacct's own.
FIELDS = (
    Field("Account", 10, f.TEXT, Line.account),
    Field("AdminComment", 15, f.TEXT, _job("admin_comment")),
    Field("AllocCPUS", 10, f.NUMBER, Line.cpus),
    Field("AllocNodes", 10, f.NODES, Line.nodes),
    Field("AllocTRES", 10, f.TEXT, lambda line: line.tres_list("tres_alloc")),
    Field("AssocID", 7, f.NUMBER, _shared("id_assoc")),
    *_resource("AveCPU", f.MILLISECONDS, "in_ave", tres.CPU, 10),
    Field("AveCPUFreq", 10, f.KILOHERTZ, _average_frequency),
    *_resource("AveDiskRead", f.DISK, "in_ave", tres.FS_DISK, 14),
    *_resource("AveDiskWrite", f.DISK, "out_ave", tres.FS_DISK, 14),
    *_resource("AvePages", f.COUNT, "in_ave", tres.PAGES, 10),
    *_resource("AveRSS", f.COUNT, "in_ave", tres.MEM, 10),
    *_resource("AveVMSize", f.COUNT, "in_ave", tres.VMEM, 10),
    Field("BlockID", 16, f.TEXT, _job("id_block")),
    Field("Cluster", 10, f.TEXT, Line.cluster),
    Field("Comment", 14, f.TEXT, _job("derived_es")),
    Field("Constraints", 19, f.TEXT, _job("constraints")),
    Field("ConsumedEnergy", 14, f.JOULES, Line.energy),
    Field("ConsumedEnergyRaw", 17, f.NUMBER, Line.energy),
    Field("Container", 19, f.TEXT, _own("container"), ("container",)),
    Field("CPUTime", 10, f.SECONDS, Line.cpu_seconds),
    Field("CPUTimeRAW", 10, f.NUMBER, Line.cpu_seconds),
    Field("DBIndex", -21, f.NUMBER, _shared("job_db_inx")),
    Field("DerivedExitCode", 15, f.TEXT, _either(_derived_exit_code)),
    Field("Elapsed", 10, f.SECONDS, attrgetter("elapsed")),
    Field("ElapsedRaw", 10, f.NUMBER, attrgetter("elapsed")),
    Field(
        "Eligible",
        19,
        f.MOMENT,
        _either(lambda line: line.or_unknown(line.job.time_eligible), Line.start_time),
    ),
    Field("End", 19, f.MOMENT, lambda line: line.or_unknown(line.end)),
    Field("Exclusive", 14, f.TEXT, _job("exclusive")),
    Field("ExitCode", 8, f.TEXT, _exit_code),
    Field("Extra", 14, f.TEXT, _job("extra")),
    Field("FailedNode", 8, f.TEXT, _job("failed_node")),
    Field("Flags", 19, f.TEXT, _spelled(_job("flags"), spelling.job_flags)),
    Field("GID", 6, f.NUMBER, _job("id_group")),
    Field("Group", 9, f.TEXT, _either(Line.group)),
    Field("JobID", -12, f.TEXT, Line.job_id),
    Field(
        "JobIDRaw",
        -12,
        f.TEXT,
        lambda line: spelling.raw_job_id(line.job) + spelling.step_suffix(line.step),
    ),
    Field("JobName", 10, f.TEXT, _name),
    Field("Layout", 9, f.TEXT, _spelled(_step("task_dist"), spelling.layout), ("task_dist",)),
    Field("Licenses", 10, f.TEXT, _job("licenses")),
    *_resource("MaxDiskRead", f.DISK, "in_max", tres.FS_DISK, 12, 15, 15),
    *_resource("MaxDiskWrite", f.DISK, "out_max", tres.FS_DISK, 12, 16, 16),
    *_resource("MaxPages", f.COUNT, "in_max", tres.PAGES, 8, 12, 14),
    *_resource("MaxRSS", f.COUNT, "in_max", tres.MEM, 10, 10, 10),
    *_resource("MaxVMSize", f.COUNT, "in_max", tres.VMEM, 10, 14, 14),
    Field("McsLabel", 12, f.TEXT, _job("mcs_label")),
    *_resource("MinCPU", f.MILLISECONDS, "in_min", tres.CPU, 10, 10, 10),
    Field("NCPUS", 10, f.NUMBER, Line.cpus),
    Field("NNodes", 8, f.NUMBER, partial(Line.nodes, or_requested=True)),
    Field("NodeList", 15, f.TEXT, Line.nodelist),
    Field("NTasks", 8, f.NUMBER, _step("task_cnt"), ("task_cnt",)),
    Field("OriginalSLUID", 14, f.TEXT, _spelled(_shared("sluid"), spelling.sluid)),
    Field("OverSubscribe", 14, f.TEXT, _job("oversubscribe")),
    Field("Partition", 10, f.TEXT, _job("partition")),
    Field("Planned", 10, f.SECONDS, Line.planned),
    Field("PlannedCPU", 10, f.SECONDS, partial(Line.planned, per_cpu=True)),
    Field("PlannedCPURAW", 13, f.NUMBER, partial(Line.planned, per_cpu=True)),
    Field("Priority", 10, f.NUMBER, _job("priority")),
    Field("QOS", 10, f.TEXT, _either(Line.qos)),
    Field("QOSRAW", 6, f.NUMBER, _job("id_qos")),
    Field("QOSREQ", 10, f.TEXT, _job("qos_req")),
    Field("Reason", 22, f.TEXT, _either(_reason)),
    _frequency("ReqCPUFreq", 10, "req_cpufreq"),
    _frequency("ReqCPUFreqGov", 13, "req_cpufreq_gov"),
    _frequency("ReqCPUFreqMax", 13, "req_cpufreq"),
    _frequency("ReqCPUFreqMin", 13, "req_cpufreq_min"),
    Field("ReqCPUS", 8, f.NUMBER, _either(_job("cpus_req"), Line.cpus)),
    Field("ReqMem", 10, f.MEBIBYTES, Line.requested_memory),
    Field(
        "ReqNodes",
        8,
        f.COUNT,
        _either(lambda line: count_in(line.job.tres_req, tres.NODE), Line.nodes),
    ),
    Field("ReqTRES", 10, f.TEXT, lambda line: line.tres_list("tres_req")),
    Field("Reservation", 20, f.TEXT, _either(Line.reservation)),
    Field("ReservationId", 8, f.NUMBER, _job("id_resv")),
    Field("ReqReservation", 20, f.TEXT, _job("resv_req")),
    Field("Restarts", 8, f.NUMBER, _job("restart_cnt")),
    Field("SegmentSize", 11, f.NUMBER, _job("segment_size")),
    Field("SLUID", 14, f.TEXT, _spelled(_shared("job_db_inx"), spelling.sluid)),
    Field("Start", 19, f.MOMENT, Line.start_time),
    Field("State", 10, f.TEXT, _state),
    _stream("StdErr", "std_err"),
    _stream("StdIn", "std_in"),
    _stream("StdOut", "std_out"),
    Field("Submit", 19, f.MOMENT, _either(_job("time_submit"), Line.start_time)),
    Field("SubmitLine", 20, f.TEXT, _own("submit_line"), ("submit_line",)),
    Field("Suspended", 10, f.SECONDS, attrgetter("suspended")),
    Field("SystemComment", 15, f.TEXT, _job("system_comment")),
    Field("SystemCPU", 10, f.MICROSECONDS, partial(Line.cpu_time, user=False)),
    Field("Timelimit", 10, f.MINUTES, Line.timelimit),
    Field("TimelimitRaw", 10, f.RAW_MINUTES, Line.timelimit),
    Field("TotalCPU", 10, f.MICROSECONDS, Line.cpu_time),
    *_tres_usage("In"),
    *_tres_usage("Out"),
    Field("UID", 6, f.NUMBER, _job("id_user")),
    Field("User", 9, f.TEXT, _either(Line.user)),
    Field("UserCPU", 10, f.MICROSECONDS, partial(Line.cpu_time, system=False)),
    Field("WCKey", 10, f.TEXT, _job("wckey")),
    Field("WCKeyID", 10, f.NUMBER, _job("id_wckey")),
    Field("WorkDir", 20, f.TEXT, _job("work_dir"), ("work_dir",)),
)
