"""Records for a peer of any release, from values that are the same for all."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Mapping
from functools import cache
from types import SimpleNamespace
from typing import Any, TypeVar, cast

from slurmpack.messages.catalog import declared_releases
from slurmpack.rescue.conversion import carried
from slurmpack.wire import nodes
from slurmpack.wire.declare import layout
from slurmpack.wire.releases import Release

T = TypeVar("T")
OLDEST_PEER = declared_releases("DBD_GOT_JOBS")[0]
"""The first release whose questions and answers are all declared."""


def filled(cls: type[T], release: Release, values: Mapping[str, Any]) -> T:
    """What the release doesn't send is left out. What is missing or None is zero or NULL."""
    record: T = _filler(cast(Any, cls), release)(values)
    return record


@cache
def _filler(cls: Any, release: Release) -> Callable[[Mapping[str, Any]], Any]:
    struct = layout(cls, release)
    blank = values_of(carried(SimpleNamespace(), struct))
    sent = struct.shapes[-1].sent
    # Archives hold some numbers as signed, and a flag that a release lacks can't be sent to it.
    masks = {
        field.name: field.node.bounds[1]
        for field in struct.fields
        if isinstance(field.node, nodes.Int) and not field.node.signed
    }

    def fill(values: Mapping[str, Any]) -> Any:
        given = {
            name: value & masks[name] if name in masks else value
            for name, value in values.items()
            if value is not None and name in sent
        }
        return cls(**blank | given)

    return fill


def values_of(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def is_among(value: object, wanted: Collection[str | None] | None) -> bool:
    """As slurmdbd reads a condition's list: an empty one selects all, and case doesn't count."""
    text = "" if value is None else str(value).lower()
    return not wanted or any(text == (each or "").lower() for each in wanted)
