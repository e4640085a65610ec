"""What `check` says of a state folder."""

import json
import shutil
import tarfile

import pytest

import slurmpack
from slurmpack.protocol.state import MARKER, TOP_FILES
from tests.recordings import FAULTS, each_busy, each_lost
from tests.state.support import (
    copied_folder,
    copied_whole_folder,
    saved_jobs,
    state_folder,
    whole_folder,
)


def findings_on_state(cli, *arguments):
    """By file and check. The queue has findings of its own."""
    outcome = cli("check", *arguments, "--format", "json")
    found = json.loads(outcome.out)["findings"]
    by_place = {(f["source"].rpartition("/")[2], f["check"]): f for f in found}
    return {place: f for place, f in by_place.items() if place[0] != "dbd.messages"}, outcome


@each_busy()
def test_a_whole_folder_has_no_findings(name, cli):
    findings, outcome = findings_on_state(cli, state_folder(name), "--for-release", name[:5])
    assert findings == {}
    assert f"job_state ({len(saved_jobs(name))} jobs)" in outcome.err
    assert f"slurmctld {name[:5]} can read" in outcome.err


def test_a_cut_is_placed_at_its_job_and_the_backup_is_offered(cli, tmp_path):
    folder, jobs = copied_folder("22.05", tmp_path), saved_jobs("22.05")
    data = (folder / "job_state").read_bytes()
    (folder / "job_state").write_bytes(data[: jobs[20].offset + 400])
    (folder / "job_state.old").write_bytes(data)
    (folder / "job_state.new").write_bytes(data[:100])
    findings, outcome = findings_on_state(cli, folder)
    assert outcome.status == 1
    assert set(findings) == {("job_state", "damage"), ("job_state", "loader")}
    damage, loader = findings.values()
    assert (damage["offset"], damage["size"]) == (jobs[20].offset, 400)
    assert damage["job_id"] == jobs[20].body.job_id
    assert damage["last_whole_job_id"] == jobs[19].body.job_id
    assert (loader["kept"], loader["stops_at"]) == (20, jobs[20].offset)
    assert "would not start; with -i it would load 20 jobs" in loader["message"]
    assert f"job_state.old is whole, with {len(jobs)} jobs" in loader["message"]


@pytest.mark.parametrize("file", ["last_tres", "assoc_mgr_state", "assoc_usage", "qos_usage"])
def test_each_damaged_file_is_named(file, cli, tmp_path):
    path = copied_folder("26.05", tmp_path) / file
    path.write_bytes(path.read_bytes()[:-7])
    findings, _ = findings_on_state(cli, path.parent)
    assert set(findings) == {(file, "damage"), (file, "loader")}


@pytest.mark.parametrize(
    ("name", "content", "forecast"),
    [
        ("22.05", b"", "loads job_state.old if there is one"),
        ("26.05", b"", "does not start without -i"),
        ("26.05", bytes(9000), "slurmctld 26.05 would not start; with -i it would load 0 jobs"),
    ],
    ids=["empty", "empty in 26.05", "zeros"],
)
def test_a_job_state_that_lost_its_header_is_still_found(name, content, forecast, cli, tmp_path):
    folder = copied_folder(name, tmp_path)
    (folder / "job_state").write_bytes(content)
    findings, _ = findings_on_state(cli, folder)
    assert forecast in findings["job_state", "loader"]["message"]


def test_a_missing_job_state_points_to_its_backup(cli, tmp_path):
    folder = copied_folder("22.05", tmp_path)
    (folder / "job_state").rename(folder / "job_state.old")
    findings, _ = findings_on_state(cli, folder)
    assert "there is no job_state" in findings["job_state.old", "loader"]["message"]


@pytest.mark.parametrize(
    ("name", "loader", "can_read"),
    [
        ("22.05", "23.11", True),
        ("22.05", "24.05", False),
        ("23.02", "24.11", True),
        ("23.02", "25.05", False),
        ("26.05", "25.11", False),
    ],
)
def test_for_release_follows_the_upgrade_window(name, loader, can_read, cli):
    findings, outcome = findings_on_state(cli, state_folder(name), "--for-release", loader)
    assert ("can read" in outcome.err) == can_read
    assert [check for _, check in findings] == ([] if can_read else ["upgrade-window"] * 11)


