"""How sbcast and `srun --bcast` copy a file to a job's nodes."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.jobs import SelectedStep
from slurmpack.messages.rpc.credential import unless_token
from slurmpack.messages.rpc.identity import Identity
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Array,
    Flags,
    M,
    Mem,
    StepId,
    Str,
    Time,
    V,
    filler,
    formerly,
    gated,
    record,
    wire,
)

_FLAGS = Flags({1: "FORCE", 2: "LAST_BLOCK", 4: "SO", 8: "EXE"})


@record
class SbcastCredentialArg:
    """Who may copy files to which nodes, and until when. sbcast_cred_pack."""

    step_id: StepId = wire(StepId, since=V.v25_11)
    id: Identity = wire(Identity, since=V.v23_11)
    ctime: int = wire(Time)
    expiration: int = wire(Time)
    _job = formerly("step_id.job_id", U32, until=V.v25_11)
    het_job_id: int = wire(U32, means=M.job_group)
    _step = formerly("step_id.step_id", U32, until=V.v25_11)
    _uid = formerly("id.uid", U32, until=V.v23_11)
    _gid = formerly("id.gid", U32, until=V.v23_11)
    _name = formerly("id.pw_name", Str, until=V.v23_11)
    _gids = formerly("id.gids", Array(U32), until=V.v23_11)
    nodes: str | None = wire(Str, means=M.hosts)


@record
class SbcastCredential:
    """A grant and its signature, in the same way as JobCredential. pack_sbcast_cred."""

    arg: SbcastCredentialArg | None = wire(unless_token(SbcastCredentialArg))
    signature: bytes = wire(Mem, secret=True)


@message("REQUEST_JOB_SBCAST_CRED", since=V.v22_05)
class RequestJobSbcastCred(SelectedStep):
    """Asks for leave to copy files to a job's or a step's nodes. _pack_step_alloc_info_msg."""


@message("REQUEST_SBCAST_CRED_NO_JOB", since=V.v22_05)
class RequestSbcastCredNoJob:
    """Asks for leave to copy files to nodes, outside any job. _pack_sbcast_cred_no_job_msg."""

    node_list: str | None = wire(Str, means=M.hosts)


@message("RESPONSE_JOB_SBCAST_CRED", since=V.v22_05)
class ResponseJobSbcastCred:
    """The nodes to copy to, and the credential to show them. _pack_job_sbcast_cred_msg."""

    job_id: int | None = gated(U32, until=V.v25_11, means=M.job_id)
    node_list: str | None = wire(Str, means=M.hosts)
    _no_addresses = filler(bytes(4), until=V.v25_11)
    sbcast_cred: SbcastCredential = wire(SbcastCredential)


@message("REQUEST_FILE_BCAST", since=V.v22_05)
class RequestFileBcast:
    """One block of the file, which may be compressed. _pack_file_bcast."""

    block_no: int = wire(U32)
    compress: int = wire(U16)
    flags: int = wire(U16, means=_FLAGS)
    modes: int = wire(U16)
    uid: int = wire(U32, means=M.uid)
    user_name: str | None = wire(Str, means=M.user)
    gid: int = wire(U32, means=M.gid)
    atime: int = wire(Time)
    mtime: int = wire(Time)
    fname: str | None = wire(Str, means=M.path)
    exe_fname: str | None = gated(Str, since=V.v24_05, means=M.path)
    block_len: int = wire(U32)
    uncomp_len: int = wire(U32)
    block_offset: int = wire(U64)
    file_size: int = wire(U64)
    block: bytes = wire(Mem, secret=True)
    cred: SbcastCredential = wire(SbcastCredential)
