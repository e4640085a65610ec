"""Each primitive against bytes written out by hand from Slurm's pack rules."""

import math
import struct

import construct
import pytest

from slurmpack import (
    DecodeError,
    EncodeError,
    LimitError,
    TruncatedError,
    UnknownReleaseError,
    wire,
)
from slurmpack.wire import Address, Bitmap, StepId


def text(content):
    return (len(content) + 1).to_bytes(4, "big").hex() + content.hex() + "00"


@pytest.mark.parametrize(
    ("kind", "digits", "value"),
    [
        (wire.U8, "fe", 254),
        (wire.U16, "0102", 0x0102),
        (wire.U32, "fffffffe", wire.NO_VAL),
        (wire.U64, "ffffffffffffffff", wire.INFINITE64),
        (wire.I32, "fffffffb", -5),
        (wire.Time, "000000006b2de207", 1798169095),
        (wire.Time, "ffffffffffffffff", -1),
        (wire.Bool, "01", True),
        (wire.Bool, "02", 2),
        (wire.Float, struct.pack(">f", 1_500_000).hex(), 1.5),
        (wire.Double, struct.pack(">d", 250_000).hex(), 0.25),
        (wire.LongDouble, text(b"2.500000"), 2.5),
        (wire.Str, "00000000", None),
        (wire.Str, text(b""), ""),
        (wire.Str, text("é".encode()), "é"),
        (wire.Str, text(b"\xff"), "\udcff"),
        (wire.Mem, "000000020001", b"\0\1"),
        (wire.Array(wire.U16), "0000000200010002", [1, 2]),
        (wire.Array(wire.Str), "00000001" + text(b"a"), ["a"]),
        (wire.List(wire.U8), "fffffffe", None),
        (wire.List(wire.U8), "00000000", []),
        (wire.Maybe(wire.U8), "00", None),
        (wire.Maybe(wire.U8), "0100", 0),
        (wire.RangeBitmap, text(b"0-2,5"), Bitmap(nbits=None, set=[0, 1, 2, 5])),
        (wire.HexBitmap, "00000009" + text(b"0x10A"), Bitmap(nbits=9, set=[1, 3, 8])),
        (wire.HexBitmap, "fffffffe", None),
        (wire.SizedRangeBitmap, "00000004" + text(b"3"), Bitmap(nbits=4, set=[3])),
    ],
)
def test_bytes_and_value_correspond(kind, digits, value):
    assert kind.parse(bytes.fromhex(digits)) == value
    assert kind.build(value).hex() == digits


@pytest.mark.parametrize("digits", ["7ff8000000000123", "0000000000000001", "fff0000000000000"])
def test_any_double_keeps_its_bits(digits):
    assert wire.Double.build(wire.Double.parse(bytes.fromhex(digits))).hex() == digits


def test_nan_is_a_float():
    assert math.isnan(wire.Double.parse(bytes.fromhex("7ff8000000000123")))


@pytest.mark.parametrize(
    ("kind", "digits", "error"),
    [
        (wire.U32, "0001", TruncatedError),
        (wire.Str, "7fffffff41", TruncatedError),
        (wire.Array(wire.U64), "7fffffff00", TruncatedError),
        (wire.Str, "000000024142", DecodeError),
        (wire.Maybe(wire.U8), "0200", DecodeError),
        (wire.RangeBitmap, text(b"0-4000000000"), LimitError),
    ],
)
def test_bad_bytes_are_refused(kind, digits, error):
    with pytest.raises(error):
        kind.parse(bytes.fromhex(digits))


@pytest.mark.parametrize(
    ("kind", "value"),
    [(wire.U16, 1 << 16), (wire.U32, -1), (wire.U32, 1.0), (wire.Str, b"a"), (wire.Float, 1e300)],
)
def test_unfit_values_are_refused(kind, value):
    with pytest.raises(EncodeError):
        kind.build(value)


def test_primitives_compose_with_plain_construct():
    pair = construct.Struct("count" / wire.U16, "name" / wire.Str, "tail" / construct.Int8ub)
    data = bytes.fromhex("0007" + text(b"n1") + "09")
    parsed = pair.parse(data)
    assert (parsed["count"], parsed.name, parsed.tail) == (7, "n1", 9)
    assert pair.build(parsed) == data


@pytest.mark.parametrize(
    ("release", "digits", "spelling"),
    [
        ("14.03", "0000000c" "fffffffe", "12.batch"),
        ("20.02", "0000000c" "ffffffff", "12.extern"),
        ("20.11", "0000000c" "fffffffb" "fffffffe", "12.batch"),
        ("22.05", "0000000c" "00000000" "00000001", "12.0+1"),
        ("24.11", "0000000000000009" "0000000c" "fffffffc" "fffffffe", "12.extern"),
    ],
)  # fmt: skip
def test_special_steps_have_todays_numbers_in_every_release(release, digits, spelling):
    step = wire.Packed(StepId).parse(bytes.fromhex(digits), release=release)
    assert str(step) == spelling
    assert wire.Packed(StepId).build(step, release=release).hex() == digits


def test_a_layout_that_varies_needs_its_release():
    with pytest.raises(UnknownReleaseError, match="release="):
        wire.Packed(StepId).parse(bytes(12))


@pytest.mark.parametrize(
    ("release", "digits"), [("20.02", "0a000102" "1aa1"), ("22.05", "0002" "0201000a" "a11a")]
)  # fmt: skip
def test_an_address_gives_the_endpoint_that_was_meant(release, digits):
    address = wire.Packed(Address).parse(bytes.fromhex(digits), release=release)
    assert address.endpoint() == ("10.0.1.2", 6817)
