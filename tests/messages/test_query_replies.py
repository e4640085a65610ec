"""The replies to queries, against what Slurm's commands printed from those very replies."""

import dataclasses
import re
import time
from functools import cache

from slurmpack.messages.rpc._flags import RESERVATION_FLAGS
from slurmpack.messages.states import job_state_name, node_state_name
from slurmpack.messages.words import reason
from slurmpack.output.summaries import summarise
from slurmpack.wire import INFINITE, NO_VAL
from slurmpack.wire.hostlist import expand_hostlist
from tests.recordings import busy, each_busy, expected_rows
from tests.traffic import MANAGED, each_managed, records_of

each_cluster = each_busy("cluster.pcap.gz")
USERS = {0: "root", 1001: "user1", 1002: "user2"}
ZERO_NICE, PER_CPU = 1 << 31, 1 << 63


@cache
def answers(path):
    """By the reply's type, each request's type with the reply's body."""
    found = {}
    for record in records_of(path):
        found.setdefault(record.type, []).append((record.request_type, record.body))
    return found


def replies(path, type_, request_type=None):
    return [body for asked, body in answers(path)[type_] if request_type in (None, asked)]


def busy_replies(name, type_, request_type=None):
    """The workload ends with squeue and sinfo, and then with `scontrol show`."""
    return replies(busy(name) / "cluster.pcap.gz", type_, request_type)


def settings_in(text):
    """What `scontrol -o show` prints: for each thing, its keys and the first word of each value."""
    return [dict(reversed(re.findall(r"(?<!\S)([A-Z][\w/:]*)=(\S*)", part))) for part in text]


def shown(name, what):
    text = (busy(name) / "expected" / f"scontrol-{what}.txt").read_text()
    return settings_in(filter(None, re.split(r"^(?=\w+(?:Id|Name)=)", text, flags=re.M)))


def assert_agrees(ours, printed, may_lack=()):
    """`scontrol` prints NULL in several ways, and leaves some keys out."""
    ours = {key: "" if v is None else (str(v).split() or [""])[0] for key, v in ours.items()}
    theirs = {key: printed.get(key, "" if key in may_lack else "missing") for key in ours}
    assert ours == {key: "" if v in ("(null)", "N/A") else v for key, v in theirs.items()}


def date(epoch, never="Unknown"):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(epoch)) if epoch else never


def minutes(count):
    return "UNLIMITED" if count == INFINITE else f"{count // 60:02}:{count % 60:02}:00"


def base_state(state):
    return "COMPLETING" if state & 1 << 15 else job_state_name(state & 0xFF)


def squeue_id(job):
    if job.array_task_str:
        return f"{job.array_job_id}_["
    if job.array_task_id != NO_VAL:
        return f"{job.array_job_id}_{job.array_task_id}"
    return f"{job.het_job_id}+{job.het_job_offset}" if job.het_job_id else str(job.job_id)


@each_cluster
def test_squeue(name):
    jobs = busy_replies(name, "RESPONSE_JOB_INFO", "REQUEST_JOB_INFO")[-2].job_array
    text = (busy(name) / "expected" / "squeue.psv").read_text()
    rows = []
    for line in re.split(r"\n(?=\d)", text.strip())[1:]:
        # A job's name may hold the delimiter, or a newline.
        job_id, job_name, rest = re.fullmatch(r"(.*?)\|(.*)\|(user.*)", line, re.S).groups()
        rows.append([re.sub(r"\[.*", "[", job_id), job_name, *rest.split("|")])
    assert len(rows) > 25
    assert sorted(row[:11] + row[12:] for row in rows) == sorted(
        [
            *(squeue_id(job), job.name, USERS[job.user_id], job.account, job.partition, job.qos),
            base_state(job.job_state),
            job.state_desc or reason(job.state_reason, name[:5]),
            *(str(job.num_nodes), str(job.num_cpus), job.nodes or ""),
            *(date(job.submit_time), date(job.start_time, "N/A"), job.tres_per_node or "N/A"),
        ]
        for job in jobs
    )


