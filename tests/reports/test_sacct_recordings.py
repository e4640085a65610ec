"""sacct and the index against what real sacct and real slurmdbd made of the same jobs."""

import re
from datetime import datetime

import pytest

import slurmpack
from slurmpack.jobs import JobDatabase
from slurmpack.jobs.rows import JOB_COLUMNS, STEP_COLUMNS
from tests.jobs.helpers import all_jobs, table
from tests.recordings import busy, capture, each_busy, each_capture, expected_rows

ALTERED_NAMES = {"größe ??": "größe 测试", "=SUM(A1),`x`": '=SUM(A1),"x"'}
SEVENTY_DAYS = 70 * 86400
TRAFFIC = ("cluster.pcap.gz", "drain.pcap")


def real(name, file="sacct.psv"):
    rows = expected_rows(name, file)
    return [row | {"JobName": ALTERED_NAMES.get(row["JobName"], row["JobName"])} for row in rows]


def ours(cli, name, like, *flags):
    paths = [capture(name) / file for file in TRAFFIC]
    return table(cli, ",".join(like[0]), *paths, "-a", "-S", "2020-01-01", *flags)


@each_capture("cluster.pcap.gz", since="19.05")
@pytest.mark.parametrize("flags", [(), ("--noconvert",)])
def test_traffic_gives_real_sacct_s_cells(name, flags, cli):
    expected = real(name, "sacct-noconvert.psv" if flags else "sacct.psv")
    assert ours(cli, name, expected, *flags) == expected


def value_of(field, cell):
    """Sizes as bytes, and TRES lists in one order."""
    if match := re.fullmatch(r"([0-9.]+)([KMG]?)", cell):
        unit = 1 if field == "MaxPages" else 1024 ** " KMG".index(match[2] or " ")
        return pytest.approx(float(match[1]) * unit, abs=1024 if "Ave" in field else 0)
    return sorted(cell.replace("M", "").split(",")) if field == "AllocTRES" else cell


@each_capture("cluster.pcap.gz")
def test_older_releases_have_the_same_values(name, cli):
    expected = real(name)
    found = {row["JobID"]: row for row in ours(cli, name, expected)}
    assert found.keys() == {row["JobID"] for row in expected}
    for row in expected:
        for field, cell in row.items():
            # Old sacct showed the request in place of a missing allocation, and no zero totals.
            is_request = row["JobName"] == "never-ran" and field in ("AllocCPUS", "NNodes")
            is_zero = not cell and field in ("ConsumedEnergyRaw", "UserCPU", "SystemCPU")
            if not (name < "18.08" and (is_request or is_zero)):
                value = value_of(field, found[row["JobID"]][field])
                assert getattr(value, "expected", value) == value_of(field, cell), (row, field)


@each_capture()
def test_a_queue_alone_shows_all_its_jobs_and_steps(name, cli):
    queue = capture(name) / "dbd.messages"
    mentioned = set()
    for record in slurmpack.read(queue):
        if record.type.startswith("DBD_STEP"):
            mentioned |= {str(record.body.step_id), str(record.body.step_id.job_id)}
        elif record.type in ("DBD_JOB_START", "DBD_JOB_COMPLETE"):
            mentioned.add(str(record.body.job_id))
    rows = table(cli, "JobIDRaw,JobName,UID,State,Start,End,Elapsed,TotalCPU,NodeList", queue, "-D")
    assert sorted(row["JobIDRaw"] for row in rows) == sorted(mentioned)
    has_starts = name >= "24.11"
    assert {bool(row["UID"]) for row in rows if "." not in row["JobIDRaw"]} == {has_starts}
    notes = cli("sacct", queue).err.splitlines()
    assert ["most starts wait in job_state" in note for note in notes] == [True] * (not has_starts)
    expected = {row.get("JobIDRaw", row["JobID"]): row for row in real(name)}
    for row in rows:
        # Once restarted, slurmctld sent that completion again, without the user.
        if expected.get(row["JobIDRaw"], row)["State"] == "CANCELLED":
            row["State"] = row["State"].removesuffix(" by 0")
        known = expected.get(row.pop("JobIDRaw"), row)
        assert all(known[field] == cell for field, cell in row.items() if cell), (row, known)


def jobs_in(*paths):
    model = JobDatabase()
    for record in slurmpack.read(paths):
        model.add(record)
    return all_jobs(model)


