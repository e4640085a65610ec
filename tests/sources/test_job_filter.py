"""--job on traffic: requests that name their job only in the reply, and the other way round."""

import json
import struct

import pytest

import slurmpack
from slurmpack.sources.filters import Filters, parse_jobs
from slurmpack.sources.filters.job_ids import job_ids_in
from slurmpack.sources.traffic import new_jobs
from slurmpack.testing import build
from slurmpack.wire import NO_VAL, StepId
from tests.recordings import busy, capture, each_busy, expected_rows
from tests.sources.capture.building import START, Wire, pcap, read, return_code, rpc
from tests.traffic import MANAGED, each_managed, records_of

REQUEST = build("REQUEST_SUBMIT_BATCH_JOB", "22.05", step_id=StepId(job_id=NO_VAL))
SBATCH = rpc("22.05", 4003, slurmpack.encode(REQUEST, "22.05"))
ACCEPTED = rpc("22.05", 4004, struct.pack(">4I", 12, 0xFFFFFFFB, 0, 0))
PING = rpc("22.05", 1008)


def selected(path, jobs):
    return list(filter(Filters(jobs=parse_jobs(str(jobs))).accepts, records_of(path)))


def row_of(name, job_name):
    return next(r for r in expected_rows(name, "job_table.tsv", busy) if r["job_name"] == job_name)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("12", [12]),
        ("12, 13", [12, 13]),
        ("12+1", [12]),
        ("12_[1-3,5]", [12]),
        ("12_1-3,5,14_2", [12, 14]),
        ("s0BNMAPK9GKX00", []),
        ("1" * 5000, []),
    ],
)
def test_ids_in_text(text, ids):
    assert list(job_ids_in(text)) == ids


@each_busy("cluster.pcap.gz")
def test_a_job_from_sbatch_to_a_refused_scancel(name):
    job = int(row_of(name, "still-running")["id_job"])
    first, *_ = found = selected(busy(name) / "cluster.pcap.gz", job)
    types = [record.type for record in found]

    assert (first.body.name, first.step_id.job_id) == ("still-running", job)
    assert found[types.index("RESPONSE_SUBMIT_BATCH_JOB")].request_offset == first.offset
    assert types.count("REQUEST_SUBMIT_BATCH_JOB") == 1
    assert types.count("REQUEST_BATCH_JOB_LAUNCH") == 1
    assert {"REQUEST_LAUNCH_PROLOG", "REQUEST_LAUNCH_TASKS", "DBD_JOB_START"} <= set(types)
    refusal = next(record for record in found if record.error == "ESLURM_ACCESS_DENIED")
    assert (refusal.request_type, refusal.step_id.job_id) == ("REQUEST_KILL_JOB", job)
    assert refusal.request_offset in [record.offset for record in found]


@each_busy("cluster.pcap.gz")
def test_a_step_is_found_from_its_creation(name):
    job = row_of(name, "traced")["id_job"]
    path = busy(name) / "cluster.pcap.gz"
    types = [record.type for record in selected(path, f"{job}.0")]
    assert {"REQUEST_JOB_STEP_CREATE", "RESPONSE_JOB_STEP_CREATE"} <= set(types)
    assert "REQUEST_BATCH_JOB_LAUNCH" not in types
    assert "REQUEST_BATCH_JOB_LAUNCH" in [r.type for r in selected(path, f"{job}.batch")]


@each_busy("cluster.pcap.gz")
def test_an_array_selects_the_launches_of_its_tasks(name):
    records = records_of(busy(name) / "cluster.pcap.gz")
    launches = [record for record in records if record.type == "REQUEST_BATCH_JOB_LAUNCH"]
    array = next(launch.body.array_job_id for launch in launches if launch.body.array_job_id)
    found = selected(busy(name) / "cluster.pcap.gz", array)
    theirs = [launch.offset for launch in launches if launch.body.array_job_id == array]
    assert len(theirs) > 3
    assert [r.offset for r in found if r.type == "REQUEST_BATCH_JOB_LAUNCH"] == theirs


def test_a_token_in_place_of_a_job_credential_names_the_job():
    records = records_of(capture("25.11-auth-slurm") / "cluster.pcap.gz")
    launched = {str(r.step_id) for r in records if r.type == "REQUEST_BATCH_JOB_LAUNCH"}
    assert launched == {str(r.step_id) for r in records if r.type.endswith("BATCH_SCRIPT")}
    assert "None" not in launched


