"""How scrontab reads and replaces a user's recurring jobs."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.rpc.submission import JobDesc
from slurmpack.wire import (
    U16,
    U32,
    Array,
    M,
    Str,
    V,
    gated,
    wire,
)


@message("REQUEST_CRONTAB", since=V.v22_05)
class RequestCrontab:
    """Asks for a user's crontab. _pack_crontab_request_msg."""

    uid: int = wire(U32, means=M.uid)


@message("RESPONSE_CRONTAB", since=V.v22_05)
class ResponseCrontab:
    """A user's crontab, which holds scripts and variables. _pack_crontab_response_msg."""

    crontab: str | None = wire(Str, secret=True)
    disabled_lines: str | None = wire(Str, means=M.plain)


@message("REQUEST_UPDATE_CRONTAB", since=V.v22_05)
class RequestUpdateCrontab:
    """A new crontab, and a job for each of its entries. _pack_crontab_update_request_msg."""

    crontab: str | None = wire(Str, secret=True)
    jobs: list[JobDesc] = wire(Array(JobDesc, count=U16))
    uid: int = wire(U32, means=M.uid)
    gid: int = wire(U32, means=M.gid)


@message("RESPONSE_UPDATE_CRONTAB", since=V.v22_05)
class ResponseUpdateCrontab:
    """The new jobs, or the lines that were refused. _pack_crontab_update_response_msg."""

    err_msg: str | None = wire(Str, means=M.free_text)
    job_submit_user_msg: str | None = gated(Str, since=V.v23_02, means=M.free_text)
    failed_lines: str | None = wire(Str, means=M.plain)
    jobids: list[int] = wire(Array(U32), means=M.job_id)
    return_code: int = wire(U32, means=M.return_code)
