"""Optional dependencies, and the one-line message when one is missing."""

from importlib import import_module

from slurmpack.errors import MissingExtraError


def require(module: str, *, extra: str, purpose: str) -> None:
    """Call before importing code that needs `module`."""
    try:
        import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra, slurmpack[{extra}]: "
            f"in slurmpack's source folder, run pip install '.[{extra}]'"
        ) from error


def require_tables(purpose: str) -> None:
    for module in ("numpy", "pyarrow"):
        require(module, extra="tables", purpose=purpose)
