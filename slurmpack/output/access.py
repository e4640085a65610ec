"""Who may read an output: nobody who could not read every one of its inputs."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from slurmpack.sources.unwrap.files import files_under

_OWNER, _GROUP, _OTHERS = 0o700, 0o070, 0o007
_READ, _SEARCH = 0o444, 0o111
_ACLS = ("system.posix_acl_access", "system.posix_acl_default")


class Access(NamedTuple):
    """The mode, group and owner to give an output. An id of -1 is left as it is."""

    mode: int = 0o600
    group: int = -1
    owner: int = -1

    def apply(self, target: int | str) -> None:
        """To a file or a folder, by descriptor or path."""
        for ids in ((self.owner, -1), (-1, self.group)):
            with suppress(OSError):  # Only root gives a file away, or to a group that it isn't in.
                os.chown(target, *ids)
        status, mode = os.stat(target), self.mode
        has_other_group = self.group not in (-1, status.st_gid)
        if has_other_group:
            mode &= ~stat.S_IWGRP
        if not mode & stat.S_IROTH:
            # An ACL inherited from the folder lets its users in as far as the group's bits do.
            for name in _acls_of(target):
                with suppress(OSError):
                    os.removexattr(target, name)
            if has_other_group or _acls_of(target):
                mode &= _OWNER
        if stat.S_ISDIR(status.st_mode):
            mode |= (mode & _READ) >> 2
        os.chmod(target, mode)


PRIVATE = Access()


def access_for(output: str, inputs: Iterable[str], *, as_copy: bool = False) -> Access:
    """The widest access that gives `output` no reader that one of `inputs` lacks.

    The inputs are files or folders. A pipe has no known readers, so its output is private.
    `as_copy` is for a file that may take its input's place: the owner stays, whatever the umask.
    """
    mode = 0o666 if as_copy else 0o666 & ~_umask()
    owners, groups, admitted_groups = set(), set(), set()
    try:
        for path, status in _barriers(output, inputs):
            if stat.S_ISDIR(status.st_mode):
                passes = status.st_mode & _SEARCH
            else:
                passes = status.st_mode & _READ
                mode &= status.st_mode | _OWNER
                owners.add(status.st_uid)
                groups.add(status.st_gid)
            # With an ACL, the group's bits are a mask, and say nothing of the group.
            if not passes & _GROUP or _ACLS[0] in _acls_of(path):
                mode &= _OWNER
            elif not passes & _OTHERS:
                mode &= ~_OTHERS
                admitted_groups.add(status.st_gid)
    except OSError:
        return PRIVATE
    if not owners or len(admitted_groups) > 1:
        mode &= _OWNER
    group = _only(admitted_groups or (groups if as_copy else set()))
    if groups != {group}:
        mode &= ~stat.S_IWGRP
    return Access(mode, group, _only(owners) if as_copy else -1)


def access_of(original: str, *, copied_to: str | None = None) -> Access:
    """For one entry of a folder that is copied whole: the original's owner, group and mode.

    Give `copied_to` for the folder itself, which also stands in for the folders above the original.
    """
    status = os.stat(original)
    mode = status.st_mode & (_OWNER if _ACLS[0] in _acls_of(original) else 0o777)
    if copied_to:
        passed = set(PurePath(os.path.realpath(copied_to)).parents)
        for folder in set(PurePath(os.path.realpath(original)).parents) - passed:
            above = os.stat(folder)
            if not above.st_mode & _SEARCH & _GROUP or _ACLS[0] in _acls_of(str(folder)):
                mode &= _OWNER
            elif not above.st_mode & _SEARCH & _OTHERS:
                mode &= ~_OTHERS if above.st_gid == status.st_gid else _OWNER
    return Access(mode, status.st_gid, status.st_uid)


def _barriers(output: str, inputs: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Each input file, and each folder above one that a reader of `output` need not pass too."""
    passed = set(PurePath(os.path.realpath(output)).parents)
    for given in inputs:
        if given == "-" or not (os.path.isfile(given) or os.path.isdir(given)):
            raise OSError(f"{given} has no known readers")
        for found in files_under(given) if os.path.isdir(given) else [given]:
            if isinstance(found, str):
                path = os.path.realpath(found)
                yield path, os.stat(path)
                for folder in PurePath(path).parents:
                    if folder in passed:
                        break
                    passed.add(folder)
                    yield str(folder), os.stat(folder)


def _only(ids: set[int]) -> int:
    return min(ids) if len(ids) == 1 else -1


def _acls_of(target: int | str) -> list[str]:
    with suppress(OSError, AttributeError):  # Only Linux has `listxattr`.
        return [name for name in os.listxattr(target) if name in _ACLS]
    return []


def _umask() -> int:
    os.umask(umask := os.umask(0o077))
    return umask
