"""Sets of an array's tasks. Each is a number whose bits are the tasks, as in Slurm's masks."""

from __future__ import annotations

import re
from collections.abc import Iterator

_RANGE = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10})(?::([0-9]{1,10}))?)?")


def parse_tasks(text: str, size: int) -> int:
    """From `1,4-8:2`, perhaps in brackets. 0 if it is malformed, or a task is not below `size`."""
    tasks = 0
    for part in text.strip("[]").partition("%")[0].split(","):
        if not (match := _RANGE.fullmatch(part)):
            return 0
        first, last, step = int(match[1]), int(match[2] or match[1]), int(match[3] or 1)
        if not (first <= last < size and step):
            return 0
        count = (last - first) // step + 1
        tasks |= int("1" + ("0" * (min(step, size) - 1) + "1") * (count - 1), 2) << first
    return tasks


def each_task(tasks: int) -> Iterator[int]:
    return (one.start() for one in re.finditer("1", f"{tasks:b}"[::-1]))


def first_task(tasks: int) -> int:
    return (tasks & -tasks).bit_length() - 1


def mask_text(tasks: int) -> str | None:
    return f"0x{tasks:X}" if tasks else None
