"""`state repair` and `state filter`."""

import dataclasses
import json
import os
from collections import Counter

import pytest

import slurmpack
from slurmpack.messages.catalog import codec_for
from slurmpack.protocol.state import TOP_FILES
from slurmpack.wire import INFINITE, NO_VAL
from tests.recordings import FAULTS, busy_names, each_lost
from tests.state import damages
from tests.state.support import copied_folder, copied_whole_folder, state_folder, whole_folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".old")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def jobs_in(folder, name="job_state"):
    return {record.body.job_id: record for record in slurmpack.read(folder / name)}


def listed(new):
    lines = new.with_name(f"{new.name}.left-out.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def held_in(new):
    return [entry["row"] for entry in listed(new) if entry["action"] == "held"]


def zero(folder, job_id):
    record, path = jobs_in(folder)[job_id], folder / "job_state"
    data = bytearray(path.read_bytes())
    data[record.offset + 50 : record.offset + 700] = bytes(650)
    path.write_bytes(data)


def rewrite_jobs(path, change):
    """`change` takes the jobs by id, and may alter, add or remove any."""
    records = list(slurmpack.read(path))
    jobs = {record.body.job_id: record.body for record in records}
    change(jobs)
    rows = map(codec_for("job_state", records[0].release).encode, jobs.values())
    path.write_bytes(path.read_bytes()[: records[0].offset] + b"".join(rows))


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new"


@each_lost()
def test_a_sound_folder_is_copied_as_it_is(cli, name, new):
    assert cli("state", "repair", whole_folder(name), "-o", new).status == 0
    assert contents(new) == contents(whole_folder(name))
    assert os.listdir(new.parent) == ["new"]


def test_a_sound_queue_is_copied_as_it_is(cli, new):
    assert cli("state", "repair", state_folder("24.05"), "-o", new).status == 0
    assert contents(new) == contents(state_folder("24.05"))


@pytest.mark.parametrize("name", busy_names())
def test_a_repair_keeps_every_untouched_row_and_invents_none(name, tmp_path):
    # Each of these once spoiled a neighbour, or kept a job under a garbled id.
    hard = {"23.02": (10, 304, 440, 478), "24.05": (437,), "25.11": (582, 881), "26.05": (423,)}
    seeds = (*range(3 * len(damages.KINDS)), *hard.get(name, ()))
    totals = sum((damages.trial(name, seed, tmp_path) for seed in seeds), Counter())
    assert (totals["untouched_lost"], totals["invented"]) == (0, 0)


def test_the_dependant_of_a_lost_job_is_held_and_the_remains_are_saved(cli, tmp_path, new):
    folder = copied_whole_folder("24.05", tmp_path)
    before = jobs_in(folder)
    (folder / "job_state.old").unlink()
    zero(folder, 2022)
    damaged = contents(folder)
    status, _, said = cli("state", "repair", folder, "-o", new)
    assert status == 1
    assert "only the script is left of job 2022" in said
    assert "held job 2023: it waits for job 2022" in said
    assert said.endswith(": lost job 2022, as far as the scripts tell; held job 2023\n")
    after = jobs_in(new)
    hold = {"priority": 0, "direct_set_prio": 1, "state_reason": 8}
    assert after.pop(2023).body == dataclasses.replace(before[2023].body, **hold)
    assert {n: r.raw for n, r in after.items()} == {n: before[n].raw for n in (2024, 2025, 2026)}
    aside, entry = contents(tmp_path / "new.left-out"), listed(new)[0]
    assert aside["job_state.damaged"] == damaged["job_state"][entry["offset"] :][: entry["size"]]
    assert aside["hash.2/job.2022/script"] == damaged["hash.2/job.2022/script"]
    assert contents(folder) == damaged
    assert cli("check", new).status == 0


@pytest.mark.parametrize("name", [each for each in TOP_FILES if each != "clustername"])
@pytest.mark.parametrize("has_backup", [True, False])
def test_any_file_can_be_cut_zeroed_emptied_or_missing(cli, tmp_path, name, has_backup):
    folder = copied_whole_folder("26.05", tmp_path)
    path, data = folder / name, (folder / name).read_bytes()
    (folder / f"{name}.old").write_bytes(data) if has_backup else (folder / f"{name}.old").unlink()
    rows = [record.raw for record in slurmpack.read(path)]
    for number, spoiled in enumerate((data[:-7], bytes(len(data)), b"", None)):
        path.unlink() if spoiled is None else path.write_bytes(spoiled)
        new = tmp_path / str(number)
        outcome = cli("state", "repair", folder, "-o", new)
        assert outcome.status == 1 or (spoiled is None and outcome.status == 0), outcome.err
        if has_backup:
            assert [record.raw for record in slurmpack.read(new / name)] == rows
            assert f"from {path}.old, written at" in outcome.err


def test_a_restored_job_that_may_have_started_is_held(cli, tmp_path, new):
    """In this recording, job 2022 is pending in the backup and running five seconds later."""
    folder = copied_whole_folder("26.05", tmp_path)
    zero(folder, 2022)
    said = cli("state", "repair", folder, "-o", new).err
    assert "took job 2022 from" in said
    assert "2026-12-29T21:30:19, which is 00:00:05 older" in said
    assert list(jobs_in(new)) == [2022, 2023, 2024, 2025, 2026]
    assert held_in(new) == [2022]


def test_a_job_that_was_purged_does_not_come_back(cli, tmp_path, new):
    folder = copied_folder("22.05", tmp_path)
    (folder / "job_state.old").write_bytes((folder / "job_state").read_bytes())
    rewrite_jobs(folder / "job_state", lambda jobs: [jobs.pop(3005), jobs.pop(3016)])
    expected = (folder / "job_state").read_bytes()
    zero(folder, 3031)
    assert cli("state", "repair", folder, "-o", new).status == 1
    assert (new / "job_state").read_bytes() == expected


def test_a_restored_array_lacks_the_tasks_that_have_started_since(cli, tmp_path, new):
    def start_task_3(jobs):
        array = jobs.pop(2025)
        jobs[2027] = dataclasses.replace(array, array_task_id=3, array_recs=None)
        jobs[2027].step_id = dataclasses.replace(array.step_id, job_id=2027)
        jobs[2025] = array

    folder = copied_whole_folder("22.05", tmp_path)
    rewrite_jobs(folder / "job_state", start_task_3)
    zero(folder, 2025)
    assert cli("state", "repair", folder, "-o", new).status == 1
    assert jobs_in(folder, "job_state.old")[2025].body.array_recs.task_id_str == "0x2AA"
    assert jobs_in(new)[2025].body.array_recs.task_id_str == "0x2A2"


def test_a_cut_between_two_rows_is_known_by_the_scripts(cli, tmp_path, new):
    folder = copied_whole_folder("22.05", tmp_path)
    os.truncate(folder / "job_state", jobs_in(folder)[2025].offset)
    assert cli("state", "repair", folder, "-o", new).status == 1
    assert contents(new) == contents(whole_folder("22.05"))


@pytest.mark.parametrize("change", [(0, 43, bytes(43)), (30, 38, b""), (27, 28, b"\x55")])
def test_a_lost_header_hands_out_no_id_again(cli, tmp_path, new, change):
    folder = copied_folder("23.11", tmp_path)
    path, ids = folder / "job_state", list(jobs_in(folder))
    start, end, replacement = change
    path.write_bytes(path.read_bytes()[:start] + replacement + path.read_bytes()[end:])
    assert cli("state", "repair", folder, "-o", new).status == 1
    assert list(jobs_in(new)) == ids
    assert jobs_in(new)[ids[0]].file["job_id_sequence"] == max(ids) + 1


@pytest.mark.parametrize(("fault", "kept"), [("spliced", 56), ("future", 0)])
def test_a_row_that_makes_no_sense_is_left_out(cli, tmp_path, new, fault, kept):
    (folder := tmp_path / "state").mkdir()
    (folder / "job_state").write_bytes((FAULTS / f"{fault}.job_state").read_bytes())
    assert cli("state", "repair", folder, "-o", new).status == 1
    assert len(jobs_in(new)) == kept
    assert cli("check", new).status == 0


def test_a_row_too_large_for_the_first_search_is_found(cli, tmp_path, new):
    folder = copied_folder("26.05", tmp_path)
    rewrite_jobs(folder / "job_state", lambda jobs: setattr(jobs[3003], "comment", "x" * 200_000))
    ids = set(jobs_in(folder))
    zero(folder, 3002)
    assert cli("state", "repair", folder, "-o", new).status == 1
    assert set(jobs_in(new)) == ids - {3002}


def test_a_pending_job_without_its_script_is_left_out(cli, tmp_path, new):
    folder = copied_whole_folder("22.05", tmp_path)
    (folder / "hash.4/job.2024/environment").write_bytes(b"")
    status, _, said = cli("state", "repair", folder, "-o", new)
    assert (status, list(jobs_in(new))) == (1, [2022, 2023, 2025, 2026])
    assert "left out job 2024: its script or environment" in said


@pytest.mark.parametrize("text", [b"", b"lab\n", b"lab|3888", b"l\0b"])
def test_the_clusters_name_is_that_of_its_associations(cli, tmp_path, new, text):
    folder = copied_whole_folder("22.05", tmp_path)
    (folder / "clustername").write_bytes(text)
    assert cli("state", "repair", folder, "-o", new).status == 1
    assert (new / "clustername").read_bytes() == b"lab"


def test_a_damaged_queue_is_repaired_too(cli, tmp_path, new):
    folder = copied_folder("22.05", tmp_path)
    os.truncate(queue := folder / "dbd.messages", queue.stat().st_size - 9)
    assert cli("state", "repair", folder, "-o", new).status == 1
    assert len(list(slurmpack.read(new))) == 161
    assert (tmp_path / "new.left-out/dbd.messages.left-out").exists()


def test_a_queue_that_cannot_be_read_does_not_keep_the_jobs_from_being_saved(cli, tmp_path, new):
    folder = copied_whole_folder("22.05", tmp_path)
    (folder / "dbd.messages").write_bytes(garbage := bytes(range(256)))
    assert cli("state", "repair", folder, "-o", new).status == 1
    assert contents(new) == contents(whole_folder("22.05"))
    assert contents(tmp_path / "new.left-out") == {"dbd.messages": garbage}


def test_owners_modes_and_other_files_are_kept(cli, tmp_path, new):
    folder = copied_whole_folder("22.05", tmp_path)
    (folder / "job_state.bak").write_bytes((folder / "job_state").read_bytes()[:500])
    modes = {"": 0o750, "job_state": 0o600, "node_state": 0o640, "hash.3/job.2023/script": 0o700}
    for name, mode in modes.items():
        (folder / name).chmod(mode)
        if os.geteuid() == 0:
            os.chown(folder / name, 1234, 4321)
    assert cli("state", "filter", folder, "--drop", "--job", "2024", "-o", new).status == 0
    for path in (new, *new.rglob("*")):
        ours, theirs = path.stat(), (folder / path.relative_to(new)).stat()
        assert (ours.st_mode, ours.st_uid, ours.st_gid) == (theirs.st_mode, *theirs[4:6]), path
        assert path.is_dir() or ours.st_mtime == theirs.st_mtime
    assert (new / "job_state.bak").exists()
    for beside in ("new.left-out/job_state", "new.left-out.jsonl"):
        assert (tmp_path / beside).stat().st_mode & 0o777 == 0o600


def test_a_private_folder_above_the_input_makes_the_output_private(cli, tmp_path, new):
    (tmp_path / "private").mkdir(0o700)
    folder = copied_whole_folder("22.05", tmp_path / "private")
    assert cli("state", "repair", folder, "-o", new).status == 0
    assert new.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ("--drop --job 2022,2026", [2023, 2024, 2025]),
        ("--drop --partition debug", [2022, 2023, 2025, 2026]),
        ("--user user2", [2024, 2025, 2026]),
        ("--drop --user 1002 --partition batch", [2022, 2023, 2024]),
    ],
)
def test_filter_keeps_or_drops_what_meets_every_condition(cli, tmp_path, new, flags, kept):
    folder = whole_folder("26.05")
    assert cli("state", "filter", folder, *flags.split(), "-o", new).status == 0
    assert list(jobs_in(new)) == kept
    assert sorted(int(path.suffix[1:]) for path in new.glob("hash.*/job.*")) == kept
    assert sorted([*kept, *jobs_in(tmp_path / "new.left-out")]) == list(jobs_in(folder))
    assert held_in(new) == ([2023] if "2022" in flags else [])


