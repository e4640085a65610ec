"""What `check` says of a state folder."""

import json

import pytest

import slurmpack
from tests.recordings import each_busy
from tests.state.support import copied_folder, saved_jobs, state_folder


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
