"""Records as JSON Lines, losing nothing. docs/reference/formats.md states the forms."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import orjson

from slurmpack.output.values import is_secret
from slurmpack.sources.record import FORMAT_VERSION, Record, RedactedRecord, codec_of
from slurmpack.wire.codec import Codec
from slurmpack.wire.conversions import ExactFloat
from slurmpack.wire.declare import is_record, secret_fields
from slurmpack.wire.nodes import holds_secrets

HIDDEN = {"$hidden": True}
HUGE_BYTES = 16 << 20
_CHARACTERS_AT_ONCE = 1 << 18
# DEL, the C1 controls, line separators and direction marks: JSON allows them bare.
_UNSAFE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
# To find a number of 16 digits or more. A regular expression would take longer than the line did.
_AS_SHAPES = bytes.maketrans(b"123456789,[-", b"000000000:::")
_LARGE_INTEGER = b":" + b"0" * 16
_CHECKED_END = f',"integer_check":{Record.integer_check}}}\n'.encode()


def json_line(record: Record, show_secrets: bool = False) -> bytes:
    body = record.body
    show_secrets = show_secrets and type(record) is not RedactedRecord
    entry: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "type": record.type,
        "channel": record.channel,
        "release": record.release,
        "source": record.source,
        "offset": record.offset,
        "time": record.time,
    }
    if record.type_number is not None:
        entry["type_number"] = record.type_number
    if record.sender is not None:
        entry["sender"], entry["receiver"] = record.sender, record.receiver
    if record.step_id is not None:
        entry["step_id"] = record.step_id
    if record.extra:
        entry.update(record.extra if show_secrets else _without_secrets(record.extra))
    if record.file is not None:
        entry["file"] = record.file
    if body is None:
        entry["raw"] = record.raw if show_secrets else HIDDEN
    elif not show_secrets and _may_hold_secrets(codec_of(record)):
        body = plain(body, show_secrets=False)
    entry["body"] = body
    line = dumps(entry, len(record.raw))
    return line[:-2] + _CHECKED_END if _LARGE_INTEGER in line.translate(_AS_SHAPES) else line


def dumps(value: Any, size: int = 0) -> bytes:
    """One line. It hides nothing, so pass anything with secrets through `plain` first.

    `size` is roughly the value's, in bytes, if it may be huge.
    """
    line = _huge_line(value) if size > HUGE_BYTES else _usual_line(value)
    if line.isascii() and b"\x7f" not in line:
        return line
    text, start = line.decode(), 0
    # One pass for each distinct character, since a name can hold millions of them.
    while found := _UNSAFE.search(text, start):
        text, start = text.replace(found[0], f"\\u{ord(found[0]):04x}"), found.start()
    return text.encode()


def pieces_of_line(row: dict[str, Any]) -> Iterator[bytes]:
    """`dumps` of a huge row, whose texts can grow sixfold, without holding the whole line."""
    for index, (name, value) in enumerate(row.items()):
        yield (b"," if index else b"{") + dumps(name)[:-1] + b":"
        if isinstance(value, str):
            yield b'"'
            for start in range(0, len(value), _CHARACTERS_AT_ONCE):
                yield dumps(value[start : start + _CHARACTERS_AT_ONCE])[1:-2]
            yield b'"'
        else:
            yield dumps(value, HUGE_BYTES + 1)[:-1]
    yield b"}\n"


def _usual_line(value: Any) -> bytes:
    try:
        return orjson.dumps(value, _special_form, orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError:
        return orjson.dumps(plain(value, show_secrets=True), option=orjson.OPT_APPEND_NEWLINE)


def _huge_line(value: Any) -> bytes:
    """orjson reserves eight times a text's length, and crashes if it can't have that."""
    import json

    encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
    return encoder.encode(plain(value, show_secrets=True)).encode() + b"\n"


def plain(value: Any, *, show_secrets: bool) -> Any:
    """The value in JSON's own types."""
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, str):
        return value if value.isascii() else _text_form(value)
    if isinstance(value, list | tuple):
        return [plain(item, show_secrets=show_secrets) for item in value]
    if isinstance(value, dict):
        return {key: plain(item, show_secrets=show_secrets) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        members = {name: getattr(value, name) for name in value.__dataclass_fields__}
        for name in () if show_secrets else _secret_members(value):
            members[name] = members[name] if members[name] is None else HIDDEN
        return plain(members, show_secrets=show_secrets)
    return _special_form(value)


def _secret_members(value: Any) -> list[str]:
    if not is_record(type(value)):
        return [field.name for field in dataclasses.fields(value) if not field.repr]
    return [name for name, secret in secret_fields(type(value)).items() if is_secret(secret, value)]


def _without_secrets(extra: dict[str, Any]) -> dict[str, Any]:
    """Bytes beside the body are credentials."""
    if bytes not in map(type, extra.values()):
        return extra
    return {key: HIDDEN if isinstance(value, bytes) else value for key, value in extra.items()}


@cache
def _may_hold_secrets(codec: Codec[Any] | None) -> bool:
    return codec is None or holds_secrets(codec.layout)


def _text_form(text: str) -> str | dict[str, str]:
    try:
        text.encode()
    except UnicodeEncodeError:
        return {"$text": text.encode("utf-8", "surrogateescape").hex()}
    return text


def _special_form(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    if isinstance(value, ExactFloat):
        return {"$float": repr(float(value)), "wire": value.wire}
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": repr(value)}
    raise TypeError(f"{type(value).__name__} has no JSON form")
