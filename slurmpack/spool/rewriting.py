"""Reads one queue, and writes what an edit keeps of it as a queue that slurmctld loads whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from slurmpack.errors import DecodeError, SlurmpackError, UnreadableInputError
from slurmpack.sources.queue import Part, QueueFile
from slurmpack.sources.queue_framing import Frame, Gap, is_meant_as_version
from slurmpack.sources.recognition import Recognised, recognised_inputs
from slurmpack.sources.record import Note, Options, Problem, Record
from slurmpack.sources.stream import Input
from slurmpack.spool import loader
from slurmpack.spool.edits import Edit, Verdict
from slurmpack.spool.output import QueueOutput, queue_output, refuse_any_overwriting
from slurmpack.wire.releases import Release

Report = Callable[[Problem], None]


@dataclass
class Tally:
    release: Release | None = None
    written: int = 0
    left_out: int = 0
    """Whole messages, sound or garbled."""
    skipped_bytes: int = 0
    has_side_files: bool = False


def rewrite(
    path: str, output_path: str, edit: Edit, *, release: Release | None, force: bool, report: Report
) -> Tally:
    """Problems go to `report`. If it raises, nothing has been written."""
    refuse_any_overwriting(output_path, inputs=[path], force=force)
    inputs = _queues_in(path, release, report)
    if (source := next(inputs, None)) is None:
        raise UnreadableInputError(f"{path}: holds no queue with anything in it")
    refuse_any_overwriting(output_path, inputs=[source.name], force=force)
    with queue_output(output_path, source) as output:
        tally = _Rewriter(source, release, edit, output, report).run()
        if second := next(inputs, None):
            raise SlurmpackError(f"{path} holds {source.name} and {second.name}: name one queue")
        edit.finish(has_damage=bool(tally.skipped_bytes or tally.left_out or source.any_fault()))
        tally.has_side_files = output.has_left_out
    return tally


def _queues_in(path: str, release: Release | None, report: Report) -> Iterator[Input]:
    for item in recognised_inputs([path], Options(release)):
        if isinstance(item, UnreadableInputError):
            raise item
        if not isinstance(item, Recognised):
            report(item)
        elif item.kind != "queue" and item.source.named:
            raise UnreadableInputError(f"{path}: not a queue; it reads as: {item.kind}")
        elif item.kind == "queue" and (item.source.named or item.source.peek(1)):
            yield item.source


class _Rewriter:
    def __init__(
        self, source: Input, named: Release | None, edit: Edit, output: QueueOutput, report: Report
    ) -> None:
        self._name, self._edit, self._output, self._report = source.name, edit, output, report
        self._queue = QueueFile(source, named, output.save_skipped)
        self._tracker = self._queue.tracker
        self._tally = Tally(release=edit.target)
        self._first_frame: Frame | None = None
        self._position = 0
        self._other_releases: set[Release] = set()

    def run(self) -> Tally:
        for item in self._queue.parts():
            if isinstance(item, UnreadableInputError):
                raise item
            if isinstance(item, Part):
                self._take(*item)
            else:
                self._report(item)
        if self._tracker.release:
            self._begin(self._tracker.release)
        return self._tally

    def _take(self, span: Frame | Gap, reading: Record | DecodeError | None) -> None:
        if isinstance(reading, DecodeError):
            self._report(reading)
        reason = reading.reason if isinstance(reading, DecodeError) else ""
        if isinstance(span, Gap):
            self._tally.skipped_bytes += span.size
            self._output.save_gap(span, reason)
            return
        self._first_frame = self._first_frame or span
        if isinstance(reading, Record):
            self._position += 1
            self._take_message(span, reading)
        elif not is_meant_as_version(span):
            self._position += 1
            self._edit.pass_over(span.offset, self._position)
            self._take_garbled(span, reason)
        elif reading:
            self._output.save_frame(span, reason, None)

    def _take_garbled(self, frame: Frame, reason: str) -> None:
        self._require_known_release()
        self._tally.left_out += 1
        self._output.save_frame(frame, reason, self._version_read())

    def _take_message(self, frame: Frame, record: Record) -> None:
        self._require_certain_release()
        if record.body is None:
            self._require_known_release()
        release = self._begin(record.release)
        verdict = self._edit.apply(record, frame.payload, self._position)
        if verdict.payload is not None:
            verdict = self._loadable(verdict, record, release)
        if verdict.is_damage and verdict.reason:
            place = {"source": self._name, "type": record.type, "release": record.release}
            self._report(DecodeError(f"left out: {verdict.reason}", offset=frame.offset, **place))
        if verdict.reason:
            self._output.save_frame(frame, verdict.reason, self._version_read())
        if verdict.payload is None:
            self._tally.left_out += 1
        else:
            self._tally.written += 1
            self._output.write(verdict.payload)

    def _loadable(self, verdict: Verdict, record: Record, release: Release) -> Verdict:
        size = len(verdict.payload or b"")
        if record.release != release and not self._edit.target:
            if record.release not in self._other_releases:
                self._other_releases.add(record.release)
                text = (
                    f"the messages of {record.release} are left out of this queue of {release}; "
                    "`spool convert` brings both to one release"
                )
                self._report(Note(text, self._name, record.offset))
            return Verdict(None, f"of release {record.release}, in a queue of {release}")
        if loader.stops_at(size, release):
            return Verdict(None, loader.oversize_reason(size, release), is_damage=True)
        if loader.may_stop_at(size, release):
            self._report(Note(loader.oversize_reason(size, release), self._name, record.offset))
        return verdict

    def _require_known_release(self) -> None:
        if self._tracker.foreign_version is not None:
            raise UnreadableInputError(
                f"{self._name}: nothing was written: in a release that slurmpack doesn't know, "
                "damage can't be told from a new layout"
            )

    def _require_certain_release(self) -> None:
        tracker, release = self._tracker, self._tally.release
        is_written = self._edit.target or release in (None, tracker.release, *tracker.fitting)
        if is_written and not tracker.is_certain:
            raise SlurmpackError(
                f"{self._name}: nothing was written: say with --release whether slurmctld "
                f"{' or '.join(tracker.fitting)} wrote this queue"
                if len(tracker.fitting) > 1
                else f"{self._name}: nothing was written: the messages fit {tracker.fitting[0]}, "
                "which is not what --release says"
            )

    def _version_read(self) -> int | None:
        tracker = self._tracker
        if tracker.release is None or not tracker.is_certain:
            return None
        return tracker.foreign_version or tracker.release.protocol_version

    def _begin(self, release_read: Release) -> Release:
        """Settles the output's release, version record and byte order, the first time."""
        assert self._first_frame
        release = self._tally.release = self._tally.release or release_read
        foreign = None if self._edit.target else self._tracker.foreign_version
        self._output.begin(foreign or release.protocol_version, self._first_frame.byte_order)
        return release
