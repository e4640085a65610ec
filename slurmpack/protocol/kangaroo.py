"""KangarooTwelve (RFC 9861), by which Slurm names a job's script and environment.

The standard library lacks it, and one rare conversion is no reason for a compiled dependency.
"""

from __future__ import annotations

import struct
from functools import cache

HASH_PLUGIN_K12 = 2
"""Slurm's number for it."""
_RATE, _CHUNK, _DIGEST = 168, 8192, 32
_MASK = (1 << 64) - 1


def kangaroo_twelve(message: bytes, customisation: bytes = b"") -> bytes:
    """32 bytes."""
    data = message + customisation + _encoded_length(len(customisation))
    if len(data) <= _CHUNK:
        return _turbo_shake(data, 0x07)
    leaves = [_turbo_shake(data[at : at + _CHUNK], 0x0B) for at in range(_CHUNK, len(data), _CHUNK)]
    trunk = (data[:_CHUNK], b"\3" + bytes(7), *leaves, _encoded_length(len(leaves)), b"\xff\xff")
    return _turbo_shake(b"".join(trunk), 0x06)


def _encoded_length(length: int) -> bytes:
    digits = length.to_bytes((length.bit_length() + 7) // 8, "big")
    return digits + bytes([len(digits)])


def _turbo_shake(data: bytes, domain: int) -> bytes:
    padded = bytearray(data + bytes([domain]) + bytes(-(len(data) + 1) % _RATE))
    padded[-1] |= 0x80
    lanes = [0] * 25
    for block in struct.iter_unpack(f"<{_RATE // 8}Q", padded):
        for index, word in enumerate(block):
            lanes[index] ^= word
        lanes = _permuted(lanes)
    return struct.pack("<25Q", *lanes)[:_DIGEST]


def _permuted(lanes: list[int]) -> list[int]:
    """The last twelve rounds of Keccak-f[1600]. Lane (x, y) is at x + 5y."""
    for constant in _round_constants()[12:]:
        columns = [a ^ b ^ c ^ d ^ e for a, b, c, d, e in (lanes[x::5] for x in range(5))]
        mixes = [columns[x - 1] ^ _rotated(columns[(x + 1) % 5], 1) for x in range(5)]
        moved = [_rotated(lanes[source] ^ mixes[source % 5], by) for source, by in _moves()]
        lanes = [
            moved[row + x] ^ (~moved[row + (x + 1) % 5] & moved[row + (x + 2) % 5])
            for row in range(0, 25, 5)
            for x in range(5)
        ]
        lanes[0] ^= constant
    return lanes


def _rotated(word: int, by: int) -> int:
    return (word << by | word >> 64 - by) & _MASK


@cache
def _moves() -> list[tuple[int, int]]:
    """For each lane, the one that moves into it, and by how many bits that is rotated."""
    moves, x, y = [(0, 0)] * 25, 1, 0
    for step in range(24):
        source, x, y = x + 5 * y, y, (2 * x + 3 * y) % 5
        moves[x + 5 * y] = source, (step + 1) * (step + 2) // 2 % 64
    return moves


@cache
def _round_constants() -> list[int]:
    constants, register = [0] * 24, 1
    for index in range(24 * 7):
        constants[index // 7] |= (register & 1) << (1 << index % 7) - 1
        register = register << 1 ^ (0x171 if register & 0x80 else 0)
    return constants
