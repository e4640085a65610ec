"""The kinds of value in sacct's columns: each as text, and as a Python value."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

from slurmpack.messages import tres_texts
from slurmpack.messages.tres_texts import KILO, MEGA, PLAIN
from slurmpack.output.units import duration, local_time
from slurmpack.reports.sacct.spelling import NAMED_FREQUENCIES

_MIB = 1 << 20
_FREQUENCY_IS_CODE = 1 << 31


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


class Placeholder(str):
    """What sacct prints where there is no value, such as `Unknown`."""

    __slots__ = ()


class Kind(NamedTuple):
    text: Callable[[Any, Style], str]
    typed: Callable[[Any], Any] = lambda value: value
    cut_mark: str | None = "+"
    """What ends text that is cut to its width. None for numbers, which sacct lets overflow."""


def scaled(number: float, prefix: int, style: Style, base: int = 1024) -> str:
    return tres_texts.scaled(number, prefix, style.units, style.convert, base)


def _cpu_time(microseconds: int, _: Style) -> str:
    seconds, milliseconds = divmod(microseconds // 1000, 1000)
    if seconds >= 3600 or not milliseconds:
        return duration(seconds)
    return f"{duration(seconds).removeprefix('00:')}.{milliseconds:03}"


def _disk(size: int, style: Style) -> str:
    if size > _MIB:
        return scaled(size / _MIB, MEGA, style)
    return f"{size / _MIB:.2f}M" if size else "0"


def _moment(epoch: int, style: Style) -> str:
    standard = local_time(epoch)
    if style.time_format and not standard.startswith("@"):
        return time.strftime(style.time_format, time.localtime(epoch))
    return standard


def _requested_frequency(kilohertz: int, _: Style) -> str:
    if kilohertz & _FREQUENCY_IS_CODE:
        return NAMED_FREQUENCIES.get(kilohertz, "Unknown")
    return scaled(kilohertz, KILO, Style(), 1000)


TEXT = Kind(lambda text, _: text)
NUMBER = Kind(lambda number, _: str(number), cut_mark=None)
COUNT = Kind(lambda count, style: scaled(count, PLAIN, style))
NODES = Kind(lambda count, style: scaled(count, PLAIN, style._replace(units=None)))
MEBIBYTES = Kind(lambda size, style: scaled(size, MEGA, style), lambda size: size * _MIB)
DISK = Kind(_disk)
JOULES = Kind(lambda joules, style: scaled(joules, PLAIN, style, 1000))
KILOHERTZ = Kind(lambda rate, style: scaled(rate, KILO, style, 1000), lambda rate: rate * 1000)
FREQUENCY_REQUEST = Kind(_requested_frequency, lambda code: _requested_frequency(code, Style()))
MOMENT = Kind(_moment, lambda epoch: datetime.fromtimestamp(epoch, timezone.utc), cut_mark="")
SECONDS = Kind(lambda seconds, _: duration(seconds), lambda s: timedelta(seconds=s), None)
MINUTES = Kind(lambda minutes, _: duration(minutes * 60), lambda m: timedelta(minutes=m))
RAW_MINUTES = NUMBER._replace(cut_mark="+")
MICROSECONDS = Kind(_cpu_time, lambda count: timedelta(microseconds=count))
MILLISECONDS = Kind(lambda count, _: duration(count // 1000), lambda n: timedelta(milliseconds=n))
