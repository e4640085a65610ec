"""A slurmdbd that answers from files and from memory, on a loopback port."""

from __future__ import annotations

import os
import shutil
import socket
import tempfile
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeGuard

from slurmpack.dbd import described
from slurmpack.dbd.configuration import LOOPBACK, Auth, slurm_conf, usable_auth
from slurmpack.dbd.database import Database
from slurmpack.dbd.errors import DbdError
from slurmpack.dbd.journal import Journal
from slurmpack.dbd.server import Server
from slurmpack.dbd.service import Service, error_number
from slurmpack.dbd.stand_in import SacctStandIn, tres_listing
from slurmpack.errors import DecodeError, EncodeError, OutputError, SlurmpackError
from slurmpack.messages.catalog import codec_for, find, is_name, unknown_name
from slurmpack.names.files import is_listing, read_names
from slurmpack.output.atomic import atomic_file
from slurmpack.protocol.payloads import Payload
from slurmpack.serving import Fault, Listener, reason_of
from slurmpack.sources.reading import Problems
from slurmpack.sources.record import Options, Record
from slurmpack.sources.unwrap.files import Source, as_sources
from slurmpack.wire.releases import RELEASES, Release, ReleaseLike, as_release

DEFAULT_TIMEOUT = 10.0
_TRES_NAMES = ".tres"
"""Ends the name of the listing that is kept beside a queue."""
PathLike = str | os.PathLike[str]


