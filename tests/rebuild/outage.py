"""A recorded outage that a test can alter, and the rows that a queue leaves in its database."""

import csv
import re
from datetime import datetime, timedelta

import slurmpack
from slurmpack.messages.states import exit_code_and_signal, stored_job_status
from slurmpack.messages.tres_texts import format_tres
from slurmpack.output.units import local_time
from slurmpack.rescue.lost.facts import STATES
from tests.recordings import lost

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"
LOG, COMPLETIONS, KNOWN = "slurmctld.log", "jobcomp.txt", "known.psv"
_STATE_NAMES = {number: name for name, number in STATES.items()}
_USERS = {5: "user1", 6: "user2"}


def rows_of(text):
    rows = csv.DictReader(text.splitlines(), delimiter="|", quoting=csv.QUOTE_NONE)
    return {(int(row["JobIDRaw"]), row["Submit"]): row for row in rows}


def moved(text, **amount):
    def move(found):
        return (datetime.fromisoformat(found[0]) + timedelta(**amount)).isoformat()

    return re.sub(TIME, move, text)


class Outage:
    def __init__(self, cli, folder, name="22.05"):
        self._cli, self.folder, self.release, self.recording = cli, folder, name[:5], lost(name)
        self.queue = folder / "new.queue"
        self.names = sorted(self.recording.glob("sacctmgr-*.psv"))
        self.texts = {
            file: (self.recording / file).read_text() for file in (LOG, COMPLETIONS, KNOWN)
        }
        self.truth = rows_of((self.recording / "expected/sacct.psv").read_text())
        self.listed = rows_of(self.texts[KNOWN])

    def replace(self, file, old, new):
        assert old in self.texts[file]
        self.texts[file] = self.texts[file].replace(old, new, 1)

    def line(self, file, containing):
        return next(line for line in self.texts[file].splitlines(True) if containing in line)

    def drop(self, file, pattern):
        lines = self.texts[file].splitlines(True)
        self.texts[file] = "".join(line for line in lines if not re.search(pattern, line))
        assert self.texts[file] != "".join(lines)

    def log(self, clock, *messages):
        """Adds lines to the log, at their place in time."""
        stamp = f"[2026-12-29T{clock}.999]"
        lines = self.texts[LOG].splitlines(True)
        place = sum(line[: len(stamp)] <= stamp for line in lines)
        lines[place:place] = [f"{stamp} {message}\n" for message in messages]
        self.texts[LOG] = "".join(lines)

    def rebuild(self, *sources, flags=()):
        for file, text in self.texts.items():
            (self.folder / file).write_bytes(text.encode(errors="surrogateescape"))
        self.queue.unlink(missing_ok=True)
        paths = [self.folder / source for source in sources or (COMPLETIONS, LOG)]
        names = ["--names", *self.names] if self.names else []
        return self._cli(
            *("spool", "rebuild", *paths, "--known", self.folder / KNOWN, *names),
            *("--release", self.release, "-o", self.queue, *flags),
        )

    def messages(self, job=None, type_="DBD_JOB"):
        records = slurmpack.read(self.queue) if self.queue.stat().st_size else ()
        wanted = (record for record in records if record.type.startswith(type_))
        return [record.body for record in wanted if job in (None, record.body.job_id)]

    def rows(self):
        """As sacct would list them after the delivery."""
        rows = {key: dict(row) for key, row in self.listed.items()}
        for body in self.messages():
            key = body.job_id, local_time(body.submit_time)
            row = rows.setdefault(key, {"JobIDRaw": str(key[0]), "Submit": key[1]})
            assert row.setdefault("DBIndex", str(body.db_index)) == str(body.db_index)
            if type(body).__name__ == "DbdJobStart":
                row.update(_started(body))
            elif type(body).__name__ == "DbdJobComplete":
                row.update(_completed(body, row))
        return rows

    def row(self, job):
        return next(row for (job_id, _), row in self.rows().items() if job_id == job)

    def wrong(self):
        """The ids of the jobs of which the database would not have the truth."""
        rows = self.rows()
        keys = rows.keys() | self.truth.keys()
        return {
            k[0] for k in keys if not self.truth.get(k, {0: 0}).items() <= rows.get(k, {}).items()
        }


def _started(start):
    is_task = start.array_job_id
    return {
        "JobID": f"{start.array_job_id}_{start.array_task_id}" if is_task else str(start.job_id),
        "JobName": start.name,
        "User": _USERS[start.assoc_id],
        "AssocID": str(start.assoc_id),
        "Account": start.account,
        "Partition": start.partition,
        "QOS": {1: "normal", 2: "short"}[start.qos_id],
        "State": "RUNNING" if start.start_time else "PENDING",
        "Eligible": local_time(start.eligible_time) if start.eligible_time else "Unknown",
        "Start": local_time(start.start_time) if start.start_time else "Unknown",
        "NodeList": start.nodes or "None assigned",
        "AllocTRES": format_tres(start.tres_alloc_str, {1001: "license/solver"}),
        "Cluster": "lab",
    }


def _completed(end, row):
    canceller = "" if end.req_uid == 0xFFFFFFFF else f" by {end.req_uid}"
    tres = format_tres(end.tres_alloc_str, {1001: "license/solver"})
    return {
        "State": _STATE_NAMES[end.job_state] + canceller,
        "ExitCode": "{}:{}".format(*exit_code_and_signal(stored_job_status(end.exit_code))),
        "Start": row["Start"].replace("Unknown", "None"),
        "End": local_time(end.end_time),
        "AllocTRES": tres or row["AllocTRES"],
    }
