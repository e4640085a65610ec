"""The RPCs of a job's life, against what slurmdbd stored and what the scenario did."""

import struct
from collections import defaultdict

import pytest

import slurmpack
from slurmpack import messages as m
from slurmpack.messages.catalog import all_types
from slurmpack.messages.rpc.credential import JobCredential, JobCredentialArg
from slurmpack.output.summaries import summarise
from slurmpack.output.text import every_field
from slurmpack.protocol.job_credentials import grant_in
from slurmpack.testing import build
from slurmpack.wire import NO_VAL, NO_VAL64, Packed
from slurmpack.wire.hostlist import expand_hostlist
from tests.recordings import busy, busy_names, capture, capture_names, each_busy, expected_rows
from tests.traffic import records_of

each_traffic = each_busy("cluster.pcap.gz")
RECORDINGS = [
    *(pytest.param(busy, name, id=f"busy-{name}") for name in busy_names("cluster.pcap.gz")),
    *(pytest.param(capture, name, id=name) for name in capture_names("cluster.pcap.gz", "22.05")),
]


def traffic(name, *types, recording=busy):
    records = records_of(recording(name) / "cluster.pcap.gz")
    return [record for record in records if record.type in types]


def rows_by_job(name, recording=busy):
    """A requeued or resized job has several rows, oldest first."""
    rows = defaultdict(list)
    table = expected_rows(name, "job_table.tsv", recording)
    for row in sorted(table, key=lambda row: int(row["time_submit"])):
        rows[int(row["id_job"])].append(row)
    return rows


def job_named(name, job_name):
    return min(job for job, rows in rows_by_job(name).items() if rows[0]["job_name"] == job_name)


def as_stored(text):
    return text.replace("\n", "\\n")


@pytest.mark.parametrize(("recording", "name"), RECORDINGS)
def test_every_rpc_has_a_body_that_encodes_to_its_bytes(recording, name):
    records = [r for r in records_of(recording(name) / "cluster.pcap.gz") if r.channel == "rpc"]
    assert records
    for record in records:
        assert record.body is not None, record.type
        assert slurmpack.encode(record.body, record.release) == record.raw, record.type


@each_traffic
def test_submissions_are_what_slurmdbd_stored(name):
    rows = rows_by_job(name)
    types = (
        "REQUEST_SUBMIT_BATCH_JOB",
        "REQUEST_SUBMIT_BATCH_HET_JOB",
        "REQUEST_RESOURCE_ALLOCATION",
    )
    requests = {record.offset: record.body for record in traffic(name, *types)}
    jobs = {}
    for reply in traffic(name, "RESPONSE_SUBMIT_BATCH_JOB", "RESPONSE_RESOURCE_ALLOCATION"):
        if request := requests.get(reply.request_offset):
            components = getattr(request, "job_req_list", [request])
            jobs.update(enumerate(components, reply.body.step_id.job_id))
    assert len(jobs) >= 20
    for job_id, job in jobs.items():
        row = rows[job_id][0]
        assert (job.account, job.work_dir) == (row["account"], row["work_dir"])
        assert job.user_id in (int(row["id_user"]), 99)
        if job.name == "old-name":  # It was updated.
            continue
        assert as_stored(job.name) == row["job_name"]
        assert as_stored(job.submit_line) == row["submit_line"]
        assert (job.partition or "batch") == row["partition"]
        assert job.time_limit in (NO_VAL, int(row["timelimit"]))
        assert job.pn_min_memory in (NO_VAL64, int(row["mem_req"]))
        assert (job.features or "") == row["constraints"].replace("NULL", "")
        assert not job.req_nodes or expand_hostlist(job.req_nodes) == expand_hostlist(
            row["nodelist"]
        )
        assert bool(job.array_inx) == bool(int(row["id_array_job"]))


