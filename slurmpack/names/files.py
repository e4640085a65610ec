"""The files of `--names`: listings by sacctmgr and getent, and slurmctld's state files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise

from slurmpack.errors import DecodeError, SlurmpackError
from slurmpack.messages.state import OLDEST_RELEASE
from slurmpack.names import NAMING_FILES, Names
from slurmpack.names.sacctmgr import Listing
from slurmpack.sources.reading import Readers
from slurmpack.sources.recognition import Recognised, recognised_inputs
from slurmpack.sources.record import Note, Options, Problem, Record
from slurmpack.sources.state.identity import identify
from slurmpack.sources.unwrap.files import files_under, lines_of, single_file
from slurmpack.sources.unwrap.tarballs import is_tarball
from slurmpack.sources.unwrap.text import decoded

NameFiles = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None
_LONGEST_HEADER = 4096
# A listing that was copied from a terminal comes with its command, and the next prompt.
_COMMAND = re.compile(r"[^|\t;,]*?(?:\b(?:sacctmgr|getent) |[$#%>]$)")
_NAME_AND_ID = r"(?P<name>[^:|,;\"\x00-\x1f]+):[^:\s]*:(?P<id>[0-9]{1,10})"
_PASSWD = re.compile(rf"{_NAME_AND_ID}:[0-9]{{1,10}}:.*:[^:]*:[^:]*")
_GROUP = re.compile(rf"{_NAME_AND_ID}:[^:|]*")
# /etc/passwd itself can have comments and lines that include NIS, and a ticket adds fences.
_NOT_AN_ENTRY = re.compile(r"#|```|[-+][^|]*:")
_EMPTY_ROW_OR_RULE = re.compile(r'[-=+:|;,"\s]*')
_ROW_OF_SACCTMGR = re.compile(r"[^|]\|+[^|]")
_SECOND_CELL = re.compile(r"[|\t;,][^|;,\s]")
_MOST_TITLE_LINES = 10


def read_names(
    paths: NameFiles, report: Callable[[Problem], object], into: Names | None = None
) -> Names:
    """Raises SlurmpackError for a file that can't be used. `report` is given the notes."""
    names = into or Names()
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths or ():
        if not _holds_state(path := os.fspath(given)):
            _learn_listings(names, path, report)
        elif not _learn_state(names, path, report, is_supplied=True):
            raise SlurmpackError(
                f"{path}: has no names: they are in the state files {', '.join(NAMING_FILES)}, "
                f"from {OLDEST_RELEASE}"
            )
    return names


def learn_from_folders(
    names: Names, inputs: Iterable[object], report: Callable[[Problem], object]
) -> None:
    """From the state files under any of the inputs, for a reader that will itself skip them.

    A tarball is left alone, because it would have to be unpacked twice.
    """

    def note_damage(problem: Problem) -> None:
        if isinstance(problem, DecodeError):
            report(Note(f"some names may be missing: {problem}"))

    paths = [os.fspath(each) for each in inputs if isinstance(each, str | os.PathLike)]
    for path in paths:
        for file in files_under(path) if os.path.isdir(path) else [path]:
            if isinstance(file, str) and os.path.basename(file) in NAMING_FILES:
                _learn_state(names, file, note_damage, is_supplied=False)


def is_listing(path: str) -> bool:
    """Whether it is a file that starts like a listing. A pipe can't be read twice."""
    if path == "-" or not os.path.isfile(path):
        return False
    try:
        with single_file(path) as source:
            start = decoded(source.peek(_LONGEST_HEADER))
    except SlurmpackError:  # Reading it as an input will say what is wrong.
        return False
    for _, line, following in _after_title(_contents(start.splitlines())):
        listing = Listing.headed_by(line, following)
        return bool(_getent_entry(line) or (listing and listing.is_unmistakable))
    return False


def _holds_state(path: str) -> bool:
    """Whether it is a folder, a tarball or a state file."""
    if path == "-" or not os.path.isfile(path):
        return os.path.isdir(path)
    with single_file(path) as source:
        return is_tarball(source) or identify(source, Options()) is not None


def _learn_state(
    names: Names, path: str, report: Callable[[Problem], object], *, is_supplied: bool
) -> bool:
    """Returns whether it has names. A queue or saved jobs beside them are not read."""
    options, has_names = Options(state_files=frozenset(NAMING_FILES)), False
    readers = Readers(options)
    for item in recognised_inputs([path], options):
        if not isinstance(item, Recognised):
            # Such as a file that only SlurmUser may read.
            if not isinstance(item, Note) and any(name in str(item) for name in NAMING_FILES):
                report(item)
            continue
        found = identify(item.source, options) if item.kind == "state" else None
        for event in readers.read(*item) if found and found.type in NAMING_FILES else ():
            if isinstance(event, Record):
                names.learn(event, None, is_supplied=is_supplied)
                has_names = True
            else:
                report(event)
    return has_names


def _learn_listings(names: Names, path: str, report: Callable[[Problem], object]) -> None:
    listings: list[Listing] = []
    users: dict[int, str] = {}
    groups: dict[int, str] = {}
    contents = chain(_after_title(_contents(lines_of(path))), [(0, "", "")])
    for (number, line, following), (_, *upcoming) in pairwise(contents):
        listing = Listing.headed_by(line, following)
        try:
            if entry := _getent_entry(line):
                # Of several names for one id, the system uses the first.
                (users if entry.re is _PASSWD else groups).setdefault(
                    int(entry["id"]), entry["name"]
                )
            elif listing:
                listing.check()
                listings.append(listing)
            elif listings:
                listings[-1].learn(names, line)
            else:
                raise ValueError("not a line of `getent passwd` or `getent group`")
        except ValueError as error:
            is_one_cell = not _SECOND_CELL.search(line)
            if is_one_cell and not listing and Listing.headed_by(*upcoming):
                continue  # The next listing's title.
            raise SlurmpackError(f"{path}: line {number}: {error}") from None
    if not (listings or users or groups):
        raise SlurmpackError(
            f"{path}: does not start with the header that `sacctmgr show` prints for tres, qos, "
            "assoc or reservation, or with a line of `getent passwd` or `getent group`"
        )
    for uid, name in users.items():
        names.name_uid(uid, name)
    for gid, name in groups.items():
        names.name_gid(gid, name)
    for text in chain.from_iterable(listing.notes() for listing in listings):
        report(Note(f"{path}: {text}"))


def _getent_entry(line: str) -> re.Match[str] | None:
    return _PASSWD.fullmatch(line.strip()) or _GROUP.fullmatch(line.strip())


def _contents(lines: Iterable[str]) -> Iterator[tuple[int, str, str]]:
    """The lines that belong to a listing, each with its number and the line after it."""
    for number, (line, following) in enumerate(pairwise(chain(lines, [""])), start=1):
        text = line.strip()
        if _EMPTY_ROW_OR_RULE.fullmatch(text) or _NOT_AN_ENTRY.match(text):
            continue
        if _getent_entry(text) or not _COMMAND.match(text):
            yield number, line, following


def _after_title(contents: Iterator[tuple[int, str, str]]) -> Iterator[tuple[int, str, str]]:
    """Nothing, unless a header or a line of getent comes within the first few lines."""
    for number, line, following in islice(contents, _MOST_TITLE_LINES + 1):
        if _getent_entry(line) or Listing.headed_by(line, following):
            return chain([(number, line, following)], contents)
        # Rows that have lost their header, as with `sacctmgr -n`, are no title.
        if _ROW_OF_SACCTMGR.search(line) or "\0" in line:
            break
    return iter(())
