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
    Str,
    V,
    gated,
    record,
    wire,
)
from slurmpack.wire.primitives import nullable


@record
class CoordRec:
    """slurmdb_pack_coord_rec. `name` is an account in a user's list, and a user in an account's."""

    name: str | None = wire(Str)
    direct: int = wire(U16)


@record
class UserRec:
    """slurmdb_pack_user_rec."""

    admin_level: int = wire(U16)
    assoc_list: list[AssocRec] | None = wire(List(AssocRec))
    coord_accts: list[CoordRec] | None = wire(List(CoordRec))
    def_qos_id: int | None = gated(U32, since=V.v25_11)
    default_acct: str | None = wire(Str)
    default_wckey: str | None = wire(Str)
    flags: int = wire(U32)
    name: str | None = wire(Str)
    old_name: str | None = wire(Str)
    uid: int = wire(U32)
    wckey_list: list[WckeyRec] | None = wire(List(WckeyRec))


USER_REC = nullable(UserRec, since=V.v25_11)


@record
class UserCond:
    """slurmdb_pack_user_cond."""

    admin_level: int = wire(U16)
    assoc_cond: AssocCond | None = wire(ASSOC_COND)
    def_acct_list: list[str | None] | None = wire(List(Str))
    def_wckey_list: list[str | None] | None = wire(List(Str))
    with_assocs: int = wire(U16)
    with_coords: int = wire(U16)
    with_deleted: int = wire(U16)
    with_wckeys: int = wire(U16)


@record
class _UserList:
    """slurmdbd_pack_list_msg."""

    my_list: list[UserRec | None] | None = wire(List(USER_REC))
    return_code: int = wire(U32)


@record
class _UserSelection:
    """_pack_cond_msg."""

    cond: UserCond = wire(UserCond)


@message("DBD_ADD_USERS", since=V.v22_05)
class DbdAddUsers(_UserList):
    """New users."""


@message("DBD_ADD_USERS_COND")
class DbdAddUsersCond:
    """_pack_modify_msg: new users like `rec`, with the associations of `cond`."""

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
    """_pack_acct_coord_msg."""

    acct_list: list[str | None] = wire(Array(Str))
    cond: UserCond = wire(UserCond)


@message("DBD_ADD_ACCOUNT_COORDS", since=V.v22_05)
class DbdAddAccountCoords(_CoordChange):
    """Makes the selected users coordinators of the accounts."""


@message("DBD_REMOVE_ACCOUNT_COORDS", since=V.v22_05)
class DbdRemoveAccountCoords(_CoordChange):
    """Ends that role."""
