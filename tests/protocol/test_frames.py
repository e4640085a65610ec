"""Every frame that real Slurm sent is parsed, and built again to the same bytes."""

from collections import Counter, defaultdict

import pytest

import slurmpack
from slurmpack import messages as m
from slurmpack.errors import DecodeError, LimitError
from slurmpack.protocol import batches, dbd, payloads, rpc
from slurmpack.protocol.frames import FrameSplitter, framed
from slurmpack.protocol.versions import is_version
from slurmpack.wire.releases import RELEASES, V, accepted_by
from tests.recordings import busy, capture, each_busy, each_capture
from tests.sources.capture.building import SYN, packets_in


def connections_in(path):
    """Each connection's payloads, in order. The recordings have no loss and no reordering."""
    found, current, streams, expected = [], {}, defaultdict(FrameSplitter), {}
    for packet in packets_in(path):
        flow = packet.sender, packet.receiver
        if packet.flags == SYN:
            found.append([])
            current[flow] = current[flow[::-1]] = found[-1]
        if packet.flags & SYN:
            streams[flow], expected[flow] = FrameSplitter(), (packet.seq + 1) % 2**32
        elif packet.payload and expected.get(flow) == packet.seq:
            expected[flow] = (packet.seq + len(packet.payload)) % 2**32
            try:
                current[flow] += streams[flow].feed(packet.payload)
            except LimitError:  # srun's I/O
                del expected[flow]
    return [frames for frames in found if frames]


def rebuilt(frames):
    first = payloads.number_in(frames[0])
    if is_version(first) and not rpc.named_in(frames[0], 0):
        return  # srun's I/O
    release = None
    for data in frames:
        number = payloads.number_in(data)
        if is_version(number):
            parsed = rpc.parse(data)
            release = parsed.release
            yield data, parsed.frame()
        elif number in payloads.PERSIST_INITS:
            parsed = rpc.parse(data, payloads.TYPE_BYTES)
            assert dbd.parse_handshake(data).credential == parsed.credential
            release = parsed.release
            yield data, dbd.handshake_frame(parsed)
        else:
            if number == dbd.DBD_INIT:
                release = dbd.parse_handshake(data).payload.release
            elif number == dbd.PERSIST_RC and is_version(dbd.version_agreed_in(data)):
                release = slurmpack.wire.releases.as_release(dbd.version_agreed_in(data))
            payload = payloads.parse(data, release)
            if number in batches.BATCHES and number not in batches.BARE_ITEM_TYPES:
                items = [item.decode() for item in batches.items_in(payload)]
                again = batches.batch_of(items, release, is_answer=number not in batches.ANSWER_TO)
                assert again.my_list == payload.decode().my_list
            body = payload.decode()
            yield data, framed(payload.build()) if body is None else dbd.frame(body, release)


def check_capture(path):
    pairs = [pair for frames in connections_in(path) for pair in rebuilt(frames)]
    assert [built for _, built in pairs] == [framed(data) for data, _ in pairs]
    sizes = Counter(r.size for r in slurmpack.read(path) if "in_batch" not in r.extra)
    assert Counter(len(built) for _, built in pairs) == sizes


@each_capture("cluster.pcap.gz")
def test_every_frame_of_a_recording_is_rebuilt(name):
    check_capture(capture(name) / "cluster.pcap.gz")


@each_busy("cluster.pcap.gz")
def test_every_frame_of_a_busy_recording_is_rebuilt(name):
    check_capture(busy(name) / "cluster.pcap.gz")


def deliver(data, end):
    for byte in data:
        assert end.next_message() is None
        end.feed(bytes([byte]))
    return end.next_message()


@pytest.mark.parametrize("release", RELEASES)
def test_two_ends_agree_on_a_release_and_exchange_messages(release):
    client, server = dbd.Connection(), dbd.Connection()
    oldest = max(accepted_by(release)[0], min(release, V.v17_02))
    credential = rpc.none_credential(oldest, uid=1001)
    handshake = deliver(client.greet(release, "lab", credential, oldest=oldest), server)
    assert (handshake.body.cluster_name, handshake.credential.content.uid) == ("lab", 1001)
    assert (handshake.common_release(), handshake.common_release(oldest)) == (release, oldest)
    answer = deliver(server.accept(handshake.common_release()), client)
    assert (answer.decode(), client.release) == (dbd.acceptance(release), release)
    farewell = m.DbdFini(close_conn=1, commit=0)
    batch = deliver(client.send(batches.batch_of([farewell] * 2, release)), server)
    assert [item.decode() for item in batches.items_in(batch)] == [farewell] * 2


def test_a_refusal_is_readable_and_settles_nothing():
    client, server = dbd.Connection(), dbd.Connection()
    handshake = deliver(client.greet(V.v26_05, "lab"), server)
    assert handshake.common_release(V.v22_05) is None
    answer = deliver(server.refuse(handshake, -1, "too new"), client).decode()
    assert (answer.rc, answer.comment, answer.ret_info) == (
        0xFFFFFFFF,
        "too new",
        V.v26_05.protocol_version,
    )


@pytest.mark.parametrize(
    "first", [b"", b"GET / HTTP/1.0", rpc.Rpc(V.v22_05, 1008, b"").build(), b"\x19\x64"]
)
def test_a_connection_must_start_with_a_handshake(first):
    server = dbd.Connection()
    server.feed(framed(first))
    with pytest.raises(DecodeError):
        server.next_message()


def test_frames_before_an_absurd_length_are_delivered():
    splitter = FrameSplitter()
    assert splitter.feed(framed(b"ab") + b"\xff" * 4) == [b"ab"]
    with pytest.raises(LimitError):
        splitter.feed(b"")


@pytest.mark.parametrize("release", RELEASES)
def test_a_reply_that_hides_the_rest_of_its_header_is_rebuilt(release):
    replies = [rpc.NodeReply("n1", 0, 8001, bytes(4)), rpc.NodeReply("n2", 0, 9999, b"private")]
    data = rpc.Rpc(release, 8001, bytes(4), node_replies=replies).build()
    parsed = rpc.parse(data)
    assert ([reply.node for reply in parsed.node_replies], parsed.unopened.type) == (
        ["n1"],
        "UNKNOWN_9999",
    )
    assert parsed.build() == data
