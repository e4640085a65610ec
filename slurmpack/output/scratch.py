"""Private temporary folders, which go with their owner or with the process."""

from __future__ import annotations

import shutil
import weakref

_FOLDERS: set[str] = set()


def remove_with(owner: object, folder: str) -> None:
    _FOLDERS.add(folder)
    weakref.finalize(owner, _remove, folder)


def remove_all() -> None:
    """For a process that is about to end by a signal, which runs no finalizer."""
    for folder in list(_FOLDERS):
        _remove(folder)


def _remove(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    _FOLDERS.discard(folder)
