"""How Slurm's commands are led to a fake: the lines of a slurm.conf, and the environment."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from slurmpack.rpcs import Auth, MungeError, munge_token
from slurmpack.serving import LOOPBACK

_MUNGE_TIMEOUT = 2
_DIVERTING_VARIABLES = frozenset(
    (
        "SBATCH_CLUSTERS",
        "SLURMD_NODENAME",
        "SLURM_CLUSTERS",
        "SLURM_JOBID",
        "SLURM_JOB_ID",
        "SLURM_JWT",
    )
)
"""Each would send a command to another cluster, node or job."""


def usable_auth() -> Auth:
    """MUNGE where it runs, since Slurm's RPMs leave out auth/none."""
    try:
        munge_token(timeout=_MUNGE_TIMEOUT)
    except MungeError:
        return "none"
    return "munge"


def client_settings(cluster: str, port: int, auth: Auth) -> dict[str, object]:
    """The least that a command needs. The default port could be a real controller's."""
    return {
        "ClusterName": cluster,
        "SlurmctldHost": f"localhost({LOOPBACK})",
        "SlurmctldPort": port,
        "AuthType": f"auth/{auth}",
    }


def conf_text(settings: Mapping[str, object], *entries: Mapping[str, object]) -> str:
    """A line for each setting, then one for each entry, such as a node or a partition."""
    lines = [_pair(name, value) for name, value in settings.items()]
    lines += (" ".join(_pair(name, value) for name, value in each.items()) for each in entries)
    return "".join(f"{line}\n" for line in lines)


def escaped(text: str) -> str:
    """Slurm's configuration files take `#` for a comment, even between quotation marks."""
    return re.sub(r"[#\\]", r"\\\g<0>", text)


def _pair(name: str, value: object) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.]+", name):
        raise ValueError(f"{name!r} can't be the name of a setting in slurm.conf")
    text = str(value)
    if re.search(r'["\n\r\0]', text):
        raise ValueError(f"{name}={text!r}: slurm.conf can't hold a line break or a quotation mark")
    return f"{name}={escaped(text)}" if re.fullmatch(r"\S+", text) else f'{name}="{escaped(text)}"'


def environment_with(slurm_conf: str) -> dict[str, str]:
    """This process's environment, in which Slurm's commands read that file."""
    kept = {name: value for name, value in os.environ.items() if name not in _DIVERTING_VARIABLES}
    return kept | {"SLURM_CONF": slurm_conf}
