"""What a field means, so that filters, text and anonymising need not guess from its name."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping

from slurmpack.wire.releases import Release


class M(enum.Enum):
    """The meaning of a field's value, or of each item if it is a list."""

    job_id = "job id"
    job_group = "array or heterogeneous job id"
    job_row = "job's database index"
    return_code = "return code"
    wait_status = "wait status"
    signal = "signal"
    uid = "uid"
    gid = "gid"
    user = "person"
    group = "group"
    account = "account"
    wckey = "wckey"
    cluster = "cluster"
    partition = "partition"
    qos = "QOS"
    name = "site-chosen name"
    hosts = "hosts"
    address = "address"
    path = "path"
    free_text = "free text"
    tres = "TRES by id"
    tres_names = "TRES by name"
    plain = "Slurm's own words"
    opaque = "undecoded"


class Naming:
    """A number that stands for words. `spell` keeps whatever has no name as a number."""

    def __init__(self, kind: str, spell: Callable[[int, Release], str]) -> None:
        self.value, self.spell = kind, spell


def Enum(names: Mapping[int, str]) -> Naming:
    return Naming("enum", lambda number, _: names.get(number, str(number)))


def Flags(names: Mapping[int, str]) -> Naming:
    """`names` is by each flag's value, not by its bit's position."""
    return Naming("flags", lambda number, _: "+".join(flag_names(number, names)) or "none")


def flag_names(flags: int, names: Mapping[int, str]) -> list[str]:
    values = (1 << bit for bit in range(flags.bit_length()) if flags >> bit & 1)
    return [names.get(value, f"{value:#x}") for value in values]


Meaning = M | Naming
