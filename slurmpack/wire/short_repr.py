"""A record's `repr`: whole if that fits a screen, and otherwise ever more briefly."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

SCREEN = 80 * 20


class _Detail(NamedTuple):
    shows_unset: bool
    depth: int
    items: int
    characters: int


_DETAILS = (_Detail(True, 6, 32, SCREEN), _Detail(False, 2, 3, 60), _Detail(False, 1, 2, 30))


def short_repr(record: object) -> str:
    for detail in _DETAILS:
        if len(text := _text(record, detail, detail.depth)) <= SCREEN:
            return text
    return text[: text.rindex(", ", 0, SCREEN - len(", ...)"))] + ", ...)"


def _text(value: Any, detail: _Detail, depth: int) -> str:
    if isinstance(value, list):
        parts = [_text(item, detail, depth) for item in value[: detail.items]]
        more = len(value) - len(parts)
        return f"[{', '.join([*parts, f'... {more} more'] if more else parts)}]"
    if isinstance(value, str | bytes) and len(value) > detail.characters:
        return f"{value[: detail.characters]!r}..."
    if not dataclasses.is_dataclass(value):
        return repr(value)
    shown = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.repr}
    if not detail.shows_unset:
        shown = {name: member for name, member in shown.items() if member not in (None, [])}
    # An id, or another record of a few fields, says too much to leave out.
    if depth <= 0 and len(shown) > 4:
        return f"{type(value).__qualname__}(...)"
    parts = [f"{name}={_text(member, detail, depth - 1)}" for name, member in shown.items()]
    return f"{type(value).__qualname__}({', '.join(parts)})"