@pytest.mark.parametrize(
    ("field", "value"), [("job_state", 99), ("partition", None), ("kill_on_node_fail", 2)]
)
def test_slurmctld_stops_at_a_job_that_it_refuses(field, value, cli, tmp_path):
    jobs = saved_jobs("26.05")[:5]
    setattr(jobs[2].body, field, value)
    slurmpack.write(tmp_path / "job_state", jobs)
    findings, _ = findings_on_state(cli, tmp_path)
    assert findings["job_state", "refused-job"]["job_id"] == jobs[2].body.job_id
    assert findings["job_state", "loader"]["kept"] == 2


def test_a_job_saved_twice_is_refused_from_24_05(cli, tmp_path):
    for name, checks in (("23.11", []), ("24.05", ["refused-job", "loader"])):
        slurmpack.write(tmp_path / "job_state", saved_jobs(name)[:3] * 2)
        assert [check for _, check in findings_on_state(cli, tmp_path)[0]] == checks


def test_a_job_from_before_the_last_upgrade_is_warned_of(cli, tmp_path):
    job = next(job for job in saved_jobs("23.11") if job.body.name == "still-running")
    job.body.start_protocol_ver = 38 << 8
    slurmpack.write(tmp_path / "job_state", [job])
    assert findings_on_state(cli, tmp_path)[0] == {}
    (warning,) = findings_on_state(cli, tmp_path, "--for-release", "24.05")[0].values()
    assert (warning["severity"], warning["job_id"]) == ("warning", job.body.job_id)


def edit(path, change):
    records = list(slurmpack.read(path))
    change(records[0].body)
    slurmpack.write(path, records)


@each_lost()
def test_a_folder_with_backups_and_scripts_has_no_findings(name, cli, tmp_path):
    with tarfile.open(tarball := tmp_path / "state.tar", "w") as tar:
        tar.add(whole_folder(name), "state")
    assert cli("check", whole_folder(name))[:2] == cli("check", tarball)[:2] == (0, "")


@pytest.mark.parametrize("file", TOP_FILES)
def test_no_file_is_cut_zeroed_or_emptied_unnoticed(file, cli, tmp_path):
    path = copied_whole_folder("24.05", tmp_path) / file
    data = path.read_bytes()
    for damaged in (data[:-1], bytes(len(data)), b""):
        path.write_bytes(damaged)
        findings, outcome = findings_on_state(cli, path.parent)
        assert (outcome.status, {name for name, _ in findings}) == (1, {file})


@pytest.mark.parametrize(
    ("name", "file", "starts", "words"),
    [
        ("22.05", "node_state", True, "loads node_state.old"),
        ("26.05", "node_state", False, "does not start without -i"),
        ("26.05", "qos_usage", True, "lose the usage of each QOS"),
        ("26.05", "last_tres", True, "while slurmdbd is down"),
    ],
)
def test_a_missing_file_is_judged_by_the_release(name, file, starts, words, cli, tmp_path):
    folder = copied_whole_folder(name, tmp_path)
    (folder / file).unlink()
    (finding,) = findings_on_state(cli, folder)[0].values()
    assert (finding["type"], finding["starts"]) == (file, starts)
    assert words in finding["message"]
    assert f"{file}.old is whole" in finding["message"]


@pytest.mark.parametrize(
    ("name", "file", "when_missing"),
    [
        ("24.05", "last_tres", "dies"),
        ("24.05", "assoc_mgr_state", "starts"),
        ("26.05", "last_tres", "waits"),
        ("26.05", "assoc_mgr_state", "waits"),
    ],
)
def test_slurmdbds_lists_matter_only_while_it_is_down(name, file, when_missing, cli, tmp_path):
    path = copied_whole_folder(name, tmp_path) / file
    for content, outcome in (path.read_bytes()[:-9], "dies"), (b"", when_missing):
        path.write_bytes(content)
        forecast = findings_on_state(cli, path.parent)[0][file, "loader"]
        assert (forecast["starts"], forecast["without_slurmdbd"]) == (True, outcome)


@pytest.mark.parametrize("file", ["clustername", "last_config_lite", "part_state"])
def test_a_file_that_is_made_anew_may_be_missing(file, cli, tmp_path):
    folder = copied_whole_folder("26.05", tmp_path)
    (folder / file).unlink()
    findings, outcome = findings_on_state(cli, folder)
    assert (findings, f"there is no {file}" in outcome.err) == ({}, True)


