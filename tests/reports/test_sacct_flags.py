"""sacct's flags and formats. The expected text is what real sacct prints for them."""

import time
from datetime import datetime, timedelta, timezone

import pytest

from slurmpack.cli.common import Run
from slurmpack.cli.main import build_parser
from slurmpack.cli.sacct import typed_rows
from tests.jobs.helpers import lines
from tests.recordings import capture, expected_rows


@pytest.fixture
def archive():
    return capture("26.05") / "archive"


def test_the_default_layout(archive, cli):
    assert cli("sacct", archive, "-j", "1001").out.splitlines()[:4] == [
        "JobID           JobName  Partition    Account  AllocCPUS      State ExitCode ",
        "------------ ---------- ---------- ---------- ---------- ---------- -------- ",
        "1001         sweep-107+      batch    physics          4  COMPLETED      0:0 ",
        "1001.batch        batch               physics          1  COMPLETED      0:0 ",
    ]


@pytest.mark.parametrize(
    ("flags", "line"),
    [
        ("-o jobid%3,STATE%-8,ntask%2,elapsed%3", "10+ FAILED    6 00:00:06 "),
        ("-o start%10,end%-13", "2026-10-16 2026-10-16T03 "),
        ("-P -b -o NTasks", "6|1001.1|FAILED|7:0"),
        ("-P -o jobid -o state", "1001.1|FAILED"),
        ("-p --format=JobID,State", "1001.1|FAILED|"),
        ("-P --delimiter=; -b", "1001.1;FAILED;7:0"),
        ("-P -o AllocTRES --units g", "cpu=3,mem=0.59G,node=3"),
        ("--parsable2 --fo=AllocTRES --uni GB --local", "cpu=3,mem=0.59G,node=3"),
        ("-P -o AllocTRES,Layout,CPUTime", "cpu=3,mem=600M,node=3|Block|00:00:18"),
    ],
)
def test_output_flags(archive, cli, flags, line):
    assert cli("sacct", archive, "-n", "-j", "1001.1", *flags.split()).out == f"{line}\n"


