"""What is rebuilt, what is left alone, and what is listed."""

import os
import re
import shutil
import subprocess
import sys
from datetime import datetime

import pytest

import slurmpack
from tests.rebuild.outage import COMPLETIONS, KNOWN, LOG, Outage, moved, rows_of
from tests.recordings import busy, each_busy, each_lost

NEW_JOBS = set(range(2014, 2022))


def listing_of(rows, columns):
    lines = ([row.get(column, "") for column in columns] for row in rows)
    return "".join("|".join(cells) + "\n" for cells in (columns, *lines))


def relist(outage, rows):
    outage.texts[KNOWN] = listing_of(rows, list(next(iter(outage.listed.values()))))
    outage.listed = rows_of(outage.texts[KNOWN])


def seconds_between(one, other):
    return abs(datetime.fromisoformat(one) - datetime.fromisoformat(other)).total_seconds()


@each_lost()
def test_all_sources_give_every_run_its_true_row_and_then_nothing_more(cli, tmp_path, name):
    outage = Outage(cli, tmp_path, name)
    sources = COMPLETIONS, LOG, outage.recording / "state"
    outcome = outage.rebuild(*sources)
    assert (outcome.status, outage.wrong()) == (0, set())
    assert outage.messages(2011) == []
    assert cli("check", outage.queue).status == 0
    for job, file, number in re.findall(r"(\d+)\)?, submitted .* from (.*):(\d+)", outcome.out):
        assert (
            (tmp_path / file).read_text().splitlines()[int(number) - 1].startswith(f"JobId={job}")
        )
    assert outcome.out.count(f"{COMPLETIONS}:") == len(outage.truth) - 1

    true_pauses = slurmpack.read(outage.recording / "expected/dbd.messages")
    assert [
        (m.job_id, m.job_state, m.suspend_time) for m in outage.messages(None, "DBD_JOB_SUS")
    ] == [
        (r.body.job_id, r.body.job_state, r.body.suspend_time)
        for r in true_pauses
        if r.type == "DBD_JOB_SUSPEND"
    ]

    rows = list(outage.rows().values())
    for number, row in enumerate(rows, start=1000):
        row["DBIndex"] = row["DBIndex"] if row["DBIndex"] != "0" else str(number)
    relist(outage, rows)
    assert (outage.rebuild(*sources).status, outage.queue.read_bytes()) == (0, b"")
    assert (outage.rebuild(LOG).status, outage.queue.read_bytes()) == (0, b"")


@each_lost()
def test_the_log_alone_ends_every_known_job_and_lists_the_others(cli, tmp_path, name):
    outage = Outage(cli, tmp_path, name)
    outcome, rows = outage.rebuild(LOG), outage.rows()
    assert outcome.status == 1
    ownerless = re.findall(r"(\d+)\)?, submitted \S+: only the log tells of it", outcome.err)
    assert set(map(int, ownerless)) == NEW_JOBS
    truth = {key: row for key, row in outage.truth.items() if key[0] not in NEW_JOBS}
    assert rows.keys() == truth.keys()
    for key, true in truth.items():
        for column in ("JobID", "JobName", "User", "State", "ExitCode", "NodeList"):
            assert rows[key][column] == true[column]
        assert seconds_between(rows[key]["End"], true["End"]) <= 1


def test_the_completion_file_alone_lacks_only_who_cancelled(outage):
    assert outage.rebuild(COMPLETIONS).status == 0
    for row in outage.truth.values():
        row["State"] = row["State"].split()[0]
    assert outage.wrong() == set()


@each_busy()
def test_a_state_folder_alone_gives_the_ends_of_the_lost_queue(cli, tmp_path, name):
    outage, state = Outage(cli, tmp_path), shutil.copytree(busy(name) / "state", tmp_path / "state")
    outage.release, outage.names = name[:5], []
    records = slurmpack.read(state / "dbd.messages")
    ends = {r.body.job_id: r.body for r in records if r.type == "DBD_JOB_COMPLETE"}
    saved = {r.body.job_id: r.body for r in slurmpack.read(state / "job_state")}
    anchor = {"JobID": "1", "JobIDRaw": "1", "State": "COMPLETED", "ExitCode": "0:0"}
    anchor |= {"Submit": "1700000000", "End": "1700000009", "DBIndex": "1", "AssocID": "5"}
    relist(outage, [anchor | {"Cluster": "lab"}])
    assert "deliver them first" in outage.rebuild(state).err
    (state / "dbd.messages").unlink()
    assert outage.rebuild(state).status == 0
    rebuilt = {end.job_id: end for end in outage.messages(None, "DBD_JOB_COMPLETE")}
    assert rebuilt.keys() == {job_id for job_id, job in saved.items() if job.has_ended}
    compared = rebuilt.keys() & ends.keys()
    assert len(compared) > 10
    for job_id in compared:
        for field in ("submit_time", "end_time", "job_state", "assoc_id", "nodes"):
            assert getattr(rebuilt[job_id], field) == getattr(ends[job_id], field), (job_id, field)


