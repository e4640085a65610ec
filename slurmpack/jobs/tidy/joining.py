"""Archived jobs and steps of a range of indexes: each once, and each step with its job."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Mask, Numbers
from slurmpack.jobs.rules import JOB_COPIES, STEP_COPIES
from slurmpack.jobs.tidy.archived import archived_jobs, archived_steps, step_numbers
from slurmpack.jobs.tidy.copies import winners
from slurmpack.jobs.tidy.owners import NOBODY, Candidates
from slurmpack.jobs.tidy.parts import Parts
from slurmpack.jobs.tidy.reading import joined, numbers_at
from slurmpack.jobs.tidy.spill import KEY, Chunk, Range, Spill
from slurmpack.names import Names

BUDGET = 48 << 20
_OWNER = "_owner"
_A_PRIME = 65_521


class Mentions(NamedTuple):
    """The jobs that messages tell of. Their archived rows are diverted, to be replayed."""

    job_ids: Numbers
    candidates: pa.RecordBatch
    """Those that could own an archived part, in `owners.JOB_COLUMNS`."""


def joined_rows(
    chunks: Sequence[Chunk], keys: Range, mentions: Mentions, names: Names, diverted: Spill
) -> Iterator[tuple[str, pa.RecordBatch]]:
    def rows_of(table: str) -> Iterator[pa.RecordBatch]:
        return (rows for c in chunks if c.table == table and len(rows := c.rows(keys)))

    rows = winners(rows_of("job_table"), JOB_COPIES, (KEY, "cluster"), 2 * BUDGET)
    jobs = _Jobs(rows, mentions, diverted)
    parts = Parts(len(jobs.kept))
    suspensions, owners = jobs.keep(
        "suspend_table", jobs.with_owners(joined([*rows_of("suspend_table")]))
    )
    parts.set_suspensions(owners, *(numbers_at(suspensions, n) for n in ("time_start", "time_end")))
    # A few jobs can have more steps than fit. Then each pass takes a share of them.
    passes = 1 + sum(c.size_within(keys) for c in chunks if c.table == "step_table") // (2 * BUDGET)
    for share in range(passes):
        found = (jobs.with_owners(_share(rows, share, passes)) for rows in rows_of("step_table"))
        rows = winners(found, STEP_COPIES, (KEY, "cluster", _OWNER, "_order"), 2 * BUDGET)
        rows, owners = jobs.keep("step_table", rows)
        if len(rows):
            steps = archived_steps(jobs.with_job_columns(rows), names)
            parts.add_steps(steps, owners)
            yield "steps", steps
    yield "jobs", archived_jobs(jobs.kept, parts, names)


def _share(steps: pa.RecordBatch, share: int, passes: int) -> pa.RecordBatch:
    """With today's step numbers in `_step`, and in `_order` as sacct sorts them."""
    numbers = step_numbers(steps)
    steps = steps.append_column("_step", arrays.numbers(numbers))
    steps = steps.append_column("_order", arrays.numbers(numbers.astype(np.int32)))
    if passes == 1:
        return steps
    lots = (numbers + numbers_at(steps, "time_start")) % _A_PRIME % passes
    return steps.filter(arrays.booleans(lots == share))


class _Jobs:
    """A range's archived jobs. Those that no message bears on are `kept`."""

    def __init__(self, rows: pa.RecordBatch, mentions: Mentions, diverted: Spill) -> None:
        self._rows, self._mentions, self._diverted = rows, mentions, diverted
        self._archived = Candidates(rows, are_archived=True)
        self._replayed = Candidates(mentions.candidates, are_archived=False)
        self._ids = numbers_at(rows, "id_job")
        self._is_mentioned = np.isin(self._ids, mentions.job_ids)
        self.kept = self._divert("job_table", rows, self._ids, self._is_mentioned)

    def with_owners(self, parts: pa.RecordBatch) -> pa.RecordBatch:
        owners = arrays.numbers(self._archived.find(parts))
        return parts.append_column(_OWNER, owners) if len(parts) else parts

    def with_job_columns(self, steps: pa.RecordBatch) -> pa.RecordBatch:
        owners = numbers_at(steps, _OWNER)
        for name in ("id_job", "time_submit"):
            values = _of_owners(numbers_at(self._rows, name), owners, 0)
            steps = steps.append_column(name, arrays.numbers(values, valid=owners != NOBODY))
        return steps

    def keep(self, table: str, parts: pa.RecordBatch) -> tuple[pa.RecordBatch, Numbers]:
        """The parts that no message bears on, and their owners' positions in `kept`."""
        owners = numbers_at(parts, _OWNER)
        ids = _of_owners(self._ids, owners, 0)
        is_mentioned = _of_owners(self._is_mentioned, owners, False)
        others = np.where(owners == NOBODY, self._replayed.find(parts), NOBODY)
        other_ids = _of_owners(numbers_at(self._mentions.candidates, "id_job"), others, 0)
        is_mentioned |= others != NOBODY
        kept = self._divert(table, parts, np.where(others == NOBODY, ids, other_ids), is_mentioned)
        positions = np.cumsum(~self._is_mentioned) - 1
        return kept, _of_owners(positions, owners[~is_mentioned], NOBODY)

    def _divert(
        self, table: str, rows: pa.RecordBatch, ids: Numbers, which: Mask
    ) -> pa.RecordBatch:
        """Returns the rest."""
        if not which.any():
            return rows
        diverted = rows.drop_columns([KEY]).filter(arrays.booleans(which))
        self._diverted.add(table, diverted, ids[which])
        return rows.filter(arrays.booleans(~which))


def _of_owners(values: Numbers, owners: Numbers, fill: int) -> Numbers:
    """NOBODY is -1, and so takes the last value."""
    found: Numbers = np.append(values, np.array(fill, values.dtype))[owners]
    return found
