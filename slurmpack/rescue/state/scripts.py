"""The folders under `hash.N`, which hold each batch job's script and environment."""

from __future__ import annotations

import os
import re
from pathlib import Path

from slurmpack.messages.catalog import codec_for
from slurmpack.protocol.state import BATCH_FILES
from slurmpack.wire.releases import Release

HASH_FOLDER = re.compile(r"hash\.[0-9]")
_JOB_FOLDER = re.compile(r"job\.([0-9]{1,10})")


def script_folders(folder: str) -> dict[int, str]:
    """By job id, each relative to the state folder."""
    return {
        int(match[1]): f"{parent}/{name}"
        for parent in sorted(filter(HASH_FOLDER.fullmatch, os.listdir(folder)))
        for name in os.listdir(os.path.join(folder, parent))
        if (match := _JOB_FOLDER.fullmatch(name))
    }


def is_whole(job_folder: str, release: Release) -> bool:
    for name in BATCH_FILES:
        path = Path(job_folder, name)
        if not path.is_file() or codec_for(name, release).attempt(path.read_bytes()) is None:
            return False
    return True
