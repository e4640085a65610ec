"""The rows of state files in another release, where more changed than their layouts."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

from slurmpack.messages import behaviour, state_changes
from slurmpack.messages.catalog import codec_for
from slurmpack.messages.job_values import START_RECEIVED
from slurmpack.messages.numbers import names_by_number, numbers_by_name
from slurmpack.messages.rpc.job_details import JobDetails
from slurmpack.messages.state.jobs import JobState as SavedJob
from slurmpack.messages.states import JOB_COMPLETING, JOB_UPDATE_DB
from slurmpack.protocol.state import Header
from slurmpack.reports.checks.job_rows import has_index
from slurmpack.rescue.conversion import carry, is_unusable_index
from slurmpack.rescue.state.jobs import give_new_index
from slurmpack.wire.declare import sent_in
from slurmpack.wire.hostlist import expand_hostlist
from slurmpack.wire.releases import Release, accepted_by
from slurmpack.wire.sentinels import INFINITE, NO_VAL, NO_VAL16

_COPIES = ("part_state", "last_tres", "assoc_mgr_state", "fed_mgr_state")
"""slurm.conf or slurmdbd has all that these files hold, so nothing of theirs is a loss."""
_DERIVED = re.compile(
    r"(step_id|id|job_resrcs|core_resrcs|select_jobinfo|topo_jobinfo|step_list|gres_list\w*)\..*"
    r"|(details\.)?(\w+_cpus|cpus_per_task|pn_min_memory\w*|plane_size|qos_req|resv_req)"
    r"|node_bitmap\..*|node_cnt|prolog_launch_time|lic_req|licenses_allocated|epilog_failed"
    r"|resv_ports|nodes_rs|failed_node|alloc_tls_cert"
    r"|index|tot_cores|tpc|port|last_busy|cert_\w+|suspend_time|mem_spec_limit|res_cores_per_gpu"
    r"|gpu_spec_bitmap\..*|topology_\w+|parameters"
)
"""Fields that slurmctld works out again, reads from slurm.conf, or keeps in another field."""

_TRES_REQUESTS = (
    "tres_per_job", "tres_per_step", "tres_per_node", "tres_per_socket", "tres_per_task",
    "cpus_per_tres", "mem_per_tres",
)  # fmt: skip
_EXCLUSIVE, _FOR_USER, _OLD_FOR_MCS, _FOR_MCS, _FOR_TOPOLOGY = 1, 2, 3, 4, 8
_NO_SWITCH = 100
_SUCCESSORS_OF_SELECT_PLUGINS = {101: 109, 107: 102, 108: 109, 110: 109}
_REQUESTS = ("min_cpus", "max_cpus", "cpus_per_task", "pn_min_cpus", "pn_min_memory")


class Translation:
    """Converts one state file to the release `target`. Give it the rows in order."""

    def __init__(self, header: Header, target: Release) -> None:
        self._type, self._source, self._target = header.type, header.release, target
        self.own_header = header
        self._older = min(header.release, target)
        self._own_codec, self._codec = (codec_for(header.type, r) for r in (self._source, target))
        self._bits = [
            bits for bits in state_changes.NEW_BITS.get(header.type, ()) if self._older < bits.since
        ]
        self._versions = {release.protocol_version for release in accepted_by(target)}
        self._is_loss: dict[str, bool] = {}
        self._rows = 0

    def header(self, row_count: int) -> Header:
        header = self.own_header.in_release(self._target).with_room_for(row_count - 1)
        if (settings := header.settings) and settings.sackd_nodes:
            # A login node that is left out registers again when its sackd starts.
            nodes = settings.sackd_nodes
            settings.sackd_nodes = [n for n in nodes if n.protocol_version in self._versions]
        return header

    def is_out_of_reach(self, job: SavedJob, newer_nodes: set[str]) -> bool:
        """Whether the job has processes that can't talk to the target's slurmctld.

        A job's version is that of the command that submitted it, so `newer_nodes`, whose slurmd
        is newer than the target, count too. A switch plugin's data can't be converted.
        """
        if job.is_pending and job.batch_flag and not job.job_state & JOB_COMPLETING:
            return False
        steps: list[Any] = job.step_list or []
        switches = [job.switch_jobinfo, *(step.switch_step for step in steps)]
        return (
            any(part.start_protocol_ver not in self._versions for part in (job, *steps))
            or any(switch and switch.plugin_id != _NO_SWITCH for switch in switches)
            or bool(steps and newer_nodes.intersection(expand_hostlist(job.nodes)))
        )

    def convert(self, row: Any) -> tuple[bytes, list[str]]:
        """The row's bytes in the target, and the fields that it loses. `row` is changed."""
        lost: list[str] = []
        if self._type == "job_state":
            lost += self._adapt_job(row)
        elif self._type == "node_state":
            self._adapt_node(row)
        for field, since, mask, is_request in self._bits:
            if (value := getattr(row, field)) & mask:
                setattr(row, field, value & ~mask)
                lost += [field] if is_request and self._source >= since else []
        lost += filter(self._counts_as_loss, carry(row, self._own_codec, self._codec))
        self._rows += 1
        return self._codec.encode(row), [] if getattr(row, "has_ended", False) else lost

    def _counts_as_loss(self, path: str) -> bool:
        if path not in self._is_loss:
            self._is_loss[path] = self._type not in _COPIES and not _DERIVED.fullmatch(path)
        return self._is_loss[path]

    def _crosses(self, change: Release) -> bool:
        return (self._source < change) != (self._target < change)

    def _adapt_node(self, node: Any) -> None:
        if node.protocol_version not in self._versions:
            node.protocol_version = self._target.protocol_version
        if self._source < self._target:
            added = {
                "index": self._rows,
                "tot_cores": node.tot_sockets * node.cores,
                "tpc": node.threads,
                "last_busy": self.own_header.written,
            }
            self._supply(node, added)

    def _supply(self, record: Any, values: dict[str, Any]) -> None:
        """For fields that only the target has."""
        for name, value in values.items():
            if getattr(record, name) is None and self._target in _sent_in(type(record), name):
                setattr(record, name, value)

    def _adapt_job(self, job: SavedJob) -> Iterator[str]:
        if job.has_ended or job.is_pending:
            self._forget_processes(job)
        self._adapt_index(job)
        job.state_reason = self._reason(job.state_reason)
        job.state_reason_prev_db = self._reason(job.state_reason_prev_db)
        if self._target < behaviour.LOADS_ANY_BATCH_FLAG:
            job.batch_flag = min(job.batch_flag, state_changes.MOST_LAUNCHES)
        # These bytes are a plugin's own, and have the layout of their release.
        job.topo_jobinfo = job.switch_jobinfo = None
        for part in (job, *(job.step_list or ())):
            self._adapt_plugins(part)
            self._respell_tres(part)
        if self._source < self._target:
            is_running = not (job.is_pending or job.has_ended)
            self._supply(job, {"node_cnt": job.total_nodes * is_running, "lic_req": job.licenses})
        if "|" in (job.licenses or "") and self._target < state_changes.LICENSES_HAVE_ALTERNATIVES:
            job.licenses = (job.licenses or "").partition("|")[0]
            yield "licenses"
        if job.job_resrcs:
            job.job_resrcs.whole_node = self._whole_node(job.job_resrcs.whole_node)
        if job.details:
            yield from self._adapt_request(job.details)

    def _forget_processes(self, job: SavedJob) -> None:
        """A job that isn't running needs no slurmstepd, though it may still wait for its epilog."""
        parts = (job, *(job.step_list or ()))
        if any(part.start_protocol_ver not in self._versions for part in parts) or (
            job.step_list and self._target < self._source
        ):
            job.start_protocol_ver = self._target.protocol_version
            job.job_state &= ~JOB_COMPLETING
            job.step_list, job.nodes_completing = [], None

    def _adapt_index(self, job: SavedJob) -> None:
        """slurmctld sends a job's start again if the job has no index, or from 24.11 no flag."""
        if self._crosses(behaviour.CONTROLLER_CHOOSES_INDEX):
            is_stored = has_index(job) and not job.job_state & JOB_UPDATE_DB
            job.db_flags &= ~START_RECEIVED
            if self._source < self._target and is_stored:
                job.db_flags |= START_RECEIVED
            if not has_index(job) or is_unusable_index(job.db_index, self._source, self._target):
                job.db_index = 0
        if self._target >= behaviour.NEEDS_INDEXES and not job.step_id.sluid:
            if not has_index(job):
                give_new_index(job)
            job.step_id.sluid = job.db_index

    def _reason(self, number: int) -> int:
        name = names_by_number("job_reasons", self._source).get(number, "")
        if names_by_number("job_reasons", self._target).get(number) == name:
            return number
        return numbers_by_name("job_reasons", self._target).get(name, 0)

    def _adapt_plugins(self, part: Any) -> None:
        if (select := part.select_jobinfo) and self._source < self._target:
            select.plugin_id = _SUCCESSORS_OF_SELECT_PLUGINS.get(select.plugin_id, select.plugin_id)
            select.cray = None
        if (
            getattr(part, "switch_step", None)
            and self._target >= state_changes.NO_SWITCH_IS_NO_PLUGIN
        ):
            part.switch_step = None

    def _respell_tres(self, part: Any) -> None:
        """`gres:gpu:2` became `gres/gpu:2`, and for each task then `gres/gpu=2`."""
        for name in _TRES_REQUESTS:
            if text := getattr(part, name, None):
                setattr(part, name, _respelled(text, self._target, name == "tres_per_task"))
        if part.tres_bind and self._crosses(state_changes.TRES_HAVE_SLASHES):
            prefix = "gres/" * (self._target >= state_changes.TRES_HAVE_SLASHES)
            part.tres_bind = re.sub(r"^(gres/)?(?=gpu:)", prefix, part.tres_bind)

    def _whole_node(self, value: int) -> int:
        if not self._crosses(state_changes.WHOLE_NODE_IS_BITS):
            return value
        if self._source < self._target:
            return _FOR_MCS if value == _OLD_FOR_MCS else value
        if value & (_EXCLUSIVE | _FOR_TOPOLOGY):
            return _EXCLUSIVE
        return value & _FOR_USER or _OLD_FOR_MCS * bool(value & _FOR_MCS)

    def _adapt_request(self, details: JobDetails) -> Iterator[str]:
        if details.whole_node & _FOR_TOPOLOGY and self._crosses(state_changes.WHOLE_NODE_IS_BITS):
            yield "details.whole_node"
        details.whole_node = self._whole_node(details.whole_node)
        if self._source < self._target:
            # Before 26.05 only the request as submitted is saved, and loading copies it.
            values = {name: getattr(details, f"orig_{name}") for name in _REQUESTS}
            if details.orig_cpus_per_task == NO_VAL16:
                values["cpus_per_task"] = 1
            self._supply(details, values)
            for wait in details.depend_list:
                task = NO_VAL if wait.array_task_id == INFINITE else wait.array_task_id
                self._supply(wait, {"parsed_array_task_id": task})
        else:
            self._supply(details, {"plane_size": details.mc_ptr and details.mc_ptr.plane_size})
            if "," in (details.qos_req or "") and self._target not in _sent_in(
                JobDetails, "qos_req"
            ):
                yield "details.qos_req"


_sent_in: Callable[[type, str], frozenset[Release]] = cache(sent_in)


@lru_cache(1024)
def _respelled(requests: str, target: Release, is_per_task: bool) -> str | None:
    has_slashes, words = target >= state_changes.TRES_HAVE_SLASHES, []
    for word in requests.replace("=", ":").split(","):
        word = re.sub(r"^(gres|license)[:/]", r"\1/" if has_slashes else r"\1:", word)
        if is_per_task and target >= state_changes.COUNTS_HAVE_EQUALS_SIGNS:
            word = re.sub(r":(?=[0-9]+[kKmMgGtTpP]?$)", "=", word)
        # Before, only `cpus_per_task` said this.
        if has_slashes or not word.startswith("cpu:"):
            words.append(word)
    return ",".join(words) or None
