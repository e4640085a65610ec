"""`check` on real recordings, and on real queues with one thing wrong."""

import dataclasses
import json

import pytest

from tests.queues import (
    changed,
    first_body,
    frame,
    frame_of,
    garbled,
    offset_of,
    real_frames,
    splices,
    step_named,
)
from tests.recordings import capture, each_capture, expected_rows

FAULTY = "25.11-auth-slurm"


@pytest.fixture
def findings(cli):
    def run(frames, *flags):
        outcome = cli("check", "-", "--format", "json", *flags, stdin=b"".join(frames))
        found = json.loads(outcome.out)["findings"]
        assert outcome.status == bool(found)
        return found

    return run


@pytest.fixture
def forecast(findings):
    """How many messages slurmctld would deliver, hold up and lose. None if all is well."""

    def run(frames, *flags):
        found = [each for each in findings(frames, *flags) if each["check"] == "loader"]
        return (found[0]["kept"], found[0]["blocked"], found[0]["lost"]) if found else None

    return run


def checks(found):
    return [each["check"] for each in found]


def assert_only_the_real_fault(cli, name, *paths):
    outcome = cli("check", *paths)
    if name == FAULTY:
        assert outcome.status == 1
        assert all("has no user or system time" in line for line in outcome.out.splitlines()[:20])
    else:
        assert (outcome.status, outcome.out) == (0, "")
    return outcome


@each_capture()
@pytest.mark.parametrize("file", ["dbd.messages", "archive"])
def test_real_queues_and_archives_are_silent_but_for_the_real_fault(cli, name, file):
    assert assert_only_the_real_fault(cli, name, capture(name) / file).err == ""


@each_capture("cluster.pcap.gz")
def test_real_captures_have_no_findings_but_the_real_fault(cli, name):
    assert_only_the_real_fault(cli, name, capture(name) / "cluster.pcap.gz")


@each_capture("slurmd.strace.gz")
def test_real_traces_have_no_findings_but_the_real_fault(cli, name):
    assert_only_the_real_fault(cli, name, capture(name) / "slurmd.strace.gz")


def test_lost_packets_are_damage(cli):
    outcome = cli("check", capture("22.05-lossy") / "cluster.pcap.gz")
    assert outcome.status == 1
    assert ": error: " in outcome.out


def test_the_steps_warned_of_are_those_that_sacct_shows_without_cpu_time(findings):
    found = findings([(capture(FAULTY) / "dbd.messages").read_bytes()])
    warned = {each["message"].split()[2] for each in found}
    first_queued = min(step.split(".")[0] for step in warned)
    assert warned == {
        row["JobIDRaw"]
        for row in expected_rows(FAULTY, "sacct-noconvert.psv")
        if row["JobIDRaw"] >= first_queued
        and row["TotalCPU"] == "00:00:00"
        and row["TRESUsageInTot"].startswith("cpu=")
        and row["MaxRSS"] not in ("", "0")
    }


def test_damage_is_reported_with_offsets_and_the_loaders_loss(cli, findings):
    frames = real_frames("22.05")[:11]
    frames[4] = frames[4][:-1] + b"\0"
    damage, loader = findings(frames)
    assert (damage["offset"], damage["size"]) == (offset_of(frames, 4), len(frames[4]))
    assert (loader["kept"], loader["lost"], loader["stops_at"]) == (3, 6, damage["offset"])
    text = cli("check", "-", stdin=b"".join(frames)).out
    assert f"offset {damage['offset']}: error: " in text
    assert "deliver 3 and lose 6" in text


def test_what_slurmdbd_refuses_holds_up_the_rest(forecast):
    frames = real_frames("22.05")[:11]
    for refused in (garbled(frames[4]), frame(b"\x27\x0fabc"), frames[0]):
        damaged = [*frames[:4], refused, *frames[4:]]
        assert forecast(damaged) == (3, 7, 0)
        # A later release unpacks each record as it loads, and drops those that fail.
        assert forecast(damaged, "--for-release", "23.02") is None


def test_the_loader_swallows_a_record_in_a_splice(forecast):
    version, first, last = real_frames("22.05")[:3]
    cut, following = next(splices("22.05"))
    assert forecast([version, first, cut, *following, last], "--for-release", "23.02") == (2, 0, 1)


def test_without_a_version_record_everything_is_lost(forecast):
    assert forecast(real_frames("22.05")[1:11]) == (0, 0, 10)


@pytest.mark.parametrize(
    ("name", "loader", "is_loaded"),
    [
        ("22.05", "23.11", True),
        ("22.05", "24.05", False),
        ("23.02", "24.11", True),
        ("23.02", "25.05", False),
        ("24.11", "26.05", True),
        ("14.11", "15.08", False),
        ("15.08", "17.02", True),
    ],
)
def test_the_upgrade_window(forecast, name, loader, is_loaded):
    frames = real_frames(name)
    expected = None if is_loaded else (0, 0, len(frames) - 1)
    assert forecast(frames, "--for-release", loader) == expected


