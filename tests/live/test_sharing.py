"""Slurm and Wireshark open what `extract --anonymize` writes."""

import re
import subprocess
from collections import Counter

import pytest

from tests.live.cluster import RELEASE, run_in_cluster
from tests.recordings import busy, capture

pytestmark = pytest.mark.live
NUMBERS = "JobID,ExitCode,Start,End,NNodes,MaxRSS,TotalCPU"
NAMES = "JobID,JobName,Account,Partition,UID,NodeList,MaxRSSNode"


def test_slurmdbd_loads_an_anonymized_archive(cli, tmp_path):
    original = busy(RELEASE) / "archive"
    assert cli("extract", original, "--anonymize", "-o", tmp_path).status == 0
    cluster = re.match(r"c_\d+", next(tmp_path.iterdir()).name)[0]
    flags = "-a -D -P -S 2020-01-01"
    printed = run_in_cluster(f"""
        sacctmgr -i add cluster {cluster} >&2
        # The archived transactions have ids that this database has given to its own.
        mariadb -S /srv/db.sock acct -e 'delete from txn_table'
        for file in {tmp_path}/* {original}/*_job_table_* {original}/*_step_table_*; do
          sacctmgr -i archive load file=$file >&2
        done
        sacct {flags} -M lab -o {NUMBERS}; echo
        sacct {flags} -M {cluster} -o {NUMBERS}; echo
        sacct {flags} -M {cluster} -o {NAMES}
    """)
    before, after, names = (part.splitlines() for part in printed.split("\n\n"))
    assert len(before) > 150
    assert after == before
    assert set(names) <= set(cli("sacct", tmp_path, *flags.split(), "-o", NAMES).out.splitlines())


def tshark(path, *flags):
    command = ["tshark", "-r", path, "-T", "fields", *flags]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def complaints(path, checks_sums):
    sums = [f"-o{layer}.check_checksum:{checks_sums}" for layer in ("ip", "tcp")]
    wrong = "tcp.analysis.flags or _ws.malformed or _ws.expert.severity == error"
    printed = tshark(path, *sums, "-Y", wrong, "-e", "_ws.expert.message", "-E", "aggregator=|")
    return Counter(re.split(r"[|\n]", re.sub(r"#\d+", "", printed.strip())))


@pytest.mark.parametrize(
    ("folder", "flags"),
    [
        (busy("26.05"), []),
        (busy("26.05"), ["--job", "3002"]),
        (capture("22.05-lossy"), []),
    ],
)
def test_tshark_has_no_new_complaint_and_shows_every_summary(cli, tmp_path, folder, flags):
    original, out = folder / "cluster.pcap.gz", tmp_path / "out.pcapng"
    outcome = cli("extract", original, "--anonymize", "--annotate", *flags, "-o", out)
    assert outcome.status == ("lossy" in folder.name)
    new = complaints(out, checks_sums=True) - complaints(original, checks_sums=False)
    assert set(new) <= {""}
    comments = tshark(out, "-Y", "frame.comment", "-e", "frame.comment", "-E", "aggregator=\x1f")
    decoded = cli("decode", out)
    assert decoded.status == 0
    assert sorted(re.split("[\x1f\n]", comments.strip())) == sorted(
        line.split(" ", 4)[4] for line in decoded.out.splitlines()
    )
