"""Saved nodes, partitions and reservations against what scontrol printed, field by field."""

import re

import pytest

import slurmpack
from slurmpack.messages.states import node_state_name
from slurmpack.wire import INFINITE, NO_VAL, NO_VAL16
from slurmpack.wire.declare import meanings
from tests.recordings import busy, busy_names, each_lost, lost
from tests.state.test_scontrol import moment, span

each_recording = pytest.mark.parametrize(
    ("recording", "name"),
    [(busy, name) for name in busy_names()] + [(lost, name) for name in each_lost().args[1]],
)
# scontrol has these from slurm.conf, from slurmd, or from the jobs.
NOT_SAVED = {
    "node": "Arch OS CPUAlloc CPULoad AllocMem FreeMem Owner Partitions BootTime SlurmdStartTime "
    "CfgTRES AllocTRES CapWatts CurrentWatts AveWatts ExtSensorsJoules ExtSensorsWatts "
    "ExtSensorsTemp GresDrain GresUsed",
    "partition": "TotalCPUs TotalNodes JobDefaults DefMemPerNode MaxMemPerNode TRES "
    "TRESBillingWeights",
    "reservation": "State",
}


def compare(folder, file, what, shown_as):
    """Every key that scontrol printed must be either equal or known not to be saved."""
    lines = (folder / "expected" / f"scontrol-{what}.txt").read_text().splitlines()
    listed = [re.split(r"(?:^| +)([A-Z]\w*)=", line) for line in lines if "Name=" in line]
    records = list(slurmpack.read(folder / "state" / file))
    assert len(records) == len(listed)
    for record, parts in zip(records, listed, strict=True):
        printed = dict(zip(parts[1::2], map(str.strip, parts[2::2]), strict=True))
        saved = shown_as(record.body, record.release, printed)
        keys = printed.keys() - NOT_SAVED[what].split()
        if what == "node" and (folder / "expected" / "outage-scontrol-job.txt").exists():
            # A busy recording listed its nodes before the outage, in which they ran more jobs.
            assert saved["LastBusyTime"] is None or saved["LastBusyTime"] >= printed["LastBusyTime"]
            keys.discard("LastBusyTime")
            is_held = record.body.name in held_nodes(folder)
            printed["State"] = "ALLOCATED" if is_held else "IDLE"
            saved["State"] = node_state_name(record.body.node_state, record.release)
        assert {key: str(saved.get(key)) for key in keys} == {key: printed[key] for key in keys}


def held_nodes(folder):
    jobs = (folder / "expected" / "outage-scontrol-job.txt").read_text()
    hostlists = re.findall(r"JobState=RUNNING .*? NodeList=(\S+)", jobs)
    return {node for hosts in hostlists for node in slurmpack.expand_hostlist(hosts)}


def flags_of(row, release):
    return set(re.split("[,|+]", meanings(type(row))["flags"].spell(row.flags, release)))


def limit(value):
    return "UNLIMITED" if value == INFINITE else value


def minutes(value):
    return "NONE" if value == NO_VAL else "UNLIMITED" if value == INFINITE else span(value * 60)


def node_fields(node, release, printed):
    state = node_state_name(node.node_state, release)
    # slurmctld makes MIXED out of ALLOCATED as it answers.
    is_mixed = printed["CPUAlloc"] not in ("0", printed["CPUTot"])
    fields = {
        "NodeName": node.name,
        "CoresPerSocket": node.cores,
        "CPUTot": node.cpus,
        "CPUEfctv": node.cpus - node.core_spec_cnt * node.threads,
        "AvailableFeatures": node.features or "(null)",
        "ActiveFeatures": node.features_act or "(null)",
        "Gres": node.gres or "(null)",
        "NodeAddr": node.comm_name,
        "NodeHostName": node.node_hostname,
        "Port": node.port,
        "RealMemory": node.real_memory,
        "Sockets": node.tot_sockets,
        "Boards": node.boards,
        "State": state.replace("ALLOCATED", "MIXED") if is_mixed else state,
        "ThreadsPerCore": node.threads,
        "TmpDisk": node.tmp_disk,
        "Weight": node.weight,
        "MCS_label": node.mcs_label or "N/A",
        "LastBusyTime": moment(node.last_busy),
        "ResumeAfterTime": moment(node.resume_after, "None"),
        "SuspendTime": "INFINITE" if node.suspend_time == INFINITE else node.suspend_time,
        "Reason": f"{node.reason} [{'root' * (node.reason_uid == 0)}@{moment(node.reason_time)}]",
    }
    assert bool(node.reason) == ("Reason" in printed)
    assert node.protocol_version == release.protocol_version
    of_later_releases = {"Port": node.port, "LastBusyTime": node.last_busy}
    unsaved = ["Version", *(key for key, value in of_later_releases.items() if value is None)]
    return fields | {key: printed.get(key) for key in unsaved}


