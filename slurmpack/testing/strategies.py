"""Hypothesis strategies for any message, derived from its declaration."""

from __future__ import annotations

from functools import cache
from typing import Any, TypeVar, overload

from hypothesis import strategies as st

from slurmpack.messages.archive._columns import DecimalText, IntegerText
from slurmpack.messages.catalog import codec_for
from slurmpack.wire import nodes
from slurmpack.wire.bitmaps import Bitmap, BitmapText
from slurmpack.wire.conversions import DecimalFloat
from slurmpack.wire.releases import ReleaseLike, as_release

T = TypeVar("T")
__all__ = ["messages"]

_MAX_ITEMS = 3
_MAX_BITS = 70


@overload
def messages(type: type[T], release: ReleaseLike) -> st.SearchStrategy[T]: ...
@overload
def messages(type: str, release: ReleaseLike) -> st.SearchStrategy[Any]: ...
def messages(type: Any, release: ReleaseLike) -> st.SearchStrategy[Any]:
    """Messages that the release can carry, with sentinels, NULLs and bytes that aren't UTF-8."""
    return values_of(codec_for(type, as_release(release)).layout)


@cache
def values_of(node: nodes.Node) -> st.SearchStrategy[Any]:
    match node:
        case nodes.Int():
            low, high = node.bounds
            return st.integers(low, high) | st.sampled_from((0, high - 1, high))
        case nodes.Text():
            any_bytes = st.binary(max_size=8).map(lambda data: data.replace(b"\0", b"0"))
            text = any_bytes.map(lambda data: data.decode("utf-8", "surrogateescape"))
            return st.none() | text | st.sampled_from(("", "a|b\n", "é作业"))
        case nodes.Blob():
            return st.binary(max_size=16)
        case nodes.Constant():
            return st.none()
        case nodes.Counted(item, null):
            items = st.lists(values_of(item), max_size=_MAX_ITEMS)
            return items if null is None else st.none() | items
        case nodes.Flagged(item):
            return values_of(item) | st.none()
        case nodes.Choice():
            raise TypeError("a choice is drawn by its record")
        case nodes.Converted():
            return _converted(node)
        case nodes.Struct():
            return _records(node)
    nodes.unknown_node(node)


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


@st.composite
def _records(draw: st.DrawFn, node: nodes.Struct) -> Any:
    choices = [field.node for field in node.fields if isinstance(field.node, nodes.Choice)]
    values: dict[str, Any] = {}
    for field in node.fields:
        if isinstance(field.node, nodes.Choice):
            values[field.name] = draw(values_of(field.node.pick(values[field.node.on])))
        elif governed := [choice for choice in choices if choice.on == field.name]:
            values[field.name] = draw(_selectors(field.node, governed))
        else:
            values[field.name] = draw(values_of(field.node))
    return node.assemble(values)


def _selectors(node: nodes.Node, choices: list[nodes.Choice]) -> st.SearchStrategy[Any]:
    """Values for a field that selects the layout of later ones."""
    keys = {key for choice in choices for key, _ in choice.cases}
    listed = st.sampled_from(sorted(k for k in keys if all(c.pick(k) for c in choices)))
    return listed | values_of(node) if all(choice.default for choice in choices) else listed
