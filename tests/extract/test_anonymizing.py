"""`extract --anonymize` on real recordings, and on every declared message."""

import dataclasses
import json
import re

import pytest

import slurmpack
from slurmpack.extract import omissions
from slurmpack.extract.bodies import Anonymizer
from slurmpack.extract.pseudonyms import Pseudonyms
from slurmpack.messages.catalog import all_types, codec_for
from slurmpack.sources.record import Record
from slurmpack.testing import build
from slurmpack.wire import Str, record, wire
from slurmpack.wire.declare import is_record
from slurmpack.wire.hostlist import expand_hostlist
from slurmpack.wire.meanings import M
from tests.extract.sharing import leaks, outline, private_words, records
from tests.recordings import FIXTURES, busy, busy_names, each_busy, expected_rows

NUMBERS = "JobID,State,ExitCode,Submit,Start,End,Elapsed,TotalCPU,MaxRSS,NNodes,NCPUS,ReqMem"
INPUTS = ("state", "archive", "drain.pcap.gz", "cluster.pcap.gz")
# The fixtures' other two captures of a whole cluster are left to SLURMPACK_RECORDINGS.
WITH_TRAFFIC = busy_names("cluster.pcap.gz")
WITH_TRAFFIC = WITH_TRAFFIC[-1:] if len(WITH_TRAFFIC) < len(busy_names()) else WITH_TRAFFIC


@pytest.fixture
def anonymizer():
    return Anonymizer(Pseudonyms(b"k" * 32), omissions.Omissions())


def numbers_in(cli, path):
    jobs = cli("sacct", path, "-a", "-D", "-P", "-S", "2020-01-01", "-o", NUMBERS)
    report = cli("report", path, "--by", "user", "--format", "json")
    assert (jobs.status, report.status) == (0, 0), jobs.err + report.err
    rows = [row | {"user": None} for row in json.loads(report.out)["rows"]]
    for row in rows:
        seconds = row["allocated_seconds"]
        row["allocated_seconds"] = (
            seconds.get("cpu"),
            seconds.get("gres/gpu"),
            sum(seconds.values()),
        )
    return re.sub(r"by [1-9]\d*", "by a user", jobs.out).splitlines(), sorted(rows, key=repr)


@each_busy()
def test_nothing_private_is_left_and_every_number_is(cli, tmp_path, name):
    inputs = [busy(name) / part for part in INPUTS[: 3 + (name in WITH_TRAFFIC)]]
    inputs = [path for path in inputs if path.exists()]
    shared, words = tmp_path / "shared", private_words(name)
    assert len(leaks(busy(name) / "state", words)) > 30
    outcome = cli(
        "extract", *inputs, "--anonymize", "--annotate" if inputs[2:] else "--force", "-o", shared
    )
    assert outcome.status == 0, outcome.err
    assert "could not be rewritten" not in outcome.err
    assert leaks(shared, words) == set()
    outputs = [shared / "state", shared / "archive", *sorted(shared.glob("*.pcapng"))]
    for original, anonymous in zip(inputs, outputs, strict=True):
        if original.exists():
            assert outline(records(anonymous)) == outline(records(original))
    for part in ("state", "archive"):
        assert numbers_in(cli, shared / part) == numbers_in(cli, busy(name) / part)


def test_a_job_has_the_same_pseudonyms_in_every_file(cli, tmp_path):
    folder = busy("26.05")
    assert not cli(
        "extract", folder / "state", folder / "archive", "--anonymize", "-o", tmp_path
    ).status
    columns = "JobIDRaw,JobName,Account,Partition,UID,NodeList,WorkDir,Cluster"
    state, archive = (
        set(
            cli(
                "sacct",
                tmp_path / part,
                "-XnP",
                "-S2020-01-01",
                "-s",
                "CD",
                "-E2100-01-01",
                "-o",
                columns,
            ).out.split()
        )
        for part in ("state", "archive")
    )
    assert len(state) > 10
    assert state <= archive
    uids = {row["id_user"] for row in expected_rows("26.05", "job_table.tsv", busy)}
    assert not uids & {line.split("|")[4] for line in archive}


