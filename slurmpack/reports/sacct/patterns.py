"""File name patterns such as `slurm-%j.out`, expanded as sacct does."""

from __future__ import annotations

import json
import re

from slurmpack.jobs.rows import Job
from slurmpack.messages.words import sluid
from slurmpack.wire.hostlist import nth_host
from slurmpack.wire.sentinels import BATCH_STEP, NO_VAL

_PATTERN = re.compile("%(?:%|([0-9]{0,9})(.))", re.DOTALL)
_MOST_PADDING = 10


def arguments(path: str, *, is_of_step: bool) -> str:
    """SQL for a JSON object with the path and what its patterns stand for."""
    of_job = "id_job", "id_array_job", "id_array_task", "job_db_inx", "job_name", "restart_cnt"
    cells = {name: name for name in (*of_job, "nodelist", "user_name")} | {"path": path}
    cells |= (
        {"work_dir": "cwd", "id_step": "id_step"}
        if is_of_step
        else {"work_dir": "work_dir", "id_step": "null"}
    )
    pairs = ", ".join(f"'{name}', {sql}" for name, sql in cells.items())
    return f"case when {path} is not null then json_object({pairs})::varchar end"


def expanded(arguments: str) -> str:
    """With the working directory before it. A pattern whose value the input lacks stays."""
    job = Job(**json.loads(arguments, strict=False))
    path: str = job.path
    folder = job.work_dir
    prefix = f"{folder.removesuffix('/')}/" if folder and not path.startswith("/") else ""
    if "\\" in path:
        return prefix + path.replace("\\", "")
    if "%" not in path:
        return prefix + path
    values = _values(job)

    def replacement(found: re.Match[str]) -> str:
        if found[0] == "%%":
            return "%"
        value = values.get("j" if found[2] == "J" else found[2])
        if isinstance(value, int):
            value = str(value).zfill(min(int(found[1] or 0), _MOST_PADDING))
        if value and found[2] == "J" and values["s"] != "batch":
            return f"{value}.{values['s']}"
        return value or found[0]

    return prefix + _PATTERN.sub(replacement, path)


def _values(job: Job) -> dict[str, int | str | None]:
    """The node and the task are the first. Outside an array, Slurm's task is NO_VAL."""
    task = NO_VAL if job.id_array_task is None else job.id_array_task
    return {
        "A": job.id_array_job or job.id_job,
        "a": task,
        "b": task % 10,
        "j": job.id_job,
        "N": nth_host(job.nodelist, 0),
        "n": 0,
        "r": job.restart_cnt,
        "S": sluid(job.job_db_inx) if job.job_db_inx else None,
        "s": "batch" if job.id_step in (None, BATCH_STEP) else job.id_step,
        "t": 0,
        "u": job.user_name,
        "x": job.job_name,
    }
