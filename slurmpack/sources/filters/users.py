"""Whose a message is. In traffic that is its sender, and in a stored file its job's owner."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping

from slurmpack import limits
from slurmpack.protocol.replies import is_reply
from slurmpack.sources.record import Note, Record
from slurmpack.terminal import counted
from slurmpack.wire.sentinels import known32

WHY_HIDDEN = "MUNGE needs --munge-key, and a persistent connection needs its handshake"
_UID_FIELDS, _ASSOCIATION_FIELDS = ("uid", "id_user", "user_id"), ("assoc_id", "id_assoc")
OWNER_AND_JOB_FIELDS = (*_UID_FIELDS, *_ASSOCIATION_FIELDS, "step_id", "job_id", "id_job")
"""All that `owner_of` and `job_of` read of a body."""
_NOBODY = 99
"""The uid that Slurm's commands send where the credential is to tell the user."""


def has_sender(record: Record) -> bool:
    """A message in a queue or an archive has none."""
    return record.sender is not None or record.channel == "rpc"


def owner_of(body: object) -> tuple[int | None, int | None]:
    """The uid and the association of the job that a body is about."""
    return _first_id(body, _UID_FIELDS), _first_id(body, _ASSOCIATION_FIELDS) or None


def job_of(record: Record) -> int | None:
    body = record.body
    holder = record.step_id or getattr(body, "step_id", None) or body
    job_id = getattr(holder, "job_id", None) or getattr(body, "id_job", None)
    return known32(job_id) if isinstance(job_id, int) else None


def _first_id(body: object, fields: tuple[str, ...]) -> int | None:
    for field in fields:
        if isinstance(value := getattr(body, field, None), int):
            return known32(value)
    return None


class UserFilter:
    """Learns from what it sees, so give it records in the order read."""

    def __init__(
        self,
        uids: Iterable[int],
        names: Iterable[str] = (),
        associations: Mapping[int, bool] | None = None,
    ) -> None:
        """`associations` says of each id that is known whether it is one of these users'."""
        self._uids, self._names = frozenset(uids), frozenset(names)
        self._supplied = dict(associations or {})
        self._is_theirs: dict[tuple[object, ...], bool] = {}
        """By job, association, or row of the job table."""
        self._connections: OrderedDict[tuple[object, ...], None] = OrderedDict()
        """The connections on which the wanted users have sent a request."""
        self._most_connections = limits.OPEN_CONNECTIONS.value
        self._hidden_senders = self._unknown_owners = 0

    def __repr__(self) -> str:
        return repr((sorted(self._uids), sorted(self._names), sorted(self._supplied.items())))

    def accepts(self, record: Record) -> bool:
        return self._accepts_sender(record) if has_sender(record) else self._accepts_owner(record)

    def notes(self) -> Iterator[Note]:
        if count := self._hidden_senders:
            left_out = counted(count, "message")
            yield Note(f"--user left out {left_out} whose sender is hidden: {WHY_HIDDEN}")
        if count := self._unknown_owners:
            yield Note(
                f"--user left out {counted(count, 'record')} of jobs whose owner is not in the "
                "input; --names with a listing of the associations may tell it"
            )

    def _accepts_sender(self, record: Record) -> bool:
        if record.request_type or is_reply(record.type):
            return (record.connection, record.receiver, record.sender) in self._connections
        if record.uid not in self._uids and record.user not in self._names:
            self._hidden_senders += record.uid is None and record.user is None
            return False
        self._connections[record.connection, record.sender, record.receiver] = None
        if len(self._connections) > self._most_connections:
            self._connections.popitem(last=False)
        return True

    def _accepts_owner(self, record: Record) -> bool:
        body, job_id = record.body, job_of(record)
        is_theirs = self.owns(body, job_id, (record.file or {}).get("cluster"))
        if is_theirs is None:
            self._unknown_owners += bool(
                job_id or owner_of(body)[1] or getattr(body, "job_db_inx", None)
            )
        return bool(is_theirs)

    def owns(self, part: object, job_id: int | None, cluster: str | None = None) -> bool | None:
        """Whether the job that a body or a listing's entry is about is theirs. None if unknown."""
        uid, association = owner_of(part)
        ids = {"row": getattr(part, "job_db_inx", None), "association": association, "job": job_id}
        keys = [(cluster, kind, id_) for kind, id_ in ids.items() if id_]
        if uid is not None and self._uids and (uid != _NOBODY or uid in self._uids):
            self._is_theirs.update(dict.fromkeys(keys, uid in self._uids))
            return uid in self._uids
        learnt = (self._is_theirs[key] for key in keys if key in self._is_theirs)
        return next(learnt, self._supplied.get(association or 0))
