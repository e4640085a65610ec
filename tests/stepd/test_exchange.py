import pytest
from hypothesis import given
from hypothesis import strategies as st

from slurmpack import (
    RELEASES,
    DecodeError,
    EncodeError,
    LimitError,
    SlurmpackError,
    TruncatedError,
    UnknownReleaseError,
)
from slurmpack.messages import stepd as messages
from slurmpack.protocol.stepd import codes
from slurmpack.stepd import Exchange
from slurmpack.testing import messages as any_message
from tests.stepd import by_hand
from tests.stepd.by_hand import ints

each_release = pytest.mark.parametrize("release", RELEASES)
each_order = pytest.mark.parametrize(("byte_order", "order"), [("little", "<"), ("big", ">")])


def overhear(transfers, **options):
    exchange, events = Exchange(**{"byte_order": "little"} | options), []
    for sender, data in transfers:
        exchange.feed(sender, data)
        events += exchange.events()
    exchange.end()
    return [*events, *exchange.events()]


@each_release
@each_order
def test_reads_and_writes_bytes_packed_by_hand(release, byte_order, order):
    transfers = by_hand.conversation(release, order)
    events = overhear(transfers, byte_order=byte_order)
    stat, completion, answer = (event.body for event in events[3:])
    assert (stat.jobacct.cpu_seconds, stat.num_tasks) == (5.5, 4)
    assert (completion.range_first, completion.range_last, completion.step_rc) == (1, 2, 256)
    assert completion.jobacct.cpu_seconds == 9.5
    assert completion.version == (6912 if release == "14.03" else None)
    assert completion.step_id == (5 if release >= "24.05" else None)
    assert (answer.rc, answer.errno) == (0, 0)
    writer = Exchange(byte_order=byte_order)
    assert b"".join(writer.send(e.body) for e in events) == b"".join(d for _, d in transfers)
    assert writer.release == release


@each_release
def test_one_byte_at_a_time_gives_the_same_events(release):
    transfers = [
        *by_hand.conversation(release),
        ("client", ints(7) + bytes(40)),
        ("stepd", ints(-1)),
        ("client", ints(15)),
        ("stepd", ints(2, 71, 72)),
    ]
    bytewise = [(sender, bytes([byte])) for sender, data in transfers for byte in data]
    events = overhear(transfers)
    assert overhear(bytewise) == events
    assert [event.type for event in events[6:8]] == ["REQUEST_ATTACH", "RESPONSE_STEP_OTHER"]
    assert events[-1].body.pids == [71, 72]


def test_requests_sent_ahead_wait_for_their_turn():
    server = Exchange("22.05", byte_order="little", connected=True)
    server.feed("client", ints(20, 21))
    replies = iter([messages.ResponseStepUid(uid=9), messages.ResponseStepNodeid(nodeid=3)])
    assert [server.send(next(replies)) for _ in server.events()] == [ints(9), ints(3)]


@pytest.mark.parametrize(
    ("release", "arguments"),
    [
        ("17.02", ints(18)),
        ("17.11", ints(18, 0)),
        ("21.08", ints(18, 0, 18)),
        ("22.05", ints(18, 0, 4) + ints(18, 0)),
    ],
)
def test_sigcont_is_no_completion(release, arguments):
    transfers = [("client", ints(4) + arguments), ("stepd", ints(0, 0))]
    signal, _ = overhear(transfers, release=release, connected=True)
    assert (signal.type, signal.body.signal) == ("REQUEST_SIGNAL_CONTAINER", 18)


@pytest.mark.parametrize("release", ["14.03", "20.11", "26.05"])
@given(data=st.data())
def test_every_declared_request_and_reply_crosses(release, data):
    requests = [r for r in codes.requests_by_code(release).values() if r.has_schema]
    request = data.draw(st.sampled_from([r for r in requests if r.reply != codes.OTHER_REPLY]))
    sent = [data.draw(any_message(name, release)) for name in (request.name, request.reply)]
    if release == "14.03" and request is codes.COMPLETION:
        sent[0].version = 6912
    writer = Exchange(release, byte_order="little", connected=True)
    transfers = [("client", writer.send(sent[0])), ("stepd", writer.send(sent[1]))]
    again = Exchange(release, byte_order="little", connected=True)
    events = overhear(transfers, release=release, connected=True)
    assert [event.type for event in events] == [request.name, request.reply]
    assert [(event.sender, again.send(event.body)) for event in events] == transfers


def test_a_stat_reply_with_no_gather_plugin_is_only_the_task_count():
    _, reply = overhear([("client", ints(17)), ("stepd", ints(0))], release="23.11", connected=True)
    assert reply.body == messages.ResponseStepStat(jobacct=None, num_tasks=0)


def test_the_version_in_a_completion_exposes_slurm_2_6():
    transfers = [*by_hand.conversation("14.03")[:4], ("client", ints(18, 26 << 8))]
    with pytest.raises(UnknownReleaseError, match=r"2\.6"):
        overhear(transfers)


@each_release
def test_a_completion_cut_anywhere_is_truncated(release):
    whole = b"".join(by_hand.completion(release))
    for size in range(1, len(whole)):
        with pytest.raises(TruncatedError):
            overhear([("client", whole[:size])], release=release, connected=True)


@pytest.mark.parametrize("length", [-1, 2**31 - 1])
def test_an_absurd_length_is_refused_at_once(length):
    exchange = Exchange("22.05", byte_order="little", connected=True)
    exchange.feed("client", ints(18, 1, 1, 0, length))
    with pytest.raises(LimitError, match=r"offset 16: REQUEST_STEP_COMPLETION.*field jobacct"):
        list(exchange.events())


def test_damaged_usage_names_its_field_and_can_be_skipped():
    exchange = Exchange("22.05", byte_order="little", connected=True)
    damaged = by_hand.completion("22.05", packed=by_hand.usage("22.05")[:10])
    exchange.feed("client", b"".join(damaged) + ints(5))
    with pytest.raises(DecodeError, match=r"offset 29: .*field jobacct\.user_cpu_usec"):
        list(exchange.events())
    exchange.skip()
    exchange.feed("stepd", ints(0, 0))
    assert [event.type for event in exchange.events()][1:] == ["RESPONSE_STEP_RC", "REQUEST_STATE"]


def test_messages_out_of_turn_or_of_another_release_are_refused():
    with pytest.raises(EncodeError, match="REQUEST_CONNECT comes next"):
        Exchange().send(messages.RequestState())
    with pytest.raises(EncodeError, match="REQUEST_STEP_UID is not a stepd request"):
        Exchange("14.03", connected=True).send(messages.RequestStepUid())


@given(st.lists(st.tuples(st.sampled_from(["client", "stepd"]), st.binary(max_size=12))))
def test_noise_raises_only_our_errors(noise):
    try:
        events = overhear([("client", ints(18)), *noise], release="24.05", connected=True)
    except SlurmpackError:
        return
    assert events[0].type == "REQUEST_STEP_COMPLETION"
