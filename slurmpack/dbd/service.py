"""From a request to its reply, with no socket."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from slurmpack.dbd.controllers import SEND_EVERYTHING, Controllers, is_for_keeping
from slurmpack.dbd.database import Database
from slurmpack.dbd.errors import Refusal
from slurmpack.dbd.records import OLDEST_PEER, filled
from slurmpack.errors import OutputError, SlurmpackError
from slurmpack.messages.catalog import codec_for
from slurmpack.messages.dbd.connection import DbdGotMultJobStart, PersistRc
from slurmpack.protocol import batches, payloads
from slurmpack.protocol.dbd import Handshake, return_code
from slurmpack.protocol.frames import LENGTH_BYTES
from slurmpack.protocol.payloads import Payload, number_for, payload_of
from slurmpack.wire import nodes
from slurmpack.wire.releases import RELEASES, Release

Reply = Payload | IO[bytes]
"""A listing can take hundreds of megabytes, and so is a temporary file that holds its frame."""
_LISTING_HEAD = struct.Struct(">IHI")
"""The frame's length, the type, and the number of records."""
_RECORDS_AT_ONCE, _BYTES_IN_MEMORY = 256, 1 << 20
_LARGEST_ANSWER = 1 << 30
"""Slurm's commands take no larger message."""


@dataclass
class Peer:
    release: Release
    cluster: str | None
    is_controller: bool = False
    lacked_size: bool = False
    """Whether it asked for a cluster's utilization, and got none."""
    asked_for_shares: bool = False
    """Whether it asked for the usage of associations or wckeys."""
    check_presence: Callable[[], object] = bool
    """Raises ConnectionError if the client no longer waits for its answer."""


def peer_of(handshake: Handshake) -> Peer:
    release = handshake.common_release()
    if handshake.payload.type.endswith("_TLS"):
        raise Refusal("ESLURM_NOT_SUPPORTED", "slurmpack does not serve TLS")
    if release is None or release < OLDEST_PEER:
        comment = f"this server speaks {OLDEST_PEER} to {RELEASES[-1]}"
        raise Refusal("SLURM_PROTOCOL_VERSION_ERROR", comment)
    return Peer(release, handshake.body.cluster_name)


@dataclass
class Service:
    database: Database
    controllers: Controllers | None
    """None unless the server is a test cluster's."""

    def reply(self, peer: Peer, request: Payload, body: Any) -> Reply:
        """For anything but a batch. Raises Refusal."""
        # Not at the top: it declares every list, and many tests of a FakeSlurm ask for none.
        from slurmpack.dbd.answers import QUESTIONS, Answers

        try:
            if request.type in QUESTIONS:
                answer, listing = QUESTIONS[request.type]
                records = listing(Answers(self.database, peer), body.cond or _any(request))
                return self._listing(peer, answer, records)
            return payload_of(self._answer(peer, request, body), peer.release)
        except OutputError as error:
            raise Refusal("ESLURM_DB_CONNECTION", str(error)) from error
        except SlurmpackError as error:
            peer.check_presence()  # Closing the server interrupts the database.
            raise Refusal("SLURM_ERROR", str(error)) from error

    def _listing(self, peer: Peer, answer: str, records: Iterator[Any]) -> IO[bytes]:
        codec, count = codec_for(answer, peer.release), 0
        with ExitStack() as unfinished:
            frame = unfinished.enter_context(SpooledTemporaryFile(_BYTES_IN_MEMORY))
            frame.write(bytes(_LISTING_HEAD.size))
            while some := list(islice(records, _RECORDS_AT_ONCE)):
                if count:
                    peer.check_presence()
                piece = codec.encode(codec.cls(my_list=some, return_code=0))
                frame.write(piece[batches.COUNT_BYTES : -batches.CODE_BYTES])
                count += len(some)
                if frame.tell() > _LARGEST_ANSWER:
                    raise Refusal(
                        "ESLURM_RESULT_TOO_LARGE", "the answer is too large: ask for less"
                    )
            frame.write(bytes(batches.CODE_BYTES))
            size, number = frame.tell() - LENGTH_BYTES, number_for(answer, peer.release)
            frame.seek(0)
            frame.write(_LISTING_HEAD.pack(size, number, count))
            frame.seek(0)
            unfinished.pop_all()
        return frame

    def _answer(self, peer: Peer, request: Payload, body: Any) -> Any:
        name, release = request.type, peer.release
        if self.controllers and (is_for_keeping(request) or name == "DBD_ADD_TRES"):
            return self.controllers.take(peer.cluster, request, body)
        if name != "DBD_FINI":
            comment = f"slurmpack does not serve {name}: it answers from files, and changes none"
            raise Refusal("ESLURM_NOT_SUPPORTED", comment)
        return return_code(release, request.number)


def payload_in(reply: Reply, release: Release) -> Payload:
    if isinstance(reply, Payload):
        return reply
    with reply:
        return payloads.parse(reply.read()[LENGTH_BYTES:], release)


def refusal_of(request: Payload, code: int, comment: str | None) -> Payload:
    return payload_of(return_code(request.release, request.number, code, comment), request.release)


def batch_reply(batch: Payload, replies: Iterator[Payload]) -> Payload:
    """As in slurmdbd, the replies stop at the first failure, and so does the work."""
    taken, failure = [], None
    for reply in replies:
        taken.append(reply)
        if isinstance(body := reply.decode(), PersistRc) and body.rc not in (0, SEND_EVERYTHING):
            failure = body
            break
    if batch.number not in batches.BARE_ITEM_TYPES:
        return payload_of(batches.batch_of(taken, batch.release, is_answer=True), batch.release)
    if failure:
        return refusal_of(batch, failure.rc, failure.comment)
    granted = DbdGotMultJobStart(my_list=[each.decode() for each in taken], return_code=0)
    return payload_of(granted, batch.release)


def _any(request: Payload) -> Any:
    """The condition that a question with none stands for."""
    layout = codec_for(request.type, request.release).layout.fields[0].node
    cls = next(node.cls for node in nodes.walk(layout) if isinstance(node, nodes.Struct))
    return filled(cls, request.release, {})
