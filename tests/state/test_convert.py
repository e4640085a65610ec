"""`state convert`, judged by what each release saved for the same workload."""

import os

import pytest

import slurmpack
from slurmpack.messages import behaviour
from slurmpack.wire.releases import accepted_by, as_release
from tests.recordings import busy_names
from tests.state.support import copied_folder, copied_whole_folder, state_folder, whole_folder
from tests.state.test_rescue import contents, held_in, jobs_in, rewrite_jobs

NAMES = busy_names()
PAIRS = [(name, NAMES[(n + step) % len(NAMES)]) for n, name in enumerate(NAMES) for step in (3, -1)]


def rows(folder, name):
    return [record.body for record in slurmpack.read(folder / name)]


def convert(cli, folder, release, new, *flags):
    return cli("state", "convert", folder, "--to-release", release, "-o", new, *flags)


def request_of(job):
    """What the workload asks for alike in every recording."""
    details = job.details
    names = (
        "min_cpus orig_min_cpus max_cpus cpus_per_task orig_cpus_per_task pn_min_cpus min_nodes "
        "pn_min_memory orig_pn_min_memory oom_kill_step plane_size whole_node mc_ptr"
    )
    own = (job.partition, job.time_limit, job.tres_per_node, job.tres_req_str, job.select_jobinfo)
    return (*own, job.array_recs, {name: getattr(details, name) for name in names.split()})


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_the_jobs_become_what_the_other_release_saved(cli, tmp_path, source, target):
    folder, new, release = state_folder(source), tmp_path / "new", as_release(target[:5])
    assert convert(cli, folder, release, new, "--allow-loss").status == 0
    before, after = jobs_in(folder), jobs_in(new)
    running = {n for n, r in before.items() if not (r.body.is_pending or r.body.has_ended)}
    is_reachable = source[:5] in accepted_by(release)
    assert after.keys() == before.keys() - (set() if is_reachable else running)
    assert {record.release for record in (*after.values(), *slurmpack.read(new))} == {release}
    assert after[3001].file == before[3001].file
    ours, theirs = (
        {job.name: job for job in rows(each, "job_state")} for each in (new, state_folder(target))
    )
    for name in ("waiting", "wrap"):
        assert request_of(ours[name]) == request_of(theirs[name])
    assert ours["het"].tres_per_node == theirs["het"].tres_per_node
    for name in ("assoc_usage", "qos_usage", "priority_last_decay_ran"):
        assert rows(new, name) == rows(folder, name)
    assert cli("check", new, "--for-release", release).status == 0


@pytest.mark.parametrize(("source", "target"), [("22.05", "26.05"), ("26.05", "22.05")])
def test_running_jobs_are_a_loss_and_end_in_the_queue(cli, tmp_path, source, target):
    folder, new = whole_folder(source), tmp_path / "new"
    status, _, said = convert(cli, folder, target, new)
    assert (status, os.listdir(tmp_path)) == (2, [])
    assert "jobs 2022,2026" in said
    assert "--allow-loss" in said
    assert convert(cli, folder, target, new, "--allow-loss").status == 0
    assert (list(jobs_in(new)), held_in(new)) == ([2023, 2024, 2025], [2023])
    assert list(jobs_in(tmp_path / "new.left-out")) == [2022, 2026]
    written = jobs_in(folder)[2022].file["written"]
    ends = [record.body for record in slurmpack.read(new, types="DBD_JOB_COMPLETE")]
    assert [(e.job_id, e.job_state, e.end_time) for e in ends] == [
        (job_id, 7, written) for job_id in (2022, 2026)
    ]
    steps = [str(record.body.step_id) for record in slurmpack.read(new, types="DBD_STEP_COMPLETE")]
    assert sorted(steps) == ["2022.0", "2022.batch", "2026.batch"]
    assert (new / "clustername").read_text() == "lab"
    assert [node.reason for node in rows(new, "node_state")] == [
        node.reason for node in rows(folder, "node_state")
    ]


def test_a_round_trip_within_the_window_changes_no_job(cli, tmp_path):
    folder, up, down = whole_folder("24.05"), tmp_path / "up", tmp_path / "down"
    assert convert(cli, folder, "25.05", up).status == 0
    assert convert(cli, up, "24.05", down).status == 0
    assert contents(down).keys() == contents(folder).keys()
    for name in (
        "job_state",
        "resv_state",
        "trigger_state",
        "part_state",
        "hash.3/job.2023/script",
    ):
        assert contents(down)[name] == contents(folder)[name]


