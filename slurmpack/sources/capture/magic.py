"""The first bytes of pcap and pcapng files."""

from __future__ import annotations

import re

from slurmpack.sources.stream import Input

_MAGIC = (
    rb"\xa1\xb2(\xc3\xd4|\x3c\x4d|\xcd\x34)|(\xd4\xc3|\x4d\x3c|\x34\xcd)\xb2\xa1"
    rb"|\n\r\r\n....(\x1a\x2b\x3c\x4d|\x4d\x3c\x2b\x1a)"
)


def is_capture_file(source: Input) -> bool:
    return bool(re.match(_MAGIC, source.peek(12), re.DOTALL))
