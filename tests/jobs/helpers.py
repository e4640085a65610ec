"""Small queues with a story, and sacct's output as rows."""

from collections import Counter

import slurmpack
from slurmpack.jobs import JobDatabase, Selection
from slurmpack.messages.catalog import numbers
from slurmpack.protocol.queue import framed, version_payload
from slurmpack.sources.filters import Filters
from slurmpack.sources.record import Note, Options
from slurmpack.testing.builders import build
from slurmpack.wire import NO_VAL, StepId
from slurmpack.wire.releases import as_release

T0 = 1_700_000_000


class Story:
    """Writes slurmctld's messages. Times are seconds after T0."""

    def __init__(self, path, release="25.05"):
        self.path, self.release = path, as_release(release)
        path.write_bytes(framed(version_payload(self.release.protocol_version), "little"))

    def send(self, type_, body=None, **values):
        values = {k: T0 + v if k.endswith("_time") and v else v for k, v in values.items()}
        body = body or build(type_, self.release, **values)
        number = numbers.numbers_by_name("dbd_types", self.release)[type_]
        payload = number.to_bytes(2, "big") + slurmpack.encode(body, release=self.release)
        with self.path.open("ab") as queue:
            queue.write(framed(payload, "little"))

    def start(self, submit=1, start=10, **values):
        values = {"eligible_time": submit, "db_index": submit} | values
        self.send("DBD_JOB_START", submit_time=submit, start_time=start, **values)

    def end(self, end, state=3, submit=1, start=10, **values):
        values = {"db_index": submit, "job_state": state} | values
        self.send("DBD_JOB_COMPLETE", submit_time=submit, start_time=start, end_time=end, **values)

    def suspend(self, time, state=2):
        self.send("DBD_JOB_SUSPEND", submit_time=1, suspend_time=time, job_state=state)

    def step(self, type_, submit=1, step=0, **values):
        sluid = 0 if self.release >= "24.11" else None
        step_id = StepId(sluid=sluid, job_id=1, step_id=step, step_het_comp=NO_VAL)
        values = {"db_index": submit, "start_time": 10} | values
        self.send(f"DBD_STEP_{type_}", job_submit_time=submit, step_id=step_id, **values)


def table(cli, fields, *arguments):
    """One dict a line."""
    outcome = cli("sacct", *arguments, "-P", "-o", fields)
    assert outcome.status == 0, outcome.err
    header, *lines = (line.split("|") for line in outcome.out.splitlines())
    return [dict(zip(header, line, strict=True)) for line in lines]


def lines(cli, fields, *arguments):
    return ["|".join(row.values()) for row in table(cli, fields, *arguments)]


def database_of(*paths, **options):
    def refuse(problem):
        assert isinstance(problem, Note), problem

    database = JobDatabase(**options)
    database.read(paths, Options(), Filters(), refuse)
    return database


def all_jobs(database):
    return [match.job for match in database.select(Selection(duplicates=True))]


def assert_tables_hold(database, tables):
    """The tidy tables have a row for each job and each step that sacct -D would show."""

    def seconds(moment):
        return moment and int(moment.timestamp())

    jobs = all_jobs(database)
    for name in "jobs", "steps":
        tables[name].validate(full=True)
    assert Counter(
        (row["cluster"], row["job_id"], row["db_index"], seconds(row["submit_time"]), row["uid"])
        for row in tables["jobs"].to_pylist()
    ) == Counter(
        (job.cluster, job.id_job, job.job_db_inx, job.time_submit, job.id_user)
        for job in jobs
        if job.id_job is not None
    )
    assert Counter(
        (row["cluster"], row["job_id"], seconds(row["start_time"]), row["nodelist"], row["tasks"])
        for row in tables["steps"].to_pylist()
    ) == Counter(
        (job.cluster, job.id_job, step.time_start, step.nodelist, step.task_cnt)
        for job in jobs
        for step in job.steps
    )
    return tables
