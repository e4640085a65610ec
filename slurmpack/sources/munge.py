"""Opens MUNGE credentials with the cluster's key.

munged is never asked: it accepts each credential once, so on a live capture Slurm would then be
refused. A token is `MUNGE:`, base64, and a colon. Its bytes (format 3) are:

    version, cipher, MAC, compression, realm length, realm, IV | MAC | encrypted content

The MAC covers what precedes it and the content before encryption. The content is a salt, the
sender's address, a time, a lifetime, the uid, the gid, and then what is of no interest here.
"""

from __future__ import annotations

import binascii
import bz2
import hashlib
import hmac
import os
import struct
import zlib
from functools import cache
from typing import Any, NamedTuple

from slurmpack.errors import UnreadableInputError
from slurmpack.loading import require

_FORMAT = 3
_KEY_SIZES = range(32, 1 << 20)
_MACS = {2: "md5", 3: "sha1", 4: "ripemd160", 5: "sha256", 6: "sha512"}
# The algorithm's name in `cryptography`, and the sizes of its key and its blocks.
_CIPHERS = {
    0: ("", 0, 0),
    2: ("Blowfish", 16, 8),
    3: ("CAST5", 16, 8),
    4: ("AES", 16, 16),
    5: ("AES", 32, 16),
}
_DECOMPRESSORS: dict[int, Any] = {2: bz2.BZ2Decompressor, 3: zlib.decompressobj}
_COMPRESSION_HEADER_BYTES = _SALT_BYTES = 8
_ENOUGH_CONTENT = 512
_unpack_outer = struct.Struct("5B").unpack_from
_unpack_ids = struct.Struct(">8xII").unpack_from


class Sender(NamedTuple):
    uid: int
    gid: int


class MungeKey:
    """Holds only the two keys derived from the file, and shows neither."""

    __slots__ = ("_cipher_key", "_mac_key", "name")

    def __init__(self, content: bytes, name: str = "the MUNGE key") -> None:
        require("cryptography", extra="munge", purpose="a MUNGE key")
        if len(content) not in _KEY_SIZES:
            raise UnreadableInputError(f"{name}: its size is not that of a MUNGE key")
        self.name = name
        self._cipher_key = hashlib.sha1(content + b"1").digest()
        self._mac_key = hashlib.sha1(content + b"2").digest()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> MungeKey:
        try:
            with open(path, "rb") as file:
                return cls(file.read(_KEY_SIZES.stop), os.fspath(path))
        except OSError as error:
            raise UnreadableInputError(f"{path}: can't be read: {error.strerror}") from None

    def __repr__(self) -> str:
        return f"<MungeKey {self.name}>"

    def sender_of(self, token: bytes) -> Sender | None:
        """None unless this key made the token. Its age doesn't matter."""
        try:
            content = self._verified_content(binascii.a2b_base64(token[len(b"MUNGE:") : -1]))
            if content is None:
                return None
            return Sender(*_unpack_ids(content, _SALT_BYTES + 1 + content[_SALT_BYTES]))
        except (ValueError, LookupError, OSError, struct.error, zlib.error):
            return None

    def _verified_content(self, data: bytes) -> bytes | None:
        version, cipher, mac_type, compression, realm_size = _unpack_outer(data)
        (algorithm, key_size, block_size), digest = _CIPHERS[cipher], _MACS[mac_type]
        mac_at = 5 + realm_size + block_size
        content_at = mac_at + _digest_size(digest)
        outer, mac, content = data[:mac_at], data[mac_at:content_at], data[content_at:]
        if algorithm:
            key = hmac.digest(self._cipher_key, mac, digest)[:key_size]
            padded = _decrypted(algorithm, key, outer[-block_size:], content)
            content = padded[: -padded[-1]]
            if not padded.endswith(padded[-1:] * padded[-1]):
                return None
        expected = hmac.digest(self._mac_key, outer + content, digest)
        if version != _FORMAT or not hmac.compare_digest(mac, expected):
            return None
        if compression:
            packed = content[_COMPRESSION_HEADER_BYTES:]
            content = _DECOMPRESSORS[compression]().decompress(packed, _ENOUGH_CONTENT)
        return content


@cache
def _digest_size(name: str) -> int:
    return hashlib.new(name).digest_size


def _decrypted(algorithm: str, key: bytes, iv: bytes, data: bytes) -> bytes:
    cipher, cbc, algorithms = _library()
    decryptor = cipher(algorithms[algorithm](key), cbc(iv)).decryptor()
    return bytes(decryptor.update(data) + decryptor.finalize())


@cache
def _library() -> tuple[Any, Any, dict[str, Any]]:
    from cryptography.hazmat.decrepit.ciphers.algorithms import CAST5, Blowfish
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    return Cipher, modes.CBC, {"AES": algorithms.AES, "Blowfish": Blowfish, "CAST5": CAST5}
