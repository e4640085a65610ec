"""The kinds of value in sacct's columns: each as text, and as a Python value.

The database gives each cell as text. It spells the values that seldom repeat, such as sizes. The
others are spelled here, once for each distinct cell. Where a number is unset, its cell can hold
the word that sacct prints instead, such as `Unknown`.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Any, NamedTuple

from slurmpack.messages import tres_texts
from slurmpack.messages.tres_texts import KILO, MEGA, PLAIN, allocated_amount, counts_in
from slurmpack.messages.words import reason, sluid
from slurmpack.names import Names
from slurmpack.output.units import duration, local_time
from slurmpack.reports.sacct import engine_formats, patterns, spelling
from slurmpack.wire.hostlist import nth_host
from slurmpack.wire.releases import as_release
from slurmpack.wire.sentinels import INFINITE64, NO_VAL64

_MIB = 1 << 20
_FREQUENCY_IS_CODE = 1 << 31
UNASSIGNED = "None assigned"


class Style(NamedTuple):
    units: int | None = None
    """A position in PREFIXES that every size is converted to."""
    convert: bool = True
    time_format: str | None = None
    """For strftime."""
    longest_task_list: int = 64
    expands_arrays: bool = False
    expands_patterns: bool = False
    prefers_uids: bool = False
    """Whether User is the name of the uid, and not the association's user."""


@dataclass(eq=False)
class Context:
    names: Names
    style: Style
    unnamed: set[str] = field(default_factory=set)
    """The kinds of id that were shown as numbers."""

    def named(self, kind: str, number: object, name: str | None) -> str | None:
        if name or number is None:
            return name
        self.unnamed.add(kind)
        return str(number)

    def tres_name(self, id_: int) -> str:
        return self.named("TRES", id_, self.names.tres.get(id_)) or ""


class Kind(NamedTuple):
    text: Callable[[str, Context], str | None] | None = None
    """From a cell that is not empty."""
    typed: Callable[[int], Any] | None = None
    """From a number. Without it, the Python value is the text."""
    cut_mark: str | None = "+"
    """What ends text that is cut to its width. None for numbers, which sacct lets overflow."""
    sql: Callable[[str, Context], str] | None = None
    """SQL that spells a column of values, in place of `text`."""
    reads_nodelist: bool = False
    """Whether `text` gets the step's node list after the cell and a space. The list can be long,
    so the database sends it only once for each line."""


def _number(spell: Callable[[int, Style], str], typed: Callable[[int], Any] | None = int) -> Kind:
    def text(cell: str, context: Context) -> str:
        return spell(int(cell), context.style) if cell[-1].isdigit() else cell

    return Kind(text, typed)


def _pair(spell: Callable[[int | None, str, Context], str | None]) -> Kind:
    """For a cell that `paired` makes."""

    def text(cell: str, context: Context) -> str | None:
        number, _, rest = cell.partition(" ")
        return spell(int(number) if number else None, rest, context)

    return Kind(text)


def paired(number: str, text: str) -> str:
    """SQL for a cell with a number and a text, of which either can be null."""
    return f"concat({number}, ' ', {text})"


def _scaled(prefix: int, base: int = 1024) -> Callable[[int, Style], str]:
    return lambda n, style: tres_texts.scaled(n, prefix, style.units, style.convert, base)


def _moment(epoch: int, style: Style) -> str:
    standard = local_time(epoch)
    if style.time_format and not standard.startswith("@"):
        return time.strftime(style.time_format, time.localtime(epoch))
    return standard


def requested_frequency(kilohertz: int) -> str:
    if kilohertz & _FREQUENCY_IS_CODE:
        return spelling.NAMED_FREQUENCIES.get(kilohertz, "Unknown")
    return tres_texts.scaled(kilohertz, KILO, base=1000)


