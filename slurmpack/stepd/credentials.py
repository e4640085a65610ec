"""MUNGE credentials, such as a slurmstepd up to 18.08 wants in the handshake."""

from __future__ import annotations

from slurmpack.wire import U32, Str

# The lowest that 14.03 and 14.11 accept. Later releases don't look at it.
_PLUGIN_VERSION = 10


def packed_credential(token: str) -> bytes:
    return Str.build("auth/munge") + U32.build(_PLUGIN_VERSION) + Str.build(token)
