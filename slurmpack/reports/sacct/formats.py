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
from functools import lru_cache, partial
from typing import Any, NamedTuple

from slurmpack.messages import tres, tres_texts
from slurmpack.messages.tres_texts import KILO, MEGA, PLAIN, allocated_amount, counts_in
from slurmpack.messages.words import reason, sluid
from slurmpack.names import Names
from slurmpack.output.units import duration, local_time
from slurmpack.reports.sacct import engine_formats, patterns, spelling
from slurmpack.reports.sacct.drafts import Draft, Speller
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
    usual_tres: dict[str, list[int]] = field(default_factory=dict)
    """For each column of usage, the ids that the database spells, in the order of their names."""

    def named(self, kind: str, number: object, name: str | None) -> str | None:
        if name or number is None:
            return name
        self.unnamed.add(kind)
        return str(number)

    def tres_name(self, id_: int) -> str:
        return self.named("TRES", id_, self.names.tres.get(id_)) or ""

    def is_percentage(self, tres_id: int) -> bool:
        return self.names.tres.get(tres_id, "").endswith("/gpuutil")


class Kind(NamedTuple):
    text: Speller | None = None
    """From a cell that is not empty."""
    typed: Callable[[int], Any] | None = None
    """From a number. Without it, the Python value is the text."""
    cut_mark: str | None = "+"
    """What ends text that is cut to its width. None for numbers, which sacct lets overflow."""
    sql: Callable[[str, Draft], str] | None = None
    """From SQL for a value to SQL for its text. Without it, the draft has a gap for `text`."""
    reads_nodelist: bool = False
    """Whether `text` gets the step's node list after the cell and a space."""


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


def _listed(text: str, context: Context, spell: Callable[[int, int], object]) -> str:
    entries = (
        f"{context.tres_name(id_)}={'NONE' if count == INFINITE64 else spell(id_, count)}"
        for id_, count in counts_in(text).items()
        if count != NO_VAL64
    )
    return ",".join(sorted(entries))


def _allocation(text: str, context: Context) -> str:
    units, convert = context.style.units, context.style.convert
    return _listed(
        text, context, lambda id_, n: allocated_amount(context.tres_name(id_), n, units, convert)
    )


def _usage(text: str, context: Context) -> str:
    def amount(id_: int, count: int) -> object:
        if id_ == tres.CPU:
            return duration(count // 1000)
        return count if context.is_percentage(id_) else _scaled(PLAIN)(count, context.style)

    return _listed(text, context, amount)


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


def _time(unit: str, macro: str, argument: str = "{}") -> Kind:
    return Kind(
        typed=lambda count: timedelta(**{unit: count}),
        sql=lambda value, draft: f"{macro}({draft.named(argument.format(value))})",
    )


TEXT = Kind(sql=engine_formats.text)
NODELIST = Kind(lambda nodelist, _: nodelist)
NUMBER = Kind(typed=int, cut_mark=None, sql=lambda number, draft: draft.named(number))
RAW_MINUTES = NUMBER._replace(cut_mark="+")
COUNT = Kind(typed=int, sql=engine_formats.count)
DISK = Kind(typed=int, sql=engine_formats.disk)
TRES_USAGE = Kind(_usage, sql=partial(engine_formats.tres_usage, otherwise=_usage))
SECONDS = _time("seconds", "duration")._replace(cut_mark=None)
MILLISECONDS = _time("milliseconds", "duration", "({}) // 1000")
MICROSECONDS = _time("microseconds", "cpu_time", "try_cast(({}) // 1000 as bigint)")
MINUTES = _number(lambda minutes, _: duration(minutes * 60), lambda m: timedelta(minutes=m))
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
