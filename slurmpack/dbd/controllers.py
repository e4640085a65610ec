"""Tells a slurmctld from other clients, and answers the slurmctld of a test cluster."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from slurmpack.dbd.errors import Refusal
from slurmpack.dbd.records import record_of
from slurmpack.messages.behaviour import CONTROLLER_CHOOSES_INDEX
from slurmpack.messages.dbd.job_events import DbdIdRc, DbdJobStart
from slurmpack.messages.numbers import number_of
from slurmpack.messages.states import JOB_RESIZING
from slurmpack.messages.switches import JobQuery
from slurmpack.messages.tres import BUILT_IN_NAMES
from slurmpack.protocol import batches
from slurmpack.protocol.dbd import CONTROLLER_TYPES, return_code
from slurmpack.protocol.payloads import Payload
from slurmpack.sources.record import Record
from slurmpack.wire.sentinels import NO_VAL64

if TYPE_CHECKING:
    from slurmpack.dbd.database import Database

_SEND_ENVIRONMENT, _SEND_SCRIPT = 1 << 6, 1 << 35
SEND_EVERYTHING = number_of("ACCOUNTING_FIRST_REG")
_IS_CLUSTER_ID = 1 << 31
_CLUSTER_IDS = range(2, 1 << 12)


def is_from_controller(request: Payload) -> bool:
    """slurmctld's handshake is like any client's, and it registers only when it starts."""
    if request.type == "DBD_GET_TRES":
        # With this question slurmctld begins to replace its lists after an outage.
        cond = request.decode().cond
        return bool(cond) and set(BUILT_IN_NAMES.values()) <= set(cond.type_list or ())
    return is_for_keeping(request) or request.number in batches.ANSWER_TO


def is_for_keeping(request: Payload) -> bool:
    if request.type == "DBD_MODIFY_JOB":  # A burst buffer's comment, unless sacctmgr sent it.
        cond = request.decode().cond
        return bool(cond and cond.flags & JobQuery.NO_WAIT)
    return request.type in CONTROLLER_TYPES


def refusal(cluster: str | None) -> Refusal:
    """With the error after which slurmctld keeps its messages, and tries again."""
    return Refusal(
        "ESLURM_DB_CONNECTION",
        f"refused the slurmctld of cluster {cluster}, which keeps its queue and its associations "
        "for the real slurmdbd; if its accounting doesn't matter, pass --test-cluster",
    )


class Controllers:
    """Stores and acknowledges the messages of a test cluster's slurmctld.

    `keep` gets each change before it is acknowledged, and may raise OutputError.
    """

    def __init__(self, database: Database, keep: Callable[[list[Record]], object]) -> None:
        self._database, self._keep = database, keep
        self._indexes: dict[tuple[object, ...], int] = {}
        self._hashes: set[str] = set()
        self._sized_clusters: set[str] = set()

    def take(self, cluster: str | None, request: Payload, body: Any) -> Any:
        release = request.release
        if not cluster:
            raise Refusal("ESLURM_BAD_NAME", "a controller must name its cluster")
        self._database.directory.learn_cluster(cluster)
        if request.type == "DBD_REGISTER_CTLD":
            has_id = release >= CONTROLLER_CHOOSES_INDEX
            code = _IS_CLUSTER_ID | self._cluster_id(cluster, body) if has_id else 0
            return return_code(release, request.number, code)
        if request.type == "DBD_ADD_TRES":
            # The server chooses the ids, so the request itself would not tell them.
            names = [tres.full_name for tres in body.my_list or ()]
            listing = self._database.directory.tres_record(names)
            self._store([record_of(listing.body, listing.release, cluster)])
            return return_code(release, request.number)
        records = [record_of(body, release, cluster)]
        if isinstance(body, DbdJobStart):
            granted = self._grant(cluster, body)
            self._store([*records, record_of(granted, release, cluster)])
            return self._with_wishes(granted, body)
        self._store(records)
        if request.type == "DBD_CLUSTER_TRES" and cluster not in self._sized_clusters:
            self._sized_clusters.add(cluster)
            return return_code(release, request.number, SEND_EVERYTHING)
        return return_code(release, request.number)

    def _store(self, records: list[Record]) -> None:
        self._keep(records)
        self._database.add(records)

    def _cluster_id(self, cluster: str, registration: Any) -> int:
        """slurmctld stops if it is told another id than it has saved, so the choice is stable."""
        known = registration.cluster_id or self._database.directory.cluster_ids.get(cluster)
        checksum = zlib.crc32(cluster.encode(errors="surrogateescape"))
        return known or _CLUSTER_IDS[checksum % len(_CLUSTER_IDS)]

    def _grant(self, cluster: str, start: DbdJobStart) -> DbdIdRc:
        """Up to 24.05 the server numbers the rows."""
        index = start.db_index
        if index in (0, NO_VAL64):
            resize = start.eligible_time if start.job_state & JOB_RESIZING else None
            row = cluster, start.job_id, resize or start.submit_time
            index = self._indexes[row] = self._indexes.get(row) or self._database.new_db_index()
        return DbdIdRc(job_id=start.job_id, db_index=index, flags=0, return_code=0)

    def _with_wishes(self, granted: DbdIdRc, start: DbdJobStart) -> DbdIdRc:
        """Asks for the script and the environment, unless the server has them or keeps none."""
        flags = 0
        for flag, digest in (_SEND_ENVIRONMENT, start.env_hash), (_SEND_SCRIPT, start.script_hash):
            if digest and digest not in self._hashes and self._database.keeps_scripts:
                self._hashes.add(digest)
                flags |= flag
        return DbdIdRc(job_id=start.job_id, db_index=granted.db_index, flags=flags, return_code=0)
