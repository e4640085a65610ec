import json
import re
from collections import Counter

import pytest

import slurmpack
from slurmpack.sources.munge import MungeKey
from tests.recordings import CASES, busy, each_busy

KEY = b"a key made up for these tests only"
# Made by munged 0.5.15 with that key, for uid 0 and gid 4242.
TOKENS = {
    "none, sha1": "AwADAABNxi9FTMZ7tZujcladsySHglr+/cGt1ZTrTwwCBH8AAAFrLoqbAAABLAAAAAAAABCS////////"
    "//8AAAAA",
    "blowfish, md5": "AwICAAD/km+SaiAodKnCKTKnYZtNykNCGPaVxCnbhoe/t+NTHOYChSCE3nODGXEfjfF988OsiupX7"
    "MfER+TtVnwGv5J8wwFxp1PIt7M=",
    "cast5, ripemd160": "AwMEAABFwDd+7bzeOp5UKyKK4Ezw3or3oYcO31ELLhYHeW0hn+JRvpDK9//CxqLLKTAxEm0J6l"
    "g38zL/2Qk5LuDZcDnzL3VyGtlfavhDj6Xl",
    "aes256, sha512, zlib": "AwUGAwBsIlMbCl8nH9kHCZS31wuHR3k7R8JWs1J+Mh3JceAeNU4YhiaCRqzfhF7vpi+UUQ"
    "+wXqamNfcle7+RopN4D4nh9SKXfkZYlKqFkn7pv/17A/rO8ENYQSdzgFFFIi1kRjT1QveqHtaYC1OVgvYDR9x+ciJ57yiG"
    "deBwbJysNHrB6yaRbMebZwiHumUC6ZfjxrU=",
    "aes128, sha256, bzlib": "AwQFAgCOw8/Fre3B6OZoercpAy/pAcI8qKWn60WBU3oZd0/U1T6ey9E+Q9h88mJZn/R2I"
    "LufwaGQU1CStLqb/v8Z87ITwjnWPvmMhVrBTbGb9KZD/JkRuSMQlclzfWBs54zYPAOerZvtdOj3znBy6DVDlHNokXlURRO"
    "A3OBE9L5uo9yrNrZk2jgTi2/s4SL0oJTn/54i6T0giF2xaygAT1z806iU",
}


@pytest.mark.parametrize("kind", TOKENS)
def test_each_of_munges_algorithms_opens_and_no_altered_token_does(kind):
    key, token = MungeKey(KEY), f"MUNGE:{TOKENS[kind]}:".encode()
    assert key.sender_of(token) == (0, 4242)
    assert MungeKey(KEY + b"\n").sender_of(token) is None
    for at in range(len("MUNGE:"), len(token) - 4):
        other = b"B" if token[at : at + 1] == b"A" else b"A"
        assert key.sender_of(token[:at] + other + token[at + 1 :]) is None
        assert key.sender_of(token[:at]) is None


@each_busy("cluster.pcap.gz")
def test_the_counts_by_user_are_those_of_sdiag(cli, name):
    folder = busy(name)
    by_user = (folder / "expected/sdiag.txt").read_text().partition("statistics by user")[2]
    expected = {int(uid): int(n) for uid, n in re.findall(r"\( *(\d+)\) count:(\d+)", by_user)}
    capture, key = folder / "cluster.pcap.gz", folder / "munge.key"
    asked = [*slurmpack.read(capture, types="REQUEST_STATS_INFO")][-1]
    flags = "--munge-key", key, "--by", "server,user", "--until", f"{asked.time - 1e-6:.6f}"
    status, out, _ = cli("stats", capture, *flags, "--format", "json")
    rows = json.loads(out)["tables"][0]["rows"]
    found = {row["uid"]: row["count"] for row in rows if row["server"] == asked.receiver}
    assert (status, found) == (0, expected)


def test_without_the_key_no_owner_is_taken_for_a_sender(cli):
    capture = busy("26.05") / "cluster.pcap.gz"
    document = json.loads(cli("stats", capture, "--format", "json").out)
    tables = {tuple(table["by"]): table["rows"] for table in document["tables"]}
    total = document["total"]["count"]
    assert [(row["uid"], row["assoc_id"], row["count"]) for row in tables["user",]] == [
        (None, None, total)
    ]
    assert document["hidden_senders"] == total
    assert {1001, 1002} <= {row["owner_uid"] for row in tables["owner",]}
    assert (
        f"the sender of {total:,} messages is hidden" in cli("stats", capture, "--by", "user").out
    )


def test_a_persistent_connection_has_the_sender_of_its_handshake():
    folder = busy("26.05")
    key = (folder / "munge.key").read_bytes()
    starts = slurmpack.read(folder / "cluster.pcap.gz", types="DBD_JOB_START", munge_key=key)
    assert set(Counter((record.uid, record.gid) for record in starts)) == {(0, 0)}


def test_a_wrong_key_is_one_error_and_costs_no_message(cli, tmp_path):
    capture, key = busy("26.05") / "cluster.pcap.gz", tmp_path / "other.key"
    key.write_bytes(KEY)
    status, out, err = cli("decode", capture, "--munge-key", key)
    assert (status, out) == (2, cli("decode", capture).out)
    (line,) = [line for line in err.splitlines() if "note:" not in line]
    assert f"{key}: opens none" in line


def test_credentials_of_another_key_among_good_ones_are_one_note(cli):
    folder = busy("22.05")
    paths = folder / "cluster.pcap.gz", CASES / "rpc.pcap"
    status, _, err = cli("stats", *paths, "--munge-key", folder / "munge.key")
    assert (status, err.count("fails on 2 of")) == (0, 1)


@pytest.mark.parametrize(("content", "reason"), [(None, "can't be read"), (b"s3cret", "its size")])
def test_an_unusable_key_is_refused_and_not_shown(cli, tmp_path, content, reason):
    if content:
        (tmp_path / "key").write_bytes(content)
    status, out, err = cli("decode", CASES / "rpc.pcap", "--munge-key", tmp_path / "key")
    assert (status, out, reason in err, "s3cret" in err) == (2, "", True, False)
