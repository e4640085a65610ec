"""The spellings of sacct's -S and -E, with the meanings that Slurm gives them."""

import time
from datetime import datetime, timezone

import pytest

from slurmpack.sources.filters.times import parse_time


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=timezone.utc).timestamp()


NOW = utc("2026-03-10T10:20:30")


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("2025-12-31", "2025-12-31T00:00"),
        ("2025-12-31T23:59", "2025-12-31T23:59"),
        ("2025-12-31-23:59:58", "2025-12-31T23:59:58"),
        ("2025-12-31 23:59", "2025-12-31T23:59"),
        ("2025-12-31T12:00+02:00", "2025-12-31T10:00"),
        ("0301", "2026-03-01T00:00"),
        ("0331", "2026-03-31T00:00"),
        ("1224", "2025-12-24T00:00"),
        ("122424", "2024-12-24T00:00"),
        ("12/24", "2025-12-24T00:00"),
        ("3.1.25", "2025-03-01T00:00"),
        ("03/01/26-14:30:05", "2026-03-01T14:30:05"),
        ("14:30 03/01", "2026-03-01T14:30"),
        ("9:05", "2026-03-10T09:05"),
        ("23:00", "2026-03-10T23:00"),
        ("12:15 AM", "2026-03-10T00:15"),
        ("12:15pm", "2026-03-10T12:15"),
        ("midnight", "2026-03-10T00:00"),
        ("teatime", "2026-03-10T16:00"),
        ("today", "2026-03-10T00:00"),
        ("noon tomorrow", "2026-03-11T12:00"),
        ("yesterday fika", "2026-03-09T15:00"),
        ("now", "2026-03-10T10:20:30"),
        ("now-90", "2026-03-10T10:19:00"),
        ("NOW - 2 Hours", "2026-03-10T08:20:30"),
        ("now+1week", "2026-03-17T10:20:30"),
        ("uts1700000000", "2023-11-14T22:13:20"),
        ("1700000000", "2023-11-14T22:13:20"),
    ],
)
def test_spelling(text, meaning):
    assert parse_time(text, NOW) == utc(meaning)


@pytest.mark.parametrize(
    "text", ["", "soon", "2026-02-30", "24:00", "13:00pm", "13/01", "now-", "now-2months", "14"]
)
def test_what_is_no_time_is_refused(text):
    with pytest.raises(ValueError, match="is not a time"):
        parse_time(text, NOW)


def test_times_are_local(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1")
    time.tzset()
    assert parse_time("2026-01-01T01:00", NOW) == utc("2026-01-01T00:00")
