import gzip
import re
import sys

import dpkt
import pytest

import slurmpack
from slurmpack.reports.statistics.totals import Totals, add_reply
from tests.recordings import busy, capture, each_capture
from tests.statistics.traffic import START, code, exchange, rpc, write

ACCESS_DENIED = 2002


def rows_of(document, *columns):
    return {tuple(row[name] for name in columns): row for row in document["tables"][0]["rows"]}


@pytest.fixture
def flood(tmp_path):
    """200 pings from one host, answered after 1 to 200 ms, and two refusals of an old client."""
    pings = [exchange(n, rpc("REQUEST_PING", uid=7), code(), (n + 1) / 1000) for n in range(200)]
    query, refusal = rpc("REQUEST_JOB_INFO", bytes(14), "23.02", 8), code(ACCESS_DENIED, "23.02")
    others = [exchange(300 + n, query, refusal, 15 + n, client="10.0.0.3") for n in (0, 20)]
    return write(tmp_path / "flood.pcap", [*pings, *others, exchange(400, rpc("REQUEST_PING"))])


def test_reply_times_errors_and_bytes_belong_to_the_request(stats, flood):
    document = stats(flood, "--by", "type")
    ping, query = document["tables"][0]["rows"]
    assert (ping["count"], ping["bytes"]) == (201, 201 * len(rpc("REQUEST_PING")))
    assert (ping["replies"], ping["reply_bytes"], ping["errors"]) == (200, 200 * len(code()), 0)
    times = [ping[f"{name}_seconds"] for name in ("mean", "median", "p99", "worst", "total")]
    assert times == pytest.approx([0.1005, 0.1, 0.198, 0.2, 20.1], rel=1e-5)
    assert query["error_names"] == {"ESLURM_ACCESS_DENIED": 2}
    assert document["replies"] == [
        {"type": "RESPONSE_SLURM_RC", "count": 202, "bytes": 202 * len(code())}
    ]
    assert (document["total"]["count"], document["total"]["errors"]) == (203, 2)


def test_a_job_that_is_accepted_and_held_is_no_error(stats, cli):
    path = capture("22.05") / "cluster.pcap.gz"
    assert "job=1007 rc=ESLURM_JOB_HELD" in cli("decode", path, "--job=1007").out
    total = stats(path, "--type", "*_SUBMIT_BATCH_JOB")["total"]
    assert (total["replies"], total["errors"]) == (7, 0)


def test_who_floods_and_who_runs_which_release(stats, flood):
    by = ("server", "client", "release", "uid")
    found = rows_of(stats(flood, "--by", "server,client", "--by", "release,user"), *by)
    assert [(key, row["count"]) for key, row in found.items()] == [
        (("10.0.0.1:6817", "10.0.0.2", "22.05", 7), 200),
        (("10.0.0.1:6817", "10.0.0.3", "23.02", 8), 2),
        (("10.0.0.1:6817", "10.0.0.2", "22.05", 0), 1),
    ]


@pytest.mark.parametrize("order", ["time", "worst", "errors"])
def test_which_query_is_slow(stats, flood, order):
    document = stats(flood, "--by", "type", "--sort", order, "--top", 1)
    assert list(rows_of(document, "type")) == [("REQUEST_JOB_INFO",)]


def test_a_reply_counts_for_its_request_though_a_filter_drops_it(stats, flood):
    document = stats(flood, "--type", "REQUEST_JOB_INFO", "--until", START + 300)
    assert [document["total"][name] for name in ("count", "errors", "worst_seconds")] == [1, 1, 15]
    assert document["replies"] == []


def test_a_reply_counts_in_its_requests_interval(stats, flood):
    found = rows_of(stats(flood, "--by", "interval", "--interval", "10"), "interval")
    assert (found[START + 300,]["replies"], (START + 310,) in found) == (1, False)


def test_a_server_is_no_client_when_the_request_was_missed(stats, tmp_path):
    alone = exchange(1, rpc("REQUEST_PING"), code())[-1:]
    document = stats(write(tmp_path / "late.pcap", [alone]))
    assert (document["total"]["count"], document["replies"][0]["count"]) == (0, 1)


def test_text(cli, flood):
    lines = [line.split() for line in cli("stats", flood, "--by", "client").out.splitlines()]
    expected = "10.0.0.3 2 104B 2 84B 2 25s 15s 35s 35s 50s 2 ESLURM_ACCESS_DENIED"
    assert lines[-1] == expected.split()


def test_reply_times_take_bounded_room():
    replies = (totals := Totals()).answered()
    for microseconds in range(1, 100_001):
        add_reply([totals], 0, None, microseconds / 1e6)
    assert len(replies.rounded_times) < 3000
    assert (replies.percentile(50), replies.percentile(99)) == (0.05, 0.099)


