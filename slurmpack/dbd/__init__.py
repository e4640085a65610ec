"""Talk to a slurmdbd, or be one."""

from typing import TYPE_CHECKING

from slurmpack.loading import lazy_names

__all__ = ["DbdClient", "DbdError", "DbdRefusedError", "DbdTimeoutError", "FakeDbd"]

if TYPE_CHECKING:
    from slurmpack.dbd.client import DbdClient
    from slurmpack.dbd.errors import DbdError, DbdRefusedError, DbdTimeoutError
    from slurmpack.dbd.fake import FakeDbd
else:
    # Loaded on first use: a client needs nothing of the server.
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "dbd.client": "DbdClient",
            "dbd.errors": "DbdError DbdRefusedError DbdTimeoutError",
            "dbd.fake": "FakeDbd",
        },
    )
