import gzip
import re
import tarfile
from collections import Counter
from dataclasses import replace
from datetime import datetime, timezone
from itertools import pairwise

import dpkt
import pytest

import slurmpack
from slurmpack.messages import RequestCompleteBatchScript
from slurmpack.reports.timeline.days import unwrapped
from slurmpack.wire import StepId
from tests.recordings import capture
from tests.statistics.traffic import START, code, exchange, message, rpc, write


def pings(client, count=10, start=0):
    times = range(start, start + count)
    return [exchange(n, rpc("REQUEST_PING", uid=n), code(), client=client) for n in times]


@pytest.fixture
def incident(tmp_path):
    """Two nodes talk to a controller. One's clock is 2.5 s ahead, the other's 100 s behind."""
    a, b, folder = pings("10.0.0.2"), pings("10.0.0.3", start=20), tmp_path / "incident"
    write(folder / "a" / "slurm.pcap", a, ahead=2.5, out=0.0004, back=0.0002)
    write(folder / "b" / "slurm.pcap", b, ahead=-100, out=0.002, back=0.002)
    write(folder / "controller" / "slurm.pcap", a + b)
    return folder


def clocks(lines):
    return {
        line["source"].split("/")[-2]: (line["clock_offset"], line["clock_accuracy"])
        for line in lines
    }


def test_clocks_are_estimated_within_the_stated_accuracy(timeline, incident):
    lines, notes = timeline(incident)
    found = clocks(lines)
    assert found["controller"] == (0, None)
    assert found["a"] == pytest.approx((-2.4999, 0.0003), abs=3e-6)
    assert found["b"] == pytest.approx((100, 0.002), abs=3e-6)
    assert re.search(r"a/slurm.pcap: -2.4999\d\ds is added .* within 0.000[23]\d\ds; .* 20 ", notes)


def test_a_message_that_two_captures_saw_is_shown_once_and_in_order(timeline, incident):
    lines, _ = timeline(incident)
    assert [line["type"] for line in lines] == ["REQUEST_PING", "RESPONSE_SLURM_RC"] * 20
    assert all(len(line["also_in"]) == 1 for line in lines)
    times = [line["time"] - START for line in lines[::2]]
    assert times == pytest.approx([*range(10), *range(20, 30)], abs=0.003)


def test_a_tarball_gives_the_same(cli, incident, tmp_path):
    with tarfile.open(tmp_path / "incident.tgz", "w:gz") as tarball:
        tarball.add(incident, "incident")
    text = cli("timeline", tmp_path / "incident.tgz").out
    assert text == cli("timeline", incident).out
    assert re.match(r"\S+  a/slurm.pcap .* REQUEST_PING .*\(also in controller/slurm.pcap\)", text)


def test_a_given_offset_anchors_the_estimates(timeline, incident):
    found = clocks(timeline(incident, "--clock-offset", "b=0")[0])
    assert found["b"] == (0, None)
    assert found["controller"] == pytest.approx((-100, 0.002), abs=3e-6)
    assert found["a"] == pytest.approx((-102.4999, 0.0023), abs=5e-6)


def test_given_offsets_replace_all_estimates(timeline, incident):
    lines, notes = timeline(incident, "--clock-offset", "*=0", "--clock-offset", "b/*.pcap=+100")
    assert (len(lines), notes) == (60, "")


def test_time_filters_use_corrected_times_and_no_filter_changes_a_clock(timeline, incident):
    lines, _ = timeline(incident, "--since", START + 25, "--type", "REQUEST_PING")
    assert [line["uid"] for line in lines] == [26, 27, 28, 29]
    assert clocks(lines)["b"] == pytest.approx((100, 0.002), abs=3e-6)


def test_drift_widens_the_accuracy(timeline, tmp_path):
    traffic = pings("10.0.0.2")
    drifted = [[(time * 1.01, *rest) for time, *rest in packets] for packets in traffic]
    write(tmp_path / "a" / "p", traffic)
    write(tmp_path / "b" / "p", drifted, ahead=5)
    offset, accuracy = clocks(timeline(tmp_path)[0])["b"]
    assert (offset - accuracy, offset + accuracy) == pytest.approx((-5.09, -5), abs=1e-4)


def test_one_way_traffic_claims_no_accuracy(timeline, tmp_path):
    traffic = [packets[:3] for packets in pings("10.0.0.2")]
    write(tmp_path / "a" / "p", traffic)
    write(tmp_path / "b" / "p", traffic, ahead=5)
    lines, notes = timeline(tmp_path)
    assert (len(lines), "unknown travel time" in notes) == (10, True)


