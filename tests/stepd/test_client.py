import asyncio
import errno
import pickle
import socket
import time
from functools import partial

import pytest

from slurmpack import RELEASES, EncodeError, LimitError, UnknownReleaseError
from slurmpack.stepd import (
    AsyncStepdClient,
    FakeStepd,
    StepdClient,
    StepdError,
    StepdRefusedError,
    StepdTimeoutError,
    find_step_sockets,
)
from slurmpack.testing import build_usage
from tests.stepd import by_hand
from tests.stepd.by_hand import ints, scripted_peer

HELLO = (4, by_hand.welcome("22.05"))
UNTIL_CLOSED = 1 << 20


class Awaited:
    """The asyncio client behind the blocking one's interface."""

    def __init__(self, *arguments, **options):
        self._client, self._loop = AsyncStepdClient(*arguments, **options), asyncio.new_event_loop()

    def __enter__(self):
        try:
            self._loop.run_until_complete(self._client.__aenter__())
        except BaseException:
            self._loop.close()
            raise
        return self

    def __exit__(self, *_):
        self._loop.run_until_complete(self._client.__aexit__())
        self._loop.close()

    def __getattr__(self, name):
        member = getattr(self._client, name)
        if not callable(member):
            return member
        return lambda *args, **options: self._loop.run_until_complete(member(*args, **options))


def hurry(stepd):
    """Only the call that is meant to time out gets little time, and not the handshake."""
    getattr(stepd, "_client", stepd).timeout = 0.3


@pytest.fixture(params=[StepdClient, Awaited], ids=["blocking", "asyncio"])
def client(request, path):
    return partial(request.param, path, byte_order="little")


@pytest.mark.parametrize("release", RELEASES)
def test_sends_what_slurm_would(client, path, release):
    transfers = by_hand.conversation(release)
    script = [len(data) if sender == "client" else data for sender, data in transfers]
    with scripted_peer(path, *script) as received, client(release) as stepd:
        usage = stepd.stat().jobacct
        usage.user_cpu_sec = 7
        stepd.complete(range_first=1, range_last=2, step_rc=256, jobacct=usage)
    assert received == b"".join(data for sender, data in transfers if sender == "client")


@pytest.mark.parametrize("release", RELEASES)
def test_learns_the_release_and_asks_everything(client, path, release):
    usage = build_usage(release, user_cpu_seconds=3)
    with FakeStepd(path, release, usage=usage, rank=2, byte_order="little") as fake:
        fake.uid, fake.pids, fake.state = 1001, [71, 72], "ending"
        with client() as stepd:
            assert stepd.release == release
            assert (stepd.uid(), stepd.node_id(), stepd.pids()) == (1001, 2, [71, 72])
            assert (stepd.state(), stepd.stat().jobacct) == ("ending", usage)
    assert fake.errors == []


def test_the_slurmstepd_decides_the_layout_after_an_upgrade(client, path):
    with FakeStepd(path, "23.11", byte_order="little") as fake, client("24.11") as stepd:
        stepd.complete(1, 1, step_id=4)
        with pytest.raises(EncodeError, match="send_to_stepmgr"):
            stepd.complete(2, 2, step_id=4, send_to_stepmgr=True)
        stepd.complete(3, 3)
    assert [(each.range_first, each.step_id) for each in fake.completions] == [(1, None), (3, None)]


def test_a_given_credential_is_used_in_place_of_munge(client, path):
    with FakeStepd(path, "17.11", byte_order="little") as fake, client("17.11", credential="mine"):
        assert fake.requests[0].credential.endswith(b"\0\0\0\5mine\0")


def test_a_refused_handshake_says_that_munge_failed(client, path, munge):
    munge.write_text("#!/bin/sh\necho no munged >&2; exit 6\n")
    with FakeStepd(path, "17.11", byte_order="little") as fake:
        with client("17.11") as stepd:
            assert stepd.release == "17.11"
        fake.inject("REQUEST_CONNECT", errno=errno.EPERM)
        with pytest.raises(StepdRefusedError, match="munge command failed: no munged"):
            client("17.11").__enter__()


