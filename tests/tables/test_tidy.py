"""The tidy tables, against real sacct and against the jobs that sacct shows."""

import io
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import slurmpack
from slurmpack.jobs import JobDatabase
from slurmpack.jobs.replay import fold
from slurmpack.wire import NO_VAL, NO_VAL64
from tests.jobs.helpers import assert_tables_hold
from tests.recordings import capture, capture_names, each_capture, expected_rows
from tests.tables.support import archive_of, archived, queue_of, queued

SEVENTY_DAYS = 6_048_000


def opened(sources):
    return [io.BytesIO(source) if isinstance(source, bytes) else source for source in sources]


def assert_as_the_database_has_them(*sources):
    database = JobDatabase()
    for record in slurmpack.read(opened(sources)):
        database.add(record)
    return assert_tables_hold(database, slurmpack.read_tables(opened(sources)))


@pytest.fixture
def tiny_ranges(monkeypatch):
    monkeypatch.setattr(fold, "_FACTS_AT_ONCE", 40)


@each_capture()
def test_every_release(name):
    folder = capture(name)
    assert_as_the_database_has_them(folder / "archive", folder / "dbd.messages")


@pytest.mark.usefixtures("tiny_ranges")
@pytest.mark.parametrize("age", [0, -1])
def test_all_kinds_together_in_many_ranges(age):
    folder = capture(capture_names("cluster.pcap.gz")[age])
    files = ("archive", "dbd.messages", "cluster.pcap.gz", "drain.pcap", "archive")
    assert_as_the_database_has_them(*(folder / file for file in files))


def seconds(duration):
    days, _, clock = duration.rpartition("-")
    parts = reversed([float(part) for part in clock.split(":")])
    return int(days or 0) * 86_400 + sum(part * 60**place for place, part in enumerate(parts))


@pytest.mark.parametrize("files", [("archive",), ("cluster.pcap.gz", "drain.pcap")])
@pytest.mark.parametrize("name", ["22.05", "26.05"])
def test_values_are_those_of_real_sacct(name, files):
    tables = slurmpack.read_tables([capture(name) / file for file in files])
    rows = {str(row["job_id"]): row for row in tables["jobs"].to_pylist()}
    rows |= {f"{row['job_id']}.{row['step']}": row for row in tables["steps"].to_pylist()}
    shift = SEVENTY_DAYS * (files == ("archive",))
    printed = expected_rows(name, "sacct-noconvert.psv")
    assert len(printed) > 50
    for cells in printed:
        row = rows[cells["JobIDRaw"].partition("+")[0]]
        end = datetime.fromisoformat(cells["End"]).replace(tzinfo=timezone.utc)
        assert row["end_time"].timestamp() == end.timestamp() - shift
        assert row["state"] == cells["State"].split()[0]
        assert f"{row['exit_code']}:{row['exit_signal']}" == cells["ExitCode"]
        assert (row["elapsed_seconds"] or 0) == seconds(cells["Elapsed"])
        assert (row["cpus"] or 0) == int(cells["AllocCPUS"]) or not cells["AllocTRES"]
        if "step" in row:
            assert row["cpu_seconds"] == pytest.approx(seconds(cells["TotalCPU"]), abs=0.001)
            for column, field in {"max_rss_bytes": "MaxRSS", "ave_rss_bytes": "AveRSS"}.items():
                assert row[column] == (int(cells[field]) if cells[field] else None)


def test_usage_that_was_not_gathered_is_null():
    for file in "archive", "dbd.messages":
        steps = slurmpack.read_tables(capture("23.11-no-gather") / file)["steps"]
        assert (
            steps["cpu_seconds"].null_count == steps["max_rss_bytes"].null_count == len(steps) > 0
        )


def moved(rows, by, **changes):
    names = ("time_submit", "time_eligible", "time_start", "time_end")
    return [
        replace(row, **{n: getattr(row, n) + by for n in names if getattr(row, n, 0)}, **changes)
        for row in rows
    ]


