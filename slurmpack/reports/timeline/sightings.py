"""Finds the messages that two captures both saw."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from statistics import median_low
from typing import NamedTuple

from slurmpack.reports.statistics.dimensions import host_of
from slurmpack.reports.statistics.exchanges import Requests, is_reply
from slurmpack.reports.timeline.clocks import Link
from slurmpack.sources.record import Record
from slurmpack.sources.traffic.frames import LOCAL

_LARGEST_DISAGREEMENT = 1.0
# A connection that goes on in the next rotated file keeps its number, and is no second view.
_MATCHES = """
    SELECT a.source, b.source, a.peers, b.time - a.time, b.asked - a.asked
    FROM singles a JOIN singles b ON a.identity = b.identity AND a.source < b.source
    WHERE a.connection != b.connection ORDER BY 1, 2
"""


class _Match(NamedTuple):
    peers: str
    least: float
    most: float
    is_two_way: bool


class Sightings:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._requests: Requests[bytes] = Requests()
        database.execute("CREATE TABLE sightings(identity, source, connection, peers, time, asked)")

    def add(self, record: Record, source: int) -> bytes | None:
        """Returns what is the same for a captured message in every capture of it."""
        extra = record.extra
        if not (extra and record.sender and record.receiver) or record.time is None:
            return None
        # A program may read a message long after it arrived, which is no sign of a wrong clock.
        if "pid" in extra or LOCAL in (record.sender, record.receiver):
            return None
        digest = hashlib.blake2b(record.raw, digest_size=12)
        digest.update(f"{record.type} {record.sender} {record.receiver}".encode())
        digest.update(extra.get("credential") or b"")
        # Many replies are alike, and only their requests tell them apart.
        digest.update(self._requests.answered_by(record) or b"")
        identity, client, server = digest.digest(), record.sender, record.receiver
        if is_reply(record):
            client, server = server, client
        else:
            self._requests.remember(record, identity)
        if "in_batch" not in extra:
            times, peers = (record.time, extra.get("request_time")), f"{host_of(client)} {server}"
            row = (identity, source, extra["connection"], peers, *times)
            self._database.execute("INSERT INTO sightings VALUES (?, ?, ?, ?, ?, ?)", row)
        return identity

    def links(self, name_of: Callable[[int], str]) -> Iterator[Link]:
        self._database.executescript(
            """
            CREATE TABLE singles AS
                SELECT * FROM sightings GROUP BY identity, source HAVING count(*) = 1;
            CREATE INDEX by_identity ON singles(identity, source);
            CREATE INDEX by_peers ON singles(source, peers, time);
            """
        )
        spans = {
            source: (first, last)
            for source, first, last in self._database.execute(
                "SELECT source, min(time), max(time) FROM sightings GROUP BY source"
            )
        }
        for (first, second), rows in groupby(self._database.execute(_MATCHES), itemgetter(0, 1)):
            matches = [_match(*row[2:]) for row in rows]
            ahead = median_low(match.least for match in matches)
            near = [match for match in matches if _is_near(match, ahead)]
            start = max(spans[first][0], spans[second][0] - ahead) - _LARGEST_DISAGREEMENT
            end = min(spans[first][1], spans[second][1] - ahead) + _LARGEST_DISAGREEMENT
            shared = sum(
                min(
                    self._count(first, peers, start, end),
                    self._count(second, peers, start + ahead, end + ahead),
                )
                for peers in {match.peers for match in near}
            )
            # Equal bytes on a reused port are chance, unless most of that traffic is equal too.
            if 2 * len(matches) > shared:
                strays = len(matches) - len(near)
                yield Link(name_of(first), name_of(second), len(near), strays, *_bounds(near))

    def _count(self, source: int, peers: str, start: float, end: float) -> int:
        query = "SELECT count(*) FROM singles WHERE source=? AND peers=? AND time BETWEEN ? AND ?"
        return int(self._database.execute(query, (source, peers, start, end)).fetchone()[0])


def _match(peers: str, later: float, request_later: float | None) -> _Match:
    both = (later,) if request_later is None else (later, request_later)
    return _Match(peers, min(both), max(both), request_later is not None)


def _is_near(match: _Match, ahead: float) -> bool:
    return match.least - _LARGEST_DISAGREEMENT <= ahead <= match.most + _LARGEST_DISAGREEMENT


def _bounds(matches: list[_Match]) -> tuple[float, float, bool]:
    exchanges = [match for match in matches if match.is_two_way]
    usable = exchanges or matches
    return max(m.least for m in usable), min(m.most for m in usable), bool(exchanges)