def test_equal_bytes_on_a_reused_port_are_not_one_message(timeline, tmp_path):
    for name, start in (("a", 0), ("b", 600)):
        same = exchange(start + 10.5, rpc("REQUEST_PING", uid=999), code(), port=40000)
        around = pings("10.0.0.2", 20, start)
        write(tmp_path / name / "p", [*around[:11], same, *around[11:]])
    lines, notes = timeline(tmp_path)
    assert (len(lines), set(clocks(lines).values())) == (84, {(0, None)})
    assert "taken as right" in notes


def test_a_real_capture_and_its_late_copy(timeline, tmp_path):
    original = capture("22.05") / "cluster.pcap.gz"
    with gzip.open(original) as source, (tmp_path / "late.pcap").open("wb") as copy:
        writer = dpkt.pcap.Writer(copy, snaplen=1 << 18)
        for time, data in dpkt.pcap.Reader(source):
            writer.writepkt(data, time + 7.25)
    lines, notes = timeline(original, tmp_path / "late.pcap")
    assert Counter(line["type"] for line in lines) == Counter(
        record.type for record in slurmpack.read(original)
    )
    assert "-7.250000s is added" in notes


def batch_end(time, client, node):
    body = RequestCompleteBatchScript(
        jobacct=None, job_rc=0, slurm_rc=0, step_id=StepId(job_id=5), user_id=0, node_name=node
    )
    return exchange(time, message("REQUEST_COMPLETE_BATCH_SCRIPT", body), code(), client=client)


def test_host_names_are_given_or_learnt(cli, tmp_path):
    claims = [("2", "n\x1b2"), ("3", "n3"), ("3", "n4"), ("5", "n5"), ("6", "n6")]
    ends = [batch_end(20 + n, f"10.0.0.{host}", node) for n, (host, node) in enumerate(claims)]
    path = write(tmp_path / "p", [*pings("10.0.0.2", 1), *ends])
    (tmp_path / "hosts").write_text("# site\n10.0.0.1\thead alias\n::ffff:10.0.0.5 five # x\n")
    flags = ("--hosts", tmp_path / "hosts", "--host", "10.0.0.1:6817=ctld")
    routes = re.findall(r"(\S+):\d+ > (\S+) REQ", cli("timeline", path, *flags).out)
    senders = ["n\\x1b2", "n\\x1b2", "10.0.0.3", "10.0.0.3", "five", "n6"]
    assert routes == [(sender, "ctld:6817") for sender in senders]


def test_a_real_folder_is_complete_and_in_order(timeline):
    lines, _ = timeline(capture("26.05"))
    places = Counter((record.source, record.offset) for record in slurmpack.read(capture("26.05")))
    assert Counter((line["source"], line["offset"]) for line in lines) == places
    times = [line["timeline_time"] for line in lines if line["time_basis"]]
    assert times == sorted(times)
    assert {line["time_basis"] for line in lines} == {"capture", "message", None}


def test_secrets_are_hidden_unless_asked_for(cli):
    drain = capture("22.05") / "drain.pcap"
    assert "#!/bin" not in cli("timeline", drain, "--format=jsonl").out
    assert "#!/bin" in cli("timeline", drain, "--format=jsonl", "--show-secrets").out


def logged_completions():
    log = (capture("22.05") / "expected" / "stepd_completion.log").read_text()
    moments = map(datetime.fromisoformat, re.findall(r"\[(.*?)\]", log))
    return [moment.replace(tzinfo=timezone.utc).timestamp() for moment in moments]


@pytest.mark.parametrize("dating", ["drain.pcap", "--date=2026-12-25"])
def test_a_trace_with_times_of_day_gets_its_date(timeline, dating):
    folder = capture("22.05")
    dated = dating if dating.startswith("--") else folder / dating
    lines, notes = timeline(folder / "slurmd.strace.gz", dated, "--type=REQUEST_STEP_COMPLETION")
    times = [line["timeline_time"] for line in lines]
    assert times == pytest.approx(logged_completions(), abs=0.1)
    assert ("placed on 2026-12-25" in notes) == (dating == "drain.pcap")


def test_a_trace_that_nothing_dates_keeps_its_times_of_day(cli):
    _, out, err = cli("timeline", capture("22.05") / "slurmd.strace.gz")
    assert out.splitlines()[-1].startswith("03:21:4")
    assert "unless you give --date" in err


def test_times_of_day_go_on_past_midnight():
    assert [unwrapped(*pair) for pair in [(5, None), (5, 86390), (86399, 86405)]] == [
        5,
        86405,
        86399,
    ]


