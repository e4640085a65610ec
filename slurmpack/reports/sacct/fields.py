"""sacct's fields: each one's name, default width, kind of value, and SQL for the value.

The SQL is over `shown_jobs` and `shown_steps` of `jobs.Matches`, and what `report` adds to them.
A gap is filled as real sacct fills it, but only where the input shows that slurmdbd had no value.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from slurmpack.jobs.rows import STEP_NAME
from slurmpack.messages import behaviour, tres
from slurmpack.reports.sacct import formats as f
from slurmpack.reports.sacct import patterns
from slurmpack.reports.sacct.formats import Kind, Style, paired
from slurmpack.wire.sentinels import INFINITE, NO_VAL


class Field(NamedTuple):
    name: str
    width: int
    """Negative for text at the left."""
    kind: Kind
    of_job: str | None
    of_step: str | None = None


def _both(sql: str) -> tuple[str, str]:
    return sql, sql


def _or_word(number: str, word: str) -> str:
    """`word` is SQL for what sacct prints if the number is unset."""
    return f"coalesce(({number})::varchar, {word})"


def _or_unknown(number: str) -> str:
    return _or_word(number, "case when is_described then 'Unknown' end")


def _count(text: str, tres_id: int) -> str:
    return f"tres_count({text}, {tres_id})"


def _nodes(tres_text: str) -> str:
    return (
        f"coalesce(nullif(nodes_alloc, 0), nullif({_count(tres_text, tres.NODE)}, 0), nodes_alloc)"
    )


def _cpus(of_job: str) -> str:
    otherwise = f"case when is_described then coalesce({of_job}, 0) end"
    return f"coalesce({_count('tres_alloc', tres.CPU)}, {otherwise})"


def wait_status(column: str, *, is_due: str = "time_end is not null") -> str:
    """Until a status is due, slurmdbd's row holds 0."""
    return f"coalesce({column}, case when is_described and not ({is_due}) then 0 end)"


def _exit_code(status: str) -> str:
    return f"exit_number({status}) || ':' || exit_signal({status})"


def _start(release: str) -> str:
    is_marked = f"{release} >= '{behaviour.MARKS_START_RECEIVED}'"
    if_never_ran = f"if({is_marked}, 'None', shown_end::varchar)"
    return f"if({_NEVER_RAN}, {if_never_ran}, {_or_unknown('shown_start')})"


def _cpu_time(*kinds: str) -> tuple[str, str]:
    """Microseconds. A job's are those of its steps that are shown."""
    of_job = " + ".join(f"coalesce(steps_{kind}, 0)" for kind in kinds)
    of_step = " + ".join(STEP_CPU_TIMES[kind] for kind in kinds)
    return f"case when {KNOWS_CPU_TIME} then {of_job} end", of_step


def _frequency(name: str, width: int, column: str) -> Field:
    return Field(name, width, f.FREQUENCY_REQUEST, _or_unknown("null"), _or_unknown(column))


def _stream(name: str, path: str) -> Field:
    in_folder = f"if(cwd is null or starts_with({path}, '/'), {path}, cwd || '/' || {path})"
    return Field(name, 20, f.TEXT, path, in_folder)


def _resource(name: str, kind: Kind, column: str, tres_id: int, *widths: int) -> Iterator[Field]:
    """A value, and with three widths also the node and the task where it was seen."""
    value, node, task = (
        _count(f"tres_usage_{column}{end}", tres_id) for end in ("", "_nodeid", "_taskid")
    )
    yield Field(name, widths[0], kind, None, value)
    if widths[1:]:
        yield Field(f"{name}Node", widths[1], f.HOST, None, node)
        yield Field(f"{name}Task", widths[2], f.NUMBER, None, f"below({task}, {NO_VAL})")


