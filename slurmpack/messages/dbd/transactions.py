"""slurmdbd's log of the changes made to its database."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.wire import (
    U16,
    U32,
    List,
    M,
    Str,
    Time,
    V,
    record,
    wire,
)


@record
class TxnRec:
    """A change that somebody made to the database.

    `action` is the number of a message type. In Slurm: slurmdb_pack_txn_rec.
    """

    accts: str | None = wire(Str, means=M.account)
    action: int = wire(U16)
    actor_name: str | None = wire(Str, means=M.user)
    clusters: str | None = wire(Str, means=M.cluster)
    id: int = wire(U32)
    set_info: str | None = wire(Str, means=M.free_text)
    timestamp: int = wire(Time)
    users: str | None = wire(Str, means=M.user)
    where_query: str | None = wire(Str, means=M.free_text)


@record
class TxnCond:
    """Which changes to the database are meant. In Slurm: slurmdb_pack_txn_cond."""

    acct_list: list[str | None] | None = wire(List(Str), means=M.account)
    action_list: list[str | None] | None = wire(List(Str), means=M.plain)
    actor_list: list[str | None] | None = wire(List(Str), means=M.user)
    cluster_list: list[str | None] | None = wire(List(Str), means=M.cluster)
    format_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    id_list: list[str | None] | None = wire(List(Str), means=M.plain)
    info_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    name_list: list[str | None] | None = wire(List(Str), means=M.name)
    time_end: int = wire(Time)
    time_start: int = wire(Time)
    user_list: list[str | None] | None = wire(List(Str), means=M.user)
    with_assoc_info: int = wire(U16)


@message("DBD_GET_TXN", since=V.v22_05)
class DbdGetTxn:
    """Asks for the transactions that `cond` selects. In Slurm: _pack_cond_msg."""

    cond: TxnCond = wire(TxnCond)


@message("DBD_GOT_TXN", since=V.v22_05)
class DbdGotTxn:
    """The answer to DBD_GET_TXN. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[TxnRec] | None = wire(List(TxnRec))
    return_code: int = wire(U32, means=M.return_code)


@message("DBD_GOT_LIST", since=V.v22_05)
class DbdGotList:
    """The names of what a request modified or removed. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    return_code: int = wire(U32, means=M.return_code)
