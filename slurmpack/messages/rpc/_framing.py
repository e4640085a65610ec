"""What surrounds an RPC's body: the header, forwarding, and the credential."""

from __future__ import annotations

from typing import Any

from slurmpack.messages._credentials import AUTH_PLUGINS, Credential
from slurmpack.wire import U16, U32, Address, M, Str, V, gated, record, wire
from slurmpack.wire.declare import from_sent
from slurmpack.wire.releases import Release

GLOBAL_KEY_FLAG = 0x01
DBD_CONNECTION_FLAG = 0x02
ADDRESSES_FLAG = 0x80
_MUNGE_PLUGIN_VERSION = 10


def no_credential_flag(release: Release) -> int:
    return 0x40 if release >= V.v23_02 else 0


@record
class Header:
    """pack_header, up to the part that depends on its values."""

    version: int = wire(U16)
    flags: int = wire(U16)
    msg_index: int | None = gated(U16, since=V.v15_08, until=V.v22_05)
    msg_type: int = wire(U16)
    body_length: int = wire(U32)
    forward_cnt: int = wire(U16)


@record
class Forward:
    nodelist: str | None = wire(Str, means=M.hosts)
    timeout: int = wire(U32)
    tree_width: int | None = gated(U16, since=V.v16_05)


@record
class ForwardByName(Forward):
    tree_depth: int | None = gated(U16, since=V.v24_11)


@record
class ForwardWithAddresses(Forward):
    net_cred: str | None = gated(Str, since=V.v23_11, secret=True)
    tree_depth: int | None = gated(U16, since=V.v24_11)


@record
class ReplyCount:
    ret_cnt: int = wire(U16)


@record
class NodeReply:
    """_pack_ret_list. That type's body follows, with no length."""

    err: int = wire(U32)
    type: int = wire(U16)
    node_name: str | None = wire(Str, means=M.hosts)


@record
class Origin:
    """The end of a header that no credential follows."""

    orig_addr: Address = wire(Address)


@record
class SignedOrigin(Origin):
    auth_cred: Credential = wire(Credential)


def no_address(release: Release) -> Address:
    return Address(family=0) if release >= V.v20_11 else Address(ipv4=0, port=0)


def credential(release: Release, plugin: str, **values: Any) -> Credential:
    ids = [key for key, (name, _) in AUTH_PLUGINS.items() if name == plugin]
    chosen = max(ids) if release >= V.v19_05 else min(ids)
    year, month = map(int, release.split("."))
    version = year << 16 | month << 8 if release >= V.v15_08 else _MUNGE_PLUGIN_VERSION
    cls: Any = AUTH_PLUGINS[chosen][1]
    return Credential(
        plugin=chosen, content=from_sent(cls, release, values | {"plugin_version": version})
    )
