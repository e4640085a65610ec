"""The whole field reference as one Markdown page."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby, pairwise
from operator import attrgetter

from slurmpack.messages.catalog import MessageType, all_types
from slurmpack.output.field_reference import (
    Row,
    changes,
    numbers_text,
    records_in,
    releases_text,
    rows,
    title,
)
from slurmpack.wire.releases import RELEASES, Release

REGENERATE = "slurmpack fields --markdown > docs/reference/fields.md"
_MOST_INLINE_FIELDS = 3
_INTRODUCTION = f"""\
# Field reference

Generated from the declarations by `{REGENERATE}`. Don't edit it.
[Coverage](coverage.md) says which layouts were checked against Slurm's bytes.

The same answers are on the command line:

```console
$ slurmpack fields DBD_JOB_SUSPEND
DBD_JOB_SUSPEND  dbd 1427  14.03+
...
$ slurmpack fields DBD_GOT_USERS --changes 25.05 25.11
...
UserRec
  added def_qos_id (u32)
```

Fields are in wire order, and one that moved or changed its type has a row for each form. A field
with no releases beside it is sent whenever its record is. In other releases it is `None`.

| Type | In Python |
|---|---|
| u8 to u64, i32, time | `int`. A time is in epoch seconds. |
| str | `str`, or `None` for NULL. |
| float, double, long double | `float`, without the wire's factor of a million. |
| bitmaps | `Bitmap`, or `None`. |
| array of | `list`. |
| list of | `list`, or `None` for NULL. |
| optional | The value, or `None`. |
| by *field* | The type depends on that earlier field. |
| secret | Hidden in output unless `--show-secrets` is given. |
| A name | That class of `slurmpack.messages`. `DBD_GOT_QOS` has the class `DbdGotQos`. |
"""


def page() -> Iterator[str]:
    types = all_types()
    uses = records_in(types)
    tables = {cls: rows(cls, releases) for cls, releases in uses.items()}
    inline = {t.cls for t in types if len(tables[t.cls]) <= _MOST_INLINE_FIELDS}
    sections = sorted(uses.keys() - inline, key=title)
    names = set(map(title, sections))

    yield _INTRODUCTION
    for channel, members in groupby(types, attrgetter("channel")):
        yield f"## Types of the {channel} channel\n"
        yield from _table(
            ("Type", "Number", "Releases", "Fields"),
            (_type_cells(t, tables[t.cls] if t.cls in inline else None, names) for t in members),
        )
    yield "## Records\n"
    for cls in sections:
        yield f"### {title(cls)}\n"
        yield f"Releases {releases_text(uses[cls])}.\n"
        yield from _table(
            ("Fields", "Type", "Releases"), _field_cells(tables[cls], uses[cls], names)
        )
    yield "## Changes in each release"
    for old, new in reversed(list(pairwise(RELEASES))):
        yield f"\n### {new}\n"
        found = changes(types, old, new)
        for subject, differences in found.items():
            yield f"- {_linked(subject, names)}: {', '.join(differences)}"
        if not found:
            yield "No changes."


def _table(headings: tuple[str, ...], lines: Iterable[tuple[str, ...]]) -> Iterator[str]:
    for cells in (headings, ("---",) * len(headings), *lines):
        yield f"| {' | '.join(cells)} |"
    yield ""


def _linked(text: str, names: Collection[str]) -> str:
    return re.sub(r"\w+", lambda m: f"[{m[0]}](#{m[0].lower()})" if m[0] in names else m[0], text)


def _exception(row: Row, usual: Collection[Release]) -> str:
    return "" if row.releases == set(usual) else releases_text(row.releases)


def _type_cells(found: MessageType, few: list[Row] | None, names: set[str]) -> tuple[str, ...]:
    fields = found.name
    if few is not None:
        parts = ((f"`{row.field}`", row.type, _exception(row, found.releases)) for row in few)
        fields = "; ".join(" ".join(part).rstrip() for part in parts) or "none"
    return found.name, numbers_text(found), releases_text(found.releases), _linked(fields, names)


def _field_cells(
    table: list[Row], usual: set[Release], names: set[str]
) -> Iterator[tuple[str, ...]]:
    """Neighbours that differ only in name share a line."""
    for (kind, releases), alike in groupby(table, lambda row: (row.type, _exception(row, usual))):
        yield ", ".join(f"`{row.field}`" for row in alike), _linked(kind, names), releases
