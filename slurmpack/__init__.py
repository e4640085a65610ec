"""Read and write Slurm's binary accounting protocol, for releases 14.03 to 26.05."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from slurmpack.errors import (
    DamagedInputError,
    DecodeError,
    EncodeError,
    LimitError,
    MalformedTextError,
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
    "MalformedTextError",
    "MissingExtraError",
    "OutputError",
    "Record",
    "SlurmpackError",
    "TruncatedError",
    "UnknownReleaseError",
    "UnknownTypeError",
    "UnreadableInputError",
    "compress_hostlist",
    "decode",
    "encode",
    "exit_code_and_signal",
    "expand_hostlist",
    "format_tres",
    "job_state_name",
    "node_state_name",
    "read",
    "read_tables",
    "schema",
    "tres_counts",
    "write",
]

if TYPE_CHECKING:
    from slurmpack.api import decode, encode, schema
    from slurmpack.export.reading import read_tables
    from slurmpack.messages.states import exit_code_and_signal, job_state_name, node_state_name
    from slurmpack.messages.tres_texts import format_tres, tres_counts
    from slurmpack.render.writing import write
    from slurmpack.sources.reading import read
    from slurmpack.sources.record import Record
    from slurmpack.wire.hostlist import compress_hostlist, expand_hostlist
    from slurmpack.wire.releases import RELEASES
else:
    # Loaded on first use, so that the pytest plugin costs an unrelated run nothing.
    _HOMES = {
        "RELEASES": "wire.releases",
        "Record": "sources.record",
        "compress_hostlist": "wire.hostlist",
        "decode": "api",
        "encode": "api",
        "exit_code_and_signal": "messages.states",
        "expand_hostlist": "wire.hostlist",
        "format_tres": "messages.tres_texts",
        "job_state_name": "messages.states",
        "load_ipython_extension": "notebook",
        "node_state_name": "messages.states",
        "read": "sources.reading",
        "read_tables": "export.reading",
        "schema": "api",
        "tres_counts": "messages.tres_texts",
        "write": "render.writing",
    }
    _PUBLIC_PACKAGES = ("dbd", "messages", "stepd", "testing", "wire")

    def __getattr__(name: str) -> Any:
        if name in _PUBLIC_PACKAGES:
            return import_module(f"slurmpack.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'slurmpack' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"slurmpack.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, *_PUBLIC_PACKAGES]
