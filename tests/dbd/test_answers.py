"""FakeDbd's answers beside those that the real slurmdbd gave for the same data."""

import dataclasses
import shutil
from collections import Counter
from datetime import datetime
from functools import cache

import pytest

import slurmpack
from slurmpack import messages
from slurmpack.dbd import DbdClient, DbdRefusedError, FakeDbd
from slurmpack.dbd.records import filled
from slurmpack.messages.switches import ANY_JOB_FLAGS
from slurmpack.testing import build
from slurmpack.wire import INFINITE, NO_VAL
from slurmpack.wire.bitmaps import Bitmap
from tests.recordings import CASES, FAULTS, busy, each_busy, expected_rows

SERVED = [release for release in slurmpack.RELEASES if release >= "22.05"]


def client_of(fake, release=None, **options):
    return DbdClient("127.0.0.1", fake.port, release=release, auth="none", **options)


def served(name, *patterns, **options):
    paths = [path for pattern in patterns for path in sorted(busy(name).glob(pattern))]
    return FakeDbd(paths, names=busy(name) / "state", auth="none", **options)


@cache
def archives_of(name):
    """Shared by the tests that only ask."""
    return served(name, "archive").start()


def ask(dbd, question, cond, **values):
    return dbd.request(question(cond=filled(cond, dbd.release, values))).my_list


def reported(name, report, month):
    path = busy(name) / "expected" / "archived" / f"sreport-{report}-{month}.psv"
    _, title, _, _, *lines = path.read_text().splitlines()
    start, end = (int(datetime.fromisoformat(w).timestamp()) for w in title.split() if "T" in w[9:])
    return {"usage_start": start, "usage_end": end + 1}, [line.split("|") for line in lines[1:]]


def archived_jobs(name):
    """Only what has ended is archived, and a range of time has no job that was never eligible."""
    rows = expected_rows(name, "archived/job_table.tsv", busy)
    return [row for row in rows if 0 < int(row["time_eligible"]) <= int(row["time_end"])]


@each_busy()
def test_jobs_are_the_archived_rows_in_any_release(name):
    rows = archived_jobs(name)
    expected = Counter(
        (int(row["id_job"]), int(row["time_submit"]), int(row["time_end"]), int(row["state"]))
        for row in rows
    )
    for release in dict.fromkeys((SERVED[0], name[:5], SERVED[-1])):
        with client_of(archives_of(name), release) as dbd:
            jobs = dbd.jobs(duplicates=True)
            assert dbd.release == release
        assert Counter((j.jobid, j.submit, j.end, j.state) for j in jobs) == expected
        assert {(job.cluster, job.user) for job in jobs} == {("lab", "user1"), ("lab", "user2")}


@each_busy()
def test_lists_are_what_sacctmgr_printed(name):
    def listed(what, *columns):
        rows = expected_rows(name, f"sacctmgr-{what}.psv", busy)
        return sorted(tuple(row[column] for column in columns) for row in rows)

    with client_of(archives_of(name)) as dbd:
        users = ask(dbd, messages.DbdGetUsers, messages.UserCond)
        accounts = ask(dbd, messages.DbdGetAccounts, messages.AccountCond)
        events = ask(dbd, messages.DbdGetEvents, messages.EventCond, event_type=2)
        reservations = ask(dbd, messages.DbdGetResvs, messages.ReservationCond)
        assert sorted((t.type, t.name or "", str(t.id)) for t in dbd.tres()) == listed(
            "tres", "Type", "Name", "ID"
        )
        assert sorted((q.name, str(q.priority)) for q in dbd.qos()) == listed(
            "qos", "Name", "Priority"
        )
        assert sorted((a.acct, a.user or "") for a in dbd.associations()) == listed(
            "assoc", "Account", "User"
        )
    assert sorted((user.name, user.default_acct) for user in users) == listed(
        "user", "User", "Def Acct"
    )
    assert sorted((account.name,) for account in accounts) == listed("account", "Account")
    assert {(e.node_name, e.reason) for e in events} == {
        e for e in listed("event", "NodeName", "Reason") if e[0]
    }
    assert {(r.name,) for r in reservations} == set(listed("reservation", "Name"))


