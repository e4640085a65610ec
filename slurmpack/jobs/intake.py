"""From records to the rows of record tables, and of the tables of snapshots and names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from slurmpack.columnar import NAMES, SNAPSHOTS
from slurmpack.columnar.from_records import Gatherer, column
from slurmpack.columnar.schemas import METADATA, Batch
from slurmpack.jobs.record_types import HANDSHAKES
from slurmpack.jobs.replay import snapshots
from slurmpack.names import NAMING_TYPES, Names
from slurmpack.sources.record import Record

_TEXT, _INTEGER = pa.string(), pa.int64()
_SCHEMAS = {
    SNAPSHOTS: pa.schema(
        {
            "job_id": _INTEGER, "db_index": pa.uint64(), "submit_time": _INTEGER,
            "array_job_id": _INTEGER, "het_job_id": _INTEGER, "sluid": pa.uint64(),
            "is_reply": pa.uint8(), "job_as_json": _TEXT, "_source": _TEXT, "_offset": _INTEGER,
            "_release": _TEXT, "_time": pa.float64(), "_cluster": _TEXT, "_written": _INTEGER,
        },
        METADATA,
    ),
    NAMES: pa.schema(
        {"kind": _TEXT, "cluster": _TEXT, "id": _INTEGER, "name": _TEXT, "time": pa.float64()},
        METADATA,
    ),
}  # fmt: skip
_SNAPSHOTS_AT_ONCE = 4096
_IN_LOCK_STEP = "resv_table", "DBD_ADD_RESV", "DBD_MODIFY_RESV"
"""The fast decoder makes no records of these, so their names are learnt from their tables."""


class Intake(Gatherer):
    """A Gatherer that also learns names, and takes snapshots of the whole jobs in a record."""

    def __init__(
        self,
        show_secrets: bool,
        names: Names,
        is_kept: Callable[[str], bool] = lambda _: True,
        on_record: Callable[[Record], object] = id,
    ) -> None:
        super().__init__(show_secrets)
        self._names, self._is_kept, self._on_record = names, is_kept, on_record
        self._clusters: dict[int | None, str | None] = {}
        self._snapshots: list[tuple[Any, ...]] = []

    def observe(self, record: Record) -> None:
        if record.type in _IN_LOCK_STEP and self._is_kept(record.type):
            return
        if record.type in NAMING_TYPES:
            stated = record.file and record.file.get("cluster")
            self._names.learn(record, self._clusters.get(record.connection) or stated or None)
        elif record.type in HANDSHAKES and record.body and record.connection is not None:
            self._clusters[record.connection] = record.body.cluster_name

    def add(self, record: Record) -> Iterable[Batch]:
        self._on_record(record)
        if record.type in (snapshots.SAVED_JOB, snapshots.REPLY) and record.body is not None:
            self._take_snapshots(record)
        batches = super().add(record) if self._is_kept(record.type) else ()
        return self.flush() if len(self._snapshots) > _SNAPSHOTS_AT_ONCE else batches

    def flush(self) -> Iterator[Batch]:
        yield from super().flush()
        if self._snapshots:
            yield batch_of(SNAPSHOTS, self._snapshots)
            self._snapshots = []

    def _take_snapshots(self, record: Record) -> None:
        written = (record.file or {}).get("written") or int(record.event_time or 0)
        if not (is_reply := record.type == snapshots.REPLY):
            self._names.learn_saved_job(record.body, None, written)
        for job in snapshots.jobs_in(record):
            text = snapshots.as_json(job)
            ids = job.id_job, job.job_db_inx, job.time_submit, job.id_array_job, job.het_job_id
            place = record.source, record.offset, record.release, record.time, job.cluster, written
            self._snapshots.append((*ids, job.sluid, is_reply, text, *place))


def batch_of(table: str, rows: list[Any]) -> Batch:
    """Of snapshots or of names."""
    schema = _SCHEMAS[table]
    columns = map(column, map(list, zip(*rows, strict=True)), schema.types)
    return Batch(
        table, pa.RecordBatch.from_arrays(list(columns), schema=schema), np.zeros(len(rows))
    )