@pytest.mark.parametrize(("recording", "name"), RECORDINGS)
def test_batch_launches_are_what_slurmdbd_stored(recording, name):
    rows = rows_by_job(name, recording)
    launches = traffic(name, "REQUEST_BATCH_JOB_LAUNCH", recording=recording)
    assert launches
    for record in launches:
        launch, grant = record.body, grant_in(record.body, record.release)
        row = rows[grant.step_id.job_id][launch.restart_cnt]
        assert launch.job_id in (None, grant.step_id.job_id)
        assert (grant.id.uid, grant.id.gid) == (int(row["id_user"]), int(row["id_group"]))
        assert launch.account == grant.job_account == row["account"]
        assert launch.partition == grant.job_partition == row["partition"]
        assert launch.nodes == grant.job_hostlist == row["nodelist"]
        assert (launch.work_dir, launch.pn_min_memory) == (row["work_dir"], int(row["mem_req"]))
        assert launch.array_job_id == int(row["id_array_job"])
        assert launch.array_task_id == int(row["id_array_task"])
        assert grant.job_nhosts == int(row["nodes_alloc"])


@each_traffic
def test_task_launches_are_the_steps_that_slurmdbd_stored(name):
    jobs = {r["job_db_inx"]: int(r["id_job"]) for r in expected_rows(name, "job_table.tsv", busy)}
    stored = {
        (jobs[row["job_db_inx"]], int(row["id_step"]), row["nodelist"], int(row["task_cnt"]))
        for row in expected_rows(name, "step_table.tsv", busy)
    }
    launched = set()
    for launch in (record.body for record in traffic(name, "REQUEST_LAUNCH_TASKS")):
        step = launch.step_id
        launched.add((step.job_id, step.step_id, launch.complete_nodelist, launch.ntasks))
        assert sum(node.tasks_to_launch for node in launch.node_tasks) == launch.ntasks
        assert (launch.cred.arg.step_id.job_id, launch.argv[0]) == (step.job_id, "/srv/burn")
    assert len(launched) >= 25
    assert launched <= stored
    created = {
        (r.body.cred.arg.step_id.job_id, r.body.step_id.step_id, layout.node_list, layout.task_cnt)
        for r in traffic(name, "RESPONSE_JOB_STEP_CREATE")
        for layout in [r.body.step_layout]
    }
    assert launched <= created


@each_traffic
@pytest.mark.parametrize(
    ("type_", "job", "line"),
    [
        ("REQUEST_JOB_REQUEUE", "requeued", "job={}"),
        ("REQUEST_ABORT_JOB", "shrunk", "job={} nodes=n3"),
        ("REQUEST_KILL_PREEMPTED", "preempted", "job={} nodes=n5"),
        ("REQUEST_KILL_TIMELIMIT", "too-slow", "job={} nodes=n8"),
        ("REQUEST_KILL_JOB", "sweep", "job={}_[20-29] signal=9(SIGKILL)"),
        ("REQUEST_SUSPEND", "paused", "job={} op=suspend"),
        ("REQUEST_SUSPEND_INT", "paused", "job={} op=resume"),
        ("REQUEST_CANCEL_JOB_STEP", "paused", "step={}.0 signal=9(SIGKILL)"),
        ("SRUN_NODE_FAIL", "node-lost", "step={}.0 nodes=n6"),
        ("REQUEST_UPDATE_JOB", "shrunk", "job={} req_nodes=n[1-2]"),
        (
            "REQUEST_UPDATE_JOB",
            "new-name",
            "job={} name=new-name partition=debug admin_comment=approved comment=moved "
            "time_limit=7",
        ),
        ("REQUEST_BATCH_JOB_LAUNCH", "requeued", "step={}.batch uid=1001 nodes=n4 restarts=1"),
        ("REQUEST_TERMINATE_JOB", "urgent", "job={} state=COMPLETED+COMPLETING exit=0:0 nodes=n5"),
    ],
)
def test_summaries_tell_what_the_scenario_did(name, type_, job, line):
    if type_ == "REQUEST_KILL_JOB" and name in ("23.02", "23.11"):
        line += " flags=NO_CRON"  # Their scancel says so unless it is given --cron.
    assert line.format(job_named(name, job)) in map(summarise, traffic(name, type_))