def test_a_trace_with_no_times_comes_last(timeline, tmp_path):
    trace = gzip.decompress((capture("22.05") / "slurmd.strace.gz").read_bytes())
    (tmp_path / "bare").write_bytes(re.sub(rb"(?m)^(\d+ +)[\d:.]+ ", rb"\1", trace))
    lines, notes = timeline(tmp_path / "bare", capture("22.05") / "drain.pcap")
    kinds = [line["channel"] == "stepd" for line in lines]
    assert (kinds, any(kinds)) == (sorted(kinds), True)
    assert "with no time; shown last" in notes
    assert "left out" in timeline(tmp_path / "bare", "--since", "2020-01-01")[1]


def test_a_queued_record_with_no_time_stays_beside_its_neighbours(timeline):
    lines, notes = timeline(capture("22.05") / "dbd.messages")
    offsets = [line["offset"] for line in lines]
    assert offsets[-1] == max(offsets)
    for earlier, line in pairwise(lines):
        assert line["time_basis"] or earlier["offset"] < line["offset"]
    assert ("beside their neighbours" in notes) == any(not line["time_basis"] for line in lines)


def test_the_chart_names_jobs_and_steps_as_they_are_written(cli, tmp_path):
    lines = cli("decode", capture("26.05") / "dbd.messages", "--format=jsonl", "--show-secrets").out
    (tmp_path / "q.jsonl").write_text(lines.replace("sweep-24462", "$x^{$"))
    cli("encode", tmp_path / "q.jsonl", "-o", tmp_path / "q")
    assert cli("timeline", tmp_path / "q", "--plot", tmp_path / "jobs.svg").status == 0
    chart = (tmp_path / "jobs.svg").read_text()
    for words in ("$x^{$  1012", "solve  1012.0", "1013.batch", "FAILED", "suspended"):
        assert words in chart


def test_a_chart_leaves_out_steps_before_it_grows_too_tall(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("slurmpack.reports.timeline.chart._MOST_BARS_IF_BRIEF", 15)
    status, _, err = cli(
        "timeline", capture("26.05") / "dbd.messages", "--plot", tmp_path / "c.svg"
    )
    chart = (tmp_path / "c.svg").read_text()
    assert (status, "the chart leaves out" in err) == (0, True)
    assert ("  1012<" in chart, "1013.batch" in chart) == (True, False)


def test_the_chart_of_a_month_counts_its_jobs(cli, tmp_path, monkeypatch):
    from matplotlib.axes import Axes

    from tests.tables.support import archive_of, archived

    first, hours, job = 1_772_323_200, range(30 * 24), archived("job_table")[0]
    jobs = [
        replace(
            job, id_job=hour + 1, job_db_inx=hour + 1, state=5 if hour % 6 == 0 else 3,
            time_submit=(submit := first + 3600 * hour), time_start=submit + 900,
            time_end=submit + 2700,
        )
        for hour in hours
    ]  # fmt: skip
    (tmp_path / "month").write_bytes(archive_of("job_table", jobs))
    drawn, stairs = {}, Axes.stairs

    def spy(axes, tops, edges, **style):
        drawn[style["label"]] = set(tops - style["baseline"])
        stairs(axes, tops, edges, **style)

    monkeypatch.setattr(Axes, "stairs", spy)
    status, _, err = cli("timeline", tmp_path / "month", "--plot", tmp_path / "month.png")
    assert (status, "720 jobs are too many for a bar each" in err) == (0, True)
    assert drawn == {"running": {0.5}, "waiting": {0.25}, "COMPLETED": {5}, "FAILED": {1}}
    height = int.from_bytes((tmp_path / "month.png").read_bytes()[20:24], "big")
    assert height < 1000


def test_no_chart_is_written_without_jobs(cli, incident, tmp_path):
    status, _, err = cli("timeline", incident, "--plot", tmp_path / "jobs.png")
    assert (status, "not written" in err, (tmp_path / "jobs.png").exists()) == (2, True, False)


def test_damage_gives_status_1_and_the_rest(cli):
    status, out, _ = cli("timeline", capture("22.05-lossy") / "cluster.pcap.gz")
    assert (status, "DBD_STEP_COMPLETE" in out) == (1, True)


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("--host=node5=10.0.0.5", "is not like 10.0.0.5=node5"),
        ("--host=10.0.0.5:x=n", "is not like"),
        ("--clock-offset=a=nan", "is not like"),
        ("--clock-offset=c=1", "matches no file"),
        ("--date=yesterday", "is not a date"),
        (f"--hosts={__file__}", "line 1: expected an address"),
        ("--hosts=missing", "No such file"),
    ],
)
def test_wrong_usage(cli, incident, flag, reason):
    status, out, err = cli("timeline", incident, flag)
    assert (status, out) == (2, "")
    assert reason in err
