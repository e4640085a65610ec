import os
import socket
from types import SimpleNamespace

import pytest

import slurmpack
from slurmpack import RELEASES, EncodeError, LimitError, TruncatedError
from slurmpack.stepd import (
    StepdError,
    StepdTimeoutError,
    merge_usage,
    new_usage,
    read_usage,
    usage_from_rusage,
    with_usage,
    write_usage,
)
from slurmpack.testing import build_usage
from slurmpack.wire import NO_VAL, NO_VAL64
from tests.recordings import capture, capture_names
from tests.stepd import by_hand
from tests.stepd.by_hand import ints

each_release = pytest.mark.parametrize("release", RELEASES)
MIB = 1 << 20


@pytest.fixture
def pipe():
    reader, writer = os.pipe()
    with open(reader, "rb", 0) as source, open(writer, "wb", 0) as sink:
        yield source, sink


@each_release
@pytest.mark.parametrize(("byte_order", "order"), [("little", "<"), ("big", ">")])
def test_a_pipe_carries_a_length_and_the_record(pipe, release, byte_order, order):
    source, sink = pipe
    sent = ints(len(by_hand.usage(release)), order=order) + by_hand.usage(release)
    sink.write(sent + b"next")
    usage = read_usage(source.fileno(), release, byte_order=byte_order)
    assert (usage.cpu_seconds, source.read(4)) == (9.5, b"next")
    write_usage(sink, usage, release, byte_order=byte_order)
    assert source.read(4096) == sent


def test_no_usage_crosses_a_socket_as_none():
    left, right = socket.socketpair()
    with left, right:
        write_usage(left, None, "22.05")
        assert read_usage(right, "22.05") is None


def test_a_bad_pipe_gets_a_clear_error(pipe):
    source, sink = pipe
    with pytest.raises(StepdTimeoutError):
        read_usage(source, "22.05", timeout=0.01)
    sink.write(ints(-1))
    with pytest.raises(LimitError):
        read_usage(source, "22.05")
    with pytest.raises(StepdTimeoutError):
        write_usage(sink, new_usage("22.05", tres_ids=range(20_000)), "22.05", timeout=0.01)
    sink.close()
    with pytest.raises(TruncatedError, match="closed after"):
        read_usage(source, "22.05")
    with pytest.raises(StepdError, match="Bad file descriptor"):
        read_usage(999, "22.05")


@each_release
def test_a_record_from_an_rusage_counts_in_a_merge(release):
    usage = usage_from_rusage(SimpleNamespace(ru_utime=1.75, ru_stime=0.5), release)
    assert (usage.user_cpu_sec, usage.user_cpu_usec, usage.sys_cpu_usec) == (1, 750_000, 500_000)
    total = merge_usage(new_usage(release), usage, None, usage, release=release)
    assert (total.user_cpu_sec, total.user_cpu_usec) == (3, 500_000)
    assert (total.sys_cpu_sec, total.sys_cpu_usec) == (1, 0)


@each_release
def test_a_named_value_reads_back_in_the_same_units(release):
    empty = new_usage(release)
    usage = with_usage(empty, "mem", total=9 * MIB, max=5 * MIB, node=2, task=7)
    usage = with_usage(with_usage(usage, "fs/disk", "out", total=MIB // 2), "energy", total=40)
    memory = usage.usage("mem")
    assert (memory.total, memory.max, memory.max_node, memory.max_task) == (9 * MIB, 5 * MIB, 2, 7)
    assert (usage.disk_write_bytes, usage.energy_joules) == (MIB // 2, 40)
    assert usage.max_rss == (5 * 1024 if release < "18.08" else None)
    assert empty == new_usage(release)
    for name in ("memory", 1001):
        with pytest.raises(EncodeError, match=str(name)):
            with_usage(empty, name, total=1)


@pytest.mark.parametrize(("release", "unknown"), [("17.02", NO_VAL), ("17.11", NO_VAL64)])
def test_unknown_energy_makes_the_sum_unknown(release, unknown):
    known, lost = (with_usage(build_usage(release), "energy", total=n) for n in (5, unknown))
    assert merge_usage(known, known, release=release).energy_joules == 10
    assert merge_usage(known, lost, known, release=release).energy_joules is None


def test_up_to_17_11_a_record_with_no_sample_is_ignored_whole():
    unsampled = build_usage("17.11")
    unsampled.min_cpu = NO_VAL
    assert merge_usage(new_usage("17.11"), unsampled, release="17.11") == new_usage("17.11")


def test_from_18_08_arrays_merge_by_position():
    other = with_usage(new_usage("22.05", tres_ids=[2, 1, 1001]), "mem", total=77)
    total = merge_usage(new_usage("22.05", tres_ids=[1, 2]), other, release="22.05")
    assert (total.usage("cpu").total, total.usage("mem").total) == (77, None)


def test_records_of_different_releases_do_not_merge():
    with pytest.raises(EncodeError):
        merge_usage(new_usage("22.05"), new_usage("17.11"), release="22.05")


@pytest.mark.parametrize(
    "name",
    sorted(
        {*capture_names("slurmd.strace.gz")}
        & {*capture_names("cluster.pcap.gz")} - {"23.11-no-gather", "25.11-auth-slurm"}
    ),
)
def test_the_merged_children_agree_with_what_the_slurmstepd_passed_on(name):
    """Its total also holds its own task, which used the least CPU and memory."""
    trace = slurmpack.read(capture(name) / "slurmd.strace.gz")
    completions = [r for r in trace if r.type == "REQUEST_STEP_COMPLETION"][:7]
    usages = [record.body.jobacct for record in completions]
    merged = merge_usage(*usages, release=name[:5])
    step = str(completions[0].step_id)
    stored = next(
        record.body.jobacct
        for record in slurmpack.read(capture(name) / "cluster.pcap.gz", on_damage=lambda _: None)
        if record.type == "DBD_STEP_COMPLETE" and str(record.body.step_id) == step
    )
    ours, theirs = merged.usage("mem"), stored.usage("mem")
    assert (ours.max, ours.max_node, ours.max_task) == (
        theirs.max,
        theirs.max_node,
        theirs.max_task,
    )
    assert 0.03 < stored.cpu_seconds - merged.cpu_seconds < min(u.cpu_seconds for u in usages)
    assert 0 < theirs.total - ours.total < theirs.max
