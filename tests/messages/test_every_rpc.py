"""From 22.05 on, every RPC in every recording has a body, and that body is all of its bytes."""

import json
import struct
from dataclasses import replace

import pytest

import slurmpack
from slurmpack.messages import ConfigFile, ConfigKeyPair, DbdStepComplete, DbdStepStart
from slurmpack.output.explain import explain
from slurmpack.output.summaries import summarise
from slurmpack.output.text import every_field
from slurmpack.sources.record import Record
from slurmpack.testing import build
from slurmpack.wire import V
from tests.recordings import busy, busy_names, capture, capture_names
from tests.traffic import MANAGED, each_managed, records_of

CAPTURES = [
    *((capture, name) for name in capture_names("cluster.pcap.gz", since="22.05")),
    *((busy, name) for name in busy_names("cluster.pcap.gz")),
]


def assert_all_decoded(records):
    rpcs = {(r.type, r.release, r.raw): r for r in records if r.channel == "rpc"}.values()
    assert rpcs
    assert {record.type for record in rpcs if record.body is None} == set()
    for record in rpcs:
        assert slurmpack.encode(record.body, record.release) == record.raw, record
        assert summarise(record).isprintable()
        assert summarise(record), record


@pytest.mark.parametrize(("recording", "name"), CAPTURES)
def test_a_cluster(recording, name):
    assert_all_decoded(records_of(recording(name) / "cluster.pcap.gz"))


@each_managed
@pytest.mark.parametrize("file", ["manage.pcap.gz", "federate.pcap.gz"])
def test_management_and_a_federation(release, file):
    assert_all_decoded(records_of(MANAGED / release / file))


@each_managed
def test_explain_shows_every_byte(release):
    records = [record for path in (MANAGED / release).glob("*.gz") for record in records_of(path)]
    for record in {(record.type, len(record.raw)): record for record in records}.values():
        rows = list(explain(record, show_secrets=True))[2:]
        assert bytes.fromhex("".join(row[10:57] for row in rows)) == record.raw


def test_a_configured_password_is_hidden(cli):
    path = MANAGED / "26.05" / "manage.pcap.gz"
    assert "planted-1" in cli("decode", path, "-v", "--show-secrets").out
    for form in ("-v", "--explain", "--format=jsonl"):
        assert "planted-1" not in cli("decode", path, form).out
    (line,) = cli("decode", path, "--type=RESPONSE_BUILD_INFO", "--format=jsonl").out.splitlines()
    assert json.loads(line)["body"]["job_comp_loc"] == "/srv/log/jobs.txt"


@pytest.mark.parametrize(
    ("location", "is_hidden"),
    [
        ("http://elastic:hunter2@db:9200/slurm", True),
        ("host=db,Password=hunter2", True),
        ("http://db:9200/slurm/hunter2", False),
    ],
)
def test_a_password_in_a_url_or_among_options(location, is_hidden):
    config = build("RESPONSE_BUILD_INFO", "24.05", job_comp_loc=location)
    config.acct_gather_conf = [ConfigKeyPair(name="ProfileInfluxDBHost", value=location)]
    shown = "\n".join(every_field(as_record(config, "RESPONSE_BUILD_INFO"), show_secrets=False))
    assert shown.count("hunter2") == (0 if is_hidden else 2)


def test_configuration_files_are_hidden():
    file = ConfigFile(exists=True, execute=False, file_name="slurm.conf", file_content="hunter2")
    record = as_record(build("RESPONSE_CONFIG", "24.05", config_files=[file]), "RESPONSE_CONFIG")
    assert summarise(record) == "files=slurm.conf"
    assert "hunter2" not in "\n".join([*every_field(record, show_secrets=False), repr(record)])


def as_record(body, type_):
    raw = slurmpack.encode(body, "24.05")
    return Record(
        type=type_, channel="rpc", release=V.v24_05, source="-", offset=0, body=body, raw=raw
    )


def test_a_relayed_step_reaches_slurmdbd_unchanged():
    records = records_of(capture("25.05-stepmgr") / "cluster.pcap.gz")
    relays = [record for record in records if record.type == "REQUEST_DBD_RELAY"]
    # slurmctld adds the nodes' positions, which a step manager doesn't know.
    delivered = [replace(r.body, node_inx=None) for r in records if r.type == "DBD_STEP_START"]
    delivered += [record.body for record in records if record.type == "DBD_STEP_COMPLETE"]
    assert {type(relay.body.data) for relay in relays} == {DbdStepStart, DbdStepComplete}
    for relay in relays:
        assert not any(relay.body.padding)
        assert summarise(relay).split()[1] == f"step={relay.step_id}"
        assert relay.body.data in delivered


