"""Names from the output of `sacctmgr -P show tres`, `qos`, `assoc` and `reservation`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from slurmpack.errors import SlurmpackError
from slurmpack.jobs.names import Association, Names
from slurmpack.sources.files import single_file

_FORMATS = {
    "tres": "type,name,id",
    "qos": "id,name",
    "assoc": "cluster,id,account,user",
    "reservation": "cluster,id,name",
}
_LONGEST_HEADER = 4096
# A listing that was copied from a terminal comes with its command, and the next prompt.
_COMMAND = re.compile(r"[^|]*?(?:\bsacctmgr |[$#%>]$)")
# Up to 17.02 `show tres` leaves the delimiters out of its rows.
_RUN_TOGETHER = re.compile(r"(cpu|mem|energy|node|bb|gres|license)(.*?)(1[0-9]{3}|[1-4])")


def is_listing(path: str) -> bool:
    """Whether it is a file that starts with a header of sacctmgr's. A pipe can't be read twice."""
    if path == "-" or not os.path.isfile(path):
        return False
    try:
        with single_file(path) as source:
            start = source.peek(_LONGEST_HEADER).decode("utf-8-sig", "replace")
    except SlurmpackError:  # Reading it as an input will say what is wrong.
        return False
    lines = map(str.strip, start.splitlines())
    header = next((line for line in lines if line and not _COMMAND.match(line)), "")
    return bool(re.fullmatch(r"[\w /|]+", header, re.ASCII) and _kind(_columns(header)))


def learn_listing(names: Names, path: str) -> None:
    """The file may hold several listings, each under its header."""
    for kind, row, id_ in _rows(_lines(path), path):
        cluster = row.get("cluster") or None
        if kind == "tres":
            names.name_tres(id_, "/".join(filter(None, (row["type"], row["name"]))))
        elif kind == "qos":
            names.name_qos(id_, row["name"])
        elif kind == "reservation":
            names.name_reservation(cluster, id_, row["name"])
        elif row["user"]:
            names.name_association(cluster, id_, Association(row["account"], row["user"]))


def _lines(path: str) -> Iterator[str]:
    with single_file(path) as source:
        yield from (line.decode(errors="surrogateescape") for _, line in source.lines())
    if fault := source.any_fault():
        raise fault


def _columns(line: str) -> list[str]:
    return [cell.strip().lower() for cell in line.split("|")]


def _kind(columns: list[str]) -> str | None:
    if {"type", "name"} <= set(columns):
        return "tres"
    if {"account", "user"} <= set(columns):
        return "assoc"
    if "name" in columns and {"id", "priority", "cluster"} & set(columns):
        return "reservation" if "cluster" in columns else "qos"
    return None


def _rows(lines: Iterable[str], source: str) -> Iterator[tuple[str, dict[str, str], int]]:
    kind, columns = None, [""]
    for number, line in enumerate(lines, start=1):
        if not (line := line.strip()) or _COMMAND.match(line):
            continue
        place, cells = f"{source}: line {number}", [cell.strip() for cell in line.split("|")]
        if not any(map(str.isdecimal, cells)) and (found := _kind(_columns(line))):
            kind, columns = found, _columns(line.removesuffix("|"))
            if "id" not in columns:
                command = f"sacctmgr -P show {kind} format={_FORMATS[kind]}"
                raise SlurmpackError(f"{place}: the listing has no ID column; use `{command}`")
            continue
        if kind is None:
            break
        if kind == "tres" and (match := _RUN_TOGETHER.fullmatch(line)) and len(cells) == 1:
            cells = list(match.groups())
        if len(cells) < len(columns) or any(cells[len(columns) :]):
            raise SlurmpackError(f"{place}: {len(cells)} cells under {len(columns)} headings")
        row = dict(zip(columns, cells, strict=False))
        if not re.fullmatch(r"[0-9]{1,10}", row["id"]):
            raise SlurmpackError(f"{place}: the ID is not a number")
        yield kind, row, int(row["id"])
    if kind is None:
        raise SlurmpackError(
            f"{source}: does not start with the header that `sacctmgr -P show` prints for "
            f"{', '.join(_FORMATS)}"
        )
