"""The descriptors and the data in a system call's arguments."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from typing import NamedTuple

from slurmpack.sources.strace.calls import Call

_DESCRIPTOR = re.compile(rb"(\d{1,10})(?:<(.{1,20000}?)>(?=[,) (]|$))?")
_UNIX_SOCKET = re.compile(rb'(?:UNIX[\w-]*|socket):\[(\d{1,20})(?:->\d+)?(?:,@?"(.*)")?\]', re.S)
_TCP_SOCKET = re.compile(rb"TCP(?:v6)?:\[(?:(\S{1,80})->(\S{1,80})|\S*)\]")
_INET_ADDRESS = re.compile(rb'sin6?_port=htons\((\d{1,5})\).{0,100}?"([^"]{1,200})"')
_BAD_ESCAPE = re.compile(rb"\\(?![0-3]|[4-7](?![0-7]{2})|x[\da-fA-F]{2}|[abtnvfr])")
_VECTORED = ("readv", "writev", "recvmsg", "sendmsg")


class Descriptor(NamedTuple):
    number: int
    inode: int | None = None
    """With -y."""
    path: str | None = None
    """With -yy, and only at the listening end."""
    is_foreign: bool = False
    """Whether -y shows that it is no Unix socket."""
    is_tcp: bool | None = None
    """With -yy."""
    addresses: tuple[str, str] | None = None
    """With -yy, those of a connected TCP socket: its own, and its peer's."""


def descriptor_in(text: bytes) -> tuple[Descriptor, bytes] | None:
    """The descriptor that `text` starts with, and the rest."""
    match = _DESCRIPTOR.match(text)
    return (_described(int(match[1]), match[2]), text[match.end() :]) if match else None


@lru_cache(maxsize=256)
def _described(number: int, annotation: bytes | None) -> Descriptor:
    if annotation is None:
        return Descriptor(number)
    text = _unescaped(_with_bare_quotes(annotation)) or b""
    if tcp := _TCP_SOCKET.fullmatch(text):
        addresses = (os.fsdecode(tcp[1]), os.fsdecode(tcp[2])) if tcp[1] else None
        return Descriptor(number, is_foreign=True, is_tcp=True, addresses=addresses)
    if not (match := _UNIX_SOCKET.fullmatch(text)):
        return Descriptor(number, is_foreign=True, is_tcp=False)
    path = (match[2] and os.fsdecode(match[2])) or None
    # Plain -y calls every socket `socket`.
    return Descriptor(number, int(match[1]), path, is_tcp=None if text[:1] == b"s" else False)


def _with_bare_quotes(text: bytes) -> bytes:
    """Respelled so that every quotation mark starts or ends a string."""
    return text.replace(b"\\\\", b"\\134").replace(b'\\"', b"\\042")


def _unescaped(text: bytes) -> bytes | None:
    return None if _BAD_ESCAPE.search(text) else text.decode("unicode_escape").encode("latin-1")


def socket_path(rest: bytes) -> str | None:
    """From the address given to connect or bind."""
    parts = _with_bare_quotes(rest).split(b'"', 2)
    path = _unescaped(parts[1]) if len(parts) == 3 else None
    return os.fsdecode(path) if path else None


def inet_address(arguments: bytes) -> str | None:
    """`host:port`, from the address given to connect or returned by accept."""
    match = _INET_ADDRESS.search(arguments)
    if not match or not (host := os.fsdecode(_unescaped(match[2]) or b"")):
        return None
    return f"[{host}]:{int(match[1])}" if ":" in host else f"{host}:{int(match[1])}"


def is_peek(rest: bytes) -> bool:
    """Whether a read left its bytes for the next one."""
    return b"MSG_PEEK" in rest.rpartition(b'"')[2]


class ShownBytes(NamedTuple):
    data: bytes
    is_cut: bool = False
    """Whether strace left the rest out."""
    is_garbled: bool = False


def payload(call: Call, rest: bytes) -> ShownBytes:
    """What a successful transfer moved, as far as the trace shows it."""
    size = call.result
    if size is None:
        return ShownBytes(b"", is_garbled=True)
    if len(call.dump) >= size:
        return ShownBytes(bytes(call.dump[:size]))
    parts, data = _with_bare_quotes(rest).split(b'"'), bytearray()
    for before, string, after in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        if call.name in _VECTORED and not before.endswith((b"iov_base=", b"{")):
            continue
        if (piece := _unescaped(string)) is None:
            return ShownBytes(b"", is_garbled=True)
        data += piece
        if after.startswith(b"...") and len(data) < size:
            return ShownBytes(bytes(data), is_cut=True)
        if call.name not in _VECTORED:
            break
    if len(data) >= size:
        return ShownBytes(bytes(data[:size]))
    # With -s 0, or too many buffers, the strings themselves are left out.
    is_cut = b"...]" in rest or len(parts) == 1
    return ShownBytes(bytes(data) if is_cut else b"", is_cut, is_garbled=not is_cut)
