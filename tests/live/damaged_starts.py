"""Run inside a cluster whose slurmctld has stopped: starts it on each damaged copy of its folder.

Prints a JSON line for each, with the findings of `check` and what slurmctld then did.
"""

import json
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

from slurmpack.reports.checks.findings import Finding
from slurmpack.reports.checks.running import check
from slurmpack.sources.filters import Filters
from slurmpack.sources.record import Options

STATE, WHOLE = Path("/srv/state"), Path("/srv/whole")
DAMAGES = {
    "whole": lambda data: data,
    "cut": lambda data: data[: len(data) * 3 // 5],
    "zeroed": lambda data: bytes(len(data)),
    "half-zeroed": lambda data: data[: len(data) * 3 // 5].ljust(len(data), b"\0"),
    "emptied": lambda data: b"",
    "missing": None,
}
LISTINGS = {
    "job_state": "squeue -h -t pending -o %i",
    "node_state": "sinfo -h -N -R -o %N",
    "resv_state": "sinfo -h -T",
    "trigger_state": "strigger --get --noheader",
}


def answers(controller):
    deadline = time.monotonic() + 20
    while controller.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection(("127.0.0.1", 6817)).close()
        except OSError:
            time.sleep(0.02)
            continue
        # The port is open before the state is loaded, and a client waits long for a dead daemon.
        with subprocess.Popen(["scontrol", "ping"], stdout=subprocess.PIPE) as ping:
            while ping.poll() is None and controller.poll() is None:
                time.sleep(0.02)
            ping.kill()
            if b"is UP" in ping.stdout.read():
                return True
    return False


def start():
    with open("/srv/start.log", "w+") as log:
        controller = subprocess.Popen(["slurmctld", "-D"], stdout=log, stderr=log, cwd="/srv")
        rows = None
        if answers(controller):
            rows = {name: len(subprocess.getoutput(c).splitlines()) for name, c in LISTINGS.items()}
        status = controller.poll()
        controller.kill()
        controller.wait()
        log.seek(0)
        fatal = [line.strip() for line in log if "fatal" in line]
    return {"starts": rows is not None and status is None, "rows": rows, "fatal": fatal}


def trial(name, damage):
    shutil.rmtree(STATE)
    shutil.copytree(WHOLE, STATE)
    (path,) = STATE.glob(name)
    if DAMAGES[damage]:
        path.write_bytes(DAMAGES[damage](path.read_bytes()))
    else:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    found = check([STATE], Options(), Filters(), None)
    findings = [item.as_json() for item in found if isinstance(item, Finding)]
    return {"file": name, "damage": damage, "findings": findings, **start()}


if __name__ == "__main__":
    for damage in sys.argv[1].split(","):
        for name in sys.argv[2:]:
            print(json.dumps(trial(name, damage)), flush=True)
