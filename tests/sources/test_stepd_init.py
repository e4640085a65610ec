"""What slurmd writes to a new slurmstepd, from traces and from dumps of the pipe."""

import dataclasses
import gzip
import json
import re
from functools import cache

import pytest

import slurmpack
from slurmpack import messages as m
from slurmpack.protocol.stepd.init_pipe import ANSWER, INIT, pipe_codec
from slurmpack.wire import BATCH_STEP, EXTERN_STEP, V
from tests.recordings import busy, capture, each_busy, each_capture, expected_rows

ZERO = bytes(4)


def starts_in(source, **options):
    return [r for r in slurmpack.read(source, **options) if r.type in (INIT, ANSWER)]


@cache
def recorded(name):
    return starts_in(busy(name) / "launch.strace.gz")


def inits(name):
    return [record for record in recorded(name) if record.type == INIT]


@cache
def trace_lines():
    return gzip.decompress((busy("26.05") / "launch.strace.gz").read_bytes()).splitlines(True)


def escaped(data):
    return b"".join(b"\\x%02x" % byte for byte in data)


def written(tmp_path, data):
    (path := tmp_path / "input").write_bytes(data)
    return path


@each_busy()
def test_each_step_of_the_traced_job_is_started_once(name):
    job = next(r for r in expected_rows(name, "job_table.tsv", busy) if r["job_name"] == "traced")
    steps = [EXTERN_STEP] * ("stepmgr" in name) + [BATCH_STEP, 0]
    assert [(r.type, r.step_id.job_id, r.step_id.step_id) for r in recorded(name)] == [
        (type_, int(job["id_job"]), step) for step in steps for type_ in (INIT, ANSWER)
    ]
    for init in inits(name):
        assert (init.channel, init.release, init.rc) == ("stepd", name[:5], 0)
        assert init.release_from == "conf.protocol_version"
        assert slurmpack.encode(init.body, init.release) == init.raw
        assert (init.body.conf.node_name, init.body.conf.cpus) == ("n1", 8)
        assert init.body.conf.unknown_conf is None
        assert init.body.cli.endpoint()[0] == "127.0.0.1"
        assert init.body.msg.cred.arg.id.uid == int(job["id_user"])
    batch, tasks = (init.body for init in inits(name)[-2:])
    assert isinstance(batch.msg, m.RequestBatchJobLaunch)
    assert (batch.msg.account, batch.msg.nodes) == (job["account"], job["nodelist"])
    assert "srun -J inner" in batch.msg.script
    assert isinstance(tasks.msg, m.RequestLaunchTasks)
    assert (tasks.rank, tasks.parent_rank, tasks.msg.argv[0]) == (0, -1, "/srv/burn")
    if name >= "23.02":
        assert batch.conf.slurm_conf.cluster_name == "lab"
        assert [line.name for line in batch.gres_conf.gres_conf_list] == ["gpu"]
        assert batch.node_addresses.nodes.data[0].nodenames == "n1"


@each_capture("slurmd.strace.gz", since="22.05")
def test_other_builds_and_settings_fit_too(name):
    """Among them are steps without GRES, cred/slurm, and 25.11.0, which has a field less."""
    found = [r for r in starts_in(capture(name) / "slurmd.strace.gz") if r.type == INIT]
    assert [init.step_id.step_id for init in found][-2:] == [BATCH_STEP, 0]
    for init in found:
        assert init.body.conf.unknown_conf is None
        assert slurmpack.encode(init.body, init.release) == init.raw


@pytest.mark.parametrize("end", ["slurmd", "slurmstepd"])
@pytest.mark.parametrize("has_annotations", [True, False])
def test_either_end_alone_is_enough(tmp_path, end, has_annotations):
    first = inits("26.05")[0]
    reader = next(line for line in trace_lines() if b"read(0<" in line).split()[0]
    thread = str(first.pid).encode() if end == "slurmd" else reader
    text = b"".join(line for line in trace_lines() if line.split()[0] == thread)
    text = text if has_annotations else re.sub(rb"(?<=\d)<(?:\\x..)+>", b"", text)
    assert (escaped(b"pipe:") in text) == has_annotations
    init, answer = starts_in(written(tmp_path, text))
    assert (init.raw, init.rc, answer.request_offset) == (first.raw, 0, init.offset)


def test_strings_that_strace_cut_are_reported_once(tmp_path, cli):
    text = b"".join(trace_lines())
    cut = re.sub(rb'("(?:\\x..){32})(?:\\x..)+"', rb'\1"...', text)
    outcome = cli("decode", written(tmp_path, cut))
    assert outcome.status == 1
    assert re.search(r"which truncated .*\b2 STEPD_INIT[,;]", outcome.err)


def test_a_misfit_in_a_trace_keeps_its_name_and_hides_no_other(tmp_path):
    text = b"".join(trace_lines())
    cgroup_conf = escaped(b"\1\0\0\0\x0f/sys/fs")
    faults = []
    damaged = text.replace(cgroup_conf, b"\\x07" + cgroup_conf[4:], 2)
    found = starts_in(written(tmp_path, damaged), on_damage=faults.append)
    assert [r.body is None for r in found if r.type == INIT] == [True, False]
    assert len(found[0].raw) == len(inits("26.05")[0].raw)
    assert [(fault.type, fault.field) for fault in faults] == [(INIT, "cgroup_conf")]


