"""A program that runs a command, and in the end kills every process that came of it.

slurmstepd detaches itself, and a job may too, so no process group holds them all. Linux gives
such orphans to the nearest ancestor that is a subreaper. The end comes with the command's exit,
with SIGTERM, or with the end of standard input, which means that the test's process is gone.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_ENDING_SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGTERM}
_POLL_SECONDS = 0.05


def main(command: list[str]) -> int:
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "can't become a subreaper")
    is_over = threading.Event()
    for number in _ENDING_SIGNALS:
        signal.signal(number, lambda *_: is_over.set())
    threading.Thread(target=lambda: (os.read(0, 1), is_over.set()), daemon=True).start()
    child, status = subprocess.Popen(command, stdin=subprocess.DEVNULL), 0
    try:
        while not is_over.is_set():
            pid, wait_status = os.waitpid(-1, os.WNOHANG)
            if pid == child.pid:
                status = os.waitstatus_to_exitcode(wait_status)
                break
            if not pid:
                time.sleep(_POLL_SECONDS)
    finally:
        _kill_descendants()
    return status if status >= 0 else 128 - status


def _kill_descendants() -> None:
    """Only children are signalled, since a child's pid can't be reused until it is waited for."""
    while children := _children():
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        for pid in children:
            os.waitpid(pid, 0)


def _children() -> list[int]:
    children = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            stat = Path("/proc", pid, "stat").read_bytes()
            if int(stat.rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(pid))
    return children


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
