"""The construct schema of a layout. It is the reference: every codec error comes from here."""

from __future__ import annotations

import io
import operator
from functools import cache
from typing import IO, TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

import construct

from slurmpack.errors import DecodeError, EncodeError, LimitError, TruncatedError
from slurmpack.terminal import counted
from slurmpack.wire import nodes
from slurmpack.wire.meanings import Meaning
from slurmpack.wire.scopes import number_of, split_path

T = TypeVar("T")
Context = Any

if TYPE_CHECKING:

    class TypedConstruct(construct.Construct[T, T]): ...

else:
    # Only construct's stubs are generic.
    class TypedConstruct(construct.Construct, Generic[T]): ...


# These are construct's errors too, so that Select and its like can catch them.
class ParseError(DecodeError, construct.ConstructError): ...


class CutOffError(TruncatedError, construct.StreamError):
    needed = 0
    """The size of the part that was cut off."""
    needed_end = 0
    """Nothing more can be learnt until the input reaches this position."""


class BuildError(EncodeError, construct.ConstructError): ...


class Span(NamedTuple):
    """The bytes of one field or item. Parsing with `spans=[]` collects these, inner first."""

    path: str
    start: int
    end: int
    value: Any
    node: nodes.Node
    secret: nodes.Secret
    means: Meaning | None


def _bytes_left(stream: IO[bytes]) -> int:
    here = stream.tell()
    left = stream.seek(0, io.SEEK_END) - here
    stream.seek(here)
    return left


def _require_bytes(stream: IO[bytes], needed: int, what: str, start: int) -> None:
    if needed > (left := _bytes_left(stream)):
        error = CutOffError(f"{what} needs {needed} bytes, and only {left} remain", offset=start)
        error.needed, error.needed_end = needed, stream.tell() + needed
        raise error


def _earlier(path: str, context: Context) -> int:
    levels, name = split_path(path)
    for _ in range(levels):
        context = context._
    field, _, members = (name, "", "") if _key(name) in context else name.partition(".")
    return number_of(context[_key(field)], members)


class _Part(TypedConstruct[Any]):
    def __init__(self) -> None:
        super().__init__()
        self.flagbuildnone = True


class _Int(_Part):
    def __init__(self, node: nodes.Int) -> None:
        super().__init__()
        self.node = node
        self.format: Any = construct.FormatField(cast(Any, node.prefix), cast(Any, node.code))

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        _require_bytes(stream, self.node.size, "cut off:", stream.tell())
        return self.format._parsereport(stream, context, path)

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        if not hasattr(obj, "__index__"):
            raise BuildError(f"needs an integer, not {_kind_of(obj)}")
        low, high = self.node.bounds
        if not low <= operator.index(obj) <= high:
            raise BuildError(f"the number is outside this release's range, {low} to {high}")
        return self.format._build(obj, stream, context, path)

    def _sizeof(self, context: Context, path: str) -> int:
        return self.node.size


class _Length(_Part):
    """A size or a count. One that is not on the wire is checked when building."""

    def __init__(self, length: nodes.Length, unit: str) -> None:
        super().__init__()
        self.length, self.unit = length, unit

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        length, start = self.length, stream.tell()
        if isinstance(length, nodes.Int):
            length = construct_for(length)._parsereport(stream, context, path)
        elif isinstance(length, str):
            length = _earlier(length, context)
        if length is nodes.REST:
            return _bytes_left(stream)
        if cast(int, length) < 0:
            raise ParseError(f"the length is negative: {length}", offset=start)
        return length

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        length, actual = self.length, counted(obj, self.unit)
        if isinstance(length, nodes.Int):
            construct_for(length)._build(obj, stream, context, path)
        elif isinstance(length, str) and obj != (stated := _earlier(length, context)):
            raise BuildError(f"has {actual}, but {length} says {stated}")
        elif isinstance(length, int) and obj != length:
            raise BuildError(f"has {actual}, but needs {length}")


class _Blob(_Part):
    def __init__(self, length: nodes.Length) -> None:
        super().__init__()
        self.length = _Length(length, "byte")

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        start = stream.tell()
        size = self.length._parsereport(stream, context, path)
        _require_bytes(stream, size, "the stated length", start)
        return construct.stream_read(stream, size, path)

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        if not isinstance(obj, bytes | bytearray):
            raise BuildError(f"needs bytes, not {_kind_of(obj)}")
        self.length._build(len(obj), stream, context, path)
        stream.write(obj)
        return obj


