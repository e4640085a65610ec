"""The files that slurmctld keeps beside its queue, in StateSaveLocation.

In a folder or a tarball, such a file is read only if `Options.state_files` asks for it. A program
that reads a state folder expects the queue's records, and may be writing them back as a queue.
"""

from __future__ import annotations

from collections.abc import Iterator

from slurmpack.sources.record import Event, Note, Options, Record
from slurmpack.sources.state.identity import identify
from slurmpack.sources.stream import Input


class Reader:
    def __init__(self, options: Options) -> None:
        self._options = options

    def read(self, source: Input) -> Iterator[Event]:
        from slurmpack.sources.state.rows import StateFile

        found = identify(source, self._options)
        assert found
        file = StateFile(source, found.type, self._options.release)
        is_sound = True
        for event in file:
            is_sound &= isinstance(event, Record | Note)
            yield event
        if self._options.wants_bare_headers and source.named and is_sound and not file.rows:
            assert file.header
            yield Record(
                type=found.type,
                channel="state",
                release=file.header.release,
                source=source.name,
                offset=0,
                body=None,
                raw=b"",
                file=file.header.file,
            )

    def finish(self) -> Iterator[Event]:
        return iter(())
