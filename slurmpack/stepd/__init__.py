"""Talk to a slurmstepd, or be one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = [
    "AsyncStepdClient",
    "Event",
    "Exchange",
    "FakeStepd",
    "StepSocket",
    "StepdClient",
    "StepdError",
    "StepdRefusedError",
    "StepdTimeoutError",
    "find_step_sockets",
    "merge_usage",
    "new_usage",
    "read_usage",
    "usage_from_rusage",
    "with_usage",
    "write_usage",
]

if TYPE_CHECKING:
    from slurmpack.protocol.stepd.exchange import Event, Exchange
    from slurmpack.stepd.async_client import AsyncStepdClient
    from slurmpack.stepd.client import StepdClient
    from slurmpack.stepd.errors import StepdError, StepdRefusedError, StepdTimeoutError
    from slurmpack.stepd.fake import FakeStepd
    from slurmpack.stepd.merging import merge_usage
    from slurmpack.stepd.pipe import read_usage, write_usage
    from slurmpack.stepd.sockets import StepSocket, find_step_sockets
    from slurmpack.stepd.usage import new_usage, usage_from_rusage, with_usage
else:
    # Loaded on first use: reading a trace needs neither threads nor asyncio.
    _MODULES = (
        "stepd.errors", "stepd.sockets", "stepd.usage", "stepd.merging", "protocol.stepd.exchange",
        "stepd.client", "stepd.pipe", "stepd.fake", "stepd.async_client",
    )  # fmt: skip

    def __getattr__(name: str) -> Any:
        for module in _MODULES if name in __all__ else ():
            if found := getattr(import_module(f"slurmpack.{module}"), name, None):
                globals()[name] = found
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
