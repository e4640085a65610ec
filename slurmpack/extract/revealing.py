"""Puts a mapping's originals back into a text, such as a vendor's answer."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from slurmpack.errors import SlurmpackError
from slurmpack.extract.hosts import original_hosts
from slurmpack.extract.mapping import entries_in
from slurmpack.extract.pseudonyms import HOST_OFFSET
from slurmpack.terminal import printable

# sacct ends a cell that is too narrow with a +.
_PSEUDONYM = re.compile(
    r"(?P<host>h-[0-9]{8}x)"
    r"(?:(?P<cut_numbers>\[[-0-9,]*\+|[0-9]+\+)|(?P<numbers>[0-9]+|\[[-0-9,]+\]))?"
    r"|(?P<word>[ugawcpq]_[0-9]{8}(?![0-9])|(?:[nt]|/f)_[0-9]{16})"
    r"|(?P<cut>(?:[ugawcpqnt]_|/f_|h-)[0-9]{5,15})\+"
    r"|(?P<number>(?<![0-9])2[01][0-9]{8}\b|(?<![0-9.])24[0-7](?:\.[0-9]{1,3}){3}"
    r"|2001:db8(?::[0-9a-f]{0,4}){2,6})"
)


class Revealed(NamedTuple):
    text: str
    known: int
    unknown: list[str]
    """The pseudonyms that stay in the text: the mapping lacks them, or too little is left."""


def revealed(text: str, mapping: str) -> Revealed:
    """Raises SlurmpackError if the text has pseudonyms, and the mapping has none of them."""
    found = {_name(match): match for match in _PSEUDONYM.finditer(text)}
    cut_lengths = {len(name) for name, match in found.items() if match["cut"]}
    candidates: dict[str, set[str]] = defaultdict(set)
    offsets: dict[str, dict[int, int]] = defaultdict(dict)
    for kind, pseudonym, original in entries_in(mapping):
        if kind != HOST_OFFSET:
            for name in {pseudonym, *(pseudonym[:n] for n in cut_lengths)}.intersection(found):
                # A job's name can hold what a terminal would obey.
                candidates[name].add(printable(original))
        elif (first := _PSEUDONYM.fullmatch(pseudonym)) and (first["numbers"] or "").isdecimal():
            digits = len(original) - len(original.rstrip("0"))
            offsets[first["host"]][digits] = int(first["numbers"][:20])
    originals = {name: min(fitting) for name, fitting in candidates.items() if len(fitting) == 1}
    if found and not originals:
        raise SlurmpackError(
            f"{mapping} has none of the text's pseudonyms, such as {next(iter(found))}: "
            "give the mapping of the run that made them"
        )

    def replace(match: re.Match[str]) -> str:
        if (original := originals.get(_name(match))) is None:
            return match[0]
        if match["cut_numbers"] or (match["cut"] or "").startswith("h-"):
            return f"{original}+"
        numbers = match["numbers"]
        return original_hosts(original, numbers, offsets[match["host"]]) if numbers else original

    # A number or an address may be no pseudonym at all.
    unknown = [name for name, m in found.items() if name not in originals and not m["number"]]
    return Revealed(_PSEUDONYM.sub(replace, text), len(originals), unknown)


def _name(match: re.Match[str]) -> str:
    return match["host"] or match["cut"] or match[0]
