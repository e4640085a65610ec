"""Counts out of a column of texts such as `1=4,2=1000`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Numbers
from slurmpack.columnar.lockstep.gathering import gather_spans
from slurmpack.jobs.tidy.values import Values, masked

_COMMA, _EQUALS, _ZERO = b",=0"
_LONGEST_COUNT = 18
"""In digits. Longer ones are sentinels."""
_ROWS_AT_ONCE = 1 << 14
"""To stay in the processor's cache."""


def tres_counts(texts: pa.Array, *ids: int) -> list[Values]:
    """For ids of one digit, as all built-in TRES have."""
    counts = np.full((len(ids), len(texts)), -1)
    for first in range(0, len(texts), _ROWS_AT_ONCE):
        _fill(counts[:, first : first + _ROWS_AT_ONCE], texts.slice(first, _ROWS_AT_ONCE), ids)
    return [masked(values, values < 0) for values in counts]


def repeated_tres_counts(texts: pa.Array, *ids: int) -> list[Values]:
    """The same, and faster where few of the texts are distinct."""
    encoded = texts.dictionary_encode(null_encoding="encode")
    rows = arrays.values_of(encoded.indices).astype(np.intp)
    counts = (values.data.take(rows) for values in tres_counts(encoded.dictionary, *ids))
    return [masked(values, values < 0) for values in counts]


def _fill(counts: Numbers, texts: pa.Array, ids: Sequence[int]) -> None:
    data, offsets = arrays.bytes_of(texts)
    is_first = np.zeros(len(data) + 1, bool)
    is_first[offsets] = True
    is_pair = is_first.copy()
    is_pair[1:] |= data == _COMMA
    pairs = np.flatnonzero(is_pair)
    filled_rows = np.flatnonzero(offsets[1:] > offsets[:-1])
    ranks = is_first.take(pairs).astype(np.int32).cumsum(dtype=np.int32)
    digits = data.take(pairs[:-1])
    for tres_id, values in zip(ids, counts, strict=True):
        found = np.flatnonzero(digits == _ZERO + tres_id)
        starts, ends = pairs.take(found) + 2, pairs[1:].take(found)
        ends -= data.take(ends - 1) == _COMMA
        sizes = ends - starts
        is_count = (sizes > 0) & (sizes <= _LONGEST_COUNT)
        is_count &= data.take(starts - 1, mode="clip") == _EQUALS
        if not is_count.all():
            found, starts, sizes = found[is_count], starts[is_count], sizes[is_count]
        values[filled_rows.take(ranks.take(found) - 1)] = _numbers(
            *gather_spans(data, starts, sizes)
        )


def _numbers(data: Numbers, offsets: Numbers) -> Numbers:
    if (data - _ZERO).max(initial=0) <= 9:
        return arrays.values_of(arrays.strings(data, offsets, pa.string()).cast(pa.int64()))
    spans = arrays.strings(data, offsets, pa.binary()).to_pylist()
    return np.array([int(span) if span.isdigit() else -1 for span in spans])
