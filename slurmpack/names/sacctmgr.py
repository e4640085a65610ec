"""Names from the output of `sacctmgr show`, with `-P`, `-p` or neither."""

from __future__ import annotations

import re
from collections.abc import Iterator

from slurmpack.names import Association, Names

_FORMATS = {
    "tres": "type,name,id",
    "qos": "id,name",
    "assoc": "cluster,id,account,user",
    "reservation": "cluster,id,name",
}
_HEADER = re.compile(r"[\w /|]+", re.ASCII)
_RULE = re.compile(r" *-+(?: -+)* *")
_NAMING_COLUMNS = ("cluster", "type", "name", "account", "user")
_OF_RESERVATIONS = {"cluster", "tres", "timestart", "timeend", "unusedwall", "nodes"}
# Up to 17.02 `show tres` leaves the delimiters out of its rows.
_RUN_TOGETHER = re.compile(r"(cpu|mem|energy|node|bb|gres|license)(.*?)(1[0-9]{3}|[1-4])")


class Listing:
    """One header and the rows under it. Its methods raise ValueError for what they can't use."""

    def __init__(self, kind: str, columns: list[str], widths: list[int]) -> None:
        """`widths` is empty if the cells are separated by `|`."""
        self._kind, self._columns, self._widths = kind, columns, widths
        self._cut_names = 0

    @classmethod
    def headed_by(cls, line: str, following: str) -> Listing | None:
        """None unless `line` is a header. Without `-P`, the line after it is a row of dashes."""
        if not _HEADER.fullmatch(line.strip()):
            return None
        widths = list(map(len, following.split())) if _RULE.fullmatch(following) else []
        if not widths:
            cells = line.strip().removesuffix("|").split("|")
        elif len(cells := line.split()) != len(widths):
            try:
                cells = _aligned_cells(line, widths)
            except ValueError:
                return None
        columns = [cell.strip().lower() for cell in cells]
        kind = None if any(map(str.isdecimal, columns)) else _kind(set(columns))
        return cls(kind, columns, widths) if kind else None

    def check(self) -> None:
        if "id" not in self._columns and "cluster" not in self._columns:
            raise ValueError(f"the listing has no ID column; {_advice(self._kind)}")
        if self._kind == "tres" and "name" not in self._columns:
            raise ValueError(f"the listing has no Name column; {_advice(self._kind)}")

    def notes(self) -> Iterator[str]:
        if "id" not in self._columns and self._kind in _FORMATS:
            yield f"with no ID column, the listing names only the cluster; {_advice(self._kind)}"
        if self._cut_names:
            yield f"left out {self._cut_names} name(s) that sacctmgr cut short with +; give it -P"

    def learn(self, names: Names, line: str) -> None:
        row = self._row(line)
        cut = self._cut_columns(row)
        self._cut_names += len(cut)
        if "cluster" in cut:
            # It is no cluster of the input, but shows that the listing has another.
            names.name_cluster(row["cluster"])
            return
        if cluster := row.get("cluster") or None:
            names.name_cluster(cluster)
        if "id" not in row or self._kind == "cluster":
            return
        if not re.fullmatch(r"[0-9]{1,10}", row["id"]):
            raise ValueError("the ID is not a number")
        id_ = int(row["id"])
        if self._kind == "assoc":
            account, user = ("" if c in cut else row.get(c, "") for c in ("account", "user"))
            names.name_association(cluster, id_, Association(account, user))
        elif cut:
            return
        elif self._kind == "tres":
            names.name_tres(id_, "/".join(filter(None, (row["type"], row["name"]))))
        elif self._kind == "reservation":
            names.name_reservation(cluster, id_, row["name"])
        elif row["name"]:
            names.name_qos(id_, row["name"])
        else:
            raise ValueError(f"a QOS must have a name; for TRES, {_advice('tres')}")

    def _row(self, line: str) -> dict[str, str]:
        count = len(self._columns)
        if self._widths:
            cells = _aligned_cells(line, self._widths)
        elif self._kind == "tres" and "|" not in line and (run := _RUN_TOGETHER.fullmatch(line)):
            cells = list(run.groups())
        else:
            cells = [cell.strip() for cell in line.split("|")]
        if len(cells) < count or any(cells[count:]):
            raise ValueError(f"{len(cells)} cells under {count} headings")
        return dict(zip(self._columns, cells, strict=False))

    def _cut_columns(self, row: dict[str, str]) -> list[str]:
        return [
            column
            for column, width in zip(self._columns, self._widths, strict=False)
            if column in _NAMING_COLUMNS and row[column].endswith("+")
            if len(_as_bytes(row[column])) == width or column == "account"  # `tree` indents these.
        ]


def _kind(columns: set[str]) -> str | None:
    if columns & {"wckey", "controlhost", "federation"}:
        return "cluster" if "cluster" in columns else None  # Their IDs are not those of jobs.
    if "type" in columns and columns & {"name", "id"}:
        return "tres"
    if {"account", "user"} <= columns or ("id" in columns and columns & {"account", "user"}):
        return "assoc"
    if "name" in columns and columns & {"id", "priority", "cluster"}:
        return "reservation" if columns & _OF_RESERVATIONS else "qos"
    return "cluster" if columns == {"cluster"} else None


def _advice(kind: str) -> str:
    return f"use `sacctmgr -P show {kind} format={_FORMATS[kind]}`"


def _aligned_cells(line: str, widths: list[int]) -> list[str]:
    """sacctmgr counts widths in bytes, and lets a long number push the rest of its row along."""
    rest, cells = _as_bytes(line), []
    for width in widths:
        end = width
        while rest[end : end + 1].isdigit() and rest[: end + 1].isdigit():
            end += 1
        if rest[end : end + 1].strip():
            raise ValueError("the cells are not under their headings")
        cells.append(rest[:end].strip().decode(errors="surrogateescape"))
        rest = rest[end + 1 :]
    return [*cells, rest.decode(errors="surrogateescape")] if rest.strip() else cells


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
