import errno
import socket
import stat
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slurmpack import RELEASES, EncodeError, UnknownTypeError, testing
from slurmpack.stepd import (
    FakeStepd,
    StepdClient,
    StepdError,
    StepdRefusedError,
    StepdTimeoutError,
    new_usage,
    with_usage,
)
from slurmpack.stepd.ranks import RankSet
from slurmpack.testing import build_usage
from tests.stepd import by_hand
from tests.stepd.by_hand import connection, ints, receive

each_release = pytest.mark.parametrize("release", RELEASES)


@each_release
def test_answers_bytes_packed_by_hand(path, release):
    with FakeStepd(path, release, byte_order="little") as fake, connection(path) as peer:
        peer.sendall(b"".join([*by_hand.greeting(release), *by_hand.completion(release), ints(5)]))
        assert receive(peer, 16) == by_hand.welcome(release) + ints(0, 0, 2)
    assert [(c.range_first, c.range_last, c.step_rc) for c in fake.completions] == [(1, 2, 256)]
    assert fake.merged_usage.cpu_seconds == 9.5


@pytest.mark.parametrize(
    ("release", "client", "is_welcome"),
    [
        ("18.08", "19.05", False),
        ("20.02", "18.08", True),
        ("20.11", "18.08", False),
        ("22.05", "20.02", False),
        ("22.05", "20.11", True),
        ("22.05", "26.05", True),
    ],
)
def test_takes_the_handshakes_of_its_release(path, release, client, is_welcome):
    with FakeStepd(path, release, byte_order="little"), connection(path) as peer:
        peer.sendall(b"".join(by_hand.greeting(client)))
        assert receive(peer, 4) == (by_hand.welcome(release) if is_welcome else ints(-1))


@each_release
def test_keeps_the_larger_rc_merges_usage_and_from_20_11_drops_repeats(path, release):
    small = build_usage(release, user_cpu_seconds=1, memory_bytes=1 << 20, node=3)
    large = build_usage(release, user_cpu_seconds=2, memory_bytes=9 << 20, node=5)
    with FakeStepd(path, release, rank=2, children=4) as fake, StepdClient(path) as stepd:
        stepd.complete(3, 4, 512, small)
        stepd.complete(5, 5, 256, large)
        assert (fake.step_rc, fake.pending_ranks) == (512, [6])
        stepd.complete(4, 6, 768, small)
    is_dropped = release >= "20.11"
    assert len(fake.completions) == 3
    assert (fake.step_rc, fake.pending_ranks) == ((512, [6]) if is_dropped else (768, []))
    assert fake.merged_usage.user_cpu_seconds == (3 if is_dropped else 4)
    memory = fake.merged_usage.usage("mem")
    assert (memory.max, memory.max_node) == (9 << 20, 5)


@pytest.mark.parametrize(("first", "last"), [(2, 3), (6, 7), (5, 4)])
def test_refuses_ranks_that_are_not_its_children(path, first, last):
    with (
        FakeStepd(path, rank=2, children=4) as fake,
        StepdClient(path) as stepd,
        pytest.raises(StepdRefusedError, match="EINVAL"),
    ):
        stepd.complete(first, last, 1)
    assert (fake.step_rc, fake.pending_ranks) == (0, [3, 4, 5, 6])


def test_a_late_child_times_out_but_the_step_manager_still_listens(path):
    with FakeStepd(path, "24.05") as fake, StepdClient(path) as stepd:
        fake.waits_for_children = False
        with pytest.raises(StepdRefusedError, match="ETIMEDOUT"):
            stepd.complete(1, 1, 9)
        stepd.complete(0, 7, 9, step_id=3, send_to_stepmgr=True)
    assert [(c.step_id, c.send_to_stepmgr) for c in fake.completions] == [(5, False), (3, True)]
    assert fake.step_rc == 0