def test_slurms_false_ends_are_replaced(outage):
    rows = list(outage.listed.values())
    for row in (row for row in rows if row["End"] == "Unknown"):
        times = [row[column] for column in ("Submit", "Eligible", "Start")]
        row.update(State="COMPLETED", End=max(t for t in times if t != "Unknown"))
    rows[8]["End"] = "Unknown"  # A throttled array is eligible, and so ends, at infinity.
    relist(outage, rows)
    assert (outage.rebuild().status, outage.wrong()) == (0, set())


def test_a_row_that_has_ended_is_left_alone_whatever_the_sources_say(outage):
    outage.replace(KNOWN, "21:28:35|n5", "21:28:40|n5")
    assert (outage.rebuild().status, outage.messages(2011)) == (0, [])


def test_a_job_that_truly_took_no_time_is_not_taken_for_a_false_end(outage):
    outage.replace(KNOWN, "21:28:35|n5", "21:28:33|n5")
    outage.texts[LOG] = outage.texts[LOG].replace("21:28:35.18", "21:28:34.18")
    outage.rebuild(LOG)
    assert outage.messages(2011) == []


def list_as_running(outage, job, submit="21:30:26"):
    row = next(iter(outage.listed.values())) | {"JobID": str(job), "JobIDRaw": str(job)}
    times = dict.fromkeys(("Submit", "Eligible", "Start"), f"2026-12-29T{submit}")
    relist(outage, [*outage.listed.values(), row | times | {"DBIndex": "99"}])


def test_a_job_that_still_runs_is_not_ended(outage):
    list_as_running(outage, 2022)
    outcome = outage.rebuild()
    assert (outcome.status, outage.messages(2022)) == (1, [])
    assert re.search("job 2022, .*: no source has its end; a state folder", outcome.err)
    outage.log("21:30:27", "_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=2022 uid 1001")
    outcome = outage.rebuild(COMPLETIONS, LOG, outage.recording / "state")
    assert (outcome.status, outage.messages(2022)) == (0, [])


def test_a_running_job_whose_start_was_lost_gets_it(cli, tmp_path):
    outage = Outage(cli, tmp_path, "26.05")
    outage.log("21:30:40", "_job_complete: JobId=1 done")
    outage.rebuild(COMPLETIONS, LOG, outage.recording / "state")
    saved = {r.body.job_id: r.body for r in slurmpack.read(outage.recording / "state/job_state")}
    (start,) = outage.messages(2022)
    assert (start.name, start.db_index) == ("still-running", saved[2022].db_index)


@pytest.mark.parametrize("sources", [(LOG,), (COMPLETIONS,)])
def test_a_reused_id_does_not_end_the_older_job(outage, sources):
    row = outage.line(KNOWN, "|fine|")
    outage.replace(KNOWN, row, moved(row, days=-200))
    outage.listed = rows_of(outage.texts[KNOWN])
    outcome = outage.rebuild(*sources)
    assert outcome.status == 1
    assert re.search("job 2002, submitted 2026-06-12T21:28:32: no source has its end", outcome.err)
    assert all(message.db_index != 2 for message in outage.messages())


def test_a_reused_id_is_told_by_its_start_if_its_submission_is_in_no_file(outage):
    row = outage.line(KNOWN, "|fine|")
    outage.replace(KNOWN, row, moved(row, days=-200))
    outage.drop(LOG, "submit_batch_job: JobId=2002")
    outage.rebuild(LOG)
    assert outage.messages(2002) == []


def test_history_from_before_the_listing_is_not_sent_again(outage):
    old = moved(outage.line(COMPLETIONS, "JobId=2014"), hours=-3)
    history = old.replace("JobId=2014", "JobId=1500") + old.replace("JobId=2014", "JobId=2500")
    outage.texts[COMPLETIONS] = history + outage.texts[COMPLETIONS]
    assert (outage.rebuild().status, outage.wrong()) == (0, set())


def test_a_job_below_the_listed_ids_is_listed_if_it_ended_during_the_loss(outage):
    outage.drop(KNOWN, "too-slow")
    outcome = outage.rebuild()
    assert (outcome.status, outage.messages(2001)) == (1, [])
    assert "list earlier jobs too" in outcome.err


