import copy
import struct

import pytest

import slurmpack
from tests.recordings import capture, each_capture, expected_rows
from tests.statistics.traffic import START, code, exchange, message, write


def hops_in(lines):
    return [line for line in lines if "usage" in line]


@each_capture("cluster.pcap.gz")
def test_real_usage_arrives_unchanged_and_is_what_slurmdbd_stored(timeline, name):
    jobs = {row["job_db_inx"]: row["id_job"] for row in expected_rows(name, "job_table.tsv")}
    stored = {
        (int(jobs[row["job_db_inx"]]), int(row["id_step"])): row
        for row in expected_rows(name, "step_table.tsv")
    }
    paths = [*capture(name).glob("*.gz")]
    hops = hops_in(timeline(*paths, "--job", ",".join(jobs.values()))[0])
    assert [hop["usage_changes"] for hop in hops if hop["usage_changes"]] == []
    lost = any(hop["usage_remark"].startswith("ALREADY MISSING") for hop in hops)
    assert lost == (name == "25.11-auth-slurm")
    ends = [hop for hop in hops if hop["type"] == "DBD_STEP_COMPLETE"]
    assert not any(hop["usage_remark"] == "first seen" for hop in ends)
    first_steps = [hop for hop in ends if hop["body"]["step_id"]["step_id"] == 0]
    assert len(first_steps) > 5
    for hop in first_steps:
        row = stored[hop["body"]["step_id"]["job_id"], 0]
        seconds = int(row["user_sec"]) + int(row["user_usec"]) / 1e6
        assert (hop["usage"]["user_cpu_seconds"] or 0) == pytest.approx(seconds)


def test_text_follows_a_step_from_its_nodes_to_slurmdbd(cli):
    paths = [capture("22.05") / name for name in ("cluster.pcap.gz", "slurmd.strace.gz")]
    table = cli("timeline", *paths, "--job", "1011.0").out.partition("hop by hop\n")[2]
    rows = [line.split() for line in table.splitlines()[1:]]
    types = ["REQUEST_STEP_COMPLETE", "REQUEST_STEP_COMPLETION"] * 7
    assert [row[1] for row in rows] == [*types, "REQUEST_STEP_COMPLETE", "DBD_STEP_COMPLETE"]
    assert "no less than the 7 above" in " ".join(rows[-2])
    assert rows[-1][-1] == "unchanged"


def test_a_batch_step_is_followed_though_its_message_names_only_the_job(timeline):
    hops = hops_in(timeline(capture("22.05") / "cluster.pcap.gz", "--job", "1011.batch")[0])
    assert [(hop["type"], hop["usage_remark"]) for hop in hops] == [
        ("REQUEST_COMPLETE_BATCH_SCRIPT", "first seen"),
        ("DBD_STEP_COMPLETE", "unchanged"),
    ]


@pytest.fixture(scope="module")
def real():
    records = slurmpack.read(capture("22.05") / "cluster.pcap.gz")
    return {r.type: r.body for r in records if r.type.endswith(("STEP_COMPLETE", "STEP_START"))}


@pytest.fixture
def remarks(timeline, real, tmp_path):
    """For nodes' reports (time, first rank, last rank, user seconds), and runs (start, seconds)."""

    def body(type_, seconds=None, **fields):
        made = copy.deepcopy(real[type_])
        made.step_id.job_id, made.step_id.step_id = 5, 0
        for name, value in fields.items():
            setattr(made, name, value)
        if seconds is not None:
            usage = made.jobacct
            usage.user_cpu_sec, usage.user_cpu_usec = seconds, 0
            usage.sys_cpu_sec = usage.sys_cpu_usec = 0
            usage.tres_ids = []
        return made

    def run(reports, runs, nodes=2):
        type_, traffic = "REQUEST_STEP_COMPLETE", []
        for time, first, last, seconds in reports:
            report = body(type_, seconds, range_first=first, range_last=last)
            traffic.append(exchange(time, message(type_, report), code()))
        payloads = [struct.pack(">I", 8) + b"VER9728\0"]
        for start, seconds in runs:
            begun = body("DBD_STEP_START", start_time=START + start, node_cnt=nodes)
            times = {"start_time": START + start, "end_time": START + start + 50}
            for number, made in (
                (1442, begun),
                (1441, body("DBD_STEP_COMPLETE", seconds, **times)),
            ):
                payloads.append(struct.pack(">H", number) + slurmpack.encode(made, release="22.05"))
        framed = (struct.pack("<I", len(p)) + p + struct.pack("<I", 0xDEAD3219) for p in payloads)
        (tmp_path / "queue").write_bytes(b"".join(framed))
        write(tmp_path / "capture", traffic)
        return [hop["usage_remark"] for hop in hops_in(timeline(tmp_path, "--job", 5)[0])]

    return run


TWO_NODES = [(1, 0, 0, 3), (2, 1, 1, 4)]


@pytest.mark.parametrize(
    ("stored", "nodes", "remark"),
    [
        (7, 2, "the sum of 2 above"),
        (4, 2, "CHANGED: user 7.000s -> 4.000s"),
        (11, 2, "CHANGED: user 7.000s -> 11.000s"),
        (11, 3, "no less than the 2 above that it holds"),
        (4, 3, "CHANGED: user 7.000s -> 4.000s"),
    ],
)
def test_the_stored_value_is_compared_with_the_nodes_reports(remarks, stored, nodes, remark):
    assert remarks(TWO_NODES, [(0, stored)], nodes) == ["first seen", "first seen", remark]


def test_the_hop_that_loses_time_is_the_one_marked(remarks):
    found = remarks([(1, 1, 1, 4), (2, 0, 1, 3)], [(0, 3)])
    assert found == ["first seen", "CHANGED: user 4.000s -> 3.000s", "unchanged"]


def test_a_report_sent_twice_counts_once(remarks):
    assert remarks([*TWO_NODES, (3, 1, 1, 4)], [(0, 7)])[-2:] == ["unchanged", "the sum of 2 above"]


def test_the_runs_of_a_requeued_job_are_kept_apart(remarks):
    found = remarks([(1, 0, 1, 9), (101, 0, 1, 2)], [(0, 9), (100, 2)])
    assert found == ["first seen", "unchanged"] * 2
