"""What messages can be grouped by."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from slurmpack.sources.filters.users import has_sender, job_of, owner_of
from slurmpack.sources.record import Record

DIMENSIONS = ("type", "client", "server", "release", "user", "owner", "job", "interval")
PERSON_COLUMNS = {"user": ("uid", "assoc_id"), "owner": ("owner_uid", "owner_assoc_id")}
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


class OwnerOfAssociation(NamedTuple):
    """Stands in for an association's user until the end, when a job start may have named them."""

    id: int


class OwnerOfJob(NamedTuple):
    """Stands in for a job's user until the end, since an RPC names its job but not the user."""

    job_id: int
    kind: str = "job"
    """Keeps it from comparing equal to the OwnerOfAssociation of the same number."""


def parse_dimensions(text: str) -> list[str]:
    names = [word.strip().lower() for word in text.split(",")]
    for name in names:
        if name not in DIMENSIONS:
            raise ValueError(f"{name!r} is not one of {', '.join(DIMENSIONS)}")
    return names


def parse_interval(text: str) -> int:
    match = re.fullmatch(r"([1-9][0-9]{0,5})([smhd]?)", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a length such as 10s, 5m, 1h or 1d")
    return int(match[1]) * _UNIT_SECONDS[match[2]]


_owner_of_job = lru_cache(maxsize=1 << 12)(OwnerOfJob)


def host_of(endpoint: str) -> str:
    """The address in `host:port` or `[host]:port`."""
    return endpoint.rpartition(":")[0].strip("[]") or endpoint


def _owner(record: Record) -> object:
    if record.channel == "rpc":
        return _owner_of_job(job_id) if (job_id := job_of(record)) else None
    uid, association = owner_of(record.body)
    if uid is not None:
        return uid
    return OwnerOfAssociation(association) if association else None


def _interval(seconds: int, record: Record) -> int | None:
    moment = record.event_time
    return None if moment is None else interval_start(int(moment), seconds)


def interval_start(moment: int, seconds: int) -> int | None:
    """Hours and days begin where they do in the zone of TZ. None for an impossible date."""
    try:
        return moment - (moment + time.localtime(moment).tm_gmtoff) % seconds
    except (OverflowError, OSError, ValueError):
        return None


def key_reader(grouping: Sequence[str], interval: int) -> Callable[[Record], tuple[Any, ...]]:
    """Makes the function from a record to its key in the grouping."""
    readers: dict[str, Callable[[Record], tuple[Any]]] = {
        "type": lambda record: (record.type,),
        "client": lambda record: ((sender := record.sender) and host_of(sender),),
        "server": lambda record: (record.receiver,),
        "release": lambda record: (record.release,),
        "user": lambda record: (record.uid if has_sender(record) else _owner(record),),
        "owner": lambda record: (_owner(record),),
        "job": lambda record: (job_of(record),),
        "interval": lambda record: (_interval(interval, record),),
    }
    chosen = [readers[dimension] for dimension in grouping]
    if len(chosen) == 1:
        return chosen[0]
    return lambda record: tuple([read(record)[0] for read in chosen])
