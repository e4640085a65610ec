"""Requests to a fake controller, as the commands of any release would send them."""

import socket

import pytest

from slurmpack import RELEASES
from slurmpack.messages.rpc.codes import error_name
from slurmpack.testing import build, frame_rpc, parse_rpc
from slurmpack.wire import NO_VAL, NO_VAL16, NO_VAL64

NEWEST = RELEASES[-1]
each_release = pytest.mark.parametrize("release", [r for r in RELEASES if r >= "22.05"], ids=str)
_LEFT_ALONE = {
    **dict.fromkeys(("priority", "nice", "time_limit", "num_tasks", "user_id", "group_id"), NO_VAL),
    **dict.fromkeys(("min_nodes", "max_nodes", "time_min"), NO_VAL),
    **dict.fromkeys(("shared", "requeue", "cpus_per_task", "pn_min_cpus", "mail_type"), NO_VAL16),
    "crontab_entry": None,
    "end_time": 0,
    "pn_min_memory": NO_VAL64,
}


def ask(slurm, name, release=NEWEST, /, **values):
    """The reply's body, the name of an error, or None for no reply."""
    with socket.create_connection(("127.0.0.1", slurm.port), timeout=10) as connection:
        connection.sendall(frame_rpc(build(name, release, **values), release))
        with connection.makefile("rb") as stream:
            if not (length := stream.read(4)):
                return None
            reply = parse_rpc(length + stream.read(int.from_bytes(length, "big")))
    if reply.type.startswith("RESPONSE_SLURM_RC"):
        return error_name(reply.body.return_code, release)
    return reply.body


def sbatch(slurm, release=NEWEST, **options):
    """The new job, or the name of an error."""
    values = _LEFT_ALONE | {"name": "job", "step_id": {"job_id": NO_VAL}} | options
    reply = ask(slurm, "REQUEST_SUBMIT_BATCH_JOB", release, **values)
    return reply if isinstance(reply, str) else slurm.jobs[reply.step_id.job_id]


def update(slurm, job, **changes):
    return ask(slurm, "REQUEST_UPDATE_JOB", job_id_str=str(job), **_LEFT_ALONE | changes)


def squeue(slurm, release=NEWEST, **values):
    jobs = ask(slurm, "REQUEST_JOB_INFO", release, **values).job_array
    return {job.job_id: job for job in jobs}
