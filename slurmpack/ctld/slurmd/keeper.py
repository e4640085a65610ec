"""Runs a command under a shell that in the end kills every process that came of it.

slurmstepd detaches itself, and a job may too, so no process group holds them all. Linux gives such
orphans to the nearest ancestor that is a subreaper, which the shell is.
"""

from __future__ import annotations

import ctypes
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from typing import IO

_PR_SET_CHILD_SUBREAPER = 36
_SCRIPT = r"""
kill_children() {
    read -r own _ </proc/self/stat
    found=
    for file in /proc/[0-9]*/stat; do
        read -r line <"$file" || continue
        pid=${line%% *}
        set -- ${line##*) }
        if [ "$2" = $$ ] && [ "$pid" != "$own" ]; then kill -KILL "$pid"; found=yes; fi
    done 2>/dev/null
    [ "$found" ]
}
# Standard input also ends when the test's process dies.
exec 3<&0
{ read -r _ <&3; while :; do kill_children; sleep 0.05; done; } &
"$@" </dev/null 3<&-
status=$?
while kill_children; do sleep 0.01; done
exit $status
"""


def start_kept(
    command: list[str], output: IO[bytes], environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    """The result ends, with the command's status, once all the processes have."""
    prctl = ctypes.CDLL(None).prctl
    return subprocess.Popen(
        ["/bin/sh", "-c", _SCRIPT, "keeper", *command],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        env=environment,
        start_new_session=True,
        preexec_fn=lambda: prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
    )


def stop_kept(keeper: subprocess.Popen[bytes], timeout: float) -> None:
    assert keeper.stdin
    with keeper.stdin, suppress(BrokenPipeError):
        # Closing is not enough, since a fork of this process may hold the pipe open.
        keeper.stdin.write(b"\n")
    keeper.wait(timeout)
