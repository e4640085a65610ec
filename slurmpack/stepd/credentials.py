"""The credential that a slurmstepd up to 18.08 wants in the handshake."""

from __future__ import annotations

import subprocess

from slurmpack.stepd.errors import StepdError
from slurmpack.stepd.sockets import reason_of
from slurmpack.wire import U32, Str

# The lowest that 14.03 and 14.11 accept. Later releases don't look at it.
_PLUGIN_VERSION = 10


def munge_token(timeout: float | None) -> str:
    try:
        done = subprocess.run(
            ["munge", "--no-input"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            check=False,
        )
    except OSError as error:
        raise StepdError(f"the munge command can't be run: {reason_of(error)}") from error
    except subprocess.TimeoutExpired:
        raise StepdError("the munge command took too long") from None
    if done.returncode:
        raise StepdError(f"the munge command failed: {done.stderr.strip()}")
    return done.stdout.strip()


def packed_credential(token: str) -> bytes:
    return Str.build("auth/munge") + U32.build(_PLUGIN_VERSION) + Str.build(token)
