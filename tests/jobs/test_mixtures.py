"""Overlapping archives and queues give the same jobs by every way, and by a plain reference."""

import random
from collections import Counter
from dataclasses import replace
from functools import cache

import pytest

import slurmpack
from slurmpack.columnar import batches
from slurmpack.jobs import JobDatabase, Selection, matches
from slurmpack.jobs.replay import fold
from slurmpack.reports.sacct.arguments import parse_jobs
from tests.jobs import reference
from tests.jobs.helpers import all_jobs, assert_tables_hold, database_of, lines
from tests.recordings import CASES, capture
from tests.tables.support import archive_of, archived, queue_of, queued

DAY = 86_400
TABLES = ("job_table", "step_table", "suspend_table")
TIMES = ("time_submit", "time_eligible", "time_start", "time_end")
archived, queued = cache(archived), cache(queued)


@pytest.mark.parametrize(
    "names", [("22.05", "23.02"), ("25.11", "26.05"), ("21.08", "22.05"), ("14.11", "15.08")]
)
def test_two_databases_with_one_cluster_name_lose_no_job_or_step(names, cli):
    """They were recorded at the same time, so ids, indexes and even submit times coincide."""
    paths = [capture(name) / "archive" for name in names]
    fields = "JobIDRaw,JobName,Start,End,TotalCPU,DBIndex"
    alone = [line for path in paths for line in lines(cli, fields, path, "-D")]
    assert sorted(lines(cli, fields, *paths, "-D")) == sorted(alone)
    tables = assert_tables_hold(database_of(*paths), slurmpack.read_tables(paths))
    assert len(tables["jobs"]) + len(tables["steps"]) == len(alone)


@pytest.mark.parametrize("order", [1, -1])
def test_the_later_copy_of_a_job_counts_whole(order, cli):
    paths = [CASES / "comment-set.archive", CASES / "comment-cleared.archive"][::order]
    assert lines(cli, "AdminComment", CASES / "comment-set.archive") == ["hold for review"]
    assert lines(cli, "AdminComment", *paths, "-D") == [""]
    assert slurmpack.read_tables(paths)["jobs"]["admin_comment"].to_pylist() == [None]


def test_rows_that_were_archived_again_after_an_upgrade_count_once(tmp_path):
    for table in TABLES:
        for release in "22.05", "23.02":
            (tmp_path / f"{table}-{release}").write_bytes(
                archive_of(table, archived(table), release)
            )
    tables = assert_tables_hold(database_of(tmp_path), slurmpack.read_tables(tmp_path))
    assert len(tables["jobs"]) == len(archived("job_table"))
    assert len(tables["steps"]) == len(archived("step_table"))
    assert tables["steps"]["job_id"].null_count == 0


def altered(row, chance, shift):
    changes = {name: getattr(row, name) + shift for name in TIMES if getattr(row, name, 0)}
    for name, values in {
        "time_end": (0, (row.time_end or 0) + shift + 1, (row.time_end or 0) + shift + 3 * DAY),
        "time_start": (0, (row.time_start or 0) + shift + 1),
        "job_db_inx": (0, 1, 2),
        "id_job": (1001, 1014),
        "mod_time": (None, 1, 1 << 33),
        "admin_comment": (None, "later"),
        "account": (None, "caf\udce9"),
        "tres_usage_in_tot": (None, "2=5"),
    }.items():
        if hasattr(row, name) and chance.random() < 0.08:
            changes[name] = chance.choice(values)
    return replace(row, **changes)


