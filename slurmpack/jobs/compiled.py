"""Functions that move values between rows, written out from the tables that name the columns.

A loop over sixty column names takes five times as long as the same assignments in a line.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import MISSING, fields
from typing import Any, TypeVar

from slurmpack.jobs.rows import JOB_COLUMNS, STEP_COLUMNS, Job, Step
from slurmpack.jobs.rules import JOB_UNSET, SET_ONLY_WITH, STEP_UNSET
from slurmpack.wire.generate import FunctionWriter

Row = TypeVar("Row", Job, Step)
_UNSET: dict[type, Mapping[str, tuple[object, ...]]] = {Job: JOB_UNSET, Step: STEP_UNSET}
_COLUMNS = {Job: JOB_COLUMNS, Step: STEP_COLUMNS}


def filler(cls: type[Row], names: Sequence[str]) -> Callable[[Sequence[Any]], Row]:
    """Makes a row from values with these names. Those that stand for "unset" become None."""
    writer = FunctionWriter()
    writer.line(f"{', '.join(names)} = values")
    writer.line(f"row = object.__new__({writer.constant(cls)})")
    for field in fields(cls):
        if field.name in names:
            value = field.name
        else:
            value = "[]" if field.default is MISSING else repr(field.default)
        writer.line(f"row.{field.name} = {value}")
    _write_clearing(writer, cls, names, "")
    writer.line("return row")
    made: Callable[[Sequence[Any]], Row] = writer.load(f"new_{cls.__name__}", "values")
    return made


def _write_clearing(writer: FunctionWriter, cls: type, names: Collection[str], holder: str) -> None:
    """`holder` comes before a column's name, to read its value."""
    texts = {field.name for field in fields(cls) if str(field.type).startswith("str")}
    for name in filter(names.__contains__, _COLUMNS[cls]):
        if meaningless := {*_UNSET[cls].get(name, ()), *([""] if name in texts else [])}:
            test = '== ""' if meaningless == {""} else f"in {writer.constant(meaningless)}"
            writer.line(f"if {holder}{name} {test}: row.{name} = None")
    for member, group in SET_ONLY_WITH.items() if cls is Job else ():
        writer.line(f"if row.{group} is None: row.{member} = None")


def _clearer(cls: type) -> Any:
    writer = FunctionWriter()
    _write_clearing(writer, cls, _COLUMNS[cls], "row.")
    return writer.load(f"clear_{cls.__name__}", "row")


_CLEARERS = {cls: _clearer(cls) for cls in (Job, Step)}


def clear_unset(row: Job | Step) -> None:
    _CLEARERS[type(row)](row)


def copier(*same: str, **renamed: str) -> Callable[[Job | Step, Any], None]:
    """Fills each column from a message's field, of the same name or another, unless it is None."""
    writer = FunctionWriter()
    for column, field in (*zip(same, same, strict=True), *renamed.items()):
        writer.line(f"if (value := message.{field}) is not None: row.{column} = value")
    made: Callable[[Job | Step, Any], None] = writer.load("copy", "row, message")
    return made


def setter(columns: Iterable[str]) -> Callable[[Job | Step, Sequence[Any]], None]:
    """Fills the columns from as many values."""
    writer = FunctionWriter()
    writer.line(f"{', '.join(f'row.{column}' for column in columns)} = values")
    made: Callable[[Job | Step, Sequence[Any]], None] = writer.load("set_all", "row, values")
    return made