def _tres_usage(direction: str) -> Iterator[Field]:
    for part in ("Ave", "Max", "MaxNode", "MaxTask", "Min", "MinNode", "MinTask", "Tot"):
        name, ending = (
            f"TRESUsage{direction}{part}",
            f"{part[:3]}_{part[3:]}id" if part[3:] else part,
        )
        column = f"tres_usage_{direction}_{ending}".lower()
        kind = {"": f.TRES_USAGE, "Node": f.TRES_NODES, "Task": f.TRES_TASKS}[part[3:]]
        yield Field(
            name,
            len(name),
            kind,
            None,
            column,
        )


STEP_CPU_TIMES = {
    kind: f"(coalesce({kind}_sec, 0)::hugeint * 1000000 + coalesce({kind}_usec, 0))"
    for kind in ("user", "sys")
}
"""`report` gives each job their sums as `steps_user` and `steps_sys`."""
KNOWS_CPU_TIME = """(not $shows_steps or time_start is null
    or $has_steps and not (is_only_saved and nodelist is not null and steps_user is null))"""
"""Unknown if the input has no steps at all, or only a saved job that has dropped its steps."""
_NEVER_RAN = "(shown_end is not null and shown_start is null and nodelist is null)"
_RAW_ID = "coalesce(id_job::varchar, '?')"
_JOB_ID = f"""coalesce(
    id_array_job || '_[' || task_list || coalesce('%' || array_max_tasks, '') || ']',
    id_array_job || '_' || id_array_task, het_job_id || '+' || het_job_offset, {_RAW_ID}
)"""
_STEP_SUFFIX = f" || '.' || {STEP_NAME} || coalesce('+' || step_het_comp, '')"
_CPUS = _cpus("null"), _cpus(_count("job_tres_alloc", tres.CPU))
_CPU_SECONDS = [f"elapsed::hugeint * {cpus}" for cpus in _CPUS]
_NODES = _both(_nodes("tres_alloc"))
_ENERGY = (
    f"""case when is_described or tres_alloc is not null then
        if(',{tres.ENERGY}=' in concat(',', tres_alloc), {_count("tres_alloc", tres.ENERGY)}, 0)
    end""",
    "if(user_sec is null, 0, consumed_energy)",
)
_PLANNED = """case when is_described
    then greatest(0, coalesce(shown_start, shown_end, now) - time_eligible) end"""
_PLANNED_CPU = f"({_PLANNED})::hugeint * coalesce(cpus_req, 0)"
_MEMORY = f"""case when not is_described then null
    when tres_req is not null or mem_req is null then coalesce({_count("tres_req", tres.MEM)}, 0)
    else mem_req::hugeint * nullif(if(mem_req_is_per_cpu, cpus_req, nodes_alloc), 0) end"""
_STEP_START = _start("job_release")
_TIMELIMIT = _both(f"""case timelimit when {INFINITE} then 'UNLIMITED'
    when {NO_VAL} then 'Partition_Limit' else timelimit::varchar end""")
_NODELIST = f"coalesce(nodelist, case when is_described or {_NEVER_RAN} then '{f.UNASSIGNED}' end)"

