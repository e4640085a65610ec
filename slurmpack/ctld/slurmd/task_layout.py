"""Which of a job's nodes run a step's tasks."""

from __future__ import annotations

from collections import Counter
from itertools import cycle, islice

from slurmpack.ctld.jobs import Job
from slurmpack.ctld.nodes import Node
from slurmpack.ctld.placement import PER_CPU, Placement, stated
from slurmpack.ctld.replies import Refused, Unsupported
from slurmpack.ctld.resources import Share
from slurmpack.messages.rpc.step_creation import RequestJobStepCreate
from slurmpack.wire import NO_VAL, NO_VAL64
from slurmpack.wire.hostlist import expand_hostlist

CYCLIC, BLOCK = 1, 2
_OVER_NODES = 0xF
"""The part of `task_dist` that says how tasks are dealt to nodes."""
_WHOLE = 8
"""In `flags`: with no `--exact`, a step has all its job's CPUs on its nodes."""


def distribution(asked: RequestJobStepCreate) -> int:
    if (over_nodes := asked.task_dist & _OVER_NODES) > BLOCK:
        raise Unsupported("a distribution other than block or cyclic")
    return asked.task_dist if over_nodes else BLOCK


def lay_out(job: Job, asked: RequestJobStepCreate) -> dict[Node, list[int]]:
    """The task ids on each node. A step never waits for CPUs that other steps use."""
    required = set(expand_hostlist(asked.node_list))
    candidates = _candidates(job, asked, required)
    least = max(stated(asked.min_nodes, NO_VAL) or 1, len(required))
    tasks = stated(asked.num_tasks, NO_VAL) or least
    if least > len(candidates):
        raise Refused("ESLURM_INVALID_NODE_COUNT")
    # srun asks for no CPUs when it overcommits.
    cpus_per_task = asked.cpu_count // tasks
    room: dict[Node, int] = {}
    for node in candidates[: stated(asked.max_nodes, NO_VAL)]:
        if len(room) < least or (cpus_per_task and sum(room.values()) < tasks):
            room[node] = job.placement[node].cpus // (cpus_per_task or 1)
    if cpus_per_task and (sum(room.values()) < tasks or not all(room.values())):
        raise Refused("ESLURM_TOO_MANY_REQUESTED_CPUS")
    if tasks < len(room):
        raise Refused("ESLURM_BAD_TASK_COUNT")
    nodes = [node for node in job.placement if node in room]
    turns = [node for turn in range(max(room.values())) for node in nodes if turn < room[node]]
    owners = list(islice(cycle(turns), tasks))
    if distribution(asked) & _OVER_NODES == BLOCK:
        owners.sort(key=nodes.index)
    return {node: [task for task, owner in enumerate(owners) if owner is node] for node in nodes}


def shares_of(job: Job, asked: RequestJobStepCreate, tasks: dict[Node, list[int]]) -> Placement:
    """What the step holds of each of its nodes."""
    cpus_per_task = asked.cpu_count // sum(map(len, tasks.values()))
    shares = {}
    for node, own in tasks.items():
        whole = job.placement[node]
        cpus = whole.cpus if asked.flags & _WHOLE else len(own) * cpus_per_task or whole.cpus
        memory = 0 if asked.pn_min_memory == NO_VAL64 else asked.pn_min_memory
        memory = (memory - PER_CPU) * cpus if memory & PER_CPU else memory
        if memory > whole.memory:
            raise Refused("ESLURM_INVALID_TASK_MEMORY")
        shares[node] = Share(
            cpus, memory or whole.memory, whole.gres, len(own), whole.cpu_ids[:cpus]
        )
    return shares


def _candidates(job: Job, asked: RequestJobStepCreate, required: set[str]) -> list[Node]:
    """The required nodes first, and then those with the fewest steps."""
    excluded = expand_hostlist(asked.exc_nodes)
    nodes = list(job.placement)[stated(asked.relative) :]
    nodes = [node for node in nodes if node.name not in excluded]
    if not required <= {node.name for node in nodes}:
        raise Refused("ESLURM_REQUESTED_NODE_CONFIG_UNAVAILABLE")
    running = (s for key, s in job.steps.items() if isinstance(key, int) and s.is_running)
    busy = Counter(name for step in running for name in expand_hostlist(step.info.nodes))
    return sorted(nodes, key=lambda node: (node.name not in required, busy[node.name]))