def test_every_summary_copes_with_a_blank_body():
    """Many of these types are in no recording."""
    for found in all_types():
        for release in found.releases[:1] + found.releases[-1:] if found.channel == "rpc" else ():
            body = build(found.cls, release)
            record = slurmpack.Record(
                type=found.name,
                channel="rpc",
                release=release,
                source="",
                offset=0,
                body=body,
                raw=b"",
            )
            assert "None" not in summarise(record), found.name


def test_a_submission_that_names_no_user_is_its_senders(cli):
    folder = busy("26.05")
    command = ("decode", folder / "cluster.pcap.gz", "--type=REQUEST_SUBMIT_BATCH_JOB")
    assert " name=too-slow account=biology " in cli(*command).out
    assert " name=too-slow uid=1002 " in cli(*command, "--munge-key", folder / "munge.key").out


def test_a_token_stands_for_the_credential_and_still_names_the_job():
    first, *_ = traffic("25.11-auth-slurm", "REQUEST_BATCH_JOB_LAUNCH", recording=capture)
    assert (first.body.cred.arg, first.body.cred.signature[:3]) == (None, b"eyJ")
    assert summarise(first).startswith(
        f"step={min(rows_by_job('25.11-auth-slurm', capture))}.batch"
    )


def test_a_launch_can_carry_the_credential_of_an_older_release():
    old = traffic("24.05", "REQUEST_LAUNCH_TASKS")[0].body
    new = traffic("26.05", "REQUEST_LAUNCH_TASKS")[0]
    launch = slurmpack.decode(new.type, new.raw, "26.05")
    launch.cred, launch.cred_version = old.cred, old.cred_version
    with pytest.raises(slurmpack.EncodeError, match="has no layout when cred_version is 10496"):
        slurmpack.encode(launch, "26.05")
    launch = build("REQUEST_LAUNCH_TASKS", "25.05")
    launch.cred, launch.cred_version = old.cred, old.cred_version
    assert slurmpack.decode(new.type, slurmpack.encode(launch, "25.05"), "25.05").cred == old.cred


@pytest.mark.parametrize("type_", ["REQUEST_LAUNCH_TASKS", "RESPONSE_JOB_STEP_CREATE"])
def test_switch_data_that_nothing_announces(type_):
    record = traffic("24.05", type_)[0]
    body = slurmpack.decode(type_, record.raw, "24.05")
    assert body.switch_step is None
    body.switch_step = m.SwitchStepinfo(plugin_id=105, imex_channel=7)
    data = slurmpack.encode(body, "24.05")
    assert data.replace(struct.pack(">II", 105, 7), b"") == record.raw
    assert slurmpack.decode(type_, data, "24.05") == body


def test_switch_data_behind_the_partitions_name_is_hidden():
    (record, *_) = slurmpack.read(busy("24.05") / "cluster.pcap.gz", types=[m.RequestLaunchTasks])
    assert "  cred.arg.job_partition = batch" in (
        line.replace('"', "") for line in every_field(record, show_secrets=False)
    )
    record.body.cred.arg.job_partition = "batch\0\0\0\0hmulticast-token"
    assert "multicast-token" not in "".join(every_field(record, show_secrets=False))


def test_sattach_of_23_11_has_a_credential_or_a_key():
    def decoded(data):
        body = slurmpack.decode("REQUEST_REATTACH_TASKS", data, release="23.11")
        assert slurmpack.encode(body, release="23.11") == data
        assert (body.step_id.job_id, body.resp_port, body.io_port) == (7, [40001], [40002, 40003])
        return body

    step, ports = struct.pack(">3I", 7, 0, NO_VAL), struct.pack(">5H", 1, 40001, 2, 40002, 40003)
    credential = build(JobCredential, "23.11", signature=b"signed")
    credential.arg = build(JobCredentialArg, "23.11", job_hostlist="n[1-2]")
    early = decoded(step + ports + Packed(JobCredential).build(credential, release="23.11"))
    assert (early.io_key, early.cred) == (None, credential)
    later = decoded(step + b"\0\0\0\4key\0" + ports)
    assert (later.io_key, later.cred) == ("key", None)
    keyless = decoded(step + bytes(4) + ports)
    assert (keyless.io_key, keyless.cred) == (None, None)
