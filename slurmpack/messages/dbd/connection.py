"""How a persistent connection opens and closes, its return codes, and its batches."""

from __future__ import annotations

from typing import Any

from slurmpack.messages._credentials import Credential
from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.job_events import DbdIdRc, DbdJobStart
from slurmpack.wire import INFINITE, U16, U32, List, M, Mem, Str, V, gated, wire
from slurmpack.wire.declare import Kind, WireType, varying


def _batch_of(item: Kind[Any]) -> WireType[Any]:
    return varying(List(item), before={V.v17_11: List(item, null=INFINITE)})


@message("DBD_INIT")
class DbdInit:
    """The handshake before 17.02. In Slurm: slurmdbd_pack_init_msg."""

    rollback: int | None = gated(U16, until=V.v17_02)
    version: int = wire(U16)
    cluster_name: str | None = wire(Str, means=M.cluster)
    auth_cred: Credential | None = gated(Credential, until=V.v17_02, secret=True)


@message("REQUEST_PERSIST_INIT")
class RequestPersistInit:
    """Opens a persistent connection.

    `version` is the client's own. In Slurm: slurm_persist_pack_init_req_msg.
    """

    version: int = wire(U16)
    cluster_name: str | None = wire(Str, means=M.cluster)
    persist_type: int | None = gated(U16, since=V.v17_11)
    port: int = wire(U16)


@message("REQUEST_PERSIST_INIT_TLS")
class RequestPersistInitTls(RequestPersistInit):
    """The handshake of a connection that is encrypted from there on."""


@message("DBD_FINI")
class DbdFini:
    """Ends a transaction, or the connection.

    Without `close_conn` it only commits or rolls back. In Slurm: _pack_fini_msg.
    """

    close_conn: int = wire(U16)
    commit: int = wire(U16)


@message("DBD_RC")
class DbdRc:
    """slurmdbd's answer to a request, before 17.02. In Slurm: slurmdbd_pack_rc_msg."""

    comment: str | None = wire(Str, means=M.free_text)
    return_code: int = wire(U32, means=M.return_code)
    sent_type: int = wire(U16)


@message("PERSIST_RC")
class PersistRc:
    """The answer to a request on a persistent connection.

    `ret_info` is the type answered, or the version agreed on. In Slurm: slurm_persist_pack_rc_msg.
    """

    comment: str | None = wire(Str, means=M.free_text)
    flags: int | None = gated(U16, since=V.v18_08)
    rc: int = wire(U32, means=M.return_code)
    ret_info: int = wire(U16)


@message("DBD_SEND_MULT_MSG")
class DbdSendMultMsg:
    """A batch of queued messages.

    Each item is a u16 type and a body, which may hold secrets. In Slurm: slurmdbd_pack_list_msg.
    """

    my_list: list[bytes] | None = wire(_batch_of(Mem), secret=True)
    return_code: int = wire(U32, means=M.return_code)


@message("DBD_GOT_MULT_MSG")
class DbdGotMultMsg(DbdSendMultMsg):
    """The answers to a batch, in its order. They stop at the first failure."""


@message("DBD_SEND_MULT_JOB_START")
class DbdSendMultJobStart:
    """A batch of job starts. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[DbdJobStart] | None = wire(_batch_of(DbdJobStart))
    return_code: int = wire(U32, means=M.return_code)


@message("DBD_GOT_MULT_JOB_START")
class DbdGotMultJobStart:
    """The answers to a batch of job starts. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[DbdIdRc] | None = wire(_batch_of(DbdIdRc))
    return_code: int = wire(U32, means=M.return_code)