@each_busy()
@pytest.mark.parametrize("after", [b"", ZERO, b"\xff" * 4 + ZERO], ids=["alone", "ack", "answer"])
def test_a_dump_needs_no_flags(tmp_path, name, after):
    for init in inits(name):
        found, *answers = slurmpack.read(written(tmp_path, init.raw + after))
        assert (found.type, found.release, found.raw) == (INIT, name[:5], init.raw)
        assert (found.body, found.step_id) == (init.body, init.step_id)
        assert [(a.body.rc, a.error) for a in answers] == [(-1, "SLURM_ERROR")] * (len(after) == 8)


def test_a_dump_in_hex_says_how_its_release_is_known(tmp_path, cli):
    outcome = cli("decode", written(tmp_path, inits("24.05")[-1].raw.hex().encode()))
    assert outcome.status == 0
    assert outcome.out.endswith(" release=24.05 (from slurmd's configuration in it)\n")


def test_a_big_endian_machine_is_recognised(tmp_path):
    body = inits("26.05")[-1].body
    data = pipe_codec(INIT, V.v26_05, "big").encode(body)
    assert [record.body for record in slurmpack.read(written(tmp_path, data))] == [body]


def test_a_dump_is_written_back_from_json(tmp_path, cli):
    raw = inits("26.05")[-1].raw
    lines = cli("decode", written(tmp_path, raw), "--format", "jsonl", "--show-secrets").out
    assert json.loads(lines)["body"]["msg"]["argv"][0] == "/srv/burn"
    assert cli("encode", "-", "-o", tmp_path / "out", stdin=lines.encode()).status == 0
    assert (tmp_path / "out").read_bytes() == raw


def test_a_cut_dump_names_the_field(tmp_path, cli):
    outcome = cli("decode", written(tmp_path, inits("26.05")[0].raw[:2500]))
    assert outcome.status == 1
    assert outcome.out.endswith(" STEPD_INIT (2500 bytes, not decoded)\n")
    assert "STEPD_INIT (release 26.05): field msg:" in outcome.err


@pytest.mark.parametrize(
    ("version", "complaint"), [(0x25, "no schema in release 21.08"), (0x3F, "is newer than")]
)
def test_another_release_is_refused(tmp_path, cli, version, complaint):
    data = bytearray(inits("26.05")[0].raw)
    data[4] = version
    outcome = cli("decode", written(tmp_path, data))
    assert (outcome.out, complaint in outcome.err, outcome.status > 0) == ("", True, True)


def test_an_unknown_layout_of_slurm_conf_costs_only_that_part(tmp_path, cli):
    init = inits("23.11")[-1]
    size = int.from_bytes(init.raw[:4], "little")
    without_name = init.raw[4:].replace(b"\0\0\0\4lab\0", b"", 1)  # As up to 23.11.4.
    data = (size - 8).to_bytes(4, "little") + without_name
    (found,) = slurmpack.read(path := written(tmp_path, data))
    assert (found.body.conf.slurm_conf, found.body.msg) == (None, init.body.msg)
    assert slurmpack.encode(found.body, "23.11") == data
    assert "stays as bytes" in cli("decode", path).err


def test_a_container_plugin_and_mpi_add_their_parts():
    body = slurmpack.decode(INIT, inits("26.05")[-1].raw, "26.05")
    body.conf.slurm_conf.namespace_plugin = "namespace/tmpfs"
    body = dataclasses.replace(
        body,
        namespace_conf=b"ns",
        gres_context=ZERO,
        gres_conf=None,
        mpi_conf=m.MpiConf(mpi_type="pmix", conf=b"abc"),
    )
    data = pipe_codec(INIT, V.v26_05, "little").encode(body)
    assert data.endswith(b"\2\0\0\0ns" + b"\4\0\0\0" + ZERO + b"\4\0\0\0pmix" + b"\0\0\0\3abc")
    assert slurmpack.decode(INIT, data, "26.05") == body


@pytest.mark.parametrize("key", ["ProfileInfluxDBPass", "EnergyIPMIPassword"])
def test_a_password_of_a_gathering_plugin_is_hidden(tmp_path, cli, key):
    body = slurmpack.decode(INIT, inits("26.05")[0].raw, "26.05")
    body.acct_gather_conf = [
        m.PluginSetting(type=1, key=name, operator=0, data_count=1, data=value)
        for name, value in ((key, "hunter2"), ("ProfileInfluxDBHost", "metrics"))
    ]
    path = written(tmp_path, slurmpack.encode(body, "26.05"))
    for option in ("--format=jsonl", "-v"):
        shown = cli("decode", path, option).out
        assert ("hunter2" in shown, "metrics" in shown) == (False, True)
    assert "hunter2" not in cli("decode", path, "--explain").out


def test_a_string_length_that_suits_the_step_sockets_is_no_fault(tmp_path, cli):
    text = gzip.decompress((capture("26.05") / "slurmd.strace.gz").read_bytes())
    cut = re.sub(rb'("(?:\\x..){2000})(?:\\x..)+"', rb'\1"...', text)
    outcome = cli("decode", written(tmp_path, cut))
    assert (outcome.status, "REQUEST_CONNECT" in outcome.out) == (0, True)
    assert re.search(r"note: .*which truncated \d STEPD_INIT", outcome.err)
    assert re.search(r"note: .*were cut short by strace", outcome.err)
