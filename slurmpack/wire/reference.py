"""The construct schema of a layout. It is the reference: every codec error comes from here."""

from __future__ import annotations

import io
import operator
from functools import cache
from typing import IO, TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import construct

from slurmpack.errors import DecodeError, EncodeError, LimitError, TruncatedError
from slurmpack.plurals import counted
from slurmpack.wire import nodes

T = TypeVar("T")
Context = Any

if TYPE_CHECKING:

    class TypedConstruct(construct.Construct[T, T]): ...

else:
    # Only construct's stubs are generic.
    class TypedConstruct(construct.Construct, Generic[T]): ...


# These are construct's errors too, so that Select and its like can catch them.
class ParseError(DecodeError, construct.ConstructError): ...


class CutOffError(TruncatedError, construct.StreamError): ...


class BuildError(EncodeError, construct.ConstructError): ...


class Span(NamedTuple):
    """The bytes of one field or item. Parsing with `spans=[]` collects these, inner first."""

    path: str
    start: int
    end: int
    value: Any
    node: nodes.Node
    secret: nodes.Secret


def _require_bytes(stream: IO[bytes], needed: int, what: str, start: int) -> None:
    here = stream.tell()
    left = stream.seek(0, io.SEEK_END) - here
    stream.seek(here)
    if needed > left:
        raise CutOffError(f"{what} needs {needed} bytes, and only {left} remain", offset=start)


class _Part(TypedConstruct[Any]):
    def __init__(self) -> None:
        super().__init__()
        self.flagbuildnone = True


class _Int(_Part):
    def __init__(self, node: nodes.Int, order: Any = ">") -> None:
        super().__init__()
        self.node = node
        code: Any = node.code
        self.format: Any = construct.FormatField(order, code)

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        start = stream.tell()
        try:
            return self.format._parsereport(stream, context, path)
        except construct.StreamError:
            left = stream.tell() - start
            reason = f"cut off: needs {self.node.size} bytes, and only {left} remain"
            raise CutOffError(reason, offset=start) from None

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        if not hasattr(obj, "__index__"):
            raise BuildError(f"needs an integer, not {_kind_of(obj)}")
        low, high = self.node.bounds
        if not low <= operator.index(obj) <= high:
            raise BuildError(f"the number is outside this release's range, {low} to {high}")
        return self.format._build(obj, stream, context, path)

    def _sizeof(self, context: Context, path: str) -> int:
        return self.node.size


_COUNT = _Int(nodes.Int(4))
_FLAG = _Int(nodes.Int(1))


class _Blob(_Part):
    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        start = stream.tell()
        size = _COUNT._parsereport(stream, context, path)
        _require_bytes(stream, size, "the stated length", start)
        return construct.stream_read(stream, size, path)

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        if not isinstance(obj, bytes | bytearray):
            raise BuildError(f"needs bytes, not {_kind_of(obj)}")
        _COUNT._build(len(obj), stream, context, path)
        stream.write(obj)
        return obj


class _Text(_Blob):
    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        start = stream.tell()
        data = super()._parse(stream, context, path)
        if data and data[-1]:
            raise ParseError("the string does not end in NUL", offset=start)
        return data[:-1].decode("utf-8", "surrogateescape") if data else None

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        if obj is not None and not isinstance(obj, str):
            raise BuildError(f"needs a string or None, not {_kind_of(obj)}")
        try:
            data = b"" if obj is None else obj.encode("utf-8", "surrogateescape") + b"\0"
        except UnicodeEncodeError:
            raise BuildError("the string holds a lone surrogate") from None
        super()._build(data, stream, context, path)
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

    def __init__(self, name: str, node: nodes.Node, secret: nodes.Secret = False) -> None:
        super().__init__()
        self.label, self.node, self.secret = name, node, secret
        self.inner = construct_for(node)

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
            spans.append(Span(dotted, start, stream.tell(), value, self.node, self.secret))
        return value

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        name = self._name(context)
        try:
            self.inner._build(obj, stream, context, path)
        except EncodeError as error:
            error.field = _joined(name, error.field)
            raise
        return obj


class CountedItems(_Part):
    def __init__(self, node: nodes.Counted, count_order: str = ">") -> None:
        super().__init__()
        self.null = node.null
        self.count = _Int(nodes.Int(4), count_order)
        self.item = _Member("", node.item)
        self.item_size = max(1, nodes.smallest_size(node.item))

    def _items(self, count: int) -> Any:
        return construct.Array(count, self.item)

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        start = stream.tell()
        count = self.count._parsereport(stream, context, path)
        if count == self.null:
            return None
        _require_bytes(stream, count * self.item_size, f"a count of {count}", start)
        return list(self._items(count)._parsereport(stream, context, path))

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        if obj is None and self.null is not None:
            self.count._build(self.null, stream, context, path)
        elif isinstance(obj, list | tuple):
            self.count._build(len(obj), stream, context, path)
            self._items(len(obj))._build(obj, stream, context, path)
        else:
            raise BuildError(f"needs a list, not {_kind_of(obj)}")
        return obj


class _Flagged(_Part):
    def __init__(self, node: nodes.Flagged) -> None:
        super().__init__()
        self.item = construct_for(node.item)

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        flag = _FLAG._parsereport(stream, context, path)
        if flag > 1:
            raise ParseError(f"the presence flag is {flag}, not 0 or 1", offset=stream.tell() - 1)
        return self.item._parsereport(stream, context, path) if flag else None

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        _FLAG._build(obj is not None, stream, context, path)
        return obj if obj is None else self.item._build(obj, stream, context, path)


class _Choice(_Part):
    def __init__(self, node: nodes.Choice) -> None:
        super().__init__()
        self.node = node

    def _refusal(self, context: Context) -> str:
        return f"has no layout when {self.node.on} is {context[_key(self.node.on)]}"

    def _parse(self, stream: IO[bytes], context: Context, path: str) -> Any:
        if (branch := self.node.pick(context[_key(self.node.on)])) is None:
            raise ParseError(self._refusal(context), offset=stream.tell())
        return construct_for(branch)._parsereport(stream, context, path)

    def _build(self, obj: Any, stream: IO[bytes], context: Context, path: str) -> Any:
        if (branch := self.node.pick(context[_key(self.node.on)])) is None:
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
        members = [(f.name, _Member(f.name or "filler", f.node, f.secret)) for f in node.fields]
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
            return _Text()
        case nodes.Blob():
            return _Blob()
        case nodes.Constant(data):
            return _Constant(data)
        case nodes.Counted():
            return CountedItems(node)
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
