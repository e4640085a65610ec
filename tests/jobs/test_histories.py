"""slurmdbd's rules, on histories that the recordings don't have."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import slurmpack
from slurmpack.jobs import JobDatabase
from slurmpack.jobs.selection import Selection
from slurmpack.messages.states import JOB_REQUEUE, JOB_RESIZING
from slurmpack.reports.sacct.arguments import parse_jobs
from slurmpack.reports.sacct.columns import Layout
from slurmpack.reports.sacct.fields import FIELDS
from slurmpack.reports.sacct.formats import Style
from slurmpack.reports.sacct.report import Report
from slurmpack.sources.record import Record
from slurmpack.testing.strategies import messages
from slurmpack.wire import V
from tests.jobs.helpers import T0, Story, all_jobs, lines
from tests.recordings import CASES


@pytest.fixture
def story(tmp_path):
    return Story(tmp_path / "queue")


def test_a_requeued_job_is_two_of_which_sacct_shows_the_last(story, cli):
    story.start()
    story.end(20, JOB_REQUEUE)
    story.start(submit=21, start=30, restart_cnt=1)
    story.end(35, submit=21, start=30)
    fields = "State,ElapsedRaw,Restarts"
    assert lines(cli, fields, story.path, "-D") == ["REQUEUED|10|0", "COMPLETED|5|1"]
    assert lines(cli, fields, story.path) == ["COMPLETED|5|1"]
    assert "-D shows them" in cli("sacct", story.path).err


def test_the_same_id_in_two_queues_is_two_jobs(story, cli, tmp_path):
    other = Story(tmp_path / "other")
    story.start(name="here")
    other.start(submit=2, name="there")
    assert lines(cli, "JobName", story.path, other.path) == ["here", "there"]


def test_a_resize_ends_one_job_and_begins_another(story, cli):
    story.start(alloc_nodes=3)
    story.step("START")
    story.end(40, JOB_RESIZING, submit=40, start=40, db_index=1)
    story.start(eligible_time=40, db_index=40, job_state=1 | JOB_RESIZING, alloc_nodes=2)
    story.step("COMPLETE", submit=40, start_time=40, end_time=45)
    story.end(45, submit=40, start=40)
    assert lines(cli, "JobID,State,NNodes,ElapsedRaw", story.path) == [
        "1|RESIZING|3|30",
        "1.0|COMPLETED|1|35",
        "1|COMPLETED|2|5",
    ]


def test_an_update_goes_by_its_index_whatever_its_submit_time(story, cli):
    story.start(start=0, job_state=0, timelimit=10)
    story.start(submit=2, start=0, job_state=0, db_index=1, db_flags=16, timelimit=20)
    assert lines(cli, "State,TimelimitRaw,Start", story.path, "-D") == ["PENDING|20|Unknown"]


def test_suspensions_count_for_the_steps_that_they_overlap(story, cli):
    story.start()
    story.step("START")
    story.step("COMPLETE", end_time=15)
    story.step("START", step=1, start_time=15)
    for time, state in ((20, 2), (25, 1), (30, 2), (32, 1)):
        story.suspend(time, state)
    story.step("COMPLETE", step=1, end_time=50)
    story.end(50)
    expected = ["33|00:00:07", "5|00:00:00", "28|00:00:07"]
    assert lines(cli, "ElapsedRaw,Suspended", story.path) == expected
    assert lines(cli, "JobID", story.path, "-X", "-s", "S", "-S", T0 + 22) == ["1"]
    assert lines(cli, "JobID", story.path, "-X", "-s", "S", "-S", T0 + 27) == []


def test_a_suspension_counts_if_it_touches_the_range(story, cli):
    """A moment is the range from it to the next second, and here slurmdbd includes both ends."""
    story.start()
    story.suspend(20)
    story.suspend(25, state=1)
    story.end(50)
    found = [t for t in (18, 19, 25, 26) if lines(cli, "JobID", story.path, "-sS", "-S", T0 + t)]
    assert found == [19, 25]


def test_a_range_with_no_end_leaves_out_a_job_that_may_not_begin_yet(story, cli):
    story.start(start=0, job_state=0, eligible_time=2_000_000_000)
    assert lines(cli, "JobID", story.path) == ["1"]
    assert lines(cli, "JobID", story.path, "-S", T0) == []
    assert lines(cli, "JobID", story.path, "-S", T0, "-j", 1) == ["1"]
    assert lines(cli, "JobID", story.path, "-S", T0, "-E", "2099-01-01") == ["1"]


@pytest.mark.parametrize("start", [0, 50])
def test_such_a_job_stays_out_once_it_is_cancelled(start, story, cli):
    story.start(start=0, job_state=0, eligible_time=2_000_000_000)
    story.end(50, state=4, start=start)
    assert lines(cli, "JobID,State", story.path) == ["1|CANCELLED"]
    assert lines(cli, "JobID", story.path, "-S", T0) == []


def test_with_no_range_a_step_is_shown_whatever_its_times(story, cli):
    story.step("COMPLETE", end_time=-T0 - 1)
    assert lines(cli, "JobID", story.path) == ["1", "1.0"]


def test_asking_only_for_pending_jobs_shows_no_steps(story, cli):
    story.start()
    story.step("START")
    period = ("-S", T0, "-E", T0 + 60)
    assert lines(cli, "JobID", story.path, "-s", "PD", *period) == ["1"]
    assert lines(cli, "JobID", story.path, "-s", "PD,F", *period) == ["1", "1.0"]


def test_a_resumption_alone_leaves_the_elapsed_time_unknown(story, cli):
    story.suspend(25, state=1)
    story.end(50)
    assert lines(cli, "State,Elapsed", story.path) == ["COMPLETED|"]


def test_the_clock_stops_at_the_end_of_the_input(story, cli):
    story.start()
    story.suspend(30)
    story.start(job_id=2, submit=100, start=100)
    assert lines(cli, "State,End,ElapsedRaw", story.path, "-j", 1) == ["SUSPENDED|Unknown|20"]


def test_a_step_that_never_completed_ends_with_its_job(story, cli):
    story.start()
    story.step("START")
    story.end(30, state=7, exit_code=1)
    expected = ["NODE_FAIL|20|1:0", "NODE_FAIL|20|0:0"]
    assert lines(cli, "State,ElapsedRaw,ExitCode", story.path) == expected
    model = JobDatabase()
    for record in slurmpack.read(story.path):
        model.add(record)
    ((step,),) = (job.steps for job in all_jobs(model))
    assert (step.time_end, step.exit_code, step.user_sec) == (None, None, None)


def test_a_cold_start_cancels_what_was_unfinished(story, cli):
    story.start()
    story.send("DBD_FLUSH_JOBS", event_time=60)
    story.start(job_id=2, submit=70, start=70)
    assert lines(cli, "State,ElapsedRaw", story.path) == ["CANCELLED|50", "RUNNING|0"]


@pytest.mark.parametrize(
    ("mask", "limit", "job_id"),
    [("0x38", 0, "1_[3-5]"), ("0x8D", 2, "1_[0,2-3,7%2]"), ("0x92492", 0, "1_[1-19:3]")],
)
def test_pending_array_tasks(story, cli, mask, limit, job_id):
    story.start(start=0, array_job_id=1, array_task_str=mask, array_max_tasks=limit)
    assert lines(cli, "JobID", story.path) == [job_id]


def test_a_job_name_can_not_act_on_the_terminal_or_add_a_line(story, cli):
    story.start(name="a\n2\x1b[2J\udcff")
    assert lines(cli, "JobName", story.path) == [r"a\n2\x1b[2J\xff"]


JOB_TYPES = ("DBD_JOB_START", "DBD_JOB_SUSPEND", "DBD_JOB_COMPLETE")
STEP_TYPES = ("DBD_STEP_START", "DBD_STEP_COMPLETE")


@pytest.mark.parametrize("release", [V.v14_03, V.v17_11, V.v26_05])
@settings(max_examples=4)
@given(data=st.data())
def test_any_values_can_be_shown_in_any_order(release, data):
    records = []
    for offset, type_ in enumerate(JOB_TYPES + STEP_TYPES):
        body = data.draw(messages(type_, release))
        if type_ in STEP_TYPES:
            body.step_id.job_id = body.job_submit_time = 1
        else:
            body.job_id = body.submit_time = 1
        raw = slurmpack.encode(body, release=release)
        place = {"channel": "dbd", "release": release, "source": "queue", "offset": offset}
        records.append(Record(type=type_, body=body, raw=raw, **place))

    def shown(records):
        model = JobDatabase()
        for record in records:
            model.add(record)
        text, values = (Report(model, Selection(duplicates=True), Style(units=1)) for _ in "ab")
        return "".join(text.text(Layout(FIELDS))).splitlines(), list(values.values(FIELDS))

    text, values = shown(records)
    assert len(text) == len(values) >= 2
    assert shown(records[::-1] * 2) == (text, values)


def test_a_revoked_job_is_shown_only_with_duplicates(cli):
    every = lines(cli, "State", CASES / "revoked.queue", "-X", "-D")
    assert "REVOKED" in every
    assert lines(cli, "State", CASES / "revoked.queue", "-X") == [
        s for s in every if s != "REVOKED"
    ]
    assert "-D shows them" in cli("sacct", CASES / "revoked.queue").err


def test_a_step_has_no_mcs_label(story, cli):
    story.start(mcs_label="physics")
    story.step("START")
    assert lines(cli, "McsLabel", story.path) == ["physics", ""]


def test_a_cold_start_leaves_a_finished_step_as_it_was(story, cli):
    story.start()
    story.step("COMPLETE", end_time=20)
    story.step("START", step=1, start_time=20)
    story.send("DBD_FLUSH_JOBS", event_time=60)
    expected = ["CANCELLED|50", "COMPLETED|10", "CANCELLED|40"]
    assert lines(cli, "State,ElapsedRaw", story.path) == expected


@pytest.mark.parametrize("has_start", [True, False])
def test_a_step_that_outlives_a_resize_can_keep_the_old_index(has_start, tmp_path, cli):
    story = Story(tmp_path / "queue", "26.05")
    if has_start:
        story.start()
        story.step("START")
    story.end(40, JOB_RESIZING, submit=40, start=40, db_index=1)
    story.start(eligible_time=40, db_index=40, job_state=1 | JOB_RESIZING)
    story.step("COMPLETE", submit=40, db_index=1, start_time=40, end_time=45)
    story.end(45, submit=40, start=40)
    expected = ["1|RESIZING|1", "1.0|COMPLETED|1", "1|COMPLETED|40"]
    assert lines(cli, "JobID,State,DBIndex", story.path) == expected


@pytest.mark.parametrize("has_indexes", [True, False])
def test_each_of_many_sizes_is_a_job(has_indexes, story, cli):
    story.start(db_index=int(has_indexes))
    for time in range(20, 70):
        old, new = ((time - 1 if time > 20 else 1), time) if has_indexes else (0, 0)
        story.end(time, JOB_RESIZING, submit=time, start=time, db_index=old)
        story.start(eligible_time=time, db_index=new, job_state=1 | JOB_RESIZING)
    expected = ["RESIZING|10", *["RESIZING|1"] * 49, "RUNNING|0"]
    assert lines(cli, "State,ElapsedRaw", story.path) == expected


def test_jobs_that_ended_under_different_indexes_are_two(story, cli):
    story.start(name="one")
    story.end(20)
    story.start(name="other", db_index=9)
    story.end(30, db_index=9)
    assert lines(cli, "JobName,ElapsedRaw", story.path, "-D") == ["one|10", "other|20"]


def test_a_database_answers_again_after_more_is_added(story):
    story.start()
    story.end(20)
    start, end = slurmpack.read(story.path)
    database, states = JobDatabase(), []
    for record in start, end:
        database.add(record)
        states += [job.state for job, _, _ in database.select(Selection(jobs=parse_jobs("1")))]
    assert states == [1, 3]
