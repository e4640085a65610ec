"""Properties of every distinct layout, on generated messages."""

import dataclasses
from operator import attrgetter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slurmpack import DecodeError, TruncatedError
from slurmpack.messages import JobCredential
from slurmpack.messages.catalog import all_types, codec_for
from slurmpack.testing.strategies import values_of
from slurmpack.wire import nodes
from slurmpack.wire.declare import layout


def distinct_layouts():
    found = {}
    for kind in all_types():
        for release in kind.releases:
            found.setdefault(layout(kind.cls, release).fields, (kind.name, release))
    return [pytest.param(*first, id="-".join(first)) for first in found.values()]


def outcome(parse, data):
    try:
        return parse(data)
    except DecodeError:
        return DecodeError


def size_before_unannounced_part(codec, message):
    """The body's size, less that of a last part that is known only by what it looks like."""
    unannounced = {
        field.name: None
        for field in codec.layout.fields
        if (lookahead := getattr(field.node, "lookahead", None)) and lookahead.means_present
    }
    return len(codec.encode(dataclasses.replace(message, **unannounced)))


def is_open_ended(node):
    """Whether it can end in a part that takes whatever is left, so that no cut need show."""
    if nodes.length_of(node) is nodes.REST:
        return True
    if isinstance(node, nodes.Struct):
        return bool(node.fields) and is_open_ended(node.fields[-1].node)
    return not isinstance(node, nodes.Sized) and any(map(is_open_ended, nodes.children(node)))


@pytest.mark.parametrize(("name", "release"), distinct_layouts())
def test_layout_round_trips_and_both_decoders_agree(name, release):
    codec = codec_for(name, release)
    parts = {getattr(node, "cls", None) for node in nodes.walk(codec.layout)}
    holds_job = name == "job_state" or JobCredential in parts

    last = [field.name for field in codec.layout.fields if field.name][-1:]
    outline = codec.outline(frozenset((*last, "step_id")))

    @settings(max_examples=6)
    @given(values_of(codec.layout), st.randoms(use_true_random=True))
    def check(message, random):
        body = codec.encode(message)
        for name in last:
            assert attrgetter(name)(outline.decode(body)) == attrgetter(name)(message)
        assert codec.schema.build(message) == body
        assert codec.attempt(body) == codec.schema.parse(body) == message

        if is_open_ended(codec.layout):
            size = random.randint(0, len(body))
            shorter = codec.attempt(body[:size])
            assert shorter is None or codec.encode(shorter) == body[:size]
        else:
            # Cut inside a part that nothing announces, a body can be a whole one without that part.
            sizes = range(size_before_unannounced_part(codec, message))
            # Trying every cut is quadratic, and a saved job or a launch has thousands of bytes.
            cuts = random.sample(sizes, min(len(sizes), 100)) if holds_job else sizes
            assert [size for size in cuts if codec.attempt(body[:size])] == []
            assert codec.attempt(body + b"\0") is None
            for size in random.sample(sizes, min(len(sizes), 3)):
                with pytest.raises(TruncatedError):
                    codec.decode(body[:size])

        for position in random.sample(range(len(body)), min(len(body), 4)):
            damaged = bytearray(body)
            damaged[position] = random.choice((0, 1, 2, 0x80, 0xFF))
            damaged = bytes(damaged)
            fast = codec.attempt(damaged)
            assert outcome(codec.schema.parse, damaged) == (DecodeError if fast is None else fast)
            assert fast is None or codec.encode(fast) == damaged
            assert (outline.attempt(damaged) is None) == (fast is None)
            assert (outline.attempt(cut := body[:position]) is None) == (codec.attempt(cut) is None)

    check()
