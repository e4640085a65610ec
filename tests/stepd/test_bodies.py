"""decode, encode, schema and --explain give a stepd message's real bytes."""

import re

import pytest

import slurmpack
from slurmpack.messages import RequestStepCompletion
from tests.recordings import capture, each_capture


def test_a_completion_is_host_order_integers_around_sized_usage():
    completion = RequestStepCompletion(range_first=1, range_last=4, step_rc=256, jobacct=None)
    body = bytes.fromhex("01000000 04000000 00010000 01000000 00")
    assert slurmpack.encode(completion, "22.05") == body
    assert slurmpack.decode(RequestStepCompletion, body, "22.05") == completion
    assert (
        list(slurmpack.schema(RequestStepCompletion, "22.05")[2].parse(body * 2))
        == [completion] * 2
    )
    with pytest.raises(slurmpack.TruncatedError, match=r"22\.05\): field step_rc"):
        slurmpack.decode(RequestStepCompletion, body[:10], "22.05")
    with pytest.raises(slurmpack.DecodeError, match="left over"):
        slurmpack.decode(RequestStepCompletion, body + b"\0", "22.05")


@each_capture("slurmd.strace.gz")
def test_traced_completions_encode_to_their_bytes_and_explain_them(cli, name):
    trace = capture(name) / "slurmd.strace.gz"
    records = [r for r in slurmpack.read(trace) if r.type == "REQUEST_STEP_COMPLETION"]
    assert records
    for record in records:
        assert slurmpack.encode(record.body, record.release) == record.raw
        assert record.size == len(record.raw) + 4
    out = cli("decode", trace, "--explain", "--type=REQUEST_STEP_COMPLETION").out
    shown = re.findall(r"^  [0-9a-f]{6}  ((?:[0-9a-f]{2} ?){1,16})", out, re.M)
    assert bytes.fromhex("".join(shown)) == b"".join(record.raw for record in records)
    assert re.search(r"01 00 00 00 +range_first = 1\n", out)
