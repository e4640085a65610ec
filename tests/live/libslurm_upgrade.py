"""A program that unpacks old messages and packs them as 22.05, as slurmctld's loader does."""

import ctypes
import json
import sys

from tests.live.libslurm import _load, _Message

OWN_VERSION = 9728


def upgraded(library, version, payload):
    source, message = library.init_buf(len(payload)), _Message()
    ctypes.memmove(source.contents.head, payload, len(payload))
    assert library.unpack_slurmdbd_msg(ctypes.byref(message), version, source) == 0
    packed = library.pack_slurmdbd_msg(ctypes.byref(message), OWN_VERSION).contents
    return ctypes.string_at(packed.head, packed.used)


if __name__ == "__main__":
    slurm, (old_version, payloads) = _load(), json.load(sys.stdin)
    json.dump([upgraded(slurm, old_version, bytes.fromhex(p)).hex() for p in payloads], sys.stdout)
