"""Extracts from queues, archives and state files."""

from __future__ import annotations

import copy
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from slurmpack.errors import SlurmpackError
from slurmpack.extract.bodies import Anonymizer
from slurmpack.extract.destination import Destination
from slurmpack.extract.file_names import FileNames
from slurmpack.extract.other_jobs import OtherJobs
from slurmpack.output.containers import write_container, write_empty_container
from slurmpack.protocol import archive, queue, state
from slurmpack.sources.filters import Filters
from slurmpack.sources.recognition import Kind
from slurmpack.sources.record import Event, Options, Problem, Record
from slurmpack.sources.state.identity import identify
from slurmpack.sources.stream import Input
from slurmpack.wire.meanings import M
from slurmpack.wire.releases import as_release

_LONGEST_HEADER = 2048
_ALWAYS_NEEDED = "last_tres"
"""The state file that names the TRES of every job, and says nothing about any one job."""


class StoredFiles:
    def __init__(
        self,
        destination: Destination,
        names: FileNames,
        filters: Filters,
        other_jobs: OtherJobs,
        anonymizer: Anonymizer | None,
        report: Callable[[Problem], None],
    ) -> None:
        self._destination, self._names, self._filters = destination, names, filters
        self._other_jobs, self._anonymizer, self._report = other_jobs, anonymizer, report
        self._first_seen: Record | None = None
        self.written = 0
        self.secret_files = 0
        """How many scripts and environments were copied as they are."""

    def extract(self, kind: Kind, source: Input, events: Iterable[Event], options: Options) -> None:
        """`events` must not have been started."""
        self._first_seen = _header_in(kind, source, options)
        kept = self._kept(events)
        first = next(kept, None)
        if not first and (self._destination.is_folder and self._filters.leaves_out):
            return
        if not (sample := first or self._first_seen):
            return
        if not first:
            sample.file = self._header_of(sample)
        name = self._destination.add(self._names.of_stored(source.name, sample))
        with self._destination.opened(name) as output:
            if not first:
                write_empty_container(sample, output)
            elif first.type == state.CLUSTER_FILE:
                output.write(first.raw)
                list(kept)
            else:
                write_container(chain([first], kept), output)

    def _kept(self, events: Iterable[Event]) -> Iterator[Record]:
        filters, anonymizer = self._filters, self._anonymizer
        for record in events:
            if not isinstance(record, Record):
                self._report(record)
                continue
            self._first_seen = self._first_seen or record
            if record.type == state.CLUSTER_FILE:
                record.raw = self._cluster_file(record.raw)
            elif not (
                filters.accepts_type(record.type)
                if record.type == _ALWAYS_NEEDED
                else filters.accepts(record) and self._other_jobs.trim(record)
            ) or (anonymizer and not anonymizer.rewrite(record)):
                continue
            else:
                self.written += 1
                self.secret_files += not anonymizer and record.type in state.BATCH_FILES
            if anonymizer and (record.channel == "archive" or record.type == "node_state"):
                record.file = self._header_of(record)
            yield record

    def _header_of(self, record: Record) -> dict[str, Any]:
        file = dict(record.file or {})
        if self._anonymizer and file.get("cluster"):
            file["cluster"] = self._anonymizer.texts.by_meaning[M.cluster](file["cluster"])
        if self._anonymizer and file.get("settings"):
            # All of a file's rows share the one object, which must be cleaned only once.
            file["settings"] = copy.deepcopy(file["settings"])
            self._anonymizer.clean(file["settings"])
        return file

    def _cluster_file(self, data: bytes) -> bytes:
        if not self._anonymizer:
            return data
        name = self._anonymizer.texts.by_meaning[M.cluster](state.cluster_name_in(data) or "")
        cluster_id = data.partition(b"|")[2].strip()
        return name.encode() + (b"|" + cluster_id) * (cluster_id.isdigit() and len(cluster_id) < 6)


def _header_in(kind: Kind, source: Input, options: Options) -> Record | None:
    """A record with no body that stands for the file's header, in case it has no other."""
    head = source.peek(_LONGEST_HEADER)
    header: archive.Header | state.Header
    with suppress(SlurmpackError):
        if kind == "archive":
            header = archive.parse_header(io.BytesIO(head).read)
            return _stand_in(header.table, "archive", header.release, header.file)
        if kind == "state" and (found := identify(source, options)):
            if state.has_one_row(found.type):
                return None
            header = state.parse_header(found.type, source.peek)
            return _stand_in(found.type, "state", header.release, header.file)
        for order in (sys.byteorder, *queue.MAGIC):
            if version := queue.version_in(queue.payload_at(head, 0, order) or b""):
                return _stand_in("", "dbd", as_release(version), {"byte_order": order})
    return None


def _stand_in(type_: str, channel: Any, release: Any, file: dict[str, Any]) -> Record:
    return Record(
        type=type_, channel=channel, release=release, source="", offset=0, body=None, raw=b"",
        file=file,
    )  # fmt: skip