class _TerminatedBlob(_Part):
    def __init__(self, end: bytes) -> None:
        super().__init__()
        self.end = end

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        start, data = stream.tell(), bytearray()
        while not data.endswith(self.end):
            if not (byte := stream.read(1)):
                _require_bytes(stream, len(self.end), f"the closing {self.end.hex()}", start)
            data += byte
        return bytes(data.removesuffix(self.end))

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        if not isinstance(obj, bytes | bytearray) or self.end in obj:
            raise BuildError(f"needs bytes without {self.end.hex()}, which ends them")
        stream.write(obj + self.end)
        return obj


class _Text(_Blob):
    def __init__(self, node: nodes.Text) -> None:
        super().__init__(node.length)
        self.end = b"\0" * node.has_nul

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        start = stream.tell()
        if not (data := super()._parse(stream, context, path)):
            return None
        if not data.endswith(self.end):
            raise ParseError("the string does not end in NUL", offset=start)
        return data.removesuffix(self.end).decode("utf-8", "surrogateescape")

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        if obj is not None and not isinstance(obj, str):
            raise BuildError(f"needs a string or None, not {_kind_of(obj)}")
        try:
            data = b"" if obj is None else obj.encode("utf-8", "surrogateescape") + self.end
        except UnicodeEncodeError:
            raise BuildError("the string holds a lone surrogate") from None
        super()._build(data, stream, context, path)
        return obj


class _Window(io.BytesIO):
    """Part of a stream, with the positions that it has in the whole."""

    def __init__(self, data: bytes, start: int) -> None:
        super().__init__(data)
        self._start = start

    def tell(self) -> int:
        return self._start + super().tell()

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        return self._start + super().seek(position - self._start * (whence == io.SEEK_SET), whence)


class _Sized(_Blob):
    """Parsing with `skips_damage=True` takes a damaged item as None, to find what follows."""

    def __init__(self, node: nodes.Sized) -> None:
        super().__init__(node.length)
        self.item = construct_for(node.item)

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        data = super()._parse(stream, context, path)
        inside = _Window(data, stream.tell() - len(data))
        try:
            value = self.item._parsereport(inside, context, path)
            if left := _bytes_left(inside):
                reason = f"{counted(left, 'byte')} left over within the stated length"
                raise ParseError(reason, offset=inside.tell())
        except DecodeError as error:
            if context._params.get("skips_damage"):
                return None
            if isinstance(error, CutOffError):
                # More input would not help: the stated length is too short.
                raise ParseError(error.reason, offset=error.offset, field=error.field) from None
            raise
        return value

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        inside = io.BytesIO()
        self.item._build(obj, inside, context, path)
        super()._build(inside.getvalue(), stream, context, path)
        return obj


class _Constant(_Part):
    def __init__(self, data: bytes) -> None:
        super().__init__()
        self.data = data

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        start = stream.tell()
        _require_bytes(stream, len(self.data), "the filler", start)
        if stream.read(len(self.data)) != self.data:
            raise ParseError(f"expected the filler {self.data.hex()}", offset=start)

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        if obj is not None:
            raise BuildError("is not sent here, so it must be None")
        stream.write(self.data)


class _Member(_Part):
    """A field or list item, which puts its name on errors and spans."""

    def __init__(self, name: str, field: nodes.Field) -> None:
        super().__init__()
        self.label, self.field = name, field
        self.inner = construct_for(field.node)

    def _name(self, context: Context) -> str:
        return self.label or str(context._index)

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        name, start = self._name(context), stream.tell()
        path = f"{path}\n{name}"
        try:
            value = self.inner._parsereport(stream, context, path)
        except DecodeError as error:
            error.field = _joined(name, error.field)
            raise
        if (spans := context._params.get("spans")) is not None:
            dotted = ".".join(part.partition(" -> ")[0] for part in path.split("\n")[1:])
            field, node = self.field, _taken(self.field.node, context)
            spans.append(Span(dotted, start, stream.tell(), value, node, field.secret, field.means))
        return value

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        name = self._name(context)
        try:
            self.inner._build(obj, stream, context, path)
        except EncodeError as error:
            error.field = _joined(name, error.field)
            raise
        return obj


def _taken(node: nodes.Node, context: Context) -> nodes.Node:
    while isinstance(node, nodes.Choice):
        node = node.pick(_earlier(node.on, context)) or nodes.NOTHING
    return node