@each_capture("cluster.pcap.gz")
def test_counts_of_requests_to_slurmctld_are_sdiags(stats, name):
    text = (capture(name) / "expected" / "sdiag.txt").read_text()
    listed = dict(re.findall(r"^\t([A-Z_]+) *\( *\d+\) count:(\d+)", text, re.M))
    if not listed:
        pytest.skip("this release's sdiag has no counts by type")
    path = capture(name) / "cluster.pcap.gz"
    asked = max(r.time for r in slurmpack.read(path) if r.type == "REQUEST_STATS_INFO")
    found = rows_of(stats(path, "--by", "server,type", "--until", asked), "server", "type")
    # slurmctld counts no handshake, nor the question that it is answering.
    for type_ in listed.keys() - {"REQUEST_PERSIST_INIT", "REQUEST_STATS_INFO"}:
        assert (type_, found["127.0.0.1:6817", type_]["count"]) == (type_, int(listed[type_]))


@each_capture()
def test_each_byte_of_a_batch_counts_once(stats, name):
    path, payloads = capture(name) / "drain.pcap", {}
    with path.open("rb") as file:
        for _, data in dpkt.pcap.Reader(file):
            segment = dpkt.sll2.SLL2(data).data.data
            if segment.data:
                payloads[segment.sport, segment.dport, segment.seq] = len(segment.data)
    document = stats(path)
    replies = sum(row["bytes"] for row in document["replies"])
    assert document["total"]["bytes"] + replies == sum(payloads.values())
    sent = rows_of(document, "type")["DBD_STEP_COMPLETE",]
    queued = rows_of(stats(capture(name) / "dbd.messages"), "type")["DBD_STEP_COMPLETE",]
    assert sent["count"] == sent["replies"] == queued["count"]
    assert sent["timed"] < sent["count"]


def test_a_trace(stats):
    found = rows_of(stats(capture("22.05") / "slurmd.strace.gz"), "type")
    logged = (capture("22.05") / "expected" / "stepd_completion.log").read_text().splitlines()
    completions = found["REQUEST_STEP_COMPLETION",]
    assert completions["count"] == completions["timed"] == len(logged)


@pytest.mark.parametrize(
    ("by", "words"), [("type", "REQUEST_JOB_INFO"), ("interval,client", "10.0.0.3")]
)
def test_plots(cli, flood, tmp_path, by, words):
    path = tmp_path / "plot.svg"
    assert cli("stats", flood, "--by", by, "--plot", path).status == 0
    assert words in path.read_text()
    assert "use --force" in cli("stats", flood, "--plot", path).err


def test_a_plot_names_its_missing_extra(cli, flood, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, out, err = cli("stats", flood, "--plot", tmp_path / "plot.png")
    assert (status, out, "slurmpack[plot]" in err) == (2, "", True)


@pytest.mark.parametrize("listing", ["PARTITION", "JOB", "NODE", "BUILD"])
def test_damage_inside_a_listing_is_reported_as_by_check(cli, tmp_path, listing):
    reply = rpc(f"RESPONSE_{listing}_INFO", b"\0\0\0\1" + b"\xee" * 40)
    path = write(tmp_path / "damaged.pcap", [exchange(0, rpc("REQUEST_PING"), reply)])
    outcome = cli("stats", path)
    assert (outcome.status, cli("check", path).status) == (1, 1)
    assert f"RESPONSE_{listing}_INFO" in outcome.err


@pytest.mark.parametrize("repack", [bytes, gzip.decompress])
def test_a_capture_and_its_copy_count_once(stats, tmp_path, repack):
    original = capture("22.05") / "cluster.pcap.gz"
    (tmp_path / "copy").write_bytes(repack(original.read_bytes()))
    assert stats(original, tmp_path / "copy") == stats(original)


def test_a_queue_and_its_copy_count_once(stats, tmp_path):
    original = capture("22.05") / "dbd.messages"
    (tmp_path / "copy").write_bytes(original.read_bytes())
    assert stats(original, tmp_path / "copy", original)["total"]["count"] == 49


def test_what_two_hosts_captured_counts_once_and_a_repeat_twice(stats, tmp_path):
    pings = [exchange(n, rpc("REQUEST_PING"), code(), port=40000) for n in range(0, 50, 5)]
    write(tmp_path / "controller.pcap", pings[:7])
    write(tmp_path / "node.pcap", pings[3:], ahead=2.5, out=0.001, back=0.001)
    total = stats(tmp_path)["total"]
    assert (total["count"], total["replies"], total["timed"]) == (10, 10, 10)
    write(tmp_path / "next-day.pcap", pings, ahead=86_400)
    assert stats(tmp_path)["total"]["count"] == 20


def test_top_cuts_the_table_of_reply_types_too(cli):
    path = busy("26.05") / "cluster.pcap.gz"
    cut = cli("stats", path, "--by", "type", "--top", 4).out
    _, *rows, more = cut.split("\n\n")[-1].splitlines()
    _, *every = cli("stats", path, "--by", "type").out.split("\n\n")[-1].splitlines()
    assert [row.split() for row in rows] == [row.split() for row in every[:4]]
    assert more.startswith(f"({len(every) - 4} more;")
