"""Which state folder, and which job, a file belongs to."""

from __future__ import annotations

import os
import re

from slurmpack.protocol.state import BATCH_FILES

_BATCH_PATH = re.compile(
    r"(?P<folder>(.*[/:])?)hash\.[0-9]/job\.(?P<job_id>[0-9]{1,10})/[^/]+", re.DOTALL
)


def split_path(source_name: str) -> tuple[str, str]:
    """The folder, with its separator, and the file's name. A tarball's member is TARBALL:MEMBER."""
    start = max(map(source_name.rfind, "/:")) + 1
    return source_name[:start], source_name[start:]


def place_of(source_name: str) -> tuple[str, int | None]:
    """The state folder that a file belongs to, and the job whose `batch_folder` holds the file."""
    found = _BATCH_PATH.fullmatch(source_name)
    if not found and split_path(source_name)[1].startswith(BATCH_FILES):
        found = _BATCH_PATH.fullmatch(os.path.abspath(source_name))
    return (found["folder"], int(found["job_id"])) if found else (split_path(source_name)[0], None)
