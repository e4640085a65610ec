"""Real queues taken apart by hand, and the ways in which files get damaged."""

import dataclasses
import io
import struct
from functools import cache

import slurmpack
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.wire.releases import as_release
from tests.recordings import capture

MAGIC = struct.pack("<I", 0xDEAD3219)
QUEUED_TYPES = {
    f"DBD_{name}"
    for name in (
        *("JOB_START", "JOB_COMPLETE", "JOB_SUSPEND", "JOB_HEAVY", "MODIFY_JOB", "FLUSH_JOBS"),
        *("STEP_START", "STEP_COMPLETE", "NODE_STATE", "ADD_RESV", "MODIFY_RESV", "REMOVE_RESV"),
    )
}


def frame(payload, order="<"):
    return struct.pack(f"{order}I", len(payload)) + payload + struct.pack(f"{order}I", 0xDEAD3219)


def frames_of(data):
    """As Slurm's loader reads a file, except that any fault fails the test."""
    frames, position = [], 0
    while position < len(data):
        end = position + 8 + struct.unpack_from("<I", data, position)[0]
        assert data[end - 4 : end] == MAGIC
        frames.append(data[position:end])
        position = end
    return frames


@cache
def _real_frames(name):
    return frames_of((capture(name) / "dbd.messages").read_bytes())


def real_frames(name):
    """The version record, and then the messages."""
    return list(_real_frames(name))


def bodies_of(frames):
    return [record.body for record in slurmpack.read(io.BytesIO(b"".join(frames)))]


def index_of(name, type_):
    records = slurmpack.read(io.BytesIO(b"".join(real_frames(name))))
    return next(index for index, record in enumerate(records, 1) if record.type == type_)


def first_body(name, type_, /, **changes):
    return dataclasses.replace(bodies_of(real_frames(name))[index_of(name, type_) - 1], **changes)


def frame_of(type_, body, release):
    number = numbers_by_name("dbd_types", as_release(release))[type_]
    return frame(number.to_bytes(2, "big") + slurmpack.encode(body, release=release))


def changed(name, type_, /, **changes):
    """The frame of a recording's first message of a type, with other values."""
    return frame_of(type_, first_body(name, type_, **changes), name[:5])


@cache
def step_named(name, text):
    return changed(name, "DBD_STEP_START", name=text.decode(errors="surrogateescape"))


def garbled(whole):
    """The framing stays, and the body no longer unpacks."""
    return frame(whole[4:6] + b"\xff" * (len(whole) - 11))


def offset_of(frames, index):
    return len(b"".join(frames[:index]))


def splices(name):
    """Pairs of a cut-off record and whole ones, which together make one record that decodes."""
    short = step_named(name, b"short")
    yield step_named(name, b"short" + b"x" * 100)[:100], [short]
    yield step_named(name, b"short" + b"x" * (100 + len(short)))[:100], [short, short]
    # The cut-off record's last fields are integers, and its size lands in the next one's name.
    quoting = step_named(name, b"ab" + MAGIC)
    suspension = real_frames(name)[index_of(name, "DBD_JOB_SUSPEND")]
    yield suspension[: -quoting.index(MAGIC) - 4], [quoting]
