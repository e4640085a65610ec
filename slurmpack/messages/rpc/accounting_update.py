"""How slurmdbd pushes changes in its database to slurmctld."""

from __future__ import annotations

from typing import Any

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.associations import AssocRec
from slurmpack.messages.dbd.federations import FederationRec
from slurmpack.messages.dbd.qos import QosRec, QosRecWithUsage
from slurmpack.messages.dbd.resources import ResRec
from slurmpack.messages.dbd.statistics import StatsRec
from slurmpack.messages.dbd.users import USER_REC
from slurmpack.messages.dbd.wckeys import WckeyRec
from slurmpack.messages.tres import TresRec
from slurmpack.wire import U16, Array, List, Maybe, Switch, V, record, wire
from slurmpack.wire.declare import Kind, varying
from slurmpack.wire.primitives import Nothing
from slurmpack.wire.releases import Release

_UPDATE_TYPES: dict[int, tuple[str, Kind[Any]]] = {
    1: ("ADD_USER", List(USER_REC)),
    2: ("ADD_ASSOC", List(AssocRec)),
    3: ("ADD_COORD", List(USER_REC)),
    4: ("MODIFY_USER", List(USER_REC)),
    5: ("MODIFY_ASSOC", List(AssocRec)),
    6: ("REMOVE_USER", List(USER_REC)),
    7: ("REMOVE_ASSOC", List(AssocRec)),
    8: ("REMOVE_COORD", List(USER_REC)),
    9: ("ADD_QOS", List(QosRec)),
    10: ("REMOVE_QOS", List(QosRec)),
    11: ("MODIFY_QOS", List(QosRec)),
    12: ("ADD_WCKEY", List(WckeyRec)),
    13: ("REMOVE_WCKEY", List(WckeyRec)),
    14: ("MODIFY_WCKEY", List(WckeyRec)),
    15: ("ADD_CLUSTER", Nothing),
    16: ("REMOVE_CLUSTER", Nothing),
    17: ("REMOVE_ASSOC_USAGE", List(AssocRec)),
    18: ("ADD_RES", List(ResRec)),
    19: ("REMOVE_RES", List(ResRec)),
    20: ("MODIFY_RES", List(ResRec)),
    21: ("UPDATE_QOS_USAGE", List(varying(QosRecWithUsage, before={V.v23_11: QosRec}))),
    22: ("ADD_TRES", List(TresRec)),
    23: ("UPDATE_FEDS", List(Maybe(FederationRec))),
    1490: ("GOT_STATS", List(StatsRec)),
}


def update_name(number: int, release: Release) -> str:
    """Slurm's name for an UpdateObject's `type`, without its prefix."""
    name = _UPDATE_TYPES[number][0]
    return "REMOVE_QOS_USAGE" if name == "UPDATE_QOS_USAGE" and release < V.v23_11 else name


@record
class UpdateObject:
    """One kind of change to the accounting records.

    `type` says what happened, and so what the objects are. In Slurm: slurmdb_pack_update_object.
    """

    type: int = wire(U16)
    objects: list[Any] | None = wire(
        Switch("type", {number: kind for number, (_, kind) in _UPDATE_TYPES.items()}, default=None)
    )


@message("ACCOUNTING_UPDATE_MSG", since=V.v22_05)
class AccountingUpdateMsg:
    """slurmdbd tells a controller what changed. In Slurm: _pack_accounting_update_msg."""

    update_list: list[UpdateObject] = wire(Array(UpdateObject))
