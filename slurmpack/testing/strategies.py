"""Hypothesis strategies for any message, derived from its declaration."""

from __future__ import annotations

from functools import cache
from typing import Any, TypeVar, overload

from slurmpack.loading import require
from slurmpack.messages.archive._columns import DecimalText, IntegerText
from slurmpack.messages.catalog import codec_for
from slurmpack.wire import nodes
from slurmpack.wire.bitmaps import Bitmap, BitmapText
from slurmpack.wire.conversions import DecimalFloat
from slurmpack.wire.governing import (
    Demands,
    choices_in,
    demands_by_field,
    is_count,
    reads_as_absent,
    state_size,
)
from slurmpack.wire.releases import ReleaseLike, as_release
from slurmpack.wire.scopes import NO_SCOPE, Scope

require("hypothesis", extra="testing", purpose="slurmpack.testing.messages")

from hypothesis import strategies as st  # noqa: E402

T = TypeVar("T")
__all__ = ["messages"]

_MAX_ITEMS = 3
_MAX_BITS = 70
_TEXTS = st.one_of(
    st.none(),
    st.binary(max_size=8).map(lambda b: b.replace(b"\0", b"0").decode("utf-8", "surrogateescape")),
    st.sampled_from(("", "a|b\n", "é作业")),
)


@overload
def messages(type: type[T], release: ReleaseLike) -> st.SearchStrategy[T]: ...
@overload
def messages(type: str, release: ReleaseLike) -> st.SearchStrategy[Any]: ...
def messages(type: Any, release: ReleaseLike) -> st.SearchStrategy[Any]:
    """Messages that the release can carry, with sentinels, NULLs and bytes that aren't UTF-8."""
    return values_of(codec_for(type, as_release(release)).layout)


@cache
def values_of(node: nodes.Node) -> st.SearchStrategy[Any]:
    """For a layout that depends on nothing outside it."""
    return _values(node, NO_SCOPE, ())


@st.composite
def _values(draw: st.DrawFn, node: nodes.Node, scope: Scope, demands: Demands) -> Any:
    return _drawn(draw, node, scope, demands)


def _drawn(draw: st.DrawFn, node: nodes.Node, scope: Scope, demands: Demands = ()) -> Any:
    match node:
        case nodes.Int():
            return draw(_integers(node, demands))
        case nodes.Text(_, has_nul):
            text = draw(_TEXTS)
            return text if has_nul else text or None
        case nodes.Blob(length):
            size = scope.known_length(length)
            return draw(st.binary(min_size=size or 0, max_size=16 if size is None else size))
        case nodes.Constant():
            return None
        case nodes.Counted(item, null, length):
            count = scope.known_length(length)
            count = draw(_counts(null)) if count is None else count
            return None if count == null else [_drawn(draw, item, scope) for _ in range(count)]
        case nodes.Sized(item):
            state_size(node, value := _drawn(draw, item, scope, demands), scope)
            return value
        case nodes.Flagged(item, lookahead=nodes.Lookahead(stand_in=str())):
            # The form with the stand-in can be mistaken for the other where its lists are empty.
            return draw(values_of(item).filter(lambda value: value is not None))
        case nodes.Flagged(item, lookahead=lookahead):
            # Only a marker in the fields that follow could stand for None.
            is_needed = lookahead is not None and not lookahead.means_present
            value = (
                None
                if not is_needed and draw(st.booleans())
                else _drawn(draw, item, scope, demands)
            )
            return None if reads_as_absent(node, value) else value
        case nodes.Choice():
            return _drawn(draw, scope.branch(node), scope, demands)
        case nodes.Converted():
            return draw(_converted(node))
        case nodes.Struct():
            inner, by_field = Scope({}, scope), demands_by_field(node, demands)
            for field in node.fields:
                inner.values[field.name] = _drawn(draw, field.node, inner, by_field[field.name])
            return node.assemble(inner.values)
    nodes.unknown_node(node)


@cache
def _counts(null: int | None) -> st.SearchStrategy[int]:
    return st.sampled_from([*([] if null is None else [null]), *range(_MAX_ITEMS + 1)])


@cache
def _integers(node: nodes.Int, demands: Demands) -> st.SearchStrategy[int]:
    low, high = node.bounds
    choices = choices_in(demands)
    keys = {key for choice in choices for key, _ in choice.cases}
    if is_count(demands):
        # A large key, such as NO_VAL, stands for "no items" and must not become a count.
        keys = {key for key in keys if key <= _MAX_ITEMS} | set(range(_MAX_ITEMS + 1))
    any_value = st.integers(low, high) | st.sampled_from((0, high - 1, high))
    if not keys:
        return any_value
    listed = st.sampled_from(sorted(k for k in keys if all(c.pick(k) for c in choices)))
    is_free = not is_count(demands) and all(choice.default for choice in choices)
    return listed | any_value if is_free else listed


@cache
def _converted(node: nodes.Converted) -> st.SearchStrategy[Any]:
    conversion = node.conversion
    if isinstance(conversion, BitmapText):
        return st.none() | _bitmaps(conversion.sized)
    if isinstance(conversion, DecimalFloat):
        return st.floats(allow_nan=False).map(lambda value: conversion.to_value(f"{value:f}"))
    if isinstance(conversion, IntegerText):
        return values_of(conversion.holder) | st.none()
    if isinstance(conversion, DecimalText):
        return st.floats(allow_nan=False, allow_infinity=False) | st.none()
    refused = object()

    def convert(wire: Any) -> Any:
        try:
            return conversion.to_value(wire)
        except ValueError:
            return refused

    return values_of(node.base).map(convert).filter(lambda value: value is not refused)


@st.composite
def _bitmaps(draw: st.DrawFn, sized: bool) -> Bitmap:
    nbits = draw(st.integers(1, _MAX_BITS))
    positions = draw(st.sets(st.integers(0, nbits - 1), max_size=8))
    return Bitmap(nbits=nbits if sized else None, set=sorted(positions))
