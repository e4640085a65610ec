"""sacct's listing of the rows that the database has."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from slurmpack.errors import SlurmpackError
from slurmpack.rescue.lost.facts import STATES, Facts, Place
from slurmpack.wire.sentinels import INFINITE

_NEEDED = (
    "JobID,JobIDRaw,JobName,User,Account,Partition,QOS,State,ExitCode,Submit,Eligible,Start,End,"
    "NodeList,AllocTRES,DBIndex,AssocID,Cluster"
)
# A range of times would hide held jobs, and one argument holds only so many ids. No job name can
# imitate a row, because its owner can't foresee the delimiter.
COMMAND = (
    """seq "$first" "$last" | xargs -n 5000 | tr ' ' , | SLURM_TIME_FORMAT=%s xargs -n 1 """
    f"""sacct -aXDP --delimiter="|$RANDOM|" -o {_NEEDED},"""
    "UID,GID,WCKey,TimelimitRaw,ReservationId,Suspended -j >known.psv"
)
_ADVICE = f"make the listing with: {COMMAND}"
_DELIMITER = re.compile(r"\|[0-9]+\||[|\t;,]")
_JOB = re.compile(r"([0-9]{1,10})(?:_([0-9]{1,10})|(_\[.*)|\+([0-9]{1,10}))?")
_STEP = re.compile(r"[0-9_+]+\.(batch|extern|interactive|[0-9+]+)")
_TIME = re.compile(r"(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d:\d\d:\d\d)(?:\.0+)?(Z|[-+]\d\d:\d\d)?")
_DURATION = re.compile(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)")
_NO_TIME = ("", "unknown", "none")
_LONGEST_NAME = 1024


def rows_in(lines: Iterable[str], file: str) -> Iterator[Facts]:
    """Raises SlurmpackError, since a row that is passed over would look like a lost job."""
    header: _Header | None = None
    broken, first_number = "", 0
    for number, line in enumerate(lines, start=1):
        try:
            if not broken and (found := _Header.of(line)):
                header = found
            elif header and (broken or header.is_row(line)):
                if (broken and header.fits(line)) or len(broken) > 2 * _LONGEST_NAME:
                    break
                # A line break in a job's name continues the row.
                text, first_number = (
                    (f"{broken}\n{line}", first_number) if broken else (line, number)
                )
                broken = "" if header.fits(text) else text
                if not broken and (row := _row(header.cells(text), Place(file, first_number))):
                    yield row
        except (ValueError, OverflowError, csv.Error) as error:
            raise SlurmpackError(f"{file}:{number}: {error}; {_ADVICE}") from None
    if broken:
        raise SlurmpackError(f"{file}:{first_number}: the row has too few cells; {_ADVICE}")
    if not header:
        raise SlurmpackError(f"{file}: has no header of `sacct -P`; {_ADVICE}")


class _Header:
    def __init__(self, line: str, delimiter: str) -> None:
        self._delimiter = delimiter
        # sacct quotes nothing, so a quote in its output is part of a name.
        self._is_csv = len(delimiter) == 1 and (delimiter != "|" or '"' in line)
        self._columns = [cell.strip().lower() for cell in self._split(line)]

    @classmethod
    def of(cls, line: str) -> _Header | None:
        if "jobid" not in line.lower() or not (delimiter := _DELIMITER.search(line)):
            return None
        header = cls(line, delimiter[0])
        lacking = [name for name in _NEEDED.split(",") if name.lower() not in header._columns]
        if {"JobID", "JobIDRaw"} <= set(lacking) or any(map(str.isdecimal, header._columns)):
            return None
        if lacking:
            raise ValueError(f"the listing lacks {', '.join(lacking)}")
        if doubled := {c for c in header._columns if c and header._columns.count(c) > 1}:
            raise ValueError(f"two columns are called {min(doubled)}")
        return header

    def is_row(self, line: str) -> bool:
        """Titles, prompts and empty rows are not."""
        cells = [cell.strip() for cell in self._split(line)]
        return (len(cells) > 1 and any(map(_JOB.match, cells))) or line.strip().isdecimal()

    def fits(self, text: str) -> bool:
        return len(self._split(text)) >= len(self._columns)

    def cells(self, text: str) -> dict[str, str]:
        """Cells beyond the header's come from delimiters in the job's name."""
        cells, name = self._split(text), self._columns.index("jobname")
        after_name = name + 1 + len(cells) - len(self._columns)
        row = [*cells[:name], "", *cells[after_name:]]
        named = dict(zip(self._columns, map(str.strip, row), strict=True))
        return named | {"jobname": self._delimiter.join(cells[name:after_name])}

    def _split(self, text: str) -> list[str]:
        if not self._is_csv:
            return text.split(self._delimiter)
        return next(csv.reader([text], delimiter=self._delimiter, skipinitialspace=True), [])


def _row(cells: dict[str, str], place: Place) -> Facts | None:
    """None for a step."""
    if _STEP.fullmatch(cells["jobid"]) and _STEP.fullmatch(cells["jobidraw"]) and not cells["user"]:
        return None
    if not (job := _JOB.fullmatch(cells["jobid"])):
        raise ValueError(f"JobID {cells['jobid']!r} is not a job")
    if (state := STATES.get(cells["state"].partition(" ")[0].upper())) is None:
        raise ValueError(f"State {cells['state']!r} is not a job's state")
    if not (submit := _time(cells, "Submit")):
        raise ValueError("the row has no Submit time")
    limit, nodes = cells.get("timelimitraw", ""), cells["nodelist"]
    suspended = _DURATION.fullmatch(cells.get("suspended", ""))
    days, hours, minutes, seconds = map(int, suspended.groups("0")) if suspended else (0, 0, 0, 0)
    return Facts(
        "listing",
        _number(cells, "JobIDRaw", 32),
        place,
        array_job_id=int(job[1]) if job[2] or job[3] else None,
        array_task_id=int(job[2]) if job[2] else None,
        het_job_id=int(job[1]) if job[4] else None,
        het_job_offset=int(job[4]) if job[4] else None,
        submit=submit,
        eligible=_time(cells, "Eligible"),
        start=_time(cells, "Start"),
        end=_time(cells, "End"),
        state=state,
        exit_code=int(bool(cells["exitcode"].strip("0:"))),
        suspended=((days * 24 + hours) * 60 + minutes) * 60 + seconds if suspended else None,
        name=cells["jobname"],
        user=cells["user"],
        uid=_number(cells, "UID", 32) if cells.get("uid") else None,
        gid=_number(cells, "GID", 32) if cells.get("gid") else None,
        account=cells["account"],
        cluster=cells["cluster"].lower(),
        partition=cells["partition"],
        qos=cells["qos"],
        wckey=cells.get("wckey") or None,
        time_limit=int(limit) if limit.isdecimal() else INFINITE if limit == "UNLIMITED" else None,
        nodes=None if nodes.lower() in ("", "none assigned") else nodes,
        allocated=cells["alloctres"] or None,
        db_index=_number(cells, "DBIndex", 64),
        assoc_id=_number(cells, "AssocID", 32),
        reservation_id=_number(cells, "ReservationId", 32) if cells.get("reservationid") else None,
    )


def _number(cells: dict[str, str], column: str, bits: int) -> int:
    text = cells[column.lower()]
    if not re.fullmatch("[0-9]{1,20}", text) or int(text) >> bits:
        raise ValueError(f"{column} {text!r} is not a whole number of {bits} bits")
    return int(text)


def _time(cells: dict[str, str], column: str) -> int | None:
    """In an hour that occurs twice, the first."""
    text = cells[column.lower()]
    if text.lower() in _NO_TIME:
        return None
    if re.fullmatch("[0-9]{9,10}", text):
        return int(text) if int(text) < INFINITE - 1 else None
    if not (time := _TIME.fullmatch(text)):
        raise ValueError(f"{column} {text!r} is not a time like 2026-03-01T14:30:05")
    spelled = "{}-{}-{}T{}{}".format(*time.groups("")).replace("Z", "+00:00")
    return int(datetime.fromisoformat(spelled).timestamp())