def test_a_job_on_a_newer_slurmd_is_out_of_reach_whatever_submitted_it(cli, tmp_path):
    def submitted_earlier(jobs):
        for part in (jobs[2026], *jobs[2026].step_list):
            part.start_protocol_ver = as_release("25.11").protocol_version

    folder = copied_whole_folder("26.05", tmp_path)
    rewrite_jobs(folder / "job_state", submitted_earlier)
    assert "jobs 2022,2026" in convert(cli, folder, "25.11", tmp_path / "new").err


def test_jobs_and_queue_agree_on_the_indexes_that_are_made_up(cli, tmp_path):
    new = tmp_path / "new"
    assert convert(cli, state_folder("22.05"), behaviour.NEEDS_INDEXES, new, "--allow-loss")[0] == 0
    saved = {job.job_id: job for job in rows(new, "job_state")}
    assert len({job.step_id.sluid for job in saved.values()} - {0}) == len(saved)
    starts = {r.body.job_id: r.body for r in slurmpack.read(new, types="DBD_JOB_START")}
    assert len(shared := starts.keys() & saved.keys()) > 20
    assert {n: starts[n].db_index for n in shared} == {n: saved[n].db_index for n in shared}
    assert starts[3057].name == "new-name"


def pending_only(name, tmp_path, change):
    def rewrite(jobs):
        del jobs[2022], jobs[2023], jobs[2026]
        change(jobs[2024])

    folder = copied_whole_folder(name, tmp_path)
    (folder / "job_state.old").unlink()
    rewrite_jobs(folder / "job_state", rewrite)
    return folder


def test_pending_jobs_go_down_with_no_loss(cli, tmp_path):
    def ask(job):
        job.tres_per_task, job.tres_bind = "cpu=2,gres/gpu:a100=1", "gres/gpu:closest"
        job.details.whole_node, job.details.qos_req = 4, "normal"

    assert convert(cli, pending_only("26.05", tmp_path, ask), "22.05", tmp_path / "new").status == 0
    job = jobs_in(tmp_path / "new")[2024].body
    assert (job.tres_per_task, job.tres_bind) == ("gres:gpu:a100:1", "gpu:closest")
    assert (job.details.whole_node, job.priority, job.db_index) == (3, 0, 0)


def test_flags_that_changed_their_meaning_are_translated(cli, tmp_path):
    def ask(job):
        job.details.whole_node, job.tres_per_task = 3, "gres:gpu:1"
        job.bit_flags |= 1 << 24
        job.job_state |= 1 << 9

    assert convert(cli, pending_only("22.05", tmp_path, ask), "26.05", tmp_path / "new").status == 0
    job = jobs_in(tmp_path / "new")[2024].body
    assert (job.details.whole_node, job.tres_per_task) == (4, "gres/gpu=1")
    assert (job.bit_flags & 1 << 24, job.job_state) == (0, 0)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("extra", "a=1"),
        ("licenses", "solver|mesher"),
        ("bit_flags", 1 << 43),
        ("details.segment_size", 4),
        ("details.qos_req", "normal,short"),
        ("details.whole_node", 8),
    ],
)
def test_a_request_that_the_release_lacks_is_a_loss(cli, tmp_path, path, value):
    owner, _, name = path.rpartition(".")
    folder = pending_only(
        "26.05", tmp_path, lambda j: setattr(j.details if owner else j, name, value)
    )
    status, _, said = convert(cli, folder, "22.05", tmp_path / "new")
    assert status == 2
    assert f"lost in 22.05: job_state: field {path} (1)" in said
    assert convert(cli, folder, "22.05", tmp_path / "new", "--allow-loss").status == 0
    assert jobs_in(tmp_path / "new.left-out")[2024].raw == jobs_in(folder)[2024].raw


def test_damage_and_a_plugins_file_need_consent(cli, tmp_path):
    folder, new = copied_folder("24.05", tmp_path), tmp_path / "new"
    (folder / "burst_buffer_lua_state").write_bytes((folder / "qos_usage").read_bytes())
    assert "burst_buffer_lua_state: the whole file" in convert(cli, folder, "23.11", new).err
    os.truncate(folder / "job_state", 30_000)
    assert convert(cli, folder, "24.11", new).status == 2
    assert convert(cli, folder, "24.11", new, "--allow-loss").status == 1
    assert (new / "burst_buffer_lua_state").exists()


def test_a_release_before_22_05_is_refused(cli, tmp_path):
    status, _, said = convert(cli, whole_folder("22.05"), "21.08", tmp_path / "new")
    assert (status, "from 22.05 on" in said) == (2, True)
