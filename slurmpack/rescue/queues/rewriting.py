"""Reads queues, and writes what an edit keeps of them as one that slurmctld loads whole."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from slurmpack.errors import DecodeError, SlurmpackError, UnreadableInputError
from slurmpack.protocol.payloads import TYPE_BYTES
from slurmpack.protocol.queue import FRAMING_BYTES, SIZE_BYTES, payload_size
from slurmpack.protocol.state import QUEUE_FILE
from slurmpack.reports.checks import queue_limits
from slurmpack.reports.checks.job_rows import JOB_MESSAGES, STEP_MESSAGES, job_id_of
from slurmpack.rescue.queues.edits import Edit, Verdict
from slurmpack.rescue.queues.output import (
    QueueOutput,
    claim_names,
    queue_output,
    refuse_any_overwriting,
)
from slurmpack.sources import state
from slurmpack.sources.inference import attempt_payload
from slurmpack.sources.queue import Part, QueueFile
from slurmpack.sources.queue.framing import Gap, QueueFrame, is_meant_as_version
from slurmpack.sources.recognition import Recognised, recognised_inputs
from slurmpack.sources.record import Note, Options, Problem, Record
from slurmpack.sources.stream import Input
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
    paths: list[str],
    output_path: str,
    edit: Edit,
    *,
    release: Release | None,
    force: bool,
    report: Report,
) -> Tally:
    """Problems go to `report`. If it raises, nothing has been written."""
    claims = claim_names(output_path)
    refuse_any_overwriting(output_path, inputs=paths, force=force)
    tally, output, has_fault = Tally(release=edit.target), None, False
    with ExitStack() as stack:
        stack.callback(edit.close)
        for source in (each for path in paths for each in _queue_in(path, edit, release, report)):
            refuse_any_overwriting(output_path, inputs=_read_with(source, edit), force=force)
            # One input's mode could lay open what another kept private.
            mode = source.mode if len(paths) == 1 else None
            output = output or stack.enter_context(queue_output(claims, source, mode))
            output.source = source
            _Rewriter(source, release, edit, output, tally, report).run()
            has_fault |= bool(source.any_fault())
        if output is None:
            raise UnreadableInputError(f"{', '.join(paths)}: holds no queue with anything in it")
        for payload in edit.held_back():
            tally.written += 1
            output.write(payload)
        edit.finish(has_damage=bool(tally.skipped_bytes or tally.left_out or has_fault))
        tally.has_side_files = output.has_left_out
    return tally


def _read_with(queue: Input, edit: Edit) -> list[str]:
    job_state = os.path.join(os.path.dirname(queue.name), "job_state")
    return [queue.name, job_state] if edit.reads_job_state else [queue.name]


def _queue_in(path: str, edit: Edit, release: Release | None, report: Report) -> Iterator[Input]:
    """Yields at most one. A folder's empty `dbd.messages` is a queue with nothing to yield."""
    options = Options(release, state_files=frozenset(["job_state"] * edit.reads_job_state))
    found, job_state, has_empty_queue = None, None, False
    for item in recognised_inputs([path], options):
        if isinstance(item, UnreadableInputError):
            raise item
        if not isinstance(item, Recognised):
            report(item)
        elif item.kind == "state" and not item.source.named:
            if job_state:
                raise SlurmpackError(f"{path} holds {job_state} and {item.source.name}: name one")
            job_state = item.source.name
            _read_saved_jobs(item.source, edit, options, report)
        elif item.kind != "queue":
            if item.source.named:
                raise UnreadableInputError(f"{path}: not a queue; it reads as: {item.kind}")
        elif not item.source.named and not item.source.peek(1):
            has_empty_queue |= item.source.name.endswith(QUEUE_FILE)
        elif found:
            raise SlurmpackError(f"{path} holds {found} and {item.source.name}: name one queue")
        else:
            found = item.source.name
            yield item.source
    if not found and not has_empty_queue:
        raise UnreadableInputError(f"{path}: holds no queue with anything in it")


