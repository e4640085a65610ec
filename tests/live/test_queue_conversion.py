"""`spool convert`, judged by Slurm 22.05's own library."""

import dataclasses
import io
import json
import subprocess
import sys

import pytest

import slurmpack
from slurmpack.protocol.queue import version_payload
from slurmpack.wire.releases import as_release
from tests.queues import QUEUED_TYPES, frame, frame_of, frames_of, real_frames
from tests.recordings import REPOSITORY, vectors

pytestmark = pytest.mark.live


def converted_by_slurm(release, payloads):
    request = [as_release(release).protocol_version, [payload.hex() for payload in payloads]]
    command = [sys.executable, "-m", "tests.live.libslurm_upgrade"]
    answer = subprocess.check_output(command, input=json.dumps(request), text=True, cwd=REPOSITORY)
    return [bytes.fromhex(payload) for payload in json.loads(answer)]


def vector_queue(release):
    """The flush goes first: its time is random, and `convert` refuses one that comes late."""
    queued = (vector for vector in vectors(release) if vector["type"] in QUEUED_TYPES)
    ordered = sorted(queued, key=lambda vector: vector["type"] != "DBD_FLUSH_JOBS")
    payloads = [bytes.fromhex(vector["hex"]) for vector in ordered]
    return [
        frame(each) for each in (version_payload(as_release(release).protocol_version), *payloads)
    ]


@pytest.mark.parametrize("release", ["20.11", "21.08"])
@pytest.mark.parametrize("queue", [real_frames, vector_queue])
def test_the_bytes_are_those_of_slurms_own_conversion(cli, tmp_path, queue, release):
    frames = queue(release)
    (tmp_path / "in").write_bytes(b"".join(frames))
    flags = ["--allow-loss"] if queue is vector_queue else []
    arguments = tmp_path / "in", "-o", tmp_path / "out", "--to-release", "22.05", *flags
    assert cli("spool", "convert", *arguments).status == 0

    version, *ours = frames_of((tmp_path / "out").read_bytes())
    assert version == real_frames("22.05")[0]
    theirs = converted_by_slurm(release, [whole[4:-4] for whole in frames[1:]])
    before, after = slurmpack.read(io.BytesIO(b"".join(frames))), slurmpack.read(tmp_path / "out")
    for whole, expected, original, record in zip(ours, theirs, before, after, strict=True):
        if record.type in ("DBD_STEP_START", "DBD_JOB_START"):
            # The library makes it anew from slurmctld's node table, which it lacks here.
            assert record.body.node_inx == original.body.node_inx
            whole = frame_of(record.type, dataclasses.replace(record.body, node_inx=None), "22.05")
        assert whole == frame(expected)
