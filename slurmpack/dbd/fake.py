"""A slurmdbd that answers from files and from memory, on a loopback port."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from slurmpack.dbd import described
from slurmpack.dbd.associations import Values
from slurmpack.dbd.controllers import Controllers
from slurmpack.dbd.database import Database
from slurmpack.dbd.errors import DbdError
from slurmpack.dbd.records import record_of
from slurmpack.dbd.server import Server
from slurmpack.dbd.service import Service
from slurmpack.errors import DecodeError, SlurmpackError
from slurmpack.messages.catalog import find
from slurmpack.names.files import is_listing, read_names
from slurmpack.rpcs import Auth
from slurmpack.serving import LOOPBACK
from slurmpack.slurm_conf import client_settings, conf_text, environment_with, usable_auth
from slurmpack.sources.reading import Problems
from slurmpack.sources.record import Options, Record
from slurmpack.sources.unwrap.files import Source, as_sources
from slurmpack.wire.releases import ReleaseLike, as_release

if TYPE_CHECKING:
    from typing_extensions import Self

    from slurmpack.dbd.journal import Journal

DEFAULT_TIMEOUT = 10.0
_TRES_NAMES = ".tres"
"""Ends the name of the listing that slurmpack 0.1 kept beside the file of `--queue`."""
PathLike = str | os.PathLike[str]


class _Folder:
    """A temporary folder. Unlike TemporaryDirectory, it may be left to the garbage collector."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="slurmpack-dbd-")
        self.remove = weakref.finalize(self, _remove_own, self.path, os.getpid())