def test_a_job_that_ended_after_the_listing_was_made_is_listed(outage, monkeypatch):
    made = datetime.fromisoformat("2026-12-29T21:29:30").timestamp()
    monkeypatch.setattr(os.path, "getmtime", lambda path: made)
    monkeypatch.setattr("time.time", lambda: made + 999)
    assert "ended after the listing was made" in outage.rebuild().err
    assert outage.wrong() == {2001}


KILL = "_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId={} uid 7"
COMPLETE = "_job_complete: JobId=2001"
DONE = f"{COMPLETE} done"
REFUSAL = "_slurm_rpc_kill_job: job_str_signal() uid=7 JobId=2001 sig=9 returned: Access denied"


@pytest.mark.parametrize(
    ("messages", "state", "code"),
    [
        ([f"{COMPLETE} OOM failure", DONE], "OUT_OF_MEMORY", "0:125"),
        (["preempted JobId=2001 has been killed to reclaim resources"], "PREEMPTED", "0:0"),
        (["Reservation ended for JobId=2001"], "TIMEOUT", "0:0"),
        ([KILL.format(2001)], "CANCELLED by 7", "0:0"),
        ([KILL.format(2001), REFUSAL], "RUNNING", "0:0"),
        ([KILL.format(2001), f"{COMPLETE} WEXITSTATUS 3"], "FAILED", "3:0"),
        ([f"{COMPLETE} WEXITSTATUS 9", DONE, "Requeuing JobId=2001"], "REQUEUED", "9:0"),
        (
            [f"{COMPLETE} WTERMSIG 126", f"{COMPLETE} cancelled by interactive user", DONE],
            "CANCELLED",
            "0:0",
        ),
        (["error: said Requeuing JobId=2001"], "RUNNING", "0:0"),
    ],
)
def test_how_the_log_ends_a_job(outage, messages, state, code):
    outage.drop(LOG, "Time limit")
    outage.log("21:29:30", *messages)
    outage.rebuild(LOG)
    assert (outage.row(2001)["State"], outage.row(2001)["ExitCode"]) == (state, code)


def test_a_signal_is_no_cancellation_if_the_completion_file_has_no_record(outage):
    outage.drop(LOG, "Time limit")
    outage.drop(COMPLETIONS, "JobId=2001")
    outage.log("21:28:50", KILL.format(2001))
    assert (outage.rebuild().status, outage.messages(2001)) == (1, [])


@pytest.mark.parametrize(
    ("typed", "cancelled"),
    [
        ("2006", {2006, 2012, 2013}),
        ("2006_2", {2013}),
        ("2012", {2012}),
        ("2006_[1-2]", {2012, 2013}),
    ],
)
def test_a_request_names_tasks_in_several_ways(outage, typed, cancelled):
    outage.drop(LOG, r"(_job_complete:|Allocate) JobId=2006_")
    outage.log("21:28:40", KILL.format(typed))
    outage.rebuild(LOG)
    assert {key[0] for key, row in outage.rows().items() if "by 7" in row["State"]} == cancelled


def test_a_task_that_began_during_the_outage_has_its_arrays_owner(outage):
    outage.drop(KNOWN, "2006_2")
    outage.listed = rows_of(outage.texts[KNOWN])
    outcome, row = outage.rebuild(LOG), outage.row(2013)
    assert (row["JobID"], row["User"], row["State"]) == ("2006_2", "user1", "COMPLETED")
    assert row["AllocTRES"] == "node=1"
    assert re.search("2006_2 .*of its TRES only these are known: node", outcome.out)


def test_a_request_is_not_taken_for_an_allocation_of_another_size(outage):
    line = outage.line(COMPLETIONS, "JobId=2014")
    outage.replace(COMPLETIONS, line, line.replace("ProcCnt=2", "ProcCnt=16"))
    assert "only these are known: cpu, node, license/solver" in outage.rebuild().out
    assert outage.row(2014)["AllocTRES"] == "cpu=16,license/solver=2,node=2"


@pytest.mark.parametrize("sources", [(LOG,), (COMPLETIONS,), (COMPLETIONS, LOG)])
def test_each_size_of_a_resized_job_is_a_row(outage, sources):
    line, resize = outage.line(COMPLETIONS, "JobId=2002"), "21:28:46"
    before = line.replace("COMPLETED", "RESIZING").replace("21:28:33", resize)
    after = line.replace("21:28:33", resize).replace("n[1-2]", "n1").replace("Cnt=2", "Cnt=1")
    outage.replace(COMPLETIONS, line, before.replace("21:28:47", resize) + after)
    outage.log(resize, "sched: _update_job: setting nodes to n1 for JobId=2002")
    outage.rebuild(*sources)
    rows = [row for key, row in outage.rows().items() if key[0] == 2002]
    assert [
        (r["Submit"][-2:], r["Start"][-2:], r["End"][-2:], r["State"], r["NodeList"]) for r in rows
    ] == [
        ("32", "33", "46", "RESIZING", "n[1-2]"),
        ("46", "46", "47", "COMPLETED", "n1"),
    ]


