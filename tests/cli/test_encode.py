import gzip
import json
import re
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import slurmpack
from slurmpack.messages.catalog import all_types, codec_for
from slurmpack.output.jsonl import dumps
from slurmpack.protocol.queue import framed, version_payload
from slurmpack.sources.json_lines.values import from_json
from slurmpack.testing.strategies import values_of
from tests.recordings import UNKNOWN_VERSION, busy, capture, each_capture

EVERYTHING = ("--format", "jsonl", "--show-secrets")


@pytest.fixture
def queue():
    return capture("22.05") / "dbd.messages"


@pytest.fixture
def lines(cli, queue):
    return cli("decode", queue, *EVERYTHING).out


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@each_capture()
def test_decode_then_encode_gives_the_same_file(cli, out, name):
    queue = capture(name) / "dbd.messages"
    lines = cli("decode", queue, *EVERYTHING).out
    assert cli("encode", "-", "-o", out, stdin=lines.encode()) == (0, "", "")
    assert out.read_bytes() == queue.read_bytes()


def test_byte_order_and_an_unknown_version_survive(cli, queue, out):
    known = b"\x05\xa2" + next(slurmpack.read(queue)).raw
    data = framed(version_payload(UNKNOWN_VERSION), "big") + framed(known, "big")
    lines = cli("decode", "-", "--release=22.05", *EVERYTHING, stdin=data).out
    assert cli("encode", "-", "-o", out, stdin=lines.encode()).status == 0
    assert out.read_bytes() == data


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--show-secrets"], "`check` would refuse"),
        ([], "line 50: UNKNOWN_9999 (release 22.05): field raw: the value is hidden"),
    ],
)
def test_a_queue_that_slurm_would_refuse_leaves_the_old_file(cli, queue, out, flags, complaint):
    data = queue.read_bytes() + framed(b"\x27\x0f?", "little")
    lines = cli("decode", "-", "--format=jsonl", *flags, stdin=data).out
    out.write_bytes(b"old")
    outcome = cli("encode", "-", "-o", out, "--force", stdin=lines.encode())
    assert (outcome.status, out.read_bytes()) == (2, b"old")
    assert complaint in outcome.err


@pytest.mark.parametrize("kind", all_types(), ids=lambda kind: kind.name)
def test_any_message_survives_json(kind):
    codecs = [codec_for(kind.name, release) for release in (kind.releases[0], kind.releases[-1])]

    @settings(max_examples=3)
    @given(st.tuples(*(values_of(codec.layout) for codec in codecs)))
    def check(messages):
        for codec, message in zip(codecs, messages, strict=True):
            restored = from_json(json.loads(dumps(message)), codec.layout)
            assert codec.encode(restored) == codec.encode(message)

    check()


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"```json\n# step 7 removed\n{text}```\n".encode(),
        lambda text: f"\n  {text}".replace("\n", "\n\n  ").rstrip().encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: "\n".join(
            json.dumps(json.loads(line), sort_keys=True) for line in text.splitlines()
        ).encode(),
    ],
)
def test_an_editors_habits_change_nothing(cli, queue, lines, out, edit):
    assert cli("encode", "-", "-o", out, stdin=edit(lines)).status == 0
    assert out.read_bytes() == queue.read_bytes()


