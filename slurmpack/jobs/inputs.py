"""Tells the folders that `export` wrote from other input."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable

from slurmpack.errors import UnreadableInputError
from slurmpack.jobs.facts import SHAPES
from slurmpack.loading import require_tables
from slurmpack.sources.record import Note, Problem
from slurmpack.sources.unwrap.files import Source, files_under

WORK = ".slurmpack-unfinished"
"""An export keeps this folder beside its tables until it has read all its input."""
_TIDY_FILES = ("jobs", "steps")
_TEXT_FORMATS = ("csv", "jsonl")


def exported_and_others(
    paths: Iterable[Source], report: Callable[[Problem], object]
) -> tuple[list[str], list[Source]]:
    """A folder counts as exported if it holds nothing but tables.

    One that also holds other files, such as the archives themselves, is read for those.
    """
    exported: list[str] = []
    others: list[Source] = []
    for path in paths:
        if not isinstance(path, str | os.PathLike) or not _has_tables(folder := os.fspath(path)):
            others.append(path)
        elif _holds_input(folder):
            report(Note("the tables here are not read, since there is other input too", folder))
            others.append(path)
        elif fault := _fault_of(folder):
            report(UnreadableInputError(f"{folder}: {fault}"))
        else:
            require_tables("reading an exported folder")
            exported.append(folder)
            if os.path.isdir(os.path.join(folder, WORK)):
                report(Note("its export failed or is unfinished, so jobs may be missing", folder))
    return exported, others


def _has(folder: str, tables: Iterable[str], *formats: str) -> bool:
    return any(os.path.lexists(os.path.join(folder, f"{t}.{f}")) for t in tables for f in formats)


def _has_tables(folder: str) -> bool:
    return os.path.isdir(folder) and _has(
        folder, (*_TIDY_FILES, *SHAPES), "parquet", *_TEXT_FORMATS
    )


def _holds_input(folder: str) -> bool:
    from slurmpack.sources.recognition import Recognised, recognised_inputs
    from slurmpack.sources.record import Options

    endings = tuple(f".{format_}" for format_ in ("parquet", *_TEXT_FORMATS))
    files = (
        file
        for file in files_under(folder)
        if isinstance(file, str) and not file.endswith(endings) and os.path.isfile(file)
        if not os.path.relpath(file, folder).startswith(".")
    )
    found = (item for file in files for item in recognised_inputs([file], Options()))
    return any(isinstance(item, Recognised) for item in found)


def _fault_of(folder: str) -> str | None:
    if _has(folder, SHAPES, "parquet"):
        return None
    if not _has(folder, _TIDY_FILES, "parquet"):
        return "only Parquet tables are read: export again without --format"
    return (
        "has no record table about jobs, such as job_table.parquet; "
        "jobs.parquet and steps.parquet are not enough"
    )
