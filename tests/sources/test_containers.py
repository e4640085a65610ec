"""Files as people bring them: compressed, renamed, in folders and tarballs, among others."""

import bz2
import gzip
import io
import lzma
import tarfile

import pytest
import zstandard

from tests.recordings import CASES, capture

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
        assert cli("decode", path) == (*clean[:2], "")
        outcome = cli("decode", path, "-v")
        assert "skipped 4 state files" in outcome.err
        assert "skipped 1 unrelated file" in outcome.err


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


@pytest.fixture
def folder(tmp_path, queue):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "dbd.messages").write_bytes(queue)
    return tmp_path / "folder"


@pytest.fixture(scope="module")
def steps():
    return next((capture("22.05") / "archive").glob("*_step_table_*"))


@pytest.mark.parametrize("target", ["unmounted/steps", "link"])
def test_a_link_that_leads_nowhere_is_reported(cli, folder, clean, target):
    (folder / "link").symlink_to(target)
    outcome = cli("decode", folder)
    assert outcome[:2] == (2, clean.out)
    assert f"link: a link to {target}: " in outcome.err


def test_a_link_to_another_folder_is_noted(cli, folder, clean):
    (folder / "older").symlink_to(capture("22.05"))
    outcome = cli("decode", folder)
    assert outcome[:2] == (0, clean.out)
    assert "older: a link to a folder, which is not followed" in outcome.err


@pytest.mark.parametrize(
    ("name", "zeroed", "reason"),
    [
        ("{}", 32, "named like an archive"),
        ("{}.1.gz", 1 << 20, "named like an archive"),
        ("{}", None, "named like an archive, but empty"),
        ("renamed", 32, "shaped like an archive"),
        ("renamed", 4096, "shaped like an archive"),
        ("dbd.messages.old", 1 << 20, "named like a queue"),
    ],
)
def test_our_file_with_no_start_is_not_unrelated(cli, folder, clean, steps, name, zeroed, reason):
    name = name.format(steps.name)
    content = bytes(zeroed) + steps.read_bytes()[zeroed:] if zeroed else b""
    (folder / name).write_bytes(content)
    packed = tarball({path.name: path.read_bytes() for path in folder.iterdir()})
    for outcome in (cli("decode", folder), cli("decode", "-", stdin=packed)):
        assert outcome[:2] == (2, clean.out)
        assert f"{name}: {reason}" in outcome.err


def test_a_capture_with_no_header_is_not_unrelated(cli, folder):
    (folder / "x").write_bytes(bytes(24) + (CASES / "federation-midstream.pcap").read_bytes()[24:])
    outcome = cli("decode", folder)
    assert outcome.status == 2
    assert "x: shaped like a packet capture" in outcome.err


def test_files_that_only_accompany_ours_are_unrelated(cli, folder, clean, steps):
    for name in (f"{steps.name}.md5", f"._{steps.name}", "dbd.messages.left-out.jsonl"):
        (folder / name).write_bytes(b"something else\n")
    outcome = cli("decode", folder)
    assert outcome[:2] == (0, clean.out)
    assert "skipped 3 unrelated files" in outcome.err


def tar_header(name, **facts):
    entry = tarfile.TarInfo(name)
    for fact, value in facts.items():
        setattr(entry, fact, value)
    return entry.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize(("target", "status"), [("../kept", 0), ("/elsewhere/kept", 2)])
def test_a_packed_link_needs_its_file(cli, queue, clean, target, status):
    link = tar_header("state/dbd.messages", type=tarfile.SYMTYPE, linkname=target)
    outcome = cli("decode", "-", stdin=link + tarball({"kept": queue}))
    assert outcome[:2] == (status, clean.out)
    assert ("is not in the tarball" in outcome.err) == bool(status)


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (tarfile.GNUTYPE_LONGNAME, "header is longer than"),
        (tarfile.XHDTYPE, "header is longer than"),
        (tarfile.REGTYPE, "cut off"),
    ],
)
def test_a_tar_headers_length_is_not_believed(cli, queue, clean, kind, reason):
    first = tar_header("a", size=len(queue)) + queue + bytes(-len(queue) % 512)
    second = tar_header("b", type=kind, size=1 << 60) + b"x" * (1 << 20)
    outcome = cli("decode", "-", stdin=first + second)
    assert outcome[:2] == (1, clean.out)
    assert reason in outcome.err
