"""Workload characterization keys."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.usage import AccountingRec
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
class WckeyRec:
    """A wckey of one user on one cluster. In Slurm: slurmdb_pack_wckey_rec."""

    accounting_list: list[AccountingRec] | None = wire(List(AccountingRec))
    cluster: str | None = wire(Str, means=M.cluster)
    flags: int = wire(U32)
    id: int = wire(U32)
    is_def: int = wire(U16)
    name: str | None = wire(Str, means=M.wckey)
    uid: int = wire(U32, means=M.uid)
    user: str | None = wire(Str, means=M.user)


@record
class WckeyCond:
    """Which wckeys are meant. In Slurm: slurmdb_pack_wckey_cond."""

    cluster_list: list[str | None] | None = wire(List(Str), means=M.cluster)
    format_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    id_list: list[str | None] | None = wire(List(Str), means=M.plain)
    name_list: list[str | None] | None = wire(List(Str), means=M.wckey)
    only_defs: int = wire(U16)
    usage_end: int = wire(Time)
    usage_start: int = wire(Time)
    user_list: list[str | None] | None = wire(List(Str), means=M.user)
    with_usage: int = wire(U16)
    with_deleted: int = wire(U16)


@record
class _WckeyList:
    """A list of wckeys. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[WckeyRec] | None = wire(List(WckeyRec))
    return_code: int = wire(U32, means=M.return_code)


@record
class _WckeySelection:
    """A request about the wckeys that `cond` selects. In Slurm: _pack_cond_msg."""

    cond: WckeyCond = wire(WckeyCond)


@record
class _WckeyUsage:
    """A wckey and its usage in a period. In Slurm: slurmdbd_pack_usage_msg."""

    rec: WckeyRec = wire(WckeyRec)
    start: int = wire(Time)
    end: int = wire(Time)


@message("DBD_ADD_WCKEYS", since=V.v22_05)
class DbdAddWckeys(_WckeyList):
    """New wckeys."""


@message("DBD_GET_WCKEYS", since=V.v22_05)
class DbdGetWckeys(_WckeySelection):
    """Asks for the wckeys that `cond` selects."""


@message("DBD_GOT_WCKEYS", since=V.v22_05)
class DbdGotWckeys(_WckeyList):
    """The answer to DBD_GET_WCKEYS."""


@message("DBD_REMOVE_WCKEYS", since=V.v22_05)
class DbdRemoveWckeys(_WckeySelection):
    """Deletes the wckeys that `cond` selects."""


@message("DBD_GET_WCKEY_USAGE", since=V.v22_05)
class DbdGetWckeyUsage(_WckeyUsage):
    """Asks for one wckey's usage between `start` and `end`."""


@message("DBD_GOT_WCKEY_USAGE", since=V.v22_05)
class DbdGotWckeyUsage(_WckeyUsage):
    """The answer to DBD_GET_WCKEY_USAGE, in `rec.accounting_list`."""