def plant(value, word):
    """Puts the word into every text and every run of bytes of a built message."""
    if isinstance(value, list):
        return [plant(item, word) for item in value]
    if is_record(type(value)):
        for field in dataclasses.fields(value):
            setattr(value, field.name, plant(getattr(value, field.name), word))
    return word if isinstance(value, str) else word.encode() if isinstance(value, bytes) else value


def test_no_field_of_any_message_keeps_an_unknown_word(anonymizer):
    planted = 0
    for found in all_types():
        release = found.releases[-1]
        if found.channel == "stepd":
            continue
        codec, body = codec_for(found.cls, release), build(found.cls, release)
        for field in codec.layout.fields:
            if field.node == Str._resolve(release) and "." not in field.name:
                setattr(body, field.name, "")
        raw = codec.encode(plant(body, "zebra"))
        planted += b"zebra" in raw
        message = Record(
            type=found.name, channel=found.channel, release=release, source="", offset=0,
            body=body, raw=raw,
        )  # fmt: skip
        assert anonymizer.rewrite(message), found.name
        assert b"zebra" not in message.raw, found.name
    assert planted > 100


def test_a_text_that_says_nothing_of_itself_is_removed_and_counted():
    @record
    class Silent:
        text: str | None = wire(Str)

    silent, left_out = Silent(text="private"), omissions.Omissions()
    Anonymizer(Pseudonyms(), left_out).clean(silent)
    assert silent.text == ""
    assert [note.text for note in left_out.notes()] == ["left out 1 field of unknown meaning"]


@pytest.mark.parametrize(
    "hosts",
    [
        "n[1-4,7],gpu01,login",
        "n0[8-9],n[10-11],n1",
        "rack[1-2]n[3-4],rack1n5",
        "n[1-2].lab.example,10.1.2.[3-4],fe80::1",
        "z9,a1,7",
        "n[8-12],n[08-09],n[098-102]",
        "sn12345678901234567890,sn[1234567890123456-1234567890123457]",
    ],
)
def test_each_host_keeps_its_place_however_the_list_is_spelled(anonymizer, hosts):
    rewrite = anonymizer.texts.by_meaning[M.hosts]
    before, after = expand_hostlist(hosts), expand_hostlist(rewrite(hosts))
    assert after == [rewrite(host) for host in before]
    assert len(set(after)) == len(before)
    assert not set(after) & set(before)


@pytest.mark.parametrize(
    ("meaning", "text", "form"),
    [
        (M.tres_names, "cpu=4,mem=1.5G,gres/gpu:a100=2", "cpu=4,mem=1.5G,gres/gpu:n_#=2"),
        (M.tres_names, "gpu:a100:2(IDX:0-1),27000@lic:1", "gpu:n_#:2(IDX:0-1),n_#:1"),
        (M.tres_names, "gres/gpu:4090=2,license/27000=1", "gres/gpu:n_#=2,license/n_#=1"),
        (M.tres_names, "gres:gpu:4090:2,gres/gpu:3", "gres:gpu:n_#:2,gres/gpu:3"),
        (M.tres_names, "gpu:1g.5gb:7(S:0-1),gpu:80G:2k", "gpu:n_#:7(S:0-1),gpu:n_#:2k"),
        (M.tres_names, "27000:2|4090,27001*3", "n_#:2|n_#,n_#*3"),
        (M.tres_names, "1=4,1001=2,CPU=1.0,Mem=0.25G", "1=4,1001=2,CPU=1.0,Mem=0.25G"),
        (M.plain, "afterok:12_*+5(unfulfilled)?secret", "afterok:12_*+5(unfulfilled)?n_#"),
        (M.plain, "auth/munge,auth/ours,10.1.2.3", "auth/munge,auth/n_#,n_#"),
        (M.tres, "1=4,2=1000", "1=4,2=1000"),
        (M.wckey, "*,*default", "*,*w_#"),
        (M.user, "-ann,bob", "-u_#,u_#"),
        (M.uid, "0,1001,ann", "0,#,u_#"),
        (M.hosts, "None assigned", "None assigned"),
        (M.hosts, "broken[1-", "h-#x"),
    ],
)
def test_a_text_keeps_its_form(anonymizer, meaning, text, form):
    assert re.sub(r"\d{8,}", "#", anonymizer.texts.by_meaning[meaning](text)) == form