class _Folder:
    """A temporary one. Unlike TemporaryDirectory, it may be left to the garbage collector."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="slurmpack-dbd-")
        self.remove = weakref.finalize(self, _remove_own, self.path, os.getpid())


def _remove_own(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child that exits must leave it.
        shutil.rmtree(folder, ignore_errors=True)


class FakeDbd:
    """Answers Slurm's commands as slurmdbd would, and records what it gets. `with` starts it.

    `inputs` are anything that `read` takes, or records, or messages. `release` is for input that
    doesn't say. `queue` is a new file that keeps what a slurmctld sends.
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
        queue: PathLike | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        on_event: Callable[[Any], object] | None = None,
        on_damage: Callable[[DecodeError], object] | None = None,
    ) -> None:
        if auth not in ("munge", "none", None):
            raise ValueError(f"auth is 'munge' or 'none', not {auth!r}")
        self.port = port
        self.requests: list[Any] = []
        """Every request's body, handshakes included. A batch gives its messages."""
        self.errors: list[SlurmpackError] = []
        """Why each client was refused or dropped."""
        self._auth, self._queue, self._on_event = auth, queue, on_event
        self._release = None if release is None else as_release(release)
        self._listener: Listener | None = None
        self._journal: Journal | None = None
        self._folder: _Folder | None = None
        self._is_queue_failing = False
        given = _listed(inputs)
        sources = as_sources(each for each in given if not _is_message(each))
        listings = [each for each in sources if _is_path(each) and is_listing(os.fspath(each))]
        beside = (os.fspath(each) + _TRES_NAMES for each in sources if _is_path(each))
        own_names = filter(is_listing, beside)
        self._name_files = [os.fspath(path) for path in (*_listed(names), *listings, *own_names)]
        self._paths = [each for each in sources if each not in listings]
        problems = self._problems(on_damage)
        supplied = read_names(self._name_files, problems.report)
        self._database = Database(supplied, cluster, show_secrets, problems.report)
        self._server = Server(Service(self._database, self._store), timeout, self._report)
        for path in self._name_files:
            if os.path.isdir(path) or (os.path.isfile(path) and not is_listing(path)):
                self._database.read_saved_lists(path)
        self._database.read(self._paths, Options(self._release), problems.report)
        problems.raise_any()
        self.add(*filter(_is_message, given))

    def _problems(self, on_damage: Callable[[DecodeError], object] | None) -> Problems:
        return Problems(on_damage)

    def __enter__(self) -> FakeDbd:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._folder:
            self._folder.remove()
        self._folder = None

    def start(self) -> FakeDbd:
        if self._listener:
            return self
        try:
            bound = socket.create_server((LOOPBACK, self.port))
        except (OSError, OverflowError) as error:
            reason = reason_of(error) if isinstance(error, OSError) else error
            raise DbdError(f"can't listen on port {self.port}: {reason}") from error
        try:
            self._journal = self._journal or (_new_journal(self._queue) if self._queue else None)
        except SlurmpackError:
            bound.close()
            raise
        self.port, self._auth = bound.getsockname()[1], self._auth or usable_auth()
        if not self._other_clusters:  # So that a controller's messages join those of its queue.
            self._database.jobs.names.default_cluster = self.cluster
        self._folder = self._folder or _Folder()
        Path(self.slurm_conf).write_text(
            slurm_conf(self.cluster, self.port, self._auth), errors="surrogateescape"
        )
        self._listener = Listener(bound, self._server.serve)
        return self

    def close(self) -> None:
        """Drop every client, as in an outage. `start` serves the same jobs on the same port.

        `slurm_conf` stays: without it, a command would look for a real cluster in DNS.
        """
        listener, self._listener = self._listener, None
        if listener:
            listener.close()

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
        """This process's, with SLURM_CONF set."""
        # Either of these would send a command elsewhere.
        kept = {k: v for k, v in os.environ.items() if k not in ("SLURM_CLUSTERS", "SLURM_JWT")}
        return kept | {"SLURM_CONF": self.slurm_conf}

    def add(self, *messages: object, release: ReleaseLike | None = None) -> None:
        """Take records, or messages such as `testing.build` makes, as if they were in an input."""
        release = self._release if release is None else as_release(release)
        with self._server.lock:
            for each in messages:
                record = each if isinstance(each, Record) else _record_of(each, release)
                self._database.add(record)

    def add_job(
        self,
        job_id: int | None = None,
        *,
        name: str = "job",
        user: str | None = None,
        account: str = "root",
        partition: str = "batch",
        qos: str = "normal",
        state: str | None = None,
        exit_code: int = 0,
        start: float | None = None,
        elapsed: int = 60,
        wait: int = 0,
        time_limit: int = 60,
        nodes: str = "node1",
        cpus: int = 1,
        memory_mib: int = 1024,
        gpus: int = 0,
        steps: Sequence[described.StepWords] = (),
    ) -> int:
        """Describe a job, and get its id. By default it is this user's, and has just ended.

        `time_limit` is in minutes, and the other times are in seconds. A step is a dict with any
        of name, cpu_seconds, max_rss (bytes), tasks, exit_code and state.
        """
        begun = int(time.time() - elapsed if start is None else start)
        with self._server.lock:
            database = self._database
            job_id = database.last_job_id + 1 if job_id is None else job_id
            described.check_numbers(job_id=job_id, exit_code=exit_code, cpus=cpus, gpus=gpus)
            described.check_numbers(start=begun, elapsed=elapsed, wait=wait)
            described.check_numbers(time_limit=time_limit, memory_mib=memory_mib)
            database.last_db_index += 1
            held = described.resources(database, cpus, memory_mib, nodes, gpus)
            job: dict[str, Any] = described.owner(database, user, account, qos)
            job |= {"job_id": job_id, "db_index": database.last_db_index, "name": name}
            job |= {"account": account, "partition": partition, "timelimit": time_limit}
            job |= {"job_state": described.state_for(state, exit_code), "exit_code": exit_code << 8}
            job |= {"submit_time": begun - wait, "eligible_time": begun - wait}
            job |= {"start_time": begun, "end_time": begun + elapsed, "nodes": nodes}
            job |= {"req_cpus": cpus, "req_mem": memory_mib, "tres_req_str": held}
            messages = list(described.job_messages(job | {"tres_alloc_str": held}, steps))
            self.add(*messages, release=described.RELEASE)
        return job_id

    def inject(
        self,
        on: str = "DBD_GET_JOBS_COND",
        *,
        error: str | int | None = None,
        comment: str | None = None,
        delay: float = 0,
        hang: bool = False,
        short_reply: int | None = None,
        close: bool = False,
        times: int | None = 1,
    ) -> None:
        """Script a fault for the next `times` requests of the type `on`, or with None for all.

        `error`, such as "ESLURM_ACCESS_DENIED", refuses the request. The others spoil only the
        reply: `short_reply` sends that many bytes and closes, and `close` sends none.
        """
        if not is_name(on):
            raise unknown_name(on)
        try:
            code = error_number(error, RELEASES[-1]) if isinstance(error, str) else error
        except KeyError:
            raise ValueError(f"Slurm has no error {error!r}") from None
        cut = 0 if close and short_reply is None else short_reply
        comment = comment or (error if isinstance(error, str) else None)
        fault = Fault(
            on=on, code=code, comment=comment, delay=delay, hang=hang, short_reply=cut, times=times
        )
        with self._server.lock:
            self._server.faults.append(fault)

    def install_sacct(self, folder: PathLike) -> None:
        """Write a `sacct` there that shows the same jobs, now and later, with no Slurm installed.

        It is `slurmpack sacct`, and asks no server: `requests` and `inject` don't apply to it.
        """
        if not all(map(_is_path, self._paths)):
            raise DbdError("another process can't read an open file: give the input as a path")
        arguments = [os.path.abspath(path) for path in self._paths if _is_path(path)]
        arguments += (f"--names={os.path.abspath(path)}" for path in self._name_files)
        arguments += [f"--release={self._release}"] if self._release else []
        with self._server.lock:
            stand_in = SacctStandIn(Path(folder).absolute(), self._database, arguments)
            self._database.on_add.append(stand_in.update)

    def _store(self, message: Payload) -> None:
        was_failing, self._is_queue_failing = self._is_queue_failing, False
        try:
            if self._journal and message.type == "DBD_ADD_TRES":
                # The server chose the ids, so the message itself would not tell them.
                with atomic_file(self._journal.path + _TRES_NAMES, None) as file:
                    listing = "\n".join(tres_listing(self._database.directory)) + "\n"
                    file.write(listing.encode(errors="surrogateescape"))
            elif self._journal:
                self._journal.append(message)
        except OutputError as error:
            self._is_queue_failing = True
            if not was_failing:  # slurmctld tries again and again.
                self._report(DbdError(f"refusing the controller's messages: {error}"))
            raise

    def _report(self, event: Any) -> None:
        (self.errors if isinstance(event, SlurmpackError) else self.requests).append(event)
        if self._on_event:
            self._on_event(event)


