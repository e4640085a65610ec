"""From the listing and the sources to a queue."""

from __future__ import annotations

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from slurmpack.errors import EncodeError, OutputError
from slurmpack.names import Names
from slurmpack.output.access import access_for
from slurmpack.output.atomic import Claim, atomic_file, refuse_overwriting, refuse_writing_inside
from slurmpack.output.units import local_time
from slurmpack.protocol import queue
from slurmpack.reports.checks.own_output import require_sound
from slurmpack.rescue.lost.completions import NAME_REACH
from slurmpack.rescue.lost.evidence import Evidence
from slurmpack.rescue.lost.facts import STATES
from slurmpack.rescue.lost.messages import Messages
from slurmpack.rescue.lost.offsets import Offsets
from slurmpack.rescue.lost.runs import Run, runs_of
from slurmpack.rescue.lost.verdicts import Judge, UnresolvedError, Verdict, covers
from slurmpack.sources.record import Note, Problem
from slurmpack.wire.releases import Release

_STATE_NAMES = {state: name for name, state in STATES.items()}


class Inputs(NamedTuple):
    sources: list[str]
    listing: str
    names: Names
    release: Release


class Reporters(NamedTuple):
    problem: Callable[[Problem], object]
    rebuilt: Callable[[str], object]
    unresolved: Callable[[str], object]


@dataclass
class Tally:
    messages: int = 0
    runs: int = 0
    with_gaps: int = 0
    unresolved: int = 0


def rebuild(
    inputs: Inputs, output: str, report: Reporters, *, force: bool, most_messages: int | None
) -> Tally:
    """If it raises, nothing has been written."""
    paths, claim, tally = [*inputs.sources, inputs.listing], Claim(output), Tally()
    refuse_overwriting(output, inputs=paths, force=force)
    refuse_writing_inside(output, paths)
    try:
        with closing(Evidence(inputs.release, report.problem)) as evidence:
            evidence.read_listing(inputs.listing)
            for path in dict.fromkeys(inputs.sources):
                evidence.read_source(path)
            evidence.finish_reading()
            judge = _surveyed(evidence, inputs, report)
            payloads = _payloads(judge, inputs.names, report, tally)
            with atomic_file(output, access_for(output, paths), claim) as file:
                records = queue.build(inputs.release.protocol_version, payloads, sys.byteorder)
                file.writelines(records)
                if not tally.messages:
                    file.truncate(0)  # As slurmctld leaves it when nothing waits.
                # slurmctld needs room for what happens while it delivers.
                if most_messages and tally.messages > most_messages * 0.9:
                    raise OutputError(
                        f"nothing was written: slurmctld would drop some of {tally.messages:,} "
                        f"messages; raise MaxDBDMsgs to {2 * tally.messages} first"
                    )
                require_sound(file, output, release=inputs.release)
    except sqlite3.OperationalError as error:
        raise OutputError(f"the scratch file in the temporary folder failed: {error}") from None
    return tally


def _surveyed(evidence: Evidence, inputs: Inputs, report: Reporters) -> Judge:
    """The first of two passes: it finds what the verdict on any one run must know of the others."""
    is_file = inputs.listing != "-" and os.path.isfile(inputs.listing)
    judge = Judge(evidence, inputs.release, os.path.getmtime(inputs.listing) if is_file else None)
    offsets = Offsets()
    evidence.apply_doubts()
    for family in evidence.families(with_log_only=False):
        offsets.compare(family)
        runs = runs_of(family, inputs.release)
        logged_submits = {run.submit for run in runs if run.logged}
        for run in runs:
            judge.survey(run)
            is_unheard_of = not (run.listed or run.saved or run.submit in logged_submits)
            for record in run.records:
                # Lines that a name adds end with a false head on slurmctld's own tail.
                is_false = is_unheard_of and covers(evidence.log_spans, record.submit)
                if not record.is_doubtful and (is_false or run.contradicts(record)):
                    place = record.place
                    evidence.doubter(place.file)(place.offset - NAME_REACH, place.offset)
    evidence.apply_doubts()
    offsets.refuse_if_off(inputs.listing)
    if not offsets.has_compared:
        zone = time.strftime("%Z")
        text = f"the sources have no listed job's start, so their times are taken as {zone} times"
        report.problem(Note(text))
    return judge


def _payloads(judge: Judge, names: Names, report: Reporters, tally: Tally) -> Iterator[bytes]:
    messages = Messages(judge.evidence, names, judge.release)
    for family in judge.evidence.families(with_log_only=True):
        for run in runs_of(family, judge.release):
            try:
                if not (verdict := judge.verdict(run)):
                    continue
                payloads = messages.of(verdict)
            except (UnresolvedError, EncodeError) as reason:
                tally.unresolved += 1
                report.unresolved(f"{_label(run)}: {reason}")
                continue
            tally.runs += 1
            tally.messages += len(payloads)
            tally.with_gaps += bool(verdict.gaps)
            report.rebuilt("; ".join([_described(verdict), *verdict.gaps]))
            yield from payloads


def _label(run: Run) -> str:
    label = str(run.job_id)
    if (task := run.told("array_task_id")) is not None:
        label = f"{run.told('array_job_id')}_{task} ({label})"
    return f"job {label}" + (f", submitted {local_time(run.submit)}" if run.submit else "")


def _described(verdict: Verdict) -> str:
    if not verdict.ending:
        assert verdict.run.saved
        return f"{_label(verdict.run)}: not ended, as in {verdict.run.saved.place}"
    end = f"{_STATE_NAMES.get(verdict.state, verdict.state)} at {local_time(verdict.end)}"
    return f"{_label(verdict.run)}: {end}, from {verdict.ending.place}"