def test_the_timeline_ends_with_the_accounting_row(cli):
    folder, job = busy("26.05"), row_of("26.05", "traced")["id_job"]
    inputs = folder / "cluster.pcap.gz", folder / "archive"
    outcome = cli("timeline", *inputs, f"--job={job}", "--format=jsonl")
    entries = [json.loads(line) for line in outcome.out.splitlines()]
    traffic = [entry["type"] for entry in entries if entry["channel"] != "archive"]
    assert traffic[0] == "REQUEST_SUBMIT_BATCH_JOB"
    assert traffic.index("REQUEST_LAUNCH_TASKS") < traffic.index("DBD_JOB_COMPLETE")
    assert [entry["type"] for entry in entries].count("job_table") == 1
    assert "undecoded" not in outcome.err


@each_managed
def test_a_refusal_shows_the_id_that_was_asked_for(cli, release):
    lines = cli("decode", MANAGED / release / "manage.pcap.gz", "--job=998,999,1002").out
    assert "rc=ESLURM_INVALID_JOB_ID job=998 " in lines
    assert "rc=ESLURM_INVALID_JOB_ID job=999 " in lines
    assert "RESPONSE_SLURM_RC rc=0 job=1002_2 " in lines
    assert "job=1001" not in lines


@each_managed
def test_a_federated_job_is_found_inside_batches(release):
    path = MANAGED / release / "federate.pcap.gz"
    job = next(r.step_id.job_id for r in records_of(path) if r.type == "REQUEST_SUBMIT_BATCH_JOB")
    types = [record.type for record in selected(path, job)]
    assert types.count("REQUEST_CTLD_MULT_MSG") == types.count("RESPONSE_CTLD_MULT_MSG") >= 3


def test_the_answer_to_a_request_about_several_jobs():
    request = build("REQUEST_JOB_INFO", "22.05", job_ids=[12, 13])
    asked = rpc("22.05", 2003, slurmpack.encode(request, "22.05"))
    _, reply = read(Wire().open().ask(asked).answer(return_code(2017)).close()).records
    assert (reply.request_jobs, reply.step_id) == (["12", "13"], None)
    assert Filters(jobs=parse_jobs("13")).accepts(reply)
    assert not Filters(jobs=parse_jobs("14")).accepts(reply)


def overlapping(seconds):
    """A ping on another connection, between a submission and its reply."""
    slow = Wire().open().ask(SBATCH).answer(ACCEPTED).close()
    *early, reply = slow.packets[:5]
    ping = Wire(client=("10.0.0.3", 1), at=START + seconds * 10**6).open().ask(PING)
    return pcap([*early, *ping.packets, reply._replace(microseconds=START + (seconds + 1) * 10**6)])


@pytest.mark.parametrize(("seconds", "job"), [(5, "12"), (500, "None")])
def test_a_submission_keeps_its_place_and_does_not_wait_for_ever(tmp_path, seconds, job):
    (path := tmp_path / "slow.pcap").write_bytes(overlapping(seconds))
    records = list(slurmpack.read(path))
    assert [record.type_number for record in records] == [4003, 1008, 4004]
    assert str(records[0].step_id) == job


def test_few_records_are_held(tmp_path, monkeypatch):
    monkeypatch.setattr(new_jobs, "_MOST_HELD_EVENTS", 1)
    (path := tmp_path / "slow.pcap").write_bytes(overlapping(5))
    submission, _, _ = slurmpack.read(path)
    assert submission.step_id is None


def test_a_submission_in_a_pipe_waits_for_its_reply_when_a_job_is_asked_for(cli):
    lines = cli("decode", "-", "--job=12", stdin=overlapping(5)).out.splitlines()
    assert [line.split()[4] for line in lines] == [
        "REQUEST_SUBMIT_BATCH_JOB",
        "RESPONSE_SUBMIT_BATCH_JOB",
    ]


@pytest.mark.parametrize("command", ["decode", "timeline", "stats", "export"])
def test_one_note_counts_what_the_filter_could_not_look_into(cli, tmp_path, command):
    wire = Wire().open().ask(rpc("20.11", 4003, bytes(9))).answer(rpc("20.11", 4004, bytes(16)))
    (path := tmp_path / "old.pcap").write_bytes(pcap(wire.close().packets))
    output = ["-o", tmp_path / "tables"] * (command == "export")
    outcome = cli(command, path, "--job=12", *output)
    assert outcome.status == 0
    assert outcome.err.count("--job left out") == 1
    assert (
        "2 undecoded messages, whose jobs it can't tell: REQUEST_SUBMIT_BATCH_JOB," in outcome.err
    )
    assert "left out" not in cli("decode", path, "--job=12", "--type=DBD_*").err


def test_the_key_tells_whose_scancel_was_refused(cli):
    pytest.importorskip("cryptography")
    folder = busy("26.05")
    key = f"--munge-key={folder / 'munge.key'}"
    job = row_of("26.05", "still-running")["id_job"]
    outcome = cli("decode", folder / "cluster.pcap.gz", key, f"--job={job}", "--type=*KILL_JOB")
    assert outcome.out.endswith(" sent_by=1002\n")
