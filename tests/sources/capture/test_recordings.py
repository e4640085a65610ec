"""Real clusters' traffic, judged by what Slurm's own commands and database said."""

import json
import re
from collections import Counter
from functools import cache

import pytest

import slurmpack
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.wire.step_ids import step_number_from_sql
from tests.recordings import FIXTURES, NEWEST, capture, each_capture, expected_rows
from tests.sources.capture.building import Reading, recorded

each_cluster = each_capture("cluster.pcap.gz")


@cache
def reading(name, file="cluster.pcap.gz"):
    return Reading(capture(name) / file)


def of_type(name, type_):
    return [record for record in reading(name).records if record.type == type_]


def assert_clean(found, release):
    assert found.problems == []
    assert {record.release for record in found.records} == {release}
    for record in found.records:
        assert not record.type.startswith("UNKNOWN")
        assert record.body is None or slurmpack.encode(record.body, release) == record.raw


@each_cluster
def test_a_cluster_decodes_cleanly_and_encodes_to_its_bytes(name):
    assert len(reading(name).records) > 1000
    assert_clean(reading(name), name[:5])


@each_capture()
def test_a_drain_delivers_each_queued_message_once(name):
    found = reading(name, "drain.pcap")
    queued = Counter((r.type, r.raw) for r in slurmpack.read(capture(name) / "dbd.messages"))
    sent = Counter((record.type, record.raw) for record in found.records)

    assert_clean(found, name[:5])
    assert not queued - sent
    # slurmctld itself repeats some job completions once slurmdbd is back.
    assert {type_ for type_, raw in queued if sent[type_, raw] > queued[type_, raw]} <= {
        "DBD_JOB_COMPLETE"
    }
    assert all("error" not in r.extra for r in found.records if "MULT" in r.type)


@each_cluster
def test_step_completions_are_the_finished_rows(name):
    jobs = {row["job_db_inx"]: int(row["id_job"]) for row in expected_rows(name, "job_table.tsv")}
    rows = {
        (
            jobs[row["job_db_inx"]],
            step_number_from_sql(int(row["id_step"]), name[:5]),
            *(int(row[column]) for column in ("time_end", "user_sec", "user_usec", "sys_usec")),
        )
        for row in expected_rows(name, "step_table.tsv")
        if int(row["time_end"])
    }
    records = reading(name).records + reading(name, "drain.pcap").records
    steps = [record.body for record in records if record.type == "DBD_STEP_COMPLETE"]
    times = ("user_cpu_sec", "user_cpu_usec", "sys_cpu_usec")

    assert rows == {
        (
            *(step.step_id.job_id, step.step_id.step_id, step.end_time),
            *(getattr(step.jobacct, field, 0) for field in times),
        )
        for step in steps
    }


SDIAG_LINES = {
    "Server thread count": "server_thread_count",
    "Agent queue size": "agent_queue_size",
    "Agent count": "agent_count",
    "Agent thread count": "agent_thread_count",
    "DBD Agent queue size": "dbd_agent_queue_size",
    **{f"Jobs {word}": f"jobs_{word}" for word in ("submitted", "started", "completed")},
    **{f"Jobs {word}": f"jobs_{word}" for word in ("canceled", "failed", "pending", "running")},
    "Last cycle": "schedule_cycle_last bf_cycle_last",
    "Max cycle": "schedule_cycle_max bf_cycle_max",
    "Total cycles": "schedule_cycle_counter bf_cycle_counter",
    "Mean cycle": "schedule_cycle_sum/schedule_cycle_counter bf_cycle_sum/bf_cycle_counter",
    "Mean depth cycle": "schedule_cycle_depth/schedule_cycle_counter",
    "Last queue length": "schedule_queue_len bf_queue_len",
    "Total backfilled jobs (since last slurm start)": "bf_backfilled_jobs",
    "Total backfilled jobs (since last stats cycle start)": "bf_last_backfilled_jobs",
    "Last depth cycle": "bf_last_depth",
    "Last depth cycle (try sched)": "bf_last_depth_try",
    "Depth Mean": "bf_depth_sum/bf_cycle_counter",
    "Depth Mean (try depth)": "bf_depth_try_sum/bf_cycle_counter",
    "Queue length mean": "bf_queue_len_sum/bf_cycle_counter",
    "Last table size": "bf_table_size",
    "Mean table size": "bf_table_size_sum/bf_cycle_counter",
    "Latency for 1000 calls to gettimeofday()": "gettimeofday_latency",
}


