import json

import pytest


@pytest.fixture
def stats(cli):
    def run(*arguments):
        status, out, err = cli("stats", *arguments, "--format", "json")
        assert status == 0, err
        return json.loads(out)

    return run


@pytest.fixture
def timeline(cli):
    """Returns the lines of --format jsonl, and the notes."""

    def run(*arguments):
        status, out, err = cli("timeline", *arguments, "--format", "jsonl")
        assert status == 0, err
        return [json.loads(line) for line in out.splitlines()], err

    return run
