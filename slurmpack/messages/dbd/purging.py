"""Requests to move old records into archive files, and to load them again."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.jobs import JobCond
from slurmpack.wire import (
    U32,
    M,
    Str,
    V,
    gated,
    record,
    wire,
)


@record
class ArchiveCond:
    """What to archive and purge.

    A `purge_` value is a count in its low 16 bits, with a unit. In Slurm:
    slurmdb_pack_archive_cond.
    """

    archive_dir: str | None = wire(Str, means=M.path)
    archive_script: str | None = wire(Str, means=M.path)
    job_cond: JobCond = wire(JobCond)
    purge_event: int = wire(U32)
    purge_job: int = wire(U32)
    purge_resv: int = wire(U32)
    purge_step: int = wire(U32)
    purge_suspend: int = wire(U32)
    purge_txn: int = wire(U32)
    purge_usage: int = wire(U32)
    purge_jobscript: int | None = gated(U32, since=V.v26_05)
    purge_jobenv: int | None = gated(U32, since=V.v26_05)


@message("DBD_ARCHIVE_DUMP", since=V.v22_05)
class DbdArchiveDump:
    """Archives and purges what `cond` selects. In Slurm: _pack_cond_msg."""

    cond: ArchiveCond = wire(ArchiveCond)


@message("DBD_ARCHIVE_LOAD", since=V.v22_05)
class DbdArchiveLoad:
    """A file for slurmdbd to open, or SQL for it to run. In Slurm: slurmdb_pack_archive_rec."""

    archive_file: str | None = wire(Str, means=M.path)
    insert: str | None = wire(Str, means=M.free_text)
