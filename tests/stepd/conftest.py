import os
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def spool():
    """Short enough for a socket's address."""
    with tempfile.TemporaryDirectory(prefix="spool-", dir="/tmp") as folder:
        yield Path(folder)


@pytest.fixture
def path(spool):
    return spool / "n1_12.5"


@pytest.fixture(autouse=True)
def munge(spool, monkeypatch):
    """A stand-in for the command, so that no test reaches this machine's munged."""
    program = spool / "bin" / "munge"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho MUNGE:token:\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    return program
