"""Accounts."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.associations import ASSOC_COND, AddAssocCond, AssocCond, AssocRec
from slurmpack.messages.dbd.users import CoordRec
from slurmpack.wire import (
    U16,
    U32,
    List,
    M,
    Str,
    V,
    gated,
    record,
    wire,
)


@record
class AccountRec:
    """An account. In Slurm: slurmdb_pack_account_rec."""

    assoc_list: list[AssocRec] | None = wire(List(AssocRec))
    coordinators: list[CoordRec] | None = wire(List(CoordRec))
    description: str | None = wire(Str, means=M.free_text)
    flags: int = wire(U32)
    name: str | None = wire(Str, means=M.account)
    organization: str | None = wire(Str, means=M.name)


@record
class AccountCond:
    """Which accounts are meant.

    From 24.05 the switches are bits of `flags`. In Slurm: slurmdb_pack_account_cond.
    """

    assoc_cond: AssocCond | None = wire(ASSOC_COND)
    description_list: list[str | None] | None = wire(List(Str), means=M.free_text)
    flags: int | None = gated(U32, since=V.v24_05)
    organization_list: list[str | None] | None = wire(List(Str), means=M.name)
    with_assocs: int | None = gated(U16, until=V.v24_05)
    with_coords: int | None = gated(U16, until=V.v24_05)
    with_deleted: int | None = gated(U16, until=V.v24_05)


@record
class _AccountList:
    """A list of accounts. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[AccountRec] | None = wire(List(AccountRec))
    return_code: int = wire(U32, means=M.return_code)


@record
class _AccountSelection:
    """A request about the accounts that `cond` selects. In Slurm: _pack_cond_msg."""

    cond: AccountCond = wire(AccountCond)


@message("DBD_ADD_ACCOUNTS", since=V.v22_05)
class DbdAddAccounts(_AccountList):
    """New accounts."""


@message("DBD_ADD_ACCOUNTS_COND")
class DbdAddAccountsCond:
    """New accounts like `rec`, with the associations of `cond`. In Slurm: _pack_modify_msg."""

    cond: AddAssocCond = wire(AddAssocCond)
    rec: AccountRec = wire(AccountRec)


@message("DBD_GET_ACCOUNTS", since=V.v22_05)
class DbdGetAccounts(_AccountSelection):
    """Asks for the accounts that `cond` selects."""


@message("DBD_GOT_ACCOUNTS", since=V.v22_05)
class DbdGotAccounts(_AccountList):
    """The answer to DBD_GET_ACCOUNTS."""


@message("DBD_MODIFY_ACCOUNTS", since=V.v22_05)
class DbdModifyAccounts(_AccountSelection):
    """Sets on the selected accounts what `rec` sets."""

    rec: AccountRec = wire(AccountRec)


@message("DBD_REMOVE_ACCOUNTS", since=V.v22_05)
class DbdRemoveAccounts(_AccountSelection):
    """Deletes the accounts that `cond` selects."""
