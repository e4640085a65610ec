"""Jobs and steps, under the column names of slurmdbd's tables, the same for every release.

None is anything that is unset or that the input doesn't hold; no text is empty. Times are epoch
seconds. Exit codes are wait statuses. TRES are Slurm's `id=count` texts, where a count can be
NO_VAL64: allocations have memory in MiB, and usage has the units of `TresUsage`.
"""

from __future__ import annotations

from dataclasses import dataclass, field, fields

from slurmpack.messages.job_values import per_cpu_bit
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import NO_VAL, NO_VAL64


@dataclass(kw_only=True, slots=True)
class Step:
    release: Release
    is_described: bool = False
    """Whether the input has its start message or its archived row."""
    id_step: int
    """Today's unsigned number, such as BATCH_STEP."""
    step_het_comp: int | None = None
    step_name: str | None = None
    state: int | None = None
    exit_code: int | None = None
    kill_requid: int | None = None
    time_start: int | None = None
    time_end: int | None = None
    time_suspended: int | None = None
    """Seconds. None if a suspension's start is missing. One that hasn't ended doesn't count."""
    timelimit: int | None = None
    """Minutes."""
    nodelist: str | None = None
    node_inx: str | None = None
    nodes_alloc: int | None = None
    task_cnt: int | None = None
    task_dist: int | None = None
    tres_alloc: str | None = None
    req_cpufreq_min: int | None = None
    req_cpufreq: int | None = None
    req_cpufreq_gov: int | None = None
    container: str | None = None
    cwd: str | None = None
    std_err: str | None = None
    std_in: str | None = None
    std_out: str | None = None
    submit_line: str | None = None
    user_sec: int | None = None
    """None, like all below, if no usage was gathered."""
    user_usec: int | None = None
    sys_sec: int | None = None
    sys_usec: int | None = None
    act_cpufreq: float | None = None
    consumed_energy: int | None = None
    tres_usage_in_ave: str | None = None
    tres_usage_in_max: str | None = None
    tres_usage_in_max_nodeid: str | None = None
    tres_usage_in_max_taskid: str | None = None
    tres_usage_in_min: str | None = None
    tres_usage_in_min_nodeid: str | None = None
    tres_usage_in_min_taskid: str | None = None
    tres_usage_in_tot: str | None = None
    tres_usage_out_ave: str | None = None
    tres_usage_out_max: str | None = None
    tres_usage_out_max_nodeid: str | None = None
    tres_usage_out_max_taskid: str | None = None
    tres_usage_out_min: str | None = None
    tres_usage_out_min_nodeid: str | None = None
    tres_usage_out_min_taskid: str | None = None
    tres_usage_out_tot: str | None = None