@pytest.mark.parametrize(
    ("job", "dropped"),
    [("3008", {3007, 3008}), ("3016", set(range(3016, 3025))), ("3016_2", {3018})],
)
def test_filter_knows_arrays_and_heterogeneous_jobs(cli, new, job, dropped):
    folder = state_folder("22.05")
    assert cli("state", "filter", folder, "--drop", "--job", job, "-o", new).status == 0
    assert jobs_in(folder).keys() - jobs_in(new).keys() == dropped


@pytest.mark.parametrize(
    ("wait", "is_held"),
    [
        ({"job_id": 3016, "array_task_id": INFINITE}, True),
        ({"job_id": 3016, "array_task_id": 2}, True),
        ({"job_id": 3016, "array_task_id": 3}, False),
        ({"job_id": 3046, "array_task_id": INFINITE}, False),
        ({"job_id": 3018, "depend_state": 1}, False),
        ({"job_id": 3018, "depend_flags": 2}, False),
        ({"job_id": 0, "depend_type": 5}, True),
    ],
)
def test_which_dependants_of_a_dropped_task_are_held(cli, tmp_path, new, wait, is_held):
    def add_wait(jobs):
        values = {"array_task_id": NO_VAL, "depend_state": 0} | wait
        like = jobs[3004].details.depend_list[0]
        jobs[3031].details.depend_list = [dataclasses.replace(like, **values)]

    folder = copied_folder("22.05", tmp_path)
    rewrite_jobs(folder / "job_state", add_wait)
    assert cli("state", "filter", folder, "--drop", "--job", "3016_2", "-o", new).status == 0
    assert (jobs_in(new)[3031].body.priority == 0) == is_held