class _Counted(_Part):
    def __init__(self, node: nodes.Counted) -> None:
        super().__init__()
        self.node = node
        self.count = _Length(node.length, "item")
        self.item = _Member("", nodes.Field("", node.item))
        self.item_size = max(1, nodes.smallest_size(node.item))

    def _items(self, count: int) -> Any:
        return construct.Array(count, self.item)

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        if self.node.length is nodes.REST:
            return self._parse_to_end(stream, context, path)
        start = stream.tell()
        count = self.count._parsereport(stream, context, path)
        if count == self.node.null:
            return None
        _require_bytes(stream, count * self.item_size, f"a count of {count}", start)
        return list(self._items(count)._parsereport(stream, context, path))

    def _parse_to_end(self, stream: IO[bytes], context: Context, path: str) -> list[Any]:
        items: list[Any] = []
        while _bytes_left(stream):
            start, context._index = stream.tell(), len(items)
            items.append(self.item._parsereport(stream, context, path))
            if stream.tell() == start:
                raise ParseError("bytes are left, but an item takes none", offset=start)
        return items

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        if obj is None and self.node.null is not None:
            self.count._build(self.node.null, stream, context, path)
        elif not isinstance(obj, list | tuple):
            raise BuildError(f"needs a list, not {_kind_of(obj)}")
        elif len(obj) == self.node.null:
            raise BuildError(f"a count of {len(obj)} would be read as None")
        else:
            self.count._build(len(obj), stream, context, path)
            self._items(len(obj))._build(obj, stream, context, path)
        return obj


class _Terminated(_Counted):
    """A list with no count, that a marker ends."""

    def __init__(self, node: nodes.Counted, end: bytes) -> None:
        super().__init__(node)
        self.end = end

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        items: list[Any] = []
        while True:
            start, context._index = stream.tell(), len(items)
            _require_bytes(stream, len(self.end), "cut off:", start)
            if stream.read(len(self.end)) == self.end:
                return items
            stream.seek(start)
            items.append(self.item._parsereport(stream, context, path))
            if stream.tell() == start:
                raise ParseError("the list goes on, but an item takes no bytes", offset=start)

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        if not isinstance(obj, list | tuple):
            raise BuildError(f"needs a list, not {_kind_of(obj)}")
        for index, value in enumerate(obj):
            item, context._index = io.BytesIO(), index
            self.item._build(value, item, context, path)
            if item.getvalue().startswith(self.end):
                raise BuildError(f"item {index} starts with {self.end.hex()}, which ends the list")
            stream.write(item.getvalue())
        stream.write(self.end)
        return obj


class _Flagged(_Part):
    def __init__(self, node: nodes.Flagged) -> None:
        super().__init__()
        self.absent, self.present, self.item = node.absent, node.present, construct_for(node.item)
        self.node = node

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        start = stream.tell()
        if lookahead := self.node.lookahead:
            ahead = stream.read(lookahead.reach)
            stream.seek(start)
            is_there = lookahead.sees_item(ahead)
            return self.item._parsereport(stream, context, path) if is_there else None
        _require_bytes(stream, len(self.present), "cut off:", start)
        if (flag := stream.read(len(self.absent))) == self.absent:
            return None
        if not self.present:
            stream.seek(start)
        elif flag != self.present:
            found, no, yes = (int.from_bytes(f, "big") for f in (flag, self.absent, self.present))
            raise ParseError(f"the presence flag is {found}, not {no} or {yes}", offset=start)
        return self.item._parsereport(stream, context, path)

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        if (stand_in := self.node.lookahead and self.node.lookahead.stand_in) and (
            obj is not None or not _earlier(stand_in, context)
        ):
            return self.item._build(obj, stream, context, path)
        if obj is None:
            stream.write(self.absent)
            return None
        item = io.BytesIO()
        self.item._build(obj, item, context, path)
        if self.node.sees_none(data := self.present + item.getvalue()):
            start = self.absent or data[:8]
            raise BuildError(f"starts with {start.hex()}, and so would be read as None")
        stream.write(data)
        return obj


