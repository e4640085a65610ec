"""With --job or --user, an extract describes no other job."""

from dataclasses import is_dataclass
from functools import cache

import pytest

import slurmpack
from slurmpack.messages.blank import blank
from slurmpack.messages.catalog import codec_for
from slurmpack.messages.dbd.jobs import JobRec
from slurmpack.messages.numbers import number_of
from slurmpack.protocol.batches import batch_of
from slurmpack.protocol.frames import framed
from slurmpack.protocol.payloads import payload_of
from slurmpack.wire.releases import V
from tests.recordings import busy, expected_rows
from tests.sources.capture import building
from tests.sources.capture.building import Reading, Wire

LISTINGS = {"RESPONSE_JOB_INFO": "job_array", "RESPONSE_JOB_STEP_INFO": "job_steps"}


def job_ids(part):
    """Found by the fields' names, unlike in the code under test. A dependency is a bare id."""
    if isinstance(part, list):
        return set().union(*map(job_ids, part))
    if not is_dataclass(part):
        return set()
    names = part.__dataclass_fields__.keys() - {"depend_list", "job_ids", "cond"}
    own = {getattr(part, name) for name in names & {"job_id", "jobid"}}
    return {n for n in own if n and n < 1 << 31} | job_ids([getattr(part, n) for n in names])


@cache
def listed(name, job):
    """The job's entries in the whole capture's listings."""
    records = slurmpack.read(busy(name) / "cluster.pcap.gz", types=set(LISTINGS))
    return [e for r in records for e in getattr(r.body, LISTINGS[r.type]) if job in job_ids(e)]


@pytest.fixture
def extract(cli, tmp_path):
    def run(source, *flags):
        if isinstance(source, Wire):
            (tmp_path / "in").write_bytes(building.pcap(source.packets))
            source = tmp_path / "in"
        run.notes = cli("extract", source, *flags, "-o", tmp_path / "out").err
        after = Reading((tmp_path / "out").read_bytes())
        assert not after.damage
        return after.records

    return run


@pytest.mark.parametrize(("name", "flags"), [("22.05", []), ("26.05", ["--anonymize"])])
def test_listings_keep_only_the_wanted_job(extract, name, flags):
    records = extract(busy(name) / "cluster.pcap.gz", "--job", 3003, *flags)
    assert job_ids([record.body for record in records]) == {3003}
    kept = [e for r in records if r.type in LISTINGS for e in getattr(r.body, LISTINGS[r.type])]
    assert len(kept) == len(listed(name, 3003)) > 0
    assert flags or kept == listed(name, 3003)
    assert "of other jobs in listings" in extract.notes


@pytest.mark.parametrize("uid", [0, 1002])
def test_a_user_keeps_only_their_own_jobs(extract, uid):
    folder = busy("24.05")
    flags = "--user", uid, "--munge-key", folder / "munge.key"
    records = extract(folder / "cluster.pcap.gz", *flags)
    rows = expected_rows("24.05", "job_table.tsv", busy)
    others = {int(row["id_job"]) for row in rows if int(row["id_user"]) != uid}
    found = job_ids([record.body for record in records])
    assert records
    assert found or not uid
    assert others
    assert not found & others


def of_22_05(type_, **values):
    return blank(codec_for(type_, V.v22_05).cls, V.v22_05, **values)


def sent(body):
    return framed(payload_of(body, V.v22_05).build())


def test_the_databases_listing_is_trimmed(extract):
    jobs = [blank(JobRec, V.v22_05, jobid=n, jobname=f"name{n}") for n in (7, 8, 9)]
    wire = Wire(6819).greet().ask(sent(of_22_05("DBD_GET_JOBS_COND")))
    wire.answer(sent(of_22_05("DBD_GOT_JOBS", my_list=jobs)))
    assert [job.jobname for job in extract(wire, "--job", 8)[-1].body.my_list] == ["name8"]
    assert "2 descriptions of other jobs" in extract.notes


def test_a_batch_that_is_chosen_by_its_type_keeps_only_the_wanted_job(extract):
    starts = [of_22_05("DBD_JOB_START", job_id=n) for n in (7, 8)]
    wire = Wire(6819).greet().ask(sent(of_22_05("DBD_SEND_MULT_JOB_START", my_list=starts)))
    records = extract(wire, "--job", 8, "--type", "DBD_SEND_MULT_JOB_START")
    assert job_ids([record.body for record in records]) == {8}


def test_a_batch_inside_a_batch_is_left_out(extract):
    starts = [of_22_05("DBD_JOB_START", job_id=n) for n in (7, 8)]
    inner = of_22_05("DBD_SEND_MULT_JOB_START", my_list=starts)
    wire = Wire(6819).greet().ask(sent(batch_of([inner, starts[1]], V.v22_05)))
    assert job_ids([record.body for record in extract(wire, "--job", 8)]) == {8}


def test_a_listing_that_cannot_be_decoded_is_left_out_and_counted(extract):
    question = of_22_05("REQUEST_JOB_INFO_SINGLE")
    question.step_id.job_id = 8
    asked = payload_of(question, V.v22_05)
    wire = Wire().open().ask(building.rpc("22.05", asked.number, asked.raw))
    wire.answer(building.rpc("22.05", number_of("RESPONSE_JOB_INFO"), b"other jobs")).close()
    assert [record.type for record in extract(wire, "--job", 8)] == ["REQUEST_JOB_INFO_SINGLE"]
    assert "1 message that may describe other jobs" in extract.notes
