"""Each saved job against what `scontrol -d -o show job` printed just before it was saved."""

import os
import re
from datetime import datetime, timezone

import slurmpack
from slurmpack import expand_hostlist
from slurmpack.messages import words
from slurmpack.messages.states import exit_code_and_signal, job_state_name
from slurmpack.wire import INFINITE, NO_VAL, NO_VAL16
from tests.recordings import busy, each_busy
from tests.state.support import saved_jobs, state_folder

PER_CPU = 1 << 63
# scontrol works these out from the configuration, the clock or the system's user database.
NOT_SAVED = {"PreemptEligibleTime", "OverSubscribe", "Exclusive", "Power"}
# slurmctld goes on scheduling and counting until it stops.
MOVING = {"PENDING": {"LastSchedEval", "StartTime", "EndTime"}, "RUNNING": {"RunTime"}}


def shown_jobs(name):
    text = (busy(name) / "expected" / "outage-scontrol-job.txt").read_text().strip()
    for line in re.split(r"\n(?=JobId=)", text):
        fields = {}
        if command := re.search(r" SubmitLine=(.*?)(?= WorkDir=)", line, re.S):
            fields["SubmitLine"], line = command[1], line.replace(command[0], "")
        parts = re.split(r"(?:^| +)([A-Z][\w:/]*)=", line)
        for key, value in zip(parts[1::2], parts[2::2], strict=True):
            fields.setdefault(key, value.strip())  # Of the groups of nodes, the first.
        yield fields


def moment(time, unset="Unknown"):
    if not time or time == INFINITE:
        return unset
    return datetime.fromtimestamp(time, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S")


def span(seconds):
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def ranges(numbers):
    runs = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in runs)


def starred(*numbers):
    return ":".join("*" if n in (NO_VAL16, 0xFFFF) else str(n) for n in numbers)


def tasks(job):
    if not job.array_recs or not job.array_recs.task_id_str:
        return str(job.array_task_id)
    mask, limit = int(job.array_recs.task_id_str, 16), job.array_recs.max_run_tasks
    ids = [bit for bit in range(mask.bit_length()) if mask >> bit & 1]
    is_stepped = len(ids) > 10 and ids == list(range(ids[0], ids[-1] + 1, 2))
    return (f"{ids[0]}-{ids[-1]}:2" if is_stepped else ranges(ids)) + (f"%{limit}" if limit else "")


