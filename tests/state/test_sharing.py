"""`extract` and JSON Lines take every file of a state folder, and keep its secrets."""

import json

import pytest

import slurmpack
from slurmpack.messages.state.nodes import SackdNode
from slurmpack.protocol.state import TYPES
from tests.recordings import each_lost
from tests.state.support import copied_whole_folder, whole_folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.name in TYPES)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def with_settings(tmp_path):
    folder = copied_whole_folder("26.05", tmp_path)
    nodes = list(slurmpack.read(folder / "node_state"))
    settings = nodes[0].file["settings"]
    settings.suspend_exc_nodes, settings.suspend_exc_parts = "hushnode[1-2]", "hushpart"
    settings.sackd_nodes = [
        SackdNode(protocol_version=11520, last_update=1, hostname="hush", nodeaddr="hush", port=9)
    ]
    slurmpack.write(folder / "node_state", nodes)
    assert (folder / "node_state").read_bytes().count(b"hush") == 4
    return folder


@each_lost()
def test_extract_copies_every_file(name, cli, tmp_path):
    assert cli("extract", whole_folder(name), "-o", tmp_path / "out").status == 0
    assert contents(tmp_path / "out") == contents(whole_folder(name))


def test_an_anonymous_folder_has_no_names_and_is_still_sound(cli, tmp_path):
    folder, out = with_settings(tmp_path), tmp_path / "out"
    (trigger,) = slurmpack.read(folder / "trigger_state")
    trigger.body.res_type, trigger.body.orig_res_id = 1, "2023"
    slurmpack.write(folder / "trigger_state", [trigger])
    assert cli("extract", folder, "--anonymize", "-o", out).status == 0
    before, after = contents(folder), contents(out)
    assert after.keys() == before.keys()
    for word in (
        b"hush",
        b"fan 3",
        b"maintenance",
        b"debug",
        b"lab",
        b"#!/bin",
        b"PATH=",
        b"/bin/",
    ):
        assert any(word in data for data in before.values()), word
        assert [name for name, data in after.items() if word in data] == []
    assert cli("check", out)[:2] == (0, "")


def test_the_settings_before_the_nodes_survive_json_lines(cli, tmp_path):
    original = with_settings(tmp_path) / "node_state"
    lines = cli("decode", original, "--format", "jsonl", "--show-secrets").out
    again = cli("decode", "-", "--format", "jsonl", "--show-secrets", stdin=lines.encode()).out
    assert cli("encode", "-", "-o", tmp_path / "copy", stdin=again.encode()).status == 0
    assert (tmp_path / "copy").read_bytes() == original.read_bytes()


def test_scripts_and_environments_are_secrets_that_name_their_job(cli):
    asked = ("decode", whole_folder("22.05"), "--type", "script,environment", "--job", 2023)
    for form in ([], ["--format", "jsonl"], ["-v"], ["--explain"]):
        hidden = cli(*asked, *form).out
        assert "script" in hidden
        assert "/bin" not in hidden
    shown = cli(*asked, "--format", "jsonl", "--show-secrets").out
    environment, script = map(json.loads, shown.splitlines())
    assert (script["release"], script["step_id"]["job_id"]) == ("22.05", 2023)
    assert script["body"]["script"].startswith("#!/bin/sh\n")
    assert "SLURM_CONF=/srv/etc/slurm.conf" in environment["body"]["environment"]


def test_a_damaged_script_is_not_shown_either(cli, tmp_path):
    path = copied_whole_folder("22.05", tmp_path) / "hash.3/job.2023/script"
    path.write_bytes(path.read_bytes()[:-3])
    for command in (["decode", "--explain"], ["check", "--format", "json"]):
        outcome = cli(*command, path)
        assert outcome.status == 1
        assert "/bin" not in outcome.out + outcome.err


@pytest.mark.parametrize(
    ("flags", "jobs"), [(["--job", 2023], [2023]), (["--user", 1002], [2024, 2025, 2026])]
)
def test_only_the_wanted_jobs_scripts_are_copied_and_a_note_says_so(cli, tmp_path, flags, jobs):
    wanted = {f"hash.{n % 10}/job.{n}/{file}" for n in jobs for file in ("script", "environment")}

    def extract(name, *more):
        said = cli("extract", whole_folder("26.05"), *flags, *more, "-o", tmp_path / name).err
        files = {path: data for path, data in contents(tmp_path / name).items() if "hash" in path}
        assert files.keys() == wanted
        return said, b"".join(files.values())

    said, data = extract("plain")
    assert f"holds jobs' scripts and environments ({len(wanted)} files)" in said
    assert b"#!/bin" in data
    said, data = extract("anonymous", "--anonymize")
    assert "holds" not in said
    assert not any(data)
