"""`read` and `write`, as a tool's author meets them."""

import io
import re

import pytest

import slurmpack
from slurmpack import messages as m
from tests.recordings import CASES, REPOSITORY, capture, each_capture

QUEUE = capture("22.05") / "dbd.messages"


def written(messages, **options):
    slurmpack.write(output := io.BytesIO(), messages, **options)
    return output.getvalue()


@each_capture()
def test_records_are_written_back_to_the_same_file(name):
    for path in (capture(name) / "dbd.messages", *capture(name).glob("archive/*")):
        if records := list(slurmpack.read(path)):
            assert written(records) == path.read_bytes()


def test_bodies_make_a_queue_or_an_archive(tmp_path, caplog):
    slurmpack.write(tmp_path / "queue", (r.body for r in slurmpack.read(QUEUE)), release="22.05")
    assert (tmp_path / "queue").read_bytes() == QUEUE.read_bytes()
    assert (tmp_path / "queue").stat().st_mode & 0o777 == 0o600
    rows = [r.body for r in slurmpack.read(capture("22.05") / "archive", types=["job_table"])]
    for cluster in ("lab", None):
        caplog.clear()
        data = written(rows, release="22.05", cluster=cluster)
        assert ("pass cluster=" in caplog.text) == (cluster is None)
        found = list(slurmpack.read(io.BytesIO(data)))
        assert ([r.body for r in found], found[0].file["cluster"]) == (rows, cluster)


def test_a_refused_message_is_named_and_leaves_the_old_file(tmp_path):
    (path := tmp_path / "queue").write_bytes(b"old")
    bodies = [record.body for record in slurmpack.read(QUEUE)]
    row = next(slurmpack.read(capture("22.05") / "archive")).body
    for messages, release, reason in (
        (bodies, None, "pass release="),
        (bodies, "14.03", r"messages\[0\]"),
        ([*bodies, row], "22.05", r"messages\[49\].*can't share a file"),
        ([*bodies, "text"], "22.05", "not a message class"),
        (slurmpack.read(CASES / "rpc.pcap"), None, "only the records of a queue"),
    ):
        with pytest.raises(slurmpack.SlurmpackError, match=reason):
            slurmpack.write(path, messages, release)
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("queue", b"old")]


def test_types_are_classes_names_or_patterns():
    def count(*types):
        return len(list(slurmpack.read(QUEUE, types=types)))

    starts = [r for r in slurmpack.read(QUEUE) if r.type == "DBD_STEP_START"]
    assert list(slurmpack.read(QUEUE, types=[m.DbdStepStart])) == starts
    assert count("DBD_STEP_*") == count(m.DbdStepComplete, "dbd_step_start") == len(starts) + 16
    assert count() == 0
    for wrong in ("DBD_STEP_STRAT", int):
        with pytest.raises(slurmpack.UnknownTypeError):
            slurmpack.read(QUEUE, types=[wrong])


@pytest.mark.parametrize("page", ["captures", "traces"])
def test_every_documented_key_is_declared_and_is_none_where_it_does_not_apply(page):
    table = re.search(
        r"\| Key \|.*?\n\n", (REPOSITORY / f"docs/reference/{page}.md").read_text(), re.S
    )[0]
    keys = {
        key
        for line in table.strip().splitlines()
        for key in re.findall(r"`(\w+)`", line.split("|")[1])
    }
    assert len(keys) > 10
    assert keys <= set(vars(slurmpack.Record))
    record = next(slurmpack.read(QUEUE))
    assert {key for key in keys if getattr(record, key) is not None} <= {"offset"}
    with pytest.raises(AttributeError):
        record.misspelt  # noqa: B018
