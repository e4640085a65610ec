import struct
from collections import Counter

import pytest

import slurmpack
from tests.recordings import capture, each_capture, expected_rows


def queue(name="22.05"):
    return capture(name) / "dbd.messages"


def frames(path):
    """Each record's offset, size and type number, read without slurmpack."""
    data, offset, found = path.read_bytes(), 0, []
    while offset < len(data):
        (size,) = struct.unpack_from("<I", data, offset)
        found.append((offset, size + 8, int.from_bytes(data[offset + 4 : offset + 6], "big")))
        offset += size + 8
    return found[1:]


def counts(document, *columns):
    rows = document["tables"][0]["rows"]
    return {tuple(row[column] for column in columns): row["count"] for row in rows}


@each_capture()
def test_counts_and_bytes_are_those_of_the_files_frames(stats, name):
    found, document = frames(queue(name)), stats(queue(name))
    rows = {row["type"]: row for row in document["tables"][0]["rows"]}
    for type_, number in {"DBD_STEP_COMPLETE": 1441, "DBD_JOB_COMPLETE": 1424}.items():
        sizes = [size for _, size, other in found if other == number]
        assert (rows[type_]["count"], rows[type_]["bytes"]) == (len(sizes), sum(sizes))
    for table in document["tables"]:
        assert sum(row["count"] for row in table["rows"]) == len(found)
    assert document["total"]["bytes"] == queue(name).stat().st_size - found[0][0]
    (summary,) = document["queues"]
    assert summary["first"]["offset"] == found[0][0]
    largest = max(found, key=lambda frame: frame[1])
    assert (summary["largest"]["offset"], summary["largest"]["bytes"]) == largest[:2]


@each_capture()
def test_waiting_completions_are_the_jobs_that_ended_while_slurmdbd_was_down(stats, name):
    (summary,) = stats(queue(name))["queues"]
    ended = {
        int(row["id_job"])
        for row in expected_rows(name, "job_table.tsv")
        if int(row["time_end"]) >= summary["oldest"]["time"]
    }
    assert summary["waiting_completions"] == sorted(ended)


@each_capture()
def test_each_job_has_the_user_or_the_association_that_slurmdbd_stored(stats, name):
    stored = {int(row["id_job"]): row for row in expected_rows(name, "job_table.tsv")}
    rows = stats(queue(name), "--by", "job,user")["tables"][0]["rows"]
    owned = [row for row in rows if row["job"] and (row["uid"] or row["assoc_id"])]
    assert len({row["job"] for row in owned}) >= 8
    for row in owned:
        job = stored[row["job"]]
        owner = (int(job["id_user"]), None) if name >= "24.11" else (None, int(job["id_assoc"]))
        assert (row["uid"], row["assoc_id"]) == owner


def test_job_starts_name_users_even_when_they_are_filtered_out(stats):
    document = stats(queue("26.05"), "--by", "user", "--type", "DBD_STEP_COMPLETE")
    assert set(counts(document, "uid", "assoc_id")) == {(1001, None), (1002, None)}


def test_an_association_with_two_users_names_neither(stats, cli, tmp_path):
    lines = cli("decode", queue("26.05"), "--format", "jsonl", "--show-secrets").out
    (tmp_path / "other.jsonl").write_text(lines.replace('"uid":1002', '"uid":77'))
    assert cli("encode", tmp_path / "other.jsonl", "-o", tmp_path / "other").status == 0
    document = stats(queue("26.05"), tmp_path / "other", "--by", "user", "--type", "DBD_STEP_*")
    assert set(counts(document, "uid", "assoc_id")) == {(1001, None), (None, 6)}


def test_the_oldest_is_not_always_the_first(stats, tmp_path):
    data, found = queue().read_bytes(), frames(queue())
    start, (last, size, _) = found[0][0], found[30]
    (tmp_path / "q").write_bytes(data[:start] + data[last : last + size] + data[start:last])
    (summary,) = stats(tmp_path / "q")["queues"]
    assert (summary["first"]["offset"], summary["oldest"]["offset"]) == (start, start + size)


