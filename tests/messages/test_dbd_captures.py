"""slurmdbd's real traffic from 22.05 on, judged by what sacctmgr and sacct printed from it."""

import re
import time
from functools import cache

import pytest

import slurmpack
from slurmpack.messages.states import BaseState, exit_code_and_signal
from slurmpack.messages.tres import MEM, parse_tres
from slurmpack.output.summaries import summarise
from slurmpack.output.units import duration
from slurmpack.wire.sentinels import known32
from tests.recordings import capture, each_capture, expected_rows

each_cluster = each_capture("cluster.pcap.gz", since="22.05")


def database_records(path):
    records = slurmpack.read(path)
    return [r for r in records if r.channel == "dbd" or r.type == "ACCOUNTING_UPDATE_MSG"]


@cache
def traffic(name):
    return database_records(capture(name) / "cluster.pcap.gz")


def bodies(name, type_):
    return [record.body for record in traffic(name) if record.type == type_]


def replies_to_show(name, type_):
    """The recorder ran `sacctmgr show` after its last change, and ended with the statistics."""
    types = [record.type for record in traffic(name)]
    shown = traffic(name)[types.index("DBD_MODIFY_FEDERATIONS") : types.index("DBD_GET_STATS")]
    return [record.body.my_list for record in shown if record.type == type_]


def date(epoch):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(epoch)) if epoch else "Unknown"


def minutes(limit):
    return known32(limit) and duration(60 * limit)


def qos_names(ids, name):
    names = {str(qos.id): qos.name for qos in replies_to_show(name, "DBD_GOT_QOS")[-1]}
    return ",".join(sorted(names[str(qos_id)] for qos_id in ids if qos_id))


SHOWN = {
    "account": ("DBD_GOT_ACCOUNTS", lambda rec, _: {
        "Account": rec.name, "Descr": rec.description, "Org": rec.organization,
    }),
    "assoc": ("DBD_GOT_ASSOCS", lambda rec, name: {
        "Cluster": rec.cluster, "Account": rec.acct, "User": rec.user, "Partition": rec.partition,
        "Share": rec.shares_raw, "Priority": known32(rec.priority),
        "GrpJobs": known32(rec.grp_jobs), "MaxJobs": known32(rec.max_jobs),
        "MaxSubmit": known32(rec.max_submit_jobs), "MaxWall": minutes(rec.max_wall_pj),
        "QOS": qos_names(rec.qos_list, name), "Def QOS": qos_names([known32(rec.def_qos_id)], name),
    }),
    "cluster": ("DBD_GOT_CLUSTERS", lambda rec, name: {
        "Cluster": rec.name, "ControlHost": rec.control_host, "ControlPort": rec.control_port,
        "RPC": rec.rpc_version, "Share": rec.root_assoc.shares_raw,
        "QOS": qos_names(rec.root_assoc.qos_list, name),
    }),
    "event": ("DBD_GOT_EVENTS", lambda rec, _: {
        "Cluster": rec.cluster, "NodeName": rec.node_name, "TimeStart": date(rec.period_start),
        "TimeEnd": date(rec.period_end), "Reason": rec.reason,
    }),
    "federation": ("DBD_GOT_FEDERATIONS", lambda rec, _: {
        "Federation": rec.name, "Cluster": "".join(each.name for each in rec.cluster_list or ()),
    }),
    "qos": ("DBD_GOT_QOS", lambda rec, _: {
        "Name": rec.name, "Priority": rec.priority, "GraceTime": duration(rec.grace_time),
        "UsageFactor": f"{rec.usage_factor:f}", "MaxWall": minutes(rec.max_wall_pj),
        "MaxJobsPU": known32(rec.max_jobs_pu), "MaxJobsPA": known32(rec.max_jobs_pa),
    }),
    "reservation": ("DBD_GOT_RESVS", lambda rec, _: {
        "Cluster": rec.cluster, "Name": rec.name, "TRES": f"cpu={parse_tres(rec.tres_str)[1]}",
        "TimeStart": date(rec.time_start), "TimeEnd": date(rec.time_end),
        "UnusedWall": f"{rec.unused_wall:f}",
    }),
    "resource": ("DBD_GOT_RES", lambda rec, _: {
        "Name": rec.name, "Server": rec.server, "Type": {1: "License"}[rec.type],
        "Count": rec.count, "ServerType": rec.manager,
    }),
    "transaction": ("DBD_GOT_TXN", lambda rec, _: {
        "Time": date(rec.timestamp), "Actor": rec.actor_name, "Where": rec.where_query,
        "Info": rec.set_info,
    }),
    "tres": ("DBD_GOT_TRES", lambda rec, _: {"Type": rec.type, "Name": rec.name, "ID": rec.id}),
    "user": ("DBD_GOT_USERS", lambda rec, _: {
        "User": rec.name, "Def Acct": rec.default_acct, "Def WCKey": rec.default_wckey,
        "Admin": {1: "None", 2: "Operator", 3: "Administrator"}[rec.admin_level],
    }),
    "wckey": ("DBD_GOT_WCKEYS", lambda rec, _: {
        "WCKey": rec.name, "Cluster": rec.cluster, "User": rec.user,
    }),
}  # fmt: skip


def assert_all_decode_and_encode(records):
    assert records
    for record in records:
        assert record.body is not None, record.type
        assert slurmpack.encode(record.body, record.release) == record.raw, record.type


