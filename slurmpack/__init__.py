"""Read and write Slurm's binary accounting protocol, for releases 14.03 to 26.05."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from slurmpack.errors import (
    DamagedInputError,
    DecodeError,
    EncodeError,
    LimitError,
    MissingExtraError,
    OutputError,
    SlurmpackError,
    TruncatedError,
    UnknownReleaseError,
    UnknownTypeError,
    UnreadableInputError,
)

__version__ = "0.1.0"
__all__ = [
    "RELEASES",
    "DamagedInputError",
    "DecodeError",
    "EncodeError",
    "LimitError",
    "MissingExtraError",
    "OutputError",
    "Record",
    "SlurmpackError",
    "TruncatedError",
    "UnknownReleaseError",
    "UnknownTypeError",
    "UnreadableInputError",
    "decode",
    "encode",
    "read",
    "read_tables",
    "schema",
]

if TYPE_CHECKING:
    from slurmpack.api import decode, encode, schema
    from slurmpack.export.reading import read_tables
    from slurmpack.sources.reading import read
    from slurmpack.sources.record import Record
    from slurmpack.wire.releases import RELEASES
else:
    # Loaded on first use, so that the pytest plugin costs an unrelated run nothing.
    _HOMES = {
        "RELEASES": "wire.releases",
        "Record": "sources.record",
        "decode": "api",
        "encode": "api",
        "load_ipython_extension": "notebook",
        "read": "sources.reading",
        "read_tables": "export.reading",
        "schema": "api",
    }
    _PUBLIC_PACKAGES = ("messages", "stepd", "testing", "wire")

    def __getattr__(name: str) -> Any:
        if name in _PUBLIC_PACKAGES:
            return import_module(f"slurmpack.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'slurmpack' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"slurmpack.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, *_PUBLIC_PACKAGES]
