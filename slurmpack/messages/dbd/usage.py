"""Rolled-up usage, and the request that rolls it up."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.tres import TresRec
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Time,
    V,
    gated,
    record,
    wire,
)


@record
class AccountingRec:
    """An association's or wckey's use of one TRES in one period.

    In Slurm: slurmdb_pack_accounting_rec.
    """

    alloc_secs: int = wire(U64)
    tres_rec: TresRec = wire(TresRec)
    id: int = wire(U32)
    id_alt: int | None = gated(U32, since=V.v24_11)
    period_start: int = wire(Time)


@record
class ClusterAccountingRec:
    """A cluster's use of one TRES in one period. In Slurm: slurmdb_pack_cluster_accounting_rec."""

    alloc_secs: int = wire(U64)
    tres_rec: TresRec = wire(TresRec)
    down_secs: int = wire(U64)
    idle_secs: int = wire(U64)
    over_secs: int = wire(U64)
    pdown_secs: int = wire(U64)
    period_start: int = wire(Time)
    plan_secs: int = wire(U64)


@message("DBD_ROLL_USAGE", since=V.v22_05)
class DbdRollUsage:
    """Asks slurmdbd to sum up the usage of a period again. In Slurm: _pack_roll_usage_msg."""

    archive_data: int = wire(U16)
    end: int = wire(Time)
    start: int = wire(Time)