def _read_saved_jobs(source: Input, edit: Edit, options: Options, report: Report) -> None:
    for event in state.Reader(options).read(source):
        if isinstance(event, UnreadableInputError):
            raise event
        if isinstance(event, Record):
            edit.take_saved_job(event)
        else:
            report(event)


class _Rewriter:
    def __init__(
        self,
        source: Input,
        named: Release | None,
        edit: Edit,
        output: QueueOutput,
        tally: Tally,
        report: Report,
    ) -> None:
        self._name, self._edit, self._output, self._report = source.name, edit, output, report
        self._queue = QueueFile(source, named, output.save_skipped)
        self._tracker = self._queue.tracker
        self._tally = tally
        self._first_frame: QueueFrame | None = None
        self._output_release: Release | None = None
        self._position = 0
        self._other_releases: set[Release] = set()

    def run(self) -> None:
        self._edit.begin_part()
        for item in self._queue.parts():
            if isinstance(item, Part):
                self._take(item.span, item.reading)
            elif isinstance(item, UnreadableInputError):
                raise item
            else:
                self._report(item)
        if self._tracker.release:
            self._begin(self._tracker.release)

    def _take(self, span: QueueFrame | Gap, reading: Record | DecodeError | None) -> None:
        if isinstance(span, QueueFrame):
            self._first_frame = self._first_frame or span
            if isinstance(reading, Record):
                self._position += 1
                self._take_message(span, reading)
                return
        reason = ""
        if isinstance(reading, DecodeError):
            self._report(reading)
            reason = reading.reason
        if isinstance(span, Gap):
            self._tally.skipped_bytes += span.size
            self._output.save_gap(span, reason)
            self._edit.effects.take_gap()
            self._name_lost_message(span)
        elif not is_meant_as_version(span):
            self._position += 1
            self._edit.pass_over(span.offset, self._position)
            self._take_garbled(span, reason)
        elif reading:
            self._edit.begin_part()
            self._output.save_frame(span, reason, None)

    def _name_lost_message(self, gap: Gap) -> None:
        """If only its size or its magic number is damaged, the message can still be read."""
        release = self._tracker.release
        for size in (payload_size(gap.head, 0, gap.byte_order), gap.size - FRAMING_BYTES):
            data = gap.head[SIZE_BYTES:][: max(size, 0)]
            body = attempt_payload(data, release) if release and len(data) > TYPE_BYTES else None
            if isinstance(body, JOB_MESSAGES):
                subject = f"step {body.step_id}" if isinstance(body, STEP_MESSAGES) else None
                text = f"the damaged record seems to be of {subject or f'job {job_id_of(body)}'}"
                self._report(Note(text, self._name, gap.offset))
                return

    def _take_garbled(self, frame: QueueFrame, reason: str) -> None:
        self._require_known_release()
        self._tally.left_out += 1
        self._edit.effects.take_gap()
        self._output.save_frame(frame, reason, self._version_read())

    def _take_message(self, frame: QueueFrame, record: Record) -> None:
        if not self._tracker.is_certain:
            self._refuse_to_guess_release()
        if record.body is None:
            self._require_known_release()
        release = self._output_release or self._begin(record.release)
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
        elif self._edit.keep(record, verdict.payload):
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
        if queue_limits.stops_at(size, release):
            return Verdict(None, queue_limits.oversize_reason(size, release), is_damage=True)
        if queue_limits.may_stop_at(size, release):
            self._report(
                Note(queue_limits.oversize_reason(size, release), self._name, record.offset)
            )
        return verdict

    def _require_known_release(self) -> None:
        if self._tracker.foreign_version is not None:
            raise UnreadableInputError(
                f"{self._name}: nothing was written: in a release that slurmpack doesn't know, "
                "damage can't be told from a new layout"
            )

    def _refuse_to_guess_release(self) -> None:
        tracker, release = self._tracker, self._tally.release
        is_written = self._edit.target or release in (None, tracker.release, *tracker.fitting)
        if is_written:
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
        release = self._output_release = self._tally.release = self._tally.release or release_read
        foreign = None if self._edit.target else self._tracker.foreign_version
        self._output.begin(foreign or release.protocol_version, self._first_frame.byte_order)
        return release