@dataclass(kw_only=True, slots=True)
class Job:
    release: Release
    cluster: str | None = None
    """A queue doesn't name its cluster, nor does a connection captured after its handshake."""
    origin: str = ""
    """What tells unnamed clusters apart: the host that sent it, or else the file that holds it."""
    is_described: bool = False
    """Whether the input has its start message or its archived row."""
    is_archived: bool = False
    is_only_saved: bool = False
    """Whether only `job_state` tells of it, which drops each step as it ends."""
    steps: list[Step] = field(default_factory=list)
    """In sacct's order."""
    suspensions: list[tuple[int, int | None]] = field(default_factory=list)
    """The start and the end of each."""
    id_job: int | None = None
    job_db_inx: int | None = None
    sluid: int | None = None
    id_array_job: int | None = None
    id_array_task: int | None = None
    array_task_str: str | None = None
    """The tasks that are still pending, as a hexadecimal mask."""
    array_task_pending: int | None = None
    array_max_tasks: int | None = None
    het_job_id: int | None = None
    het_job_offset: int | None = None
    job_name: str | None = None
    id_user: int | None = None
    id_group: int | None = None
    id_assoc: int | None = None
    account: str | None = None
    partition: str | None = None
    id_qos: int | None = None
    qos_req: str | None = None
    id_resv: int | None = None
    resv_req: str | None = None
    wckey: str | None = None
    id_wckey: int | None = None
    state: int | None = None
    """A JobState, or JOB_REQUEUE, JOB_RESIZING or JOB_REVOKED."""
    state_reason_prev: int | None = None
    exit_code: int | None = None
    derived_ec: int | None = None
    kill_requid: int | None = None
    failed_node: str | None = None
    restart_cnt: int | None = None
    time_submit: int | None = None
    time_eligible: int | None = None
    time_start: int | None = None
    time_end: int | None = None
    time_suspended: int | None = None
    """As in a step."""
    timelimit: int | None = None
    """Minutes, INFINITE for no limit, or NO_VAL for the partition's."""
    priority: int | None = None
    flags: int | None = None
    nodelist: str | None = None
    node_inx: str | None = None
    nodes_alloc: int | None = None
    cpus_req: int | None = None
    mem_req: int | None = None
    """MiB, for each CPU or each node."""
    mem_req_is_per_cpu: bool | None = None
    tres_alloc: str | None = None
    tres_req: str | None = None
    constraints: str | None = None
    licenses: str | None = None
    exclusive: str | None = None
    oversubscribe: str | None = None
    segment_size: int | None = None
    container: str | None = None
    mcs_label: str | None = None
    id_block: str | None = None
    work_dir: str | None = None
    std_err: str | None = None
    std_in: str | None = None
    std_out: str | None = None
    submit_line: str | None = None
    derived_es: str | None = None
    """The job's comment."""
    admin_comment: str | None = None
    system_comment: str | None = None
    extra: str | None = None
    script_hash: str | None = None
    """A message names the script and the environment by hash, and an archive by index."""
    script_hash_inx: int | None = None
    env_hash: str | None = None
    env_hash_inx: int | None = None
    batch_script: str | None = field(default=None, repr=False)
    """None, like the environment, unless the index keeps scripts."""
    env_vars: str | None = field(default=None, repr=False)

    @property
    def rows(self) -> list[Job | Step]:
        """Itself, then its steps."""
        return [self, *self.steps]


_NOT_COLUMNS = (
    "release",
    "cluster",
    "origin",
    "is_described",
    "is_archived",
    "is_only_saved",
    "steps",
    "suspensions",
)
JOB_COLUMNS = tuple(f.name for f in fields(Job) if f.name not in _NOT_COLUMNS)
STEP_COLUMNS = tuple(f.name for f in fields(Step) if f.name not in _NOT_COLUMNS)


def set_memory_request(job: Job, request: int | None, release: Release) -> None:
    if request is None or request in (NO_VAL, NO_VAL64):
        job.mem_req = job.mem_req_is_per_cpu = None
    else:
        bit = per_cpu_bit(release)
        job.mem_req, job.mem_req_is_per_cpu = request & ~bit, bool(request & bit)


def lay_over(row: Job | Step, later: Job | Step) -> None:
    """Take every column that `later` has."""
    for name in JOB_COLUMNS if isinstance(row, Job) else STEP_COLUMNS:
        if (value := getattr(later, name)) is not None:
            setattr(row, name, value)
    row.is_described |= later.is_described


def job_order(job: Job) -> tuple[int, int, int, int]:
    """sacct's: by submit time, then array, then id."""
    task = NO_VAL if job.id_array_task is None else job.id_array_task
    submit = job.time_submit or (job.time_end or 1) - 1
    return submit, job.id_array_job or 0, task, job.id_job or 0


def step_order(step: Step) -> tuple[int, int, int]:
    """As SQL sorts them: the special steps are negative, and no component comes last."""
    number = step.id_step - (step.id_step >> 31 << 32)
    component = NO_VAL if step.step_het_comp is None else step.step_het_comp
    return number, component, step.time_start or 0
