"""Talk to a slurmdbd, or be one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["DbdClient", "DbdError", "DbdRefusedError", "DbdTimeoutError", "FakeDbd"]

if TYPE_CHECKING:
    from slurmpack.dbd.client import DbdClient
    from slurmpack.dbd.errors import DbdError, DbdRefusedError, DbdTimeoutError
    from slurmpack.dbd.fake import FakeDbd
else:
    # Loaded on first use: a client needs nothing of the server.
    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = {"DbdClient": "client", "FakeDbd": "fake"}.get(name, "errors")
        return getattr(import_module(f"{__name__}.{module}"), name)

    def __dir__() -> list[str]:
        return __all__
