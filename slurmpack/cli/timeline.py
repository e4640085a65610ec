"""Merge captures, traces, queues, saved jobs and archives from several hosts in time order.

A message that two captures saw is shown once, and tells how their clocks differ.
With --job, each step's usage is also followed hop by hop, from slurmstepd to slurmdbd.

examples:
  slurmpack timeline incident.tar.gz --hosts /etc/hosts --since 2026-03-01T14:30
  slurmpack timeline incident/ --job 1011.0 --clock-offset 'node5/*=-2.5'
  slurmpack timeline dbd.messages --plot jobs.png
"""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from slurmpack.cli import common
from slurmpack.cli.common import Run, argument_type
from slurmpack.output.plots import check_plot_path
from slurmpack.reports.timeline import forms
from slurmpack.reports.timeline.clocks import parse_offset
from slurmpack.reports.timeline.days import parse_date
from slurmpack.reports.timeline.entries import Entry
from slurmpack.reports.timeline.hops import Hops
from slurmpack.reports.timeline.hosts import HostNames, hosts_in, parse_host
from slurmpack.reports.timeline.merging import Timeline, temporary_timeline
from slurmpack.reports.timeline.notes import time_notes
from slurmpack.sources.reading import events
from slurmpack.sources.record import Event, Note, Record
from slurmpack.terminal import counted

if TYPE_CHECKING:
    from slurmpack.jobs import JobDatabase


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_inputs(parser)
    parser.add_argument("--format", choices=("text", "jsonl"), default="text", help="default: text")
    parser.add_argument(
        "--host",
        type=argument_type(parse_host),
        action="append",
        default=[],
        metavar="ADDRESS=NAME",
        help="a name for an address, or for ADDRESS:PORT; can be repeated",
    )
    parser.add_argument("--hosts", metavar="FILE", help="names in the form of /etc/hosts")
    parser.add_argument(
        "--clock-offset",
        type=argument_type(parse_offset),
        action="append",
        default=[],
        metavar="FILES=SECONDS",
        help="add seconds to the times of a file, a folder or a pattern; can be repeated",
    )
    parser.add_argument(
        "--date",
        type=argument_type(parse_date),
        help="the day on which traces with only times of day (strace -tt) began",
    )
    parser.add_argument("--plot", metavar="FILE", help="draw jobs and steps: .png, .svg or .pdf")
    common.add_force(parser)
    common.add_show_secrets(parser)
    common.add_filters(parser)


def run(args: argparse.Namespace) -> int:
    reading = Run(args)
    with merged(args, reading) as view:
        if args.format == "jsonl":
            for entry, keys in view.keyed_entries():
                sys.stdout.buffer.write(forms.entry_json(entry, keys, args.show_secrets))
        else:
            sys.stdout.writelines(f"{line}\n" for line in view.lines())
    return reading.status


@contextmanager
def merged(args: argparse.Namespace, reading: Run) -> Iterator[View]:
    """Reads the input first, and draws the chart last."""
    if args.plot:
        check_plot_path(args.plot, inputs=[*args.paths, args.hosts or ""], force=args.force)
    hosts = HostNames([*args.host, *(hosts_in(args.hosts) if args.hosts else ())])
    # The view applies these, once the clocks are corrected.
    reading.filters.since = reading.filters.until = None
    with temporary_timeline() as timeline:
        state_files = reading.options.state_files | {"job_state"}
        found = events(reading.paths, reading.options._replace(state_files=state_files))
        for record in reading.records(_observed(found, timeline, hosts)):
            timeline.keep(record)
            del record  # The last would stay in memory beside its copy, and may be huge.
        timeline.align(args.clock_offset, args.date)
        for note in time_notes(timeline, is_day_given=bool(args.date)):
            reading.report(note)
        view = View(args, reading, timeline, hosts)
        yield view
    if view.charted is not None:
        from slurmpack.reports.timeline import chart

        if text := chart.draw(view.charted, args.plot):
            reading.report(Note(text))


def _job_database() -> JobDatabase:
    """Only a chart needs the job engine, which is slow to import."""
    from slurmpack.jobs import JobDatabase

    return JobDatabase()


def _observed(found: Iterable[Event], timeline: Timeline, hosts: HostNames) -> Iterator[Event]:
    """Clocks and names are learnt from all records, whatever the filters."""
    for event in found:
        if isinstance(event, Record):
            timeline.observe(event)
            hosts.learn(event)
        yield event


class View:
    """The sorted entries within the time filters, in one of two forms."""

    def __init__(
        self, args: argparse.Namespace, reading: Run, timeline: Timeline, hosts: HostNames
    ) -> None:
        self._args, self._reading, self._timeline, self._hosts = args, reading, timeline, hosts
        self._hops = Hops()
        self.charted = _job_database() if args.plot else None

    def lines(self) -> Iterator[str]:
        sources = list(self._timeline.files)
        yield from forms.text_lines(self._entries(), sources, self._hosts)
        for journey in self._hops.journeys():
            yield ""
            yield from forms.journey_lines(journey, sources, self._hosts)

    def keyed_entries(self) -> Iterator[tuple[Entry, dict[str, Any]]]:
        entries: Iterable[Entry] = list(self._entries()) if self._args.job else self._entries()
        hops = {id(hop.entry): hop for journey in self._hops.journeys() for hop in journey.hops}
        for entry in entries:
            hop = hops.get(id(entry))
            yield (
                entry,
                forms.timeline_keys(entry, self._hosts) | (forms.hop_keys(hop) if hop else {}),
            )

    def _entries(self) -> Iterator[Entry]:
        since, until, undated = self._args.since, self._args.until, 0
        first, last = -math.inf if since is None else since, math.inf if until is None else until
        for entry in self._timeline.entries():
            if entry.time is None and (since, until) != (None, None):
                undated += 1
            elif entry.time is None or first <= entry.time <= last:
                if self._args.job:
                    self._hops.add(entry)
                if self.charted is not None:
                    self.charted.add(entry.record)
                yield entry
        if undated:
            text = f"the time filter left out {counted(undated, 'record')} with no time"
            self._reading.report(Note(text))
