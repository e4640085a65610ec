"""Slurm's own commands and daemons against FakeDbd, and DbdClient against a real slurmdbd."""

import json
import re
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

import slurmpack
from slurmpack.dbd import FakeDbd
from tests.dbd.test_answers import archived_jobs
from tests.live.cluster import PREFIX, run_in_cluster
from tests.live.runbook import HOST
from tests.recordings import busy, each_busy, expected_rows

pytestmark = pytest.mark.live

# The client looks groups up on this machine, and slurmdbd doesn't archive the other two.
NOT_COMPARED = {"Group", "TRESUsageOutMin", "FailedNode"}


def slurm(fake, program, *arguments):
    command = [f"{PREFIX}/bin/{program}", *arguments]
    options = {"capture_output": True, "text": True, "errors": "replace", "timeout": 60}
    return subprocess.run(command, env=fake.environment, check=False, **options)


def printed(fake, *command):
    outcome = slurm(fake, *command)
    assert outcome.returncode == 0, outcome.stderr
    return outcome.stdout


def rows_in(text, delimiter):
    """One job's name holds a newline."""
    header, _, body = text.partition("\n")
    columns = header.split(delimiter)
    row = rf"(?:[^{delimiter}]*[{delimiter}]){{{len(columns) - 1}}}.*\n"
    return [dict(zip(columns, r[:-1].split(delimiter), strict=True)) for r in re.findall(row, body)]


def serving(name):
    return FakeDbd(busy(name) / "archive", names=busy(name) / "state", auth="none")


def expected(name, file):
    return (busy(name) / "expected" / "archived" / file).read_text(errors="replace")


def month_of(name, which):
    title = expected(name, f"sreport-Utilization-{which}.psv").splitlines()[1]
    year, month = map(int, title.split()[2].split("-")[:2])
    return f"{year}-{month:02}-01", f"{year + month // 12}-{month % 12 + 1:02}-01"


def by_row(rows):
    """Steps follow their job, and only the job's line tells its runs apart."""
    found, run = {}, None
    for row in rows:
        run = run if "." in row["JobIDRaw"] else row["Submit"]
        found[row["JobIDRaw"], run] = row
    return found


def without_later_spellings(row):
    """Where sacct itself prints one answer differently in different releases."""
    row = dict(row, Flags=row["Flags"].replace("Recieved", "Received"))
    for column in ("ExitCode", "DerivedExitCode"):
        row[column] = re.sub(r"^\d+", lambda code: str(int(code[0]) % 128), row[column])
    if row["NodeList"] == "None assigned":
        row["AllocCPUS"] = row["NCPUS"] = ""
    return row


@each_busy()
def test_sacct_prints_what_the_archives_hold(name):
    with serving(name) as fake:
        client = printed(fake, "sacct", "-V").split()[1][:5]
        text = printed(
            fake, "sacct", "-a", "-S", "2020-01-01", "-P", "--delimiter=\x1f", "-D", "-o", "ALL"
        )
    ours, real = (by_row(rows_in(each, "\x1f")) for each in (text, expected(name, "sacct-all.txt")))
    jobs = {row["job_db_inx"] for row in archived_jobs(name)}
    steps = expected_rows(name, "archived/step_table.tsv", busy)
    ended = [step for step in steps if step["job_db_inx"] in jobs and step["time_end"] != "0"]
    assert len(ours) == len(jobs) + len(ended)
    differences = {}
    for key, row in ours.items():
        shown = real[key] if name[:5] == client else without_later_spellings(real[key])
        row = row if name[:5] == client else without_later_spellings(row)
        for column in row.keys() & shown.keys() - NOT_COMPARED:
            if row[column] != shown[column]:
                differences.setdefault(column, (key, row[column], shown[column]))
    assert not differences


