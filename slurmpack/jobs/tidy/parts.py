"""The columns of `jobs` that come from a job's steps, as in `jobs.totals`, and its suspensions."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.jobs.tidy.values import Columns, masked, sized

SUSPENSIONS = pa.list_(pa.struct({"start": pa.int64(), "end": pa.int64()}))
_MILLION = 1_000_000


class Parts:
    """For some jobs, which owners name by position. An owner of -1 is none of them."""

    def __init__(self, job_count: int) -> None:
        self._count = job_count
        self._microseconds = np.zeros(job_count, np.int64)
        self._has_cpu_time = np.zeros(job_count, bool)
        self._peaks = np.full(job_count, -1)
        self.set_suspensions(*np.zeros((3, 0), np.int64))

    def add_steps(self, steps: pa.RecordBatch, owners: Numbers) -> None:
        """They are tidy ones."""
        rows, is_owned = Columns(steps, {}), owners >= 0
        used = sized(rows.numbers("cpu_seconds"), _MILLION)
        is_counted = is_owned & ~used.mask
        np.add.at(self._microseconds, owners[is_counted], used.data[is_counted])
        self._has_cpu_time[owners[is_counted]] = True
        estimate = sized(rows.numbers("ave_rss_bytes").astype(float) * rows.numbers("tasks"))
        total = rows.numbers("total_rss_bytes")
        sizes = np.where(total.mask, estimate.filled(-1), total.data)
        np.maximum.at(self._peaks, owners[is_owned], sizes[is_owned])

    def set_suspensions(self, owners: Numbers, starts: Numbers, ends: Numbers) -> None:
        """An end of 0 is none. Of copies, the one that ends last counts."""
        order = np.lexsort((ends, starts, owners))
        owners, starts, ends = owners[order], starts[order], ends[order]
        is_kept = owners >= 0
        is_kept[:-1] &= (owners[1:] != owners[:-1]) | (starts[1:] != starts[:-1])
        ends = ends[is_kept]
        members = [arrays.numbers(starts[is_kept]), arrays.numbers(ends, valid=ends != 0)]
        items = arrays.structs(members, SUSPENSIONS.value_type, None)
        offsets = arrays.offsets_of(np.bincount(owners[is_kept], minlength=self._count))
        self._suspensions = arrays.lists(items, offsets, SUSPENSIONS, None)

    def columns(self) -> dict[str, Any]:
        return {
            "used_cpu_seconds": masked(self._microseconds / _MILLION, ~self._has_cpu_time),
            "peak_memory_bytes": masked(self._peaks, self._peaks < 0),
            "suspensions": self._suspensions,
        }
