"""Inputs in which one job has very many steps, runs or sizes."""

from dataclasses import replace

import slurmpack
from benchmarks import inputs
from slurmpack.messages.states import JOB_REQUEUE, JOB_RESIZING, BaseState
from slurmpack.testing.builders import build

_RELEASE, _SUBMIT = "26.05", 1_700_000_000


def write_queue_of_one_job(path, steps):
    end = inputs.real_step_completion().body
    start = next(record.body for record in inputs.queued() if record.type == "DBD_STEP_START")
    usage = end.jobacct

    def messages():
        for number in range(steps):
            time, step_id = end.start_time + number, replace(end.step_id, step_id=number)
            shared = {"step_id": step_id, "start_time": time, "db_index": end.db_index}
            yield replace(start, job_submit_time=end.job_submit_time, **shared)
            varied = {
                name: [n if n >> 63 else n + number for n in getattr(usage, name)]
                for name in inputs.USAGE
                if hasattr(usage, name)
            }
            yield replace(end, end_time=time + 1, jobacct=replace(usage, **varied), **shared)

    slurmpack.write(path, messages(), inputs.RELEASE)


def write_archives_of_one_job(folder, steps):
    folder.mkdir()
    inputs.write_job_archive(folder / "jobs", 1)
    (job,) = (record.body for record in slurmpack.read(folder / "jobs"))
    own = {"job_db_inx": job.job_db_inx, "time_start": job.time_start}
    rows = (
        replace(row, id_step=n, **own)
        for n, row in zip(range(steps), inputs.step_rows(), strict=False)
    )
    slurmpack.write(folder / "steps", rows, inputs.RELEASE, cluster="lab")


def write_runs_of_one_job(path, kind, runs):
    """`kind` is "resizes" or "requeues"."""
    is_resize = kind == "resizes"
    start, end = build("DBD_JOB_START", _RELEASE), build("DBD_JOB_COMPLETE", _RELEASE)

    def messages():
        for run in range(1, runs + 1):
            begun, ended = _SUBMIT + 10 * run, _SUBMIT + 10 * run + 10
            yield replace(
                start,
                db_index=run,
                job_state=BaseState.RUNNING | (JOB_RESIZING if is_resize and run > 1 else 0),
                submit_time=_SUBMIT + 10 if is_resize else begun,
                eligible_time=begun,
                start_time=begun,
            )
            yield replace(
                end,
                db_index=run,
                job_state=JOB_RESIZING if is_resize else JOB_REQUEUE,
                submit_time=ended if is_resize else begun,
                start_time=ended if is_resize else begun,
                end_time=ended,
            )

    slurmpack.write(path, messages(), _RELEASE)