@each_busy()
@pytest.mark.parametrize("month", ["first", "second"])
def test_sacct_truncates_and_sreport_reports_as_they_did(name, month):
    start, end = month_of(name, month)
    with serving(name) as fake:
        for report in ("cluster Utilization", "cluster AccountUtilizationByUser", "user TopUsage"):
            flags = ["-P", "-t", "seconds", "-T", "cpu,gres/gpu,billing", *report.split()]
            ours = printed(fake, "sreport", *flags, f"start={start}", f"end={end}")
            real = expected(name, f"sreport-{report.split()[1]}-{month}.psv")
            ours, real = ([n.split("|") for n in text.splitlines()[5:]] for text in (ours, real))
            if report == "cluster Utilization" and name[:5] in ("24.05", "24.11"):
                # Their sreport prints the planned time under "PLND Down" too.
                assert [cells.pop(4) for cells in real] == [cells[5] for cells in real]
                assert {cells.pop(4) for cells in ours} == {"0"}
            assert sorted(ours) == sorted(real)
        fields = "JobIDRaw,Submit,Start,End,ElapsedRaw,Suspended,CPUTimeRAW"
        ours = printed(
            fake, "sacct", "-a", "-P", "-X", "-D", "-T", "-S", start, "-E", end, "-o", fields
        )
    rows = expected_rows(name, "archived/job_table.tsv", busy)
    endless = tuple(
        f"{row['id_job']}|{datetime.fromtimestamp(int(row['time_submit'])).isoformat()}|"
        for row in rows
        if row["time_end"] == "0"
    )
    real = expected(name, f"sacct-truncated-{month}.psv").splitlines()
    assert ours.splitlines() == [line for line in real if not line.startswith(endless)]


@each_busy()
def test_sacct_writes_json(name):
    with serving(name) as fake:
        jobs = json.loads(printed(fake, "sacct", "-a", "-S", "2020-01-01", "-D", "--json"))["jobs"]
    real = [r for r in rows_in(expected(name, "sacct-all.txt"), "\x1f") if "." not in r["JobIDRaw"]]
    ours = [(j["job_id"], j["name"], j["user"], j["account"], j["time"]["elapsed"]) for j in jobs]
    assert sorted(ours) == sorted(
        (int(r["JobIDRaw"]), r["JobName"], r["User"], r["Account"], int(r["ElapsedRaw"]))
        for r in real
        if r["End"] != "Unknown"
    )


def test_sacctmgr_can_look_but_not_change():
    with serving("26.05") as fake:
        assert "physics|user1" in printed(
            fake, "sacctmgr", "-nP", "show", "assoc", "format=account,user"
        )
        refused = slurm(fake, "sacctmgr", "-i", "add", "qos", "fast")
        assert refused.returncode
        assert "not supported" in refused.stderr
        script = slurm(fake, "sacct", "-B", "-j", "3001")
        assert "--show-secrets" in script.stderr


def test_the_fixture_serves_the_real_sacct(fake_slurmdbd):
    fake_slurmdbd.add_job(12, exit_code=2, steps=[{"name": "batch", "cpu_seconds": 30.5}])
    command = [f"{PREFIX}/bin/sacct", "-nP", "-j", "12", "-o", "JobID,State,ExitCode,TotalCPU"]
    rows = subprocess.check_output(command, text=True).splitlines()
    assert rows == ["12|FAILED|2:0|00:30.500", "12.batch|COMPLETED|0:0|00:30.500"]


WITHOUT_A_DATABASE = f"""
start_services() {{
  head -c 128 /dev/urandom >etc/munge.key; chmod 400 etc/munge.key
  munged -f --key-file /srv/etc/munge.key --log-file /srv/log/munged.log \\
    --pid-file /srv/munged.pid --seed-file /srv/munged.seed 2>/dev/null
}}
start_dbd() {{
  {Path(sys.executable).parent}/slurmpack dbd serve --port 6819 --cluster lab --show-secrets \\
    --test-cluster --queue /srv/jobs.queue >log/dbd.out 2>&1 &
  await listening 6819 || exit 1
}}
"""


def test_a_cluster_needs_no_database():
    lines = run_in_cluster(
        """
        cd /srv/work
        job=$(sbatch --parsable -n8 -o /dev/null --wrap 'srun -n8 /srv/burn 10 1 0')
        is_done() { sacct -nP -X -j $job -o State | grep COMPLETED; }
        await is_done
        sacct -nP -j $job.0 -o State,User,NTasks,TotalCPU
        slurmpack sacct /srv/jobs.queue -nP -j $job.0 -o State,User,NTasks,TotalCPU
        sacct -B -j $job | grep -c burn
        ! setpriv --reuid 1001 --regid 1001 --clear-groups sacct -a >refusal 2>&1
        grep -m1 -o 'only for.*' refusal
        pgrep -c 'mariadbd|slurmdbd' || true
        """,
        scenario=WITHOUT_A_DATABASE,
    ).splitlines()
    served, kept, scripts, refusal, databases = lines
    assert re.fullmatch(r"COMPLETED\|\|8\|00:0[12]\.\d+", served)
    assert (kept, scripts, databases) == (served, "1", "0")
    assert refusal.startswith("only for uid 0 and root, not for uid 1001")


