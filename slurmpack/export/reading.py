"""`read_tables`: an export in memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

import pyarrow as pa

from slurmpack.columnar import NAMES, TIDY_TABLES
from slurmpack.columnar.batches import batches
from slurmpack.columnar.schemas import Batch
from slurmpack.errors import DamagedInputError, DecodeError
from slurmpack.export import tidy
from slurmpack.jobs.intake import Intake, batch_of
from slurmpack.names import Entry, Names
from slurmpack.names.files import NameFiles, read_names
from slurmpack.protocol import state
from slurmpack.sources.filters import Filters
from slurmpack.sources.reading import Problems
from slurmpack.sources.recognition import recognised_inputs
from slurmpack.sources.record import Options
from slurmpack.sources.unwrap.files import Source, as_sources
from slurmpack.wire.releases import ReleaseLike, as_release


def read_tables(
    source: Source | Iterable[Source],
    *,
    release: ReleaseLike | None = None,
    on_damage: Callable[[DecodeError], object] | None = None,
    show_secrets: bool = False,
    names: NameFiles = (),
) -> Mapping[str, pa.Table]:
    """A `pyarrow.Table` for each record type in the input, and the tidy `jobs` and `steps`.

    Those two are computed when first looked up. `release` and `on_damage` are as for `read`;
    a DamagedInputError has what was readable in its `tables`. `names` are the files of `--names`.
    """
    options = Options(
        None if release is None else as_release(release), state_files=frozenset(state.TYPES)
    )
    problems, found = Problems(on_damage), []
    supplied = read_names(names, problems.report)
    inputs, intake = (
        recognised_inputs(as_sources(source), options),
        Intake(show_secrets, own := Names()),
    )
    for item in batches(inputs, options, Filters(), intake):
        if isinstance(item, Batch):
            found.append(item)
        else:
            problems.report(item)
    tables = Tables(found, tidy.stored_names(supplied, own.entries()))
    try:
        problems.raise_any()
    except DamagedInputError as error:
        error.tables = tables
        raise
    return tables


class Tables(Mapping[str, pa.Table]):
    """Tables by name. `dict(tables)` makes a plain dict of them."""

    def __init__(self, batches: list[Batch], names: list[Entry]) -> None:
        self._batches, self._names = batches, names
        stored = [*batches, batch_of(NAMES, names)] if names else batches
        self._records = dict(sorted(_tables((batch.table, batch.rows) for batch in stored).items()))

    @cached_property
    def _tidy(self) -> dict[str, pa.Table]:
        database = tidy.new_database()
        database.add_batches(self._batches, self._names)
        return _tables(tidy.tidy_rows(database))

    def __getitem__(self, name: str) -> pa.Table:
        return self._tidy[name] if name in TIDY_TABLES else self._records[name]

    def __contains__(self, name: object) -> bool:
        return name in TIDY_TABLES or name in self._records

    def __iter__(self) -> Iterator[str]:
        return iter((*self._records, *TIDY_TABLES))

    def __len__(self) -> int:
        return len(self._records) + len(TIDY_TABLES)

    def __repr__(self) -> str:
        counts = (f"{name} ({len(table):,} rows)" for name, table in self._records.items())
        return f"<tables: {', '.join((*counts, *TIDY_TABLES))}>"


def _tables(rows: Iterable[tuple[str, pa.RecordBatch]]) -> dict[str, pa.Table]:
    by_table = defaultdict(list)
    for table, some in rows:
        by_table[table].append(some)
    return {table: pa.Table.from_batches(batches) for table, batches in by_table.items()}
