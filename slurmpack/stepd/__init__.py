"""Talk to a slurmstepd, or be one."""

from typing import TYPE_CHECKING

from slurmpack.loading import lazy_names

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
    "find_step_of_pid",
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
    from slurmpack.protocol.stepd.sockets import StepSocket
    from slurmpack.stepd.async_client import AsyncStepdClient
    from slurmpack.stepd.client import StepdClient, find_step_of_pid
    from slurmpack.stepd.errors import StepdError, StepdRefusedError, StepdTimeoutError
    from slurmpack.stepd.fake import FakeStepd
    from slurmpack.stepd.merging import merge_usage
    from slurmpack.stepd.pipe import read_usage, write_usage
    from slurmpack.stepd.sockets import find_step_sockets
    from slurmpack.stepd.usage import new_usage, usage_from_rusage, with_usage
else:
    # Loaded on first use: a blocking client needs neither threads nor asyncio.
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "protocol.stepd.exchange": "Event Exchange",
            "protocol.stepd.sockets": "StepSocket",
            "stepd.async_client": "AsyncStepdClient",
            "stepd.client": "StepdClient find_step_of_pid",
            "stepd.errors": "StepdError StepdRefusedError StepdTimeoutError",
            "stepd.fake": "FakeStepd",
            "stepd.merging": "merge_usage",
            "stepd.pipe": "read_usage write_usage",
            "stepd.sockets": "find_step_sockets",
            "stepd.usage": "new_usage usage_from_rusage with_usage",
        },
    )
