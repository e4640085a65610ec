"""Copies bytes from many positions of a buffer in one call."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Mask, Numbers


def values_at(data: Numbers, dtype: str, positions: Numbers) -> Numbers:
    """The value that starts at each position, aligned or not."""
    kind, plain = _dtypes(dtype)
    # NumPy copies plain bytes much faster than it does a structured value.
    everywhere = np.ndarray((len(data) - kind.itemsize + 1,), plain, data, 0, (1,))
    return everywhere[positions].view(kind)


@lru_cache(maxsize=512)
def _dtypes(name: str) -> tuple[np.dtype[Any], np.dtype[Any]]:
    kind = np.dtype(name)
    return kind, np.dtype(f"V{kind.itemsize}")


def true_positions(mask: Mask) -> Numbers:
    """`np.flatnonzero`, but faster where few items are true. The length must divide by 8."""
    words = mask.view(np.uint64)
    found = (words != 0).nonzero()[0]
    within = words.take(found).view(bool).nonzero()[0]
    positions: Numbers = found.take(within >> 3) << 3 | within & 7
    return positions


def gather_spans(data: Numbers, starts: Numbers, sizes: Numbers) -> tuple[Numbers, Numbers]:
    """The spans' bytes end to end, and each one's offset in them. `starts` must be sorted."""
    longest = int(sizes.max(initial=0))
    if not longest:
        return np.empty(0, np.uint8), np.zeros(len(sizes) + 1, np.int32)
    if sizes.min() == longest:
        found = data.take(starts) if longest == 1 else values_at(data, f"V{longest}", starts)
        return found.view(np.uint8), np.arange(0, found.nbytes + 1, longest, dtype=np.int32)
    # Arrow does the copying: view the buffer as strings that alternate between a span and the
    # gap after it, and take every second one.
    bounds = np.empty(2 * len(starts), np.int32)
    bounds[::2], bounds[1::2] = starts, starts + sizes
    wanted = _even_numbers(1 << len(starts).bit_length()).slice(0, len(starts))
    spans = pc.take(arrays.strings(data, bounds, pa.binary()), wanted, boundscheck=False)
    return arrays.bytes_of(spans)


def gather_sparse_spans(data: Numbers, starts: Numbers, sizes: Numbers) -> tuple[Numbers, Numbers]:
    """As `gather_spans`, but the start of an empty span is ignored."""
    if np.count_nonzero(sizes) == len(sizes):
        return gather_spans(data, starts, sizes)
    filled = (sizes != 0).nonzero()[0]
    return gather_spans(data, starts.take(filled), sizes.take(filled))[0], arrays.offsets_of(sizes)


@lru_cache(maxsize=32)
def _even_numbers(count: int) -> pa.Array:
    return arrays.numbers(np.arange(0, 2 * count, 2, dtype=np.int32))