@each_cluster
def test_scontrol_show_job(name):
    jobs = busy_replies(name, "RESPONSE_JOB_INFO", "REQUEST_JOB_INFO")[-1].job_array
    printed = shown(name, "job")
    assert len(jobs) == len(printed) > 25
    for job, keys in zip(jobs, printed, strict=True):
        memory = "MinMemoryCPU" if job.pn_min_memory & PER_CPU else "MinMemoryNode"
        ours = {
            "JobId": job.job_id, "JobName": job.name, "Account": job.account, "QOS": job.qos,
            "UserId": f"{USERS[job.user_id]}({job.user_id})", "Priority": job.priority,
            "GroupId": f"{USERS[job.group_id]}({job.group_id})", "Nice": job.nice - ZERO_NICE,
            "WCKey": job.wckey, "JobState": base_state(job.job_state), "Requeue": job.requeue,
            "Dependency": job.dependency, "Restarts": job.restart_cnt, "Reboot": job.reboot,
            "BatchFlag": job.batch_flag, "TimeLimit": minutes(job.time_limit),
            "SubmitTime": date(job.submit_time), "EligibleTime": date(job.eligible_time),
            "AccrueTime": date(job.accrue_time), "StartTime": date(job.start_time),
            "SuspendTime": date(job.suspend_time, "None"), "SecsPreSuspend": job.pre_sus_time,
            "LastSchedEval": date(job.last_sched_eval), "Partition": job.partition,
            "AllocNode:Sid": f"{job.alloc_node}:{job.alloc_sid}", "ReqNodeList": job.req_nodes,
            "ExcNodeList": job.exc_nodes, "NodeList": job.nodes, "BatchHost": job.batch_host,
            "CPUs/Task": job.cpus_per_task, "MinCPUsNode": job.pn_min_cpus,
            memory: f"{job.pn_min_memory & ~PER_CPU}M", "Features": job.features,
            "Licenses": job.licenses, "Command": job.command, "WorkDir": job.work_dir,
            "Comment": job.comment, "AdminComment": job.admin_comment,
            "Reservation": job.resv_name, "TresPerNode": job.tres_per_node,
            "JOB_GRES": job.gres_total, "HetJobIdSet": job.het_job_id_set,
        }  # fmt: skip
        if name >= "23.02":
            ours |= {"ReqTRES": job.tres_req_str, "AllocTRES": job.tres_alloc_str}
        if job.job_state & 0xFF:
            ours |= {"EndTime": date(job.end_time)}
        optional = "BatchHost Comment AdminComment Reservation TresPerNode JOB_GRES HetJobIdSet"
        assert_agrees(ours, keys, optional.split())
        if job.job_resrcs:
            assert job.job_resrcs.nhosts == len(expand_hostlist(job.job_resrcs.nodes))
    assert any(job.job_resrcs for job in jobs)


@each_cluster
def test_scontrol_show_node(name):
    nodes = busy_replies(name, "RESPONSE_NODE_INFO")[-1].node_array
    assert len(nodes) == 8
    for node, keys in zip(nodes, shown(name, "node"), strict=True):
        ours = {
            "NodeName": node.name, "Arch": node.arch, "CoresPerSocket": node.cores,
            "CPUAlloc": node.alloc_cpus, "CPUEfctv": node.cpus_efctv, "CPUTot": node.cpus,
            "CPULoad": f"{node.cpu_load / 100:.2f}", "AvailableFeatures": node.features,
            "ActiveFeatures": node.features_act, "Gres": node.gres, "GresUsed": node.gres_used,
            "NodeAddr": node.node_addr, "NodeHostName": node.node_hostname, "OS": node.os,
            "Version": node.version, "RealMemory": node.real_memory, "FreeMem": node.free_mem,
            "AllocMem": node.alloc_memory, "Sockets": node.sockets, "Boards": node.boards,
            "ThreadsPerCore": node.threads, "TmpDisk": node.tmp_disk, "Weight": node.weight,
            "BootTime": date(node.boot_time), "SlurmdStartTime": date(node.slurmd_start_time),
            "LastBusyTime": date(node.last_busy), "CfgTRES": node.tres_fmt_str,
            "AllocTRES": node.alloc_tres_fmt_str, "CurrentWatts": node.energy.current_watts,
            "AveWatts": node.energy.ave_watts, "Port": None if node.port == 6818 else node.port,
        }  # fmt: skip
        assert_agrees(ours, keys, ["Port"])


def sinfo_state(node):
    return "mixed" if 0 < node.alloc_cpus < node.cpus else node_state_name(node.node_state).lower()