def test_a_damaged_backup_stops_the_release_that_turns_to_it(cli, tmp_path):
    folder = copied_whole_folder("22.05", tmp_path)
    (folder / "node_state.old").write_bytes((folder / "node_state").read_bytes()[:-9])
    assert findings_on_state(cli, folder)[0] == {}
    (folder / "node_state").unlink()
    (finding,) = findings_on_state(cli, folder)[0].values()
    assert (finding["severity"], finding["starts"]) == ("error", False)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("22.05", "other", "belong to 'lab'"),
        ("22.05", "lab\n", "line end"),
        ("22.05", "lab|93", "part of the name"),
        ("26.05", "lab|9", "the id 9"),
    ],
)
def test_a_wrong_cluster_name_is_found(name, text, words, cli, tmp_path):
    folder = copied_folder(name, tmp_path)
    (folder / "clustername").write_text(text)
    assert words in findings_on_state(cli, folder)[0]["clustername", "cluster-name"]["message"]


def test_a_cluster_id_is_refused_for_an_older_release_in_the_file_alone(cli):
    path = state_folder("26.05") / "clustername"
    assert [cli("check", path, "--for-release", r).status for r in ("24.05", "24.11")] == [1, 0]


@pytest.mark.parametrize(("file", "words"), [("spliced", "NUL"), ("future", "776 days after")])
def test_a_row_that_decodes_and_makes_no_sense_is_found(file, words, cli):
    findings, outcome = findings_on_state(cli, FAULTS / f"{file}.job_state")
    assert outcome.status == 1
    assert words in findings[f"{file}.job_state", "nonsense"]["message"]


def test_a_node_without_cpus_and_a_trigger_without_its_job_are_refused(cli, tmp_path):
    def watch_a_lost_job(trigger):
        trigger.res_type, trigger.orig_res_id = 1, "77"

    folder = copied_whole_folder("26.05", tmp_path)
    edit(folder / "node_state", lambda node: setattr(node, "cpus", 0))
    edit(folder / "trigger_state", watch_a_lost_job)
    findings, _ = findings_on_state(cli, folder)
    assert "node n1 has 0 cpus" in findings["node_state", "refused-row"]["message"]
    assert "job 77" in findings["trigger_state", "refused-row"]["message"]
    assert [f["starts"] for f in findings.values() if f["check"] == "loader"] == [False, False]


def test_a_job_without_its_script_is_found(cli, tmp_path):
    folder = copied_whole_folder("26.05", tmp_path)
    jobs = [record.body for record in slurmpack.read(folder / "job_state")]
    pending = sorted({job.array_job_id or job.job_id for job in jobs if job.is_pending})
    for scripts in folder.glob("hash.*"):
        shutil.rmtree(scripts)
    found = json.loads(cli("check", folder, "--format", "json").out)["findings"]
    assert [(f["check"], f["severity"]) for f in found] == [
        ("missing-script", "error"),
        ("missing-script", "warning"),
    ]
    assert found[0]["job_ids"] == pending


def test_a_cut_between_two_jobs_shows_in_their_scripts(cli, tmp_path):
    path = copied_whole_folder("22.05", tmp_path) / "job_state"
    last = list(slurmpack.read(path))[-1]
    path.write_bytes(path.read_bytes()[: last.offset])
    (finding,) = findings_on_state(cli, path.parent)[0].values()
    assert (finding["check"], finding["job_ids"]) == ("unsaved-job", [last.body.job_id])


def test_for_release_names_the_way_there(cli):
    findings, _ = findings_on_state(cli, state_folder("22.05"), "--for-release", "26.05")
    finding = findings["job_state", "upgrade-window"]
    assert finding["through"] == ["23.11", "25.05"]
    assert "through 23.11, then 25.05, or run `slurmpack state convert" in finding["message"]
    findings, _ = findings_on_state(cli, state_folder("26.05"), "--for-release", "22.05")
    assert "; run `slurmpack state convert" in findings["job_state", "upgrade-window"]["message"]


def test_a_file_too_old_to_decode_is_still_judged_by_its_release(cli, tmp_path):
    path = copied_folder("22.05", tmp_path) / "job_state"
    path.write_bytes(MARKER + bytes([37, 0]) + path.read_bytes()[len(MARKER) + 2 :])
    assert findings_on_state(cli, path.parent)[0] == {}
    (finding,) = findings_on_state(cli, path.parent, "--for-release", "23.11")[0].values()
    assert (finding["release"], finding["through"]) == ("21.08", ["23.02"])
