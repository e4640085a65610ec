"""`extract --reveal`, and the mapping file as it may come back from an editor."""

import gzip
import json

import pytest

from slurmpack.extract.mapping import remembered_in
from slurmpack.extract.texts import Texts
from slurmpack.wire.meanings import M
from tests.recordings import capture

HOSTS = "n[8-12,20],gpu[001-128],ws4471923,login,rack1n[3-4]"


@pytest.fixture
def mapping(tmp_path):
    return tmp_path / "private.map"


@pytest.fixture
def hidden(mapping):
    """The pseudonyms of a user, a job's name and HOSTS."""
    with remembered_in(str(mapping)) as pseudonyms:
        rewrite = Texts(pseudonyms).by_meaning
        return [rewrite[M.user]("josé"), rewrite[M.name]("train"), rewrite[M.hosts](HOSTS)]


@pytest.fixture
def reveal(cli, mapping):
    def run(*words, output="-"):
        text = " ".join(words).encode()
        return cli("extract", "-", "--reveal", "--mapping", mapping, "-o", output, stdin=text)

    return run


def test_names_and_the_numbers_of_hosts_come_back(reveal, hidden):
    assert reveal(*hidden) == (0, f"josé train {HOSTS}", "")


def test_what_a_narrow_column_cut_short_comes_back(reveal, hidden):
    user, name, hosts = hidden
    outcome = reveal(f"{user[:8]}+", f"{name[:9]}+", f"{hosts[:14]}+", f"{hosts[:9]}+")
    assert outcome == (0, "josé train n+ n+", "")


def test_another_runs_mapping_is_an_error(reveal, hidden, mapping, tmp_path):
    mapping.unlink()
    with remembered_in(str(mapping)) as pseudonyms:
        known = pseudonyms.of("user", "josé")
    outcome = reveal(*hidden, output=tmp_path / "out")
    assert (outcome.status, (tmp_path / "out").exists()) == (2, False)
    assert f"has none of the text's pseudonyms, such as {hidden[0]}" in outcome.err
    partly = reveal(known, hidden[0])
    assert partly[:2] == (1, f"josé {hidden[0]}")
    assert f"1 pseudonym, such as {hidden[0]}" in partly.err


def test_hosts_whose_numbers_were_kept_come_back_too(reveal, mapping):
    entry = {"kind": "host", "pseudonym": "h-72045118x", "original": "n"}
    mapping.write_text(f'{{"slurmpack_mapping": 1, "key": "{"ab" * 32}"}}\n{json.dumps(entry)}\n')
    assert reveal("h-72045118x[1-4,7]", "h-72045118x012") == (0, "n[1-4,7] n012", "")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: f"\n# for ticket 12\n{text}".rstrip().encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_mapping_is_read_and_extended_however_it_was_saved(cli, reveal, hidden, mapping, saved):
    mapping.write_bytes(saved(mapping.read_text()))
    assert reveal(*hidden).out == f"josé train {HOSTS}"
    out = mapping.with_name("out")
    flags = "--anonymize", "--mapping", mapping, "-o", out
    assert cli("extract", capture("22.05") / "dbd.messages", *flags).status == 0
    assert reveal(*hidden).out == f"josé train {HOSTS}"
    assert "nodes=n[1-" in reveal(cli("decode", out).out).out
