"""What `read_tables` returns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from slurmpack.columnar.schemas import TIDY_TABLES, Batch

if TYPE_CHECKING:
    from slurmpack.names import Names


class Tables(Mapping[str, pa.Table]):
    """Tables by name. `dict(tables)` makes a plain dict of them."""

    def __init__(self, batches: Iterable[Batch], names: Names | None = None) -> None:
        self._names = names
        by_type = defaultdict(list)
        for batch in batches:
            by_type[batch.table].append(batch.rows)
        self._records = {name: pa.Table.from_batches(by_type[name]) for name in sorted(by_type)}

    @cached_property
    def _tidy(self) -> dict[str, pa.Table]:
        from slurmpack.jobs.tidy.tasks import tidy_tables

        return tidy_tables(self._records, self._names)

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
