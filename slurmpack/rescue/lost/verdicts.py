"""Decides what the database lacks of a run, and whether the sources can supply it."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from slurmpack.messages import behaviour
from slurmpack.messages.states import JOB_REQUEUE, BaseState
from slurmpack.output.units import local_time
from slurmpack.rescue.lost.clock import is_near, twins
from slurmpack.rescue.lost.evidence import Evidence
from slurmpack.rescue.lost.facts import LAG, Facts
from slurmpack.rescue.lost.runs import Run
from slurmpack.wire.releases import Release


class UnresolvedError(Exception):
    """The run needs rebuilding, and the text says why that can't be done."""


@dataclass
class Verdict:
    run: Run
    start: int | None
    ending: Facts | None = None
    """The source of the end. None for a job that is still there, and lacks only its start."""
    end: int = 0
    state: int = 0
    pauses: list[int] = field(default_factory=list)
    """Those suspensions and resumptions that the database lacks."""
    gaps: list[str] = field(default_factory=list)
    """What stays unknown."""


def covers(spans: list[tuple[int, int]], moment: int | None) -> bool:
    return moment is not None and any(first < moment < last for first, last in spans)


@dataclass
class Judge:
    evidence: Evidence
    release: Release
    listed_at: float | None
    """When the listing's file was written."""
    loss_began: int | None = None
    """The earliest end that a listed row lacks."""
    has_runaways: bool = False
    """Whether a row is open though its job has ended. Then Slurm's fix has not been run."""

    def survey(self, run: Run) -> None:
        """Takes every listed run, before the first verdict."""
        if not (row := run.listed) or not row.lacks_end:
            return
        if (ending := self._ending(run)) and ending.end and not _has_that_end(row, ending):
            self.loss_began = min(self.loss_began or ending.end, ending.end)
            self.has_runaways |= row.is_open

    def verdict(self, run: Run) -> Verdict | None:
        """None if the run needs nothing. Raises UnresolvedError."""
        row = run.listed
        if row and not row.lacks_end:
            return None
        ending = self._ending(run)
        if not ending and run.saved:
            return self._of_live_job(run, run.saved)
        if row and ending and _has_that_end(row, ending):
            return None
        if not row and not self._is_missing(run, ending):
            return None
        if not ending or not ending.end:
            raise UnresolvedError(self._why_no_end(run))
        if self._is_after_listing(ending.end):
            raise UnresolvedError("it ended after the listing was made: make that again")
        verdict = Verdict(run, _start_of(run, ending), ending, state=ending.state or 0)
        verdict.end = _end_of(run, ending, verdict.start)
        if run.logged and run.logged.state == JOB_REQUEUE and run.logged.exit_code:
            verdict.state = JOB_REQUEUE  # The record was written before RequeueExit took effect.
        _add_pauses(verdict)
        if ending.source == "log" and not all(
            is_near(k.time, run.kills[-1].time) for k in run.kills
        ):
            first = local_time(run.kills[0].time)
            verdict.gaps.append(f"it was also signalled or cancelled at {first}")
        return verdict

    def _is_after_listing(self, moment: int) -> bool:
        """A file's time counts only if this host's clock fits the cluster's."""
        written = self.listed_at or 0
        return self.evidence.extent.latest <= written < moment - LAG <= time.time()

    def _ending(self, run: Run) -> Facts | None:
        record, log, saved = run.record, run.logged, run.saved
        if saved and saved.end:
            return saved
        is_only_a_request = run.ending and run.ending.kind == "kill" and not run.records
        if log and is_only_a_request and covers(self.evidence.completion_spans, log.end):
            log = None  # A cancelled job would have a record, so this was another signal.
        ending = record or (log if log and log.end else None)
        was_alive_later = saved and ending and (ending.end or 0) < (saved.saved_at or 0)
        return None if was_alive_later else ending

    def _of_live_job(self, run: Run, saved: Facts) -> Verdict | None:
        """Without its start, the job's completion would leave a row that no report counts."""
        if run.listed:
            return Verdict(run, saved.start) if saved.start and not run.listed.start else None
        if self.release < behaviour.CONTROLLER_CHOOSES_INDEX:
            return None  # slurmctld sends the start by itself.
        # A state folder may be newer than the listing. The log tells which jobs the outage met.
        log_ends = max((last for _, last in self.evidence.log_spans), default=None)
        is_newer = log_ends is not None and (run.submit or 0) > log_ends + LAG
        is_newer |= self._is_after_listing(run.submit or 0)
        is_in_range = run.job_id >= self.evidence.extent.lowest_job_id
        return Verdict(run, saved.start) if is_in_range and not is_newer else None

    def _is_missing(self, run: Run, ending: Facts | None) -> bool:
        """A listing is of some ids or some times. Beyond them, the database may have the run."""
        extent = self.evidence.extent
        times = (facts.end for facts in (ending, *run.records) if facts and facts.end)
        latest = next(times, None) or run.told("start") or run.submit or 0
        began = run.told("start") if run.told("array_job_id") else run.submit
        # Slurm's fix moves an end back to the start, which a listing by time may not reach.
        may_be_hidden = not self.has_runaways and (began or latest) < extent.begins
        if run.job_id >= extent.lowest_job_id and latest >= extent.begins and not may_be_hidden:
            return True
        may_be_lost = self.loss_began or run.job_id >= extent.lowest_job_id
        if ending and may_be_lost and latest >= (self.loss_began or extent.begins):
            raise UnresolvedError(
                "it is older than the listed jobs, so the database may have it: "
                "list earlier jobs too"
            )
        return False

    def _why_no_end(self, run: Run) -> str:
        if run.records and run.records[0].state is None:
            return f"its record at {run.records[0].place} is cut off or damaged"
        if run.records:
            return (
                f"its record at {run.records[0].place} is contradicted or may be part of a job's "
                "name, and no log bears it out"
            )
        if run.listed and not run.listed.is_open:
            return "it seems to bear the false end of Slurm's fix, and no source has its end"
        hint = "" if self.evidence.has_state else "; a state folder would tell if it still runs"
        return f"no source has its end{hint}"


