"""Gives each input to the code for its kind, and sees to it that the output is whole."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from slurmpack.errors import DecodeError, OutputError, SlurmpackError, UnreadableInputError
from slurmpack.extract import omissions
from slurmpack.extract.bodies import Anonymizer
from slurmpack.extract.capture.rewriter import CaptureRewriter
from slurmpack.extract.destination import Destination
from slurmpack.extract.file_names import FileNames
from slurmpack.extract.mapping import remembered_in
from slurmpack.extract.other_jobs import OtherJobs
from slurmpack.extract.pseudonyms import Pseudonyms
from slurmpack.extract.stored import StoredFiles
from slurmpack.garbage import rare_garbage_collection
from slurmpack.protocol import state
from slurmpack.sources.capture.rotation import oldest_first
from slurmpack.sources.filters import Filters
from slurmpack.sources.reading import Readers
from slurmpack.sources.recognition import Recognised, recognised_inputs
from slurmpack.sources.record import Note, Options, Problem
from slurmpack.sources.unwrap.files import is_inside
from slurmpack.terminal import counted

_STORED_KINDS = ("queue", "archive", "state")


@dataclass(frozen=True, kw_only=True)
class Request:
    paths: list[str]
    output: str
    options: Options
    filters: Filters
    anonymize: bool = False
    annotate: bool = False
    mapping: str | None = None
    force: bool = False


def extract(request: Request, report: Callable[[Problem], None]) -> None:
    """Damage is reported and left out. If an input can't be read at all, nothing is written."""
    with ExitStack() as whole_output, ExitStack() as whole_mapping, rare_garbage_collection():
        pseudonyms = None
        if request.mapping:
            _refuse_exposing(request.mapping, request)
            # The mapping is saved first, so no output has pseudonyms that its owner can't read.
            pseudonyms = whole_mapping.enter_context(remembered_in(request.mapping))
        elif request.anonymize:
            pseudonyms = Pseudonyms()
        destination = Destination(request.output, request.paths, request.force, whole_output)
        extraction = _Extraction(request, destination, pseudonyms, report)
        whole_mapping.callback(extraction.captures.close)
        try:
            notes = extraction.run()
        except BrokenPipeError:
            raise
        except OSError as error:
            # Either file may have met it, and each would take the blame alone.
            files = " or ".join(filter(None, (request.output, request.mapping)))
            raise OutputError(f"{files}: can't be written: {error.strerror or error}") from error
    for note in notes:
        report(note)


def _refuse_exposing(mapping: str, request: Request) -> None:
    if mapping == "-" or (os.path.exists(mapping) and not os.path.isfile(mapping)):
        raise OutputError(f"{mapping}: the mapping must be a file")
    if request.output != "-" and is_inside(mapping, request.output):
        raise OutputError(f"{mapping} undoes the anonymizing: keep it apart from the output")
    if any(path != "-" and is_inside(mapping, path) for path in request.paths):
        raise OutputError(f"{mapping} is in the input, which is never changed")


class _Extraction:
    def __init__(
        self,
        request: Request,
        destination: Destination,
        pseudonyms: Pseudonyms | None,
        report: Callable[[Problem], None],
    ) -> None:
        self._request, self._destination, self._tell = request, destination, report
        state_files = request.options.state_files | {*state.TYPES, state.CLUSTER_FILE}
        self._options = request.options._replace(state_files=state_files)
        self._left_out = omissions.Omissions()
        self._unreadable = 0
        self._has_capture = False
        anonymizer = Anonymizer(pseudonyms, self._left_out) if pseudonyms else None
        self._names = FileNames(is_anonymous=bool(anonymizer))
        other_jobs = OtherJobs(request.filters, self._left_out)
        shared = destination, self._names, request.filters, other_jobs, anonymizer, self._report
        self._stored = StoredFiles(*shared)
        self.captures = CaptureRewriter(*shared, self._options, self._left_out, request.annotate)

    def run(self) -> list[Note]:
        """Returns what there is to say once the output has its name."""
        request, is_alone = self._request, len(self._request.paths) == 1
        if not is_alone or os.path.isdir(request.paths[0]):
            self._destination.begin(is_folder=True)
        for path in oldest_first(request.paths):
            self._names.enter(str(path), is_alone)
            for item in recognised_inputs([path], self._options):
                if isinstance(item, Recognised):
                    self._take(item)
                else:
                    self._report(item)
        self.captures.finish()
        if self._unreadable:
            raise SlurmpackError("not all of the input could be read, so nothing was written")
        if request.annotate and not self._has_capture:
            raise SlurmpackError("--annotate needs a packet capture, and the input has none")
        if not self._destination.file_count and not self._destination.is_folder:
            raise SlurmpackError("the input has no header and no record, so nothing was written")
        written = counted(self._stored.written + self.captures.written, "record")
        where = request.output
        if self._destination.is_folder:
            where = f"{counted(self._destination.file_count, 'file')} in {where}"
        notes = [*request.filters.notes(), *self._left_out.notes()]
        if count := self._stored.secret_files:
            text = f"the output holds jobs' scripts and environments ({counted(count, 'file')})"
            notes.append(Note(f"{text}, which are secrets; --anonymize empties them"))
        return [*notes, Note(f"wrote {written} to {where}")]

    def _take(self, item: Recognised) -> None:
        kind, source = item
        self._destination.begin(is_folder=not source.named)
        if kind == "capture":
            self._has_capture = True
            self.captures.extract(source)
        elif kind in _STORED_KINDS:
            events = Readers(self._options).read(kind, source)
            self._stored.extract(kind, source, events, self._options)
        else:
            text = "not a queue, archive, state file or packet capture, which `extract` writes"
            self._report(
                UnreadableInputError(f"{source.name}: {text}")
                if source.named
                else Note(f"skipped: {text}", source.name)
            )

    def _report(self, problem: Problem) -> None:
        self._unreadable += isinstance(problem, UnreadableInputError)
        if isinstance(problem, DecodeError) and not self.captures.is_copying:
            self._left_out[omissions.DAMAGE] += 1
        self._tell(problem)
