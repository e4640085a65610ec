"""A timeline as text and as JSON Lines."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from slurmpack.output.jsonl import json_line
from slurmpack.output.summaries import summarise
from slurmpack.output.table import EMPTY, table_lines
from slurmpack.output.units import byte_size, cpu_time, local_time
from slurmpack.reports.timeline.entries import Entry
from slurmpack.reports.timeline.hops import MEASURES, Hop, Journey
from slurmpack.reports.timeline.hosts import HostNames
from slurmpack.terminal import printable

_TIME_WIDTH = len("2026-01-01T00:00:00.000000")
_NAME_WIDTH = 32
_HEADINGS = dict(
    zip(
        MEASURES,
        ("user", "system", "tres_cpu", "max_rss", "total_rss", "read", "written"),
        strict=True,
    )
)


def short_names(sources: list[str]) -> dict[str, str]:
    """Each path without the folders and tarballs that all of them share."""
    first, length = min(sources, default=""), 0
    for found in re.finditer("[/:]", first):
        # A colon follows a tarball's name, but archives have colons in theirs too.
        is_boundary = found[0] == "/" or os.path.isfile(first[: found.start()])
        if is_boundary and max(sources).startswith(first[: found.end()]):
            length = found.end()
    return {source: source[length:] for source in sources}


def time_text(entry: Entry) -> str:
    """A message's own time is whole seconds, and shows no fraction."""
    if entry.time is not None:
        return local_time(round(entry.time) if entry.basis == "message" else entry.time)
    if (seconds := (entry.record.extra or {}).get("time_of_day")) is None:
        return EMPTY
    return f"{int(seconds // 3600):02}:{int(seconds // 60 % 60):02}:{seconds % 60:09.6f}"


def _route(entry: Entry, hosts: HostNames) -> str | None:
    record = entry.record
    return record.sender and f"{hosts.shown(record.sender)} > {hosts.shown(record.receiver)}"


def text_lines(entries: Iterator[Entry], sources: list[str], hosts: HostNames) -> Iterator[str]:
    names = short_names(sources)
    width = max((len(name) for name in names.values() if len(name) <= _NAME_WIDTH), default=0)
    for entry in entries:
        record = entry.record
        others = entry.also_in and f"(also in {', '.join(names[name] for name in entry.also_in)})"
        parts = (_route(entry, hosts), record.type, summarise(record), others)
        start = f"{time_text(entry):{_TIME_WIDTH}}  {names[record.source]:{width}}"
        yield printable(f"{start}  {' '.join(part for part in parts if part)}")


def timeline_keys(entry: Entry, hosts: HostNames) -> dict[str, Any]:
    """What a timeline knows of a record beyond the record itself."""
    clock = entry.clock
    is_measured = clock and clock.against and math.isfinite(clock.accuracy)
    return {
        "timeline_time": entry.time,
        "time_basis": entry.basis,
        "clock_offset": round(clock.offset, 9) + 0 if clock else 0.0,
        "clock_accuracy": round(clock.accuracy, 9) if clock and is_measured else None,
        "sender_name": hosts.name(entry.record.sender),
        "receiver_name": hosts.name(entry.record.receiver),
        "also_in": entry.also_in,
    }


def hop_keys(hop: Hop) -> dict[str, Any]:
    return {
        "usage": hop.usage,
        "usage_changes": [change._asdict() for change in hop.changes],
        "usage_remark": remark(hop),
    }


def entry_json(entry: Entry, keys: dict[str, Any], show_secrets: bool) -> bytes:
    record, extra = entry.record, (entry.record.extra or {}) | keys
    if "request_time" in extra and entry.clock:
        extra["request_time"] += entry.clock.offset
    time = None if record.time is None else entry.time
    return json_line(replace(record, time=time, extra=extra), show_secrets)


def _amount(measure: str, value: float | None) -> str | None:
    if value is None:
        return None
    return cpu_time(value) if measure.endswith("seconds") else byte_size(int(value))


def remark(hop: Hop) -> str:
    if hop.changes:
        return "CHANGED: " + ", ".join(_change(*change) for change in hop.changes)
    if hop.lacks_cpu_time and not any(part.lacks_cpu_time for part in hop.parts):
        return "ALREADY MISSING: no user or system time, though TRES show CPU use"
    if not hop.parts:
        return "first seen"
    if hop.is_explained:
        return "unchanged" if len(hop.parts) == 1 else f"the sum of {len(hop.parts)} above"
    return f"no less than the {len(hop.parts)} above that it holds"


def _change(measure: str, before: float | None, after: float | None) -> str:
    old, new = (_amount(measure, value) or "absent" for value in (before, after))
    if old == new:
        old, new = str(before), str(after)
    return f"{_HEADINGS[measure]} {old} -> {new}"


def journey_lines(journey: Journey, sources: list[str], hosts: HostNames) -> Iterator[str]:
    names = short_names(sources)
    words = ("time", "message", "where", "ranks")
    rows = (
        (
            time_text(hop.entry).rpartition("T")[2],
            hop.entry.record.type,
            _route(hop.entry, hosts) or names[hop.entry.record.source],
            "-".join(map(str, dict.fromkeys(hop.ranks))) if hop.ranks else "all",
            *(_amount(*item) for item in hop.usage.items()),
            remark(hop),
        )
        for hop in journey.hops
    )
    yield f"Usage of step {journey.step}, hop by hop"
    yield from table_lines((*words, *_HEADINGS.values(), "remark"), rows, left=(*words, "remark"))
