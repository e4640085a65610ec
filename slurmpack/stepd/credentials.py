"""MUNGE credentials, such as a slurmstepd up to 18.08 wants in the handshake."""

from __future__ import annotations

import subprocess

from slurmpack.serving import reason_of
from slurmpack.stepd.errors import StepdError
from slurmpack.wire import U32, Str

# The lowest that 14.03 and 14.11 accept. Later releases don't look at it.
_PLUGIN_VERSION = 10


def munge_token(timeout: float | None, payload: bytes = b"") -> str:
    try:
        done = subprocess.run(
            ["munge"] if payload else ["munge", "--no-input"],
            input=payload,
            capture_output=True,
            timeout=timeout,
            check=False,
        )
    except OSError as error:
        raise StepdError(f"the munge command can't be run: {reason_of(error)}") from error
    except subprocess.TimeoutExpired:
        raise StepdError("the munge command took too long") from None
    if done.returncode:
        raise StepdError(
            f"the munge command failed: {done.stderr.decode(errors='replace').strip()}"
        )
    return done.stdout.decode(errors="replace").strip()


def packed_credential(token: str) -> bytes:
    return Str.build("auth/munge") + U32.build(_PLUGIN_VERSION) + Str.build(token)