@each_managed
def test_a_sibling_gets_the_users_own_request(release):
    records = records_of(MANAGED / release / "federate.pcap.gz")
    submitted = next(record for record in records if record.type == "REQUEST_SUBMIT_BATCH_JOB")
    batches = [record.body.my_list for record in records if record.type == "REQUEST_CTLD_MULT_MSG"]
    news = [item.msg.data for batch in batches for item in batch]
    (sent,) = [each for each in news if getattr(each, "data", None) == submitted.body]
    assert sent.step_id.job_id == submitted.step_id.job_id


def test_a_sibling_message_may_hold_an_older_clients_request():
    older = build("REQUEST_JOB_REQUEUE", "24.05", job_id_str="12")
    types = {"data_type": 5023, "data_version": V.v24_05.protocol_version}
    message = build("REQUEST_SIB_MSG", "25.11", **types, data=older)
    body = slurmpack.encode(message, "25.11")
    assert body.endswith(b"\0\1" + slurmpack.encode(older, "24.05"))
    assert slurmpack.decode("REQUEST_SIB_MSG", body, "25.11") == message


def test_a_batch_keeps_an_unknown_item_as_bytes():
    items = [b"\xff\xf0abc", b"\x1f\x41" + bytes(4)]
    body = struct.pack(">I", 2) + b"".join(struct.pack(">I", len(i)) * 2 + i for i in items)
    batch = slurmpack.decode("RESPONSE_CTLD_MULT_MSG", body, "24.05")
    assert summarise(as_record(batch, "RESPONSE_CTLD_MULT_MSG")) == (
        "messages=2 [UNKNOWN_65520 (3 bytes, not decoded)] [RESPONSE_SLURM_RC rc=0]"
    )


@each_managed
def test_an_order_shows_only_what_it_changes(release):
    lines = {r.type: summarise(r) for r in records_of(MANAGED / release / "manage.pcap.gz")}
    assert lines["REQUEST_UPDATE_PARTITION"] == (
        "partition=spare default_time=5 flags=ROOT_ONLY min_nodes=0"
    )
    assert (
        lines["REQUEST_UPDATE_NODE"].replace(" reason_uid=0", "") == 'node=n3 comment="" weight=0'
    )
    assert lines["RESPONSE_NODE_INFO"].startswith("nodes=8 states=IDLE:8 after=")


def test_a_body_goes_through_json_lines_and_back(cli, tmp_path):
    paths = [*(MANAGED / "26.05").glob("*.gz"), capture("25.05-stepmgr") / "cluster.pcap.gz"]
    rpcs = [r for path in paths for r in records_of(path) if r.channel == "rpc" and r.raw]
    longest = {record.type: record for record in sorted(rpcs, key=lambda r: len(r.raw))}
    assert {"REQUEST_DBD_RELAY", "REQUEST_CTLD_MULT_MSG", "RESPONSE_BUILD_INFO"} <= set(longest)
    body, lines, again = (tmp_path / name for name in ("body", "lines.jsonl", "again"))
    for record in longest.values():
        body.write_bytes(record.raw)
        told = f"--type={record.type}", f"--release={record.release}"
        lines.write_text(cli("decode", body, *told, "--format=jsonl", "--show-secrets").out)
        assert cli("encode", lines, "-o", again, "--force") == (0, "", ""), record.type
        assert again.read_bytes() == record.raw


def test_a_wrapped_script_is_hidden_in_every_output(cli, tmp_path):
    path, mark = MANAGED / "26.05" / "federate.pcap.gz", "#!/bin/sh"
    only = "--type=REQUEST_CTLD_MULT_MSG"
    for form in ("-v", "--explain", "--format=jsonl"):
        assert mark in cli("decode", path, only, form, "--show-secrets").out
        assert mark not in cli("decode", path, only, form).out
    assert cli("export", path, only, "--format=csv", "-o", tmp_path / "out").status == 0
    table = (tmp_path / "out" / "REQUEST_CTLD_MULT_MSG.csv").read_text()
    assert "shared" in table
    assert mark not in table
