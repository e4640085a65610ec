"""The tables that an export makes from its record tables: `jobs`, `steps` and `names`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import pyarrow as pa

from slurmpack.columnar.schemas import METADATA
from slurmpack.jobs import JobDatabase, tables
from slurmpack.names import Entry, Names
from slurmpack.names.stored import LIKELY_CLUSTER

_IDS_OF_PEOPLE = {
    "uid": "id_user, kill_requid",
    "gid": "id_group",
    "user": "id_assoc",
    "account": "id_assoc",
    "reservation": "id_resv",
}
_TYPES = {
    "tres": pa.map_(pa.string(), pa.int64()),
    "suspensions": pa.list_(pa.struct({"start": pa.int64(), "end": pa.int64()})),
}
"""DuckDB gives the members of these other names."""


def new_database() -> JobDatabase:
    return JobDatabase(reads=tables.READS)


def stored_names(supplied: Names, found: Iterable[Entry]) -> list[Entry]:
    """The names from `--names` and from the input, with the cluster that `--names` suggests."""
    names, cluster = Names(), supplied.cluster(None)
    names.restore((*found, *supplied.entries()))
    likely = [Entry(LIKELY_CLUSTER, cluster, None, cluster, None)] if cluster else []
    return [
        *likely,
        *sorted(names.entries(), key=lambda e: (e.kind, e.cluster or "", e.id or 0, e.name)),
    ]


def of_its_jobs(entries: list[Entry], database: JobDatabase) -> list[Entry]:
    """For a filtered export, which must not name those whom the filter left out."""
    engine = database.query()
    used = {
        kind: {
            id_ for row in engine.rows(f"select distinct {columns} from job_rows") for id_ in row
        }
        for kind, columns in _IDS_OF_PEOPLE.items()
    }
    return [entry for entry in entries if entry.kind not in used or entry.id in used[entry.kind]]


def tidy_rows(database: JobDatabase) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Yields rows of both tables at least once, though they may be none. Uses the database up."""
    engine = tables.define_tidy_tables(database)
    for table in ("steps", "jobs"):
        # Joining and sorting in one statement would not fit in DuckDB's memory.
        engine.run(f"create or replace temp table unsorted as from main.{table}")
        if table == "steps":
            engine.run("drop table step_rows")  # `jobs` doesn't read it, and the sort needs room.
        for rows in engine.batches(f"from unsorted order by {tables.ORDER[table]}"):
            schema = pa.schema([(field.name, _type_of(field)) for field in rows.schema], METADATA)
            columns = [
                each.view(kind) for each, kind in zip(rows.columns, schema.types, strict=True)
            ]
            yield table, pa.RecordBatch.from_arrays(columns, schema=schema)


def _type_of(field: pa.Field) -> pa.DataType:
    is_time = pa.types.is_timestamp(field.type)
    return pa.timestamp("us", "UTC") if is_time else _TYPES.get(field.name, field.type)
