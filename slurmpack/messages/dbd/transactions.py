"""slurmdbd's log of the changes made to its database."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.wire import (
    U16,
    U32,
    List,
    Str,
    Time,
    V,
    record,
    wire,
)


@record
class TxnRec:
    """slurmdb_pack_txn_rec. `action` is the number of a message type."""

    accts: str | None = wire(Str)
    action: int = wire(U16)
    actor_name: str | None = wire(Str)
    clusters: str | None = wire(Str)
    id: int = wire(U32)
    set_info: str | None = wire(Str)
    timestamp: int = wire(Time)
    users: str | None = wire(Str)
    where_query: str | None = wire(Str)


@record
class TxnCond:
    """slurmdb_pack_txn_cond."""

    acct_list: list[str | None] | None = wire(List(Str))
    action_list: list[str | None] | None = wire(List(Str))
    actor_list: list[str | None] | None = wire(List(Str))
    cluster_list: list[str | None] | None = wire(List(Str))
    format_list: list[str | None] | None = wire(List(Str))
    id_list: list[str | None] | None = wire(List(Str))
    info_list: list[str | None] | None = wire(List(Str))
    name_list: list[str | None] | None = wire(List(Str))
    time_end: int = wire(Time)
    time_start: int = wire(Time)
    user_list: list[str | None] | None = wire(List(Str))
    with_assoc_info: int = wire(U16)


@message("DBD_GET_TXN", since=V.v22_05)
class DbdGetTxn:
    """_pack_cond_msg: asks for the transactions that `cond` selects."""

    cond: TxnCond = wire(TxnCond)


@message("DBD_GOT_TXN", since=V.v22_05)
class DbdGotTxn:
    """slurmdbd_pack_list_msg: the answer to DBD_GET_TXN."""

    my_list: list[TxnRec] | None = wire(List(TxnRec))
    return_code: int = wire(U32)


@message("DBD_GOT_LIST", since=V.v22_05)
class DbdGotList:
    """slurmdbd_pack_list_msg: the names of what a request modified or removed."""

    my_list: list[str | None] | None = wire(List(Str))
    return_code: int = wire(U32)
