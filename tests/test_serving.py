import os
import socket
import threading
import time

import pytest

from slurmpack import RELEASES, DecodeError, TruncatedError
from slurmpack.protocol import rpc
from slurmpack.rpcs import RpcReader, Sender, frame_rpc, parse_rpc
from slurmpack.serving import LOOPBACK, Server
from slurmpack.testing import build

PING = frame_rpc(build("REQUEST_PING", "24.05"), "24.05")


class Echo(Server):
    _usual_request = "REQUEST_PING"

    def __init__(self, answer):
        super().__init__(10, None)
        self._answer = answer

    def start(self):
        bound = self._bind_loopback(0)
        self.address = (LOOPBACK, bound.getsockname()[1])
        self._listen(bound, self._converse)
        return self

    def _converse(self, client):
        if request := client.receive(RpcReader(), is_due=True):
            with client.turn():
                fault, reply = self._next_fault(request.payload.type), self._answer()
                self._report(request.payload.decode())
            client.send(reply, fault)


def test_closing_waits_for_no_answer_and_drops_the_requests_in_line():
    begun, may_end = threading.Event(), threading.Event()

    def slow():
        begun.set()
        may_end.wait(60)
        return b"late"

    server = Echo(slow).start()
    with socket.create_connection(server.address) as first:
        first.sendall(PING)
        assert begun.wait(30)
        with socket.create_connection(server.address) as second:
            second.sendall(PING)
            server.close()
        assert (first.recv(9), server.requests) == (b"", [])
    may_end.set()
    time.sleep(0.1)
    assert (len(server.requests), server.errors) == (1, [])


def test_closing_cuts_a_reply_that_is_not_being_read():
    with Echo(lambda: bytes(1 << 25)) as server, socket.create_connection(server.address) as peer:
        peer.sendall(PING)
        peer.recv(1)
        server.close()
        assert len(peer.makefile("rb").read()) < (1 << 25) - 1
    assert not server.errors


@pytest.mark.parametrize("wrong", [{"error": "ESLURM_NO_SUCH"}, {"delay": -1}, {"times": -1}])
def test_a_senseless_fault_is_refused(wrong):
    with pytest.raises(ValueError, match=r"no error|negative"):
        Echo(bytes).inject(**wrong)


@pytest.mark.parametrize("release", RELEASES)
def test_a_framed_rpc_parses_and_names_this_user(release):
    message = build("RESPONSE_SLURM_RC", release, return_code=2017)
    frame = frame_rpc(message, release)
    record = parse_rpc(frame)
    assert (record.type, record.release, record.body) == ("RESPONSE_SLURM_RC", release, message)
    assert rpc.parse(frame, 4).credential.content.uid == os.geteuid()
    reply = rpc.parse(Sender().reply(release, 8001, bytes(4)), 4)
    assert (reply.credential is None) == (release >= "23.02")


def test_only_one_whole_frame_parses():
    with pytest.raises(TruncatedError, match=f"{len(PING) - 1} of {len(PING)} bytes"):
        parse_rpc(PING[:-1])
    with pytest.raises(DecodeError, match="2 bytes follow"):
        parse_rpc(PING + b"ab")
