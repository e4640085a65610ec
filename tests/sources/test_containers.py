"""Files as people bring them: compressed, renamed, in folders and tarballs, among others."""

import bz2
import gzip
import io
import lzma
import tarfile

import pytest
import zstandard

from tests.recordings import capture

COMPRESSORS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstandard.compress,
}
JOB_STATE = b"\0\0\0\x11PROTOCOL_VERSION\0\x26\0" + bytes(40)
ASSOC_USAGE = b"\x26\0" + (1798169095).to_bytes(8, "big") + b"\0\0\0\1" + bytes(40)


@pytest.fixture(scope="module")
def queue():
    return (capture("22.05") / "dbd.messages").read_bytes()


@pytest.fixture
def clean(cli, queue):
    outcome = cli("decode", "-", stdin=queue)
    assert (outcome.status, outcome.err) == (0, "")
    assert outcome.out.count("\n") > 40
    return outcome


def tarball(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_compression_is_found_by_content(cli, tmp_path, queue, clean, compress):
    path = tmp_path / "a name with spaces.pcap"
    two_streams = compress(queue[:5000]) + compress(queue[5000:])
    for content in (compress(queue), gzip.compress(compress(queue)), two_streams):
        path.write_bytes(content)
        assert cli("decode", path) == clean


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
@pytest.mark.parametrize("spoil", [lambda d: d[:-20], lambda d: d[:8] + b"\xff" * 30 + d[38:]])
def test_a_spoilt_later_stream_is_damage_and_the_earlier_is_read(
    cli, queue, clean, compress, spoil
):
    outcome = cli("decode", "-", stdin=compress(queue[:9000]) + spoil(compress(queue[9000:])))
    assert outcome.status == 1
    assert outcome.out.splitlines()[:20] == clean.out.splitlines()[:20]
    assert " data is " in outcome.err


def test_a_state_folder_gives_its_queue_and_counts_the_rest(cli, tmp_path, queue, clean):
    members = {
        "dbd.messages": queue,
        "job_state": JOB_STATE,
        "assoc_usage": ASSOC_USAGE,
        "clustername": b"lab",
        "hash.3/job.13/script": b"#!/bin/sh\nsleep 1\n",
        "slurmctld.pid": b"12345\n",
    }
    for name, content in members.items():
        (tmp_path / "state" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "state" / name).write_bytes(content)
    (tmp_path / "state" / "loop").symlink_to(tmp_path / "state")
    (tmp_path / "state.tgz").write_bytes(gzip.compress(tarball(members)))
    for path in (tmp_path / "state", tmp_path / "state.tgz"):
        outcome = cli("decode", path)
        assert outcome[:2] == clean[:2]
        assert "skipped 5 unrelated files" in outcome.err


@pytest.mark.parametrize("content", [JOB_STATE, ASSOC_USAGE])
def test_slurms_other_state_files_are_not_ours(cli, content):
    outcome = cli("decode", "-", stdin=content)
    assert outcome[:2] == (2, "")
    assert "state files" in outcome.err


def test_a_cut_off_tarball_gives_what_it_holds(cli, queue, clean):
    whole = tarball({"a": queue, "b": queue})
    second = whole.index(queue, 1024)
    for size in (second - 512, second - 100, second + 15000):
        outcome = cli("decode", "-", stdin=whole[:size])
        assert outcome.status == 1
        assert outcome.out.startswith(clean.out)
        assert "cut off" in outcome.err
    assert len(outcome.out.splitlines()) > len(clean.out.splitlines()) + 20


def test_a_damaged_tar_header_is_not_taken_for_the_end(cli, queue, clean):
    data = bytearray(tarball({"a": queue, "b": queue}))
    data[data.index(queue, 1024) - 500] ^= 1
    outcome = cli("decode", "-", stdin=bytes(data))
    assert outcome[:2] == (1, clean.out)


def test_an_unreadable_path_does_not_stop_the_others(cli, tmp_path, clean):
    outcome = cli("decode", tmp_path / "missing", tmp_path, capture("22.05") / "dbd.messages")
    assert outcome[:2] == (2, clean.out)
    assert "missing: No such file" in outcome.err
    assert "holds nothing that slurmpack reads" in outcome.err


def test_nesting_has_a_limit_that_can_be_raised(cli, monkeypatch, queue, clean):
    for _ in range(12):
        queue = gzip.compress(queue)
    outcome = cli("decode", "-", stdin=queue)
    assert outcome.status == 2
    assert "SLURMPACK_MAX_NESTING" in outcome.err
    monkeypatch.setenv("SLURMPACK_MAX_NESTING", "12")
    assert cli("decode", "-", stdin=queue) == clean


def test_a_decompression_bomb_is_refused(cli, queue, clean):
    bomb = zstandard.compress(queue) + zstandard.compress(bytes(1 << 24)) * 4096
    outcome = cli("decode", "-", stdin=bomb)
    assert outcome[:2] == (1, clean.out)
    assert "SLURMPACK_MAX_EXPANSION" in outcome.err
