"""One keyword-only dataclass per message type, for all releases, and the records inside them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from slurmpack.messages.archive import *
    from slurmpack.messages.dbd import *
    from slurmpack.messages.jobacctinfo import *
    from slurmpack.messages.rpc import *
    from slurmpack.messages.state import *
    from slurmpack.messages.stepd import *
    from slurmpack.messages.stepd_init import *
    from slurmpack.messages.tres import *
    from slurmpack.wire import StepId as StepId
else:

    def _public_classes() -> Any:
        from slurmpack.messages.catalog import declaration_modules
        from slurmpack.wire import StepId

        yield "StepId", StepId
        for module in declaration_modules():
            for name, value in vars(module).items():
                is_own_class = isinstance(value, type) and value.__module__ == module.__name__
                if is_own_class and not name.startswith("_"):
                    yield name, value

    # Making hundreds of dataclasses is slow, so each is made when first asked for.
    def __getattr__(wanted: str) -> Any:
        if wanted == "__all__":
            return sorted(name for name, _ in _public_classes())
        for name, value in _public_classes() if wanted[:1].isupper() else ():
            if name == wanted:
                globals()[name] = value
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {wanted!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
