"""Finds the folders that `export` wrote among the input."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from slurmpack.columnar import NAMES, SNAPSHOTS, TIDY_TABLES
from slurmpack.errors import UnreadableInputError
from slurmpack.sources.record import Note, Options, Problem
from slurmpack.sources.unwrap.files import Source, files_under

WORK = ".slurmpack-unfinished"
"""An export keeps this folder beside its tables until it has read all its input."""
_FORMATS = ("parquet", "csv", "jsonl")


class Inputs(NamedTuple):
    exported: list[dict[str, str]]
    """For each folder, the file of each table."""
    others: list[Source]
    table_files: frozenset[str]
    """The files of exported tables, in any format, that lie inside `others`."""


def is_table(name: str) -> bool:
    from slurmpack.messages.catalog import is_name

    is_ours = name in (*TIDY_TABLES, NAMES, SNAPSHOTS)
    return is_ours or bool(re.fullmatch(r"UNKNOWN_\d+", name)) or is_name(name)


def sorted_out(
    paths: Iterable[Source], options: Options, report: Callable[[Problem], object]
) -> Inputs:
    """Tables are found at any depth. A folder that holds other input too is read for both."""
    exported, others, table_files = [], [], set()
    for path in paths:
        is_folder = isinstance(path, str | os.PathLike) and os.path.isdir(path)
        found = list(files_under(os.fspath(path))) if is_folder else []  # type: ignore[arg-type]
        files = [file for file in found if isinstance(file, str)]
        folders = _with_tables(files)
        tables = {
            file
            for by_format in folders.values()
            for t in by_format.values()
            for file in t.values()
        }
        rest = [file for file in files if file not in tables and f"/{WORK}/" not in file]
        if not folders and len(rest) < len(files) and not _holds_input(rest, options):
            report(UnreadableInputError(f"{path}: its export is unfinished: run it again"))
            continue
        if has_others := not folders or len(files) < len(found) or _holds_input(rest, options):
            others.append(path)
            table_files |= set(files).difference(rest)
        for folder, by_format in folders.items():
            if fault := _fault_of(by_format):
                is_all = not has_others and len(folders) == 1
                report(
                    UnreadableInputError(f"{folder}: {fault}") if is_all else Note(fault, folder)
                )
                continue
            exported.append(by_format["parquet"])
            if os.path.isdir(os.path.join(folder, WORK)):
                report(Note("its export failed or is unfinished, so jobs may be missing", folder))
    return Inputs(exported, others, frozenset(table_files))


def _with_tables(files: Iterable[str]) -> dict[str, dict[str, dict[str, str]]]:
    """By folder, format and table. Without `jobs`, only Parquet files are taken for tables."""
    found: dict[str, dict[str, dict[str, str]]] = {}
    for file in files:
        folder, name = os.path.split(file)
        table, _, format_ = name.rpartition(".")
        is_exported = format_ == "parquet" or os.path.exists(f"{folder}/jobs.{format_}")
        if format_ in _FORMATS and is_exported and WORK not in folder:
            found.setdefault(folder, {}).setdefault(format_, {})[table] = file
    known = {
        folder: {
            format_: kept
            for format_, tables in by_format.items()
            if (kept := {table: file for table, file in tables.items() if is_table(table)})
        }
        for folder, by_format in found.items()
    }
    return {folder: by_format for folder, by_format in known.items() if by_format}


def _holds_input(files: list[str], options: Options) -> bool:
    if not files:
        return False
    from slurmpack.sources.recognition import Recognised, recognised_inputs

    found = (
        item
        for file in files
        if os.path.isfile(file)
        for item in recognised_inputs([file], options)
    )
    return any(isinstance(item, Recognised) for item in found)


def _fault_of(by_format: dict[str, dict[str, str]]) -> str | None:
    if "parquet" not in by_format:
        return "only Parquet tables are read: export again without --format"
    if by_format["parquet"].keys() <= set(TIDY_TABLES):
        return (
            "has no record table about jobs, such as job_table.parquet; "
            "jobs.parquet and steps.parquet are not enough"
        )
    return None
