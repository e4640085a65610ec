"""A report's rows as a table for people, and as flat columns for programs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from slurmpack.output.table import table_lines
from slurmpack.output.units import duration
from slurmpack.reports.usage.totals import Row

FORMAT_VERSION = 1
HOUR = 3600
_JOULES_IN_A_KWH = 3_600_000
_MEASURES: dict[str, tuple[str, Callable[[Any], str]]] = {
    "energy_joules": ("energy_kwh", lambda joules: f"{joules / _JOULES_IN_A_KWH:.3f}"),
    "cpu_efficiency": ("cpu_eff", "{:.1%}".format),
    "memory_efficiency": ("mem_eff", "{:.1%}".format),
    "wait_median_seconds": ("wait_median", lambda seconds: duration(round(seconds))),
    "wait_p95_seconds": ("wait_p95", lambda seconds: duration(round(seconds))),
}
"""The heading and the spelling of each key after `allocated_seconds`."""


def flat_table(by: Sequence[str], rows: list[Row]) -> tuple[list[str], list[list[Any]]]:
    """The columns' names, and the rows."""
    tres_names = _tres_names(rows)
    columns = [*by, "jobs", *(f"allocated_seconds.{name}" for name in tres_names), *_MEASURES]
    return columns, [
        [
            *(row[key] for key in (*by, "jobs")),
            *row["allocated_seconds"].values(),
            *(row[key] for key in _MEASURES),
        ]
        for row in rows
    ]


def text_lines(by: Sequence[str], rows: list[Row]) -> Iterator[str]:
    times = ["mem_gib_h" if name == "mem" else f"{name}_h" for name in _tres_names(rows)]
    headings = [*by, "jobs", *times, *(heading for heading, _ in _MEASURES.values())]
    cells = (
        [
            *(row[key] for key in (*by, "jobs")),
            *(_hours(name, seconds) for name, seconds in row["allocated_seconds"].items()),
            *(
                None if row[key] is None else spell(row[key])
                for key, (_, spell) in _MEASURES.items()
            ),
        ]
        for row in rows
    )
    return table_lines(headings, cells, left=by)


def _tres_names(rows: list[Row]) -> list[str]:
    """Every row has the same."""
    return list(rows[0]["allocated_seconds"]) if rows else []


def _hours(tres_name: str, seconds: int) -> str:
    return f"{seconds / HOUR / (1024 if tres_name == 'mem' else 1):.2f}"