@pytest.mark.parametrize(
    ("flags", "job_ids"),
    [
        ("-j 1004", "1004_3 1004_4 1004_5"),
        ("-j 1004_4,1005+1", "1005+1 1004_4"),
        ("-j 1009", "1004_3"),
        ("-s f,TIMEOUT", "1002 1013"),
        ("-s FAILED -S 2020-01-01", "1002 1013"),
        ("-u 1002 -s CA", "1007 1018"),
        ("-A Biology -S 2020-01-01", "1002 1003 1013 1014"),
        ("-r debug", ""),
        ("-j 1001,1007 -s R", "1001"),
        ("-j 1001,1002 -s F", "1002"),
        ("-j 1001,1002 -a -u 1002", "1002"),
        ("-j 1001,1002 -u 1002 -a", "1001 1002"),
        ("-j 1001,1002 -u -1", "1001 1002"),
        ("--name traced -M lab -r batch -q 1", "1011"),
        ("-S 2026-10-16T03:20:24 -E 2026-10-16T03:20:47", "1011"),
        ("-s R -S 2026-10-16T03:20:20", "1001 1008"),
        ("-j 1005", "1005+0 1005+1"),
        ("-j 1006", "1005+1"),
        ("-j 1005 --whole-hetjob=no", "1005+0"),
        ("-j 1006 --whole", "1005+0 1005+1"),
        ("-j 1005+1 --whole-hetjob=yes", "1005+0 1005+1"),
        ("--nam traced --clu lab --startt 2020-01-01", "1011"),
    ],
)
def test_selection(archive, cli, flags, job_ids):
    assert lines(cli, "JobID", archive, "-X", *flags.split()) == job_ids.split()


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("-o JobID,MaxRRS", "did you mean MaxRSS"),
        ("-o AllocGRES", "AllocTRES"),
        ("-o JobID%wide", "a width is a number"),
        ("--colour", "Try 'slurmpack sacct --help'"),
        ("--all", "--all is ambiguous"),
        ("--rel 22.05", "doesn't take --rel"),
        ("--yaml", "use --json"),
        ("--json=v0.0.39", "the only data parser"),
        ("-B", "-B needs -j"),
        ("-B --env-vars -j 1001", "either"),
        ("-g staff", "names no group 'staff'"),
        ("-N n[2-1]", "is not a range"),
        ("-i two", "is not a number or a range"),
        ("-k 0", "is not a time limit"),
        ("-F SchedOdd", "is not a flag"),
        ("-R Boredom", "--helpreason"),
        ("--whole-hetjob=maybe", "neither yes nor no"),
        ("-s DONE", "is not a state"),
        ("-j 12x", "is not a job id"),
        ("-u alice", "names no user 'alice'"),
        ("-S 2026-02-01 -E 2026-01-01", "later than"),
        ("--units X", "--units"),
        ("--names no-such-file", "no-such-file: No such file"),
    ],
)
def test_wrong_usage(archive, cli, flags, complaint):
    outcome = cli("sacct", archive, *flags.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert complaint in outcome.err


def test_without_its_steps_a_job_has_no_cpu_time_and_a_note_says_so(archive, cli):
    outcome = cli("sacct", archive, "-nPXj", 1001, "-o", "TotalCPU,UserCPU,SystemCPU,CPUTime")
    assert outcome.out == "00:00:00|00:00:00|00:00:00|00:00:40\n"
    assert "drop -X" in outcome.err
    args = build_parser(["sacct"]).parse_args(["sacct", str(archive), "-Xj1001", "-oTotalCPU"])
    assert typed_rows(args, Run(args))[1] == [[None]]


def test_every_listed_field_can_be_shown(archive, cli):
    names = cli("sacct", "-e").out.split()
    assert cli("sacct", archive, "-P", "-o", "all").out.splitlines()[0].split("|") == names
    assert cli("sacct", archive, "-Po", ",".join(names)).out.splitlines()[0].split("|") == names


def test_the_environment(archive, cli, monkeypatch):
    monkeypatch.setenv("SACCT_FORMAT", "start")
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    assert cli("sacct", archive, "-nPXj", 1001).out == "2026-10-16T12:20:12\n"
    monkeypatch.setenv("SLURM_TIME_FORMAT", "%H.%M")
    assert cli("sacct", archive, "-nPXj", 1001).out == "12.20\n"


def test_a_filter_says_what_it_could_not_judge(cli):
    outcome = cli("sacct", capture("22.05") / "dbd.messages", "-n", "-A", "physics")
    assert (outcome.status, outcome.out) == (0, "")
    assert "lacks what a filter asks about" in outcome.err


def test_a_job_that_can_not_be_told_by_its_id_is_not_dropped_in_silence(archive, cli):
    (steps,) = archive.glob("lab_step_table*")
    for path, flags, note in (
        (capture("22.05") / "dbd.messages", "-j 1015_3", "left out 10 job(s)"),
        (steps, "-j 1001", "lacks what a filter asks about"),
        (steps, "-X", "no record of a job"),
    ):
        outcome = cli("sacct", path, "-n", *flags.split())
        assert (outcome.status, outcome.out) == (0, "")
        assert note in outcome.err


def test_a_cut_archive_still_shows_its_jobs(archive, cli):
    (path,) = archive.glob("lab_job_table*")
    outcome = cli("sacct", "-", "-nP", "-o", "JobID,TotalCPU", stdin=path.read_bytes()[:1000])
    assert (outcome.status, outcome.out) == (1, "1001|\n")


def test_typed_rows(archive):
    words = ["sacct", str(archive), "-j", "1001.0,1007", "-o", "JobID,Start,TotalCPU,MaxRSS"]
    args = build_parser(["sacct"]).parse_args(words)
    real = next(r for r in expected_rows("26.05", "sacct-noconvert.psv") if r["JobID"] == "1001.0")
    names, (step, never_ran) = typed_rows(args, Run(args))
    assert names == ["JobID", "Start", "TotalCPU", "MaxRSS"]
    assert step[1] == datetime(2026, 10, 16, 3, 20, 12, tzinfo=timezone.utc)
    assert (step[2] // timedelta(milliseconds=1), step[3]) == (701, int(real["MaxRSS"]))
    assert never_ran == ["1007", None, timedelta(0), None]