@each_cluster
def test_every_message_has_a_body_that_encodes_to_its_bytes(name):
    assert_all_decode_and_encode(traffic(name))
    assert len({record.type for record in traffic(name)}) > 70


@each_capture(since="22.05")
def test_so_has_every_message_of_a_draining_queue(name):
    assert_all_decode_and_encode(database_records(capture(name) / "drain.pcap"))


@each_cluster
@pytest.mark.parametrize("subject", SHOWN)
def test_replies_agree_with_sacctmgr(name, subject):
    type_, columns_of = SHOWN[subject]
    printed = expected_rows(name, f"sacctmgr-{subject}.psv")
    replies = replies_to_show(name, type_)
    # sacctmgr also fetches TRES for its own use, with the deleted ones.
    reply = next((r for r in reversed(replies) if len(r) == len(printed)), replies[-1])
    rows = [columns_of(rec, name) for rec in reply]

    decoded = [["" if cell is None else str(cell) for cell in row.values()] for row in rows]
    assert sorted(decoded) == sorted([row[column] for column in rows[0]] for row in printed)


@each_cluster
def test_statistics_agree_with_sacctmgr(name):
    (stats,) = bodies(name, "DBD_GOT_STATS")
    printed = (capture(name) / "expected/sacctmgr-stats.psv").read_text()
    counted = re.findall(r"\( *(\d+)\) count:(\d+) .* total_time:(\d+)", printed)
    rollup = stats.dbd_rollup_stats.hour

    assert sorted(counted) == sorted(
        (str(each.id), str(each.cnt), str(each.time)) for each in stats.rpc_list + stats.user_list
    )
    assert re.search(rf"Data since .*\({stats.time_start}\)", printed)
    assert re.search(
        rf"last ran .*\({rollup.timestamp}\)\s+Last cycle: +{rollup.time_last}\s+"
        rf"Max cycle: +{rollup.time_max}\s+Total time: +{rollup.time_total}\s+"
        rf"Total cycles: {rollup.count}\b",
        printed,
    )


def cpu_time(seconds, microseconds):
    minute, second = divmod(seconds + microseconds // 10**6, 60)
    return f"{minute:02}:{second:02}.{microseconds % 10**6 // 1000:03}"


def sacct_columns(rec):
    return {
        "State": BaseState(rec.state).name,
        "ExitCode": "{}:{}".format(*exit_code_and_signal(rec.exitcode) or (0, 0)),
        "End": date(rec.end),
        "Elapsed": duration(rec.elapsed),
        "NodeList": rec.nodes,
    }


def step_columns(step):
    columns = sacct_columns(step) | {
        "JobName": step.stepname,
        "Start": date(step.start),
        "NNodes": str(step.nnodes),
        "NTasks": str(step.ntasks),
    }
    if step.user_cpu_usec >= 1000:  # sacct spells whole seconds another way.
        columns["UserCPU"] = cpu_time(step.user_cpu_sec, step.user_cpu_usec)
    if peak := parse_tres(step.stats.tres_usage_in_max).get(MEM):
        columns["MaxRSS"] = str(peak)
    return columns


@each_cluster
def test_jobs_and_steps_agree_with_sacct(name):
    printed = {row["JobIDRaw"]: row for row in expected_rows(name, "sacct-noconvert.psv")}
    decoded = {}
    for job in bodies(name, "DBD_GOT_JOBS")[-1].my_list:
        decoded[str(job.jobid)] = sacct_columns(job) | {
            "JobName": job.jobname,
            "UID": str(job.uid),
            "Account": job.account,
            "Partition": job.partition,
            "Submit": date(job.submit),
        }
        decoded.update({str(step.step_id): step_columns(step) for step in job.steps})

    # sacct ran later, after slurmctld had restarted and reported some jobs' ends again.
    for record in database_records(capture(name) / "drain.pcap"):
        if record.type == "DBD_JOB_COMPLETE" and (job := decoded.get(str(record.body.job_id))):
            job.pop("ExitCode", None)
    ended = {key: columns for key, columns in decoded.items() if columns["End"] != "Unknown"}
    assert len(ended) > 20
    for key, columns in ended.items():
        row = printed[key] | {"State": printed[key]["State"].split()[0]}
        assert columns == {column: row[column] for column in columns}, key


@each_cluster
def test_updates_carry_the_changes_that_sacctmgr_made(name):
    updates = [each for body in bodies(name, "ACCOUNTING_UPDATE_MSG") for each in body.update_list]
    urgent = next(row for row in expected_rows(name, "sacctmgr-qos.psv") if row["Name"] == "urgent")
    (added,) = (qos for update in updates if update.type == 9 for qos in update.objects)

    assert (added.name, str(added.priority)) == ("urgent", urgent["Priority"])
    assert added.usage_factor == 2.5


@each_cluster
def test_lines_show_only_what_was_set(name):
    lines = {f"{record.type} {summarise(record)}" for record in traffic(name)}
    assert lines >= {
        "DBD_GET_QOS all QOS",
        "DBD_GOT_QOS 3 QOS: normal, short, urgent",
        "DBD_MODIFY_ACCOUNTS accounts acct=chemistry set description=dry",
        "DBD_MODIFY_RES resources name=matlab server=flex set count=120",
        "DBD_REMOVE_USERS users named nobody",
        "ACCOUNTING_UPDATE_MSG ADD_QOS urgent",
    }
    assert any(line.startswith("DBD_GET_JOBS_COND jobs since 2020-01-01T00:00") for line in lines)
