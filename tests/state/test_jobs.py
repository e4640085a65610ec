"""Jobs from a state folder alone, against what real sacct printed after the outage."""

import json
import tarfile

import pytest

import slurmpack
from slurmpack.protocol.saved_messages import job_start_of
from tests.recordings import busy, each_busy
from tests.state.support import copied_folder, saved_jobs, state_folder

COMPARED = (  # noqa: SIM905
    "JobID JobName User UID GID Account Partition QOS Cluster Timelimit State ExitCode Start End "
    "AllocTRES ReqTRES ReqMem NodeList Constraints WorkDir Comment AdminComment"
).split()
FORMAT = ("-P", "--delimiter=\x1f", "-o", ",".join(("JobIDRaw", "Submit", *COMPARED)))


def lines_of(text):
    """By job or step, and submit time. slurmpack escapes the newline in one job's name."""
    header, *lines = text.replace("and\nnewline", "and\\nnewline").splitlines()
    rows = (dict(zip(header.split("\x1f"), line.split("\x1f"), strict=True)) for line in lines)
    return {(row["JobIDRaw"], row["Submit"]): row for row in rows}


def real_lines(name):
    return lines_of((busy(name) / "expected" / "sacct-all.txt").read_text())


def outage_job_ids(name):
    queue = slurmpack.read(state_folder(name) / "dbd.messages", types=["DBD_JOB_COMPLETE"])
    return {str(record.body.job_id) for record in queue}


@each_busy()
def test_the_outages_jobs_are_as_sacct_printed_them(name, cli):
    outcome = cli("sacct", state_folder(name), "-D", *FORMAT)
    assert outcome.status == 0
    assert "no start message" not in outcome.err
    assert "have no name" not in outcome.err
    ours, real, ids = lines_of(outcome.out), real_lines(name), outage_job_ids(name)
    ids |= {str(record.body.job_id) for record in saved_jobs(name) if not record.body.has_ended}
    # Real sacct ran with -S, which hides the jobs that were never eligible, or are not yet.
    hidden = {ours[key]["JobName"] for key in ours.keys() - real.keys()}
    assert hidden == {"never", "sweep", "waiting"}
    differences = [
        (key[0], row["JobName"], column, ours[key][column], row[column])
        for key, row in real.items()
        if key[0] in ids
        for column in COMPARED
        if ours[key][column] != row[column] and not is_slurm_off(name, row, column)
    ]
    assert differences == []


def is_slurm_off(name, row, column):
    # Up to 24.05, slurmdbd never ends the first size of a job that is resized during an outage.
    if name < "24.11" and (row["JobName"], row["State"]) == ("shrunk", "RUNNING"):
        return column in ("State", "Start", "End", "AllocTRES", "ReqTRES", "ReqMem", "NodeList")
    # It also applies an update of the second size to the first.
    if name in ("23.11", "24.05") and row["JobName"] == "shrunk":
        return column in ("Start", "ReqTRES", "ReqMem")
    # Older sacct drops the highest bit of an exit code.
    return column == "ExitCode" and row["JobName"].startswith("pipe|")


@each_busy()
def test_a_job_that_was_cancelled_while_it_waited_has_no_start(name, cli):
    outcome = cli("sacct", state_folder(name), "-XPn", "--name=never", "-o", "State,Start")
    assert set(outcome.out.splitlines()) == {"CANCELLED|None"}


def test_a_saved_job_does_not_change_the_priority_that_the_queue_stored(cli):
    real = next(row for key, row in real_lines("26.05").items() if key[0] == "3055")
    outcome = cli("sacct", state_folder("26.05"), "-XPn", "-o", "JobIDRaw,Priority")
    assert f"3055|{real['Priority']}" in outcome.out.splitlines()


def test_a_running_job_has_its_steps(cli):
    real = real_lines("26.05")
    ours = lines_of(cli("sacct", state_folder("26.05"), "-j", "3030", *FORMAT).out)
    assert [key[0] for key in ours] == ["3030", "3030.batch", "3030.0"]
    for key, row in ours.items():
        for column in ("JobName", "State", "Start", "End", "AllocTRES", "NodeList"):
            assert row[column] == real[key][column]


def test_cpu_time_is_blank_where_the_steps_have_left(cli):
    outcome = cli("sacct", state_folder("26.05"), "-Pn", "-j", "3003,3033", "-o", "JobID,TotalCPU")
    times = dict(line.split("|") for line in outcome.out.splitlines())
    real = {key[0]: row["TotalCPU"] for key, row in real_lines("26.05").items()}
    assert (times["3003"], times["3033"]) == ("", real["3033"])


def test_a_suspended_job_and_its_steps_stand_still(cli, tmp_path):
    folder = copied_folder("26.05", tmp_path)
    job = next(r for r in saved_jobs("26.05") if r.body.job_id == 3030)
    values = {"job_state": 2, "suspend_time": job.body.start_time + 20, "tot_sus_time": 0}
    rewrite(folder, 3030, job.file["written"], **values)
    outcome = cli("sacct", folder, "-Pn", "-j", "3030", "-o", "State,ElapsedRaw")
    assert outcome.out.splitlines()[:2] == ["SUSPENDED|20", "SUSPENDED|20"]


def states_and_names(cli, *paths):
    outcome = cli("sacct", *paths, "-XDPn", "-o", "JobIDRaw,State,JobName")
    return [line.split("|", 2) for line in outcome.out.splitlines()]


def rewrite(folder, job_id, written, **values):
    jobs = list(slurmpack.read(folder / "job_state"))
    jobs[0].file = {**jobs[0].file, "written": written}
    job = next(record.body for record in jobs if record.body.job_id == job_id)
    for field, value in values.items():
        setattr(job, field, value)
    slurmpack.write(folder / "job_state", jobs)


