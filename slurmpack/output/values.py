"""Field values as text, with secrets hidden and nothing that acts on a terminal."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from slurmpack.messages.rpc.codes import error_name
from slurmpack.output.units import local_time
from slurmpack.sources.record import Record, RedactedRecord, codec_of
from slurmpack.terminal import printable
from slurmpack.wire import nodes
from slurmpack.wire.bitmaps import Bitmap
from slurmpack.wire.meanings import M, Meaning, Naming
from slurmpack.wire.releases import Release
from slurmpack.wire.scopes import NO_SCOPE, Scope, scope_of
from slurmpack.wire.sentinels import INFINITE, NO_VAL

HIDDEN = "<hidden>"
_BARE_WORD = re.compile(r'[^\s"\\]+')


class Leaf(NamedTuple):
    path: str
    value: Any
    node: nodes.Node = nodes.NOTHING
    means: Meaning | None = None

    def text(self, release: Release) -> str:
        """The exact value, and beside it what the number stands for."""
        words = in_words(self.value, self.means, release)
        if words:
            return f"{self.value} ({words})"
        return HIDDEN if self.value is HIDDEN else value_text(self.value, self.node)


def in_words(value: Any, means: Meaning | None, release: Release) -> str | None:
    if not isinstance(value, int):
        return None
    if isinstance(means, Naming):
        words = means.spell(value, release)
        return None if words in (str(value), "unset") else words
    is_error = means is M.return_code and value not in (0, NO_VAL)
    return error_name(value & INFINITE, release) if is_error else None


def quoted(text: str) -> str:
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def word(text: str) -> str:
    """Quoted only where that is needed to see where it ends."""
    return text if text.isprintable() and _BARE_WORD.fullmatch(text) else quoted(text)


def sentinel_name(value: object, node: nodes.Node) -> str | None:
    if not isinstance(node, nodes.Int) or node.signed or node.size == 1:
        return None
    names = {node.bounds[1]: "INFINITE", node.bounds[1] - 1: "NO_VAL"}
    return names.get(value) if isinstance(value, int) else None


def value_text(value: Any, node: nodes.Node) -> str:
    """The exact value, with the meaning of a time or a sentinel beside it."""
    if value is None:
        return "NULL"
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, bytes):
        return value.hex() or '""'
    if isinstance(value, Bitmap):
        return f"bits {value.set}" + ("" if value.nbits is None else f" of {value.nbits}")
    if isinstance(value, list):
        item = node.item if isinstance(node, nodes.Counted) else node
        return f"[{', '.join(sentinel_name(v, item) or value_text(v, item) for v in value)}]"
    if isinstance(node, nodes.Int) and node.is_time and value:
        return f"{value} ({local_time(value)})"
    return f"{value} ({name})" if (name := sentinel_name(value, node)) else str(value)


def is_secret(secret: nodes.Secret, owner: object) -> bool:
    return secret(owner) if callable(secret) else secret


def body_fields(record: Record, show_secrets: bool) -> Iterator[Leaf]:
    """Each value that the release sends, in wire order. A secret is HIDDEN."""
    codec = codec_of(record)
    show_secrets = show_secrets and not isinstance(record, RedactedRecord)
    if codec:
        yield from _leaves(Leaf("", record.body, codec.layout), show_secrets, NO_SCOPE)
    elif dataclasses.is_dataclass(record.body):
        yield from _plain_leaves("", record.body, show_secrets)


def _leaves(part: Leaf, show_secrets: bool, scope: Scope) -> Iterator[Leaf]:
    path, value, node, means = part
    prefix = path and f"{path}."
    match node:
        case nodes.Flagged() if value is None:
            yield part
        case nodes.Flagged(item) | nodes.Sized(item):
            yield from _leaves(part._replace(node=item), show_secrets, scope)
        case nodes.Choice():
            if (branch := scope.branch(node)) != nodes.NOTHING:
                yield from _leaves(part._replace(node=branch), show_secrets, scope)
        case nodes.Struct():
            inner = scope_of(value, node, scope)
            for field in filter(lambda field: field.name, node.fields):
                member = Leaf(
                    prefix + field.name, inner.values[field.name], field.node, field.means
                )
                if member.value is not None and not show_secrets and is_secret(field.secret, value):
                    yield Leaf(member.path, HIDDEN)
                elif field.node != nodes.NOTHING:
                    yield from _leaves(member, show_secrets, inner)
        case nodes.Counted(item) if value and nodes.children(item):
            for index, each in enumerate(value):
                yield from _leaves(Leaf(f"{prefix}{index}", each, item, means), show_secrets, scope)
        case nodes.Int() | nodes.Text() | nodes.Blob() | nodes.Constant():
            yield part
        case nodes.Counted() | nodes.Converted():
            yield part
        case _:
            nodes.unknown_node(node)


def _plain_leaves(path: str, value: Any, show_secrets: bool) -> Iterator[Leaf]:
    """For a body with no layout of its own, such as a stepd request joined with its reply."""
    if not dataclasses.is_dataclass(value):
        yield Leaf(path, value)
        return
    for field in dataclasses.fields(value):
        member, name = getattr(value, field.name), f"{path}.{field.name}".lstrip(".")
        if member is not None and not (field.repr or show_secrets):
            yield Leaf(name, HIDDEN)
        elif member is not None:
            yield from _plain_leaves(name, member, show_secrets)
