"""Real queues, judged by the rows that slurmdbd stored when they were delivered."""

import io
import logging

import pytest

import slurmpack
from slurmpack.messages.states import step_outcome
from slurmpack.protocol.queue import framed, version_payload
from slurmpack.wire.step_ids import step_number_from_sql
from tests.recordings import UNKNOWN_VERSION, capture, each_capture, expected_rows

KIB = 1024


def queue_of(name):
    return capture(name) / "dbd.messages"


def payloads_of(name):
    return [r.type_number.to_bytes(2, "big") + r.raw for r in slurmpack.read(queue_of(name))]


def queue_bytes(version, payloads, byte_order="little"):
    return b"".join(framed(p, byte_order) for p in (version_payload(version), *payloads))


def stored_steps(name, release):
    jobs = {row["job_db_inx"]: int(row["id_job"]) for row in expected_rows(name, "job_table.tsv")}
    return {
        (jobs[row["job_db_inx"]], step_number_from_sql(int(row["id_step"]), release)): row
        for row in expected_rows(name, "step_table.tsv")
    }


def by_tres(text):
    return {int(pair.split("=")[0]): int(pair.split("=")[1]) for pair in text.split(",") if pair}


@each_capture()
def test_step_completions_agree_with_slurmdbds_table(name):
    records = list(slurmpack.read(queue_of(name)))
    release = name[:5]
    assert {(r.release, r.channel, r.body is None) for r in records} == {(release, "dbd", False)}
    stored = stored_steps(name, release)
    completions = [r.body for r in records if r.type == "DBD_STEP_COMPLETE"]
    assert len(completions) >= 10

    for step in completions:
        row, usage = stored[step.step_id.job_id, step.step_id.step_id], step.jobacct
        assert step.end_time == int(row["time_end"])
        assert step.exit_code == int(row["exit_code"]) & 0xFFFFFFFF
        assert step_outcome(step.state, step.exit_code, release) == int(row["state"])
        user, system = (int(row[f"{k}_sec"]) + int(row[f"{k}_usec"]) / 1e6 for k in ("user", "sys"))
        if usage is None:
            assert (user, system, row["tres_usage_in_max"]) == (0, 0, "")
            continue
        assert usage.user_cpu_seconds == pytest.approx(user, abs=1e-7)
        assert usage.cpu_seconds == pytest.approx(user + system, abs=1e-7)
        if "max_rss" in row:
            assert (usage.peak_memory_bytes or 0) == int(row["max_rss"]) * KIB
            average = (usage.total_memory_bytes or 0) / KIB / step.total_tasks
            assert average == pytest.approx(float(row["ave_rss"]))
        else:
            assert usage.peak_memory_bytes == by_tres(row["tres_usage_in_max"]).get(2)
            assert usage.total_memory_bytes == by_tres(row["tres_usage_in_tot"]).get(2)
            assert usage.disk_read_bytes == by_tres(row["tres_usage_in_tot"]).get(6)
            assert usage.disk_write_bytes == by_tres(row["tres_usage_out_tot"]).get(6)
            assert usage.usage("cpu").min == by_tres(row["tres_usage_in_min"]).get(1)


@pytest.mark.parametrize("name", ["18.08", "22.05", "26.05"])
@pytest.mark.parametrize("direction", ["in", "out"])
def test_usage_by_tres_name_agrees_with_slurmdbds_table(name, direction):
    names = {1: "cpu", 2: "mem", 3: "energy", 6: "fs/disk", 7: "vmem", 8: "pages"}
    stored, compared = stored_steps(name, name), 0
    for record in slurmpack.read(queue_of(name)):
        if record.type == "DBD_STEP_COMPLETE":
            step = record.body
            row = stored[step.step_id.job_id, step.step_id.step_id]
            totals = by_tres(row[f"tres_usage_{direction}_tot"])
            found = step.jobacct.usage_by_tres(direction)
            assert {key: usage.total for key, usage in found.items()} == {
                names[tres_id]: total for tres_id, total in totals.items()
            }
            compared += len(totals)
    assert compared


def test_usage_without_a_gather_plugin_is_absent_not_zero():
    records = slurmpack.read(queue_of("23.11-no-gather"))
    assert {r.body.jobacct for r in records if r.type == "DBD_STEP_COMPLETE"} == {None}


def test_a_big_endian_queue_holds_the_same_messages():
    swapped = slurmpack.read(io.BytesIO(queue_bytes(9728, payloads_of("22.05"), "big")))
    assert [r.body for r in swapped] == [r.body for r in slurmpack.read(queue_of("22.05"))]


def test_an_empty_file_is_an_empty_queue():
    assert list(slurmpack.read(io.BytesIO())) == []


def test_an_unknown_type_keeps_its_bytes(caplog):
    with caplog.at_level(logging.WARNING, "slurmpack"):
        (record,) = slurmpack.read(io.BytesIO(queue_bytes(9728, [b"\x27\x0fabc"])))
    assert (record.type, record.body, record.raw) == ("UNKNOWN_9999", None, b"abc")
    assert "no schema" in caplog.text


def test_damage_raises_once_after_all_that_is_readable():
    payloads = payloads_of("22.05")
    payloads[3] = payloads[3][:-1]
    payloads[7] += b"\0"
    data, delivered = queue_bytes(9728, payloads), []
    with pytest.raises(slurmpack.DamagedInputError) as caught:
        delivered.extend(slurmpack.read(io.BytesIO(data)))
    assert (len(delivered), caught.value.count) == (len(payloads) - 2, 2)
    assert caught.value.errors[0].field == "tres_alloc_str"

    errors = []
    assert len(list(slurmpack.read(io.BytesIO(data), on_damage=errors.append))) == len(delivered)
    assert list(map(str, errors)) == list(map(str, caught.value.errors))


@pytest.mark.parametrize(
    ("version", "reason"), [(11, "11 .*older"), (UNKNOWN_VERSION, f"{UNKNOWN_VERSION} is newer")]
)
def test_a_release_out_of_range_is_refused_by_its_number(version, reason):
    data = queue_bytes(version, payloads_of("26.05"))
    with pytest.raises(slurmpack.UnreadableInputError, match=f"{reason}.*--release"):
        list(slurmpack.read(io.BytesIO(data)))
    assert len(list(slurmpack.read(io.BytesIO(data), release="26.05"))) == len(payloads_of("26.05"))


def test_reading_streams():
    class Endless(io.RawIOBase):
        chunks = iter([queue_bytes(9728, [])])
        record = framed(payloads_of("22.05")[0], "little")

        def read(self, size):
            return (size and next(self.chunks, self.record)) or b""

    records = slurmpack.read(Endless())
    assert [next(records).type for _ in range(3)] == ["DBD_STEP_START"] * 3
