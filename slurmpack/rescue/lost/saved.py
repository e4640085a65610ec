"""What `job_state` tells about a job's latest run."""

from __future__ import annotations

import dataclasses

from slurmpack.messages.states import JOB_STATE_BASE
from slurmpack.protocol import payloads
from slurmpack.rescue.conversion import job_start_in
from slurmpack.rescue.lost.facts import Facts, Place
from slurmpack.sources.record import Record
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import known32, known64


def facts_of_saved_job(record: Record, release: Release) -> Facts | None:
    """With messages for `release`. None for a job that Slurm leaves out of the accounts."""
    from slurmpack.protocol.saved_messages import (
        accounted_submit_time,
        job_complete_of,
        job_start_of,
    )

    job = record.body
    if not (start := job_start_of(job, record.release)):
        return None
    start = payloads.parse(job_start_in(start, record.release, release), release).decode()
    assert start
    end = job_complete_of(job, record.release) if job.has_ended else None
    return Facts(
        "state",
        start.job_id,
        Place(record.source, offset=record.offset or 0),
        array_job_id=start.array_job_id or None,
        array_task_id=known32(start.array_task_id) if start.array_job_id else None,
        het_job_id=start.het_job_id or None,
        het_job_offset=start.het_job_offset if start.het_job_id else None,
        submit=accounted_submit_time(job),
        eligible=start.eligible_time,
        start=(job.resize_time or start.start_time or None) if job.nodes else None,
        end=end.end_time if end else None,
        state=end.job_state if end else job.job_state & JOB_STATE_BASE,
        exit_code=end.exit_code if end else None,
        derived_exit_code=end.derived_ec if end else None,
        suspended=job.tot_sus_time,
        nodes=job.nodes or None,
        db_index=known64(start.db_index) or None,
        assoc_id=start.assoc_id,
        start_message=dataclasses.asdict(start),
        end_message=dataclasses.asdict(end) if end else None,
        saved_at=(record.file or {}).get("written"),
    )