def test_an_association_lies_inside_its_account():
    with served("26.05") as fake:
        with client_of(fake, "22.05") as dbd:
            old = {(each.acct, each.user): each for each in dbd.associations()}
        with client_of(fake, "26.05") as dbd:
            lineages = [each.lineage for each in dbd.associations()]
    root, account, user = old["root", None], old["physics", None], old["physics", "user1"]
    assert root.lft < account.lft < user.lft < user.rgt < account.rgt < root.rgt
    recorded = slurmpack.read(busy("26.05") / "state" / "assoc_mgr_state")
    assert lineages == sorted(a.lineage for r in recorded for a in r.body.assoc_list or ())


def test_ids_with_no_name_are_served_under_their_numbers():
    with FakeDbd(busy("26.05") / "archive", auth="none") as fake, client_of(fake) as dbd:
        assert "tres/1001" in [each.full_name for each in dbd.tres()]
        assert ("physics", "1001") in [(each.acct, each.user) for each in dbd.associations()]


def test_a_job_with_no_start_is_not_roots():
    queue = (busy("22.05") / "state" / "dbd.messages").open("rb")
    with queue, FakeDbd(queue, auth="none") as fake, client_of(fake) as dbd:
        jobs = dbd.jobs()
    assert len(jobs) > 20
    assert 0 not in {job.uid for job in jobs}


def test_an_exported_folder_gives_the_same_answers(cli, tmp_path):
    archives, period = busy("26.05") / "archive", reported("26.05", "TopUsage", "first")[0]
    assert cli("export", archives, "-o", tmp_path / "tables").status == 0
    answers = []
    for source in (archives, tmp_path / "tables"):
        with FakeDbd(source, auth="none") as fake, client_of(fake) as dbd:
            usage = ask(dbd, messages.DbdGetAssocs, messages.AssocCond, flags=2, **period)
            answers.append(([dataclasses.asdict(j) for j in dbd.jobs(duplicates=True)], usage))
    assert answers[0] == answers[1]
    assert len(answers[0][0]) > 50


def test_a_queue_takes_the_cluster_of_its_names():
    fake = FakeDbd(CASES / "one-job.queue", names=CASES / "assoc.txt", auth="none")
    with fake, client_of(fake) as dbd:
        assert [job.cluster for job in dbd.jobs(clusters=["lab"])] == [fake.cluster] == ["lab"]
        assert dbd.jobs(clusters=["elsewhere"]) == []


@pytest.mark.parametrize("shows_secrets", [False, True])
def test_scripts_are_secrets(shows_secrets):
    with served("26.05", "archive", show_secrets=shows_secrets) as fake, client_of(fake) as dbd:
        assert {(job.script, job.env) for job in dbd.jobs()} == {(None, None)}
        question = {"flags": 1 << 8 | 4, "db_flags": 1, "usage_start": 1}
        if shows_secrets:
            jobs = ask(dbd, messages.DbdGetJobsCond, messages.JobCond, **question)
            assert jobs[0].script.startswith("#!/bin/")
        else:
            with pytest.raises(DbdRefusedError, match=r"ESLURM_ACCESS_DENIED: .* --show-secrets"):
                ask(dbd, messages.DbdGetJobsCond, messages.JobCond, **question)


def test_a_range_of_array_tasks_is_served():
    starts = [
        build("DBD_JOB_START", "26.05", job_id=10 + task, array_job_id=10, array_task_id=task)
        for task in range(4)
    ]
    with FakeDbd(starts, auth="none") as fake, client_of(fake) as dbd:
        tasks = dataclasses.replace(dbd._selected("10"), array_bitmap=Bitmap(nbits=8, set=[1, 3]))
        asked = {"step_list": [tasks], "db_flags": ANY_JOB_FLAGS}
        found = ask(dbd, messages.DbdGetJobsCond, messages.JobCond, **asked)
    assert [job.jobid for job in found] == [11, 13]


