"""The files that slurmctld keeps beside its queue, in StateSaveLocation.

In a folder or a tarball, such a file is read only if `Options.state_files` asks for it. A program
that reads a state folder expects the queue's records, and may be writing them back as a queue.
"""

from __future__ import annotations

from collections.abc import Iterator

from slurmpack.protocol.state import CLUSTER_FILE
from slurmpack.sources.record import Event, Options, Record
from slurmpack.sources.state.identity import identify
from slurmpack.sources.stream import Input
from slurmpack.wire.releases import RELEASES

_LONGEST_CLUSTER_FILE = 4096


class Reader:
    def __init__(self, options: Options) -> None:
        self._options = options

    def read(self, source: Input) -> Iterator[Event]:
        from slurmpack.sources.state.rows import StateFile

        found = identify(source, self._options)
        assert found
        if found.type == CLUSTER_FILE:
            return iter([_cluster_record(source)])
        return iter(StateFile(source, found.type, self._options.release))

    def finish(self) -> Iterator[Event]:
        return iter(())


def _cluster_record(source: Input) -> Record:
    """Only for learning names, and never shown: the file is plain text, and states no release."""
    return Record(
        type=CLUSTER_FILE,
        channel="state",
        release=RELEASES[-1],
        source=source.name,
        offset=0,
        body=None,
        raw=source.read(_LONGEST_CLUSTER_FILE),
    )
