"""Reads an archive's header, and settles the release in which to read its rows."""

from __future__ import annotations

from slurmpack.errors import DecodeError, UnknownReleaseError, UnreadableInputError
from slurmpack.messages.catalog import optional_codec
from slurmpack.protocol import archive
from slurmpack.protocol.archive import Header as Header
from slurmpack.sources.stream import Input
from slurmpack.wire.releases import Release, as_release


def is_header(source: Input) -> bool:
    """The first look is short, so that a live input of another kind is not kept waiting."""
    if not archive.starts_with_version_and_time(source.peek(5)):
        return False
    return archive.has_table_label(source.peek(archive.SIGNATURE_BYTES))


def read_header(source: Input, named: Release | None) -> tuple[Header, str | None]:
    """The header and a remark on its release. Leaves the input at the first row."""
    start = source.position
    try:
        header = archive.parse_header(
            source.read, lambda version: _release(version, named, source.name)[0]
        )
    except DecodeError as error:
        error.source, error.offset = source.name, start + (error.offset or 0)
        raise
    if not optional_codec(header.table, header.release):
        reason = f"Slurm {header.release} archives no {header.table}"
        raise UnreadableInputError(f"{source.name}: {reason}")
    return header, _release(header.protocol_version, named, source.name)[1]


def _release(version: int, named: Release | None, name: str) -> tuple[Release, str | None]:
    try:
        release = as_release(version)
    except UnknownReleaseError as error:
        if named:
            return named, f"{error}; read as {named}, so values may be wrong"
        hint = "name a release with --release to read it by that release's layouts"
        raise UnreadableInputError(f"{name}: an archive, but {error}; {hint}") from None
    is_overruled = named and named != release
    return release, f"the file says {release}, so --release is not used" if is_overruled else None
