"""What the tests of `extract` share: private words from Slurm's own tables, and comparisons."""

import json
import socket

import slurmpack
from slurmpack.protocol.state import TYPES as STATE_TYPES
from tests.recordings import busy, expected_rows

_PRIVATE_COLUMNS = {
    "job_table.tsv": "account job_name partition work_dir submit_line admin_comment derived_es "
    "wckey std_out constraints licenses nodelist",
    "step_table.tsv": "step_name submit_line cwd",
    "resv_table.tsv": "resv_name",
    "event_table.tsv": "reason",
    "sacctmgr-user.psv": "User",
    "sacctmgr-account.psv": "Account Descr Org",
    "sacctmgr-wckey.psv": "WCKey",
    "sacctmgr-qos.psv": "Name",
    "sacctmgr-cluster.psv": "Cluster ControlHost",
}
# Shorter words turn up in any megabyte of numbers, so they are looked for as whole texts.
_SHORTEST_WORD = 5
# So are the names that are part of Slurm's own `afterok:12`, `12.batch` and `12.extern`.
_ALSO_SLURMS = {"after", "batch", "extern"}


def private_words(name):
    words = {"planted-", "lab.example", "MUNGE:", "#!/bin/", "/srv/", "a100", "solver", "eyJhbGciO"}
    for file, columns in _PRIVATE_COLUMNS.items():
        for row in expected_rows(name, file, busy):
            words.update(row.get(column) or "" for column in columns.split())
    words = {word.replace("\\n", "\n") for word in words - {"", "NULL", "*", "None assigned"}}
    found = {word.encode() for word in words - _ALSO_SLURMS if len(word) >= _SHORTEST_WORD}
    found |= {bytes([len(word) + 1]) + word.encode() + b"\0" for word in words if len(word) < 250}
    return found | {socket.inet_aton("127.0.0.1") * 2, b"\0\2" + socket.inet_aton("1.0.0.127")}


def leaks(folder, words):
    files = [path for path in folder.rglob("*") if path.is_file()]
    contents = {path: str(path.relative_to(folder)).encode() + path.read_bytes() for path in files}
    return {(path.name, word) for path, data in contents.items() for word in words if word in data}


def records(path):
    """With the state files of a folder."""
    is_folder = path.is_dir()
    named = [path / name for name in STATE_TYPES if is_folder and (path / name).exists()]
    return list(slurmpack.read([path, *named]))


def outline(found):
    """All that anonymizing must leave as it is, beside the bodies."""
    keys = "type release time step_id in_batch request_type reply_seconds return_code"
    return [
        # A credential whose sender is known becomes one of auth/none.
        [*(getattr(record, key) for key in keys.split()), record.uid is not None or record.auth]
        for record in found
    ]


def json_lines(outcome):
    assert outcome.status == 0, outcome.err
    return [json.loads(line) for line in outcome.out.splitlines()]