# An abbreviation means the first field that it fits, so the order is sacct's own.
FIELDS = (
    Field("Account", 10, f.TEXT, *_both("coalesce(account, association_account)")),
    Field("AdminComment", 15, f.TEXT, "admin_comment"),
    Field("AllocCPUS", 10, f.NUMBER, *_CPUS),
    Field("AllocNodes", 10, f.NODES, *_NODES),
    Field("AllocTRES", 10, f.ALLOCATION, *_both("tres_alloc")),
    Field("AssocID", 7, f.NUMBER, *_both("id_assoc")),
    *_resource("AveCPU", f.MILLISECONDS, "in_ave", tres.CPU, 10),
    Field("AveCPUFreq", 10, f.KILOHERTZ, None, "if(user_sec is null, 0, act_cpufreq)"),
    *_resource("AveDiskRead", f.DISK, "in_ave", tres.FS_DISK, 14),
    *_resource("AveDiskWrite", f.DISK, "out_ave", tres.FS_DISK, 14),
    *_resource("AvePages", f.COUNT, "in_ave", tres.PAGES, 10),
    *_resource("AveRSS", f.COUNT, "in_ave", tres.MEM, 10),
    *_resource("AveVMSize", f.COUNT, "in_ave", tres.VMEM, 10),
    Field("BlockID", 16, f.TEXT, "id_block"),
    Field("Cluster", 10, f.TEXT, *_both("cluster")),
    Field("Comment", 14, f.TEXT, "derived_es"),
    Field("Constraints", 19, f.TEXT, "constraints"),
    Field("ConsumedEnergy", 14, f.JOULES, *_ENERGY),
    Field("ConsumedEnergyRaw", 17, f.NUMBER, *_ENERGY),
    Field("Container", 19, f.TEXT, *_both("container")),
    Field("CPUTime", 10, f.SECONDS, *_CPU_SECONDS),
    Field("CPUTimeRAW", 10, f.NUMBER, *_CPU_SECONDS),
    Field("DBIndex", -21, f.NUMBER, *_both("job_db_inx")),
    Field("DerivedExitCode", 15, f.TEXT, _exit_code(wait_status("derived_ec", is_due="false"))),
    Field("Elapsed", 10, f.SECONDS, *_both("elapsed")),
    Field("ElapsedRaw", 10, f.NUMBER, *_both("elapsed")),
    Field("Eligible", 19, f.MOMENT, _or_unknown("time_eligible"), _STEP_START),
    Field("End", 19, f.MOMENT, *_both(_or_unknown("shown_end"))),
    Field("Exclusive", 14, f.TEXT, "exclusive"),
    Field("ExitCode", 8, f.TEXT, *_both(_exit_code(wait_status("exit_code")))),
    Field("Extra", 14, f.TEXT, "extra"),
    Field("FailedNode", 8, f.TEXT, "failed_node"),
    Field("Flags", 19, f.FLAGS, "flags"),
    Field("GID", 6, f.NUMBER, "id_group"),
    Field("Group", 9, f.named("group"), paired("id_group", "group_name")),
    Field("JobID", -12, f.TEXT, _JOB_ID, _JOB_ID + _STEP_SUFFIX),
    Field("JobIDRaw", -12, f.TEXT, _RAW_ID, _RAW_ID + _STEP_SUFFIX),
    Field("JobName", 10, f.TEXT, "job_name", "step_name"),
    Field("Layout", 9, f.LAYOUT, None, "task_dist"),
    Field("Licenses", 10, f.TEXT, "licenses"),
    *_resource("MaxDiskRead", f.DISK, "in_max", tres.FS_DISK, 12, 15, 15),
    *_resource("MaxDiskWrite", f.DISK, "out_max", tres.FS_DISK, 12, 16, 16),
    *_resource("MaxPages", f.COUNT, "in_max", tres.PAGES, 8, 12, 14),
    *_resource("MaxRSS", f.COUNT, "in_max", tres.MEM, 10, 10, 10),
    *_resource("MaxVMSize", f.COUNT, "in_max", tres.VMEM, 10, 14, 14),
    Field("McsLabel", 12, f.TEXT, "mcs_label"),
    *_resource("MinCPU", f.MILLISECONDS, "in_min", tres.CPU, 10, 10, 10),
    Field("NCPUS", 10, f.NUMBER, *_CPUS),
    Field("NNodes", 8, f.NUMBER, *_both(_nodes("coalesce(tres_alloc, tres_req)"))),
    Field("NodeList", 15, f.NODELIST, _NODELIST, "nodelist"),
    Field("NTasks", 8, f.NUMBER, None, "task_cnt"),
    Field("OriginalSLUID", 14, f.SLUID, *_both("sluid")),
    Field("OverSubscribe", 14, f.TEXT, "oversubscribe"),
    Field("Partition", 10, f.TEXT, "partition"),
    Field("Planned", 10, f.SECONDS, _PLANNED),
    Field("PlannedCPU", 10, f.SECONDS, _PLANNED_CPU),
    Field("PlannedCPURAW", 13, f.NUMBER, _PLANNED_CPU),
    Field("Priority", 10, f.NUMBER, "priority"),
    Field("QOS", 10, f.named("QOS"), paired("id_qos", "qos_name")),
    Field("QOSRAW", 6, f.NUMBER, "id_qos"),
    Field("QOSREQ", 10, f.TEXT, "qos_req"),
    Field("Reason", 22, f.REASON, paired("state_reason_prev", "release")),
    _frequency("ReqCPUFreq", 10, "req_cpufreq"),
    _frequency("ReqCPUFreqGov", 13, "req_cpufreq_gov"),
    _frequency("ReqCPUFreqMax", 13, "req_cpufreq"),
    _frequency("ReqCPUFreqMin", 13, "req_cpufreq_min"),
    Field("ReqCPUS", 8, f.NUMBER, "cpus_req", _CPUS[1]),
    Field("ReqMem", 10, f.MEBIBYTES, _MEMORY),
    Field("ReqNodes", 8, f.COUNT, _count("tres_req", tres.NODE), _NODES[1]),
    Field("ReqTRES", 10, f.ALLOCATION, "tres_req"),
    Field("Reservation", 20, f.RESERVATION, paired("id_resv", "cluster")),
    Field("ReservationId", 8, f.NUMBER, "id_resv"),
    Field("ReqReservation", 20, f.TEXT, "resv_req"),
    Field("Restarts", 8, f.NUMBER, "restart_cnt"),
    Field("SegmentSize", 11, f.NUMBER, "segment_size"),
    Field("SLUID", 14, f.SLUID, *_both("job_db_inx")),
    Field("Start", 19, f.MOMENT, _start("release"), _STEP_START),
    Field("State", 10, f.STATE, *_both(paired("shown_state", "kill_requid"))),
    _stream("StdErr", "std_err"),
    _stream("StdIn", "std_in"),
    _stream("StdOut", "std_out"),
    Field("Submit", 19, f.MOMENT, "time_submit", _STEP_START),
    Field("SubmitLine", 20, f.TEXT, *_both("submit_line")),
    Field("Suspended", 10, f.SECONDS, *_both("suspended")),
    Field("SystemComment", 15, f.TEXT, "system_comment"),
    Field("SystemCPU", 10, f.MICROSECONDS, *_cpu_time("sys")),
    Field("Timelimit", 10, f.MINUTES, *_TIMELIMIT),
    Field("TimelimitRaw", 10, f.RAW_MINUTES, *_TIMELIMIT),
    Field("TotalCPU", 10, f.MICROSECONDS, *_cpu_time("user", "sys")),
    *_tres_usage("In"),
    *_tres_usage("Out"),
    Field("UID", 6, f.NUMBER, "id_user"),
    Field("User", 9, f.named("user"), paired("id_user", "user_name")),
    Field("UserCPU", 10, f.MICROSECONDS, *_cpu_time("user")),
    Field("WCKey", 10, f.TEXT, "wckey"),
    Field("WCKeyID", 10, f.NUMBER, "id_wckey"),
    Field("WorkDir", 20, f.TEXT, "work_dir"),
)
BY_NAME = {field.name: field for field in FIELDS}


def styled(field: Field, style: Style) -> Field:
    """With the flags that change what a field holds."""
    if field.name == "User" and style.prefers_uids:
        return field._replace(of_job=paired("id_user", "uid_name"))
    if field.name.startswith("Std") and style.expands_patterns and (path := field.of_job):
        of_job, of_step = (patterns.arguments(path, is_of_step=each) for each in (False, True))
        return field._replace(kind=f.EXPANDED_PATH, of_job=of_job, of_step=of_step)
    return field
