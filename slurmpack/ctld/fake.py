"""One cluster that answers as slurmctld and as slurmdbd, on loopback ports."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from slurmpack.ctld.accounting import Accounting
from slurmpack.ctld.cluster import Cluster, Jobs
from slurmpack.ctld.commands import Commands
from slurmpack.ctld.configuration import Configuration
from slurmpack.ctld.described import Description
from slurmpack.ctld.nodes import DEFAULT_PARTITION, NODE_NAMES, Node, Partition, node_info, tres_of
from slurmpack.ctld.queries import Queries
from slurmpack.ctld.replies import NEWEST, Handler, Refused, Request, Unsupported, record_of
from slurmpack.ctld.senders import is_from_a_daemon, likely_command
from slurmpack.ctld.statistics import Statistics
from slurmpack.ctld.updates import Updates
from slurmpack.dbd.access import peer_uid, why_refused
from slurmpack.dbd.described import check_numbers
from slurmpack.dbd.fake import DEFAULT_TIMEOUT, FakeDbd
from slurmpack.dbd.records import values_of
from slurmpack.errors import SlurmpackError
from slurmpack.messages.rpc.nodes import NodeInfo
from slurmpack.messages.rpc.replies import ResponseSlurmRc, ResponseSlurmRcMsg
from slurmpack.messages.rpc.reservations import ReserveInfo
from slurmpack.protocol.frames import LENGTH_BYTES
from slurmpack.protocol.payloads import Payload, payload_of
from slurmpack.protocol.rpc import Rpc, parse
from slurmpack.rpcs import Auth, RpcReader, Sender
from slurmpack.serving import Client, Fault, Server
from slurmpack.slurm_conf import environment_with, usable_auth
from slurmpack.sources.reading import Problems
from slurmpack.sources.unwrap.files import Source
from slurmpack.wire import INFINITE, NO_VAL16
from slurmpack.wire.hostlist import compress_hostlist, expand_hostlist
from slurmpack.wire.releases import ReleaseLike, as_release

if TYPE_CHECKING:
    from typing_extensions import Self

    # Few tests have inputs or a real slurmd, so these are imported when one does.
    from slurmpack.ctld.saved import Report
    from slurmpack.ctld.slurmd.daemon import Slurmd
    from slurmpack.ctld.slurmd.pool import Pool
    from slurmpack.ctld.slurmd.settings import Plugin

_NAME = re.compile(r"[\w.-]+", re.ASCII)
_SPECIFIC_NODES = 1 << 15


class FakeSlurm(Server):
    """Answers Slurm's commands from one state, which the test changes. `with` starts it.

    `inputs` are what FakeDbd takes; a state folder among them also fills the queue and the nodes.
    `release` is for input that doesn't say. `config` adds settings to slurm.conf.
    """

    _usual_request = "REQUEST_JOB_INFO"

    def __init__(
        self,
        inputs: Source | Iterable[Source | object] = (),
        *,
        release: ReleaseLike | None = None,
        cluster: str | None = None,
        auth: Auth | None = None,
        config: Mapping[str, object] | None = None,
        port: int = 0,
        timeout: float | None = DEFAULT_TIMEOUT,
        on_event: Callable[[Any], object] | None = None,
    ) -> None:
        super().__init__(timeout, on_event)
        self.port, self.auth = port, auth or usable_auth()
        self.release = None if release is None else as_release(release)
        self._sender = Sender(self.auth)
        self._dbd = self._new_dbd(
            inputs, release=release, cluster=cluster, auth=self.auth, test_cluster=False
        )
        self._cluster = Cluster(Accounting(self._dbd), self._lock, config or {})
        self._configuration = Configuration(self._cluster, self.auth, config or {})
        self._statistics = Statistics(self._cluster)
        self._handlers: dict[str, Handler] = {}
        self._pool: Pool | None = None
        problems = self._problems()
        self._load(problems.report)
        problems.raise_any()

    def _new_dbd(self, inputs: Any, /, **options: Any) -> FakeDbd:
        return FakeDbd(inputs, timeout=self.timeout, on_event=self._report_from_dbd, **options)

    def _problems(self) -> Problems:
        return Problems(None)

    def _load(self, report: Report) -> None:
        cluster = self._cluster
        if paths := self._dbd._paths:
            from slurmpack.ctld import saved

            saved.load(cluster, saved.read_state(paths, self.release, report), report)
        parts = Queries(cluster), Commands(cluster), Updates(cluster)
        for part in *parts, self._configuration, self._statistics:
            self._handlers |= part.handlers()
        self._configuration.add_fake_nodes(list(cluster.nodes))
        if not cluster.partitions:
            self.add_partition("batch", default=True)

    def _report_from_dbd(self, event: Any) -> None:
        """Without the lock, which a thread may hold while it waits for the fake slurmdbd's."""
        (self.errors if isinstance(event, SlurmpackError) else self.requests).append(event)
        if self._on_event:
            self._on_event(event)

    def start(self) -> Self:
        if not self._listeners:
            bound = self._bind_loopback(self.port)
            self.port = bound.getsockname()[1]
            try:
                self._configuration.set_ports(self.port, self._dbd.start().port)
            except BaseException:
                bound.close()
                raise
            self._listen(bound, self._converse)
        return self

    def close(self) -> None:
        """Drop every client, as in an outage. `start` serves the same cluster on the same ports.

        Real slurmds are killed, and their jobs with them.
        """
        with self._lock:
            if self._pool:
                self._pool.stop()
        super().close()
        self._dbd.close()

    def __exit__(self, *_: object) -> None:
        self.close()
        self._dbd.__exit__()

    @property
    def cluster(self) -> str:
        return self._cluster.name

    @property
    def slurm_conf(self) -> str:
        """The path of a configuration that makes Slurm's commands ask this cluster."""
        return self._configuration.path

    @property
    def environment(self) -> dict[str, str]:
        """This process's environment, with SLURM_CONF set."""
        return environment_with(self.slurm_conf)

    @property
    def jobs(self) -> Jobs:
        return self._cluster.jobs

    @property
    def nodes(self) -> Mapping[str, Node]:
        return self._cluster.nodes

    def add_nodes(
        self,
        names: str,
        *,
        cpus: int = 1,
        memory_mib: int | None = None,
        gpus: int = 0,
        gpu_type: str | None = None,
        features: str | Iterable[str] = (),
        partition: str | None = None,
    ) -> list[Node]:
        """Such as `n[1-4]`. They join the default partition, or the one named, which may be new.

        Unless stated, each CPU comes with 4 GiB of memory.
        """
        memory = 4096 * cpus if memory_mib is None else memory_mib
        check_numbers(memory_mib=memory, gpus=gpus)
        if not 0 < cpus < NO_VAL16:
            raise ValueError(f"cpus is from 1 to {NO_VAL16 - 1}, not {cpus}")
        hosts = expand_hostlist(names)
        tags = features.split(",") if isinstance(features, str) else list(features)
        _check_names(*hosts, *tags, *filter(None, (gpu_type, partition)))
        cluster = self._cluster
        with self._lock:
            if len({*hosts, *cluster.nodes}) < len(hosts) + len(cluster.nodes):
                raise ValueError(f"{names} names a node twice, or one that exists already")
            values: dict[str, Any] = dict.fromkeys(("cpus", "cpus_efctv", "cores"), cpus)
            values |= dict.fromkeys(("boot_time", "last_busy", "slurmd_start_time"), cluster.now)
            values |= dict.fromkeys(("features", "features_act"), ",".join(tags) or None)
            values |= {"real_memory": memory}
            values["gres"] = ":".join(filter(None, ("gpu", gpu_type, str(gpus)))) if gpus else None
            common = values_of(node_info(values))
            for name in hosts:
                common.update(dict.fromkeys(NODE_NAMES, name))
                cluster.nodes[name] = Node(cluster, NodeInfo(**common))
            if partition and partition not in cluster.partitions:
                self.add_partition(partition)
            added = cluster.nodes_named(hosts)
            if home := cluster.partitions[partition] if partition else cluster.default_partition:
                home.nodes += added
            self._configuration.add_fake_nodes(hosts)
            size = tres_of(list(cluster.nodes.values())) | {"node": 0}
            cluster.accounting.cluster_resized(compress_hostlist(cluster.nodes), size, cluster.now)
            cluster.review_all()
        return added

    def add_partition(
        self,
        name: str,
        nodes: str | None = None,
        *,
        time_limit: int | None = None,
        default: bool = False,
    ) -> None:
        """`time_limit` is in minutes. One that exists is changed, and may keep its nodes."""
        _check_names(name)
        check_numbers(time_limit=time_limit or 0)
        cluster = self._cluster
        with self._lock:
            members = None if nodes is None else cluster.nodes_named(expand_hostlist(nodes))
            partition = cluster.partitions.setdefault(name, Partition(cluster, {"name": name}))
            if members is not None:
                partition.nodes = sorted(set(members), key=lambda node: node.index)
            partition.info.max_time = time_limit or INFINITE
            for each in cluster.partitions.values() if default else ():
                each.info.flags &= ~DEFAULT_PARTITION
            partition.info.flags |= DEFAULT_PARTITION if default else 0
            cluster.review_all()

    def add_reservation(
        self, name: str, nodes: str, *, users: str = "root", starts_in: int = 0, minutes: int = 60
    ) -> None:
        """Add a reservation, which is listed and which jobs may name.

        It does not keep any job off its nodes.
        """
        _check_names(name, *users.split(","))
        check_numbers(starts_in=starts_in, minutes=minutes)
        with self._lock:
            held = self._cluster.nodes_named(expand_hostlist(nodes))
            cpus, start = sum(node.info.cpus for node in held), self._cluster.now + starts_in
            values = {
                "name": name, "users": users, "start_time": start, "end_time": start + 60 * minutes,
                "node_list": compress_hostlist(nodes), "node_cnt": len(held), "core_cnt": cpus,
                "tres_str": f"cpu={cpus}", "flags": _SPECIFIC_NODES,
            }  # fmt: skip
            self._cluster.reservations[name] = record_of(ReserveInfo, NEWEST, values)

    def add_job(self, job_id: int | str | None = None, **words: Any) -> int:
        """Describe a job in the words of `FakeDbd.add_job`, with no sbatch, and get its raw id."""
        with self._lock:
            return Description(**words).add_to(self._cluster, job_id).id

    def start_slurmd(
        self,
        names: str = "n1",
        *,
        config: Mapping[str, object] | None = None,
        spank: Plugin | Iterable[Plugin] = (),
    ) -> Slurmd:
        """Run the installed slurmd for each of these nodes, and return the first.

        A node that doesn't exist is added, with 4 CPUs. `config` adds settings to slurm.conf, and
        each of `spank` is the path of a compiled plugin, which its arguments may follow.
        """
        if not (hosts := expand_hostlist(names)):
            raise ValueError("name at least one node")
        with self._lock:
            if not self._listeners:
                raise ValueError("the fake is not started: use `with`, or call start()")
            self._pool = self._pool or self._new_pool()
            self._pool.start(hosts, config or {}, spank, lambda name: self.add_nodes(name, cpus=4))
            return self.slurmds[hosts[0]]

    def _new_pool(self) -> Pool:
        from slurmpack.ctld.slurmd.agent import Agent
        from slurmpack.ctld.slurmd.answers import Answers
        from slurmpack.ctld.slurmd.pool import Pool

        agent = Agent(self._cluster, self._sender, self._report)
        self._handlers |= Answers(agent, self._handlers).handlers()
        return Pool(agent, self._configuration, self.auth)

    @property
    def slurmds(self) -> Mapping[str, Slurmd]:
        return self._pool.slurmds if self._pool else {}

    def advance(self, seconds: int) -> None:
        """Make all that has happened older. Jobs reach their time limits and begin times."""
        if not 0 <= seconds < self._cluster.boot_time:
            raise ValueError(f"time can't be advanced by {seconds} seconds")
        self._cluster.advance(int(seconds))

    def inject(self, on: str | None = None, **fault: Any) -> None:
        """As `FakeDbd.inject`. A type that starts with DBD_ is slurmdbd's."""
        if on and on.startswith(("DBD_", "REQUEST_PERSIST_INIT")):
            self._dbd.inject(on, **fault)
        else:
            super().inject(on, **fault)

    def _converse(self, client: Client) -> None:
        reader, uid = RpcReader(), peer_uid(client.socket)
        rpc = client.receive(reader, is_due=True)
        while rpc:
            with client.turn():
                reply, fault = self._answer(rpc, uid)
            if reply and not client.send(self._framed(reply, rpc), fault):
                return
            if not reply and rpc.payload.type not in self._handlers:
                return
            rpc = client.receive(reader)

    def _framed(self, reply: object, request: Rpc) -> bytes:
        if isinstance(reply, Rpc):
            alone = self._sender.reply(reply.release, reply.number, reply.raw)
            reply.credential = parse(alone, LENGTH_BYTES).credential
            return reply.frame()
        payload = reply if isinstance(reply, Payload) else payload_of(reply, request.release)
        return self._sender.reply(*payload)

    def _answer(self, rpc: Rpc, uid: int | None) -> tuple[object, Fault]:
        name, request = rpc.payload.type, Request(None, uid or 0, rpc)
        if name not in self._handlers and is_from_a_daemon(name):
            # Any answer, even a refusal, could make a real slurmd drop a job or its result.
            self._report(SlurmpackError(f"did not answer {name}, which a daemon sends"))
            return None, Fault()
        # Up to 23.02 slurmd hangs up as it sends this, and a closed socket has no owner.
        may_have_left = uid is None and name == "MESSAGE_EPILOG_COMPLETE"
        if not may_have_left and (objection := why_refused(uid)):
            self._report(SlurmpackError(f"refused a client: {objection}"))
            return request.return_code("ESLURM_ACCESS_DENIED"), Fault()
        request, fault = request._replace(body=rpc.payload.decode()), self._next_fault(name)
        self._statistics.count(request)
        try:
            if (code := fault.code_in(rpc.release)) is not None:
                return ResponseSlurmRc(return_code=code & INFINITE), fault
            return self._handle(name, request), fault
        finally:
            if request.body is not None:
                self._report(request.body)

    def _handle(self, name: str, request: Request) -> object:
        self._cluster.follow_clock()
        self._cluster.acting_uid = request.uid
        try:
            if name not in self._handlers or request.body is None:
                raise Unsupported
            return self._handlers[name](request)
        except Refused as refusal:
            if refusal.detail and name == "REQUEST_SUBMIT_BATCH_JOB":
                code = request.code(refusal.error)
                return ResponseSlurmRcMsg(return_code=code, err_msg=refusal.detail)
            return request.return_code(refusal.error)
        except Unsupported as part:
            self._report(self._unsupported(name, str(part)))
            return request.return_code("ESLURM_NOT_SUPPORTED")
        finally:
            self._cluster.acting_uid = os.geteuid()

    def _unsupported(self, name: str, part: str) -> SlurmpackError:
        what = f"{name} with {part}" if part else name
        return SlurmpackError(f"{what} is not supported; it is likely from {likely_command(name)}")


def _check_names(*names: str) -> None:
    for name in names:
        if not _NAME.fullmatch(name):
            raise ValueError(f"{name!r} is not a name of letters, digits, '.', '-' and '_'")
