import gzip
import json
import re

import pytest

import slurmpack
from tests.recordings import capture, each_capture

COMPLETION = "REQUEST_STEP_COMPLETION"
each_trace = each_capture("slurmd.strace.gz")


def lines_of(name):
    return gzip.decompress((capture(name) / "slurmd.strace.gz").read_bytes()).splitlines(True)


def completions(source):
    return [record for record in slurmpack.read(source) if record.type == COMPLETION]


@each_trace
def test_completions_are_those_that_slurmd_logged(name):
    log = (capture(name) / "expected" / "stepd_completion.log").read_text()
    pattern = (
        r"stepd_completion(?: for (?:StepId=)?(\S+))?, range_first = (\d+), range_last = (\d+)"
    )
    logged = re.findall(pattern, log)
    found = completions(capture(name) / "slurmd.strace.gz")
    names_steps = bool(logged[0][0])
    assert sorted(logged) == sorted(
        (str(r.step_id) * names_steps, str(r.body.range_first), str(r.body.range_last))
        for r in found
    )
    assert {(r.release, r.channel, r.rc, r.errno) for r in found} == {(name[:5], "stepd", 0, 0)}
    for record in found[:7]:
        rank, usage = record.body.range_first, record.body.jobacct
        if name == "23.11-no-gather":
            assert usage is None
            continue
        # Each task burns 40 ms for each rank up to its own. 25.11.0 loses the times.
        assert name == "25.11-auth-slurm" or 0 <= usage.cpu_seconds - 0.04 * (rank + 1) < 0.1
        assert usage.usage("mem").max_node == rank
        assert 8 << 20 < usage.peak_memory_bytes < 120 << 20


@each_trace
def test_the_stat_reply_decodes(name):
    records = slurmpack.read(capture(name) / "slurmd.strace.gz")
    replies = [record.body for record in records if record.type == "RESPONSE_STEP_STAT"]
    # There slurmd has no usage to ask for, or asked before the step had started.
    assert len(replies) == (name not in ("23.11-no-gather", "24.11"))
    for reply in replies:
        assert reply.num_tasks == 1
        assert 8 << 20 < reply.jobacct.peak_memory_bytes < 120 << 20


@pytest.mark.parametrize("name", ["14.03", "17.11", "22.05"])
def test_one_file_for_each_thread_gives_the_same(name, tmp_path):
    """As with -ff."""
    files = {}
    for line in lines_of(name):
        if start := re.match(rb"(\d+) +", line):
            pid, line = start[1].decode(), line[start.end() :]
        files.setdefault(pid, []).append(line)
    for pid, lines in files.items():
        (tmp_path / f"trace.{pid[::-1]}").write_bytes(b"".join(lines))
    whole, split = completions(capture(name) / "slurmd.strace.gz"), completions(tmp_path)
    assert len(split) == 7
    assert all((r.body, r.step_id) in [(s.body, s.step_id) for s in split] for r in whole)


@pytest.mark.parametrize("name", ["15.08", "22.05", "26.05"])
@pytest.mark.parametrize("kept", [b"read|write", b"write|connect|close"])
def test_a_narrower_filter_gives_the_same(name, kept, tmp_path):
    path = tmp_path / "trace"
    wanted = re.compile(rb"\d+ +\S+ (<\.\.\. )?(%s)[( ]" % kept)
    path.write_bytes(b"".join(filter(wanted.match, lines_of(name))))
    whole = completions(capture(name) / "slurmd.strace.gz")
    found = sorted((r.body for r in completions(path)), key=lambda body: body.range_first)
    assert found == sorted((r.body for r in whole), key=lambda body: body.range_first)


def test_the_command_dates_only_what_the_trace_dates(cli):
    def first(name):
        flags = ("--type", COMPLETION, "--format", "jsonl")
        status, out, err = cli("decode", capture(name) / "slurmd.strace.gz", *flags)
        assert (status, err) == (0, "")
        return json.loads(out.splitlines()[0])

    # slurmd's log has 2026-12-25T03:20:34.239 and T03:21:42.718.
    assert first("26.05")["time"] == pytest.approx(1798168834.239, abs=0.002)
    clocked = first("22.05")
    assert clocked["time"] is None
    assert clocked["time_of_day"] == pytest.approx(3 * 3600 + 21 * 60 + 42.718, abs=0.002)


def test_credentials_stay_hidden(cli):
    for flags in (["-v"], ["--explain"], ["--format", "jsonl"]):
        out = cli("decode", capture("15.08") / "slurmd.strace.gz", *flags).out
        assert "REQUEST_CONNECT" in out
        assert not re.search("MUNGE|4d ?55 ?4e ?47", out)
