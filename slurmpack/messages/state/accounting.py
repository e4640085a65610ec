"""What slurmctld saves of slurmdbd's lists, so that it can start while slurmdbd is down."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.associations import AssocRec
from slurmpack.messages.dbd.qos import QosRec
from slurmpack.messages.dbd.resources import ResRec
from slurmpack.messages.dbd.users import USER_REC, UserRec
from slurmpack.messages.dbd.wckeys import WckeyRec
from slurmpack.messages.numbers import number_of
from slurmpack.messages.state import OLDEST_RELEASE
from slurmpack.messages.tres import TresRec
from slurmpack.wire import U16, U32, Enum, List, LongDouble, M, Str, When, record, wire

_LISTS = ("DBD_ADD_USERS", "DBD_ADD_RES", "DBD_ADD_QOS", "DBD_ADD_WCKEYS", "DBD_ADD_ASSOCS")
_LIST_NAMES = {number_of(name): name for name in _LISTS}
_USERS, _RES, _QOS, _WCKEYS, _ASSOCS = _LIST_NAMES


@message("last_tres", channel="state", since=OLDEST_RELEASE)
class LastTres(TresRec):
    """One of the cluster's TRES."""


@message("assoc_mgr_state", channel="state", since=OLDEST_RELEASE)
class AssocMgrState:
    """One whole list: users, resources, QOS, wckeys or associations. dump_assoc_mgr_state.

    `msg_type` says which, and the others are None.
    """

    msg_type: int = wire(U16, means=Enum(_LIST_NAMES))
    user_list: list[UserRec | None] | None = wire(When("msg_type", List(USER_REC), among=[_USERS]))
    res_list: list[ResRec] | None = wire(When("msg_type", List(ResRec), among=[_RES]))
    qos_list: list[QosRec] | None = wire(When("msg_type", List(QosRec), among=[_QOS]))
    wckey_list: list[WckeyRec] | None = wire(When("msg_type", List(WckeyRec), among=[_WCKEYS]))
    assoc_list: list[AssocRec] | None = wire(When("msg_type", List(AssocRec), among=[_ASSOCS]))
    return_code: int = wire(U32, means=M.return_code)

    @property
    def has_known_type(self) -> bool:
        return self.msg_type in _LIST_NAMES


@record
class _Usage:
    """dump_assoc_mgr_state. `usage_tres_raw` has `id=seconds` for each TRES, with decimals."""

    id: int = wire(U32)
    usage_raw: float = wire(LongDouble)
    usage_tres_raw: str | None = wire(Str, means=M.plain)
    grp_used_wall: int = wire(U32)


@message("assoc_usage", channel="state", since=OLDEST_RELEASE)
class SavedAssocUsage(_Usage):
    """What one association has used, after decay: the basis of fair share and of its limits."""


@message("qos_usage", channel="state", since=OLDEST_RELEASE)
class SavedQosUsage(_Usage):
    """What has been used under one QOS, after decay. QosUsage is its counterpart in RPCs."""