class _Choice(_Part):
    def __init__(self, node: nodes.Choice) -> None:
        super().__init__()
        self.node = node

    def _refusal(self, context: Context) -> str:
        return f"has no layout when {self.node.on} is {_earlier(self.node.on, context)}"

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        if (branch := self.node.pick(_earlier(self.node.on, context))) is None:
            raise ParseError(self._refusal(context), offset=stream.tell())
        return construct_for(branch)._parsereport(stream, context, path)

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        if (branch := self.node.pick(_earlier(self.node.on, context))) is None:
            raise BuildError(self._refusal(context))
        return construct_for(branch)._build(obj, stream, context, path)


class _Converted(_Part):
    def __init__(self, node: nodes.Converted) -> None:
        super().__init__()
        self.base, self.conversion = construct_for(node.base), node.conversion

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        start = stream.tell()
        wire = self.base._parsereport(stream, context, path)
        try:
            return self.conversion.to_value(wire)
        except ValueError as error:
            raise ParseError(str(error), offset=start) from None
        except LimitError as error:
            error.offset = start
            raise

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        try:
            wire = self.conversion.to_wire(obj)
        except (ValueError, TypeError, LimitError) as error:
            raise BuildError(str(error)) from None
        self.base._build(wire, stream, context, path)
        return obj


class _Record(_Part):
    def __init__(self, node: nodes.Struct) -> None:
        super().__init__()
        self.node = node
        members = [(f.name, _Member(f.name or "filler", f)) for f in node.fields]
        self.names = [name for name, _ in members if name]
        self.struct: Any = construct.Struct(
            *(_key(name) / member if name else member for name, member in members)
        )

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        parsed = self.struct._parsereport(stream, context, path)
        return self.node.assemble({name: parsed[_key(name)] for name in self.names})

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        values = {"": obj}
        for shape in reversed(self.node.shapes):
            owner, where = values[shape.attribute], shape.attribute or None
            if not isinstance(owner, shape.cls):
                raise BuildError(
                    f"needs a {shape.cls.__name__}, not {_kind_of(owner)}", field=where
                )
            for member in shape.unsent:
                if getattr(owner, member) is not None:
                    reason = "this release does not send it, so it must be None"
                    raise BuildError(reason, field=_joined(where, member))
            values.update({name: getattr(owner, member) for member, name in shape.sent.items()})
        self.struct._build({_key(name): values[name] for name in self.names}, stream, context, path)
        return obj


def _key(name: str) -> str:
    """Keeps fields such as `count` and `update` apart from a Container's methods."""
    return f".{name}"


def _joined(outer: str | None, inner: str | None) -> str:
    return ".".join(part for part in (outer, inner) if part)


def _kind_of(value: object) -> str:
    return "None" if value is None else type(value).__name__


@cache
def construct_for(node: nodes.Node) -> Any:
    match node:
        case nodes.Int():
            return _Int(node)
        case nodes.Text():
            return _Text(node)
        case nodes.Blob(nodes.Until(end)):
            return _TerminatedBlob(end)
        case nodes.Blob(length):
            return _Blob(length)
        case nodes.Constant(data):
            return _Constant(data)
        case nodes.Counted(length=nodes.Until(end)):
            return _Terminated(node, end)
        case nodes.Counted():
            return _Counted(node)
        case nodes.Sized():
            return _Sized(node)
        case nodes.Flagged():
            return _Flagged(node)
        case nodes.Choice():
            return _Choice(node)
        case nodes.Converted():
            return _Converted(node)
        case nodes.Struct():
            return _Record(node)
    nodes.unknown_node(node)


class Schema(TypedConstruct[T]):
    """A whole message. `parse` refuses leftover bytes; inside a larger construct it doesn't."""

    def __init__(self, node: nodes.Node, type_name: str, release: str) -> None:
        super().__init__()
        self._inner = construct_for(node)
        self._type_name, self._release = type_name, release

    def parse(self, data: Any, **contextkw: Any) -> T:
        stream = io.BytesIO(data)
        value = self.parse_stream(stream, **contextkw)
        end = stream.tell()
        if left := len(stream.read()):
            reason = f"{counted(left, 'byte')} left over after the last field"
            raise ParseError(reason, offset=end, type=self._type_name, release=self._release)
        return value

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> T:
        try:
            value: T = self._inner._parsereport(stream, context, path)
        except DecodeError as error:
            error.type, error.release = self._type_name, self._release
            raise
        return value

    def _build(self, obj: T, stream: IO[bytes], context: Context, path: str) -> Any:
        try:
            return self._inner._build(obj, stream, context, path)
        except EncodeError as error:
            error.type, error.release = self._type_name, self._release
            raise
