"""The harness's verdicts. The benchmarks themselves are run by `python -m benchmarks`."""

import pytest

from benchmarks import __main__ as command
from benchmarks import peers
from benchmarks.harness import Bench, Figure


def met(bench):
    yield Figure("work", "", 1.0, "×", most=1.0)


def missed(bench):
    yield Figure("work", "", 1.1, "×", most=1.0)


def peerless(bench):
    peers.require("a-program-that-is-not-installed")
    yield from met(bench)


def broken(bench):
    raise RuntimeError("the command failed")


@pytest.mark.parametrize(
    ("row", "verdict", "status", "quick_status"),
    [
        (met, "met", 0, 0),
        (missed, "MISSED", 1, 0),
        (peerless, "NOT RUN", 1, 1),
        (broken, "FAILED", 1, 1),
    ],
)
def test_a_row_passes_only_if_it_ran(monkeypatch, capsys, row, verdict, status, quick_status):
    monkeypatch.setattr(command, "all_rows", lambda: {"first": row, "second": met})
    assert command.main([]) == status
    first, second = capsys.readouterr().out.splitlines()[-2:]
    assert first.endswith(f"| {verdict} |")
    assert second.endswith("| met |")
    assert command.main(["--quick"]) == quick_status


def test_contenders_take_turns_and_get_their_medians(tmp_path):
    times = iter([1, 50, 9, 10, 3, 30, 2, 20, 100, 40])
    assert Bench(tmp_path, 1, 5).medians(times.__next__, times.__next__) == [3, 30]
