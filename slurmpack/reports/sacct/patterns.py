"""File name patterns such as `slurm-%j.out`, expanded as sacct does."""

from __future__ import annotations

import re

from slurmpack.jobs.rows import Job, Step
from slurmpack.jobs.words import sluid
from slurmpack.wire.hostlist import nth_host
from slurmpack.wire.sentinels import BATCH_STEP, NO_VAL

_PATTERN = re.compile("%(?:%|([0-9]{0,9})(.))", re.DOTALL)
_MOST_PADDING = 10


def expanded(path: str, job: Job, step: Step | None, user: str | None) -> str:
    """With the working directory before it. A pattern whose value the input lacks stays."""
    folder = step.cwd if step else job.work_dir
    prefix = f"{folder.removesuffix('/')}/" if folder and not path.startswith("/") else ""
    if "\\" in path:
        return prefix + path.replace("\\", "")
    if "%" not in path:
        return prefix + path
    values = _values(job, step, user)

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


def _values(job: Job, step: Step | None, user: str | None) -> dict[str, int | str | None]:
    """The node and the task are the first. Outside an array, Slurm's task is NO_VAL."""
    task = NO_VAL if job.id_array_task is None else job.id_array_task
    return {
        "A": job.id_array_job or job.id_job,
        "a": task,
        "b": task % 10,
        "j": job.id_job,
        "N": nth_host((step or job).nodelist, 0),
        "n": 0,
        "r": job.restart_cnt,
        "S": sluid(job.job_db_inx) if job.job_db_inx else None,
        "s": step.id_step if step and step.id_step != BATCH_STEP else "batch",
        "t": 0,
        "u": user,
        "x": job.job_name,
    }