# What slurmdbd adds or alters, and what an administrator changed afterwards.
NOT_FROM_TRAFFIC = {"origin", "release", "job_name", "wckey", "derived_es", "derived_ec"}
NOT_FROM_TRAFFIC |= {"id_wckey", "exclusive", "oversubscribe", "steps", "suspensions"}
NOT_FROM_TRAFFIC |= {"script_hash_inx", "env_hash_inx"}
ESSENTIAL = {"state", "exit_code", "time_start", "time_end", "time_suspended", "tres_usage_in_max"}


def assert_same(archived, seen):
    for name in ("cluster", "is_described", *JOB_COLUMNS, *STEP_COLUMNS):
        value = getattr(archived, name, None)
        if name in NOT_FROM_TRAFFIC or (value is None and name not in ESSENTIAL):
            continue
        if value and name.startswith("time_") and name != "time_suspended":
            value += SEVENTY_DAYS
        if name == "submit_line":  # The database lost characters and backslashes.
            assert value[:20] == seen.submit_line[:20]
        else:
            assert value == getattr(seen, name, None), name


@each_capture("cluster.pcap.gz")
def test_archives_and_traffic_give_the_same_jobs(name):
    traffic = jobs_in(*(capture(name) / file for file in TRAFFIC))
    for archived, seen in zip(jobs_in(capture(name) / "archive"), traffic, strict=True):
        assert_same(archived, seen)
        finished = [step for step in seen.steps if step.time_end]
        for archived_step, step in zip(archived.steps, finished, strict=True):
            assert_same(archived_step, step)


@each_capture("cluster.pcap.gz", since="24.05")
def test_derived_exit_codes_are_slurmdbd_s(name):
    stored = expected_rows(name, "job_table.tsv")
    # An administrator may have changed the first job's since.
    expected = {int(row["id_job"]): int(row["derived_ec"]) for row in stored}
    del expected[min(expected)]
    found = {job.id_job: job.derived_ec for job in jobs_in(*(capture(name) / f for f in TRAFFIC))}
    assert expected.items() <= found.items()


@pytest.mark.parametrize("name", ["22.05", "26.05"])
def test_neither_order_nor_repetition_matters(name):
    paths = [capture(name) / file for file in ("dbd.messages", "archive", *TRAFFIC)]
    jobs = jobs_in(*paths)
    assert jobs_in(*paths[::-1], *paths) == jobs
    assert len(jobs) == 2 * len(expected_rows(name, "job_table.tsv"))


def test_the_same_rows_in_two_clusters_stay_apart(tmp_path, cli):
    for path in (capture("22.05") / "archive").iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes().replace(b"lab\0", b"hpc\0", 1))
    rows = table(cli, "Cluster,JobID", capture("22.05") / "archive", tmp_path, "-j", "1001.0")
    assert rows == [{"Cluster": cluster, "JobID": "1001.0"} for cluster in ("hpc", "lab")]


def test_an_index_that_was_used_again_keeps_its_steps_apart():
    first, second = (capture(name) / "archive" for name in ("21.08", "23.02"))

    def steps(jobs):
        return {(job.id_job, job.time_submit): job.steps for job in jobs}

    alone = steps(jobs_in(first)) | steps(jobs_in(second))
    assert steps(jobs_in(first, second)) == alone


def test_absent_usage_is_none_in_the_model():
    for part in ("archive", "dbd.messages"):
        steps = [step for job in jobs_in(capture("23.11-no-gather") / part) for step in job.steps]
        assert {(s.user_sec, s.consumed_energy, s.tres_usage_in_max) for s in steps} == {
            (None,) * 3
        }


def test_steps_without_their_job_archive_are_still_shown(cli):
    (path,) = (capture("22.05") / "archive").glob("lab_step_table*")
    assert len(table(cli, "JobID", path)) == len(list(slurmpack.read(path)))
    outcome = cli("sacct", path)
    assert "?.batch" in outcome.out
    assert "add their job archive" in outcome.err


RENAMED = {"Reserved": "Planned", "ResvCPU": "PlannedCPU", "ResvCPURAW": "PlannedCPURAW"}
CPU_TIMES = {"TotalCPU", "UserCPU", "SystemCPU"}
DURATIONS = {"Elapsed", "ElapsedRaw", "CPUTime", "CPUTimeRAW"}
WAITS = set(RENAMED.values())
ENDING = {"State", "End", "ExitCode", *DURATIONS}
SIZES = {"AllocCPUS", "AllocNodes", "AllocTRES", "NCPUS", "NNodes", "NodeList", "Eligible"}
SIZES |= {"ReqMem", "ReqNodes", "ReqTRES"}


