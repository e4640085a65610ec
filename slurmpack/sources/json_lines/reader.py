"""From each line to the record that `decode` had, with its own source and offset."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, get_args

from slurmpack.errors import DecodeError, EncodeError, SlurmpackError
from slurmpack.messages.catalog import Channel, find, optional_codec
from slurmpack.messages.rpc.credential import TOKEN_START
from slurmpack.protocol.sizes import restate_sizes, states_sizes
from slurmpack.sources.json_lines.entries import entry_in, is_remark
from slurmpack.sources.json_lines.keys import extra_in, file_in, key_in, step_id_in
from slurmpack.sources.json_lines.values import from_json
from slurmpack.sources.record import Event, Note, Record, RedactedRecord
from slurmpack.sources.stream import Input
from slurmpack.sources.unwrap.text import byte_lines
from slurmpack.terminal import counted
from slurmpack.wire import nodes
from slurmpack.wire.codec import Codec
from slurmpack.wire.encoder import ENCODER_FAILURES
from slurmpack.wire.releases import as_release
from slurmpack.wire.scopes import Scope


class JsonLinesReader:
    def __init__(self) -> None:
        self._hidden = 0
        """How many values of the current line are hidden."""

    def read(self, source: Input) -> Iterator[Event]:
        shortened = 0
        for number, (offset, line) in enumerate(byte_lines(source), start=1):
            if is_remark(line):
                continue
            try:
                entry = entry_in(line)
                if entry.get("channel") == "state" and entry.get("raw") == {"$bytes": ""}:
                    continue  # The header of a file with no rows, which only `encode` needs.
                record = self._record(entry)
            except (SlurmpackError, RecursionError) as error:
                yield DecodeError(f"line {number}: {error}", source=source.name, offset=offset)
                continue
            shortened += isinstance(record, RedactedRecord) and record.size is None
            yield record
        if shortened:
            text = f"{counted(shortened, 'record')} with hidden values, which no size counts"
            yield Note(text, source.name)

    def finish(self) -> Iterator[Event]:
        return iter(())

    def _record(self, entry: dict[str, Any]) -> Record:
        name, release = entry["type"], as_release(entry["release"])
        channel: Any = entry.get("channel")
        found = find(name)
        if found and found.name != name:
            raise EncodeError(f"the type is spelled {found.name}")
        if channel not in get_args(Channel) or (found and not _fits(found.channel, channel)):
            raise EncodeError('the key "channel" is missing, or is not that of the type')
        self._hidden = 0
        body, raw = self._body(entry, optional_codec(name, release) if found else None)
        if body is None and channel in ("archive", "state"):
            raise EncodeError("a row needs a body", type=name, release=release)
        extra = extra_in(entry)
        is_redacted = self._hidden or (extra and extra.get("credential") == b"")
        return (RedactedRecord if is_redacted else Record)(
            type=name,
            channel=channel,
            release=release,
            source=key_in(entry, "source") or "",
            offset=key_in(entry, "offset") or 0,
            time=key_in(entry, "time"),
            body=body,
            raw=raw,
            type_number=key_in(entry, "type_number"),
            sender=key_in(entry, "sender"),
            receiver=key_in(entry, "receiver"),
            step_id=step_id_in(entry),
            file=file_in(entry),
            extra=extra,
        )

    def _body(self, entry: dict[str, Any], codec: Codec[Any] | None) -> tuple[Any, bytes]:
        if entry.get("body") is None:
            raw = from_json(entry.get("raw"), nodes.Blob(), "raw", stand_in=self._stand_in)
            if not isinstance(raw, bytes):
                raise EncodeError('with no body it needs {"$bytes": "..."}', field="raw")
            # The slurmpack that wrote the line may not have had the schema yet.
            return codec.attempt(raw) if codec and not self._hidden else None, raw
        if not codec:
            raise EncodeError(f"{entry['type'][:80]} has no schema in {entry['release']}")
        try:
            body = from_json(entry["body"], codec.layout, stand_in=self._stand_in)
            if self._hidden and states_sizes(codec.layout):
                restate_sizes(body, codec.layout)
        except (*ENCODER_FAILURES, AttributeError) as error:
            if isinstance(error, SlurmpackError):
                raise
            raise EncodeError("the body does not fit its type", type=codec.name) from None
        return body, codec.encode(body)

    def _stand_in(self, node: nodes.Node, path: str, scope: Scope) -> Any:
        """The emptiest value that the field can hold."""
        self._hidden += 1
        match node:
            case nodes.Text():
                return ""
            case nodes.Blob():
                # Only the start of a token tells a reader that no grant is before it.
                return TOKEN_START if path.endswith("signature") else b""
            case nodes.Counted():
                return []
            case nodes.Choice():
                return self._stand_in(scope.branch(node), path, scope)
            case nodes.Sized(item) | nodes.Flagged(item):
                return self._stand_in(item, path, scope)
            case nodes.Struct():
                return self._empty_record(node, path, scope)
            case nodes.Int():
                return 0
        return None

    def _empty_record(self, node: nodes.Struct, path: str, outer: Scope) -> Any:
        scope = Scope({}, outer)
        for field in filter(lambda field: field.name, node.fields):
            scope.values[field.name] = self._stand_in(field.node, path, scope)
            # A value that chooses among layouts must be one that has a layout.
            for choice in (other.node for other in node.fields):
                if isinstance(choice, nodes.Choice) and choice.on == field.name and choice.cases:
                    scope.values[field.name] = choice.cases[0][0]
        return node.assemble(scope.values)


def _fits(declared: str, channel: str) -> bool:
    """A persistent connection carries RPCs too, and slurmstepd shares some of their names."""
    return declared == channel or not {declared, channel} & {"archive", "state"}
