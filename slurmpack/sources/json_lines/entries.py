"""One line, as far as every reader of JSON Lines needs it checked."""

from __future__ import annotations

from typing import Any

import orjson

from slurmpack.errors import EncodeError
from slurmpack.sources.record import FORMAT_VERSION, Record

_REMARKS = (b"#", b"//", b"```")
CHECK_KEY = "integer_check"
ROUNDED = (
    "integers above 2^53 were rounded, as jq 1.6 and JavaScript do: "
    "edit the lines of `decode` with sed or Python instead"
)


def is_remark(line: bytes) -> bool:
    return not line.strip() or line.lstrip().startswith(_REMARKS)


def entry_in(line: bytes) -> dict[str, Any]:
    try:
        entry = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        is_part = not line.rstrip().endswith(b"}") or not line.lstrip().startswith(b"{")
        hint = "; JSON Lines has one whole record a line, as from `jq -c`" * is_part
        raise EncodeError(f"not JSON at column {error.colno}: {error.msg}{hint}") from None
    if not isinstance(entry, dict):
        raise EncodeError("not a JSON object")
    if entry.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise EncodeError(
            f"format_version is not the number {FORMAT_VERSION}: a later slurmpack may read it"
        )
    if entry.get(CHECK_KEY) not in (None, Record.integer_check):
        raise EncodeError(f"the line's {ROUNDED}")
    for key in ("type", "release"):
        if not isinstance(entry.get(key), str):
            raise EncodeError(f'the key "{key}" is missing, or is not text')
    if not isinstance(entry.get("file", {}), dict):
        raise EncodeError('the key "file" is not an object')
    return entry
