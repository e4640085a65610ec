"""Replaces single texts in an archived row's bytes.

A row is all texts and few of them change, so this is faster than encoding the row again.
"""

from __future__ import annotations

import struct
from collections.abc import Collection
from operator import attrgetter
from typing import Any

from slurmpack.wire import nodes
from slurmpack.wire.encoder import encoder_for

_LENGTH = struct.Struct(">I")


def is_all_texts(layout: nodes.Struct) -> bool:
    sent = (f.node.base if isinstance(f.node, nodes.Converted) else f.node for f in layout.fields)
    return not layout.loose and all(node == nodes.Text() for node in sent)


class RowSplicer:
    def __init__(self, layout: nodes.Struct, changeable: Collection[str]) -> None:
        found = [(at, field) for at, field in enumerate(layout.fields) if field.name in changeable]
        self._columns = [(at, encoder_for(field.node)) for at, field in found]
        # With two names more, it gives a tuple even for none or one.
        self.values = attrgetter(*(field.name for _, field in found), "__class__", "__class__")

    def spliced(self, raw: bytes, before: tuple[Any, ...], row: Any) -> bytes:
        """`raw` is the row as it was when it had the `values` that are in `before`."""
        parts: list[bytes] = []
        unpack = _LENGTH.unpack_from
        column = position = copied = 0
        for (at, encode), old, new in zip(self._columns, before, self.values(row), strict=False):
            if new is not old:
                for _ in range(at - column):
                    position += 4 + unpack(raw, position)[0]
                parts += raw[copied:position], encode(new)
                position += 4 + unpack(raw, position)[0]
                column, copied = at + 1, position
        return b"".join(parts) + raw[copied:]