@each_cluster
def test_the_statistics_reply_is_what_sdiag_printed(name):
    (reply,) = of_type(name, "RESPONSE_STATS_INFO")
    stats, printed = reply.body, (capture(name) / "expected" / "sdiag.txt").read_text()
    checked = 0
    for label, formulas in SDIAG_LINES.items():
        values = re.findall(rf"^\s*{re.escape(label)}: *(\d+)", printed, re.MULTILINE)
        for value, formula in zip(values, formulas.split(), strict=False):
            total, *count = (getattr(stats, field) for field in formula.split("/"))
            assert int(value) == total // (count or [1])[0], label
            checked += 1
    assert checked > 15

    # slurmctld counts a connection that sent no message under NO_VAL.
    numbers = {**numbers_by_name("rpc_types", reply.release), "UNKNOWN_65534": 65534}
    by_type = {numbers[type_]: load for type_, load in stats.by_type(reply.release).items()}
    pattern = r"\( *(\d+)\) count:(\d+) +ave_time:(\d+) +total_time:(\d+)"
    for part, loads in zip(
        printed.partition("by user")[::2], (by_type, stats.by_user()), strict=True
    ):
        rows = {int(key): tuple(map(int, rest)) for key, *rest in re.findall(pattern, part)}
        assert bool(rows) == (name >= "14.11")
        assert rows == {
            key: (load.calls, load.mean_microseconds, load.total_microseconds)
            for key, load in loads.items()
        }


@each_cluster
def test_the_stat_replies_are_what_sstat_printed(name):
    (row,) = expected_rows(name, "sstat.psv")
    replies = [r for r in of_type(name, "RESPONSE_JOB_STEP_STAT") if str(r.step_id) == row["JobID"]]
    usages = [reply.body.jobacct for reply in replies]
    if name.endswith("no-gather"):
        assert set(usages) == {None}
        return

    def size(column):
        return int(row[column].rstrip("K")) * (1024 if row[column].endswith("K") else 1)

    tasks = sum(reply.body.num_tasks for reply in replies)
    assert tasks == int(row["NTasks"])
    assert max(usage.peak_memory_bytes for usage in usages) == size("MaxRSS")
    assert sum(usage.total_memory_bytes for usage in usages) // tasks == size("AveRSS")


@each_cluster
def test_each_reply_of_slurmdbd_names_the_request_it_is_paired_with(name):
    records = reading(name).records
    requests = {(r.connection, r.offset): r for r in records if "request_type" not in r.extra}
    for reply in of_type(name, "PERSIST_RC") + of_type(name, "DBD_RC"):
        request = requests[reply.connection, reply.request_offset]
        assert (request.sender, request.type) == (reply.receiver, reply.request_type)
        assert reply.reply_seconds == pytest.approx(reply.time - request.time, abs=1e-6)
        if not request.type.endswith("_INIT"):
            assert int.from_bytes(reply.raw[-2:], "big") == request.type_number
    for reply in of_type(name, "DBD_ID_RC"):
        assert requests[reply.connection, reply.request_offset].body.job_id == reply.body.job_id


@pytest.mark.parametrize("name", ["22.05", "26.05"])
def test_what_slurmdbd_tells_a_new_cluster_is_no_error(name, cli):
    replies = [r for r in of_type(name, "PERSIST_RC") if r.body.rc > 10_000]
    out = cli("decode", capture(name) / "cluster.pcap.gz", "--type", "PERSIST_RC").out

    assert replies
    assert not any("error" in r.extra or "return_code" in r.extra for r in replies)
    assert "asks=ACCOUNTING_FIRST_REG" in out
    assert ("cluster_id=3521" in out) == (name == "26.05")


def test_forwarded_requests_are_answered_by_each_node():
    records = reading("25.05-stepmgr").records
    forwarded = {r.offset: r.forward_to for r in records if "forward_to" in r.extra}
    gathered = [record for record in records if "node" in record.extra]

    assert {record.type for record in gathered} >= {"RESPONSE_SLURM_RC", "RESPONSE_JOB_STEP_STAT"}
    assert all(record.request_offset in forwarded for record in gathered)
    for record in gathered:
        assert "[" in (nodes := forwarded[record.request_offset]) or record.node == nodes


