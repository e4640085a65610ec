"""Counts out of a column of texts such as `1=4,2=1000`."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from slurmpack.tables import arrays
from slurmpack.tables.arrays import Numbers
from slurmpack.tables.places import joined
from slurmpack.tables.tidy.values import Values, masked, sized

_COMMA, _EQUALS, _ZERO = b",=0"
_LONGEST_COUNT = 18
"""In digits. Longer ones are sentinels."""


def tres_counts(texts: pa.Array, *ids: int) -> list[Values]:
    """For ids of one digit, as all built-in TRES have."""
    data, offsets = arrays.bytes_of(texts)
    if not len(data):
        return [sized(np.full(len(texts), -1))] * len(ids)
    is_first = np.zeros(len(data) + 1, bool)
    is_first[offsets] = True
    is_pair = is_first.copy()
    is_pair[1:] |= data == _COMMA
    pairs = np.flatnonzero(is_pair)
    filled_rows = np.flatnonzero(offsets[1:] > offsets[:-1])
    ranks = np.cumsum(is_first.take(pairs), dtype=np.int32)
    digits, counts = data.take(pairs[:-1]), []
    for tres_id in ids:
        found = np.flatnonzero(digits == _ZERO + tres_id)
        starts, ends = pairs.take(found) + 2, pairs.take(found + 1)
        ends -= data.take(ends - 1) == _COMMA
        is_count = (ends > starts) & (ends <= starts + _LONGEST_COUNT)
        is_count &= data.take(starts - 1, mode="clip") == _EQUALS
        if not is_count.all():
            found, starts, ends = found[is_count], starts[is_count], ends[is_count]
        values = np.full(len(texts), -1)
        values[filled_rows.take(ranks.take(found) - 1)] = _numbers(
            *joined(data, starts, ends - starts)
        )
        counts.append(masked(values, values < 0))
    return counts


def _numbers(data: Numbers, offsets: Numbers) -> Numbers:
    if (data - _ZERO).max(initial=0) <= 9:
        return arrays.values_of(arrays.strings(data, offsets, pa.string()).cast(pa.int64()))
    spans = arrays.strings(data, offsets, pa.binary()).to_pylist()
    return np.array([int(span) if span.isdigit() else -1 for span in spans])