def _new_journal(path: PathLike) -> Journal:
    if os.path.lexists(names := os.fspath(path) + _TRES_NAMES) and not os.path.lexists(path):
        raise OutputError(f"{names} exists, and belongs to an earlier queue of that name")
    return Journal(path)


def _listed(given: Any) -> list[Any]:
    is_one = isinstance(given, str | bytes | os.PathLike) or hasattr(given, "read")
    return [given] if is_one or _is_message(given) else list(given)


def _is_path(given: object) -> TypeGuard[PathLike]:
    return isinstance(given, str | os.PathLike)


def _is_message(given: object) -> bool:
    return isinstance(given, Record) or find(type(given)) is not None


def _record_of(message: object, release: Release | None) -> Record:
    """With no release given, in the newest that can carry it."""
    if not (found := find(type(message))):
        raise TypeError(f"{type(message).__name__} is neither a message nor a Record")
    errors = []
    for each in [release] if release else reversed(found.releases):
        try:
            raw = codec_for(found.cls, each).encode(message)
        except EncodeError as error:
            errors.append(error)
        else:
            origin: dict[str, Any] = {"type": found.name, "source": "<added>"}
            return Record(
                **origin, channel=found.channel, release=each, offset=0, body=message, raw=raw
            )
    raise errors[0]
