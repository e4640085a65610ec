"""TRES texts: from the stored `1=4,2=800` to counts by name, and to sacct's `cpu=4,mem=800M`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from slurmpack.errors import MalformedTextError
from slurmpack.messages.tres import BUILT_IN_NAMES, parse_tres
from slurmpack.wire.sentinels import INFINITE64, NO_VAL64, known64

PREFIXES = ("", "K", "M", "G", "T", "P")
PLAIN, KILO, MEGA = range(3)


@lru_cache(maxsize=4096)
def counts_in(text: str | None) -> Mapping[int, int]:
    """By id, with NO_VAL64 and INFINITE64 kept. A malformed text has none."""
    try:
        counts = parse_tres(text)
    except ValueError:
        return {}
    return {id_: count & INFINITE64 for id_, count in counts.items()}


def count_in(text: str | None, tres_id: int) -> int | None:
    """Reads only that entry, because a text of usage is long and seldom comes again."""
    _, found, rest = f",{text}".rpartition(f",{tres_id}=")
    try:
        return known64(int(rest.partition(",")[0]) & INFINITE64) if found else None
    except ValueError:
        return None


def scaled(
    number: float, prefix: int, units: int | None = None, convert: bool = True, base: int = 1024
) -> str:
    """As sacct spells a size. `prefix` and `units` are positions in PREFIXES: from, and to.

    With no `units`, a binary size rises to a larger unit only while it stays exact, to a half.
    """
    if not int(number):
        return "0"
    if units is not None:
        number, prefix = number * float(base) ** (prefix - units), units
    elif convert:
        while number >= base and (base == 1000 or int(number) % 512 == 0):
            number, prefix = number / base, prefix + 1
    digits = str(int(number)) if number == int(number) else f"{number:.2f}"
    return digits + (PREFIXES[prefix] if prefix < len(PREFIXES) else "?")


def allocated_amount(name: str, count: int, units: int | None = None, convert: bool = True) -> str:
    """One TRES of an allocation or a request, where memory is in MiB."""
    if count == INFINITE64:
        return "NONE"
    is_memory = name in ("mem", "bb") or name.startswith("bb/") or name.endswith("/gpumem")
    return scaled(count, MEGA, units, convert) if is_memory else str(count)


def tres_counts(text: str | None, names: Mapping[int, str] | None = None) -> dict[str, int]:
    """From `1=4,2=800,1001=2` to `{"cpu": 4, "mem": 800, "1001": 2}`, without what is unset.

    `names` gives the site's own TRES, such as `{1001: "gres/gpu"}`.
    """
    return {name: count for name, count in _named(text, names) if known64(count) is not None}


def format_tres(text: str | None, names: Mapping[int, str] | None = None) -> str:
    """From `1=4,2=800` to `cpu=4,mem=800M`, as in sacct's AllocTRES and ReqTRES."""
    entries = (
        f"{name}={allocated_amount(name, count)}"
        for name, count in _named(text, names)
        if count != NO_VAL64
    )
    return ",".join(sorted(entries))


def _named(text: str | None, names: Mapping[int, str] | None) -> list[tuple[str, int]]:
    try:
        counts = parse_tres(text)
    except ValueError:
        raise MalformedTextError(f"{text!r:.60} is not a TRES text like 1=4,2=800") from None
    known = {**BUILT_IN_NAMES, **(names or {})}
    return [(known.get(id_, str(id_)), count & INFINITE64) for id_, count in counts.items()]
