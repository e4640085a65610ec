"""Who is at the other end of a loopback connection, as Linux's kernel tells it."""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"


def peer_uid(connection: socket.socket) -> int | None:
    """None if it can't be learnt."""
    return found[0] if (found := _peer_socket(connection)) else None


def may_be_slurmctld(connection: socket.socket) -> bool:
    """Where a slurmctld's open files are hidden, any connection of its user may be its own."""
    uid, inode = _peer_socket(connection) or (None, None)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "comm").read_bytes() == b"slurmctld\n":
                if not os.access(process / "fd", os.R_OK):
                    if f"\nUid:\t{uid}\t" in (process / "status").read_text():
                        return True
                elif f"socket:[{inode}]" in _open_files(process):
                    return True
    return False


def _open_files(process: Path) -> Iterator[str]:
    for descriptor in (process / "fd").iterdir():
        with suppress(FileNotFoundError):
            yield os.readlink(descriptor)


def _peer_socket(connection: socket.socket) -> tuple[int, str] | None:
    """Its owner's uid, and its inode."""
    try:
        theirs, ours = connection.getpeername(), connection.getsockname()
    except OSError:
        return None
    # The kernel can skip a line while other connections come and go, so look twice.
    for table, prefix in (("tcp", b""), ("tcp6", _IPV4_IN_IPV6)) * 2:
        ends = [_as_listed(prefix + socket.inet_aton(host), port) for host, port in (theirs, ours)]
        with suppress(OSError), open(f"/proc/self/net/{table}", encoding="ascii") as lines:
            for columns in (line.split() for line in lines if ends[0] in line):
                # A socket that was closed has no inode, and is listed as root's whoever owned it.
                if columns[1:3] == ends and columns[9] != "0":
                    return int(columns[7]), columns[9]
    return None


def _as_listed(address: bytes, port: int) -> str:
    words = struct.unpack(f"={len(address) // 4}I", address)
    return "".join(f"{word:08X}" for word in words) + f":{port:04X}"


def why_refused(uid: int | None) -> str | None:
    if uid is None:
        return "the kernel does not say whose connection this is"
    if uid not in (0, os.geteuid()):
        return f"this server is only for uid {os.geteuid()} and root, not for uid {uid}"
    return None
