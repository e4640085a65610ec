"""KangarooTwelve (RFC 9861), by which Slurm names a job's script, and binds a token to an RPC.

The standard library lacks it, and these rare uses are no reason for a compiled dependency.
"""

from __future__ import annotations

from functools import cache

HASH_PLUGIN_K12 = 2
"""Slurm's number for it."""
_RATE, _CHUNK, _DIGEST = 168, 8192, 32
_BATCH = 512 * _CHUNK
"""So many bytes of leaves are hashed side by side."""


def kangaroo_twelve(message: bytes, customisation: bytes = b"") -> bytes:
    """32 bytes."""
    data = message + customisation + _encoded_length(len(customisation))
    if len(data) <= _CHUNK:
        return _turbo_shake(data, 0x07)
    count = (len(data) - 1) // _CHUNK
    last = count * _CHUNK
    batches = (data[at : min(at + _BATCH, last)] for at in range(_CHUNK, last, _BATCH))
    leaves = [_turbo_shake(batch, 0x0B, len(batch) // _CHUNK) for batch in batches]
    leaves.append(_turbo_shake(data[last:], 0x0B))
    trunk = (data[:_CHUNK], b"\3" + bytes(7), *leaves, _encoded_length(count), b"\xff\xff")
    return _turbo_shake(b"".join(trunk), 0x06)


def _encoded_length(length: int) -> bytes:
    digits = length.to_bytes((length.bit_length() + 7) // 8, "big")
    return digits + bytes([len(digits)])


def _turbo_shake(data: bytes, domain: int, count: int = 1) -> bytes:
    """The digests of `count` equal parts of the data.

    One integer holds a lane of every part, side by side, so that each operation serves them all.
    """
    size = len(data) // count
    padding = bytearray(bytes([domain]) + bytes(-(size + 1) % _RATE))
    padding[-1] |= 0x80
    padded = b"".join(data[part * size : (part + 1) * size] + padding for part in range(count))
    words, stride = memoryview(padded).cast("Q"), len(padded) // 8 // count
    ones = int.from_bytes((1).to_bytes(8, "little") * count, "little")
    low_bits = [ones * ((1 << width) - 1) for width in range(65)]
    lanes = [0] * 25
    for block in range(0, stride, _RATE // 8):
        for index in range(_RATE // 8):
            lanes[index] ^= int.from_bytes(words[block + index :: stride].tobytes(), "little")
        lanes = _permuted(lanes, low_bits)
    rows = [lane.to_bytes(8 * count, "little") for lane in lanes[: _DIGEST // 8]]
    return b"".join(row[at : at + 8] for at in range(0, 8 * count, 8) for row in rows)


def _permuted(lanes: list[int], low_bits: list[int]) -> list[int]:
    """The last twelve rounds of Keccak-f[1600]. Lane (x, y) is at x + 5y.

    `low_bits[n]` has the lowest n bits of each 64 set.
    """

    def rotated(lane: int, by: int) -> int:
        return (lane & low_bits[64 - by]) << by | lane >> 64 - by & low_bits[by]

    for constant in _round_constants()[12:]:
        columns = [a ^ b ^ c ^ d ^ e for a, b, c, d, e in (lanes[x::5] for x in range(5))]
        mixes = [columns[x - 1] ^ rotated(columns[(x + 1) % 5], 1) for x in range(5)]
        moved = [rotated(lanes[source] ^ mixes[source % 5], by) for source, by in _moves()]
        lanes = [
            moved[row + x] ^ ((moved[row + (x + 1) % 5] ^ low_bits[64]) & moved[row + (x + 2) % 5])
            for row in range(0, 25, 5)
            for x in range(5)
        ]
        lanes[0] ^= constant * low_bits[1]
    return lanes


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
