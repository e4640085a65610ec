"""From the text of `--format` to columns, and from cells to lines of text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from slurmpack.reports.sacct.drafts import SEPARATOR
from slurmpack.reports.sacct.fields import FIELDS, Field

VERSION, DATA_PARSER = "26.05.0", "v0.0.45"
"""The sacct whose formats these are, and the version of its JSON."""
DEFAULT = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
BRIEF = "JobID,State,ExitCode"
LONG = (
    "JobID,JobIDRaw,JobName,Partition,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,"
    "MaxRSSNode,MaxRSSTask,AveRSS,MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,"
    "MinCPUTask,AveCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,AveCPUFreq,ReqCPUFreqMin,"
    "ReqCPUFreqMax,ReqCPUFreqGov,ReqMem,ConsumedEnergy,MaxDiskRead,MaxDiskReadNode,"
    "MaxDiskReadTask,AveDiskRead,MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,"
    "ReqTRES,AllocTRES,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,"
    "TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutMax,"
    "TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutAve,TRESUsageOutTot"
)
_SUCCESSORS = {
    "allocgres": "AllocTRES",
    "reqgres": "ReqTRES",
    "reserved": "Planned",
    "resvcpu": "PlannedCPU",
    "resvcpuraw": "PlannedCPURAW",
}
_SCREEN_WIDTH = 80


def parse_format(text: str) -> list[Field]:
    """Names in any letter case or cut short, each with an optional `%WIDTH`. Raises ValueError."""
    columns = []
    for word in filter(None, map(str.strip, text.split(","))):
        name, percent, width = word.partition("%")
        if percent and not re.fullmatch(r"[-+]?[0-9]{1,4}", width):
            raise ValueError(f"{word!r}: a width is a number up to 9999, such as %20 or %-20")
        columns += [f._replace(width=int(width)) if percent else f for f in _fields_named(name)]
    if not columns:
        raise ValueError("no field is named; -e lists them")
    return columns


def _fields_named(name: str) -> Sequence[Field]:
    from difflib import get_close_matches

    wanted = name.lower()
    if wanted and "all".startswith(wanted):
        return FIELDS
    if wanted and (found := [field for field in FIELDS if field.name.lower().startswith(wanted)]):
        return found[:1]
    names = {field.name.lower(): field.name for field in FIELDS} | _SUCCESSORS
    hint = "".join(
        f"did you mean {names[close]}? " for close in get_close_matches(wanted, names, 1)
    )
    raise ValueError(f"sacct 26.05 has no field {name!r}; {hint}-e lists the fields")


def field_names() -> Iterator[str]:
    """The lines of `sacct -e`."""
    return in_rows([field.name for field in FIELDS])


def in_rows(words: Sequence[str], width: int = 19) -> Iterator[str]:
    count = _SCREEN_WIDTH // (width + 1)
    for start in range(0, len(words), count):
        yield " ".join(word.ljust(width) for word in words[start : start + count])


class Layout:
    def __init__(
        self,
        columns: Sequence[Field],
        delimiter: str | None = None,
        *,
        ends_with_delimiter: bool = False,
    ) -> None:
        """With no delimiter, the columns have fixed widths."""
        self.columns, self.delimiter = columns, delimiter
        self._ending = (delimiter or "") if ends_with_delimiter else ""
        self._template = "".join(f"%{column.width}s " for column in columns)
        self._length = sum(abs(column.width) + 1 for column in columns)

    def header(self) -> Iterator[str]:
        if self.delimiter is not None:
            yield self.joined([column.name for column in self.columns])
            return
        names = [column.name[: abs(column.width) or None] for column in self.columns]
        yield self.joined(names)
        yield self.joined(["-" * (abs(c.width) or len(c.name)) for c in self.columns])

    def lines(self, drafts: str) -> str:
        """From drafts whose gaps are filled."""
        if self.delimiter is None:
            rows = (line.split(SEPARATOR) for line in drafts[:-1].split("\n"))
            return "\n".join(map(self.joined, rows)) + "\n"
        ended = drafts.replace("\n", f"{SEPARATOR}\n") if self._ending else drafts
        return ended.replace(SEPARATOR, self.delimiter)

    def joined(self, cells: Sequence[str]) -> str:
        if self.delimiter is not None:
            return self.delimiter.join(cells) + self._ending
        padded = self._template % tuple(cells)
        if len(padded) == self._length:
            return padded
        return self._template % tuple(map(_cut, cells, self.columns))


def _cut(cell: str, column: Field) -> str:
    width, mark = abs(column.width), column.kind.cut_mark
    return cell[: width - len(mark)] + mark if 0 < width < len(cell) and mark is not None else cell
