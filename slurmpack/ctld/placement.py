"""What a job asks for, and the first nodes on which that fits."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from slurmpack.ctld.nodes import Node
from slurmpack.ctld.replies import NEWEST
from slurmpack.ctld.resources import Gres, Share, gres_in, gres_tres, licenses_in
from slurmpack.messages.job_values import per_cpu_bit
from slurmpack.messages.rpc.job_info import JobInfo
from slurmpack.wire import NO_VAL16
from slurmpack.wire.hostlist import expand_hostlist
from slurmpack.wire.sentinels import known32

PER_CPU = per_cpu_bit(NEWEST)
Placement = dict[Node, Share]
_MOST_TASKS = 512
"""Slurm's default MaxTasksPerNode."""
_FEATURE = re.compile(r"([^&|,()\[\]*]+)(?:\*[0-9]+)?|([&|,()\[\]])")


@dataclass(slots=True)
class Demand:
    """What a job asks for. `info` is the job's own record, whose counts become the allocation's."""

    info: JobInfo
    tasks: int | None
    min_nodes: int = 1
    max_nodes: int | None = None
    min_cpus: int = 1
    overcommits: bool = False

    @property
    def is_exclusive(self) -> bool:
        return self.info.shared == 0

    def task_count(self, nodes: int) -> int:
        return max(self.tasks or nodes * (self.info.ntasks_per_node or 1), nodes)

    def requested(self, nodes: int) -> dict[str, int]:
        """The TRES of the request, on that many nodes."""
        info, tasks = self.info, self.task_count(nodes)
        cpus = (nodes if self.overcommits else tasks) * info.cpus_per_task
        cpus = max(cpus, self.min_cpus, nodes * info.pn_min_cpus)
        gres = gres_in(info.tres_per_job) + _times(self._gres_on_a_node(0), nodes)
        gres += _times(gres_in(info.tres_per_task), tasks)
        cpus = max(cpus, _per_gpu(info.cpus_per_tres, gres))
        memory = _per_gpu(info.mem_per_tres, gres) or self._memory(cpus, nodes)
        totals = {"cpu": cpus, "mem": memory, "node": nodes, "billing": cpus}
        return totals | gres_tres(gres) | licenses_in(info.licenses)

    def place(
        self, candidates: Iterable[Node], *, as_if_idle: bool = False, all_of_them: bool = False
    ) -> Placement | None:
        """None if the job doesn't fit. With `all_of_them`, it spreads over every candidate."""
        required = set(expand_hostlist(self.info.req_nodes))
        excluded = set(expand_hostlist(self.info.exc_nodes))
        least, most = max(self.min_nodes, len(required)), self.max_nodes
        if all_of_them:
            candidates = list(candidates)
            least, most = max(least, len(candidates)), None
        elif required:
            candidates = sorted(candidates, key=lambda node: node.name not in required)
        per_job = sum(gres_in(self.info.tres_per_job).values())
        room: dict[Node, int] = {}
        total = gres_room = 0
        for node in candidates:
            if node.name in excluded or not (tasks := self._room_on(node, as_if_idle)):
                continue
            room[node], total = tasks, total + tasks
            gres_room += self._job_gres_on(node, as_if_idle) if per_job else 0
            if most and len(room) > most:
                smallest = min((n for n in room if n.name not in required), key=room.__getitem__)
                total -= room.pop(smallest)
                gres_room -= self._job_gres_on(smallest, as_if_idle) if per_job else 0
            if len(room) >= least and total >= self.task_count(len(room)) and gres_room >= per_job:
                is_whole = required <= {each.name for each in room}
                return self._spread(room, as_if_idle) if is_whole else None
        return None

    def _spread(self, room: dict[Node, int], as_if_idle: bool) -> Placement | None:
        """As Slurm's block distribution does, it fills the first nodes first."""
        nodes = sorted(room, key=lambda node: node.index)
        tasks_left, gres_left = self.task_count(len(nodes)), gres_in(self.info.tres_per_job).copy()
        placement = {}
        for later, node in zip(range(len(nodes) - 1, -1, -1), nodes, strict=True):
            tasks = min(room[node], tasks_left - later)
            tasks_left -= tasks
            free = _free_on(node, as_if_idle)
            wanted = self._gres_on_a_node(tasks)
            for kind, count in gres_left.items():
                here = min(_count_of(kind, free.gres), max(count - later, 1), count)
                wanted[kind] += here
                gres_left[kind] -= here
            if not (share := self._share(node, tasks, +wanted, free)):
                return None
            placement[node] = share
        return None if +gres_left else placement

    def _room_on(self, node: Node, as_if_idle: bool) -> int:
        """How many of the job's tasks the node can take."""
        if not as_if_idle and (
            not node.is_in_service or any(self.is_exclusive or j.is_exclusive for j in node.shares)
        ):
            return 0
        if self.info.features and not has_features(node, self.info.features):
            return 0
        if self.info.tres_per_job and not self._job_gres_on(node, as_if_idle):
            return 0
        free = _free_on(node, as_if_idle)
        most = self.info.ntasks_per_node or self.tasks or 1
        most = min(most, _MOST_TASKS if self.overcommits else free.cpus // self.info.cpus_per_task)
        fitting = (
            n for n in range(most, 0, -1) if self._share(node, n, self._gres_on_a_node(n), free)
        )
        return next(fitting, 0)

    def _share(self, node: Node, tasks: int, wanted: Gres, free: Share) -> Share | None:
        info, gres = self.info, _taken(wanted, free.gres)
        if gres is None:
            return None
        cpus = (1 if self.overcommits else tasks) * info.cpus_per_task
        cpus = max(cpus, info.pn_min_cpus, _per_gpu(info.cpus_per_tres, gres))
        if self.is_exclusive:
            cpus, gres = max(cpus, free.cpus), free.gres
        # A request for no memory is one for all of it.
        memory = _per_gpu(info.mem_per_tres, gres) or self._memory(cpus, 1) or node.info.real_memory
        return (
            Share(cpus, memory, gres, tasks)
            if cpus <= free.cpus and memory <= free.memory
            else None
        )

    def _memory(self, cpus: int, nodes: int) -> int:
        memory = self.info.pn_min_memory
        return (memory - PER_CPU) * cpus if memory & PER_CPU else memory * nodes

    def _gres_on_a_node(self, tasks: int) -> Gres:
        info = self.info
        if not (info.tres_per_node or info.tres_per_socket or info.tres_per_task):
            return Counter()
        fixed = gres_in(info.tres_per_node) + gres_in(info.tres_per_socket)
        return fixed + _times(gres_in(info.tres_per_task), tasks)

    def _job_gres_on(self, node: Node, as_if_idle: bool) -> int:
        free = _free_on(node, as_if_idle).gres
        return sum(_count_of(kind, free) for kind in gres_in(self.info.tres_per_job))


def stated(value: int | None, unset: int = NO_VAL16) -> int | None:
    """None for a number that the user left alone."""
    return None if value in (0, unset) else known32(value)


def features_in(constraint: str | None) -> set[str]:
    return {name for name, _ in _FEATURE.findall(constraint or "") if name}


def has_features(node: Node, constraint: str) -> bool:
    """As Slurm does, it reads from left to right. Counts, as in `gpu*2`, are ignored."""
    own = set((node.info.features or "").split(","))
    result, is_or = True, False
    outer: list[tuple[bool, bool]] = []
    for name, mark in _FEATURE.findall(constraint):
        value = name in own
        if mark in ("(", "["):
            outer.append((result, is_or))
            result, is_or = True, False
            continue
        if mark in (")", "]") and outer:
            value, (result, is_or) = result, outer.pop()
        elif mark:
            is_or = mark == "|"
            continue
        result = result or value if is_or else result and value
    return result


def _free_on(node: Node, as_if_idle: bool) -> Share:
    whole = Share(node.info.cpus_efctv, node.info.real_memory, node.gres)
    if as_if_idle or not node.shares:
        return whole
    used = node.used
    return Share(whole.cpus - used.cpus, whole.memory - used.memory, whole.gres - used.gres)


def _count_of(wanted: tuple[str, str | None], gres: Gres) -> int:
    return sum(count for kind, count in gres.items() if wanted in (kind, (kind[0], None)))


def _taken(wanted: Gres, free: Gres) -> Gres | None:
    """A request with no type takes any."""
    taken: Gres = Counter()
    for (name, wanted_type), count in sorted(wanted.items(), key=lambda item: not item[0][1]):
        for kind in free:
            if kind[0] == name and wanted_type in (None, kind[1]):
                here = min(count, free[kind] - taken[kind])
                taken[kind] += here
                count -= here
        if count:
            return None
    return +taken if taken else taken


def _times(gres: Gres, factor: int) -> Gres:
    return Counter({kind: count * factor for kind, count in gres.items() if factor})


def _per_gpu(text: str | None, gres: Gres) -> int:
    """For `--cpus-per-gpu` and `--mem-per-gpu`."""
    return sum(each * _count_of(kind, gres) for kind, each in gres_in(text).items())
