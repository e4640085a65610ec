"""Signals, suspension, termination and adoption."""

import asyncio
import signal
import socket

import pytest

from slurmpack import RELEASES, EncodeError, messages
from slurmpack.stepd import (
    AsyncStepdClient,
    FakeStepd,
    StepdClient,
    StepdError,
    StepdRefusedError,
    find_step_of_pid,
)
from tests.stepd import by_hand
from tests.stepd.by_hand import connection, ints, receive


def errno_of(call, *arguments):
    with pytest.raises(StepdRefusedError) as refusal:
        call(*arguments)
    return refusal.value.errno


@pytest.mark.parametrize("release", RELEASES)
def test_a_step_is_signalled_suspended_resumed_and_terminated(path, release):
    with FakeStepd(path, release) as fake, StepdClient(path, credential="test") as stepd:
        stepd.signal(signal.SIGUSR1)
        assert errno_of(stepd.resume) == 4029
        stepd.suspend()
        assert fake.is_suspended
        assert errno_of(stepd.suspend) == errno_of(stepd.signal, signal.SIGTERM) == 4028
        stepd.resume()
        assert (fake.is_suspended, stepd.state()) == (False, "running")
        stepd.suspend()
        stepd.terminate()
        assert stepd.state() == ("cancelled" if release >= "23.11" else "ending")
        assert (fake.is_suspended, fake.signals) == (False, [signal.SIGUSR1, signal.SIGKILL])
        fake.state = "starting"
        assert errno_of(stepd.terminate) == 4027


def test_a_fatal_signal_ends_even_a_suspended_step(path):
    with FakeStepd(path), StepdClient(path) as stepd:
        stepd.suspend()
        with pytest.raises(StepdRefusedError, match=r"signal 1 .*ESLURMD_STEP_SUSPENDED"):
            stepd.signal(signal.SIGHUP)
        stepd.signal(signal.SIGKILL)
        assert stepd.state() == "cancelled"
        with pytest.raises(StepdRefusedError, match="adoption of pid 7"):
            stepd.adopt(7)


@pytest.mark.parametrize("release", ["15.08", "22.05", "26.05"])
def test_the_bytes_of_pam_slurm_adopt_adopt_a_pid(path, release):
    with FakeStepd(path, release, pids=[41], byte_order="little") as fake, connection(path) as peer:
        peer.sendall(b"".join(by_hand.greeting(release)) + ints(22, 77, 22, 77, 15))
        assert receive(peer, 24) == by_hand.welcome(release) + ints(0, 0, 2, 41, 77)
        with StepdClient(path, credential="test", byte_order="little") as stepd:
            assert (stepd.has_pid(77), stepd.has_pid(78)) == (True, False)
            assert stepd.stat().num_tasks == 1
            fake.inject("REQUEST_ADD_EXTERN_PID", errno=1)
            assert errno_of(stepd.adopt, 78) is None
    assert fake.adopted_pids == [77]


def test_the_asyncio_client_has_the_same_calls(path):
    async def control():
        async with AsyncStepdClient(path) as stepd:
            await stepd.adopt(77)
            await stepd.signal(2, flags=1)
            await stepd.suspend()
            await stepd.resume()
            await stepd.terminate()
            return await stepd.has_pid(77), await stepd.request(messages.RequestStepUid())

    with FakeStepd(path, uid=5) as fake:
        assert asyncio.run(control()) == (True, messages.ResponseStepUid(uid=5))
    assert (fake.signals, fake.requests[2].flags) == ([2, 9], 1)


def test_what_cannot_be_sent_leaves_the_connection_usable(path):
    with FakeStepd(path, "17.02"), StepdClient(path, credential="test") as stepd:
        with pytest.raises(EncodeError, match="no schema"):
            stepd.request(messages.RequestStepMemLimits())
        with pytest.raises(EncodeError, match="flags"):
            stepd.signal(15, flags=1)
        with pytest.raises(ValueError, match="not a process id"):
            stepd.adopt(0)
        assert stepd.state() == "running"


def test_a_pid_is_found_past_a_dead_socket_and_a_silent_step_is_no_denial(tmp_path):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(tmp_path / "n_1.0"))
    with (
        FakeStepd(tmp_path / "n_2.0", pids=[20]) as second,
        FakeStepd(tmp_path / "n_3.0", pids=[30]),
    ):
        assert find_step_of_pid(tmp_path, 40) is None
        second.inject("REQUEST_PID_IN_CONTAINER", close=True, times=None)
        assert find_step_of_pid(tmp_path, 30).step_id.job_id == 3
        with pytest.raises(StepdError, match=r"n_2\.0"):
            find_step_of_pid(tmp_path, 20)


def test_scontrol_needs_a_started_fake_with_a_name_of_slurms(tmp_path):
    fake = FakeStepd(tmp_path / "socket")
    with pytest.raises(StepdError, match="not started"):
        _ = fake.environment
    with fake, pytest.raises(StepdError, match="named like"):
        _ = fake.environment


def test_a_fake_of_no_stated_release_follows_an_older_client(path):
    with FakeStepd(path), StepdClient(path, "22.05") as stepd:
        assert (stepd.release, stepd.stat().num_tasks) == ("22.05", 1)
    with FakeStepd(path, "26.05"), pytest.raises(StepdRefusedError):
        StepdClient(path, "22.05").connect()
