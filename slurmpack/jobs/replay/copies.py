"""Leaves one of each message, where inputs overlap."""

from __future__ import annotations

from operator import itemgetter

from slurmpack.jobs.replay.facts import CONTENT, STAMP, Fact

_stamp = itemgetter(STAMP)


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
            message = last._replace(
                origin=min(message.origin, earlier.origin),
                likely_cluster=message.likely_cluster or earlier.likely_cluster,
            )
        known[key] = message
    named = {key[:2] for key in known if key[2]}
    # A queued message adds nothing if a capture saw it delivered.
    return [message for key, message in known.items() if key[2] or key[:2] not in named]