@each_cluster
def test_sinfo(name):
    nodes = busy_replies(name, "RESPONSE_NODE_INFO")[-2].node_array
    partitions = busy_replies(name, "RESPONSE_PARTITION_INFO")[-1].partition_array
    assert sorted(tuple(row.values()) for row in expected_rows(name, "sinfo.psv", busy)) == sorted(
        (
            node.name,
            partition.name + "*" * (partition.flags & 1),
            sinfo_state(node),
            *(str(node.cpus), str(node.real_memory), node.gres or "(null)"),
            *(node.features or "(null)", node.reason or "none"),
        )
        for partition in partitions
        for node in map(nodes.__getitem__, partition.node_inx.set)
    )


@each_cluster
def test_scontrol_show_partition_step_and_license(name):
    partitions = busy_replies(name, "RESPONSE_PARTITION_INFO")[-1].partition_array
    for part, keys in zip(partitions, shown(name, "partition"), strict=True):
        ours = {
            "PartitionName": part.name, "GraceTime": part.grace_time, "Nodes": part.nodes,
            "MaxTime": minutes(part.max_time), "MinNodes": part.min_nodes,
            "PriorityJobFactor": part.priority_job_factor, "PriorityTier": part.priority_tier,
            "TotalCPUs": part.total_cpus, "TotalNodes": part.total_nodes,
            "TRES": part.tres_fmt_str, "TRESBillingWeights": part.billing_weights_str,
        }  # fmt: skip
        assert_agrees(ours, keys, ["TRESBillingWeights"])

    listings = busy_replies(name, "RESPONSE_JOB_STEP_INFO")
    steps = {str(step.step_id): step for reply in listings for step in reply.job_steps}
    assert len(shown(name, "step")) >= 2
    for keys in shown(name, "step"):
        step = steps[keys["StepId"]]
        ours = {
            "UserId": step.user_id, "StartTime": date(step.start_time), "Name": step.name,
            "TimeLimit": minutes(step.time_limit), "State": base_state(step.state),
            "Partition": step.partition, "NodeList": step.nodes, "CPUs": step.num_cpus,
            "Tasks": step.num_tasks, "TRES": step.tres_fmt_alloc_str,
            "SrunHost:Pid": f"{step.srun_host or '(null)'}:{step.srun_pid}",
            "TresPerNode": step.tres_per_node,
        }  # fmt: skip
        assert_agrees(ours, keys, ["TresPerNode"])

    (solver,) = busy_replies(name, "RESPONSE_LICENSE_INFO")[-1].lic_array
    ours = {"LicenseName": solver.name, "Total": solver.total, "Used": solver.in_use}
    assert_agrees(ours | {"Reserved": solver.reserved}, *shown(name, "license"))


@each_cluster
def test_sshare(name):
    shares = busy_replies(name, "RESPONSE_SHARE_INFO")[-1].assoc_shares_list
    rows = expected_rows(name, "sshare.psv", busy)
    assert len(rows) == 6
    for share, row in zip(shares, rows, strict=True):
        names = (share.parent, share.name) if share.user else (share.name, "")
        assert (row["Account"].strip(), row["User"]) == names
        assert row["RawShares"] == (str(share.shares_raw) if share.parent else "")
        assert row["NormShares"] == f"{share.shares_norm:f}"
        assert row["RawUsage"] == str(share.usage_raw)
        assert row["EffectvUsage"] == f"{share.usage_efctv:f}"
        assert row["FairShare"] == (f"{share.fs_factor:f}" if share.user else "")


@each_cluster
def test_sprio_and_scontrol_show_reservation(name):
    lines = (busy(name) / "expected" / "sprio.txt").read_text().splitlines()[1:]
    jobs = busy_replies(name, "RESPONSE_PRIORITY_FACTORS")[-1].priority_factors_list or []
    assert [str(job.step_id.job_id) for job in jobs] == [line.split()[0] for line in lines]
    reservations = busy_replies(name, "RESPONSE_RESERVATION_INFO")[-1].reservation_array
    names = [keys["ReservationName"] for keys in shown(name, "reservation") if keys]
    assert [reservation.name for reservation in reservations] == names


