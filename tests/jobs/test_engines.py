"""The scalar executor, the columnar one and an exported folder give the same jobs."""

import random
from dataclasses import replace
from functools import cache

import pytest

import slurmpack
from slurmpack.jobs import Selection, totals
from slurmpack.jobs.selection import parse_jobs
from tests.jobs.engines import (
    assert_tables_hold,
    in_columns,
    in_tiny_ranges,
    read_index,
    unordered,
)
from tests.jobs.helpers import lines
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
    tables = assert_tables_hold(read_index(*paths), paths)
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
    tables = assert_tables_hold(read_index(tmp_path), [tmp_path])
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


def write_mixture(folder, chance):
    """Overlapping parts of archives and queues, from clusters and databases that look alike."""
    for number in range(chance.randint(4, 9)):
        name = chance.choice(["22.05", "22.05", "23.02", "26.05"])
        if chance.random() < 0.25:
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


def answers(index, selections):
    found = []
    for selection in selections:
        matches = index.select(selection)
        found.append((list(matches), matches.untold, matches.hidden))
    return found


@pytest.mark.parametrize("seed", [0, 2, 3, 7])
def test_any_mixture_gives_the_same_jobs_every_way(seed, tmp_path, cli):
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
    plain = read_index(inputs)
    assert not plain.has_columns
    expected = answers(plain, selections)
    with in_columns(), in_tiny_ranges(15_000):
        tables = assert_tables_hold(plain, [inputs])
    assert cli("export", inputs, "-o", exported, "--jobs", 1).status == 0
    size = sum(path.stat().st_size for path in inputs.iterdir())
    # With the second, some files are read one row at a time and the others in columns.
    for path, after in (inputs, 0), (inputs, size // 2), (exported, 0):
        with in_columns(after):
            index = read_index(path)
            assert index.has_columns
            assert (index.latest_time, index.has_steps) == (plain.latest_time, plain.has_steps)
            assert answers(index, selections) == expected
            counts = []
            assert unordered(index.tables(counts.append)) == unordered(tables["jobs"].to_batches())
            assert sum(counts) == sum(job.id_job is None for job, _, _ in expected[0][0])
    jobs = [job for job in plain.jobs() if job.id_job is not None]
    for column, rule in {
        "used_cpu_seconds": totals.cpu_seconds,
        "peak_memory_bytes": totals.peak_memory_bytes,
    }.items():
        assert sorted(tables["jobs"][column].to_pylist(), key=repr) == sorted(
            map(rule, jobs), key=repr
        )
