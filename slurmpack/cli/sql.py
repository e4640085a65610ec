"""Query `jobs`, `steps` and the record tables of any input, in DuckDB's SQL.

The tables are those that `export` writes. `show tables` and `describe jobs` list what there is.

examples:
  slurmpack sql archive/ -q 'select account, sum(cpus * run_seconds) from jobs group by all'
  slurmpack sql state/ -q 'select name, reason from node_state' --format csv
"""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import duckdb

from slurmpack.cli.common import Run, add_inputs, add_show_secrets
from slurmpack.cli.main import UNUSABLE
from slurmpack.cli.names import add_names, supplied_names
from slurmpack.columnar import TIDY_TABLES
from slurmpack.columnar.engine import interruptible
from slurmpack.columnar.text import escaped, unescaped
from slurmpack.errors import SlurmpackError
from slurmpack.export.connection import connected
from slurmpack.output.csv_cells import write_csv
from slurmpack.output.table import table_lines
from slurmpack.terminal import printable

_ROWS_IN_A_PAGE = 10_000
"""Text is aligned a page at a time, so that memory doesn't grow with the answer."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    parser.add_argument("-q", "--query", required=True, help="the last statement's rows are shown")
    add_names(parser)
    parser.add_argument(
        "--format", choices=("text", "csv", "jsonl"), default="text", help="default: text"
    )
    add_show_secrets(parser)


@interruptible()
def run(args: argparse.Namespace) -> int:
    reading, query = Run(args), escaped(args.query)
    try:
        # A slip in the query is told before a large input is read.
        if not duckdb.extract_statements(query):
            raise SlurmpackError("the query is empty")
        names = supplied_names(args, reading)
        connection = connected(
            reading.paths, names, reading.options, reading.report, args.show_secrets
        )
        if reading.status == UNUSABLE and len(connection.sql("show tables").fetchall()) <= len(
            TIDY_TABLES
        ):
            return UNUSABLE
        if (answer := connection.sql(query)) is not None:
            _WRITERS[args.format](answer)
    except (duckdb.Error, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        reason = " ".join(str(error).partition("\nLINE ")[0].split())
        if isinstance(error, duckdb.IOException) and os.devnull in reason:
            reason = "DuckDB's extensions can't be installed or loaded here"
        raise SlurmpackError(f"the query failed: {reason}") from None
    return reading.status


def _is_number(kind: object) -> bool:
    name = str(kind).partition("(")[0]
    return name.endswith(("INT", "INTEGER")) or name in ("FLOAT", "DOUBLE", "DECIMAL")


def _rows(answer: duckdb.DuckDBPyRelation, cells: str | None = None) -> Iterator[list[Any]]:
    """By default numbers stay numbers, and all else is spelled as DuckDB spells it."""
    kinds = enumerate(answer.types, 1)
    cells = cells or ", ".join(f"#{n}" + "::varchar" * (not _is_number(kind)) for n, kind in kinds)
    for rows in answer.project(cells).to_arrow_reader(_ROWS_IN_A_PAGE):
        yield from map(list, zip(*(column.to_pylist() for column in rows.columns), strict=True))


def _with_bytes(rows: Iterator[list[Any]]) -> Iterator[list[Any]]:
    return ([unescaped(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _write_text(answer: duckdb.DuckDBPyRelation) -> None:
    headings, rows = list(map(printable, answer.columns)), _with_bytes(_rows(answer))
    words = [
        name for name, kind in zip(headings, answer.types, strict=True) if not _is_number(kind)
    ]
    page = list(islice(rows, _ROWS_IN_A_PAGE))
    sys.stdout.writelines(f"{line}\n" for line in table_lines(headings, page, left=words))
    while page := list(islice(rows, _ROWS_IN_A_PAGE)):
        lines = islice(table_lines(headings, page, left=words), 1, None)
        sys.stdout.writelines(f"{line}\n" for line in lines)


def _write_csv(answer: duckdb.DuckDBPyRelation) -> None:
    write_csv(chain([answer.columns], _with_bytes(_rows(answer))), sys.stdout)


def _write_json_lines(answer: duckdb.DuckDBPyRelation) -> None:
    if len(set(answer.columns)) < len(answer.columns):
        raise SlurmpackError("two columns have one name, which JSON can't hold: rename one with AS")
    cells = ", ".join(f"#{number}" for number in range(1, len(answer.columns) + 1))
    for (text,) in _rows(answer, f"json_array({cells})"):
        values = json.loads(text, parse_constant=lambda _: None)
        print(json.dumps(dict(zip(answer.columns, values, strict=True))))


_WRITERS = {"text": _write_text, "csv": _write_csv, "jsonl": _write_json_lines}
