"""One message as bytes or as a hex dump."""

import textwrap

import pytest

import slurmpack
from tests.recordings import capture

NAMED = ("--type", "DBD_STEP_COMPLETE", "--release", "22.05")


def rows(data):
    for start in range(0, len(data), 16):
        row = data[start : start + 16]
        yield start, row, "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)


def xxd(data):
    return "".join(f"{at:08x}: {row.hex(' ', -2):39}  {text}\n" for at, row, text in rows(data))


def squeezed(data, line, last):
    lines, previous = [], None
    for at, row, text in rows(data):
        if row != previous:
            lines.append(line(at, row, text))
        elif lines[-1] != "*":
            lines.append("*")
        previous = row
    assert "*" in lines
    return "\n".join([*lines, last, ""])


def canonical(data):
    def line(at, row, text):
        return f"{at:08x}  {row[:8].hex(' '):23}  {row[8:].hex(' '):23}  |{text}|"

    return squeezed(data, line, f"{len(data):08x}")


DUMPS = {
    "one line": bytes.hex,
    "wrapped": lambda data: textwrap.fill(data.hex(), 61),
    "spaced": lambda data: textwrap.fill(data.hex(" ").upper(), 48),
    "0x": lambda data: ", ".join(f"0x{byte:02x}" for byte in data),
    "xxd": xxd,
    "hexdump -C": canonical,
    "od": lambda data: squeezed(
        data, lambda at, r, _: f"{at:07o} {r.hex(' ')}", f"{len(data):07o}"
    ),
}
PASTINGS = {
    "clean": str.encode,
    "CRLF and BOM": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "coloured": lambda text: text.replace("ff", "\x1b[1;34mff\x1b[0m").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "indented": lambda text: textwrap.indent(text, "    ").encode(),
    "quoted": lambda text: textwrap.indent(text, "> ").encode(),
    "prompts": lambda text: f"[root@n1 ~]# xxd body\n{text}\n[root@n1 ~]# \n".encode(),
    "ticket": lambda text: f"Here it is:\n\n```\n{text}\n```\nThanks\n".encode(),
}


@pytest.fixture(scope="module")
def body():
    records = slurmpack.read(capture("22.05") / "dbd.messages")
    return next(record.raw for record in records if record.type == "DBD_STEP_COMPLETE")


@pytest.fixture
def clean(cli, body):
    outcome = cli("decode", "-", "-v", *NAMED, stdin=body)
    assert "step=1014.0 CANCELLED exit=0:9" in outcome.out
    return outcome


@pytest.mark.parametrize("dump", DUMPS.values(), ids=DUMPS)
@pytest.mark.parametrize("paste", PASTINGS.values(), ids=PASTINGS)
def test_a_dump_reads_as_its_bytes(cli, body, clean, dump, paste):
    assert cli("decode", "-", "-v", *NAMED, stdin=paste(dump(body))) == clean


def test_the_type_number_may_precede_the_body(cli, body, clean):
    assert cli("decode", "-", "-v", *NAMED, stdin=b"\x05\xa1" + body) == clean


def test_a_dump_of_a_whole_queue_needs_no_type(cli):
    queue = (capture("22.05") / "dbd.messages").read_bytes()
    assert cli("decode", "-", stdin=xxd(queue).encode()) == cli("decode", "-", stdin=queue)


def test_a_lone_message_needs_its_type_and_release(cli, body):
    outcome = cli("decode", "-", stdin=xxd(body).encode())
    assert outcome.status == 2
    assert "--type and --release" in outcome.err


def without_line(text, index, replacement=""):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:index], replacement, *lines[index + 1 :]])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda body: without_line(xxd(body), 5), "line 6 of the hex dump doesn't follow on"),
        (lambda body: without_line(xxd(body), 5, "[...]\n"), "line 6 of the hex dump is not hex"),
        (lambda body: f"{body[:16].hex(' ')}\n*\n{body[16:].hex(' ')}", "no addresses"),
        (lambda body: body.hex()[:-1], "middle of a byte"),
        (lambda body: "0000000 0000 0500 0000 0000\n", "hexdump -C"),
        (lambda body: "00000000: 64636261 68676665  abcdefgh\n", "without `-e`"),
    ],
)
def test_a_spoilt_dump_names_the_cause(cli, body, spoil, cause):
    outcome = cli("decode", "-", *NAMED, stdin=spoil(body).encode())
    assert outcome.status > 0
    assert outcome.out == ""
    assert cause in outcome.err