def _has_that_end(row: Facts, ending: Facts) -> bool:
    """A job that took no time looks as if Slurm's fix had ended it."""
    lag = 1 if ending.source == "log" else 0
    return row.state == ending.state and not ending.exit_code and is_near(row.end, ending.end, lag)


def _start_of(run: Run, ending: Facts) -> int | None:
    if run.saved and run.saved.start:
        return run.saved.start
    record, logged = run.record, run.logged.start if run.logged else None
    if run.listed and run.listed.start:
        return run.listed.start
    if not record or not record.start:
        return logged
    end, submit = ending.end or 0, twins(record.submit or 0)[0]
    possible = [start for start in twins(record.start) if submit <= start <= end]
    if logged and possible:
        return min(possible, key=lambda start: abs(start - logged))
    if len(possible) > 1 and len(twins(end)) == 1:
        raise UnresolvedError("it started in an hour that occurs twice, and no log tells in which")
    return record.start


def _end_of(run: Run, ending: Facts, start: int | None) -> int:
    end, began = ending.end or 0, start or run.submit or 0
    if not ending.end_is_sure:
        possible = [each for each in twins(end) if each >= began]
        if run.logged and run.logged.end_is_sure and (logged := run.logged.end):
            possible = [each for each in possible if abs(each - logged) <= LAG]
        if len(possible) != 1:
            raise UnresolvedError(
                f"its end at {ending.place} is in an hour that occurs twice, and the order of "
                "the lines doesn't tell in which"
            )
        end = possible[0]
    if end < began - 1:
        raise UnresolvedError(f"its end at {ending.place} comes before it began")
    return end


def _add_pauses(verdict: Verdict) -> None:
    """A suspension that arrives twice spoils a row, so the listed total tells which have come."""
    run, row = verdict.run, verdict.run.listed
    pauses = [min(time, verdict.end) for time in run.pauses]
    pauses += pauses[-1:] * (len(pauses) % 2)
    totals = [0]
    for moment in pauses:
        totals.append(moment - totals[-1])  # slurmdbd's own arithmetic.
    if not row or not row.start:
        counts = [0]
    elif row.state == BaseState.SUSPENDED:
        counts = list(range(1, len(pauses), 2))
    elif row.suspended is None:
        counts = list(range(0, len(pauses) + 1, 2))
    else:
        errors = [abs(total - row.suspended) for total in totals]
        counts = [n for n, error in enumerate(errors) if error == min(errors) and error <= n][-1:]
    if len(counts) == 1:
        verdict.pauses = pauses[counts[0] :]
    if row and row.start:
        is_left_suspended = (
            row.state == BaseState.SUSPENDED or (row.suspended or 0) > verdict.end - row.start
        )
        is_unknown = len(counts) != 1 and bool(pauses or is_left_suspended)
    else:
        is_unknown = not pauses and bool(run.saved and run.saved.suspended)
    if is_unknown:
        verdict.gaps.append("its suspended time is unknown")
