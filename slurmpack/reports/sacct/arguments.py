"""The values of sacct's filters, from their text. Each function raises ValueError."""

from __future__ import annotations

import re

from slurmpack.jobs.selection import WantedJob
from slurmpack.messages.words import STATES, reason_names
from slurmpack.reports.sacct.spelling import JOB_FLAGS
from slurmpack.wire.hostlist import expand_hostlist
from slurmpack.wire.sentinels import INFINITE
from slurmpack.wire.step_ids import STEP_NAMES

_COUNT = "([0-9]{1,10})([km]?)"
_MULTIPLES = {"": 1, "k": 1 << 10, "m": 1 << 20}
_PART = "[0-9]{1,8}"
_SPECIAL_STEPS = {name.lower(): number for number, name in STEP_NAMES.items()}
_NUMBER = "([0-9]{1,10})"
_JOB = re.compile(
    rf"(?:{_NUMBER}(?:_{_NUMBER}|\+{_NUMBER})?|(s[0-9a-z]{{13}}))"
    rf"(?:\.({'|'.join(_SPECIAL_STEPS)}|[0-9]{{1,10}})(?:\+{_NUMBER})?)?"
)


def parse_list(text: str) -> list[str]:
    if not (words := [word for part in text.split(",") if (word := part.strip())]):
        raise ValueError("the list is empty")
    return words


def parse_jobs(text: str) -> list[WantedJob]:
    wanted = []
    for word in parse_list(text):
        if not (match := _JOB.fullmatch(word.lower())):
            raise ValueError(f"{word!r} is not a job id such as 12, 12.0, 12.batch, 12_3 or 12+1")
        job, task, offset, unique, step, component = match.groups()
        numbers = [
            None if part is None else int(_SPECIAL_STEPS.get(part, part))
            for part in (job, task, offset, step, component)
        ]
        wanted.append(WantedJob(numbers[0], numbers[1], numbers[2], unique, *numbers[3:]))
    return wanted


def parse_states(text: str) -> list[int]:
    known = {name: number for number, names in STATES.items() for name in names}
    for word in (words := parse_list(text.upper())):
        if word not in known:
            listed = ", ".join(f"{name} ({short})" for name, short in STATES.values())
            raise ValueError(f"{word!r} is not a state that is stored; those are {listed}")
    return [known[word] for word in words]


def parse_ids(text: str) -> list[int]:
    for word in (words := parse_list(text)):
        if not re.fullmatch("[0-9]{1,10}", word):
            raise ValueError(f"{word!r} is not an id")
    return list(map(int, words))


def parse_nodes(text: str) -> list[str]:
    if not (nodes := expand_hostlist(text)):
        raise ValueError("the list is empty")
    return nodes


def parse_range(text: str) -> tuple[int, int]:
    """The least and the most, from `4`, `2-8` or `1k-2k`. `*` is any but none."""
    if text == "*":
        return 1, INFINITE
    if not (match := re.fullmatch(f"{_COUNT}(?:-{_COUNT})?", text.lower())):
        raise ValueError(f"{text!r} is not a number or a range such as 2-8")
    least = int(match[1]) * _MULTIPLES[match[2]]
    return least, int(match[3]) * _MULTIPLES[match[4]] if match[3] else least


def parse_minutes(text: str) -> int:
    """A time limit as sbatch takes it, rounded up."""
    if text.lower() in ("-1", "infinite", "unlimited"):
        return INFINITE
    if match := re.fullmatch(f"(?:({_PART})-)?({_PART}(?::{_PART}){{0,2}})", text):
        parts = list(map(int, match[2].split(":")))
        units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
        seconds = int(match[1] or 0) * 86400 + sum(map(int.__mul__, parts, units))
        if seconds:
            return -(-seconds // 60)
    raise ValueError(f"{text!r} is not a time limit such as 30, 2:00:00 or 1-12")


def parse_flags(text: str) -> int:
    known = {"none": 0} | {name.lower(): bit for bit, name in JOB_FLAGS.items()}
    flags = 0
    for word in parse_list(text):
        if word.lower() not in known:
            raise ValueError(f"{word!r} is not a flag; those are {', '.join(JOB_FLAGS.values())}")
        flags |= known[word.lower()]
    return flags


def parse_reasons(text: str) -> list[str]:
    known = {name.lower() for name in reason_names()}
    for word in (words := parse_list(text)):
        if word.lower() not in known:
            raise ValueError(f"{word!r} is not a reason; --helpreason lists them")
    return words


def parse_units(text: str) -> str:
    """sacct reads only the first letter, so `GB` is `G`."""
    return text[:1].upper()


def parse_yes_or_no(text: str) -> bool:
    if text.lower() not in ("yes", "y", "no", "n"):
        raise ValueError(f"{text!r} is neither yes nor no")
    return text.lower().startswith("y")
