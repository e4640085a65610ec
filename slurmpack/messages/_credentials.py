"""The credential of each authentication plugin."""

from __future__ import annotations

from typing import Any

from slurmpack.wire import U32, M, Str, Switch, V, filler, gated, record, wire
from slurmpack.wire.declare import Kind


@record
class MungeCredential:
    _name = filler(b"auth/munge\0", until=V.v19_05)
    plugin_version: int | None = gated(U32, until=V.v19_05)
    token: str | None = wire(Str, secret=True)


@record
class NoneCredential:
    _name = filler(b"auth/none\0", until=V.v19_05)
    plugin_version: int | None = gated(U32, until=V.v19_05)
    uid: int = wire(U32, means=M.uid)
    gid: int = wire(U32, means=M.gid)
    hostname: str | None = gated(Str, since=V.v19_05, means=M.hosts)


@record
class JwtCredential:
    token: str | None = wire(Str, secret=True)
    username: str | None = wire(Str, means=M.user)


@record
class SlurmCredential:
    token: str | None = wire(Str, secret=True)


AUTH_PLUGINS: dict[int, tuple[str, Kind[Any]]] = {
    10: ("none", NoneCredential),
    11: ("munge", MungeCredential),
    100: ("none", NoneCredential),
    101: ("munge", MungeCredential),
    102: ("jwt", JwtCredential),
    103: ("slurm", SlurmCredential),
}
"""By id. Before 19.05 the plugin's name is sent, and the length of that tells them apart."""


@record
class Credential:
    """Proves who sent a message. In Slurm: auth_g_pack."""

    plugin: int = wire(U32)
    content: Any = wire(
        Switch("plugin", {key: kind for key, (_, kind) in AUTH_PLUGINS.items()}, default=None)
    )
