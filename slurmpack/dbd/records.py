"""Records for a peer of any release, from values that are the same for all."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from typing import Any, TypeVar, cast

from slurmpack.errors import EncodeError
from slurmpack.messages.blank import Filler
from slurmpack.messages.catalog import codec_for, declared_releases, find
from slurmpack.sources.record import Record
from slurmpack.wire import nodes
from slurmpack.wire.declare import layout
from slurmpack.wire.releases import RELEASES, Release

T = TypeVar("T")
ADDED = "<added>"
"""The source of records that come from no file."""
OLDEST_PEER = declared_releases("DBD_GOT_JOBS")[0]
"""The first release whose questions and answers are all declared."""


def filled(cls: type[T], release: Release, values: Mapping[str, Any]) -> T:
    """What the release doesn't send is left out. What is missing or None is zero or NULL."""
    record: T = _filler(cast(Any, cls), release)(values)
    return record


class _NullLists(Filler):
    """To slurmdbd and its clients, an empty list can mean something else than no list."""

    def unspecified(self, node: nodes.Node, *context: Any) -> Any:
        is_nullable = isinstance(node, nodes.Counted) and node.null is not None
        return None if is_nullable else super().unspecified(node, *context)


@cache
def _filler(cls: Any, release: Release) -> Callable[[Mapping[str, Any]], Any]:
    struct = layout(cls, release)
    unset = values_of(_NullLists(release).record(struct, {}))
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
        return cls(**unset | given)

    return fill


def record_of(message: object, release: Release | None, cluster: str | None = None) -> Record:
    """With no release given, in the newest that can carry it. `cluster` is a test cluster's."""
    if not (found := find(type(message))):
        raise TypeError(f"{type(message).__name__} is neither a message nor a Record")
    errors = []
    for each in [release] if release else reversed(found.releases):
        try:
            raw = codec_for(found.cls, each).encode(message)
        except EncodeError as error:
            errors.append(error)
        else:
            origin: dict[str, Any] = {"type": found.name, "source": ADDED, "offset": 0}
            origin["file"] = {"kind": "test_cluster", "cluster": cluster} if cluster else None
            return Record(**origin, channel=found.channel, release=each, body=message, raw=raw)
    raise errors[0]


def listing_of(reply: Any, item: type, rows: Iterable[Mapping[str, Any]]) -> Record:
    """One of slurmdbd's replies, such as DbdGotQos, which is how names are kept beside jobs."""
    items: list[Any] = [filled(item, RELEASES[-1], row) for row in rows]
    return record_of(reply(my_list=items, return_code=0), RELEASES[-1])


def values_of(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def is_among(value: object, wanted: Collection[str | None] | None) -> bool:
    """As slurmdbd reads a condition's list: an empty one selects all, and case doesn't count."""
    return not wanted or as_text(value) in map(as_text, wanted)


def as_text(value: object) -> str:
    return "" if value is None else str(value).lower()
