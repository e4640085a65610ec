"""Arrow's strings must be UTF-8, and Slurm's need not be.

A byte that is not UTF-8 becomes U+FFFD and two hexadecimal digits. So do the three bytes of a
real U+FFFD, which makes the form reversible and leaves all other text alone.
"""

from __future__ import annotations

import re

MARK = "\ufffd"
_UNFIT = re.compile(f"[\udc80-\udcff{MARK}]")
_ESCAPE = re.compile(f"{MARK}([0-9A-F]{{2}})".encode())
_SPELLINGS = {
    code: "".join(f"{MARK}{byte:02X}" for byte in chr(code).encode("utf-8", "surrogateescape"))
    for code in (*range(0xDC80, 0xDD00), ord(MARK))
}


def escaped(text: str) -> str:
    """`text` has lone surrogates for such bytes, as in a message."""
    return text if text.isascii() or not _UNFIT.search(text) else text.translate(_SPELLINGS)


def unescaped(text: str) -> str:
    if MARK not in text:
        return text
    data = _ESCAPE.sub(lambda found: bytes([int(found[1], 16)]), text.encode())
    return data.decode("utf-8", "surrogateescape")
