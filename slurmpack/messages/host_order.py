"""A declared message as it travels on the socket: host-order integers around packed usage."""

from __future__ import annotations

from functools import cache
from operator import attrgetter
from typing import Any, Literal

from slurmpack import limits
from slurmpack.errors import DecodeError
from slurmpack.messages.stepd import ResponseJobUsage
from slurmpack.wire import nodes
from slurmpack.wire.codec import Codec
from slurmpack.wire.reference import Span
from slurmpack.wire.releases import Release

ByteOrder = Literal["little", "big"]
INT_SIZE = 4
INT, _LENGTH = nodes.Int(INT_SIZE, signed=True), nodes.Int(INT_SIZE)


class Incomplete(Exception):
    """Nothing more can be learnt until `size` bytes are there in all."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.field: str | None = None


@cache
def usage_codec(release: Release) -> Codec[ResponseJobUsage]:
    return Codec(ResponseJobUsage, release, "jobacctinfo")


class Parser:
    """Reads from the front of `data`. An error's offset counts from there."""

    def __init__(
        self,
        data: bytes | bytearray,
        release: Release,
        byte_order: ByteOrder,
        spans: list[Span] | None = None,
    ) -> None:
        self._spans = spans
        self._data, self._release, self._byte_order = data, release, byte_order
        self.position = 0
        self.damage: DecodeError | None = None
        """A fault inside packed usage. It leaves the message's end known."""

    def read_message(self, layout: nodes.Struct) -> Any:
        message = self.read(layout)
        if self.damage:
            raise self.damage
        return message

    def read(self, node: nodes.Node) -> Any:
        match node:
            case nodes.Int(size, signed):
                return int.from_bytes(self._take(size), self._byte_order, signed=signed)
            case nodes.Constant(data):
                self._take(len(data))
                return None
            case nodes.Blob():
                return self._blob()
            case nodes.Text():
                return self._blob().decode("utf-8", "surrogateescape") or None
            case nodes.Counted(item):
                return [self.read(item) for _ in range(self._count(nodes.smallest_size(item)))]
            case nodes.Flagged():
                return self._usage()
            case nodes.Converted():
                return self._converted(node)
            case nodes.Struct():
                return self._record(node)
            case nodes.Choice():
                raise TypeError("a choice is read by its record")
        nodes.unknown_node(node)

    def peek(self, node: nodes.Node) -> Any:
        start, value = self.position, self.read(node)
        self.position = start
        return value

    def _require(self, size: int) -> None:
        if self.position + size > len(self._data):
            raise Incomplete(self.position + size)

    def _take(self, size: int) -> bytes:
        self._require(size)
        self.position += size
        return bytes(self._data[self.position - size : self.position])

    def _count(self, item_size: int) -> int:
        start = self.position
        count: int = self.read(_LENGTH)
        if count * item_size > limits.MESSAGE_BYTES.value:
            error = limits.MESSAGE_BYTES.refusal(count * item_size)
            error.offset = start
            raise error
        self._require(count * item_size)
        return count

    def _blob(self) -> bytes:
        return self._take(self._count(1))

    def _usage(self) -> Any:
        start = self.position + INT_SIZE
        packed = self._blob()
        try:
            if self._spans is not None:
                spans: list[Span] = []
                usage_codec(self._release).schema.parse(packed, spans=spans)
                self._spans += (
                    s._replace(start=start + s.start, end=start + s.end) for s in spans[:-1]
                )
            return usage_codec(self._release).decode(packed).jobacct
        except DecodeError as error:
            error.offset = start + (error.offset or 0)
            self.damage = error
            return None

    def _converted(self, node: nodes.Converted) -> Any:
        start = self.position
        try:
            return node.conversion.to_value(self.read(node.base))
        except ValueError as error:
            raise DecodeError(str(error), offset=start) from None

    def _record(self, node: nodes.Struct) -> Any:
        values: dict[str, Any] = {}
        for field in node.fields:
            start, chosen = self.position, _chosen(field.node, values)
            try:
                value = values[field.name] = self.read(chosen)
            except (DecodeError, Incomplete) as error:
                error.field = error.field or field.name
                raise
            if self._spans is not None:
                span = Span(field.name, start, self.position, value, chosen, field.secret)
                self._spans.append(span)
        return node.assemble(values)


def _chosen(node: nodes.Node, earlier: dict[str, Any]) -> nodes.Node:
    if isinstance(node, nodes.Choice):
        return node.pick(earlier[node.on]) or nodes.NOTHING
    return node


def build(codec: Codec[Any], message: object, byte_order: ByteOrder) -> bytes:
    codec.encode(message)  # Refuses whatever the release can't carry.

    def sized(data: bytes) -> bytes:
        return write(_LENGTH, len(data)) + data

    def write(node: nodes.Node, value: Any) -> bytes:
        match node:
            case nodes.Int(size, signed):
                return int(value).to_bytes(size, byte_order, signed=signed)
            case nodes.Constant(data):
                return data
            case nodes.Blob():
                return sized(value)
            case nodes.Text():
                return sized((value or "").encode("utf-8", "surrogateescape"))
            case nodes.Counted(item):
                return write(_LENGTH, len(value)) + b"".join(write(item, each) for each in value)
            case nodes.Flagged():
                return sized(usage_codec(codec.release).encode(ResponseJobUsage(jobacct=value)))
            case nodes.Converted(base, conversion):
                return write(base, conversion.to_wire(value))
            case nodes.Struct(fields=fields):
                values = {field.name: attrgetter(field.name)(value) for field in fields}
                return b"".join(write(_chosen(f.node, values), values[f.name]) for f in fields)
            case nodes.Choice():
                raise TypeError("a choice is written by its record")
        nodes.unknown_node(node)

    return write(codec.layout, message)
