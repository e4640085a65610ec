"""One slurmd process: where it listens, how it is started and stopped, and what it logged."""

from __future__ import annotations

import ipaddress
import os
import re
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from slurmpack.ctld.slurmd.keeper import start_kept, stop_kept
from slurmpack.dbd.records import OLDEST_PEER
from slurmpack.errors import SlurmpackError
from slurmpack.protocol.payloads import Payload
from slurmpack.rpcs import Auth, RpcReader
from slurmpack.serving import RECEIVE_SIZE, reason_of
from slurmpack.slurm_conf import environment_with
from slurmpack.wire.releases import Release, as_release

TIMEOUT = 30
"""Seconds that a slurmd gets to register, to answer, or to stop."""
_SHOWN_LINES = 40


class SlurmdError(SlurmpackError):
    """A slurmd that is missing, doesn't start, stops, or refuses what it is sent."""


def find_slurmd() -> tuple[str, Release]:
    """The one that goes with the sbatch on PATH. An ordinary user's PATH often has no sbin."""
    sbatch = shutil.which("sbatch")
    folders = [str(Path(sbatch).resolve().parent.parent / "sbin")] if sbatch else []
    if not (found := shutil.which("slurmd", path=os.pathsep.join((*folders, *os.get_exec_path())))):
        raise SlurmdError("slurmd is not installed: its package is slurmd, or slurm-slurmd (RPM)")
    done = subprocess.run(
        [found, "-V"], capture_output=True, text=True, timeout=TIMEOUT, check=False
    )
    if not (version := re.search(r"[0-9]+\.[0-9]+", done.stdout)):
        raise SlurmdError(f"{found} doesn't tell its version: {done.stderr.strip()}")
    if (release := as_release(version[0])) < OLDEST_PEER:
        raise SlurmdError(
            f"{found} is of Slurm {release}, and the fake needs {OLDEST_PEER} or later"
        )
    return found, release


def host_address(auth: Auth) -> str:
    """The one address that slurmd can be held to: that of this host's name."""
    name = socket.gethostname()
    remedy = f"give {name} the address 127.0.0.1 in /etc/hosts (in Docker: --hostname localhost)"
    try:
        address = socket.gethostbyname(name)
    except OSError as error:
        raise SlurmdError(f"slurmd can't find its address ({reason_of(error)}): {remedy}") from None
    if auth == "none" and not ipaddress.ip_address(address).is_loopback:
        danger = f"with auth/none, anyone who reaches {address} could run commands through slurmd"
        raise SlurmdError(f"{danger}: use MUNGE, or {remedy}")
    return address


class Slurmd:
    """A real slurmd under a FakeSlurm."""

    def __init__(self, name: str, release: Release, folder: Path, address: str) -> None:
        self.name, self.release, self.address = name, release, address
        self.spool_dir = folder / name
        """Where its steps have their sockets."""
        self.has_registered = False
        self._log_file, self._output_file = folder / f"{name}.log", folder / f"{name}.out"
        self._last_log = ""
        self._keeper: subprocess.Popen[bytes] | None = None
        # A socket that is bound but doesn't listen keeps the port from everything but slurmd.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind((address, 0))
        self.port: int = self._reservation.getsockname()[1]

    def __repr__(self) -> str:
        return f"<Slurmd {self.name} on port {self.port}>"

    @property
    def log(self) -> str:
        """What slurmd and its slurmstepds have logged. It outlasts the fake."""
        # What stops slurmd from starting may come before it has opened its log.
        with suppress(FileNotFoundError):
            file = self._log_file if self.has_registered else self._output_file
            self._last_log = file.read_text(errors="replace")
        return self._last_log

    def excerpt(self) -> str:
        lines = self.log.splitlines()[-_SHOWN_LINES:]
        return "\n  ".join((f"\nThe log of slurmd {self.name} ends with:", *lines))

    def error(self, what: str) -> SlurmdError:
        return SlurmdError(f"slurmd {self.name} {what}{self.excerpt()}")

    @property
    def exit_status(self) -> int | None:
        return self._keeper.poll() if self._keeper else None

    def start(self, program: str, slurm_conf: str) -> None:
        self.spool_dir.mkdir(exist_ok=True)
        command = [program, "-D", "-N", self.name, "-f", slurm_conf]
        with self._output_file.open("wb") as output:
            self._keeper = start_kept(command, output, environment_with(slurm_conf))

    def close(self) -> None:
        """Kills slurmd, and every process that came of it."""
        keeper, self._keeper = self._keeper, None
        if keeper:
            stop_kept(keeper, TIMEOUT)
        self._reservation.close()
        self._last_log = self.log

    def ask(self, frame: bytes) -> Payload:
        reader = RpcReader()
        with socket.create_connection((self.address, self.port), TIMEOUT) as connection:
            connection.sendall(frame)
            while not (reply := reader.next_message()):
                if not (data := connection.recv(RECEIVE_SIZE)):
                    raise ConnectionError("the connection was closed without a reply")
                reader.feed(data)
        return reply.payload
