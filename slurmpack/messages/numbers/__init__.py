"""Slurm's names for its numbers. Numbers were reused, so every look-up takes a release.

Each table has the columns number, name, first release, and first release without it.
"""

import os
from functools import cache
from typing import Literal

from slurmpack.wire.releases import Release, as_release, between

Table = Literal["dbd_types", "rpc_types", "error_codes", "job_reasons"]


@cache
def _rows(table: Table) -> list[tuple[int, str, str, str]]:
    with open(os.path.join(os.path.dirname(__file__), f"{table}.tsv"), encoding="ascii") as file:
        _, *rows = (line.split() for line in file)
    return [(int(number), name, since, until) for number, name, since, until in rows]


@cache
def names_by_number(table: Table, release: Release) -> dict[int, str]:
    return {
        number: name
        for number, name, since, until in _rows(table)
        if since <= release and (until == "-" or release < until)
    }


@cache
def numbers_by_name(table: Table, release: Release) -> dict[str, int]:
    return {name: number for number, name in names_by_number(table, release).items()}


@cache
def all_names(table: Table) -> frozenset[str]:
    return frozenset(name for _, name, _, _ in _rows(table))


def releases_with(table: Table, name: str) -> set[Release]:
    return {
        release
        for _, row_name, since, until in _rows(table)
        if row_name == name
        for release in between(as_release(since), None if until == "-" else as_release(until))
    }


def type_name(table: Table, number: int, release: Release) -> str:
    return names_by_number(table, release).get(number) or f"UNKNOWN_{number}"


def numbers_of(*names: str) -> frozenset[int]:
    """Every number that these types have had, in any release."""
    return frozenset(number for name in names for number in _type_numbers()[name])


def number_of(name: str) -> int:
    """Of a type that has had one number only."""
    (number,) = _type_numbers()[name]
    return number


@cache
def _type_numbers() -> dict[str, set[int]]:
    numbers: dict[str, set[int]] = {}
    for number, name, _, _ in (*_rows("dbd_types"), *_rows("rpc_types")):
        numbers.setdefault(name, set()).add(number)
    return numbers