def test_an_end_in_the_queue_beats_an_older_save(cli, tmp_path):
    folder = copied_folder("22.05", tmp_path)
    job = next(r.body for r in saved_jobs("22.05") if r.body.job_id == 3033)
    for written in (job.start_time, job.end_time):
        rewrite(folder, 3033, written, job_state=1, end_time=job.start_time + 3600)
        assert ["3033", "COMPLETED", "after"] in states_and_names(cli, folder)


def test_a_later_save_beats_a_start_in_the_queue(cli, tmp_path):
    folder = copied_folder("26.05", tmp_path)
    queue = list(slurmpack.read(folder / "dbd.messages"))
    kept = [r for r in queue if not (r.type == "DBD_JOB_COMPLETE" and r.body.job_id == 3033)]
    slurmpack.write(folder / "dbd.messages", kept)
    rewrite(folder, 3033, saved_jobs("26.05")[0].file["written"], name="renamed")
    assert ["3033", "RUNNING", "after"] in states_and_names(cli, folder / "dbd.messages")
    assert ["3033", "COMPLETED", "renamed"] in states_and_names(cli, folder)


def test_copies_and_their_order_change_nothing(cli, tmp_path):
    folder = copied_folder("22.05", tmp_path)
    expected = cli("sacct", folder, "-D", *FORMAT).out
    rewrite(folder, 3030, saved_jobs("22.05")[0].file["written"] - 60, name="former")
    (folder / "job_state").rename(folder / "job_state.old")
    slurmpack.write(folder / "job_state", saved_jobs("22.05"))
    with tarfile.open(tarball := tmp_path / "state.tar", "w") as tar:
        for file in sorted(folder.iterdir(), reverse=True):
            tar.add(file, file.name)
    for paths in ([folder], [tarball], [folder, folder / "job_state.old"], [folder, tarball]):
        assert cli("sacct", *paths, "-D", *FORMAT).out == expected


def test_a_run_that_began_before_the_outage_takes_the_saved_names(cli, tmp_path):
    folder = copied_folder("22.05", tmp_path)
    queue = list(slurmpack.read(folder / "dbd.messages"))
    slurmpack.write(folder / "dbd.messages", [r for r in queue if r.type != "DBD_JOB_START"])
    outcome = cli("sacct", folder, "-XDPn", "-j", "3041", "-o", "JobName,User,QOS,Partition,State")
    assert outcome.out.splitlines() == [
        "requeued|user1|normal|batch|REQUEUED",
        "requeued|user1|normal|batch|COMPLETED",
    ]


def test_two_clusters_keep_their_jobs_apart(cli, tmp_path):
    other = copied_folder("26.05", tmp_path)
    (other / "clustername").write_text("annex|7")
    (other / "assoc_mgr_state").unlink()
    outcome = cli(
        "sacct", state_folder("22.05"), other, "-XPn", "-j", "3041", "-o", "Cluster,State"
    )
    assert sorted(outcome.out.splitlines()) == ["annex|COMPLETED", "lab|COMPLETED"]


def test_the_jobs_before_damage_are_shown(cli, tmp_path):
    folder, jobs = copied_folder("22.05", tmp_path), saved_jobs("22.05")
    (folder / "job_state").write_bytes((folder / "job_state").read_bytes()[: jobs[5].offset + 99])
    outcome = cli("sacct", folder, "-XPn", "-o", "JobName")
    assert outcome.status == 1
    assert {name for name in outcome.out.split() if name.startswith("t")} == {
        job.body.name for job in jobs[:5] if job.body.name.startswith("t")
    }


def test_the_timeline_has_each_saved_job_once_among_the_queues_events(cli):
    outcome = cli("timeline", state_folder("22.05"), "--format", "jsonl")
    entries = [json.loads(line) for line in outcome.out.splitlines()]
    saved = [entry for entry in entries if entry["type"] == "job_state"]
    assert len(saved) == len(saved_jobs("22.05")) < len(entries)
    assert "clock" not in outcome.err
    by_name = {entry["body"]["name"]: entry for entry in saved}
    waiting, running, ended = (by_name[name] for name in ("waiting", "still-running", "urgent"))
    assert waiting["timeline_time"] == waiting["body"]["details"]["submit_time"]
    assert running["timeline_time"] == running["body"]["start_time"]
    assert ended["timeline_time"] == ended["body"]["end_time"]


@pytest.mark.parametrize("name", ["22.05", "24.05"])
def test_a_job_start_is_the_one_that_slurmctld_then_sent(name):
    batches = slurmpack.read(busy(name) / "drain.pcap.gz", types=["DBD_SEND_MULT_JOB_START"])
    sent = {start.job_id: start for record in batches for start in record.body.my_list}
    ran = [r for r in saved_jobs(name) if r.body.job_id in sent and r.body.nodes]
    assert len(ran) > 15
    for record in ran:
        ours, real = job_start_of(record.body, record.release), sent[record.body.job_id]
        # slurmctld marks the index as asked for, and numbers the nodes by its configuration.
        ours.db_index, ours.node_inx = real.db_index, ours.node_inx or real.node_inx
        assert ours == real


def test_a_job_that_was_saved_while_it_was_being_resized_is_one_row(cli, tmp_path):
    job = next(record for record in saved_jobs("26.05") if record.body.job_id == 3030)
    job.body.job_state |= 1 << 13
    job.body.details.begin_time += 1
    slurmpack.write(tmp_path / "job_state", [job])
    assert states_and_names(cli, tmp_path) == [["3030", "RUNNING", "still-running"]]
