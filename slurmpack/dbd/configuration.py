"""The slurm.conf with which Slurm's commands find the server."""

from __future__ import annotations

from typing import Literal

from slurmpack.stepd.credentials import munge_token
from slurmpack.stepd.errors import StepdError

Auth = Literal["munge", "none"]
LOOPBACK = "127.0.0.1"
_MUNGE_TIMEOUT = 2


def usable_auth() -> Auth:
    """MUNGE where it runs, since Slurm's RPMs leave out auth/none."""
    try:
        munge_token(_MUNGE_TIMEOUT)
    except StepdError:
        return "none"
    return "munge"


def slurm_conf(cluster: str, port: int, auth: Auth) -> str:
    settings = {
        "ClusterName": cluster,
        # The default port could be a real controller's, which `scancel` would then reach.
        "SlurmctldHost": f"localhost({LOOPBACK})",
        "SlurmctldPort": port,
        "AuthType": f"auth/{auth}",
        "AccountingStorageType": "accounting_storage/slurmdbd",
        "AccountingStorageHost": LOOPBACK,
        "AccountingStoragePort": port,
    }
    # A cluster's name comes from the input, and must not add a line of its own.
    return "".join(f"{name}={'_'.join(str(value).split())}\n" for name, value in settings.items())