def partition_fields(partition, release, printed):
    flags = flags_of(partition, release)
    switches = {
        "Default": "DEFAULT",
        "DisableRootJobs": "NO_ROOT",
        "ExclusiveUser": "EXCLUSIVE_USER",
        "Exclusive": "EXCLUSIVE_USER",
        "ExclusiveTopo": "EXCLUSIVE_TOPO",
        "Hidden": "HIDDEN",
        "LLN": "LLN",
        "RootOnly": "ROOT_ONLY",
        "ReqResv": "REQ_RESV",
    }
    return {key: "YES" if flag in flags else "NO" for key, flag in switches.items()} | {
        "PartitionName": partition.name,
        "AllowGroups": partition.allow_groups or "ALL",
        "AllowAccounts": partition.allow_accounts or "ALL",
        "AllowQos": partition.allow_qos or "ALL",
        "AllocNodes": partition.allow_alloc_nodes or "ALL",
        "QoS": partition.qos_char or "N/A",
        "DefaultTime": minutes(partition.default_time),
        "GraceTime": partition.grace_time,
        "MaxNodes": limit(partition.max_nodes),
        "MaxTime": minutes(partition.max_time),
        "MinNodes": partition.min_nodes,
        "MaxCPUsPerNode": limit(partition.max_cpus_per_node),
        "MaxCPUsPerSocket": limit(partition.max_cpus_per_socket),
        "Nodes": partition.orig_nodes,
        "PriorityJobFactor": partition.priority_job_factor,
        "PriorityTier": partition.priority_tier,
        "OverSubscribe": "NO" if partition.max_share == 1 else partition.max_share,
        "OverTimeLimit": "NONE" if partition.over_time_limit == NO_VAL16 else None,
        # Unset, it is the cluster's.
        "PreemptMode": printed["PreemptMode"] if partition.preempt_mode == NO_VAL16 else None,
        "State": meanings(type(partition))["state_up"].spell(partition.state_up, release),
        "SelectTypeParameters": partition.cr_type or "NONE",
    }


def reservation_fields(reservation, release, printed):
    assert flags_of(reservation, release) == set(printed["Flags"].split(","))
    fields = {
        "ReservationName": reservation.name,
        "StartTime": moment(reservation.start_time_first),
        "EndTime": moment(reservation.end_time),
        "Duration": minutes(reservation.duration),
        "Nodes": reservation.node_list,
        "NodeCnt": reservation.node_cnt,
        "CoreCnt": reservation.core_cnt,
        "Features": reservation.features,
        "PartitionName": reservation.partition,
        "Flags": printed["Flags"],
        "TRES": reservation.tres_fmt_str,
        "AllowedPartitions": reservation.allowed_parts,
        "QOS": reservation.qos,
        "Users": reservation.users,
        "Groups": reservation.groups,
        "Accounts": reservation.accounts,
        "Licenses": reservation.licenses,
        "BurstBuffer": reservation.burst_buffer,
        "Watts": "n/a" if reservation.resv_watts == NO_VAL else reservation.resv_watts,
        "MaxStartDelay": reservation.max_start_delay,
    }
    return {key: value or "(null)" for key, value in fields.items()}


@each_recording
def test_nodes(recording, name):
    compare(recording(name), "node_state", "node", node_fields)


@each_recording
def test_partitions(recording, name):
    compare(recording(name), "part_state", "partition", partition_fields)


@each_recording
def test_reservations(recording, name):
    compare(recording(name), "resv_state", "reservation", reservation_fields)
