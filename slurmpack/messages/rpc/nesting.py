"""Fields that hold another message's body."""

from __future__ import annotations

from functools import partial
from typing import Any

from slurmpack.messages import catalog, numbers
from slurmpack.wire import REST, Bytes, Naming, Switch, nodes, record, wire
from slurmpack.wire.kinds import Kind, WireType, fixed, node_of
from slurmpack.wire.releases import Release, accepted_by

RPC_TYPE = Naming("enum", partial(numbers.type_name, "rpc_types"))
DBD_TYPE = Naming("enum", partial(numbers.type_name, "dbd_types"))


@record
class UnopenedBody:
    """A body of a type that has no schema here. It may hold anything."""

    raw: bytes = wire(Bytes(REST), secret=True)


def body_by_number(on: str, table: numbers.Table, *names: str) -> WireType[Any]:
    """The body of the type whose number is in the field `on`. Any other is an UnopenedBody."""

    def resolve(release: Release) -> nodes.Node:
        numbered = numbers.numbers_by_name(table, release)
        types = filter(None, map(catalog.find, names))
        cases = {numbered[type_.name]: type_.cls for type_ in types if release in type_.releases}
        return node_of(Switch(on, cases, default=UnopenedBody), release)

    return WireType(resolve, reads=on)


def packed_by(on: str, kind: Kind[Any]) -> WireType[Any]:
    """`kind` as laid out by the release whose protocol version is in the field `on`.

    That may be older than the message's own. It is never newer, whatever the field says.
    """

    def resolve(release: Release) -> nodes.Node:
        older = {r.protocol_version: fixed(node_of(kind, r)) for r in accepted_by(release)[:-1]}
        return node_of(Switch(on, older, default=kind), release)

    return WireType(resolve, kind, reads=on)
