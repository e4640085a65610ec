"""The forms of the three texts, their times, and the job names in them."""

import gzip
import json
import re
import tarfile
import time
from datetime import datetime, timedelta, timezone

import pytest

from slurmpack.output.units import local_time
from slurmpack.rescue.lost.listing import COMMAND
from tests.rebuild.outage import COMPLETIONS, KNOWN, LOG, TIME, Outage, moved
from tests.recordings import REPOSITORY

NAME = "two words UserId=x"
FORMS = {
    "iso8601": "[{t:%FT%T}] {m}",
    "rfc5424_ms": "[{east:%FT%T}.123+05:30] {m}",
    "rfc3339": "[{t:%FT%T}Z] {m}",
    "short": "[{t:%b %d %T}] {m}",
    "thread_id": "[{t:%b %e %T}.123     4711 sched_agent  0x7f3a5c1fe6c0] {m}",
    "syslog": "{t:%b %e %T} ctl slurmctld[4711]: {m}",
    "rsyslog": "{east:%FT%T}.123456+05:30 ctl slurmctld[4711]: {m}",
    "syslog protocol": "<30>1 {t:%FT%T}.1Z ctl slurmctld 4711 - - {m}",
    "journal": "{t:%b %d %T} ctl slurmctld[4711]: slurmctld: {m}",
    "journal short-iso": "{east:%FT%T}+0530 ctl slurmctld[4711]: [{t:%FT%T}.123] {m}",
    "journal short-full": "{t:%a %F %T} UTC ctl slurmctld[4711]: {m}",
    "journal short-unix": "{t:%s}.123456 ctl slurmctld[4711]: {m}",
    "journal of clock": "{t:%b %d %T} ctl slurmctld[4711]: [81234] {m}",
    "journal json": '{{"__REALTIME_TIMESTAMP":"{t:%s}000001","SYSLOG_IDENTIFIER":"slurmctld",'
    '"MESSAGE":{quoted}}}',
}


def respelled(log, form):
    lines = []
    for stamp, message in re.findall(rf"^\[({TIME})\.\d+\] (.*)", log, re.M):
        moment = datetime.fromisoformat(stamp)
        east = moment + timedelta(hours=5, minutes=30)
        lines.append(form.format(t=moment, east=east, m=message, quoted=json.dumps(message)) + "\n")
    return "".join(lines)


def same_queue(outage, change, *sources):
    outage.rebuild(LOG)
    expected = outage.queue.read_bytes()
    change()
    assert outage.rebuild(*sources or (LOG,)).status == 1
    return len(expected) > 1000 and outage.queue.read_bytes() == expected


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_log_gives_the_same_queue(outage, form):
    log = respelled(outage.texts[LOG], FORMS[form])
    assert same_queue(outage, lambda: outage.texts.update({LOG: log}))


def test_another_programs_lines_in_syslog_end_nothing(outage):
    log = respelled(outage.texts[LOG], FORMS["syslog"])
    other = "Dec 29 21:28:40 ctl eve[1]: slurmctld: Time limit exhausted for JobId=2002\n"
    assert same_queue(outage, lambda: outage.texts.update({LOG: other + log}))


def test_a_log_with_no_time_of_day_is_refused(outage):
    outage.texts[LOG] = respelled(outage.texts[LOG], "[81234] {m}")
    outcome = outage.rebuild(LOG)
    assert (outcome.status, "LogTimeFormat=clock" in outcome.err) == (2, True)


def test_rotated_compressed_and_overlapping_files_in_any_order(outage, tmp_path):
    lines = outage.texts[LOG].splitlines(True)
    (logs := tmp_path / "logs").mkdir()
    (logs / "slurmctld.log.2.gz").write_bytes(gzip.compress("".join(lines[:95]).encode()))
    (logs / "slurmctld.log.1").write_text("".join(lines[95:]))
    (logs / "slurmctld.log").touch()
    (tmp_path / "journal").write_text(respelled(outage.texts[LOG], FORMS["journal"]))
    with tarfile.open(tmp_path / "logs.tgz", "w:gz") as tarball:
        tarball.add(logs)
    assert same_queue(outage, lambda: None, "logs")
    assert same_queue(outage, lambda: None, "logs.tgz", "journal", LOG)
    outage.texts["copy"] = outage.texts[COMPLETIONS]
    assert (outage.rebuild("copy", "logs", COMPLETIONS).status, outage.wrong()) == (0, set())


