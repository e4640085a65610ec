"""Look up message types: their fields in wire order, and what changed between releases.

With no TYPE it lists the types that have a schema. 22.05+ means 22.05 and all later releases.

examples:
  slurmpack fields DBD_STEP_COMPLETE
  slurmpack fields 'DBD_GOT_*' --release 24.05
  slurmpack fields --changes 23.11 25.05
"""

from __future__ import annotations

import argparse
from collections.abc import Collection, Iterator

from slurmpack.cli.common import argument_type, release_argument
from slurmpack.cli.main import CLEAN
from slurmpack.errors import SlurmpackError, UnknownTypeError
from slurmpack.messages.catalog import MessageType, all_types, codec_for
from slurmpack.output.field_reference import (
    changes,
    numbers_text,
    records_in,
    releases_text,
    rows,
    title,
)
from slurmpack.sources.filters import parse_types
from slurmpack.wire.releases import RELEASES, Release


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "types",
        nargs="*",
        type=argument_type(parse_types),
        metavar="TYPE",
        help="a name or a pattern, such as 'DBD_STEP_*'",
    )
    view = parser.add_mutually_exclusive_group()
    view.add_argument("--release", type=release_argument, help="only what this release sends")
    view.add_argument(
        "--changes",
        nargs=2,
        type=release_argument,
        metavar=("OLD", "NEW"),
        help="what differs between two releases",
    )
    view.add_argument("--markdown", action="store_true", help="the whole reference as one page")


def run(args: argparse.Namespace) -> int:
    for line in _lines(args):
        print(line)
    return CLEAN


def _lines(args: argparse.Namespace) -> Iterator[str]:
    if args.markdown:
        from slurmpack.output.field_page import page

        if args.types:
            raise SlurmpackError("--markdown covers every type, so it takes no TYPE")
        return page()
    releases = (args.release,) if args.release else RELEASES
    types = [found for found in all_types() if not args.release or args.release in found.releases]
    if args.types:
        types = _chosen(types, args.types, args.release)
    if args.changes:
        return _changes(types, *args.changes)
    if args.types:
        return _fields(types, releases)
    return _aligned([_heading(found) for found in types])


def _chosen(
    types: list[MessageType], requests: list[set[str]], release: Release | None
) -> list[MessageType]:
    declared = {found.name for found in types}
    for names in requests:
        if len(names) == 1 and not names & declared:
            codec_for(min(names), release or RELEASES[-1])  # Raises with the reason.
        if not names & declared:
            raise UnknownTypeError(f"none of the {len(names)} matching types has a schema")
    return [found for found in types if any(found.name in names for names in requests)]


def _heading(found: MessageType) -> tuple[str, str, str]:
    place = f"{found.channel} {numbers_text(found)}".rstrip()
    return found.name, place, releases_text(found.releases)


def _fields(types: list[MessageType], releases: Collection[Release]) -> Iterator[str]:
    headings = {found.cls: "  ".join(_heading(found)) for found in types}
    for position, (cls, used) in enumerate(records_in(types, releases).items()):
        yield "\n" * bool(position) + headings.get(cls, title(cls))
        cells = [
            (row.field, row.type, "" if row.releases == used else releases_text(row.releases))
            for row in rows(cls, used)
        ]
        yield from (f"  {line}" for line in list(_aligned(cells)) or ["(no fields)"])


def _changes(types: list[MessageType], old: Release, new: Release) -> Iterator[str]:
    found = changes(types, old, new)
    if not found:
        has_schema = any(old in each.releases for each in types)
        yield "no changes" if has_schema else "no schema in either release"
    for subject, differences in found.items():
        yield subject
        yield from (f"  {difference}" for difference in differences)


def _aligned(lines: list[tuple[str, str, str]]) -> Iterator[str]:
    name_width = max((len(name) for name, _, _ in lines), default=0)
    # Only a type with releases after it needs padding, and some others are very long.
    type_width = max((len(kind) for _, kind, releases in lines if releases), default=0)
    for name, kind, releases in lines:
        yield f"{name:{name_width}}  {kind:{min(type_width, 40)}}  {releases}".rstrip()
