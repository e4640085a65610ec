"""Imports on first use: a package's public names, and optional dependencies."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from slurmpack.errors import MissingExtraError


def lazy_names(
    package: str, names_by_module: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`.

    `names_by_module` maps a module below `slurmpack` to its names, separated by spaces.
    A name that is the module's own stands for the module.
    """
    homes = {name: module for module, names in names_by_module.items() for name in names.split()}

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"slurmpack.{homes[name]}")
        value = module if name == homes[name] else getattr(module, name)
        setattr(sys.modules[package], name, value)
        return value

    return load, lambda: sorted({*homes, *sys.modules[package].__all__})


def require(module: str, *, extra: str, purpose: str) -> None:
    """Call before importing code that needs `module`."""
    try:
        import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra, slurmpack[{extra}]: "
            f"in slurmpack's source folder, run pip install '.[{extra}]'"
        ) from error