def test_scripted_faults_come_in_order_and_then_stop(path):
    with FakeStepd(path) as fake, StepdClient(path) as stepd:
        fake.inject(errno=errno.EAGAIN, times=2)
        fake.inject(delay=0.2)
        for _ in range(2):
            with pytest.raises(StepdRefusedError, match="EAGAIN"):
                stepd.complete(1, 1, 7)
        start = time.monotonic()
        stepd.complete(1, 1, 1)
        assert time.monotonic() - start >= 0.2
        assert (fake.step_rc, len(fake.wait_for_completions(3))) == (1, 3)
        with pytest.raises(StepdTimeoutError, match="3 of 4"):
            fake.wait_for_completions(4, timeout=0.01)


def test_wrong_arguments_are_refused_at_once(path):
    with pytest.raises(UnknownTypeError):
        FakeStepd(path).inject("stat")
    with pytest.raises(ValueError, match="how many ranks"):
        FakeStepd(path, children=[1, 2])
    with pytest.raises(ValueError, match="no errno"):
        FakeStepd(path).inject("REQUEST_STEP_STAT", errno=1)
    with pytest.raises(EncodeError):
        FakeStepd(path, "17.11", usage=build_usage("22.05"))


def test_serves_many_at_once_while_one_hangs(path):
    def report(rank):
        with StepdClient(path) as stepd:
            stepd.complete(rank, rank, rank, build_usage("22.05", user_cpu_seconds=1))

    with FakeStepd(path, "22.05", children=100) as fake, connection(path):
        with ThreadPoolExecutor(25) as pool:
            list(pool.map(report, range(1, 101)))
        assert (fake.pending_ranks, fake.step_rc) == ([], 100)
        assert fake.merged_usage.user_cpu_seconds == 100


@pytest.mark.parametrize(
    ("data", "leaves", "complaint"),
    [
        (ints(18, 1), False, "stalled for 0.3 s"),
        (ints(18, 1), True, "cut off"),
        (ints(18, 1, 1, 0, 2**31 - 1), False, "over the limit"),
        (ints(18, 1, 1, 0, 1) + b"\7", False, "presence flag"),
        (ints(77), False, "no request has the code 77"),
        (ints(7), False, "does not imitate REQUEST_ATTACH"),
    ],
)
def test_drops_a_bad_client_and_goes_on(path, data, leaves, complaint):
    timeout = 0.3 if "stalled" in complaint else 10
    with FakeStepd(path, "22.05", timeout=timeout, byte_order="little") as fake:
        with connection(path) as peer:
            peer.sendall(ints(9728) + data)
            if leaves:
                peer.shutdown(socket.SHUT_WR)
            assert receive(peer, 100) == ints(9728)
        assert complaint in str(fake.errors[0])
        fake.timeout = 10
        with StepdClient(path, byte_order="little") as stepd:
            stepd.complete(1, 1)
    assert len(fake.completions) == 1


def test_the_socket_is_private_and_removed_even_during_a_delay(path):
    with FakeStepd(path) as fake, StepdClient(path) as stepd:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        fake.inject(delay=3600)
        stepd.timeout = 0.3
        with pytest.raises(StepdTimeoutError):
            stepd.complete(1, 1)
    assert not path.exists()


def test_the_socket_is_removed_when_python_exits(path):
    program = f"import slurmpack.stepd as s; s.FakeStepd({str(path)!r}).start(); print('up')"
    assert subprocess.check_output([sys.executable, "-c", program], timeout=60) == b"up\n"
    assert not path.exists()


def test_replaces_a_dead_socket_and_nothing_else(path, spool):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with FakeStepd(path, "22.05"):
        with pytest.raises(StepdError, match="another process is serving"):
            FakeStepd(path).start()
        with StepdClient(path) as stepd:
            assert stepd.release == "22.05"
    (spool / "file").write_text("precious")
    with pytest.raises(StepdError, match="not a socket"):
        FakeStepd(spool / "file").start()
    assert (spool / "file").read_text() == "precious"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_path_longer_than_a_socket_address_works(spool):
    (folder := spool / ("deep" * 40)).mkdir()
    with FakeStepd(folder / "s", "22.05"), StepdClient(folder / "s") as stepd:
        assert stepd.release == "22.05"


