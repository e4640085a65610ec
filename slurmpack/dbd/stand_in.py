"""A `sacct` for machines with no Slurm: `slurmpack sacct`, on a copy of the server's jobs."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from slurmpack.dbd.database import Database
from slurmpack.dbd.directory import Directory
from slurmpack.output.jsonl import json_line
from slurmpack.sources.record import Record


def install_sacct(folder: Path, database: Database, arguments: Sequence[str]) -> None:
    """`arguments` name the server's own inputs."""
    added, names = folder / "added", folder / "names.txt"
    added.mkdir(parents=True)
    (added / "empty.queue").touch()  # sacct refuses a folder with nothing to read.
    names.write_text("\n".join(_listings(database.directory)) + "\n", errors="surrogateescape")

    def copy(number: int, records: list[Record]) -> None:
        # Renamed into place, since a command may be reading the folder.
        fresh = folder / "added.new"
        fresh.write_bytes(b"".join(json_line(record, show_secrets=True) for record in records))
        os.replace(fresh, added / f"{number:09}.jsonl")

    for number, records in enumerate(database.added):
        copy(number, records)
    database.on_add.append(copy)
    inputs = [str(added), "--names", str(names), *arguments]
    command = shlex.join([sys.executable, "-m", "slurmpack", "sacct", *inputs])
    (folder / "sacct").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / "sacct").chmod(0o755)


def _listings(directory: Directory) -> Iterator[str]:
    """What the server implies for its inputs: their cluster, and names for ids that have none."""
    yield "ID|Name"
    yield from (f"{qos['id']}|{qos['name']}" for qos in directory.qos())
    yield "Cluster|ID|Account|User"
    for each in directory.tree(directory.cluster_of(None)).in_order:
        if each["user"] or each["id"] == 1:
            yield f"{each['cluster']}|{each['id']}|{each['acct']}|{each['user'] or ''}"
