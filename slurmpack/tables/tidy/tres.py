"""Counts out of a column of texts such as `1=4,2=1000`."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from slurmpack.tables import arrays
from slurmpack.tables.tidy.values import Values, sized

_COMMA, _EQUALS, _ZERO = b",=0"
_LONGEST_COUNT = 18
"""In digits. Longer ones are sentinels."""


def tres_counts(texts: pa.Array, *ids: int) -> list[Values]:
    """For ids of one digit, as all built-in TRES have."""
    data, offsets = arrays.bytes_of(texts)
    marks = np.flatnonzero((data == _COMMA) | (data == _EQUALS))
    digits = data[marks - 1]
    following = np.append(marks[1:], len(data))
    counts = []
    for tres_id in ids:
        found = np.flatnonzero(digits == _ZERO + tres_id)
        found = found[data[marks[found]] == _EQUALS]
        signs = marks[found]
        rows = offsets.searchsorted(signs.astype(offsets.dtype), "right") - 1
        ends = np.minimum(following[found], offsets[rows + 1])
        place = signs - offsets[rows]
        is_wanted = (place == 1) | (place > 1) & (data[np.maximum(signs - 2, 0)] == _COMMA)
        is_wanted &= (ends > signs + 1) & (ends <= signs + 1 + _LONGEST_COUNT)
        numbers = _numbers(arrays.spans(data, signs[is_wanted] + 1, ends[is_wanted]))
        values, rows = np.full(len(texts), -1), rows[is_wanted]
        values[rows] = numbers
        counts.append(sized(values))
    return counts


def _numbers(spans: pa.Array) -> arrays.Numbers:
    data, _ = arrays.bytes_of(spans)
    if (data - _ZERO).max(initial=0) <= 9:
        return arrays.values_of(spans.view(pa.string()).cast(pa.int64()))
    return np.array([int(span) if span.isdigit() else -1 for span in spans.to_pylist()])
