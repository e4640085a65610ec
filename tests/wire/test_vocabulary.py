"""Lengths, counts and conditions that come from other fields, against bytes written by hand."""

import dataclasses
import inspect
import json
import struct

import construct
import pytest
from hypothesis import given, settings

import slurmpack
from slurmpack import DecodeError, EncodeError
from slurmpack.messages import RequestStepCompletion
from slurmpack.output.jsonl import dumps
from slurmpack.sources.json_lines.values import from_json
from slurmpack.testing import build
from slurmpack.testing.strategies import values_of
from slurmpack.wire import (
    REST,
    U8,
    U16,
    U32,
    Array,
    BareStr,
    Bytes,
    Maybe,
    Packed,
    Sized,
    SizedOrNone,
    Str,
    Switch,
    Until,
    V,
    When,
    formerly,
    gated,
    host,
    record,
    wire,
)
from slurmpack.wire.codec import Codec
from slurmpack.wire.primitives import IfNext, UnlessNext


@record
class Details:
    flags: int = wire(U8)
    per_node: list[int] = wire(Array(U8, count="../nodes"))


@record
class Plugin:
    kind: int = wire(U8)
    rest: bytes = wire(Bytes(REST))


@record
class Launch:
    nodes: int = wire(U16)
    details: Details = wire(Details)
    extra: int | None = wire(When("details.flags", U16, bit=2))
    plugin: Plugin | None = wire(SizedOrNone(Plugin))
    size: int = wire(U8)
    inner: str | None = wire(Sized(Str, "size"))
    limit: int | None = wire(Maybe(U16, absent=b"\xff\xfe", present=b""))
    name: str | None = wire(host(BareStr))
    rows: list[int] = wire(Array(U16, count=REST))


LAUNCH = Launch(
    nodes=2,
    details=Details(flags=3, per_node=[7, 8]),
    extra=9,
    plugin=Plugin(kind=1, rest=b"ab"),
    size=6,
    inner="x",
    limit=None,
    name="n1",
    rows=[1, 2],
)
CODEC = Codec(Launch, V.v26_05, "LAUNCH")


def launch_bytes(order="="):
    start = bytes.fromhex("0002 03 0708 0009 00000003 01 6162 06 00000002 7800 fffe")
    return start + struct.pack(f"{order}I", 2) + b"n1" + bytes.fromhex("0001 0002")


@pytest.mark.parametrize(("sender", "order"), [("little", "<"), ("big", ">")])
def test_each_kind_has_the_bytes_that_it_declares(sender, order):
    codec, data = Codec(Launch, V.v26_05, "LAUNCH", sender), launch_bytes(order)
    assert codec.encode(LAUNCH) == codec.schema.build(LAUNCH) == data
    assert codec.decode(data) == codec.schema.parse(data) == LAUNCH


@given(values_of(CODEC.layout))
@settings(max_examples=60, derandomize=True)
def test_generated_values_survive_both_codecs_and_json(launch):
    data = CODEC.encode(launch)
    assert CODEC.schema.build(launch) == data
    assert CODEC.decode(data) == CODEC.schema.parse(data) == launch
    assert from_json(json.loads(dumps(launch)), CODEC.layout) == launch


def test_both_decoders_agree_on_every_changed_byte():
    good = launch_bytes()
    changed = (good[:i] + bytes([b]) + good[i + 1 :] for i in range(len(good)) for b in (0, 1, 255))
    for data in (*changed, *(good[:size] for size in range(len(good)))):
        try:
            expected = CODEC.schema.parse(data)
        except DecodeError:
            expected = None
        assert CODEC.attempt(data) == expected


@pytest.mark.parametrize(
    ("field", "value", "complaint"),
    [
        ("nodes", 3, "details.per_node: has 2 items, but ../nodes says 3"),
        ("details", Details(flags=1, per_node=[7, 8]), "extra: is not sent here"),
        ("size", 5, "inner: has 6 bytes, but size says 5"),
        ("limit", 0xFFFE, "limit: starts with fffe, and so would be read as None"),
    ],
)
def test_values_that_contradict_each_other_are_refused(field, value, complaint):
    launch = CODEC.decode(launch_bytes())
    setattr(launch, field, value)
    with pytest.raises(EncodeError, match=complaint):
        CODEC.encode(launch)


def test_a_record_can_not_reach_past_its_stated_length():
    data = launch_bytes().replace(b"\x06\0\0\0\2", b"\x06\0\0\0\3")
    with pytest.raises(DecodeError) as caught:
        CODEC.decode(data)
    assert not isinstance(caught.value, slurmpack.TruncatedError)
    assert (caught.value.field, caught.value.offset) == ("inner", 15)