def all_fields(text):
    """Rows by job or step and submit time, from `-o ALL` with the delimiter 0x1f."""
    header, _, rest = text.partition("\n")
    fields = [RENAMED.get(field, field) for field in header.split("\x1f")]
    # Real sacct prints a newline in a job's name as it is.
    found = re.findall(rf"((?:[^\x1f]*\x1f){{{len(fields) - 1}}}[^\x1f\n]*)\n", rest)
    rows = [dict(zip(fields, row.replace("\n", r"\n").split("\x1f"), strict=True)) for row in found]
    return {(row["JobIDRaw"], row["Submit"]): row for row in rows}


def is_usage(field):
    return field in CPU_TIMES or field.startswith(("Ave", "Max", "Min", "TRESUsage", "Consumed"))


def is_documented(release, field, real, ours, job):
    """The differences that the manual lists. `job` is the real row of the job's last size."""
    theirs, cell, is_step = real[field], ours[field], "." in real["JobIDRaw"]
    code = re.fullmatch(r"(\d+):0", theirs)
    was_resized = job["JobName"] == "shrunk"
    is_last_size = real is job
    is_unfinished = real["End"] == ours["End"] == "Unknown"
    # In these recordings only the outage's resize leaves a row that never ends.
    is_endless = was_resized and release <= "24.05" and real["State"] == "RUNNING"
    has_lost_end = was_resized and release < "26.05" and real["State"] in ("RESIZING", "RUNNING")
    return any(
        (
            field == "WCKeyID" and not cell,
            field in ("AllocCPUS", "NCPUS")
            and (release, cell, real["AllocTRES"]) == ("22.05", "0", ""),
            field == "Group" and cell == real["GID"],
            field == "Flags" and release <= "23.02" and cell == theirs.replace("ciev", "ceiv"),
            field == "ExitCode"
            and release <= "25.05"
            and code
            and cell == f"{int(code[1]) + 128}:0",
            field in DURATIONS | WAITS and is_unfinished,
            field in WAITS and was_resized and is_last_size and not int(ours["PlannedCPURAW"]),
            has_lost_end and is_step and (field in ENDING or is_usage(field)),
            has_lost_end and not is_step and field in CPU_TIMES,
            is_endless and (field in {*ENDING, *SIZES, *WAITS, "Flags"} or is_usage(field)),
            # Its second size is stored from a completion, or from a start that came twice.
            is_last_size and job.get("is_after_endless") and field in DURATIONS | SIZES | {"Start"},
        )
    )


@each_busy("cluster.pcap.gz")
def test_busy_traffic_gives_all_of_real_sacct_s_cells(name, cli, monkeypatch):
    release, folder = name[:5], busy(name)
    expected = all_fields((folder / "expected" / "sacct-all.txt").read_text())
    # Ask when real sacct was asked: the range ends now, and one job is eligible a day later.
    asked = datetime.fromisoformat(max(submit for _, submit in expected)).timestamp() + 60
    monkeypatch.setattr("time.time", lambda: asked)
    paths = folder / "cluster.pcap.gz", folder / "drain.pcap.gz"
    flags = ("-S", "2020-01-01", "-D", "-P", "--delimiter", "\x1f", "-o", "ALL")
    found = all_fields(cli("sacct", *paths, *flags).out)
    # The start of the last pending job can fall between the two captures.
    missing = [row["State"] for key, row in expected.items() if key not in found]
    assert missing in ([], ["PENDING"])
    assert list(found) == [key for key in expected if key in found]
    jobs = {}
    for (job_id, _), row in expected.items():
        is_after_endless = release <= "24.05" and jobs.get(job_id, {}).get("State") == "RUNNING"
        jobs[job_id] = row
        row["is_after_endless"] = is_after_endless
    undocumented = [
        (key, field, real[field], cell)
        for key, ours in found.items()
        for real, job in [(expected[key], jobs[key[0].partition(".")[0]])]
        for field, cell in ours.items()
        if real.get(field, cell) != cell and not is_documented(release, field, real, ours, job)
    ]
    assert undocumented == []
    assert len(found) > 170


@each_busy()
def test_a_job_that_was_resized_in_an_outage_has_two_sizes_and_one_batch_step(name, cli):
    stored = expected_rows(name, "job_table.tsv", busy)
    job_id = max(row["id_job"] for row in stored if row["job_name"] == "shrunk")
    queue = busy(name) / "state" / "dbd.messages"
    rows = table(cli, "JobID,State,TotalCPU", queue, "-j", job_id)
    states = [(row["JobID"], row["State"]) for row in rows if "extern" not in row["JobID"]]
    assert states == [
        (job_id, "RESIZING"),
        (f"{job_id}.batch", "COMPLETED"),
        (f"{job_id}.0", "COMPLETED"),
        (job_id, "COMPLETED"),
    ]
