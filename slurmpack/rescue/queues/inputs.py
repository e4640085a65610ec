"""Finds the queue that a path names, and reads the state files that lie with it."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from slurmpack.errors import DecodeError, SlurmpackError, UnreadableInputError
from slurmpack.protocol.state import CLUSTER_FILE, QUEUE_FILE, cluster_name_in
from slurmpack.reports.checks.findings import Finding
from slurmpack.reports.checks.state_loading import CHECKED_FILES, StateLoading
from slurmpack.rescue.queues.edits import Edit, Repair
from slurmpack.sources import state
from slurmpack.sources.recognition import Recognised, recognised_inputs
from slurmpack.sources.record import Options, Problem, Record
from slurmpack.sources.state.identity import identify, split_path
from slurmpack.sources.stream import Input
from slurmpack.wire.releases import Release

Report = Callable[[Problem], None]


@dataclass
class QueueInput:
    """What was learned about one path. Ranges are of indexes of held messages."""

    path: str
    cluster: str | None = None
    messages: range = range(0)
    damaged_from: int | None = None
    """The index of the first message after damage, at which slurmctld would stop."""
    joins: list[int] = field(default_factory=list)
    """The index of the first message after each further version record."""

    @property
    def before_damage(self) -> range:
        stop = self.messages.stop if self.damaged_from is None else self.damaged_from
        return range(self.messages.start, stop)

    @property
    def parts(self) -> list[range]:
        starts = [self.messages.start, *self.joins]
        return list(map(range, starts, [*self.joins, self.messages.stop]))


def files_read(path: str, edit: Edit) -> list[str]:
    """The path, and for a controller's queue the state files beside it that the edit needs."""
    folder, name = os.path.split(path)
    is_controllers = name.startswith(QUEUE_FILE) and os.path.isfile(path)
    beside = (os.path.join(folder, each) for each in edit.state_files if is_controllers)
    return [path, *filter(os.path.isfile, beside)]


def queue_in(
    given: QueueInput, edit: Edit, release: Release | None, report: Report
) -> Iterator[Input]:
    """Yields at most one. A folder's empty `dbd.messages` is a queue with nothing to yield."""
    path, *beside = files_read(given.path, edit)
    checked = CHECKED_FILES if isinstance(edit, Repair) else frozenset()
    options = Options(release, state_files=checked | edit.state_files)
    state_files = _StateFiles(given, edit, options, report)
    found, has_empty_queue = None, False
    try:
        for item in recognised_inputs([path], options):
            if isinstance(item, UnreadableInputError):
                raise item
            if not isinstance(item, Recognised):
                report(item)
            elif item.kind == "state" and not item.source.named:
                state_files.read(item.source)
            elif item.kind != "queue":
                if item.source.named:
                    hint = "; use `state repair` on its folder" * (item.kind == "state")
                    raise UnreadableInputError(
                        f"{path}: not a queue; it reads as: {item.kind}{hint}"
                    )
            elif not item.source.named and not item.source.peek(1):
                has_empty_queue |= item.source.name.endswith(QUEUE_FILE)
            elif found:
                raise SlurmpackError(f"{path} holds {found} and {item.source.name}: name one queue")
            else:
                found = item.source.name
                yield item.source
    finally:
        state_files.report_damage()
    if not found and not has_empty_queue:
        raise UnreadableInputError(f"{path}: holds no queue with anything in it")
    for item in recognised_inputs(beside, options):
        if isinstance(item, UnreadableInputError):
            raise item
        if not isinstance(item, Recognised):
            report(item)
        elif item.kind == "state" and not _is_too_old(item.source, options):
            state_files.read(item.source)


def _is_too_old(source: Input, options: Options) -> bool:
    found = identify(source, options)
    return bool(found and found.is_too_old)


class _StateFiles:
    def __init__(self, given: QueueInput, edit: Edit, options: Options, report: Report) -> None:
        self._given, self._edit, self._options, self._report = given, edit, options, report
        self._loading = StateLoading(options, None)
        self._job_state: str | None = None
        self._damaged: list[str] = []

    def read(self, source: Input) -> None:
        if isinstance(self._edit, Repair):
            self._note_errors(self._loading.read(source))
            return
        for event in state.Reader(self._options).read(source):
            if isinstance(event, UnreadableInputError):
                raise event
            if not isinstance(event, Record):
                self._report(event)
            elif event.type == CLUSTER_FILE:
                self._given.cluster = cluster_name_in(event.raw) or self._given.cluster
            elif self._job_state in (None, source.name):
                self._job_state = source.name
                self._edit.take_saved_job(event)
            else:
                both = f"{self._job_state} and {source.name}"
                raise SlurmpackError(f"{self._given.path} holds {both}: name one")

    def report_damage(self) -> None:
        self._note_errors(self._loading.findings())
        if names := ", ".join(dict.fromkeys(split_path(name)[1] for name in self._damaged)):
            path = self._given.path
            folder = os.path.dirname(self._damaged[0]) if os.path.isdir(path) else "FOLDER"
            command = f"slurmpack state repair {shlex.quote(folder)} -o NEW"
            reason = (
                f"`check` finds errors in {names}, which a new queue won't mend: use `{command}`"
            )
            self._report(DecodeError(reason, source=path))

    def _note_errors(self, items: Iterator[Finding | Problem]) -> None:
        errors = (item for item in items if isinstance(item, Finding) and item.severity == "error")
        self._damaged.extend(error.source for error in errors if error.source)
