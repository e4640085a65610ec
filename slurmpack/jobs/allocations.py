"""What jobs held, cut to periods of time. Both `report` and the served `sreport` add this up."""

from __future__ import annotations

from collections.abc import Iterable

from slurmpack.columnar.engine import Engine
from slurmpack.jobs.sql import script
from slurmpack.messages import tres
from slurmpack.messages.states import JOB_REVOKED

SQL = script("allocations").format(
    energy=tres.ENERGY, node=tres.NODE, cpu=tres.CPU, revoked=JOB_REVOKED
)
"""Defines the view `allocations`, and the macros `parts_of` and `allocated_seconds`."""


def define_allocations(engine: Engine) -> None:
    define_periods(engine, ())
    engine.run(SQL)


def define_periods(engine: Engine, periods: Iterable[tuple[int, int, str]]) -> None:
    """Each has its start, the start of the next, and a label."""
    columns = {"period_start": "bigint", "period_end": "bigint", "period": "varchar"}
    engine.define("temp table periods", columns, periods)
