"""From a request to its reply, with no socket."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from slurmpack.dbd.answers import QUESTIONS, Answers
from slurmpack.dbd.database import Database
from slurmpack.dbd.errors import Refusal
from slurmpack.dbd.records import OLDEST_PEER, filled
from slurmpack.errors import OutputError, SlurmpackError
from slurmpack.jobs.facts import NO_INDEX
from slurmpack.messages.catalog import codec_for
from slurmpack.messages.dbd.connection import DbdGotMultJobStart, PersistRc
from slurmpack.messages.dbd.job_events import DbdIdRc, DbdJobStart
from slurmpack.messages.numbers import number_of, numbers_by_name
from slurmpack.messages.states import JOB_RESIZING
from slurmpack.protocol import batches
from slurmpack.protocol.dbd import CONTROLLER_TYPES, Handshake, return_code
from slurmpack.protocol.payloads import Payload, payload_of
from slurmpack.sources.record import Record
from slurmpack.wire import nodes
from slurmpack.wire.releases import RELEASES, Release

_SEND_ENVIRONMENT, _SEND_SCRIPT = 1 << 6, 1 << 35
_SEND_EVERYTHING = number_of("ACCOUNTING_FIRST_REG")


class Peer(NamedTuple):
    release: Release
    cluster: str | None


def peer_of(handshake: Handshake) -> Peer:
    release = handshake.common_release()
    if handshake.payload.type.endswith("_TLS"):
        raise Refusal("ESLURM_NOT_SUPPORTED", "slurmpack does not serve TLS")
    if release is None or release < OLDEST_PEER:
        comment = f"this server speaks {OLDEST_PEER} to {RELEASES[-1]}"
        raise Refusal("SLURM_PROTOCOL_VERSION_ERROR", comment)
    return Peer(release, handshake.body.cluster_name)


def error_number(name: str, release: Release) -> int:
    return numbers_by_name("error_codes", release)[name]


class Service:
    """`store` gets each change before it is acknowledged. It may raise OutputError."""

    def __init__(self, database: Database, store: Callable[[Payload], object]) -> None:
        self._database, self._store = database, store
        self._indexes: dict[tuple[object, ...], int] = {}
        self._hashes: set[str] = set()
        self._known_clusters: set[str | None] = set()
        self._received = 0

    def reply(self, peer: Peer, request: Payload, body: Any) -> Payload:
        """For anything but a batch."""
        try:
            return payload_of(self._answer(peer, request, body), peer.release)
        except Refusal as refusal:
            name, comment = refusal.error, refusal.comment
        except OutputError as error:
            # This is the error after which slurmctld keeps the message, and tries again.
            name, comment = "ESLURM_DB_CONNECTION", str(error)
        except SlurmpackError as error:
            name, comment = "SLURM_ERROR", str(error)
        return refusal_of(request, error_number(name, peer.release), comment)

    def _answer(self, peer: Peer, request: Payload, body: Any) -> Any:
        name, release = request.type, peer.release
        if name in QUESTIONS:
            answer, listing = QUESTIONS[name]
            records = list(listing(Answers(self._database, release), body.cond or _any(request)))
            return codec_for(answer, release).cls(my_list=records, return_code=0)
        if name in CONTROLLER_TYPES:
            return self._take(peer, request, body)
        if name == "DBD_ADD_TRES":
            for tres in body.my_list or ():
                self._database.directory.tres_id(tres.full_name)
            self._store(request)
        elif name != "DBD_FINI":
            comment = f"slurmpack does not serve {name}: it answers from files, and changes none"
            raise Refusal("ESLURM_NOT_SUPPORTED", comment)
        return return_code(release, request.number)

    def _take(self, peer: Peer, request: Payload, body: Any) -> Any:
        if not peer.cluster:
            raise Refusal("ESLURM_BAD_NAME", "a controller must name its cluster")
        if request.type != "DBD_REGISTER_CTLD":
            self._store(request)
        self.add(request, body, peer.cluster)
        if isinstance(body, DbdJobStart):
            granted = self._grant(peer, body)
            self.add(payload_of(granted, peer.release), granted, peer.cluster)
            return granted
        if request.type == "DBD_CLUSTER_TRES" and peer.cluster not in self._known_clusters:
            self._known_clusters.add(peer.cluster)
            return return_code(peer.release, request.number, _SEND_EVERYTHING)
        return return_code(peer.release, request.number)

    def add(self, message: Payload, body: Any, cluster: str | None) -> None:
        self._received += 1
        self._database.directory.learn_cluster(cluster)
        self._database.add(
            Record(
                type=message.type,
                channel="dbd",
                release=message.release,
                source="<received>",
                offset=self._received,
                body=body,
                raw=message.raw,
                file={"cluster": cluster},
            )
        )

    def _grant(self, peer: Peer, start: DbdJobStart) -> DbdIdRc:
        """Up to 24.05 the server numbers the rows. It also asks for the texts that it lacks."""
        index = start.db_index
        if index in NO_INDEX:
            resize = start.eligible_time if start.job_state & JOB_RESIZING else None
            row = peer.cluster, start.job_id, resize or start.submit_time
            if row not in self._indexes:
                self._database.last_db_index += 1
                self._indexes[row] = self._database.last_db_index
            index = self._indexes[row]
        flags = 0
        for flag, digest in (
            (_SEND_ENVIRONMENT, start.env_hash),
            (_SEND_SCRIPT, start.script_hash),
        ):
            if digest and digest not in self._hashes and self._database.keeps_scripts:
                self._hashes.add(digest)
                flags |= flag
        return DbdIdRc(job_id=start.job_id, db_index=index, flags=flags, return_code=0)


def refusal_of(request: Payload, code: int, comment: str | None) -> Payload:
    return payload_of(return_code(request.release, request.number, code, comment), request.release)


def batch_reply(batch: Payload, replies: Iterator[Payload]) -> Payload:
    """As in slurmdbd, the replies stop at the first failure, and so does the work."""
    taken, failure = [], None
    for reply in replies:
        taken.append(reply)
        if isinstance(body := reply.decode(), PersistRc) and body.rc not in (0, _SEND_EVERYTHING):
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
