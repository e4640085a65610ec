"""Arrow's strings must be UTF-8, and Slurm's need not be.

A byte that is not UTF-8 becomes U+FFFD and two hexadecimal digits. So do the three bytes of a
real U+FFFD, which makes the form reversible and leaves all other text alone.
"""

from __future__ import annotations

import re

from slurmpack import limits

MARK = "\ufffd"
_ALWAYS_ESCAPED = 1 << 10
_UNFIT = re.compile(f"[\udc80-\udcff{MARK}]")
_ESCAPE = re.compile(f"{MARK}([0-9A-F]{{2}})".encode())
_SPELLINGS = {
    chr(code): "".join(f"{MARK}{byte:02X}" for byte in chr(code).encode("utf-8", "surrogateescape"))
    for code in (*range(0xDC80, 0xDD00), ord(MARK))
}


def escaped(text: str) -> str:
    """`text` has lone surrogates for such bytes, as in a message."""
    if text.isascii():
        return text
    # Each escape is five times as long as its byte, and every table holds a copy.
    most = limits.ESCAPED_CHARACTERS.value if len(text) > _ALWAYS_ESCAPED else len(text)
    spelled, count = _UNFIT.subn(lambda found: _SPELLINGS[found[0]], text, most + 1)
    if count > most:
        raise limits.ESCAPED_CHARACTERS.refusal(len(text))
    return spelled


def unescaped(text: str) -> str:
    if MARK not in text:
        return text
    data = _ESCAPE.sub(lambda found: bytes([int(found[1], 16)]), text.encode())
    return data.decode("utf-8", "surrogateescape")
