"""Checks a file that a command writes for Slurm. If `check` finds an error, no file is written."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO

from slurmpack.errors import OutputError, UnreadableInputError
from slurmpack.reports.checks.findings import Finding
from slurmpack.reports.checks.running import check
from slurmpack.sources.filters import Filters
from slurmpack.sources.record import Options
from slurmpack.wire.releases import Release

_LISTED_ERRORS = 5


class UnsoundOutputError(OutputError):
    def __init__(self, name: str, errors: list[Finding]) -> None:
        listed = [error.message for error in errors[:_LISTED_ERRORS]]
        if len(errors) > _LISTED_ERRORS:
            listed.append(f"and {len(errors) - _LISTED_ERRORS:,} more")
        super().__init__(f"nothing was written: `check` would refuse {name}: {'; '.join(listed)}")
        self.errors = errors


def require_sound(
    written: IO[bytes] | str,
    name: str,
    *,
    release: Release | None = None,
    on_warning: Callable[[Finding], object] = lambda warning: None,
) -> None:
    """Raises UnsoundOutputError. Call it when the output is complete, before it takes its `name`.

    `written` is the open file of `atomic_file`, or the path of an unfinished folder. `release`
    is what the user said with `--release`.
    """
    with ExitStack() as stack:
        if not isinstance(written, str):
            written.flush()
            descriptor = written.fileno()
            # State files are told apart by name, so the reader gets the name that is to come.
            label = "standard output" if name == "-" else name
            written = stack.enter_context(open(label, "rb", opener=lambda *_: os.dup(descriptor)))
            stack.callback(os.lseek, descriptor, written.tell(), os.SEEK_SET)
            written.seek(0)
        errors = []
        for item in check([written], Options(release), Filters(), None):
            if isinstance(item, UnreadableInputError):
                errors.append(Finding("error", "damage", name, None, str(item)))
            elif isinstance(item, Finding) and item.severity == "error":
                errors.append(item)
            elif isinstance(item, Finding):
                on_warning(item)
    if errors:
        raise UnsoundOutputError(name, errors)
