"""A real slurmctld's traffic, seen at once by tcpdump, by strace and in its own log."""

from collections import Counter

import pytest

from tests.live.cluster import run_in_cluster
from tests.sources.capture.building import Reading

pytestmark = pytest.mark.live
QUERIES = 12
SCRIPT = """
    cd {folder}
    start_capture pcap 'tcp port 6817'
    strace {flags} -s 1000000 -e trace=%network,read,write,writev,close -o daemon \\
        -p "$(pidof slurmctld | cut -d' ' -f1)" 2>strace.log & tracer=$!
    await grep -q attached strace.log
    scontrol setdebugflags +NetworkRaw && scontrol setdebug verbose
    seq {queries} | xargs -P 4 -I N scontrol show job N >/dev/null 2>&1 || true
    strace -f -ttt -yy -xx -s 1000000 -e trace=%network,read,write,writev,close -o client sinfo
    scontrol setdebugflags -NetworkRaw
    stop_capture; kill -INT $tracer; wait $tracer || true
    cp "$(scontrol show config | awk '/^SlurmctldLogFile/ {{print $3}}')" log
"""


def of_type(reading, name):
    asked = Counter((r.raw, r.credential) for r in reading.records if r.type == name)
    return asked, Counter(r.raw for r in reading.records if r.request_type == name)


def test_every_form_has_the_messages_of_the_capture(tmp_path):
    script = SCRIPT.format(folder=tmp_path, flags="-f -tt", queries=QUERIES)
    run_in_cluster(script, extra_conf="LogTimeFormat=thread_id")
    captured, daemon, client, log = (
        Reading(tmp_path / name) for name in ("pcap", "daemon", "client", "log")
    )
    asked, answers = of_type(captured, "REQUEST_JOB_INFO_SINGLE")
    assert asked.total() == answers.total() == QUERIES
    assert (of_type(daemon, "REQUEST_JOB_INFO_SINGLE"), daemon.damage) == ((asked, answers), [])
    assert of_type(log, "REQUEST_JOB_INFO_SINGLE") == (asked, answers)
    assert not [note for note in log.notes if "mixed up" in note]
    assert (of_type(client, "REQUEST_NODE_INFO"), client.problems) == (
        of_type(captured, "REQUEST_NODE_INFO"),
        [],
    )
    assert "RESPONSE_NODE_INFO" in client.types
