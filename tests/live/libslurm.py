"""Slurm 22.05's own pack functions, called in a child process because they abort on errors."""

import ctypes
import glob
import json
import os
import subprocess
import sys
import tempfile
from ctypes import POINTER, byref, c_char_p, c_uint8, c_uint16, c_uint32, c_void_p
from pathlib import Path

LIBRARY_PATTERN = "/usr/lib/*/slurm-wlm/libslurmfull.so"
DBD_GOT_STATS = 1490
HANDSHAKE = (6500).to_bytes(2, "big")


class _Buffer(ctypes.Structure):
    _fields_ = (("magic", c_uint32), ("head", c_void_p), ("size", c_uint32), ("used", c_uint32))


class _Message(ctypes.Structure):
    _fields_ = (("conn", c_void_p), ("data", c_void_p), ("size", c_uint32), ("type", c_uint16))


class _RpcMessage(ctypes.Structure):
    """slurm_msg_t, of which only the body, its type and its version matter here."""

    _fields_ = (
        ("before", c_void_p * 23),
        ("data", c_void_p),
        ("size", c_uint32),
        ("flags", c_uint16),
        ("hash_index", c_uint8),
        ("type", c_uint16),
        ("version", c_uint16),
        ("after", c_void_p * 64),
    )


class Slurm:
    """Each method returns the bytes that Slurm packed, or None if it refused to unpack."""

    def __init__(self):
        self._child = None

    def repack_message(self, version, frame):
        return self._call("message", version, frame)

    def repack_rpc(self, version, number, body):
        return self._call("rpc", version, body, number)

    def unpacks_rpc(self, version, number, body):
        return self._call("unpack", version, body, number) is not None

    def repack_record(self, version, name, data):
        return self._call("record", version, data, name)

    def pack_null(self, version, name):
        return self._call("null", version, b"", name)

    def _call(self, operation, version, data, name=None):
        if self._child is None:
            self._child = subprocess.Popen(
                [sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
        request = json.dumps([operation, version, data.hex(), name])
        print(request, file=self._child.stdin, flush=True)
        if not (line := self._child.stdout.readline()):
            self.close()
            raise RuntimeError("Slurm's library ended its process")
        answer = json.loads(line)
        return None if answer is None else bytes.fromhex(answer)

    def close(self):
        if self._child:
            self._child.communicate()
            self._child = None


def _load():
    (path,) = glob.glob(LIBRARY_PATTERN)
    # Without DEEPBIND, Slurm's calls of its own error() would reach glibc's, which exits.
    library = ctypes.CDLL(path, ctypes.RTLD_GLOBAL | os.RTLD_DEEPBIND)
    library.init_buf.restype = library.pack_slurmdbd_msg.restype = POINTER(_Buffer)
    with tempfile.TemporaryDirectory() as folder:
        configuration = Path(folder, "slurm.conf")
        configuration.write_text("ClusterName=test\nSlurmctldHost=localhost\nGresTypes=gpu\n")
        library.slurm_conf_init(c_char_p(bytes(configuration)))
    return library


def _answer(library, operation, version, data, name):
    source, packed = library.init_buf(len(data) + 1), library.init_buf(1024)
    ctypes.memmove(source.contents.head, data, len(data))
    source.contents.size = len(data)
    if operation in ("rpc", "unpack"):
        message = _RpcMessage()
        library.slurm_msg_t_init(byref(message))
        message.type, message.version = name, version
        if library.unpack_msg(byref(message), source) or source.contents.used != len(data):
            return None
        if operation == "rpc":
            library.pack_msg(byref(message), packed)
    elif operation == "message" and data.startswith(HANDSHAKE):
        # unpack_slurmdbd_msg would want an RPC header and a credential before this body.
        value, source.contents.used = c_void_p(), len(HANDSHAKE)
        if library.slurm_persist_unpack_init_req_msg(byref(value), source):
            return None
        message = _Message(data=value, type=int.from_bytes(HANDSHAKE, "big"))
        packed = library.pack_slurmdbd_msg(byref(message), version)
    elif operation == "message":
        message = _Message()
        if library.unpack_slurmdbd_msg(byref(message), version, source):
            return None
        if message.type == DBD_GOT_STATS:  # slurmdbd packs this one by hand.
            library.pack16(message.type, packed)
            library.slurmdb_pack_stats_msg(c_void_p(message.data), version, packed)
        else:
            packed = library.pack_slurmdbd_msg(byref(message), version)
    else:
        value = c_void_p()
        unpack = getattr(library, f"slurmdb_unpack_{name}")
        if operation == "record" and unpack(byref(value), version, source):
            return None
        getattr(library, f"slurmdb_pack_{name}")(value, version, packed)
    return ctypes.string_at(packed.contents.head, packed.contents.used).hex() if packed else None


def _serve():
    library = _load()
    for line in sys.stdin:
        operation, version, data, name = json.loads(line)
        answer = _answer(library, operation, version, bytes.fromhex(data), name)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve()
