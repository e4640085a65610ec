"""Hex dumps back to bytes: plain, `xxd`, `hexdump -C`, `od -tx1` and Wireshark's, as pasted."""

from __future__ import annotations

import re
from collections.abc import Iterator

from slurmpack import limits
from slurmpack.errors import DecodeError
from slurmpack.sources.stream import Input
from slurmpack.sources.unwrap.text import byte_lines, decoded

_LOOK_AHEAD = 4096
_COLOURS_AND_NULS = re.compile(rb"\x1b\[?[0-9;]*([mK]|$)|\0+$")
_XXD = re.compile(r"([0-9a-f]{4,16}):\s((?:\s?[0-9a-f]{2}){1,256})(?:\s\s.*|\s\S{1,16})?", re.I)
_CANONICAL = re.compile(r"([0-9a-f]{6,16})((?:\s{1,2}[0-9a-f]{2}){1,32})(?:\s+[|>].*)?", re.I)
# Wireshark's "copy as hex dump", and "follow TCP stream".
_WIRESHARK = re.compile(r"([0-9a-f]{3,7}0)\s((?:\s{1,2}[0-9a-f]{2}){1,16})(?:\s\s+\S.*)?", re.I)
_WORDS = re.compile(r"[0-9a-f]{7}(?: [0-9a-f]{4,6}){1,16}", re.I)
_PLAIN = re.compile(r"(?:\\x)?[0-9a-f][0-9a-fx\\\s,:]*", re.I)
_SEPARATORS = ("0x", "0X", "\\x", ",", ":")
_PROMPT = re.compile(r"(\S*|\[.*\]|\(.*\) \S*|PS .*) ?[$#%>]( .*)?|(```|~~~|\{code|\{noformat|#).*")


def pasted_text(line: bytes) -> str:
    """Without what a terminal, a ticket or a quoting mail has added."""
    text = decoded(_COLOURS_AND_NULS.sub(b"", line))
    return text.replace("\xa0", " ").lstrip(" \t>").rstrip()


def _addressed(line: str, is_first: bool) -> re.Match[str] | None:
    if match := _XXD.fullmatch(line) or _CANONICAL.fullmatch(line):
        return match
    # Four digits may as well be data, unless they start at zero.
    return _WIRESHARK.fullmatch(line) if not is_first or line.startswith("0000") else None


def _is_data(line: str) -> bool:
    return any(form.fullmatch(line) for form in (_XXD, _CANONICAL, _WIRESHARK, _WORDS, _PLAIN))


def is_hex_dump(source: Input) -> bool:
    head = source.peek(_LOOK_AHEAD)
    if b"\0\0" in head:
        return False
    lines = [pasted_text(line) for line in head.splitlines()]
    if len(head) == _LOOK_AHEAD and not _is_data(lines[-1]):
        lines.pop()
    data = sum(len(line) for line in lines if _is_data(line))
    other = sum(len(line) for line in lines if not _is_data(line) and not _PROMPT.fullmatch(line))
    return data >= 4 and data > other


def dumped_bytes(dump: Input) -> Iterator[bytes]:
    """Text before and after the dump is passed over. Text inside it is an error."""
    parser, stray = _Parser(), None
    for number, (_, raw_line) in enumerate(byte_lines(dump), start=1):
        line = pasted_text(raw_line)
        try:
            if line == "*" or _is_data(line):
                if stray:
                    raise DecodeError(f"line {stray} of the hex dump is not hexadecimal")
                yield parser.parse(line)
            elif line and parser.size and not _PROMPT.fullmatch(line):
                stray = stray or number
                if re.match(r"[0-9a-fA-F]{6}", line):
                    raise DecodeError(f"line {number} of the hex dump is not hexadecimal")
        except ValueError as error:
            raise DecodeError(f"line {number} of the hex dump {error}") from None
    if parser.odd_digit or parser.repeats:
        raise DecodeError("the hex dump is cut off in the middle of a byte or after a `*`")


class _Parser:
    def __init__(self) -> None:
        self.size = 0
        self.repeats = False
        self.odd_digit = ""
        self._first_address: int | None = None
        self._radix = 16
        self._previous = b""

    def parse(self, line: str) -> bytes:
        if line == "*":
            if self._first_address is None:
                raise ValueError("is a `*`, and no addresses say how much it stands for")
            self.repeats = True
            return b""
        is_plain = self.size and self._first_address is None
        if not is_plain and (match := _addressed(line, is_first=not self.size)):
            data = bytes.fromhex(match[2])
            _refuse_swapped_words(line, match.end(2), data)
            data = self._at(match[1], data)
        elif self._first_address is not None:
            if not line.isalnum():
                raise ValueError("has no address")
            data = self._at(line, b"")
        elif _WORDS.fullmatch(line):
            raise ValueError("shows words, whose byte order is unknown: use `hexdump -C` or `xxd`")
        else:
            data = self._plain(line)
        self.size += len(data)
        return data

    def _plain(self, line: str) -> bytes:
        """A line may be wrapped in the middle of a byte."""
        for separator in _SEPARATORS:
            line = line.replace(separator, " ")
        digits = self.odd_digit + line.strip()
        whole = len(digits) - (len(digits) - digits.rfind(" ") - 1) % 2
        self.odd_digit = digits[whole:]
        try:
            return bytes.fromhex(digits[:whole])
        except ValueError:
            raise ValueError("is not pairs of hexadecimal digits") from None

    def _at(self, address: str, data: bytes) -> bytes:
        if self._first_address is None:
            self._radix = 8 if len(address) == 7 and not self._previous else 16
            self._first_address = int(address, self._radix)
        elif self.size == 16 and int(address, 16) - self._first_address == 16:
            self._radix = 16  # An old xxd has seven digits too, like od's octal.
        missing = int(address, self._radix) - self._first_address - self.size
        filling = b""
        if self.repeats and self._previous and missing > 0 and not missing % len(self._previous):
            limits.HEX_DUMP_BYTES.check(self.size + missing)
            filling = self._previous * (missing // len(self._previous))
        elif missing:
            raise ValueError("doesn't follow on from the line before: lines are missing or doubled")
        self.repeats, self._previous = False, data
        return filling + data


def _refuse_swapped_words(line: str, end_of_digits: int, data: bytes) -> None:
    """`xxd -e` looks like `xxd -g4`, and only its column of characters gives it away."""

    def shown(content: bytes) -> str:
        return "".join(chr(byte) if 32 <= byte < 127 else "." for byte in content).strip()

    characters = line[end_of_digits:].strip()
    swapped = b"".join(data[start : start + 4][::-1] for start in range(0, len(data), 4))
    if characters == shown(swapped) != shown(data):
        raise ValueError("shows little-endian words: use `xxd` without `-e`")