BACKLOG = """
serve() { command slurmpack dbd serve --port 6819 2>$1 >/dev/null & server=$!; await listening 6819; }
has_ended() { [[ -z $(squeue -h) ]]; }
run_job() { setpriv --reuid 1001 --regid 1001 --clear-groups sbatch -o /dev/null -J $1 --wrap 'sleep 1'; await has_ended; }
set -E; trap 'tail /srv/log/slurmctld.log /srv/work/*.log >&2' ERR
cd /srv/work
run_job early >/dev/null; await drained
systemctl stop slurmdbd; run_job late >/dev/null
systemctl stop slurmctld; cp -r /srv/state $OUT/before
# First a controller that starts and registers, and then one that only reconnects.
serve starting.log; systemctl start slurmctld; await grep -q refused starting.log
sshare -nP -u user1 -A physics -o User | grep user1
sacctmgr -nP show qos format=name
kill $server; wait $server || true
serve running.log; await grep -q refused running.log
systemctl stop slurmctld; cp -r /srv/state $OUT/after
kill $server; wait $server || true
grep -c -- --test-cluster starting.log running.log
systemctl start slurmdbd; systemctl start slurmctld; await drained
has_both() { [[ $(sacct -a -nX -S now-1day | wc -l) == 2 ]]; }
await has_both; sacct -a -nPX -S now-1day -o JobName,User,State
"""  # noqa: E501


def test_a_real_controller_keeps_its_backlog_and_its_lists(tmp_path):
    def saved(moment, name):
        return [record.raw for record in slurmpack.read(tmp_path / moment / name)]

    settings = ["PriorityType=priority/multifactor", "PriorityDecayHalfLife=0"]
    settings += ["PriorityUsageResetPeriod=NONE"]
    printed = run_in_cluster(f"OUT={tmp_path}\n{HOST}{BACKLOG}", extra_conf="\n".join(settings))
    assert printed.split() == [
        *("user1", "normal", "starting.log:1", "running.log:1"),
        *("early|user1|COMPLETED", "late|user1|COMPLETED"),
    ]
    for name in ("assoc_mgr_state", "assoc_usage", "last_tres"):
        assert saved("after", name) == saved("before", name) != []
    backlog = saved("before", "dbd.messages")
    assert len(backlog) >= 3
    assert saved("after", "dbd.messages")[: len(backlog)] == backlog


ASKING = """
from slurmpack.dbd import DbdClient

with DbdClient("127.0.0.1") as dbd:
    qos = {each.id: each.name for each in dbd.qos()}
    for job in dbd.jobs():
        print(job.jobid, job.jobname, job.user, qos[job.qosid], job.elapsed, sep="|")
        for step in job.steps:
            print(step.step_id, step.stepname, "", "", step.elapsed, sep="|")
    assert len(dbd.jobs(job_ids=[job.jobid], steps=False)) == 1
    assert "license/solver" in [each.full_name for each in dbd.tres()]
    assert ("physics", "user1") in [(each.acct, each.user) for each in dbd.associations()]
"""


def test_the_client_gets_the_jobs_that_sacct_gets(tmp_path):
    (tmp_path / "ask.py").write_text(ASKING)
    ours, real = run_in_cluster(f"""
        cd /srv/work
        for n in 1 2 3; do sbatch -J run$n -o /dev/null --wrap "srun true; exit $n" >/dev/null; done
        is_done() {{ [ $(sacct -nP -X -S now-1day -o State | grep -c FAILED) = 3 ]; }}
        await is_done
        python {tmp_path}/ask.py
        echo ===
        sacct -a -nP -S now-1day -o JobIDRaw,JobName,User,QOS,ElapsedRaw
        sacctmgr -nP show cluster format=ControlPort | grep -qx 6817
    """).split("===\n")
    assert len(real.splitlines()) == 9
    assert ours == real