def _remove_own(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child that exits must leave it.
        shutil.rmtree(folder, ignore_errors=True)


class FakeDbd(Server):
    """Answers Slurm's commands as slurmdbd would, and records what it gets. `with` starts it.

    `inputs` are anything that `read` takes, or records, or messages. `release` is for input that
    doesn't say. `test_cluster` accepts a slurmctld, and `queue` is a new file that keeps what that
    sends. By default one is accepted only on a free port, which no real cluster is set up to use.
    """

    def __init__(
        self,
        inputs: Source | Iterable[Source | object] = (),
        *,
        names: PathLike | Iterable[PathLike] = (),
        release: ReleaseLike | None = None,
        cluster: str | None = None,
        port: int = 0,
        auth: Auth | None = None,
        show_secrets: bool = False,
        test_cluster: bool | None = None,
        queue: PathLike | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        on_event: Callable[[Any], object] | None = None,
        on_damage: Callable[[DecodeError], object] | None = None,
    ) -> None:
        if auth not in ("munge", "none", None):
            raise ValueError(f"auth is 'munge' or 'none', not {auth!r}")
        super().__init__(timeout, on_event)
        test_cluster = not port if test_cluster is None else test_cluster
        self.port, self._auth, self._queue = port, auth, queue if test_cluster else None
        self._may_meet_real_controller = bool(port) and not test_cluster
        self._release = None if release is None else as_release(release)
        self._journal: Journal | None = None
        self._folder: _Folder | None = None
        self._descriptions: dict[int, dict[int | None, int]] = {}
        """For each described job and each start that was stated, its place among the additions."""
        given = _listed(inputs)
        sources = as_sources(each for each in given if not _is_message(each))
        listings = [each for each in sources if _is_path(each) and is_listing(os.fspath(each))]
        beside = (os.fspath(each) + _TRES_NAMES for each in sources if _is_path(each))
        own_names = filter(is_listing, beside)
        self._name_files = [os.fspath(path) for path in (*_listed(names), *listings, *own_names)]
        self._paths = [each for each in sources if each not in listings]
        problems = self._problems(on_damage)
        supplied = read_names(self._name_files, problems.report)
        self._database = database = Database(supplied, cluster, show_secrets, problems.report)
        database.directory.has_test_defaults = not self._paths or (test_cluster and bool(port))
        controllers = Controllers(database, self._keep) if test_cluster else None
        self._service = Service(database, controllers)
        for path in self._name_files:
            if os.path.isdir(path) or (os.path.isfile(path) and not is_listing(path)):
                self._database.read_saved_lists(path)
        database.read(self._paths, Options(self._release))
        problems.raise_any()
        messages = [each for each in given if _is_message(each)]
        records = [m if isinstance(m, Record) else record_of(m, self._release) for m in messages]
        database.add(records, is_lasting=True)

    def _problems(self, on_damage: Callable[[DecodeError], object] | None) -> Problems:
        return Problems(on_damage)

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._folder:
            self._folder.remove()
        self._folder = None

    def start(self) -> Self:
        """After `close`, it serves the same jobs on the same port, as after an outage.

        Meanwhile `slurm_conf` stays: without it, a command would look for a real cluster in DNS.
        """
        if self._listeners:
            return self
        bound = self._bind_loopback(self.port)
        try:
            port, self._auth = bound.getsockname()[1], self._auth or usable_auth()
            configuration = _slurm_conf(self.cluster, port, self._auth)
            if self._queue and not self._journal:
                from slurmpack.dbd.journal import Journal

                self._journal = Journal(self._queue)
        except SlurmpackError:
            bound.close()
            raise
        self.port, self._folder = port, self._folder or _Folder()
        Path(self.slurm_conf).write_text(configuration, errors="surrogateescape")
        self._listen(bound, self._converse)
        return self

    @property
    def cluster(self) -> str:
        """The one that `slurm_conf` names."""
        return self._database.directory.cluster_of(None)

    @property
    def _other_clusters(self) -> list[str]:
        return [name for name in self._database.directory.cluster_names() if name != self.cluster]

    @property
    def slurm_conf(self) -> str:
        """The path of a configuration that makes Slurm's commands ask this server."""
        if not self._folder:
            raise DbdError("the server is not running: use `with`, or call start()")
        return os.path.join(self._folder.path, "slurm.conf")

    @property
    def environment(self) -> dict[str, str]:
        """This process's environment, with SLURM_CONF set."""
        return environment_with(self.slurm_conf)

    def add(self, *messages: object, release: ReleaseLike | None = None) -> None:
        """Take records, or messages such as `testing.build` makes, as if they were in an input."""
        release = self._release if release is None else as_release(release)
        records = [m if isinstance(m, Record) else record_of(m, release) for m in messages]
        with self._lock:
            self._database.add(records)

    def add_job(
        self,
        job_id: int | str | None = None,
        *,
        name: str = "job",
        user: str | None = None,
        account: str = "root",
        partition: str = "batch",
        qos: str = "normal",
        state: str | None = None,
        exit_code: int = 0,
        signal: int = 0,
        start: float | None = None,
        elapsed: int = 60,
        wait: int = 0,
        time_limit: int = 60,
        nodes: str | int = "node1",
        cpus: int = 1,
        memory_mib: int = 1024,
        gpus: int = 0,
        steps: Sequence[described.StepWords] = (),
    ) -> int:
        """Describe a job, and get its raw id. By default it is this user's, and has just ended.

        Describing a job again replaces it, unless another `start` makes that a further run.
        `time_limit` is in minutes, and the other times are in seconds. A step is a dict with any
        of name, cpu_seconds, max_rss (bytes), tasks, exit_code, signal and state.
        """
        stated = None if start is None else int(start)
        begun = int(time.time() - elapsed) if stated is None else stated
        if isinstance(nodes, int):
            described.check_numbers(nodes=nodes, cpus=cpus)
            cpus = max(cpus, nodes)
            nodes = f"node[1-{nodes}]" if nodes > 1 else "node1"
        described.check_numbers(start=begun, elapsed=elapsed, wait=wait, cpus=cpus, gpus=gpus)
        described.check_numbers(time_limit=time_limit, memory_mib=memory_mib)
        job: Values = {"name": name, "account": account, "partition": partition, "nodes": nodes}
        job |= {"job_state": described.state_for(state, exit_code, signal), "req_cpus": cpus}
        job |= {"exit_code": described.wait_status(exit_code, signal), "req_mem": memory_mib}
        job |= {"submit_time": begun - wait, "eligible_time": begun - wait, "timelimit": time_limit}
        job |= {"start_time": begun, "end_time": begun + elapsed}
        with self._lock:
            job |= self._ids.of_job(job_id) | self._ids.of_owner(user, account, qos)
            held = described.resources(self._ids, cpus, memory_mib, nodes, gpus)
            job |= {"db_index": self.new_db_index(), "tres_req_str": held, "tres_alloc_str": held}
            records = [record_of(m, described.RELEASE) for m in described.job_messages(job, steps)]
            runs = self._descriptions.setdefault(job["job_id"], {})
            same = next(reversed(runs), None) if stated is None else stated
            replaced = runs.pop(same if same in runs else None, None)
            runs[stated] = self._database.add(records, in_place_of=replaced)
        return int(job["job_id"])

    @cached_property
    def _ids(self) -> described.Ids:
        return described.Ids(self._database)

    def ids_for(self, user: str | None, account: str, qos: str) -> dict[str, int]:
        """The uid, gid, assoc_id and qos_id for these names. Those that are new get some."""
        with self._lock:
            return self._ids.of_owner(user, account, qos)

    def tres_id(self, name: str) -> int:
        with self._lock:
            return self._ids.of_tres(name)

    def tres_names(self) -> dict[int, str]:
        with self._lock:
            return self._database.directory.tres_names()

    def new_db_index(self) -> int:
        with self._lock:
            return self._database.new_db_index()

    def associations(self) -> list[Values]:
        """The associations of `cluster`, each account before its members."""
        with self._lock:
            return self._database.directory.tree(self.cluster).in_order

    def forget_added(self) -> None:
        """The inputs stay, and so do the ids that were given to names."""
        with self._lock:
            self._descriptions.clear()
            self._database.forget_added()

    def install_sacct(self, folder: PathLike) -> None:
        """Write a `sacct` there that shows the same jobs, now and later, with no Slurm installed.

        It is `slurmpack sacct`, and asks no server: `requests` and `inject` don't apply to it.
        """
        from slurmpack.dbd import stand_in

        if not all(map(_is_path, self._paths)):
            raise DbdError("another process can't read an open file: give the input as a path")
        arguments = [os.path.abspath(path) for path in self._paths if _is_path(path)]
        arguments += (f"--names={os.path.abspath(path)}" for path in self._name_files)
        arguments += [f"--release={self._release}"] if self._release else []
        with self._lock:
            stand_in.install_sacct(Path(folder).absolute(), self._database, arguments)

    def _keep(self, records: list[Record]) -> None:
        if self._journal:
            self._journal.append(records)


def _slurm_conf(cluster: str, port: int, auth: Auth) -> str:
    settings = client_settings(cluster, port, auth) | {
        "AccountingStorageType": "accounting_storage/slurmdbd",
        "AccountingStorageHost": LOOPBACK,
        "AccountingStoragePort": port,
    }
    try:
        return conf_text(settings)
    except ValueError as error:  # The cluster's name comes from the input.
        raise DbdError(str(error)) from None


def _listed(given: Any) -> list[Any]:
    is_one = isinstance(given, str | bytes | os.PathLike) or hasattr(given, "read")
    return [given] if is_one or _is_message(given) else list(given)


def _is_path(given: object) -> TypeGuard[PathLike]:
    return isinstance(given, str | os.PathLike)


def _is_message(given: object) -> bool:
    return isinstance(given, Record) or find(type(given)) is not None
