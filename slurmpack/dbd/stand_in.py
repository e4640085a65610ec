"""A `sacct` for machines with no Slurm: `slurmpack sacct`, on a copy of the server's jobs."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from slurmpack.dbd.database import Database
from slurmpack.dbd.directory import Directory
from slurmpack.dbd.journal import Journal
from slurmpack.output.writing import write
from slurmpack.protocol.payloads import Payload, number_for
from slurmpack.sources.record import Record
from slurmpack.wire.releases import RELEASES, Release


def tres_listing(directory: Directory) -> Iterator[str]:
    """As `--names` takes it."""
    yield "ID|Type|Name"
    yield from (f"{t['id']}|{t['type']}|{t['name'] or ''}" for t in directory.tres().values())


class SacctStandIn:
    def __init__(self, folder: Path, database: Database, arguments: Sequence[str]) -> None:
        """`arguments` name the server's own inputs."""
        self._database, self._written = database, 0
        self._added, self._names = folder / "added", folder / "names.txt"
        self._added.mkdir(parents=True)
        self._queues: dict[Release, Journal] = {}
        write(self._added / "empty.queue", [], RELEASES[-1])
        inputs = [str(self._added), "--names", str(self._names), *arguments]
        command = shlex.join([sys.executable, "-m", "slurmpack", "sacct", *inputs])
        (folder / "sacct").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / "sacct").chmod(0o755)
        self.update()

    def update(self) -> None:
        for record in self._database.added[self._written :]:
            self._write(record)
            self._written += 1
        # Renamed into place, since a command may be reading it.
        fresh = self._names.with_suffix(".new")
        fresh.write_text("\n".join(self._listings()) + "\n", errors="surrogateescape")
        os.replace(fresh, self._names)

    def _write(self, record: Record) -> None:
        release = record.release
        if record.channel == "dbd":
            if release not in self._queues:
                self._queues[release] = Journal(self._added / f"{release}.queue", is_durable=False)
            self._queues[release].append(
                Payload(release, number_for(record.type, release), record.raw)
            )
        elif record.channel == "archive":
            cluster = self._database.directory.cluster_of((record.file or {}).get("cluster"))
            write(self._added / f"{self._written}.archive", [record.body], release, cluster=cluster)

    def _listings(self) -> Iterator[str]:
        directory = self._database.directory
        yield from (f"{name}:x:{uid}:{uid}:::" for uid, name in directory.names.uids.items())
        yield from tres_listing(directory)
        yield "ID|Name"
        yield from (f"{qos['id']}|{qos['name']}" for qos in directory.qos())
        yield "Cluster|ID|Account|User"
        for each in directory.tree(directory.cluster_of(None)).in_order:
            yield f"{each['cluster']}|{each['id']}|{each['acct']}|{each['user'] or ''}"
