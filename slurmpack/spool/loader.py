"""The limits of slurmctld's own loader, and of the slurmdbd behind it."""

from __future__ import annotations

from slurmpack.sources.record import Record
from slurmpack.wire.releases import Release, V, accepted_by

OLD_RECORD_LIMIT = 16_384
OLD_LIMIT_LIFTED = "21.08.7"
INDEXES_NEEDED_SINCE = "25.11.5"


def stops_at(payload_size: int, loader: Release) -> bool:
    """Whether every slurmctld of that release stops loading at a record of this size."""
    return payload_size > OLD_RECORD_LIMIT and loader < V.v21_08


def may_stop_at(payload_size: int, loader: Release) -> bool:
    """Whether that depends on the maintenance release, which a queue doesn't tell."""
    return payload_size > OLD_RECORD_LIMIT and loader == V.v21_08


def oversize_reason(payload_size: int, loader: Release) -> str:
    who = f"{loader}" if stops_at(payload_size, loader) else f"before {OLD_LIMIT_LIFTED}"
    return (
        f"{payload_size:,} bytes: slurmctld {who} stops loading at a record "
        f"over {OLD_RECORD_LIMIT:,}"
    )


def releases_loaded_by(loader: Release) -> tuple[Release, ...]:
    """Until 16.05.9 slurmctld did not read the number in the version record."""
    return (loader,) if loader < V.v16_05 else accepted_by(loader)


def needs_indexes(release: Release) -> bool:
    """Whether its slurmdbd may ignore a job's completion that has no `db_index`."""
    return release >= V.v25_11


def has_unknown_type(record: Record) -> bool:
    """Whether Slurm itself has no such message, so that slurmdbd refuses it."""
    return record.type.startswith("UNKNOWN_")
