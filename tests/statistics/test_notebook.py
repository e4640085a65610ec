import json
import re
import subprocess
import sys
from datetime import timedelta

import pandas
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import slurmpack
from tests.recordings import CASES, REPOSITORY, busy, capture, expected_rows

QUEUE = capture("26.05") / "dbd.messages"
TRAFFIC = f"{capture('26.05')}/cluster.pcap.gz {capture('26.05')}/drain.pcap"


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    main = sys.modules["__main__"]
    made = InteractiveShell.instance(
        ipython_dir=str(tmp_path_factory.mktemp("ipython")),
        config=Config({"HistoryManager": {"enabled": False}}),
    )
    made.run_cell("%load_ext slurmpack").raise_error()
    yield made
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main


@pytest.fixture
def magic(shell):
    def run(line):
        shell.run_cell(f"result = %slurmpack {line}").raise_error()
        return shell.user_ns["result"]

    return run


def test_in_an_ipython_of_its_own(tmp_path):
    program = f"%load_ext slurmpack\nframe = %slurmpack stats {QUEUE}\nprint(frame['count'].sum())"
    command = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}", "-c", program]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert output.split()[-1].endswith(str(sum(1 for _ in slurmpack.read(QUEUE))))


def test_report_is_a_frame_and_names_are_expanded_like_paths(magic):
    frame = magic(f"report {busy('26.05')}/archive/*job_table* --by user --names {CASES}/assoc.t*")
    assert list(frame["user"]) == ["user1", "user2"]
    assert frame["allocated_seconds.cpu"][1] == 271_590 + 283_595  # sreport's two months.
    assert frame["cpu_efficiency"].isna().all()


def test_sacct_json_is_text(magic):
    assert json.loads(magic(f"sacct {QUEUE} --json -j 1012"))["jobs"][0]["job_id"] == 1012


def test_sacct_has_real_saccts_values_as_real_types(magic):
    frame = magic(f"sacct {TRAFFIC} -S 2020-01-01 -o JobID,State,Start,Elapsed,NTasks,MaxRSS")
    real = {row["JobID"]: row for row in expected_rows("26.05", "sacct.psv")}
    assert list(frame.JobID) == list(real)
    step, expected = frame.set_index("JobID").loc["1011.0"], real["1011.0"]
    assert step.State == expected["State"]
    assert step.Start.strftime("%Y-%m-%dT%H:%M:%S") == expected["Start"]
    assert step.Elapsed == timedelta(seconds=int(expected["Elapsed"][-2:]))
    assert step.MaxRSS == int(expected["MaxRSS"].removesuffix("K")) * 1024
    assert (frame.NTasks.dtype, frame.NTasks.isna()[0]) == ("Int64", True)


def test_stats_has_the_rows_of_the_command(magic, stats):
    frame = magic(f"stats {TRAFFIC} --by interval,type")
    rows = stats(*TRAFFIC.split(), "--by", "interval,type")["tables"][0]["rows"]
    assert list(frame.columns) == list(rows[0])
    assert list(frame["count"]) == [row["count"] for row in rows]
    assert frame.interval[0] == pandas.Timestamp(rows[0]["interval"], unit="s", tz="UTC")


def test_timeline_has_the_hops(magic):
    frame = magic(f"timeline {capture('26.05')}/*.gz --job 1011.0")
    assert frame.time.is_monotonic_increasing
    hops = frame[frame.usage_remark.notna()]
    # Seven children's completions are in the capture, and in the trace on both of slurmd's sides.
    assert (len(hops), hops.type.iloc[-1]) == (3 * 7 + 2, "DBD_STEP_COMPLETE")
    assert hops.user_cpu_seconds.iloc[-1] > 0
    assert set(frame.release) == {"26.05"}


@pytest.mark.parametrize("command", ["sacct", "stats", "timeline"])
def test_raw_mode_is_the_commands_text(magic, shell, cli, command):
    text = magic(f"--raw {command} {QUEUE}")
    assert text == cli(command, QUEUE).out
    assert shell.display_formatter.format(text)[0]["text/plain"] == text.removesuffix("\n")


@pytest.mark.parametrize("command", ["sacct", "stats", "timeline"])
def test_no_rows_still_have_columns(magic, command):
    frame = magic(f"{command} {QUEUE} --job 99")
    assert (len(frame), len(frame.columns) > 3) == (0, True)


def test_json_is_text(magic):
    assert json.loads(magic(f"stats {QUEUE} --format json"))["format_version"] == 1


def test_damage_is_told_and_the_rest_is_returned(magic, shell, tmp_path, capfd):
    shell.user_ns["path"] = tmp_path / "cut off"
    shell.user_ns["path"].write_bytes(QUEUE.read_bytes()[:-5])
    frame = magic('stats "{path}"')
    assert (frame.attrs["exit_status"], len(frame) > 0) == (1, True)
    assert "cut off: the record needs" in capfd.readouterr().err


@pytest.mark.parametrize(
    "line", ["", "encode x", "stats", "stats missing", "stats 'x", "sacct QUEUE -o Colour"]
)
def test_wrong_usage_is_an_error_with_no_traceback(shell, line):
    with pytest.raises(UsageError):
        shell.run_line_magic("slurmpack", line.replace("QUEUE", str(QUEUE)))


def shown(shell, value):
    return shell.display_formatter.format(value)[0]


def test_records_and_messages_are_readable_and_escaped(shell):
    record = next(r for r in slurmpack.read(QUEUE) if r.type == "DBD_JOB_START")
    record.body.name = "<script>\x1b"
    for value in (record, record.body):
        forms = shown(shell, value)
        assert "&lt;script&gt;\\x1b" in forms["text/html"]
        assert "<script>" not in forms["text/html"]
        assert "DBD_JOB_START" in forms["text/plain"]
        assert "\x1b" not in forms["text/plain"]
    assert "  job_id = 1012" in shown(shell, record.body)["text/plain"].splitlines()


def test_secrets_are_hidden(shell):
    records = slurmpack.read(capture("22.05") / "drain.pcap")
    record = next(r for r in records if r.type == "DBD_JOB_HEAVY" and r.body.script)
    assert "#!/bin" in record.body.script
    for value in (record, record.body, [record.body]):
        assert "#!/bin" not in str(shown(shell, value))
    assert "&lt;hidden&gt;" in shown(shell, record)["text/html"]


def test_a_long_message_is_cut_short(shell):
    records = slurmpack.read(capture("26.05") / "cluster.pcap.gz")
    jobs = max((r for r in records if r.type == "DBD_GOT_JOBS"), key=lambda r: len(r.raw)).body
    assert "only the first 200" in shown(shell, jobs)["text/html"]


def test_the_manuals_cells_run(shell, monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    cells = re.findall(
        r"```ipython\n(.*?)```", (REPOSITORY / "docs/reference/notebooks.md").read_text(), re.S
    )
    assert [shell.run_cell(cell).success for cell in cells] == [True, True]
