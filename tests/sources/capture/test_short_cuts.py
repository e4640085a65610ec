"""What saves time on the usual traffic changes no record, and hides no damage."""

import io
import random

import pytest

from slurmpack.sources.capture import containers
from slurmpack.sources.capture.reader import CaptureReader
from slurmpack.sources.filters.users import job_of, owner_of
from slurmpack.sources.reading import events
from slurmpack.sources.record import Options, Record
from slurmpack.sources.traffic.connection import Connection
from slurmpack.sources.traffic.headers import KnownHeaders
from tests.recordings import busy, each_busy
from tests.sources.capture.building import packets_in, pcap


def damaged_capture(name):
    """One packet in a hundred is lost, and as many have a wrong byte."""
    chance, packets = random.Random(name), []
    for packet in packets_in(busy(name) / "cluster.pcap.gz"):
        if packet.payload and chance.random() < 0.01:
            payload = bytearray(packet.payload)
            payload[chance.randrange(len(payload))] = chance.choice((0, 1, 0xFF))
            packet = packet._replace(payload=bytes(payload))
        if chance.random() > 0.01:
            packets.append(packet)
    return pcap(packets)


def read(data, seen=lambda record: record, **options):
    found = list(events([io.BytesIO(data)], Options(**options)))
    assert sum(not isinstance(event, Record) for event in found) > 5
    return [seen(event) if isinstance(event, Record) else str(event) for event in found]


@each_busy("cluster.pcap.gz")
def test_the_long_way_gives_the_same_records_and_problems(name):
    data = damaged_capture(name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(containers, "short_cut_for", lambda _: lambda *_: None)
        patch.setattr(CaptureReader, "_take_if_opening", lambda *_: False)
        patch.setattr(CaptureReader, "_take_if_next", lambda *_: False)
        patch.setattr(Connection, "_is_one_frame", lambda *_: False)
        patch.setattr(KnownHeaders, "find", lambda *_: None)
        expected = read(data)
    assert read(data) == expected


@each_busy("cluster.pcap.gz")
def test_outlines_tell_all_that_stats_counts(name):
    def counted(record):
        owner = record.channel == "dbd" and owner_of(record.body)
        return record.type, record.offset, record.extra, record.event_time, job_of(record), owner

    data = damaged_capture(name)
    outlines = read(data, counted, wants_outlines=True)
    assert outlines == read(data, counted)