def test_the_listing_that_the_manual_makes(outage):
    page = (REPOSITORY / "docs/reference/rebuild.md").read_text()
    assert COMMAND in re.sub(r"\\\n *", "", page)
    header = outage.line(KNOWN, "JobID|")
    text = re.sub(TIME, lambda t: f"{datetime.fromisoformat(t[0]):%s}", outage.texts[KNOWN])
    again = header + text.splitlines(True)[7]
    assert same_queue(
        outage, lambda: outage.texts.update({KNOWN: (text + again).replace("|", "|77|")})
    )


def test_a_missing_column_gives_the_command(outage):
    outage.replace(KNOWN, "DBIndex", "Priority")
    outcome = outage.rebuild()
    assert outcome.status == 2
    assert f"lacks DBIndex; make the listing with: {COMMAND}" in outcome.err


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("|10|6|lab", "|10|6|other", "a second cluster"),
        ("|10|6|lab", "|9|6|lab", "contradicts an earlier row"),
        ("|10|6|lab", "|1.7E+19|6|lab", "is not a whole number"),
        ("|10|6|lab", "|10", "too few cells"),
        ("2026-12-29T21:28:35", "12/29/26 21:28", "is not a time"),
    ],
)
def test_a_listing_that_can_not_be_trusted_is_refused(outage, old, new, reason):
    outage.replace(KNOWN, old, new)
    outcome = outage.rebuild()
    assert (outcome.status, outage.queue.exists()) == (2, False)
    assert re.search(f"{KNOWN}:14: .*{reason}", outcome.err)


@pytest.mark.parametrize("file", [LOG, COMPLETIONS])
@pytest.mark.parametrize("seconds", [3600, -8 * 3600, 90, 365 * 86400])
def test_times_that_are_off_are_refused(outage, file, seconds):
    outage.texts[file] = moved(outage.texts[file], seconds=seconds)
    outcome = outage.rebuild()
    assert (outcome.status, outage.queue.exists()) == (2, False)
    assert re.search(
        f"{file}: the times are .* {'ahead of' if seconds > 0 else 'behind'}", outcome.err
    )


@pytest.fixture
def in_berlin(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()


def test_the_wrong_zone_for_all_files_shows_in_the_indexes(cli, tmp_path, in_berlin):
    outcome = Outage(cli, tmp_path, "26.05").rebuild()
    assert (outcome.status, "01:00:00 behind those in DBIndex" in outcome.err) == (2, True)


def utc(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=timezone.utc).timestamp())


def turn_clocks_back(outage, at):
    """Returns how far the recording was moved."""
    shift = utc("2026-10-25T01:00:00") - utc(f"2026-12-29T{at}")
    for file, text in outage.texts.items():
        outage.texts[file] = re.sub(TIME, lambda found: local_time(utc(found[0]) + shift), text)
    return shift


@pytest.mark.parametrize("sources", [(LOG,), (COMPLETIONS,), (COMPLETIONS, LOG)])
@pytest.mark.parametrize("at", ["21:28:40", "21:28:50", "21:28:56"])
def test_an_hour_that_occurs_twice_is_settled_by_the_order_of_lines(outage, request, sources, at):
    def times(shift):
        names = "submit_time", "start_time", "end_time", "suspend_time"
        moments = ((m.job_id, getattr(m, n, 0)) for m in outage.messages() for n in names)
        return [(job, moment - shift) for job, moment in moments if moment]

    status = outage.rebuild(*sources).status
    expected = times(0)
    request.getfixturevalue("in_berlin")
    shift = turn_clocks_back(outage, at)
    assert (outage.rebuild(*sources).status, times(shift)) == (status, expected)


def test_an_end_that_the_order_does_not_settle_is_listed(outage, in_berlin):
    turn_clocks_back(outage, "21:50:00")
    outcome = outage.rebuild()
    assert (outcome.status, outage.messages()) == (1, [])
    assert "an hour that occurs twice" in outcome.err


