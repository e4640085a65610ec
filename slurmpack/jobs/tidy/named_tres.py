"""The columns of `jobs` that spell out its allocation, such as `1=4,2=1000,1001=2`."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from slurmpack.columnar import arrays
from slurmpack.columnar.arrays import Mask, Numbers

TRES_MAP = pa.map_(pa.string(), pa.int64())
_GPU = "gres/gpu"
# A longer count is a sentinel.
_PAIR = r"^(?P<id>[0-9]{1,9})=(?P<count>[0-9]{1,18})$"


def tres_by_name(texts: pa.Array, names: Mapping[int, str]) -> dict[str, pa.Array]:
    """A TRES with no name goes by its id."""
    encoded = texts.dictionary_encode()
    size = len(encoded.dictionary)
    rows, ids, counts = _pairs(encoded.dictionary)
    distinct_ids, id_codes = np.unique(ids, return_inverse=True)
    spelled = [names.get(id_, str(id_)) for id_ in distinct_ids.tolist()]
    keys = sorted(set(spelled))
    codes = np.array([keys.index(name) for name in spelled], np.int64)[id_codes]
    _, firsts = np.unique(rows * len(keys) + codes, return_index=True)
    rows, codes, counts = rows[firsts], codes[firsts], counts[firsts]

    def total(wanted: list[bool]) -> tuple[Numbers, Mask]:
        is_wanted, sums = np.array(wanted, bool)[codes], np.zeros(size, np.int64)
        np.add.at(sums, rows[is_wanted], counts[is_wanted])
        return sums, np.bincount(rows[is_wanted], minlength=size) > 0

    gpus, has_gpus = total([key == _GPU for key in keys])
    typed_gpus, has_typed = total([key.startswith(f"{_GPU}:") for key in keys])
    _, has_unnamed = total([key.isdecimal() for key in keys])
    # Until the id of GPUs is known, any TRES with no name could be them.
    knows_gpus = has_gpus | has_typed | ~has_unnamed | (_GPU in names.values())
    made = {"gpus": arrays.numbers(np.where(has_gpus, gpus, typed_gpus), valid=knows_gpus)}
    billing, has_billing = total([key == "billing" for key in keys])
    made["billing"] = arrays.numbers(billing, valid=has_billing)
    offsets = arrays.numbers(arrays.offsets_of(np.bincount(rows, minlength=size)))
    each_key = arrays.texts(keys).take(arrays.numbers(codes))
    made["tres"] = pa.MapArray.from_arrays(offsets, each_key, arrays.numbers(counts))
    return {name: values.take(encoded.indices) for name, values in made.items()}


def _pairs(texts: pa.Array) -> tuple[Numbers, Numbers, Numbers]:
    """For each sound `id=count`: its text's position, the id and the count."""
    lists = pc.split_pattern(texts, ",")
    found = pc.extract_regex(lists.flatten(), _PAIR)
    rows = arrays.values_of(pc.list_parent_indices(lists))[arrays.validity_of(found)]
    found = found.drop_null()
    ids, counts = (arrays.values_of(found.field(n).cast(pa.int64())) for n in ("id", "count"))
    return rows.astype(np.int64), ids, counts
