"""A real eight-node cluster of Debian's Slurm, in private namespaces. Needs root."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.recordings import FIXTURES, REPOSITORY

RELEASE = "22.05"
PREFIX = os.environ.get("SLURMPACK_SLURM_PREFIX", "/usr")
"""Another build of Slurm, for the tests of the dbd server and client."""


def run_in_cluster(script, *, extra_conf="", scenario=""):
    """Starts a cluster, runs a bash script in it as root, and returns what the script printed.

    The script starts in the repository, stops at its first failure, and finds this Python and
    `slurmpack` on its PATH. It shares the caller's files, except for /srv, which is the cluster's:
    node n1 has its sockets in /srv/spool-n1, and slurmctld its queue in /srv/state.
    `await COMMAND...` repeats a command until it succeeds.
    `start_capture FILE FILTER` and `stop_capture` run tcpdump, and fail if it drops a packet.
    `scenario` is bash that redefines some of record-cluster's functions.
    """
    preamble = f"""
        set -euo pipefail
        export PATH={Path(sys.executable).parent}:$PATH
        await() {{
          for _ in $(seq 240); do "$@" >/dev/null 2>&1 && return; sleep 0.25; done
          echo "gave up on: $*" >&2; return 1
        }}
        # On a busy machine, a few connections at once overflow tcpdump's default buffer.
        start_capture() {{
          tcpdump -Z root -i lo -B 65536 -U -w "$@" 2>/srv/tcpdump.log &
          capture=$!; await grep -q listening /srv/tcpdump.log
        }}
        stop_capture() {{
          sleep 2.5  # The kernel hands packets over once a second.
          kill $capture; wait $capture || true
          cat /srv/tcpdump.log >&2; grep -q '^0 packets dropped by kernel' /srv/tcpdump.log
        }}
    """
    with tempfile.TemporaryDirectory(prefix="slurmpack-cluster-") as scratch:
        program, output = Path(scratch, "script"), Path(scratch, "output")
        program.write_text(preamble + script)
        Path(scratch, "scenario").write_text(scenario)
        settings = {"EXTRA_CONF": extra_conf, "SCENARIO": f"{scratch}/scenario"}
        settings["SECONDS_ALLOWED"] = os.environ.get("SECONDS_ALLOWED", "900")
        finished = subprocess.run(
            [FIXTURES / "tools" / "record-cluster", PREFIX, scratch],
            env={**os.environ, "RUN": f"bash {program} >{output}", **settings},
            cwd=REPOSITORY,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        printed = output.read_text() if output.exists() else ""
    assert finished.returncode == 0, f"status {finished.returncode}\n{printed}\n{finished.stdout}"
    return printed
