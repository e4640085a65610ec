"""The limits of slurmctld's own loader, and of the slurmdbd behind it."""

from __future__ import annotations

from slurmpack.messages import behaviour
from slurmpack.sources.record import Record
from slurmpack.wire.releases import Release, accepted_by

OLD_RECORD_LIMIT = 16_384


def stops_at(payload_size: int, loader: Release) -> bool:
    """Whether every slurmctld of that release stops loading at a record of this size."""
    return payload_size > OLD_RECORD_LIMIT and loader < behaviour.LOADS_LARGE_RECORDS


def may_stop_at(payload_size: int, loader: Release) -> bool:
    """Whether that depends on the maintenance release, which a queue doesn't tell."""
    return payload_size > OLD_RECORD_LIMIT and loader == behaviour.LOADS_LARGE_RECORDS


def oversize_reason(payload_size: int, loader: Release) -> str:
    is_sure = stops_at(payload_size, loader)
    who = f"{loader}" if is_sure else f"before {behaviour.LOADS_LARGE_RECORDS_EXACTLY}"
    return (
        f"{payload_size:,} bytes: slurmctld {who} stops loading at a record "
        f"over {OLD_RECORD_LIMIT:,}"
    )


def releases_loaded_by(loader: Release) -> tuple[Release, ...]:
    return (loader,) if loader < behaviour.READS_QUEUE_VERSION else accepted_by(loader)


def needs_indexes(release: Release) -> bool:
    return release >= behaviour.NEEDS_INDEXES


def has_unknown_type(record: Record) -> bool:
    """Whether Slurm itself has no such message, so that slurmdbd refuses it."""
    return record.body is None and record.type.startswith("UNKNOWN_")
