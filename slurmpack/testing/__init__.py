"""Tools for testing code that speaks to Slurm. pytest finds the fixtures by itself."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["build", "build_usage", "messages"]

if TYPE_CHECKING:
    from slurmpack.testing.builders import build, build_usage
    from slurmpack.testing.strategies import messages
else:
    # Every pytest run imports this package, so nothing loads until it is asked for.
    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name != "messages":
            return getattr(import_module(f"{__name__}.builders"), name)
        from slurmpack.extras import require

        require("hypothesis", extra="testing", purpose="slurmpack.testing.messages")
        return import_module(f"{__name__}.strategies").messages

    def __dir__() -> list[str]:
        return __all__
