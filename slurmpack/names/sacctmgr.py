"""Names from the output of `sacctmgr show`, with `-P`, `-p` or neither, or from a spreadsheet."""

from __future__ import annotations

import re
from collections.abc import Iterator

from slurmpack.names import Association, Names
from slurmpack.names.cells import Aligned, Delimited, as_bytes, form_of

_FORMATS = {
    "tres": "type,name,id",
    "qos": "id,name",
    "assoc": "cluster,id,account,user",
    "reservation": "cluster,id,name",
}
_HEADING = re.compile(r"(?i)\b(id|name|cluster|user)\b")
# A spreadsheet may show a whole number with decimals.
_ID = re.compile(r"([0-9]{1,10})(?:[.,]00?)?")
_NAMING_COLUMNS = ("cluster", "type", "name", "account", "user", "partition")
_OF_RESERVATIONS = {"cluster", "tres", "timestart", "timeend", "unusedwall", "nodes"}
# Up to 17.02 `show tres` leaves the delimiters out of its rows.
_RUN_TOGETHER = re.compile(r"(cpu|mem|energy|node|bb|gres|license)(.*?)(1[0-9]{3}|[1-4])")


class Listing:
    """One header and the rows under it. Its methods raise ValueError for what they can't use."""

    def __init__(self, kind: str, columns: list[str], form: Delimited | Aligned) -> None:
        self._kind, self._columns, self._form = kind, columns, form
        self._delimiter = form.delimiter if isinstance(form, Delimited) else None
        self._cut_names = 0

    @classmethod
    def headed_by(cls, line: str, following: str) -> Listing | None:
        """None unless `line` is a header."""
        if not _HEADING.search(line) or "{" in line:  # JSON has such words between commas too.
            return None
        form, cells = form_of(line, following), line.split()
        if not (isinstance(form, Aligned) and len(cells) == len(form.widths)):
            try:
                cells = form.cells(line)
            except ValueError:
                return None
        columns = [cell.lower() for cell in cells]
        kind = None if any(map(str.isdecimal, columns)) else _kind(set(columns) - {""})
        return cls(kind, columns, form) if kind else None

    @property
    def is_unmistakable(self) -> bool:
        """Other CSV files, such as an exported table of jobs, have columns like these too."""
        return "id" in self._columns or self._delimiter in (None, "|")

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
            # A cut-off name matches no cluster of the input, but shows the listing has another.
            names.name_cluster(row["cluster"])
            return
        # Slurm spells a cluster's name in lower case, whatever slurm.conf says.
        if cluster := row.get("cluster", "").lower() or None:
            names.name_cluster(cluster)
        if "id" not in row or self._kind == "cluster":
            return
        if not (number := _ID.fullmatch(row["id"])):
            raise ValueError("the ID is not a number")
        id_ = int(number[1])
        if self._kind == "assoc":
            account, user = ("" if c in cut else row.get(c, "") for c in ("account", "user"))
            names.name_association(cluster, id_, Association(account, user))
            if "partition" in row and "partition" not in cut:
                names.partitions[cluster, id_] = row["partition"]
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
        if self._kind == "tres" and self._delimiter == "|" and "|" not in line:
            run = _RUN_TOGETHER.fullmatch(line.rstrip())
            cells = list(run.groups()) if run else [line]
        else:
            cells = self._form.cells(line)
        count = len(self._columns)
        if self._delimiter == "|":  # With -p each line ends in one more.
            count -= not self._columns[-1]
            cells = cells if any(cells[count:]) else cells[:count]
        elif self._delimiter == "\t" and len(cells) > 1:  # Editors strip tabs from a line's end.
            cells += [""] * (count - len(cells))
        if len(cells) != count:
            raise ValueError(f"{len(cells)} cells under {count} headings")
        return dict(zip(self._columns, cells, strict=False))

    def _cut_columns(self, row: dict[str, str]) -> list[str]:
        widths = self._form.widths if isinstance(self._form, Aligned) else ()
        return [
            column
            for column, width in zip(self._columns, widths, strict=False)
            if column in _NAMING_COLUMNS and row[column].endswith("+")
            if len(as_bytes(row[column])) == width or column == "account"  # `tree` indents these.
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
