"""Leaves one of each fact, where inputs overlap."""

from __future__ import annotations

from collections.abc import Iterable
from operator import itemgetter

from slurmpack.jobs.facts import CONTENT, STAMP, Fact
from slurmpack.jobs.rules import Copies

_stamp = itemgetter(STAMP)


def winners(rows: list[Fact], rule: Copies) -> list[Fact]:
    """Of archived rows in the order read. They come back in the order of the rule's columns."""

    def values(row: Fact, names: Iterable[str]) -> tuple[object, ...]:
        return tuple(getattr(row, name) or 0 for name in names)

    if len(rows) < 2:
        return rows
    rows = sorted(rows, key=lambda row: values(row, rule.precedence))
    for also in rule.one_of:
        names = (*rule.identity, also)
        last = {(row.cluster, values(row, names)): place for place, row in enumerate(rows)}
        rows = [rows[place] for place in sorted(last.values())]
    return sorted(rows, key=lambda row: values(row, (*rule.identity, *rule.one_of)))


def distinct_messages(messages: list[Fact]) -> list[Fact]:
    """In the order in which they were seen, whatever the order of the inputs."""
    if len({hash(message[CONTENT]) for message in messages}) < len(messages):
        messages = _last_sightings(messages)
    if len(set(map(_stamp, messages))) == len(messages):
        return sorted(messages, key=_stamp)
    return sorted(messages, key=lambda m: (m[STAMP], m.type, repr(m[CONTENT]), m.cluster or ""))


def _last_sightings(messages: list[Fact]) -> list[Fact]:
    known: dict[tuple[object, ...], Fact] = {}
    for message in messages:
        key = message.type, message[CONTENT], message.cluster
        if earlier := known.get(key):
            # A captured sighting says more than a queued one.
            last = max(message, earlier, key=lambda m: (not m.is_queued, m[STAMP]))
            message = last._replace(origin=min(message.origin, earlier.origin))
        known[key] = message
    named = {key[:2] for key in known if key[2]}
    # A queued message adds nothing if a capture saw it delivered.
    return [message for key, message in known.items() if key[2] or key[:2] not in named]
