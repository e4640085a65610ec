import json

import pytest

from tests.recordings import busy, capture, expected_rows


@pytest.fixture
def decode(cli):
    def run(*arguments):
        status, out, err = cli("decode", *arguments, "--format", "jsonl")
        assert status == 0, err
        return [json.loads(line) for line in out.splitlines()], err

    return run


def test_in_traffic_it_selects_what_the_user_sent_and_the_replies(decode, tmp_path):
    (tmp_path / "passwd").write_text("user2:x:1002:1002::/home/user2:/bin/sh\n")
    folder = busy("26.05")
    traffic = folder / "cluster.pcap.gz", "--munge-key", folder / "munge.key"
    found, _ = decode(*traffic, "--user", "user2", "--names", tmp_path / "passwd")
    requests = [each for each in found if "request_type" not in each]
    assert {each["uid"] for each in requests} == {1002}
    assert sum(each["receiver"].endswith(":6817") for each in requests) == 60  # sdiag's count
    assert any(each["type"].startswith("REQUEST_KILL_JOB") for each in requests)
    assert {each["connection"] for each in found} == {each["connection"] for each in requests}


def test_without_the_key_a_note_counts_the_hidden_senders(decode):
    found, err = decode(capture("22.05") / "cluster.pcap.gz", "--user", "1001")
    assert (found, "left out 703 messages whose sender is hidden" in err) == ([], True)


def jobs_of(name, uid):
    rows = expected_rows(name, "job_table.tsv")
    return {int(row["id_job"]) for row in rows if row["id_user"] == uid}


def test_in_a_queue_it_selects_the_records_of_the_users_jobs(decode):
    queue, jobs = capture("26.05") / "dbd.messages", jobs_of("26.05", "1002")
    found, _ = decode(queue, "--user", "1002")
    assert found
    assert found == decode(queue, "--job", ",".join(map(str, jobs)))[0]


def test_an_old_queue_needs_the_associations(decode, tmp_path):
    queue, rows = capture("22.05") / "dbd.messages", expected_rows("22.05", "job_table.tsv")
    found, err = decode(queue, "--user", "1002")
    assert (found, "whose owner is not in the input" in err) == ([], True)
    lines = {f"{row['id_assoc']}|a|u{row['id_user']}\n" for row in rows}
    (tmp_path / "assoc").write_text("ID|Account|User\n" + "".join(lines))
    found, _ = decode(queue, "--user", "u1002", "--names", tmp_path / "assoc")
    assert found
    assert found == decode(queue, "--job", ",".join(map(str, jobs_of("22.05", "1002"))))[0]


def test_in_archives_the_steps_follow_their_jobs(decode):
    folder = capture("22.05") / "archive"
    found, _ = decode(folder, "--user", "1002")
    assert {"job_table", "step_table"} <= {each["type"] for each in found}
    assert found == decode(folder, "--job", ",".join(map(str, jobs_of("22.05", "1002"))))[0]


def test_an_unknown_name_is_refused(cli):
    status, _, err = cli("decode", capture("22.05") / "dbd.messages", "--user", "no-such-user")
    assert (status, "give the uid" in err) == (2, True)