def test_an_edit_reaches_the_file(cli, lines, out):
    cli("encode", "-", "-o", out, stdin=lines.replace('"name":"batch"', '"name":"é"', 1).encode())
    assert [record.body.name for record in slurmpack.read(out) if record.offset == 20] == ["é"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"db_index":0', '"db_index":1e19', "field db_index: needs an integer, not a float"),
        ('"db_index":0', f'"db_index":{1 << 64}', "field db_index"),
        ('"db_index":0', '"db_index":true', "field db_index: needs an integer"),
        ('"db_index":0', '"db_index":"0"', "field db_index: needs an integer"),
        ('"assoc_id":5', '"assoc_id":-1', "field assoc_id: the number is outside"),
        ('"assoc_id":5,', "", "field assoc_id: the field is missing"),
        ('"assoc_id"', '"asoc_id"', "field asoc_id: there is no such field"),
        ('"cwd":null', '"cwd":"/"', "field cwd: this release does not send it"),
        ('"name":"batch"', '"name":{"$text":"zz"}', "field name: the special form is misspelled"),
        ('"format_version":1', '"format_version":2', "a later slurmpack may read it"),
        ('"byte_order":"little"', '"byte_order":[]', "field file.byte_order"),
        ('"type":', '"type"', "not JSON at column"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_written(cli, lines, out, old, new, complaint):
    outcome = cli("encode", "-", "-o", out, stdin=lines.replace(old, new, 1).encode())
    assert outcome.status == 2
    assert "-: line 1: " in outcome.err
    assert complaint in outcome.err
    assert list(out.parent.iterdir()) == []


def test_releases_do_not_mix(cli, lines, out):
    other = cli("decode", capture("23.02") / "dbd.messages", *EVERYTHING).out
    outcome = cli("encode", "-", "-o", out, stdin=(lines + other).encode())
    assert (outcome.status, out.exists()) == (2, False)
    assert "one file has one release" in outcome.err


def test_the_input_is_never_the_output(cli, lines, tmp_path, out):
    source = tmp_path / "queue.jsonl"
    source.write_text(lines)
    out.symlink_to(source)
    outcome = cli("encode", source, "-o", out, "--force")
    assert (outcome.status, source.read_text()) == (2, lines)


@pytest.mark.parametrize("text", [b"", b"\n# nothing passed\n"])
def test_empty_input_leaves_the_old_file(cli, out, text):
    out.write_bytes(b"old")
    outcome = cli("encode", "-", "-o", out, "--force", stdin=text)
    assert (outcome.status, out.read_bytes()) == (2, b"old")
    assert "has no records" in outcome.err


def as_jq_prints(lines):
    """jq 1.6 prints the shortest digits that give the same double, and fills up with zeros."""

    def rounded(digits):
        return int(Decimal(repr(float(digits))))

    return "".join(json.dumps(json.loads(line, parse_int=rounded)) + "\n" for line in lines)


@pytest.mark.parametrize("has_check_key", [True, False])
def test_rounded_integers_are_refused(cli, out, has_check_key):
    saved = busy("26.05") / "state/job_state"
    text = cli("decode", saved, *EVERYTHING).out
    if not has_check_key:
        text, count = re.subn(r',"integer_check":\d+', "", text)
        assert count
    # Rounded, NO_VAL64 is out of range. These lines would all still encode.
    lines = [line for line in text.splitlines() if str(2**64 - 2) not in line]
    outcome = cli("encode", "-", "-o", out, stdin=as_jq_prints(lines).encode())
    assert (outcome.status, out.exists()) == (2, False)
    assert "were rounded" in outcome.err
    assert cli("encode", "-", "-o", out, stdin=text.encode()).status == 0
    assert out.read_bytes() == saved.read_bytes()


def test_other_commands_report_rounded_lines_too(cli):
    lines = cli("decode", busy("26.05") / "state/job_state", *EVERYTHING).out.splitlines()
    outcome = cli("decode", "-", stdin=as_jq_prints(lines).encode())
    assert (outcome.status, "were rounded" in outcome.err) == (1, True)


def test_lines_with_only_small_integers_may_pass_through_jq(cli, out):
    archive = next((capture("22.05") / "archive").glob("*_event_table_*"))
    lines = cli("decode", archive, *EVERYTHING).out.splitlines()
    assert cli("encode", "-", "-o", out, stdin=as_jq_prints(lines).encode()).status == 0
    assert out.read_bytes() == archive.read_bytes()


@pytest.mark.parametrize("type_", ["assoc_usage", "clustername", "job_state"])
def test_a_state_file_can_have_any_name_but_anothers(cli, out, type_):
    saved = busy("22.05") / "state" / type_
    lines = cli("decode", saved, *EVERYTHING).out.encode()
    assert cli("encode", "-", "-o", out, stdin=lines) == (0, "", "")
    assert out.read_bytes() == saved.read_bytes()
    wrong = out.with_name("node_state")
    assert (cli("encode", "-", "-o", wrong, stdin=lines).status, wrong.exists()) == (2, False)