def test_pseudonyms_never_collide_and_differ_by_key():
    pseudonyms = Pseudonyms(b"k" * 32)
    uids = [str(uid) for uid in range(1000, 41_000)]
    assert len({pseudonyms.of("uid", uid) for uid in uids}) == len(uids)
    assert Pseudonyms().of("user", "ann") != Pseudonyms().of("user", "ann")


def test_a_pseudonym_is_never_a_name_from_the_input():
    usual = Pseudonyms(b"k" * 32).of("user", "ann")
    pseudonyms = Pseudonyms(b"k" * 32)
    pseudonyms.of("user", usual)
    assert pseudonyms.of("user", "ann") != usual
    with pytest.raises(slurmpack.SlurmpackError, match="also a pseudonym"):
        pseudonyms.of("user", pseudonyms.of("user", "bob"))


def test_a_mapping_keeps_pseudonyms_across_runs_and_reveals_them(cli, tmp_path):
    mapping, queue = tmp_path / "private.map", busy("26.05") / "state" / "dbd.messages"
    for name, flags in {"a": ["--mapping", mapping], "b": ["--mapping", mapping], "c": []}.items():
        assert cli("extract", queue, "--anonymize", *flags, "-o", tmp_path / name).status == 0
    first, second, unrelated = ((tmp_path / name).read_bytes() for name in "abc")
    assert first == second != unrelated
    assert mapping.stat().st_mode & 0o777 == 0o600
    flags = "-XnP", "-S2020-01-01", "-o", "JobID,Account,Partition,UID,NodeList,WorkDir,SubmitLine"
    answer = (
        cli("sacct", tmp_path / "a", *flags, "-j", "3048,3049").out
        or cli("sacct", tmp_path / "a", *flags).out
    )
    revealed = cli(
        "extract", "-", "--reveal", "--mapping", mapping, "-o", "-", stdin=answer.encode()
    )
    assert answer != revealed.out
    assert set(revealed.out.splitlines()) <= set(cli("sacct", queue, *flags).out.splitlines())


def test_a_key_turns_senders_into_pseudonyms(cli, tmp_path):
    folder, out = busy("26.05"), tmp_path / "out.pcap"
    flags = "--munge-key", folder / "munge.key", "--type", "REQUEST_SUBMIT_BATCH_JOB"
    assert cli("extract", folder / "cluster.pcap.gz", "--anonymize", *flags, "-o", out).status == 0
    senders = {found.uid for found in slurmpack.read(out, types=["REQUEST_SUBMIT_BATCH_JOB"])}
    assert len(senders) == 2
    assert min(senders) > 2 * 10**9


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("management/26.05/*.pcap.gz")), ids=lambda p: p.name
)
def test_management_traffic_is_all_kept(cli, tmp_path, path):
    assert cli("extract", path, "--anonymize", "--annotate", "-o", tmp_path / "out").status == 0
    assert outline(records(tmp_path / "out")) == outline(records(path))


def test_a_hosts_number_is_hidden_and_a_range_stays_one(anonymizer):
    rewrite = anonymizer.texts.by_meaning[M.hosts]
    assert "4471" not in rewrite("ws4471923,ws[4471920-4471929],ws44719[20-29],r[1-2]ws4471923")
    first, last = re.fullmatch(r"h-\d{8}x\[(\d+)-(\d+)\]", rewrite("n[0001-9000]")).groups()
    assert int(last) - int(first) == 8999
    other = Anonymizer(Pseudonyms(b"x" * 32), omissions.Omissions()).texts.by_meaning[M.hosts]
    assert other("ws4471923")[11:] != rewrite("ws4471923")[11:]
    numbers = [int(host[11:]) for host in expand_hostlist(rewrite("n[1-120]"))]
    assert numbers == sorted(numbers)


def test_a_gpu_type_of_digits_has_one_pseudonym_everywhere(anonymizer):
    tres = build("last_tres", "26.05", type="gres", name="gpu:4090")
    config = build("RESPONSE_BUILD_INFO", "26.05", accounting_storage_tres="cpu,gres/gpu:4090")
    for body in (tres, config):
        anonymizer.clean(body)
    pseudonym = anonymizer.texts.by_meaning[M.name]("4090")
    assert tres.name == f"gpu:{pseudonym}"
    assert config.accounting_storage_tres == f"cpu,gres/gpu:{pseudonym}"
