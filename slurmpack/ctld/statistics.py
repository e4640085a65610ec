"""The answers to sdiag, sshare and sstat."""

from __future__ import annotations

from collections import Counter, defaultdict

from slurmpack.ctld.cluster import Cluster
from slurmpack.ctld.replies import Handler, Refused, Request, encoded
from slurmpack.messages import tres
from slurmpack.messages.rpc.diagnostics import ResponseStatsInfo
from slurmpack.messages.rpc.priorities import ResponseShareInfo
from slurmpack.messages.rpc.steps import ResponseJobStepStat
from slurmpack.protocol.payloads import number_for
from slurmpack.protocol.rpc import NodeReply, Rpc
from slurmpack.wire import INFINITE64, NO_VAL, NO_VAL64
from slurmpack.wire.hostlist import expand_hostlist

_RESET = 0
_EXIT_REASONS = 6
"""The length of sdiag's two lists of the reasons for which a scheduler's cycle ended."""


class Statistics:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._by_type: Counter[int] = Counter()
        self._by_user: Counter[int] = Counter()

    def handlers(self) -> dict[str, Handler]:
        return {
            "REQUEST_JOB_STEP_STAT": self._step_usage,
            "REQUEST_SHARE_INFO": self._shares,
            "REQUEST_STATS_INFO": self._diagnostics,
        }

    def count(self, request: Request) -> None:
        self._by_type[request.rpc.number] += 1
        self._by_user[request.uid] += 1

    def _diagnostics(self, request: Request) -> object:
        cluster = self._cluster
        if request.body.command_id == _RESET:
            cluster.counts.clear()
            self._by_type.clear()
            self._by_user.clear()
            return request.return_code()
        jobs = cluster.jobs.by_id.values()
        return request.reply(
            ResponseStatsInfo,
            **cluster.counts,
            parts_packed=1,
            req_time=cluster.now,
            req_time_start=cluster.boot_time,
            job_states_ts=cluster.now,
            server_thread_count=1,
            jobs_pending=sum(job.waiting_tasks.bit_count() or 1 for job in jobs if job.is_pending),
            jobs_running=sum(job.is_running for job in jobs),
            schedule_exit=[0] * _EXIT_REASONS,
            bf_exit=[0] * _EXIT_REASONS,
            rpc_type_id=list(self._by_type),
            rpc_type_cnt=list(self._by_type.values()),
            rpc_type_time=[0] * len(self._by_type),
            rpc_user_id=list(self._by_user),
            rpc_user_cnt=list(self._by_user.values()),
            rpc_user_time=[0] * len(self._by_user),
        )

    def _shares(self, request: Request) -> object:
        """Usage is in CPU seconds, and never decays. There is no fair-share factor."""
        cluster, body = self._cluster, request.body
        associations = cluster.accounting.associations()
        parents = {each["id"]: each["parent_id"] for each in associations}
        used: dict[int, int] = defaultdict(int)
        for job in cluster.jobs.by_id.values():
            seconds, owner = job.run_time * job.allocated.get("cpu", 0), job.info.assoc_id
            while owner in parents:
                used[owner] += seconds
                owner = parents[owner]
        names, total, listed = list(tres.BUILT_IN_NAMES.values()), max(used.values(), default=0), []
        for each in associations:
            user, usage = each["user"], used[each["id"]]
            if (user and body.user_list and user not in body.user_list) or (
                body.acct_list and each["acct"] not in body.acct_list
            ):
                continue
            listed.append({
                "assoc_id": each["id"],
                "cluster": cluster.name,
                "name": user or each["acct"],
                "parent": each["acct"] if user else each["parent_acct"],
                "partition": each.get("partition"),
                "shares_norm": float(NO_VAL64),
                "shares_raw": (each.get("shares_raw") or 1) if each["parent_id"] else NO_VAL,
                "tres_run_secs": [0] * len(names),
                "tres_grp_mins": [INFINITE64] * len(names),
                "usage_tres_raw": [float(usage)] + [0.0] * (len(names) - 1),
                "usage_raw": usage,
                "usage_norm": usage / (total or 1),
                "usage_efctv": usage / (total or 1),
                "user": int(bool(user)),
            })  # fmt: skip
        return request.reply(ResponseShareInfo, tres_names=names, assoc_shares_list=listed)

    def _step_usage(self, request: Request) -> object:
        """As the step's first node, which has all the usage, and answers for the others too."""
        wanted, release, forward = request.body.step_id, request.release, request.rpc.forward
        job = self._cluster.jobs.by_id.get(wanted.job_id)
        steps = (s for s in (job.steps.values() if job else ()) if s.number == wanted.step_id)
        if not (step := next(steps, None)) or not step.is_running:
            raise Refused("ESLURM_INVALID_JOB_ID")
        others = expand_hostlist(forward.nodelist) if forward else []
        own = next(name for name in expand_hostlist(step.info.nodes) if name not in others)

        def answer(node: str, **values: object) -> bytes:
            pids = {"node_name": node}
            return encoded(request.reply(ResponseJobStepStat, step_pids=pids, **values), release)

        number = number_for("RESPONSE_JOB_STEP_STAT", release)
        usage = step.usage(release, tres.BUILT_IN_NAMES)
        replies = [NodeReply(node, 0, number, answer(node)) for node in others]
        raw = answer(own, num_tasks=step.info.num_tasks, jobacct=usage)
        return Rpc(release, number, raw, node_replies=replies)
