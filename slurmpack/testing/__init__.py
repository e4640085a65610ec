"""Tools for testing code that speaks to Slurm. pytest finds the fixtures by itself."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["FakeDbd", "FakeStepd", "build", "build_usage", "messages"]

if TYPE_CHECKING:
    from slurmpack.dbd.fake import FakeDbd
    from slurmpack.stepd.fake import FakeStepd
    from slurmpack.testing.builders import build, build_usage
    from slurmpack.testing.strategies import messages
else:
    # Every pytest run imports this package, so nothing loads until it is asked for.
    _HOMES = {
        "FakeDbd": "dbd.fake",
        "FakeStepd": "stepd.fake",
        "build": "testing.builders",
        "build_usage": "testing.builders",
        "messages": "testing.strategies",
    }

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "messages":
            from slurmpack.extras import require

            require("hypothesis", extra="testing", purpose="slurmpack.testing.messages")
        return getattr(import_module(f"slurmpack.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