def test_a_trigger_goes_with_its_job(cli, tmp_path, new):
    folder = copied_whole_folder("22.05", tmp_path)
    (trigger,) = slurmpack.read(path := folder / "trigger_state")
    on_job = dataclasses.replace(trigger.body, trig_id=2, res_type=1, orig_res_id="2026")
    sound = path.read_bytes()
    path.write_bytes(sound + codec_for("trigger_state", trigger.release).encode(on_job))
    assert cli("state", "filter", folder, "--drop", "--job", "2026", "-o", new).status == 0
    assert (new / "trigger_state").read_bytes() == sound


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("", "say which jobs"),
        ("--job 2022,2099", "there is no saved job 2099"),
        ("--drop --job 2025_3", "a task has no record until"),
        ("--partition bacth", "no saved job meets every condition"),
        ("--job 2022.0", "is not a job id"),
    ],
)
def test_a_filter_that_misses_writes_nothing(cli, new, flags, reason):
    status, _, said = cli("state", "filter", whole_folder("22.05"), *flags.split(), "-o", new)
    assert (status, os.listdir(new.parent)) == (2, [])
    assert reason in said


def test_nothing_is_replaced_and_only_a_state_folder_is_taken(cli, tmp_path, new):
    folder = copied_whole_folder("22.05", tmp_path)
    before = contents(folder)
    (tmp_path / "taken.left-out").mkdir()
    for source, output, reason in (
        (folder, folder, "input"),
        (folder, folder / "inside", "inside the input"),
        (folder, tmp_path / "taken", "from an earlier run"),
        (folder / "job_state", new, "name the state folder"),
        (tmp_path / "taken.left-out", new, "holds no state file"),
    ):
        status, _, said = cli("state", "repair", source, "-o", output)
        assert (status, reason in said) == (2, True), said
    assert contents(folder) == before
    assert sorted(os.listdir(tmp_path)) == ["state", "taken.left-out"]
