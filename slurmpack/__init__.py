"""Read and write Slurm's binary accounting protocol, for releases 14.03 to 26.05."""

from typing import TYPE_CHECKING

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
from slurmpack.loading import lazy_names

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
    "connect",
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
    from slurmpack.export.connection import connect
    from slurmpack.export.reading import read_tables
    from slurmpack.messages.states import exit_code_and_signal, job_state_name, node_state_name
    from slurmpack.messages.tres_texts import format_tres, tres_counts
    from slurmpack.output.writing import write
    from slurmpack.sources.reading import read
    from slurmpack.sources.record import Record
    from slurmpack.wire.hostlist import compress_hostlist, expand_hostlist
    from slurmpack.wire.releases import RELEASES
else:
    # Loaded on first use, so that the pytest plugin costs an unrelated run nothing.
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "api": "decode encode schema",
            "export.reading": "read_tables",
            "export.connection": "connect",
            "messages.states": "exit_code_and_signal job_state_name node_state_name",
            "messages.tres_texts": "format_tres tres_counts",
            "notebook": "load_ipython_extension",
            "output.writing": "write",
            "sources.reading": "read",
            "sources.record": "Record",
            "wire.hostlist": "compress_hostlist expand_hostlist",
            "wire.releases": "RELEASES",
            **{name: name for name in ("dbd", "messages", "stepd", "testing", "wire")},
        },
    )
