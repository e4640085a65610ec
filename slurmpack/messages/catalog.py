"""Which class declares which message type. Declarations load on demand, for a quick start."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from operator import attrgetter
from types import ModuleType
from typing import Any, Literal, TypeVar

from slurmpack.errors import UnknownTypeError
from slurmpack.messages import numbers, stepd_names
from slurmpack.wire.codec import Codec
from slurmpack.wire.declare import dataclass_transform, declared, wire
from slurmpack.wire.nodes import ByteOrder
from slurmpack.wire.releases import Release, between

T = TypeVar("T")
Channel = Literal["dbd", "rpc", "stepd", "archive", "state"]
NUMBER_TABLES: dict[Channel, numbers.Table] = {"dbd": "dbd_types", "rpc": "rpc_types"}

_QUEUE_MODULES = ("dbd.job_events", "dbd.cluster_events", "dbd.jobs")
_FAMILIES = ("dbd", "stepd", "archive", "rpc", "state", "stepd_init")


@dataclass(frozen=True)
class MessageType:
    name: str
    cls: type
    channel: Channel
    since: Release | None
    until: Release | None
    event_time: tuple[str, ...]

    @cached_property
    def releases(self) -> tuple[Release, ...]:
        """The releases in which Slurm has the type and we have its layout."""
        declared = between(self.since, self.until)
        if self.channel not in NUMBER_TABLES:
            return declared
        numbered = numbers.releases_with(NUMBER_TABLES[self.channel], self.name)
        return tuple(release for release in declared if release in numbered)

    def time_of(self, body: object) -> int | None:
        """When the event in the message happened. Slurm sends 0 for "not yet"."""
        return next(filter(None, (attrgetter(path)(body) for path in self.event_time)), None)


_BY_NAME: dict[str, MessageType] = {}
_BY_CLASS: dict[type, MessageType] = {}


@dataclass_transform(kw_only_default=True, field_specifiers=(wire,))
def message(
    name: str,
    *,
    channel: Channel | None = None,
    since: Release | None = None,
    until: Release | None = None,
    event_time: str | tuple[str, ...] = (),
) -> Callable[[type[T]], type[T]]:
    """Declare a record as the body of the type `name`.

    A dbd or RPC type needs no `channel`, nor a range beyond that of its number.
    `event_time` names the field that dates the message; of several, the first that is set.
    """

    def register(cls: type[T]) -> type[T]:
        found = channel or _numbered_channel(name)
        if found is None or name in _BY_NAME:
            raise TypeError(f"{name} has no channel, or is declared twice")
        made = declared(cls, between(since, until), is_whole=True)
        paths = (event_time,) if isinstance(event_time, str) else event_time
        _BY_NAME[name] = _BY_CLASS[made] = MessageType(name, made, found, since, until, paths)
        return made

    return register


def _numbered_channel(name: str) -> Channel | None:
    tables = NUMBER_TABLES.items()
    return next((channel for channel, table in tables if name in numbers.all_names(table)), None)


@cache
def _modules_of(family: str) -> tuple[str, ...]:
    folder = os.path.join(os.path.dirname(__file__), family)
    if not os.path.isdir(folder):
        return (family,) if os.path.exists(f"{folder}.py") else ()
    files = sorted(os.listdir(folder))
    return tuple(f"{family}.{f[:-3]}" for f in files if f.endswith(".py") and f[0] not in "_.")


def declaration_modules(families: tuple[str, ...] = _FAMILIES) -> Iterator[ModuleType]:
    """Imports each module as it is reached, those that a queue needs first."""
    likeliest = (*_QUEUE_MODULES, "jobacctinfo", "tres") if families[0] == "dbd" else ()
    rest = (module for family in families for module in _modules_of(family))
    for module in dict.fromkeys((*likeliest, *rest)):
        yield import_module(f"slurmpack.messages.{module}")


def _families_for(name: str) -> tuple[str, ...]:
    if channel := _numbered_channel(name):
        # A persistent connection's own messages have RPC numbers.
        return ("dbd",) if channel == "dbd" or "PERSIST" in name else ("rpc", "stepd")
    if name.endswith("STEPD_INIT"):
        return ("stepd_init",)
    return ("archive", "state") if name.islower() else ("stepd",)


@cache
def _find_by_name(name: str) -> MessageType | None:
    modules = declaration_modules(_families_for(name))
    while name not in _BY_NAME and next(modules, None):
        pass
    return _BY_NAME.get(name)


def find(type_: str | type) -> MessageType | None:
    return _find_by_name(type_) if isinstance(type_, str) else _BY_CLASS.get(type_)


def declared_releases(name: str) -> tuple[Release, ...]:
    """The releases in which the type has a schema, oldest first."""
    if not (found := find(name)):
        raise unknown_name(name)
    return found.releases


def all_types() -> list[MessageType]:
    list(declaration_modules())
    return sorted(_BY_NAME.values(), key=attrgetter("channel", "name"))


def all_names() -> set[str]:
    """Every type's name, with a schema or without."""
    numbered = (numbers.all_names(table) for table in NUMBER_TABLES.values())
    return {found.name for found in all_types()}.union(*numbered, stepd_names.NAMES)


def is_name(name: str) -> bool:
    return bool(_numbered_channel(name) or name in stepd_names.NAMES or find(name))


def unknown_name(name: str) -> UnknownTypeError:
    from difflib import get_close_matches

    spellings = {known.upper(): known for known in all_names()}
    close = [spellings[match] for match in get_close_matches(name.upper(), spellings, 3, 0.7)]
    hint = f"; did you mean {' or '.join(close)}?" if close else ""
    return UnknownTypeError(f"Slurm has no message type {name[:80]!r}{hint}")


@cache
def optional_codec(
    type_: str | type, release: Release, host: ByteOrder = sys.byteorder
) -> Codec[Any] | None:
    """`host` is the sender's byte order, which only a slurmstepd's messages depend on."""
    found = find(type_)
    if not found or release not in found.releases:
        return None
    return Codec(found.cls, release, found.name, host)


def codec_for(type_: str | type, release: Release, host: ByteOrder = sys.byteorder) -> Codec[Any]:
    if codec := optional_codec(type_, release, host):
        return codec
    if found := find(type_):
        span = f"{found.releases[0]} to {found.releases[-1]}"
        raise UnknownTypeError(f"{found.name} has no schema in release {release}, only in {span}")
    if not isinstance(type_, str):
        raise UnknownTypeError(f"{type_.__name__} is not a message class")
    if is_name(type_):
        raise UnknownTypeError(f"{type_} has no schema: its body is kept as bytes")
    raise unknown_name(type_)