@pytest.mark.parametrize(
    ("state", "suspended", "sent"),
    [
        ("RUNNING", "00:00:00", [35, 38, 40, 44]),
        ("RUNNING", "00:00:03", [40, 44]),
        ("RUNNING", "00:00:07", []),
        ("COMPLETED", "20816-21:28:37", [44]),  # Slurm's fix met the job while it was suspended.
    ],
)
def test_only_the_suspensions_that_the_database_lacks_are_sent(outage, state, suspended, sent):
    for second, action in ((35, "suspend"), (38, "resume"), (40, "suspend"), (44, "resume")):
        outage.log(f"21:28:{second}", f"_slurm_rpc_suspend({action}) for 2002 usec=1")
    rows = [row | {"Suspended": "00:00:00"} for row in outage.listed.values()]
    rows[1].update(State=state, Suspended=suspended)
    rows[1]["End"] = rows[1]["Start"] if state == "COMPLETED" else "Unknown"
    outage.texts[KNOWN] = listing_of(rows, list(rows[0]))
    assert outage.rebuild().status == 0
    assert [pause.suspend_time % 60 for pause in outage.messages(2002, "DBD_JOB_SUSPEND")] == sent


def test_an_owner_that_is_not_found_is_listed(outage):
    line = outage.line(COMPLETIONS, "JobId=2014")
    outage.replace(COMPLETIONS, line, line.replace("physics", "chemistry"))
    outcome = outage.rebuild()
    assert (outcome.status, outage.wrong()) == (1, {2014})
    assert "no association of user1 with account chemistry" in outcome.err


def test_a_partitions_own_association_is_chosen(outage, tmp_path):
    more = tmp_path / "more.psv"
    more.write_text("Cluster|Account|User|Partition|ID\nlab|physics|user1|debug|9\n")
    outage.names.append(more)
    for job, partition in ((2014, "debug"), (2020, "other")):
        line = outage.line(COMPLETIONS, f"JobId={job}")
        outage.replace(COMPLETIONS, line, line.replace("=batch", f"={partition}"))
    outage.rebuild()
    assert [outage.messages(job)[0].assoc_id for job in (2014, 2020)] == [9, 5]


def test_a_queue_that_would_overflow_is_refused(outage):
    outcome = outage.rebuild(flags=("--max-messages", 30))
    assert (outcome.status, outage.queue.exists()) == (2, False)
    assert "raise MaxDBDMsgs" in outcome.err


def test_it_does_not_load_duckdb(outage):
    outage.rebuild()
    program = "import sys; from slurmpack.cli.main import main; "
    program += "sys.exit(main(sys.argv[1:]) or 'duckdb' in sys.modules)"
    words = f"spool rebuild {LOG} {COMPLETIONS} --known {KNOWN} --release 22.05 -o other".split()
    command = [sys.executable, "-c", program, *words, outage.recording / "state"]
    assert subprocess.run(command, cwd=outage.folder, capture_output=True).returncode == 0


def test_a_new_job_that_was_resized_leaves_no_open_row_where_there_is_no_index(outage):
    line = outage.line(COMPLETIONS, "JobId=2014")
    after = line.replace("StartTime=2026-12-29T21:28:45", "StartTime=2026-12-29T21:28:47")
    before = after.replace("COMPLETED", "RESIZING").replace("21:28:48", "21:28:47")
    outage.replace(COMPLETIONS, line, before + after)
    outage.log("21:28:47", "sched: _update_job: set nodes to n[1-2] for JobId=2014")
    assert "it was resized" in outage.rebuild().out
    ends = outage.messages(2014, "DBD_JOB_COMPLETE")
    assert [(e.submit_time % 60, e.end_time % 60, e.job_state) for e in ends] == [
        (45, 47, 3),
        (47, 48, 3),
    ]


def test_a_long_log_gives_its_early_lines_only_for_open_rows(outage):
    early = moved(outage.texts[LOG], days=-9).replace("JobId=20", "JobId=30")
    outage.texts[LOG] = early + outage.texts[LOG]
    row = moved(outage.line(KNOWN, "|fails|"), days=-9).replace("2003", "3003")
    outage.texts[KNOWN] += row.replace("|3|6|", "|77|6|")
    outage.rebuild()
    assert [(m.job_id, m.exit_code >> 8) for m in outage.messages() if m.job_id > 3000] == [
        (3003, 37)
    ]