def test_a_refusal_carries_rc_and_errno(client, path):
    script = (*HELLO, 4, ints(-1, errno.EPERM, 2))
    with (
        scripted_peer(path, *script),
        client() as stepd,
        pytest.raises(StepdRefusedError, match="EPERM") as refusal,
    ):
        stepd.complete(1, 1)
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert (copy.rc, copy.errno, str(copy)) == (-1, errno.EPERM, str(refusal.value))


@pytest.mark.parametrize(
    ("reply", "error", "text"),
    [
        ((UNTIL_CLOSED,), StepdTimeoutError, "timed out after 0.3 s"),
        ((ints(500), *[partial(time.sleep, 0.02), b"\0"] * 500), StepdTimeoutError, "timed out"),
        ((), StepdError, "closed without a reply"),
        ((ints(100) + b"\1\0",), StepdError, "closed after 6 bytes"),
        ((ints(2**31 - 1), UNTIL_CLOSED), LimitError, "over the limit"),
        ((ints(-5), UNTIL_CLOSED), LimitError, "over the limit"),
        ((ints(1) + b"\0" + ints(1, 99), UNTIL_CLOSED), StepdError, "unasked-for bytes"),
    ],
    ids=["stall", "drip", "close", "short", "huge", "negative", "surplus"],
)
def test_a_bad_peer_gets_a_clear_error_and_is_dropped(client, path, reply, error, text):
    with scripted_peer(path, *HELLO, 4, *reply), client() as stepd:
        if error is StepdTimeoutError:
            hurry(stepd)
        with pytest.raises(error, match=f"{path}.*{text}"):
            stepd.stat()
        with pytest.raises(StepdError, match="not connected"):
            stepd.stat()


@pytest.mark.parametrize("fault", [{"hang": True}, {"close": True}, {"short_reply": 5}])
def test_a_completion_is_never_resent(client, path, fault):
    with FakeStepd(path, byte_order="little") as fake, client() as stepd:
        fake.inject(**fault)
        if "hang" in fault:
            hurry(stepd)
        with pytest.raises(StepdError, match="may have been counted"):
            stepd.complete(1, 1)
        fake.wait_for_completions(1)
    assert len(fake.completions) == 1


def test_a_missing_socket_and_an_unknown_release(client, path):
    with pytest.raises(StepdError, match="can't connect: No such file"):
        client().__enter__()
    with scripted_peer(path, 4, ints(60 << 8)), pytest.raises(UnknownReleaseError, match="newer"):
        client().__enter__()


def test_asyncio_tasks_share_a_client_and_cancelling_closes_it(path):
    async def main(fake):
        async with AsyncStepdClient(path) as stepd:
            await asyncio.gather(*(stepd.complete(rank, rank) for rank in range(1, 21)))
            fake.inject("REQUEST_STATE", hang=True)
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(stepd.state(), 0.1)
            with pytest.raises(StepdError, match="not connected"):
                await stepd.uid()

    with FakeStepd(path, children=20) as fake:
        asyncio.run(main(fake))
    assert fake.pending_ranks == []


def test_finds_the_step_sockets(spool):
    names = ["gpu_a_12.4294967291", "gpu_a_12.1.2", "gpu_a_9.4294967294", "sack.socket"]
    for name in names:
        with socket.socket(socket.AF_UNIX) as unused:
            unused.bind(str(spool / name))
    (spool / "gpu_a_13.0").touch()
    found = find_step_sockets(spool)
    assert [str(each.step_id) for each in found] == ["9.batch", "12.1+2", "12.batch"]
    assert (found[0].node, found[0].path) == ("gpu_a", spool / names[2])
    assert find_step_sockets(spool, job_id=9) == found[:1]
    with pytest.raises(StepdError, match="can't be listed"):
        find_step_sockets(spool / "missing")
