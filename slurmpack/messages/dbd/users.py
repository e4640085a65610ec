"""Users, and their role as coordinators of accounts."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.associations import ASSOC_COND, AddAssocCond, AssocCond, AssocRec
from slurmpack.messages.dbd.wckeys import WckeyRec
from slurmpack.wire import (
    U16,
    U32,
    Array,
    List,
    M,
    Str,
    V,
    gated,
    record,
    wire,
)
from slurmpack.wire.primitives import nullable


@record
class CoordRec:
    """A coordinator of an account.

    `name` is an account in a user's list, and a user in an account's. In Slurm:
    slurmdb_pack_coord_rec.
    """

    name: str | None = wire(Str, means=M.user)
    direct: int = wire(U16)


@record
class UserRec:
    """A user. In Slurm: slurmdb_pack_user_rec."""

    admin_level: int = wire(U16)
    assoc_list: list[AssocRec] | None = wire(List(AssocRec))
    coord_accts: list[CoordRec] | None = wire(List(CoordRec))
    def_qos_id: int | None = gated(U32, since=V.v25_11)
    default_acct: str | None = wire(Str, means=M.account)
    default_wckey: str | None = wire(Str, means=M.wckey)
    flags: int = wire(U32)
    name: str | None = wire(Str, means=M.user)
    old_name: str | None = wire(Str, means=M.user)
    uid: int = wire(U32, means=M.uid)
    wckey_list: list[WckeyRec] | None = wire(List(WckeyRec))


USER_REC = nullable(UserRec, since=V.v25_11)


@record
class UserCond:
    """Which users are meant. In Slurm: slurmdb_pack_user_cond."""

    admin_level: int = wire(U16)
    assoc_cond: AssocCond | None = wire(ASSOC_COND)
    def_acct_list: list[str | None] | None = wire(List(Str), means=M.account)
    def_wckey_list: list[str | None] | None = wire(List(Str), means=M.wckey)
    with_assocs: int = wire(U16)
    with_coords: int = wire(U16)
    with_deleted: int = wire(U16)
    with_wckeys: int = wire(U16)


@record
class _UserList:
    """A list of users. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[UserRec | None] | None = wire(List(USER_REC))
    return_code: int = wire(U32, means=M.return_code)


@record
class _UserSelection:
    """A request about the users that `cond` selects. In Slurm: _pack_cond_msg."""

    cond: UserCond = wire(UserCond)


@message("DBD_ADD_USERS", since=V.v22_05)
class DbdAddUsers(_UserList):
    """New users."""


@message("DBD_ADD_USERS_COND")
class DbdAddUsersCond:
    """New users like `rec`, with the associations of `cond`. In Slurm: _pack_modify_msg."""

    cond: AddAssocCond = wire(AddAssocCond)
    rec: UserRec | None = wire(USER_REC)


@message("DBD_GET_USERS", since=V.v22_05)
class DbdGetUsers(_UserSelection):
    """Asks for the users that `cond` selects."""


@message("DBD_GOT_USERS", since=V.v22_05)
class DbdGotUsers(_UserList):
    """The answer to DBD_GET_USERS."""


@message("DBD_MODIFY_USERS", since=V.v22_05)
class DbdModifyUsers(_UserSelection):
    """Sets on the selected users what `rec` sets."""

    rec: UserRec | None = wire(USER_REC)


@message("DBD_REMOVE_USERS", since=V.v22_05)
class DbdRemoveUsers(_UserSelection):
    """Deletes the users that `cond` selects."""


@record
class _CoordChange:
    """Coordinators to add to accounts, or to remove from them. In Slurm: _pack_acct_coord_msg."""

    acct_list: list[str | None] = wire(Array(Str), means=M.account)
    cond: UserCond = wire(UserCond)


@message("DBD_ADD_ACCOUNT_COORDS", since=V.v22_05)
class DbdAddAccountCoords(_CoordChange):
    """Makes the selected users coordinators of the accounts."""


@message("DBD_REMOVE_ACCOUNT_COORDS", since=V.v22_05)
class DbdRemoveAccountCoords(_CoordChange):
    """Ends that role."""