def as_scontrol_shows(job, release, qos_names):
    """For a key whose spelling depends on the release or on settings, a set of the spellings."""
    details, cores, held = job.details, job.details.mc_ptr, job.job_resrcs
    memory = details.orig_pn_min_memory
    ran = job.end_time - (job.suspend_time or job.start_time) + job.pre_sus_time
    output = os.path.join(details.work_dir, details.std_out or "slurm-%j.out")
    output = output.replace("%j", str(job.job_id))
    node_count = job.total_nodes or details.min_nodes
    gpus = job.gres_list_alloc[0] if job.gres_list_alloc else None
    on_first_node = gpus and gpus.gres_bit_alloc and gpus.gres_bit_alloc[0]
    return {
        "JobId": job.job_id,
        "JobName": job.name,
        "SLUID": words.sluid(job.step_id.sluid or 0),
        "ArrayJobId": job.array_job_id,
        "ArrayTaskId": tasks(job),
        "ArrayTaskThrottle": job.array_recs.max_run_tasks if job.array_recs else {"2"},
        "HetJobId": job.het_job_id,
        "HetJobOffset": job.het_job_offset,
        "HetJobIdSet": job.het_job_id_set,
        "UserId": f"user{job.user_id - 1000}({job.user_id})",
        "GroupId": f"user{job.group_id - 1000}({job.group_id})",
        "MCS_label": job.mcs_label or "N/A",
        "Priority": job.priority,
        "Nice": details.nice - (1 << 31),
        "Account": job.account,
        "QOS": qos_names[job.qos_id],
        "WCKey": job.wckey,
        "JobState": job_state_name(job.job_state & 0xFF, release),
        "Reason": words.reason(job.state_reason, release),
        "Dependency": details.dependency,
        "Requeue": details.requeue,
        "Restarts": job.restart_cnt,
        "BatchFlag": min(job.batch_flag, 1),
        "Reboot": job.reboot,
        "ExitCode": "{}:{}".format(*exit_code_and_signal(job.exit_code)),
        # scontrol takes NO_VAL for a signal.
        "DerivedExitCode": "{}:{}".format(*(exit_code_and_signal(job.derived_ec) or (0, 126))),
        "RunTime": span(ran if job.has_ended and job.start_time else 0),
        "TimeLimit": span(job.time_limit * 60) if job.time_limit != NO_VAL else "01:00:00",
        "TimeMin": job.time_min or "N/A",
        "SubmitTime": moment(details.submit_time),
        "EligibleTime": moment(details.begin_time),
        "AccrueTime": moment(details.accrue_time),
        "StartTime": moment(job.start_time),
        "EndTime": moment(job.end_time),
        "ResizeTime": moment(job.resize_time),
        "Deadline": moment(job.deadline, "N/A"),
        "PreemptTime": moment(job.preempt_time, "None"),
        "SuspendTime": moment(job.suspend_time, "None"),
        "SecsPreSuspend": job.pre_sus_time,
        "LastSchedEval": moment(job.last_sched_eval),
        "Scheduler": "Backfill" if job.bit_flags & 1 << 32 else "Main",
        "Partition": job.partition,
        "AllocNode:Sid": f"{job.alloc_node}:{job.alloc_sid}",
        "ReqNodeList": details.req_nodes,
        "ExcNodeList": details.exc_nodes,
        "NodeList": job.nodes or "",
        "BatchHost": job.batch_host,
        "FailedNode": job.failed_node,
        "NumNodes": job.total_nodes if job.nodes else _wanted_nodes(details),
        "NumCPUs": job.total_cpus or details.orig_min_cpus,
        "NumTasks": {str(details.num_tasks or "N/A"), str(details.num_tasks or node_count)},
        "CPUs/Task": details.orig_cpus_per_task if details.orig_cpus_per_task != NO_VAL16 else 1,
        "ReqB:S:C:T": "0:0:" + starred(cores.cores_per_socket, cores.threads_per_core),
        "TRES": job.tres_fmt_alloc_str or job.tres_fmt_req_str,
        "ReqTRES": job.tres_fmt_req_str,
        "AllocTRES": job.tres_fmt_alloc_str,
        "Socks/Node": starred(cores.sockets_per_node),
        "NtasksPerN:B:S:C": f"{details.ntasks_per_node}:0:"
        + starred(cores.ntasks_per_socket, cores.ntasks_per_core),
        "CoreSpec": starred(details.core_spec),
        "JOB_GRES": job.gres_used,
        "Nodes": held and {held.nodes, expand_hostlist(held.nodes)[0]},
        "CPU_IDs": held and ranges([bit for bit in held.core_bitmap.set if bit < 8]),
        "Mem": held and held.memory_allocated[0],
        "GRES": f"gpu:{gpus.type_name}:{len(on_first_node.set)}(IDX:{ranges(on_first_node.set)})"
        if on_first_node and not job.has_ended
        else "",
        "MinCPUsNode": details.orig_pn_min_cpus,
        "MinMemoryCPU": memory & PER_CPU and f"{memory & ~PER_CPU}M",
        "MinMemoryNode": f"{memory}M",
        "MinTmpDiskNode": details.pn_min_tmp_disk,
        "Features": details.features,
        "DelayBoot": span(job.delay_boot),
        "Contiguous": details.contiguous,
        "Licenses": job.licenses,
        "LicensesAlloc": job.licenses_allocated,
        "Network": job.network,
        "Command": details.argv[0] if details.argv else None,
        "SubmitLine": details.submit_line,
        "WorkDir": details.work_dir,
        "StdIn": details.std_in,
        "StdOut": output,
        "StdErr": details.std_err or {"", output},
        "Comment": job.comment,
        "AdminComment": job.admin_comment,
        "TresPerNode": job.tres_per_node,
        "TresPerTask": job.tres_per_task,
        "KillOnInvalidDependent": "Yes" if job.bit_flags & 1 else "No",
        "StepMgrEnabled": "Yes" if job.bit_flags & 1 << 41 else "No",
    }


def _wanted_nodes(details):
    return {str(details.min_nodes), f"{details.min_nodes}-{details.max_nodes}"}


@each_busy()
def test_jobs_agree_with_scontrol(name):
    lists = slurmpack.read(state_folder(name) / "assoc_mgr_state")
    qos_names = {qos.id: qos.name for record in lists for qos in record.body.qos_list or ()}
    saved = {record.body.job_id: record for record in saved_jobs(name)}
    shown = {int(fields["JobId"]): fields for fields in shown_jobs(name)}
    assert set(saved) == set(shown)
    differences = []
    for job_id, fields in shown.items():
        ours = as_scontrol_shows(saved[job_id].body, saved[job_id].release, qos_names)
        for key in fields.keys() - NOT_SAVED - MOVING.get(fields["JobState"], set()):
            value = ours[key.replace("KillOIn", "KillOn")]
            spellings = (
                value if isinstance(value, set) else {"(null)" if value is None else str(value)}
            )
            if fields[key] not in spellings:
                differences.append((key, job_id, fields["JobName"], fields[key], value))
    assert sorted(differences) == []
