"""Run inside a cluster whose slurmctld has stopped: starts it on each damaged copy of its folder.

Prints a JSON line for each, with the findings of `check` and what slurmctld then did.
"""

import argparse
import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

from slurmpack.reports.checks.findings import Finding
from slurmpack.reports.checks.running import check
from slurmpack.sources.filters import Filters
from slurmpack.sources.record import Options

STATE, WHOLE, LOG = Path("/srv/state"), Path("/srv/whole"), Path("/srv/start.log")
DAMAGES = {
    "whole": lambda data: data,
    "cut": lambda data: data[: len(data) * 3 // 5],
    "zeroed": lambda data: bytes(len(data)),
    "emptied": lambda data: b"",
    "missing": None,
}
LISTINGS = {
    "job_state": "squeue -h -t pending -o %i",
    "node_state": "sinfo -h -N -R -o %N",
    "resv_state": "sinfo -h -T",
    "trigger_state": "strigger --get --noheader",
}


def has_failed(controller):
    if controller.poll() is not None:
        return "dies"
    return "waits" if b"Retrying initial connection to slurmdbd" in LOG.read_bytes() else None


def outcome_of(controller):
    """Each outcome has a sign of its own, so a slow start is not taken for a failure."""
    deadline = time.monotonic() + 120
    while not (failure := has_failed(controller)):
        assert time.monotonic() < deadline, f"slurmctld hangs:\n{LOG.read_text(errors='replace')}"
        time.sleep(0.02)
        try:
            socket.create_connection(("127.0.0.1", 6817)).close()
        except OSError:
            continue
        # The port is open before the state is loaded, and a client waits long for a dead daemon.
        with subprocess.Popen(["scontrol", "ping"], stdout=subprocess.PIPE) as ping:
            while ping.poll() is None and not has_failed(controller):
                time.sleep(0.02)
            ping.kill()
            if b"is UP" in ping.stdout.read():
                return "starts"
    return failure


def start(options):
    with LOG.open("w") as log:
        command = ["slurmctld", "-D", *options]
        controller = subprocess.Popen(command, stdout=log, stderr=log, cwd="/srv")
    outcome, rows = outcome_of(controller), None
    if outcome == "starts":
        rows = {name: len(subprocess.getoutput(c).splitlines()) for name, c in LISTINGS.items()}
        outcome = has_failed(controller) or outcome
    controller.kill()
    controller.wait()
    fatal = [line for line in LOG.read_text(errors="replace").splitlines() if "fatal" in line]
    return {"outcome": outcome, "rows": rows, "fatal": fatal}


def trial(name, damage, options):
    shutil.rmtree(STATE)
    shutil.copytree(WHOLE, STATE)
    (path,) = STATE.glob(name)
    if DAMAGES[damage]:
        path.write_bytes(DAMAGES[damage](path.read_bytes()))
    else:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    found = check([STATE], Options(), Filters(), None)
    findings = [item.as_json() for item in found if isinstance(item, Finding)]
    return {"file": name, "damage": damage, "findings": findings, **start(options)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("-i", dest="options", action="append_const", const="-i", default=[])
    parser.add_argument("group")
    parser.add_argument("damages")
    parser.add_argument("names", nargs="+")
    given = parser.parse_args()
    for damage in given.damages.split(","):
        for name in given.names:
            print(json.dumps([given.group, trial(name, damage, given.options)]), flush=True)