@pytest.mark.usefixtures("tiny_ranges")
def test_reused_indexes_two_clusters_copies_and_steps_with_no_job():
    jobs, steps = archived("job_table"), archived("step_table")
    year = 365 * 86_400
    tables = assert_as_the_database_has_them(
        archive_of("step_table", steps + moved(steps, year) + moved(steps, 3 * year) + steps),
        archive_of("job_table", moved(jobs, year) + jobs + jobs),
        archive_of("step_table", steps, cluster="east"),
        archive_of("job_table", moved(jobs, 0, account="other"), cluster="east"),
    )
    assert (len(tables["jobs"]), len(tables["steps"])) == (3 * len(jobs), 4 * len(steps))
    assert tables["steps"]["job_id"].null_count == len(steps)


@pytest.mark.parametrize("tables", [("step_table",), ("job_table", "step_table")])
def test_a_job_in_both_archives_and_traffic_counts_once(tables):
    traffic = [capture("22.05") / file for file in ("cluster.pcap.gz", "drain.pcap")]
    archives = [archive_of(table, moved(archived(table), SEVENTY_DAYS)) for table in tables]
    both = assert_as_the_database_has_them(*traffic, *archives)
    assert len(both["jobs"]) == len(archived("job_table"))
    assert len(both["steps"]) == len(archived("step_table"))


@pytest.mark.usefixtures("tiny_ranges")
def test_a_job_with_more_steps_than_fit():
    step = archived("step_table")[0]
    many = [replace(step, id_step=number) for number in range(40)]
    tables = assert_as_the_database_has_them(*[archive_of("step_table", many)] * 3)
    assert len(tables["steps"]) == 40


def test_a_cold_start_ends_the_jobs_of_every_range():
    starts = [pair for pair in queued() if pair[0] == "DBD_STEP_START"]
    flush = slurmpack.messages.DbdFlushJobs(cluster_nodes="n1", event_time=1 << 31, tres_str="")
    tables = assert_as_the_database_has_them(
        queue_of([*starts, ("DBD_FLUSH_JOBS", flush)], "22.05")
    )
    assert set(tables["steps"]["state"].to_pylist()) == {"CANCELLED"}


def test_sentinels_and_impossible_values_are_null():
    step = replace(
        archived("step_table")[0],
        time_end=1 << 60,
        user_sec=NO_VAL64,
        exit_code=NO_VAL,
        consumed_energy=NO_VAL64,
        tres_usage_in_max=f"2={NO_VAL64},7=x",
    )
    (row,) = assert_as_the_database_has_them(archive_of("step_table", [step]))["steps"].to_pylist()
    unknown = "end_time elapsed_seconds cpu_seconds exit_code energy_joules max_rss_bytes"
    assert {row[name] for name in [*unknown.split(), "max_vmem_bytes"]} == {None}
    assert row["system_cpu_seconds"] > 0


def test_counts_in_tres_texts():
    texts = ["1=4,2=800", None, "", "1002=5,12=6", "2=7", "2", "=3", "1=2,", "2=", "1001=1,2=9"]
    query = "select tres_count(text, 1), tres_count(text, 2) from unnest($texts) as each(text)"
    cpus, memory = map(list, zip(*JobDatabase().engine.rows(query, texts=texts), strict=True))
    assert cpus == [4, None, None, None, None, None, None, 2, None, None]
    assert memory == [800, None, None, None, 7, None, None, None, None, 9]


def test_the_released_columns_keep_their_order_and_types():
    tables = slurmpack.read_tables(capture("22.05") / "archive")
    for name in "jobs", "steps":
        released = pq.read_schema(Path(__file__).parent / "format-1" / f"{name}.parquet")
        assert list(tables[name].schema)[: len(released)] == list(released)


def test_input_with_no_jobs_has_empty_tidy_tables():
    tables = slurmpack.read_tables(io.BytesIO(b""))
    assert {name: len(table) for name, table in tables.items()} == {"jobs": 0, "steps": 0}
    assert tables["jobs"]["start_time"].type == pa.timestamp("us", "UTC")