def test_a_queue_is_of_the_chosen_cluster_whatever_the_names_say():
    fake = FakeDbd(CASES / "one-job.queue", names=CASES / "assoc.txt", cluster="mine", auth="none")
    with fake, client_of(fake) as dbd:
        assert [job.cluster for job in dbd.jobs(clusters=["mine"])] == ["mine"]
        assert dbd.jobs(clusters=["lab"]) == []


def test_the_state_folders_of_two_clusters_stay_apart(tmp_path, cli):
    def jobs_of(*folders):
        with FakeDbd(folders, auth="none") as fake, client_of(fake) as dbd:
            found = dbd.jobs(duplicates=True)
        return sorted((j.cluster, j.jobid, j.submit, j.state, len(j.steps)) for j in found)

    lab, twin = busy("24.05") / "state", tmp_path / "twin"
    shutil.copytree(lab, twin, copy_function=shutil.copyfile)
    (twin / "clustername").write_text("twin")
    alone = jobs_of(lab)
    assert jobs_of(lab, twin) == [*alone, *(("twin", *job[1:]) for job in alone)]
    _, _, err = cli("dbd", "serve", lab, twin, "--auth=none", "--", "true")
    assert "clients ask about cluster lab; for twin, use --cluster or -M" in err


def recorded(name):
    return [line.split("|") for line in (FAULTS / name).read_text().splitlines()[2:]]


def test_accounts_have_their_coordinators_and_no_made_up_description():
    with FakeDbd(FAULTS / "limits-state", auth="none") as fake, client_of(fake, "22.05") as dbd:
        accounts = ask(dbd, messages.DbdGetAccounts, messages.AccountCond, with_coords=1)
    found = [(a.name, ",".join(each.name for each in a.coordinators)) for a in accounts]
    assert found == [(row[0], row[3]) for row in recorded("limits-withcoord.txt")]
    assert {(a.description, a.organization) for a in accounts} == {("", "")}


def test_an_associations_own_limits_are_told_from_its_parents():
    def shown(number):
        return "" if number == INFINITE else str(number)

    with FakeDbd(FAULTS / "limits-state", auth="none") as fake, client_of(fake, "22.05") as dbd:
        qos = {str(each.id): each.name for each in dbd.qos()} | {"0": ""}
        own, raw = (
            ask(dbd, messages.DbdGetAssocs, messages.AssocCond, without_parent_limits=1, **more)
            for more in ({}, {"with_raw_qos": 1})
        )
        assert [a.max_jobs for a in dbd.associations()][-4:] == [20, 20, 20, 3]
    found = [
        [
            *(a.acct, a.user or "", qos[str(a.def_qos_id)], ",".join(map(qos.get, a.qos_list))),
            *map(shown, (a.max_jobs, a.max_wall_pj, a.priority)),
        ]
        for a in own
    ]
    rows = recorded("limits-woplimits.txt")
    assert found == [[*row[:2], *row[4:7], row[8][3:5], row[9]] for row in rows]
    assert [a.qos_list for a in raw if a.qos_list] == [["1"], ["+3"]]


def test_settings_that_the_input_lacks_are_not_made_up():
    with FakeDbd(busy("26.05") / "archive", auth="none") as fake, client_of(fake, "22.05") as dbd:
        assert {(a.shares_raw, a.is_def, *a.qos_list) for a in dbd.associations()} == {(NO_VAL, 0)}
        assert {(qos.description, qos.priority) for qos in dbd.qos()} == {("", INFINITE)}
        with pytest.raises(DbdRefusedError, match="add its assoc_mgr_state"):
            ask(dbd, messages.DbdGetAssocs, messages.AssocCond, with_raw_qos=1)