def forgeries(outage):
    """Names for job 2015, most of which would end job 2001 early."""
    own = outage.line(COMPLETIONS, "JobId=2015").rstrip("\n")
    victim = outage.line(COMPLETIONS, "JobId=2001").replace("21:30:02", "21:28:46").rstrip("\n")
    victim = victim.replace("TIMEOUT", "CANCELLED")
    head, rest = own.split(NAME)
    return {
        "fields": "x JobState=COMPLETED Account=physics ExitCode=0:0 EndTime=2026-12-29T21:28:45",
        "the rest of a line": "x" + victim.split("too-slow")[1].replace("21:28:46", "21:29:59"),
        "a line in the line": f"x {victim}",
        "a line break": "x\n\ny",
        "bytes": "\udcff\x1b[2J",
        "a line": f"x\n{victim}\n",
        "a head": f"x\n{victim.split('too-slow')[0]}y",
        "a line and a head": f"x\n{victim}\n{head}y",
        "three whole lines": f"x{rest}\n{victim}\n{head}y",
        "three lines and a new id": f"x{rest}\n{victim}\n{head.replace('2015', '2900')}y",
    }


@pytest.mark.parametrize("case", range(10))
def test_a_name_sets_no_field_and_ends_no_other_job(outage, case):
    kind, name = list(forgeries(outage).items())[case]
    outage.replace(COMPLETIONS, NAME, name)
    for row in outage.truth.values():
        del row["JobName"]
    outage.rebuild()
    assert outage.wrong() <= {2015}, kind
    if case < 6:
        assert (outage.wrong(), outage.row(2015)["JobName"]) == (set(), name)

    outage.drop(LOG, "Time limit")
    outage.drop(COMPLETIONS, "^JobId=2001 .*TIMEOUT")
    for sources in [(COMPLETIONS, LOG), (COMPLETIONS,)][: 1 if "new id" in kind else 2]:
        assert (outage.rebuild(*sources).status, outage.messages(2001)) == (1, []), kind
        for key, row in outage.rows().items():
            if row["End"] != "Unknown":
                assert (row["End"], row["User"]) == tuple(
                    map(outage.truth[key].get, ("End", "User"))
                )


def test_a_folder_sets_no_field(outage):
    line = outage.line(COMPLETIONS, "JobId=2015")
    fields = re.search(" JobState=.* WorkDir=", line)[0].replace("FAILED", "COMPLETED")
    outage.replace(COMPLETIONS, line, line.replace("/srv/work", f"/tmp{fields}/srv/work"))
    assert (outage.rebuild().status, outage.wrong()) == (0, set())
    assert (outage.rebuild(COMPLETIONS).status, outage.messages(2015)) == (1, [])


def test_a_record_that_slurm_cut_short_does_not_take_the_next_ones_end(outage):
    line = outage.line(COMPLETIONS, "JobId=2015")
    outage.replace(COMPLETIONS, line, line.replace("/srv/work", "/" + "w " * 600)[:1023])
    assert outage.rebuild(COMPLETIONS).err.count("job 2015: its record at") == 1
    assert outage.row(2020)["State"] == "FAILED"
    outcome = outage.rebuild()
    assert (outcome.status, outage.wrong(), outage.messages(2015)) == (1, {2015}, [])


def test_a_new_name_adds_no_line_to_the_log(outage):
    outage.drop(LOG, "Time limit")
    setting = "sched: _update_job: setting name to x for JobId=2002"
    complete = "_slurm_rpc_update_job: complete JobId=2002 uid=1001 usec=5"
    outage.log(
        "21:28:40", setting, complete, "Time limit exhausted for JobId=2001", setting, complete
    )
    outage.rebuild(LOG)
    assert (outage.messages(2001), outage.row(2002)["State"]) == ([], "COMPLETED")


def test_a_name_in_the_listing_may_have_delimiters_and_line_breaks(outage):
    outage.replace(KNOWN, "released", 'a|"b\n\nc|d')
    outage.rebuild(LOG)
    assert outage.messages(2009)[0].name == 'a|"b\n\nc|d'
    outage.replace(KNOWN, "dropped", "x\n" + outage.line(KNOWN, "too-slow").replace("2001", "2014"))
    assert outage.rebuild(LOG).status == 2
