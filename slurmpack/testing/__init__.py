"""Tools for testing code that speaks to Slurm. pytest finds the fixtures by itself."""

from typing import TYPE_CHECKING

from slurmpack.loading import lazy_names

__all__ = [
    "FakeDbd",
    "FakeSlurm",
    "FakeStepd",
    "build",
    "build_usage",
    "frame_rpc",
    "messages",
    "parse_rpc",
]

if TYPE_CHECKING:
    from slurmpack.ctld.fake import FakeSlurm
    from slurmpack.dbd.fake import FakeDbd
    from slurmpack.rpcs import frame_rpc, parse_rpc
    from slurmpack.stepd.fake import FakeStepd
    from slurmpack.testing.builders import build, build_usage
    from slurmpack.testing.strategies import messages
else:
    # Every pytest run imports this package, so nothing loads until it is asked for.
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "ctld.fake": "FakeSlurm",
            "dbd.fake": "FakeDbd",
            "rpcs": "frame_rpc parse_rpc",
            "stepd.fake": "FakeStepd",
            "testing.builders": "build build_usage",
            "testing.strategies": "messages",
        },
    )