def _listed(text: str, context: Context, spell: Callable[[str, int], object]) -> str:
    named = ((context.tres_name(i), n) for i, n in counts_in(text).items() if n != NO_VAL64)
    return ",".join(
        sorted(f"{name}={'NONE' if n == INFINITE64 else spell(name, n)}" for name, n in named)
    )


def _allocation(text: str, context: Context) -> str:
    units, convert = context.style.units, context.style.convert
    return _listed(text, context, lambda name, count: allocated_amount(name, count, units, convert))


@lru_cache(maxsize=4096)
def _around_hosts(text: str, context: Context) -> list[str]:
    """The pieces of a list of nodes by TRES. Every second piece is a node's position."""
    return _listed(text, context, lambda _, position: f"\0{position}\0").split("\0")


def _tres_nodes(cell: str, context: Context) -> str:
    text, _, nodelist = cell.partition(" ")
    pieces = list(_around_hosts(text, context))
    hosts = {
        position: nth_host(nodelist, int(position)) or "(null)" for position in {*pieces[1::2]}
    }
    pieces[1::2] = map(hosts.__getitem__, pieces[1::2])
    return "".join(pieces)


def named(kind: str) -> Kind:
    """For an id, and its name if that is known."""
    return _pair(lambda number, name, context: context.named(kind, number, name))


def _seconds(seconds: int) -> timedelta:
    return timedelta(seconds=seconds)


TEXT = Kind()
NODELIST = Kind(lambda nodelist, _: nodelist)
NUMBER = Kind(typed=int, cut_mark=None)
RAW_MINUTES = Kind(typed=int)
COUNT = Kind(typed=int, sql=engine_formats.count)
DISK = Kind(typed=int, sql=engine_formats.disk)
TRES_USAGE = Kind(sql=engine_formats.tres_usage)
SECONDS = Kind(typed=_seconds, cut_mark=None, sql=lambda seconds, _: f"duration({seconds})")
MILLISECONDS = Kind(
    typed=lambda n: timedelta(milliseconds=n), sql=lambda n, _: f"duration({n} // 1000)"
)
MICROSECONDS = Kind(typed=lambda n: timedelta(microseconds=n), sql=lambda n, _: f"cpu_time({n})")
MINUTES = _number(lambda minutes, _: duration(minutes * 60), lambda m: _seconds(60 * m))
NODES = _number(lambda count, style: _scaled(PLAIN)(count, style._replace(units=None)))
MEBIBYTES = _number(_scaled(MEGA), lambda size: size * _MIB)
JOULES = _number(_scaled(PLAIN, 1000))
KILOHERTZ = Kind(
    lambda cell, context: _scaled(KILO, 1000)(float(cell), context.style),  # type: ignore[arg-type]
    lambda rate: rate * 1000,
)
FREQUENCY_REQUEST = _number(lambda code, _: requested_frequency(code), requested_frequency)
MOMENT = _number(_moment, lambda t: datetime.fromtimestamp(t, timezone.utc))._replace(cut_mark="")
FLAGS = _number(lambda flags, _: spelling.job_flags(flags), None)
LAYOUT = _number(lambda task_dist, _: spelling.layout(task_dist), None)
SLUID = _number(lambda number, _: sluid(number), None)
STATE = _pair(
    lambda state, killer, _: None if state is None else spelling.state(state, killer or None)
)
REASON = _pair(lambda n, release, _: None if n is None else reason(n, as_release(release)))
RESERVATION = _pair(lambda id_, cluster, context: context.names.reservation(cluster or None, id_))
HOST = _pair(lambda place, nodelist, _: nth_host(nodelist, place))._replace(reads_nodelist=True)
ALLOCATION = Kind(_allocation)
TRES_TASKS = Kind(lambda text, context: _listed(text, context, lambda _, task: task))
TRES_NODES = Kind(_tres_nodes, reads_nodelist=True)
EXPANDED_PATH = Kind(lambda arguments, _: patterns.expanded(arguments))