def test_intervals_are_in_time_order(stats):
    times = [record.event_time for record in slurmpack.read(queue())]
    expected = Counter((time and time // 5 * 5,) for time in times)
    found = counts(stats(queue(), "--by", "interval", "--interval", "5s"), "interval")
    assert found == expected
    assert list(found) == sorted(found, key=lambda key: key[0] or 1e99)


def test_days_begin_at_local_midnight(cli, monkeypatch):
    import time

    monkeypatch.setenv("TZ", "XYZ+5")
    time.tzset()
    assert "2026-12-24T00:00:00" in cli("stats", queue(), "--by=interval", "--interval=1d").out


def test_a_plot_does_not_replace_a_file_that_appeared(cli, tmp_path, monkeypatch):
    from slurmpack.cli import stats

    path, events = tmp_path / "plot.svg", stats.events
    monkeypatch.setattr(stats, "events", lambda *given: path.write_text("x") and events(*given))
    status, _, err = cli("stats", queue(), "--plot", path)
    assert (status, "appeared during the run" in err, path.read_text()) == (2, True, "x")


def test_top_and_sort(stats):
    (table,) = stats(queue(), "--by", "type", "--sort", "bytes", "--top", "1")["tables"]
    assert [row["type"] for row in table["rows"]] == ["DBD_STEP_COMPLETE"]
    assert table["left_out"] == len({number for _, _, number in frames(queue())}) - 1


def test_text(cli):
    lines = [" ".join(line.split()) for line in cli("stats", queue()).out.splitlines()]
    assert lines[0].startswith("49 messages, 22.8KiB, from 2026-12-25T03:22:07")
    assert "association 6 9 4.3KiB" in lines
    assert "1012-1021" in lines
    assert "runawayjobs" in lines[-1]


def test_a_damaged_queue_is_counted_as_far_as_it_is_whole(cli, tmp_path):
    (tmp_path / "q").write_bytes(queue().read_bytes()[: frames(queue())[20][0] + 9])
    status, out, err = cli("stats", tmp_path / "q")
    assert (status, out.split()[0]) == (1, "20")
    assert "cut off" in err


def test_an_empty_queue_and_a_missing_one_differ(cli, tmp_path):
    (tmp_path / "q").touch()
    assert cli("stats", tmp_path / "q")[:2] == (0, "0 messages, 0B\n")
    assert cli("stats", tmp_path / "missing")[:2] == (2, "")


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--by colour", "is not one of type"),
        ("--by interval --interval 0", "not a length"),
        ("--interval 5m", "needs --by interval"),
        ("--top 0", "above 0"),
        ("--plot chart.doc", "ends in .png"),
    ],
)
def test_wrong_usage(cli, flags, reason):
    status, out, err = cli("stats", queue(), *flags.split())
    assert (status, out) == (2, "")
    assert reason in err


@pytest.mark.parametrize("command", ["stats --by interval,job", "timeline --job 1012"])
@pytest.mark.parametrize("moment", [-5, (1 << 63) - 1])
def test_impossible_times_are_shown_and_left_off_plots(cli, tmp_path, command, moment):
    data = queue().read_bytes().replace(struct.pack(">q", 1798168930), struct.pack(">q", moment))
    (tmp_path / "q").write_bytes(data)
    status, out, _ = cli(*command.split(), tmp_path / "q", "--plot", tmp_path / "plot.png")
    assert (status, "1012" in out) == (0, True)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("by", "count"), [("interval,type", 2), ("type,interval", 2), ("interval", 1)]
)
def test_a_plot_draws_its_top_lines_whole(cli, tmp_path, monkeypatch, by, count):
    from matplotlib.axes import Axes

    drawn = {}
    monkeypatch.setattr(Axes, "step", lambda _, x, y, **line: drawn.update({line["label"]: sum(y)}))
    monkeypatch.setattr("matplotlib.figure.Figure.legend", lambda *_, **__: None)
    flags = "--by", by, "--interval", "1s", "--top", 2, "--plot", tmp_path / "plot.svg"
    assert cli("stats", queue(), *flags).status == 0
    counts = Counter(
        r.type if "type" in by else "" for r in slurmpack.read(queue()) if r.event_time
    )
    assert len(drawn) == count
    assert drawn == dict(counts.most_common(count))


def test_a_filtered_summary_does_not_speak_for_the_whole_queue(cli):
    out = cli("stats", capture("22.05") / "dbd.messages", "--type", "DBD_STEP_*").out
    assert "as far as it passes the filters" in out
    assert "is waiting" not in out
