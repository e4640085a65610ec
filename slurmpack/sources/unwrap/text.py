"""Bytes to text. Only this module knows of encodings, byte-order marks and line ends."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from json import detect_encoding

from slurmpack import limits
from slurmpack.sources.stream import Input

_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_LOOK_AHEAD = 12
# A message that starts with NO_VAL starts with the bytes of UTF-16's mark.
_NOT_TEXT = re.compile("[\0-\x08\ufffd-\uffff]")


def as_utf8(source: Input) -> Iterator[bytes] | None:
    """The content in UTF-8 with no byte-order mark, if the input starts with such a mark."""
    encoding = detect_encoding(head := source.peek(_LOOK_AHEAD))
    if encoding not in _MARKED or _NOT_TEXT.search(head.decode(encoding, "ignore")):
        return None
    errors = "surrogateescape" if encoding == "utf-8-sig" else "replace"
    parts = codecs.iterdecode(iter(source.read_some, b""), encoding, errors)
    return (part.encode(errors="surrogateescape") for part in parts)


def byte_lines(source: Input) -> Iterator[tuple[int, bytes]]:
    """Each line's offset and bytes, without the line end. The caller checks `any_fault`."""
    longest, offset, pending = limits.LINE_BYTES.value, source.position, bytearray()
    line_end = b""
    while chunk := source.read_some():
        line_end = line_end or _line_end_in(chunk)
        *ends, rest = chunk.split(line_end or b"\n")
        for line in ends:
            if pending:
                line = bytes(pending) + line
                pending.clear()
            if len(line) > longest:
                rest = line
                break
            yield offset, _bare(line)
            offset += len(line) + 1
        pending += rest
        if len(pending) > longest:
            source.fail(limits.LINE_BYTES.refusal(), offset)
            return
    if pending:
        yield offset, _bare(bytes(pending))


def text_lines(source: Input) -> Iterator[str]:
    """Raises the input's fault at the end. Bytes that aren't UTF-8 stay, as in Slurm's texts."""
    for _, line in byte_lines(source):
        yield decoded(line)
    if fault := source.any_fault():
        raise fault


def decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _line_end_in(chunk: bytes) -> bytes:
    """Empty while there is no telling."""
    return b"\n" if b"\n" in chunk else b"\r" if b"\r" in chunk.rstrip(b"\r") else b""


def _bare(line: bytes) -> bytes:
    """Files that were joined with `cat` have a mark at the start of each."""
    return line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r")
