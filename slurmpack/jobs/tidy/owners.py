"""`ownership` for whole columns: which job owns each archived step or suspension."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from slurmpack.columnar.arrays import Numbers
from slurmpack.jobs.rules import JOB_UNSET, LARGEST_CLOCK_SKEW, LAST_TIME, OWNERS
from slurmpack.jobs.tidy.reading import distinct_rows, numbers_at

PART_COLUMNS = ("job_db_inx", "time_start", "_cluster", "_release")
JOB_COLUMNS = (*PART_COLUMNS, "id_job", "time_submit", "time_end")
NOBODY = -1
_TIME_BITS = LAST_TIME.bit_length()


def _times(jobs: pa.RecordBatch, name: str) -> Numbers:
    times = numbers_at(jobs, name)
    return np.where(np.isin(times, np.array(JOB_UNSET[name])), 0, times)


def text_ranks(
    rows: pa.RecordBatch, name: str, known: list[str] | None = None
) -> tuple[Numbers, list[str]]:
    """Each row's place among the known texts, which by default are its column's. Else -1."""
    found, positions = distinct_rows(rows, [name])
    texts = [text or "" for (text,) in found]
    known = sorted(set(texts)) if known is None else known
    ranks = {text: rank for rank, text in enumerate(known)}
    return np.array([ranks.get(text, -1) for text in texts], np.int64).take(positions), known


class Candidates:
    """Jobs, in the columns of JOB_COLUMNS. `find` gives positions among them."""

    def __init__(self, jobs: pa.RecordBatch, *, are_archived: bool) -> None:
        self._groups = [owners for owners in OWNERS if owners.are_archived == are_archived]
        indexes = numbers_at(jobs, "job_db_inx").astype(np.uint64)
        submits, ends = _times(jobs, "time_submit"), _times(jobs, "time_end")
        clusters, self._cluster_names = text_ranks(jobs, "_cluster")
        releases, self._release_names = text_ranks(jobs, "_release")
        ids, starts = numbers_at(jobs, "id_job"), _times(jobs, "time_start")
        if (indexes[1:] > indexes[:-1]).all():
            order = np.arange(len(indexes))
        else:
            order = np.lexsort((ends, releases, starts, ids, submits, clusters, indexes))
        has_index = ~np.isin(indexes[order], np.array(JOB_UNSET["job_db_inx"], np.uint64))
        self._positions = order = order[has_index]
        self._indexes, self._clusters, self._releases = (
            indexes[order],
            clusters[order],
            releases[order],
        )
        self._submits = submits[order].clip(0, LAST_TIME)
        self._ends = np.where(ends, ends, LAST_TIME)[order].clip(0, LAST_TIME)
        self._keys = self._key(self._indexes, self._clusters, self._submits)

    def _key(self, indexes: Numbers, clusters: Numbers, times: Numbers) -> Numbers:
        """One number that sorts as the three do."""
        places = self._indexes.searchsorted(indexes) * (len(self._cluster_names) + 1) + clusters + 1
        keys: Numbers = places << _TIME_BITS | times
        return keys

    def find(self, parts: pa.RecordBatch) -> Numbers:
        """For each part, its owner or NOBODY."""
        owners = np.full(len(parts), NOBODY)
        if not len(self._positions):
            return owners
        indexes = numbers_at(parts, "job_db_inx").astype(np.uint64)
        clusters, _ = text_ranks(parts, "_cluster", self._cluster_names)
        releases, _ = text_ranks(parts, "_release", self._release_names)
        times = numbers_at(parts, "time_start").clip(0, LAST_TIME)
        every_release = range(len(self._release_names))
        for group in self._groups:
            for release in every_release if group.share_its_release else [None]:
                is_asked = owners == NOBODY
                if release is not None:
                    is_asked &= releases == release
                among = np.flatnonzero((self._releases == release) | (release is None))
                if len(among) and is_asked.any():
                    asked = indexes[is_asked], clusters[is_asked], times[is_asked]
                    owners[is_asked] = self._nearest(among, *asked)
        return owners

    def _nearest(
        self, among: Numbers, indexes: Numbers, clusters: Numbers, times: Numbers
    ) -> Numbers:
        later = self._keys[among].searchsorted(self._key(indexes, clusters, times), "right")
        pairs = among[np.stack((later - 1, later)).clip(0, len(among) - 1)]
        distances = np.maximum(self._submits[pairs] - times, times - self._ends[pairs])
        distances = distances.clip(0) * (times != 0)
        is_elsewhere = (self._indexes[pairs] != indexes) | (self._clusters[pairs] != clusters)
        distances[is_elsewhere] = LARGEST_CLOCK_SKEW + 1
        nearest = np.where(distances[1] < distances[0], pairs[1], pairs[0])
        return np.where(
            distances.min(axis=0) <= LARGEST_CLOCK_SKEW, self._positions[nearest], NOBODY
        )