def write_mixture(folder, chance, share_of_queues=0.25):
    """Overlapping parts of archives and queues, from clusters and databases that look alike."""
    for number in range(chance.randint(4, 9)):
        name = chance.choice(["22.05", "22.05", "23.02", "26.05"])
        if chance.random() < share_of_queues:
            messages = queued(name)
            first = chance.randrange(len(messages))
            data = queue_of(messages[first // 2 : first + 20] * chance.randint(1, 2), name)
        else:
            table = chance.choices(TABLES, (4, 4, 1))[0]
            # The recorded archives are 70 days older than the queues.
            shift = chance.choice([0, 0, 2, 2 * DAY, 70 * DAY, 70 * DAY])
            rows = archived(table, name)
            rows = [altered(row, chance, shift) for row in chance.choices(rows, k=len(rows))]
            cluster = chance.choice(["lab", "lab", "lab", "east"])
            data = archive_of(
                table, rows, name, cluster, written=chance.randint(1, 2) * 10 + number
            )
        (folder / f"input-{number}").write_bytes(data)


@pytest.mark.parametrize("seed", range(12))
def test_copies_and_owners_are_those_of_the_plain_reference(seed, tmp_path):
    write_mixture(tmp_path, random.Random(seed), share_of_queues=0)

    def family(job, steps):
        of_job = job and (
            job.id_job,
            job.time_submit,
            job.time_end or None,
            job.admin_comment or None,
        )
        of_steps = ((s.time_start or 0, s.time_end or 0, s.tres_usage_in_tot or "") for s in steps)
        return of_job, tuple(sorted(of_steps))

    expected = reference.jobs_with_steps(sorted(tmp_path.iterdir()))
    assert Counter(
        family(job if job.id_job else None, job.steps) for job in all_jobs(database_of(tmp_path))
    ) == Counter(family(job and job.body, [s.body for s in steps]) for job, steps in expected)


def answers(database, selections):
    found = []
    for selection in selections:
        answer = database.select(selection)
        found.append((list(answer), answer.untold, answer.hidden))
    return found


@pytest.mark.parametrize("seed", [0, 2, 3, 7])
def test_any_mixture_gives_the_same_jobs_every_way(seed, tmp_path, cli, monkeypatch):
    chance, inputs, exported = random.Random(seed), tmp_path / "inputs", tmp_path / "exported"
    inputs.mkdir()
    write_mixture(inputs, chance)
    moment = archived("job_table")[0].time_end
    selections = [
        Selection(duplicates=True),
        Selection(jobs=parse_jobs("1001,1004,1014.0")),
        Selection(jobs=parse_jobs("1004_2")),
        Selection(start=moment + DAY, end=moment + 60 * DAY, accounts=["physics"]),
    ]
    plain = JobDatabase()
    for record in slurmpack.read(inputs):
        plain.add(record)
    expected = answers(plain, selections)
    monkeypatch.setattr(batches, "SMALL_BYTES", 0)
    monkeypatch.setattr(matches, "_LINES_AT_ONCE", 100)
    monkeypatch.setattr(fold, "_FACTS_AT_ONCE", 40)
    tables = assert_tables_hold(plain, slurmpack.read_tables(inputs))
    assert cli("export", inputs, "-o", exported, "--jobs", 1).status == 0
    for path in inputs, exported:
        database = database_of(path)
        # In this order, only the jobs that bear on those of -j are put together at first.
        assert answers(database, selections[::-1]) == expected[::-1]
        assert (database.latest_time, database.has_steps) == (plain.latest_time, plain.has_steps)
    jobs = [job for job, _, _ in expected[0][0] if job.id_job is not None]
    for column, rule in {"used_cpu_seconds": cpu_seconds, "peak_memory_bytes": peak}.items():
        assert Counter(tables["jobs"][column].to_pylist()) == Counter(map(rule, jobs))


def cpu_seconds(job):
    measured = [step for step in job.steps if step.user_sec is not None]
    total = sum((s.user_sec + s.sys_sec) * 10**6 + s.user_usec + s.sys_usec for s in measured)
    return total / 1e6 if measured else None


def peak(job):
    def memory(step):
        total, average = (
            slurmpack.tres_counts(text).get("mem")
            for text in (step.tres_usage_in_tot, step.tres_usage_in_ave)
        )
        return total if total is not None or average is None else average * step.task_cnt

    return max((size for size in map(memory, job.steps) if size is not None), default=None)
