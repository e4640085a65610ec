"""Amounts of CPUs, memory and generic resources (GRES), and their spellings."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from slurmpack.messages.tres_texts import allocated_amount

Gres = Counter[tuple[str, str | None]]
"""Counts by name and type, such as ("gpu", "a100")."""
_COUNT = re.compile(r"([0-9]{1,18})([KMGTP]?)", re.IGNORECASE)


@dataclass(slots=True)
class Share:
    """What a job holds of one node. Memory is in MiB."""

    cpus: int
    memory: int
    gres: Gres = field(default_factory=Counter)
    tasks: int = 1
    cpu_ids: tuple[int, ...] = ()


@lru_cache(maxsize=1024)
def gres_in(text: str | None) -> Gres:
    """From a node's `gpu:a100:4(S:0-1)`, or a job's `gres:gpu:2` or `gres/gpu=2`."""
    found: Gres = Counter()
    for entry in re.sub(r"\([^)]*\)", "", text or "").split(","):
        words = re.split("[:=]", re.sub("^gres[:/]", "", entry))
        name, *rest = (word for word in words if word != "no_consume")
        count = 1
        if rest and (match := _COUNT.fullmatch(rest[-1])):
            count = int(match[1]) << 10 * " KMGTP".index(match[2].upper() or " ")
            rest.pop()
        if count and name not in ("", "cpu", "none"):
            found[name, rest[0] if rest else None] += count
    return found


def gres_text(gres: Mapping[tuple[str, str | None], int]) -> str | None:
    return ",".join(":".join((*filter(None, kind), str(n))) for kind, n in gres.items()) or None


def gres_tres(gres: Gres) -> dict[str, int]:
    """As with `AccountingStorageTRES=gres/gpu`, all types count together."""
    totals: Counter[str] = Counter()
    for (name, _), count in gres.items():
        totals[f"gres/{name}"] += count
    return dict(totals)


def licenses_in(text: str | None) -> dict[str, int]:
    """From `solver:2,matlab` to counts by the TRES's name."""
    return {
        f"license/{name}": n for (name, _), n in gres_in((text or "").replace(";", ",")).items()
    }


def tres_text(counts: Mapping[str, int]) -> str | None:
    """As the controller spells it: `cpu=4,mem=800M`."""
    return ",".join(f"{k}={allocated_amount(k, n)}" for k, n in counts.items() if n) or None
