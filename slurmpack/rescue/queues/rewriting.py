"""Reads queues, and writes what an edit keeps of them as one in which `check` finds no error."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

from slurmpack.errors import DecodeError, SlurmpackError, UnreadableInputError
from slurmpack.output.access import access_for
from slurmpack.protocol import payloads
from slurmpack.protocol.payloads import TYPE_BYTES
from slurmpack.protocol.queue import FRAMING_BYTES, SIZE_BYTES, payload_size
from slurmpack.reports.checks import queue_limits
from slurmpack.reports.checks.findings import Finding
from slurmpack.reports.checks.job_rows import JOB_MESSAGES, STEP_MESSAGES, job_id_of
from slurmpack.reports.checks.own_output import UnsoundOutputError
from slurmpack.reports.checks.queue_effects import HARM_CHECKS, Effects
from slurmpack.reports.checks.staleness import staleness_notes
from slurmpack.rescue.queues.edits import Edit, Merge, Repair, Verdict
from slurmpack.rescue.queues.held import HeldMessages, Message, Origin
from slurmpack.rescue.queues.inputs import QueueInput, Report, files_read, queue_in
from slurmpack.rescue.queues.merging import Merger, Queue
from slurmpack.rescue.queues.output import QueueOutput, queue_output
from slurmpack.rescue.queues.redelivery import doubtful_inputs
from slurmpack.sources.inference import attempt_payload
from slurmpack.sources.queue import Part, QueueFile
from slurmpack.sources.queue.framing import Gap, QueueFrame, is_meant_as_version
from slurmpack.sources.record import Note, Record
from slurmpack.sources.stream import Input
from slurmpack.wire.releases import Release

# `check` names only the first harm to each job, so leaving that message out can show another.
_MOST_MENDING_ROUNDS = 10


@dataclass
class Tally:
    release: Release | None = None
    written: int = 0
    left_out: int = 0
    """Whole messages, sound or garbled."""
    skipped_bytes: int = 0
    copies: int = 0
    """Messages that two inputs, or two joined files, shared."""
    has_damage: bool = False
    has_side_files: bool = False
    warnings: list[tuple[str, str]] = field(default_factory=list)
    """What the new queue lacks: the name of a check, and a text."""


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
    read = [file for path in paths for file in files_read(path, edit)]
    access = access_for(output_path, read, as_copy=True)
    with queue_output(output_path, access, inputs=read, force=force) as output:
        edit.begin(output.scratch_file)
        rewriting = _Rewriting(edit, output, release, report)
        rewriting.write(rewriting.read(paths))
        edit.finish(has_damage=rewriting.tally.has_damage)
        rewriting.make_sound()
        rewriting.name_what_damage_took()
        rewriting.tally.has_side_files = output.has_left_out
    return rewriting.tally


class _Rewriting:
    def __init__(
        self, edit: Edit, output: QueueOutput, named: Release | None, report: Report
    ) -> None:
        self.edit, self.output, self.named_release, self.report = edit, output, named, report
        self.tally = Tally(release=edit.target)
        self.held = HeldMessages(output.scratch_file())
        self._inputs: list[QueueInput] = []
        self._doubtful: list[QueueInput] = []
        self._written = array("q")
        """For each message of the output, its index among those held. -1 if the edit made it."""

    def read(self, paths: list[str]) -> Queue:
        merger, inputs, is_found = Merger(self.edit.rank), list(map(QueueInput, paths)), False
        for given in inputs:
            start = len(self.held)
            for source in queue_in(given, self.edit, self.named_release, self.report):
                _Reading(self, merger, given, source).run()
                is_found = True
            given.messages = range(start, len(self.held))
        if not is_found:
            for note in staleness_notes(paths):
                self.report(note)
            raise UnreadableInputError(f"{', '.join(paths)}: holds no queue with anything in it")
        _require_one_cluster(inputs)
        self._inputs = inputs
        self._doubtful = list(doubtful_inputs(inputs, merger.keys, self.held))
        order = merger.merged(merger.joined([*self._parts_of(each, merger)]) for each in inputs)
        self.tally.copies = len(self.held) - len(order)
        return order

    def _parts_of(self, given: QueueInput, merger: Merger) -> Iterator[range]:
        for marked in given.parts:
            first, *others = merger.split_at_joins(marked)
            yield from (first, *others)
            if others:
                reason = "earlier messages come again from here: were two files joined?"
                self._report_about(self.held[others[0].start], reason)

    def write(self, order: Queue) -> None:
        for index, payload in self.edit.completed(self._kept(order)):
            self._written.append(index)
            self.output.write(payload)
        self.tally.written = len(self._written)
        for given in self._doubtful:
            if any(map(given.before_damage.__contains__, self._written)):
                for note in staleness_notes([given.path]):
                    self.report(note)

    def _kept(self, order: Queue) -> Iterator[tuple[int, bytes]]:
        for index in order:
            message = self.held[index]
            verdict = self._loadable(self.edit.apply(index, message), message)
            if verdict.payload is None:
                self.leave_out(message, verdict.reason, is_damage=verdict.is_damage)
                continue
            if verdict.reason:
                self.output.save_message(message, verdict.reason)
            yield index, verdict.payload

    def _loadable(self, verdict: Verdict, message: Message) -> Verdict:
        size, release = len(verdict.payload or b""), self.tally.release
        assert release
        if queue_limits.stops_at(size, release):
            return Verdict(None, queue_limits.oversize_reason(size, release), is_damage=True)
        if queue_limits.may_stop_at(size, release):
            reason = queue_limits.oversize_reason(size, release)
            self.report(Note(reason, message.origin.source, message.frame.offset))
        return verdict

    def leave_out(self, message: Message, reason: str, *, is_damage: bool) -> None:
        self.tally.left_out += 1
        self.output.save_message(message, reason)
        if is_damage:
            self.tally.has_damage = True
            self._report_about(message, f"left out: {reason}")

    def _report_about(self, message: Message, reason: str) -> None:
        source, release, _, _ = message.origin
        type_, offset = payloads.parse(message.frame.payload, release).type, message.frame.offset
        self.report(DecodeError(reason, source=source, offset=offset, type=type_, release=release))

    def make_sound(self) -> None:
        """A message that would spoil the database counts as damage, unless the edit caused that."""
        may_mend = self.tally.has_damage or isinstance(self.edit, Repair)
        for rounds_left in reversed(range(_MOST_MENDING_ROUNDS)):
            self.tally.warnings.clear()
            try:
                return self.output.require_sound(self.named_release, self._take_warning)
            except UnsoundOutputError as refusal:
                if any(error.check not in HARM_CHECKS for error in refusal.errors):
                    raise
                if not may_mend or not rounds_left:
                    raise SlurmpackError(f"{refusal}. {self.edit.remedy}") from None
                self._remove({error.offset: _text_of(error) for error in refusal.errors})

    def _take_warning(self, warning: Finding) -> None:
        if warning.check in HARM_CHECKS or warning.check == "no-index":
            self.tally.warnings.append((warning.check, _text_of(warning)))

    def name_what_damage_took(self) -> None:
        """Knowing where records were lost, this finds more than `check` can in the new queue."""
        if not self.tally.has_damage:
            return
        effects, gaps = Effects(), {given.damaged_from for given in self._inputs}
        for index in self._written:
            if index in gaps:
                effects.take_gap()
            if index >= 0:
                effects.take(self.held[index].decoded())
        effects.take_gap()
        found = ((harm.check, harm.text) for harm in effects.harms() if harm.severity == "warning")
        self.tally.warnings = list(dict.fromkeys((*self.tally.warnings, *found)))

    def _remove(self, reasons: dict[int | None, str]) -> None:
        """`reasons` are by offset in the output."""
        removed = self.output.remove(reasons)
        for number, offset in removed.items():
            if self._written[number] >= 0:
                self.leave_out(self.held[self._written[number]], reasons[offset], is_damage=True)
        kept = (index for number, index in enumerate(self._written) if number not in removed)
        self._written = array("q", kept)
        self.tally.written = len(self._written)


def _text_of(finding: Finding) -> str:
    return finding.message.removeprefix(f"{finding.details.get('type')}: ")


def _require_one_cluster(inputs: list[QueueInput]) -> None:
    """Hardly any message names its cluster, so slurmdbd would store them all under one."""
    named = {each.cluster.lower(): each for each in inputs if each.cluster}
    if len(named) > 1:
        which = " and ".join(f"{each.path} is of cluster {each.cluster}" for each in named.values())
        raise SlurmpackError(f"nothing was written: {which}, and a queue belongs to one cluster")


class _Reading:
    """Holds one input's whole messages, and leaves out its damage."""

    def __init__(
        self, rewriting: _Rewriting, merger: Merger, given: QueueInput, source: Input
    ) -> None:
        self._rewriting, self._merger, self._given, self._source = rewriting, merger, given, source
        self._edit, self._output, self._tally = rewriting.edit, rewriting.output, rewriting.tally
        self._name, self._report, self._held = source.name, rewriting.report, rewriting.held
        self._queue = QueueFile(source, rewriting.named_release, self._output.save_skipped)
        self._tracker = self._queue.tracker
        self._first_frame: QueueFrame | None = None
        self._position = 0
        self._other_releases: set[Release] = set()

    def run(self) -> None:
        for item in self._queue.parts():
            if isinstance(item, Part):
                self._take(item.span, item.reading)
            elif isinstance(item, UnreadableInputError):
                raise item
            else:
                if isinstance(item, DecodeError):
                    self._mark_damage()
                self._report(item)
        if self._tracker.release:
            self._begin(self._tracker.release)
        self._tally.has_damage |= bool(self._source.any_fault())

    def _mark_damage(self) -> None:
        if self._given.damaged_from is None:
            self._given.damaged_from = len(self._held)

    def _take(self, span: QueueFrame | Gap, reading: Record | DecodeError | None) -> None:
        if isinstance(span, QueueFrame):
            self._first_frame = self._first_frame or span
            if isinstance(reading, Record):
                self._position += 1
                self._take_message(span, reading)
                return
        reason = ""
        if isinstance(reading, DecodeError):
            self._mark_damage()
            self._report(reading)
            reason = reading.reason
        if isinstance(span, Gap):
            self._tally.skipped_bytes += span.size
            self._tally.has_damage = True
            self._output.save_gap(self._name, span, reason)
            self._name_lost_message(span)
        elif not is_meant_as_version(span):
            self._position += 1
            self._edit.pass_over(span.offset, self._position)
            self._take_garbled(span, reason)
        elif reading:
            self._given.joins.append(len(self._held))
            self._output.save_frame(self._name, span, reason, None)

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
        self._tally.has_damage = True
        self._output.save_frame(self._name, frame, reason, self._version_read())

    def _take_message(self, frame: QueueFrame, record: Record) -> None:
        if not self._tracker.is_certain:
            self._refuse_to_guess_release()
        if record.body is None:
            self._require_known_release()
        release = self._begin(record.release)
        origin = Origin(self._name, record.release, self._version_read(), frame.byte_order)
        has_unknown_type = queue_limits.has_unknown_type(record)
        if has_unknown_type or queue_limits.stops_at(len(frame.payload), record.release):
            self._mark_damage()
        if has_unknown_type:
            self._edit.pass_over(frame.offset, self._position)
            reason = "Slurm has no such type, so it would block the queue"
            self._rewriting.leave_out(Message(origin, frame), reason, is_damage=True)
        elif record.release != release and not self._edit.target:
            self._edit.pass_over(frame.offset, self._position)
            self._take_other_release(Message(origin, frame), release)
        else:
            self._edit.take(record, self._position, follows_damage=self._follows_damage)
            self._held.append(origin, frame)
            self._merger.add(record, frame.payload)
            # A reservation is the one message that names its cluster.
            cluster = getattr(getattr(record.body, "rec", None), "cluster", None)
            self._given.cluster = self._given.cluster or cluster

    @property
    def _follows_damage(self) -> bool:
        return self._given.damaged_from is not None

    def _take_other_release(self, message: Message, release: Release) -> None:
        other = message.origin.release
        if isinstance(self._edit, Merge):
            raise SlurmpackError(
                f"nothing was written: {self._name} is of {other}, and the queue before it of "
                f"{release}: `spool convert` the older one first"
            )
        if other not in self._other_releases:
            self._other_releases.add(other)
            text = (
                f"the messages of {other} are left out of this queue of {release}; "
                "`spool convert` brings both to one release"
            )
            self._report(Note(text, self._name, message.frame.offset))
        reason = f"of release {other}, in a queue of {release}"
        self._rewriting.leave_out(message, reason, is_damage=False)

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
        release = self._tally.release = self._tally.release or release_read
        if not self._output.has_begun:
            foreign = None if self._edit.target else self._tracker.foreign_version
            self._output.begin(foreign or release.protocol_version, self._first_frame.byte_order)
        return release
