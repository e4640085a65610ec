"""Text for a terminal. What users chose, such as job names, must not act on it."""

from functools import lru_cache

from slurmpack import limits

_SHORT = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """With control characters, direction marks and bytes that aren't UTF-8 as escapes."""
    if text.isprintable():
        return text
    # An escape is up to ten times as long as its character.
    limit = limits.ESCAPED_CHARACTERS
    shown = text[: limit.value]
    cut = f"... (cut: {limit.refusal(len(text))})" if len(shown) < len(text) else ""
    return "".join(map(_escaped, shown)) + cut


@lru_cache(1024)
def _escaped(character: str) -> str:
    code = ord(character)
    if character.isprintable():
        return character
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
        return _SHORT.get(character) or f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