def test_an_older_loader_loses_the_messages_whose_layout_changed(findings, forecast):
    frames = real_frames("23.02")
    completions = sum(whole[4:6] == (1424).to_bytes(2, "big") for whole in frames)
    resv = sum(whole[4:6] in (b"\x05\xb5", b"\x05\xb6", b"\x05\xb7") for whole in frames)
    assert forecast(frames, "--for-release", "22.05")[2] == completions + resv
    assert checks(findings(real_frames("22.05"), "--for-release", "21.08")) == ["upgrade-window"]


def test_the_record_limit_is_that_of_the_loader(findings, forecast):
    version, first = real_frames("20.11")[:2]
    padding = 16_384 + 8 - len(step_named("20.11", b""))
    at_limit, over = (step_named("20.11", b"x" * size) for size in (padding, padding + 1))
    frames = [version, at_limit, over, first]
    assert forecast(frames) == (1, 0, 2)
    (warning,) = findings(frames, "--for-release", "21.08")
    assert (warning["severity"], warning["offset"]) == ("warning", offset_of(frames, 2))
    assert findings(frames, "--for-release", "22.05") == []


def test_an_archive_is_refused_by_an_older_release(cli):
    assert cli("check", capture("22.05") / "archive", "--for-release", "26.05").status == 0
    assert "refuses" in cli("check", capture("22.05") / "archive", "--for-release", "21.08").out


def step_with(name, *, cpus, elapsed, cpu_microseconds):
    start = first_body(name, "DBD_STEP_START")
    start.total_cpus, start.tres_alloc_str = (cpus, None) if name < "15" else (None, f"1={cpus}")
    end = first_body(name, "DBD_STEP_COMPLETE", step_id=start.step_id, start_time=1000)
    end.end_time, end.job_submit_time = 1000 + elapsed, start.job_submit_time
    end.job_tres_alloc_str = "1=64" if name >= "17.11" else None
    seconds, microseconds = divmod(cpu_microseconds, 1_000_000)
    end.jobacct = dataclasses.replace(
        end.jobacct, user_cpu_sec=seconds, user_cpu_usec=0, sys_cpu_sec=0, sys_cpu_usec=microseconds
    )
    bodies = {"DBD_STEP_START": start, "DBD_STEP_COMPLETE": end}
    return [real_frames(name)[0], *(frame_of(type_, body, name) for type_, body in bodies.items())]


@pytest.mark.parametrize("name", ["14.03", "17.02", "26.05"])
def test_cpu_time_may_reach_one_more_second_on_every_cpu(findings, name):
    assert findings(step_with(name, cpus=4, elapsed=10, cpu_microseconds=44_000_000)) == []
    (found,) = findings(step_with(name, cpus=4, elapsed=10, cpu_microseconds=44_000_001))
    assert (found["check"], found["cpus"], found["elapsed_seconds"]) == ("cpu-time-too-high", 4, 10)


def test_without_its_start_a_step_is_held_to_its_jobs_cpus(findings):
    for seconds, expected in ((64, []), (65, ["cpu-time-too-high"])):
        version, _, end = step_with("22.05", cpus=1, elapsed=0, cpu_microseconds=seconds * 10**6)
        assert checks(findings([version, end])) == expected


@pytest.mark.parametrize("type_", ["DBD_JOB_COMPLETE", "DBD_STEP_COMPLETE"])
def test_an_end_before_its_start(findings, type_):
    version = real_frames("22.05")[0]
    frames = [version, changed("22.05", type_, start_time=2000, end_time=1999)]
    assert checks(findings(frames)) == ["end-before-start"]
    assert findings(frames, "--job", "1") == []


@pytest.mark.parametrize(
    ("changes", "check"),
    [
        ({"time_end": 5}, "end-before-start"),
        ({"user_sec": 100_000}, "cpu-time-too-high"),
        ({"user_usec": 0, "sys_usec": 0, "user_sec": 0, "sys_sec": 0}, "cpu-time-missing"),
    ],
)
def test_archived_steps_are_judged_too(cli, tmp_path, changes, check):
    (archive,) = (capture("22.05") / "archive").glob("*step_table*")
    lines = cli("decode", archive, "--format", "jsonl").out.splitlines()
    rows = [json.loads(line) for line in lines]
    row = next(r for r in rows if r["body"]["tres_usage_in_tot"].split(",")[0] not in ("", "1=0"))
    row["body"].update(changes)
    cli("encode", "-", "-o", tmp_path / "edited", stdin=json.dumps(row).encode())
    (line,) = cli("check", tmp_path / "edited", "--format", "jsonl").out.splitlines()
    assert json.loads(line)["check"] == check


def test_text_shows_only_the_first_warnings_of_a_kind(cli):
    wrong = changed("22.05", "DBD_JOB_COMPLETE", start_time=2000, end_time=1999)
    lines = cli("check", "-", stdin=real_frames("22.05")[0] + wrong * 25).out.splitlines()
    assert len(lines) == 21
    assert lines[-1].startswith("5 more end-before-start warnings")


def test_unreadable_input_does_not_hide_the_findings_of_the_rest(cli, tmp_path):
    outcome = cli("check", tmp_path / "missing", capture(FAULTY) / "dbd.messages")
    assert (outcome.status, "missing" in outcome.err, "warning" in outcome.out) == (2, True, True)