def test_auth_slurm_tells_the_user():
    submissions = of_type("25.11-auth-slurm", "REQUEST_SUBMIT_BATCH_JOB")
    assert {(record.auth, record.uid) for record in submissions} == {
        ("slurm", 1001),
        ("slurm", 1002),
    }


def test_a_lossy_capture_gives_every_whole_message_and_each_gap():
    kept = set(recorded("22.05-lossy"))
    lost = [packet for packet in recorded("22.05") if packet not in kept]
    whole, lossy = reading("22.05"), reading("22.05-lossy")
    reported = re.findall(r":(\d+) > \S+:(\d+): ([\d,]+) bytes", "\n".join(lossy.problems))
    bytes_reported, bytes_lost = Counter(), Counter()
    for sender, receiver, size in reported:
        bytes_reported[int(sender), int(receiver)] += int(size.replace(",", ""))
    for packet in lost:
        bytes_lost[packet.sender[1], packet.receiver[1]] += len(packet.payload)

    def key(record):
        return record.sender, record.receiver, record.time, record.type, record.raw

    def is_hit(record):
        """The first frame that a lost packet's sender completes from then on holds it."""
        route, time = (record.sender, record.receiver), round(record.time * 1e6)
        return (*route, time) in broken

    broken = set()
    for packet in lost:
        route = tuple(f"{host}:{port}" for host, port in (packet.sender, packet.receiver))
        times = (round(r.time * 1e6) for r in whole.records if (r.sender, r.receiver) == route)
        broken.add((*route, next((t for t in times if t >= packet.microseconds), None)))
    found, requests = Counter(map(key, lossy.records)), {key(r): r.extra for r in whole.records}

    assert len(lost) == 40
    assert bytes_reported == bytes_lost
    assert not found - Counter(map(key, whole.records))
    assert not Counter(key(r) for r in whole.records if not is_hit(r)) - found
    for record in lossy.records:
        assert record.extra.get("request_time") in (None, requests[key(record)].get("request_time"))


def test_exit_status_is_one_only_for_loss(cli):
    assert cli("decode", capture("22.05") / "cluster.pcap.gz")[::2] == (0, "")
    assert cli("decode", capture("22.05-lossy") / "cluster.pcap.gz").status == 1


@pytest.mark.parametrize("name", ["14.03", "22.05", "25.11-auth-slurm"])
@pytest.mark.parametrize(
    "form", [("--format", "jsonl"), ("-v",), ("--explain", "--type", "*MULT*,*INIT")]
)
def test_secrets_stay_hidden(name, form, cli):
    out = cli("decode", capture(name) / "cluster.pcap.gz", *form).out
    for secret in (b"MUNGE:", b"eyJ", b"#!/bin/", b"PATH=/"):
        assert secret.decode() not in out
        assert secret.hex() not in out or len(secret) < 4
        assert secret.hex(" ") not in out or len(secret) < 4


def test_credentials_are_shown_on_request(cli):
    path = capture("22.05") / "drain.pcap"
    out = cli("decode", path, "--format", "jsonl", "--show-secrets").out
    assert bytes.fromhex(json.loads(out.splitlines()[0])["credential"]["$bytes"])[:6] == b"MUNGE:"


def test_the_job_filter_shows_replies_with_their_requests(cli):
    out = cli("decode", capture("22.05") / "cluster.pcap.gz", "--job", "1008.0").out
    assert "RESPONSE_JOB_STEP_STAT step=1008.0 node=n3 tasks=1" in out
    assert "RESPONSE_SLURM_RC rc=0 step=1008.0" in out


def test_a_real_cluster_refusing_wrong_releases_and_scanners(cli):
    status, out, err = cli("decode", FIXTURES / "refusals.pcap.gz")

    assert status == 1, "three messages are of a release that is not known"
    assert "RESPONSE_STATS_INFO top_uids=0:0" in out
    for note in (
        ":6817: REQUEST_PING of release 19.05 was closed without reply; it is outside the window",
        ":6819: REQUEST_PERSIST_INIT of release 24.05 was refused with SLURM_ERROR; it is outside",
        f":6818: protocol version 12032 is newer than {NEWEST}",
        ":6819: traffic that is not Slurm's on a Slurm port",
        ":6817: TLS",
    ):
        assert note in err


def test_the_end_of_a_batch_script_belongs_to_the_batch_step(cli):
    out = cli("decode", capture("22.05") / "cluster.pcap.gz", "--job", "1001.batch").out
    assert "REQUEST_COMPLETE_BATCH_SCRIPT step=1001.batch" in out
