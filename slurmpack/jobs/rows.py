"""Jobs and steps, under the column names of slurmdbd's tables, the same for every release.

None is anything that is unset or that the input doesn't hold; no text is empty. Times are epoch
seconds. Exit codes are wait statuses. TRES are Slurm's `id=count` texts, where a count can be
NO_VAL64: allocations have memory in MiB, and usage has the units of `TresUsage`.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import NamedTuple

from slurmpack.wire.releases import Release
from slurmpack.wire.step_ids import STEP_NAMES


class Timing(NamedTuple):
    """A row's times as slurmdbd answers them: gaps are filled, and `sacct -T` cuts them."""

    start: int | None
    end: int | None
    state: int | None
    suspended: int | None
    elapsed: int | None


class Step(SimpleNamespace):
    """An instance holds only the columns that are set, and the class gives None for the rest."""

    release: Release
    is_described: bool = False
    """Whether the input has the step's start message or its archived row."""
    timing: Timing
    """Only in the answer to a selection."""
    completion: int | None = None
    """Only during a replay: the `_row` of the DBD_STEP_COMPLETE that has the step's usage."""
    id_step: int
    """Unsigned, and numbered as in the newest release, such as BATCH_STEP."""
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


class Job(SimpleNamespace):
    """One run: a requeue or a resize ends it, and begins another with the same `id_job`."""

    release: Release
    cluster: str | None = None
    """A queue doesn't name its cluster, nor does a connection captured after its handshake."""
    origin: str = ""
    """What tells unnamed clusters apart: the host that sent it, or else the file that holds it."""
    is_described: bool = False
    """Whether the input has the job's start message or its archived row."""
    timing: Timing
    now: int
    """Only in the answer to a selection: where the clock stops if the job is unfinished."""
    archived_key: int | None = None
    """Only during a replay: the `job_key` of the archived row of the same run."""
    is_only_saved: bool = False
    """Whether only `job_state` tells of the job. That file drops each step as it ends."""
    steps: Sequence[Step] = ()
    suspensions: Sequence[tuple[int, int | None]] = ()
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
    """A BaseState, or JOB_REQUEUE, JOB_RESIZING or JOB_REVOKED."""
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
    batch_script: str | None = None
    """None, like the environment, unless the database keeps scripts."""
    env_vars: str | None = None

    @property
    def rows(self) -> list[Job | Step]:
        """The job, then its steps."""
        return [self, *self.steps]


def _columns(cls: type, first: str) -> dict[str, str]:
    """The SQL type of each attribute from `first` on."""
    types = {"int": "bigint", "str": "varchar", "float": "double", "bool": "boolean"}
    unsigned = ("job_db_inx", "sluid", "script_hash_inx", "env_hash_inx", "consumed_energy")
    names = list(annotations := cls.__annotations__)
    return {
        name: "ubigint" if name in unsigned else types[annotations[name].split()[0]]
        for name in names[names.index(first) :]
    }


JOB_COLUMNS, STEP_COLUMNS = _columns(Job, "id_job"), _columns(Step, "id_step")
USAGE_COLUMNS = tuple(_columns(Step, "user_sec"))
_SPECIAL_STEPS = " ".join(f"when {number} then '{name}'" for number, name in STEP_NAMES.items())
STEP_NAME = f"case id_step {_SPECIAL_STEPS} else id_step::varchar end"
"""SQL for what follows the dot in a step's id."""