def test_no_time_limit_and_no_step_for_the_step_manager(path):
    with FakeStepd(path, "24.05", timeout=None) as fake, StepdClient(path) as stepd:
        with pytest.raises(EncodeError, match="needs step_id"):
            stepd.complete(1, 1, send_to_stepmgr=True)
        stepd.complete(1, 1, 256)
    assert [completion.step_rc for completion in fake.completions] == [256]


@pytest.mark.parametrize(
    ("release", "limits"),
    [("16.05", "<II"), ("22.05", "<QQ"), ("25.11", "<QQ"), ("26.05", "<Q")],
)
def test_answers_for_memory_limits_and_tasks(path, release, limits):
    fake = testing.FakeStepd(path, release, pids=[41, 42], rank=1, byte_order="little")
    fake.job_mem_limit, fake.step_mem_limit = 4096, 1024
    memory = struct.pack(limits, *(4096, 1024)[: len(limits) - 1])
    tasks = ints(2) + b"".join(ints(n, 2 + n, 41 + n) + b"\0" + ints(-1) for n in (0, 1))
    with fake, connection(path) as peer:
        peer.sendall(b"".join([*by_hand.greeting(release), ints(19, 14)]))
        expected = by_hand.welcome(release) + memory + tasks
        assert receive(peer, len(expected)) == expected
    assert not fake.errors


def test_answers_what_the_newest_slurmd_asks(path):
    fake = FakeStepd(path, "26.05", usage=build_usage("26.05"), byte_order="little")
    fake.sluid, fake.step_mem_limit = 1 << 40, 1024
    with fake, connection(path) as peer:
        peer.sendall(b"".join([*by_hand.greeting("26.05"), ints(1, 30, 512, 0, 19, 31)]))
        assert receive(peer, 24)[4:] == struct.pack("<QiQ", 1 << 40, 0, 512)
        (size,) = struct.unpack("<I", receive(peer, 4))
        assert receive(peer, size)[:13] == struct.pack(">BQI", 1, 1, 500_000)
    assert fake.step_mem_limit == 512


def test_can_be_closed_from_on_event(path):
    def close_at_a_completion(event):
        if event.type == "REQUEST_STEP_COMPLETION":
            fake.close()

    fake = FakeStepd(path, "22.05", on_event=close_at_a_completion).start()
    with StepdClient(path) as idle, StepdClient(path) as stepd:
        stepd.complete(1, 1)
        for client in (stepd, idle):
            with pytest.raises(StepdError):
                client.state()
    assert (len(fake.completions), fake.errors, path.exists()) == (1, [], False)


@given(st.lists(st.builds(range, st.integers(0, 20), st.integers(0, 20))))
@settings(derandomize=True)
def test_ranks_are_kept_as_a_set_would_keep_them(completions):
    ranks, expected = RankSet(), set()
    for completion in completions:
        assert ranks.overlaps(completion) == bool(expected.intersection(completion))
        ranks.add(completion)
        expected.update(completion)
    assert {rank for rank in range(-1, 22) if rank in ranks} == expected


def test_a_sites_tres_goes_by_its_name(path):
    own = new_usage("23.02", tres_ids={1: "cpu", 2: "mem", 1002: "gres/gpumem"})
    with FakeStepd(path, "23.02", usage=own) as fake, StepdClient(path) as stepd:
        usage = new_usage("23.02", tres_ids=stepd.stat().jobacct.tres_list)
        stepd.complete(1, 1, jobacct=with_usage(usage, "gres/gpumem", total=7))
    assert fake.merged_usage.tres_usage_in_tot[2] == 7
    assert fake.merged_usage.usage("gres/gpumem").total == 7