def printed_by(release, command):
    """What a command of the `management` scenario printed."""
    parts = (MANAGED / release / "answers.txt").read_text().split("\n$ ")
    return next(part for part in parts if part.startswith(command)).partition("\n")[2]


def managed(release, type_):
    return replies(MANAGED / release / "manage.pcap.gz", type_)[-1]


@each_managed
def test_priority_factors(release):
    job = managed(release, "RESPONSE_PRIORITY_FACTORS").priority_factors_list[0]
    factors = job.prio_factors
    terms = factors.priority_age, factors.priority_fs, factors.priority_js, factors.priority_part
    job_id, partition, _, *rest = printed_by(release, "sprio").split()[0].split("|")
    assert (job_id, partition) == (str(job.step_id.job_id), job.partition)
    assert rest == [
        *(f"{term:.0f}" for term in terms),
        str(factors.nice - ZERO_NICE),
        f"{factors.tres_names[0]}={factors.priority_tres[0]:.0f}",
    ]
    assert (job.direct_prio, factors.tres_weights[0]) == (0, 640)


def test_a_priority_that_an_administrator_set_has_no_factors():
    _, job = managed("26.05", "RESPONSE_PRIORITY_FACTORS").priority_factors_list
    assert "1002|spare|77|" in printed_by("26.05", "sprio")
    assert (job.step_id.job_id, job.direct_prio, job.prio_factors) == (1002, 77, None)


@each_managed
def test_a_reservation_of_cores(release):
    (found,) = managed(release, "RESPONSE_RESERVATION_INFO").reservation_array
    ours = {
        "ReservationName": found.name, "StartTime": date(found.start_time), "Users": found.users,
        "EndTime": date(found.end_time), "Nodes": found.node_list, "NodeCnt": found.node_cnt,
        "CoreCnt": found.core_cnt, "PartitionName": found.partition, "TRES": found.tres_str,
        "Flags": RESERVATION_FLAGS.spell(found.flags, release), "Accounts": found.accounts,
        "CoreIDs": found.core_spec[0].core_id if found.core_spec else None,
    }  # fmt: skip
    assert_agrees(ours, *settings_in([printed_by(release, "scontrol -o show res")]), ["CoreIDs"])


@each_managed
def test_the_configuration(release):
    """Most fields are named as slurm.conf names the setting."""
    config = managed(release, "RESPONSE_BUILD_INFO")
    lines = re.findall(r"^(\w+) += (\S*)", printed_by(release, "scontrol show config"), re.M)
    printed = {name.lower(): value for name, value in lines}
    spelled_otherwise = re.compile("debug|flags|_data|enforce|_mode|_param$|_time$|_limit|_mem_")
    compared = 0
    for field in dataclasses.fields(config):
        value, theirs = getattr(config, field.name), printed.get(field.name.replace("_", ""), "")
        if spelled_otherwise.search(field.name) or not theirs:
            continue
        if isinstance(value, str) or (isinstance(value, int) and theirs.isdecimal()):
            assert (field.name, str(value).split()[0]) == (field.name, theirs)
            compared += 1
    assert compared > 60


@each_managed
def test_hidden_nodes_keep_their_positions(release):
    reply = managed(release, "RESPONSE_NODE_INFO")
    names = [node.name for node in reply.node_array if node.name]
    assert names == sorted(set(printed_by(release, "as_user 1002 sinfo").split()))
    hidden = reply.hidden_nodes.set if reply.hidden_nodes else []
    assert len(reply.node_array) + len(hidden) == reply.record_count > len(names)


def test_states_alone():
    jobs = managed("26.05", "RESPONSE_JOB_STATE").jobs
    found = [
        (job.job_id, job.array_task_id_bitmap and job.array_task_id_bitmap.set) for job in jobs
    ]
    assert printed_by("26.05", "squeue --only").split() == ["1002_[1,3]|PENDING", "1001|PENDING"]
    assert (sorted(found), {job.state for job in jobs}) == ([(1001, None), (1002, [1, 3])], {0})


def test_the_line_of_one_job_says_why_it_is_in_its_state():
    records = records_of(busy("26.05") / "cluster.pcap.gz")
    lines = [summarise(record) for record in records if record.type == "RESPONSE_JOB_INFO"]
    assert any("name=too-slow uid=1002 state=TIMEOUT reason=TimeLimit " in line for line in lines)