@pytest.mark.parametrize("release", slurmpack.RELEASES)
def test_a_stepd_message_has_one_form(release):
    completion = build(RequestStepCompletion, release)
    packed = Packed(RequestStepCompletion).build(completion, release=release)
    assert packed == slurmpack.encode(completion, release)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (wire(Switch("knid", {1: U8})), "depends on 'knid', which is no earlier field"),
        (wire(Array(U8, count="later")), "depends on 'later'"),
        (wire(When("new", U8)), "depends on 'new', which is no earlier field in 14.03"),
        (wire(When("plugin.knid", U8)), "`plugin` has no such member"),
        (wire(Details), "depends on 'nodes'"),
        (wire(construct.Int32ub), "neither a type from slurmpack.wire nor a declared record"),
        (wire(Array(construct.Flag)), "neither a type from slurmpack.wire"),
        (wire(U8, before={V.v22_05: int}), "neither a type from slurmpack.wire"),
        (construct.Int32ub, "is not declared with `wire` or `gated`"),
        (gated(U8, since=V.v23_02, until=V.v22_05), "`since` must come before `until`"),
        (wire(U8, since=V.v22_05), "has no position in 14.03"),
    ],
)
def test_a_faulty_declaration_fails_when_it_is_made(line, complaint):
    class Faulty:
        kind: int = wire(U8)
        new: int | None = gated(U8, since=V.v22_05)
        plugin: Plugin = wire(Sized(Plugin))
        culprit: int = line
        later: int = wire(U32)

    with pytest.raises(TypeError, match=rf"^Faulty\.culprit .*{complaint}"):
        record(Faulty)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (formerly("kind", U8, until=V.v22_05), "kind is declared twice for 14.03"),
        (formerly("knid", U8, until=V.v22_05), "knid is not a field of the record"),
        (formerly("kind.part", U8, until=V.v22_05), "kind.part is not a member of a record"),
    ],
)
def test_a_faulty_earlier_position_fails_when_it_is_made(line, complaint):
    class Faulty:
        kind: int = wire(U8)
        _old = line

    with pytest.raises(TypeError, match=rf"^Faulty\.{complaint}"):
        record(Faulty)


@record
class Listing:
    items: list[int] = wire(Array(U16, count=Until(b"\0\0")))
    after: int = wire(U8)


def test_a_marker_ends_a_list_that_has_no_count():
    codec = Codec(Listing, V.v26_05, "listing")
    for items, data in (([], b"\0\0\x09"), ([1, 256], b"\0\1\1\0\0\0\x09")):
        listing = Listing(items=items, after=9)
        assert codec.encode(listing) == codec.schema.build(listing) == data
        assert codec.attempt(data) == codec.schema.parse(data) == listing
    with pytest.raises(slurmpack.TruncatedError, match="field items"):
        codec.decode(b"\0\1\0")
    with pytest.raises(EncodeError, match="item 1 starts with 0000, which ends the list"):
        codec.encode(Listing(items=[1, 0], after=9))


@record
class Unannounced:
    small: int | None = wire(IfNext(b"\0", U16))
    plain: int | None = wire(UnlessNext(b"t", U16, at=1))
    rest: bytes = wire(Bytes(REST))


@pytest.mark.parametrize(
    ("data", "small", "plain", "rest"),
    [(b"\0\1\2\3x", 1, 0x203, b"x"), (b"\2\3", None, 0x203, b""), (b"\0\1at", 1, None, b"at")],
)
def test_the_bytes_ahead_tell_whether_an_item_is_there(data, small, plain, rest):
    codec = Codec(Unannounced, V.v26_05, "unannounced")
    value = Unannounced(small=small, plain=plain, rest=rest)
    assert codec.decode(data) == codec.schema.parse(data) == value
    assert codec.encode(value) == codec.schema.build(value) == data
    value.small = 256
    with pytest.raises(EncodeError, match="small: starts with 0100, and so would be read as None"):
        codec.encode(value)


def test_a_record_and_its_base_each_take_their_own_keywords():
    @record
    class Base:
        first: int = wire(U16)

    @record
    class Longer(Base):
        second: int | None = gated(U16, since=V.v22_05)

    assert str(inspect.signature(Base)) == "(*, first: int) -> None"
    assert dataclasses.astuple(Longer(first=1)) == (1, None)
    assert dataclasses.astuple(Longer(first=1, second=2)) == (1, 2)
    with pytest.raises(TypeError, match=r"Base.__init__\(\) got an unexpected keyword"):
        Base(first=1, second=2)
