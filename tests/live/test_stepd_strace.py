"""The real strace, with the flags that people use, on a client and a FakeStepd."""

import subprocess
import sys
import tempfile

import pytest

import slurmpack
from slurmpack.testing import build_usage

pytestmark = pytest.mark.live

PROGRAM = """
import os, socket, sys
from slurmpack.stepd import Exchange, FakeStepd, StepdClient
from slurmpack.testing import build, build_usage

path, release = sys.argv[1:]
with FakeStepd(path, release):
    for rank in (1, 2):
        with StepdClient(path, release, credential="token") as stepd:
            stepd.complete(rank, rank, 0, build_usage(release))
    with socket.socket(socket.AF_UNIX) as peer:
        peer.connect(path)
        exchange = Exchange(release, connected=True)
        hello = Exchange().send(build("REQUEST_CONNECT", release))
        peer.sendmsg([hello[:1], hello[1:]])
        peer.recv(4, socket.MSG_PEEK)
        peer.recvmsg_into([bytearray(1), bytearray(3)])
        data = exchange.send(build("REQUEST_STEP_COMPLETION", release, range_first=3))
        os.writev(peer.fileno(), [data[:9], data[9:700], data[700:]])
        os.readv(peer.fileno(), [bytearray(3), bytearray(50)])
"""


def trace(folder, flags):
    with tempfile.TemporaryDirectory(dir="/tmp") as spool, open(folder / "stderr", "w") as errors:
        calls = "trace=%network,read,write,readv,writev,close"
        command = [sys.executable, "-c", PROGRAM, f"{spool}/n1_12.0", "24.05"]
        subprocess.run(
            ["strace", "-e", calls, *flags.split(), *command], cwd=folder, stderr=errors, check=True
        )


@pytest.mark.parametrize(
    "flags",
    [
        "-s 4096",
        "-f -s 4096",
        "-f -t -T -x -y -s 4096",
        "-f -r -i -n -Y -s 4096 -o log",
        "-f -ttt -r -xx -y -s 4096 -o log",
        "-ff -ttt -yy -s 4096 -o log",
        "-ff -s 4096 -o log",
        "-f -e read=3,4,5,6,7,8,9 -e write=all -o log",
    ],
)
def test_each_completion_is_found_once(tmp_path, flags):
    trace(tmp_path, flags)
    found = [r for r in slurmpack.read(tmp_path) if r.type == "REQUEST_STEP_COMPLETION"]
    assert [(r.body.range_first, str(r.step_id), r.rc) for r in found] == [
        (rank, "12.0", 0) for rank in (1, 2, 3)
    ]
    assert all(record.body.jobacct == build_usage("24.05") for record in found)


def test_the_default_string_length_is_explained(cli, tmp_path):
    trace(tmp_path, "-f -o log")
    status, out, err = cli("decode", tmp_path / "log")
    assert (status, "REQUEST_STEP_COMPLETION" in out) == (1, False)
    assert "3 REQUEST_STEP_COMPLETION; trace again with: strace -f" in err
