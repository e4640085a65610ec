"""With --job or --user, takes what describes any other job out of the messages that stay."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from slurmpack.errors import EncodeError
from slurmpack.extract import omissions
from slurmpack.messages.catalog import codec_for
from slurmpack.messages.rpc.credential import JobCredential
from slurmpack.protocol.batches import BATCHES
from slurmpack.protocol.job_credentials import grant_in
from slurmpack.protocol.replies import is_reply
from slurmpack.protocol.sizes import restate_sizes
from slurmpack.sources.filters import Filters
from slurmpack.sources.filters.job_ids import is_job_id, jobs_in
from slurmpack.sources.filters.users import job_of
from slurmpack.sources.record import Record
from slurmpack.wire import nodes
from slurmpack.wire.declare import is_record, layout
from slurmpack.wire.encoder import ENCODER_FAILURES

_NO_LISTINGS = frozenset(("job_ids", "job_resp_list", "step_list", "steps"))
"""The parts of one job, and the bare ids in a query, which would ask for all jobs if emptied."""
_SUBMISSIONS = frozenset((
    "REQUEST_HET_JOB_ALLOCATION", "REQUEST_RESOURCE_ALLOCATION", "REQUEST_SUBMIT_BATCH_HET_JOB",
    "REQUEST_SUBMIT_BATCH_JOB",
))  # fmt: skip


class OtherJobs:
    def __init__(self, filters: Filters, left_out: omissions.Omissions) -> None:
        self._jobs, self._users, self._left_out = filters.job_filter, filters.users, left_out

    def learn_owners(self, record: Record) -> None:
        """Most messages don't name their job's owner, so give it those that don't stay too."""
        if self._users and record.type_number not in BATCHES:
            if job_id := job_of(record):
                has_grant = isinstance(getattr(record.body, "cred", None), JobCredential)
                grant = has_grant and grant_in(record.body, record.release)
                self._users.owns(getattr(grant, "id", None) or grant or record.body, job_id)
            for part, name in _lists_in(record.body):
                for item in getattr(part, name):
                    self._is_wanted(item)

    def is_another_users(self, record: Record) -> bool:
        """Root and the daemons speak of everyone's jobs, so there an unknown owner is another."""
        job_id = job_of(record)
        if not (self._users and job_id):
            return False
        is_theirs = self._users.owns(record.body, job_id)
        if is_theirs is None and not is_reply(record.type):
            return record.channel == "dbd" or (record.uid == 0 and record.type not in _SUBMISSIONS)
        return is_theirs is False

    def allows_in_batch(self, item: Record) -> bool:
        if not (self._jobs or self._users):
            return True
        job_id = job_of(item)
        if item.type_number in BATCHES or (item.body is None and not job_id):
            return False
        is_other = job_id and self._jobs and not self._jobs.selects(job_id)
        return not (is_other or self.is_another_users(item))

    def trim(self, record: Record) -> bool:
        """Changes its `body` and `raw` in place. False if it must be left out instead."""
        if not (self._jobs or self._users):
            return True
        body, removed = record.body, 0
        # A crontab's jobs have no ids yet, and its text describes them all.
        is_crontab = self._jobs and record.type == "REQUEST_UPDATE_CRONTAB" and body
        if (body is None and record.raw) or (is_crontab and len(body.jobs) > 1):
            self._left_out[omissions.UNTRIMMED] += 1
            return False
        for part, name in _lists_in(body):
            items = getattr(part, name)
            kept = list(filter(self._is_wanted, items))
            if len(kept) < len(items):
                removed += len(items) - len(kept)
                setattr(part, name, kept)
                if count := _count_field(layout(type(part), record.release), name):
                    setattr(part, count, len(kept))
        if removed:
            codec = codec_for(record.type, record.release)
            try:
                restate_sizes(body, codec.layout)
                record.raw = codec.encode(body)
            except (EncodeError, *ENCODER_FAILURES):
                self._left_out[omissions.UNTRIMMED] += 1
                return False
            self._left_out[omissions.OTHER_JOB] += removed
        return True

    def _is_wanted(self, item: object) -> bool:
        job_ids = [job.job_id for job in jobs_in(item) if is_job_id(job.job_id)]
        if not job_ids:
            return True
        if self._users and not self._users.owns(item, job_ids[0]):
            return False
        return not self._jobs or any(map(self._jobs.selects, job_ids))


def _lists_in(part: Any) -> Iterator[tuple[Any, str]]:
    """Each list of records at any depth, as its owner and name. It may be replaced meanwhile."""
    for name in part.__dataclass_fields__ if is_record(type(part)) else ():
        value = getattr(part, name)
        if not isinstance(value, list):
            yield from _lists_in(value)
        elif value and is_record(type(value[0])) and name not in _NO_LISTINGS:
            yield part, name
            for item in getattr(part, name):
                yield from _lists_in(item)


def _count_field(struct: nodes.Struct, name: str) -> str | None:
    """The field that states the length of the list `name`, if that is not sent with the list."""
    lists = (field.node for field in struct.fields if field.name == name)
    lengths = (node.length for node in lists if isinstance(node, nodes.Counted))
    return next((length for length in lengths if isinstance(length, str)), None)
