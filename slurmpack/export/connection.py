"""SQL for users: a connection with `jobs`, `steps` and the record tables of any input."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from slurmpack.columnar.engine import SCHEMA
from slurmpack.errors import DecodeError
from slurmpack.jobs.database import JobDatabase
from slurmpack.jobs.tables import READS, define_tidy_tables
from slurmpack.names import Names
from slurmpack.names.files import NameFiles, read_names
from slurmpack.protocol import state
from slurmpack.sources.filters import Filters
from slurmpack.sources.reading import Problems
from slurmpack.sources.record import Options
from slurmpack.sources.unwrap.files import Source, as_sources
from slurmpack.wire.releases import ReleaseLike, as_release

if TYPE_CHECKING:
    from collections.abc import Callable

    from duckdb import DuckDBPyConnection

    from slurmpack.jobs.database import Report


def connect(
    source: Source | Iterable[Source],
    names: NameFiles = None,
    *,
    release: ReleaseLike | None = None,
    on_damage: Callable[[DecodeError], object] | None = None,
    show_secrets: bool = False,
) -> DuckDBPyConnection:
    """A DuckDB connection with the tables that `export` would write, as views.

    `names` are the files of `--names`. `release` and `on_damage` are as for `read`.
    """
    problems = Problems(on_damage)
    supplied = read_names(names, problems.report)
    options = Options(None if release is None else as_release(release))
    connection = connected(as_sources(source), supplied, options, problems.report, show_secrets)
    problems.raise_any()
    return connection


def connected(
    sources: Iterable[Source], names: Names, options: Options, report: Report, show_secrets: bool
) -> DuckDBPyConnection:
    database = JobDatabase(names, reads=READS, keeps_scripts=show_secrets, keeps_tables=None)
    database.read(sources, options._replace(state_files=frozenset(state.TYPES)), Filters(), report)
    define_tidy_tables(database)
    engine, records = database.engine, database.records
    for table in records:
        rows = records.source(table, " ".join(records.columns(table)))
        engine.run(f"""
            create view "all {table}" as select * exclude (_reading, _row) from {rows};
            create view main."{table}" as from {SCHEMA}."all {table}"
        """)
    engine.run("use main; reset preserve_insertion_order")
    return engine.connection
