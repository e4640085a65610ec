"""Reads an archive's header, and settles the release in which to read its rows."""

from __future__ import annotations

from slurmpack.errors import DecodeError, UnreadableInputError
from slurmpack.messages.catalog import optional_codec
from slurmpack.protocol import archive
from slurmpack.protocol.archive import Header
from slurmpack.sources.inference import stated_release
from slurmpack.sources.stream import Input
from slurmpack.wire.releases import Release


def is_header(source: Input) -> bool:
    """The first look is short, so that a live input of another kind is not kept waiting."""
    if not archive.starts_with_version_and_time(source.peek(5)):
        return False
    return archive.has_table_label(source.peek(archive.SIGNATURE_BYTES))


def read_header(source: Input, named: Release | None) -> tuple[Header, str | None]:
    """The header and a remark on its release. Leaves the input at the first row."""
    start = source.position

    def release_and_remark(version: int) -> tuple[Release, str | None]:
        return stated_release(version, named, f"{source.name}: an archive")

    try:
        header = archive.parse_header(source.read, lambda version: release_and_remark(version)[0])
    except DecodeError as error:
        error.source, error.offset = source.name, start + (error.offset or 0)
        raise
    if not optional_codec(header.table, header.release):
        reason = f"Slurm {header.release} archives no {header.table}"
        raise UnreadableInputError(f"{source.name}: {reason}")
    return header, release_and_remark(header.protocol_version)[1]
