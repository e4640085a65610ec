"""The answer to a selection: the views `shown_jobs` and `shown_steps`, or objects in order."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from slurmpack.columnar.engine import Engine
from slurmpack.columnar.text import MARK, unescaped
from slurmpack.jobs import conditions
from slurmpack.jobs.rows import JOB_COLUMNS, STEP_COLUMNS, Job, Step, Timing
from slurmpack.jobs.selection import Selection
from slurmpack.jobs.sql import script
from slurmpack.messages.states import JOB_RESIZING, JOB_REVOKED, BaseState
from slurmpack.messages.words import reason, sluid_number
from slurmpack.wire.hostlist import parsed_hostlist
from slurmpack.wire.releases import as_release
from slurmpack.wire.sentinels import NO_VAL

if TYPE_CHECKING:
    from slurmpack.jobs.database import JobDatabase

_WANTED = {
    "number": "hugeint", "is_sluid": "boolean", "array_task": "bigint", "het_offset": "bigint",
    "step_id": "bigint", "step_het_comp": "bigint",
}  # fmt: skip
_TIMING = "shown_start", "shown_end", "shown_state", "suspended", "elapsed"
_OF_BOTH = {"job_key", "release", "is_described", *STEP_COLUMNS}
_STEP_ORDER = f"(id_step - (id_step >> 31 << 32)) * {1 << 32} + coalesce(step_het_comp, {NO_VAL})"
"""As slurmdbd sorts them: the special steps are negative, and no component comes last."""
_LINES_AT_ONCE = 100_000
_STRETCHES = """
    select min(place), max(place) from (
        select place, (sum(count(*) + 1) over (order by place) - 1) // $lines as stretch
        from selected left join step_rows using (job_key) group by place
    ) group by stretch order by stretch
"""
"""Spans of `place` whose lines are few enough to be sorted without going to the disk."""


def sql_of(selection: Selection) -> str:
    """Names every column that the selection reads."""
    scripts = map(script, ("selected", "shown", *(["asked"] if selection.jobs else [])))
    return " ".join((*scripts, conditions.of_jobs(selection, 0), conditions.of_steps(selection)))


class Match(NamedTuple):
    job: Job
    has_line: bool
    """False where only some of its steps were asked for."""
    steps: list[Step]
    """The job's steps that were selected."""


class Matches:
    """The jobs and steps that a selection matches. An instance is true if there are any."""

    def __init__(self, engine: Engine, selection: Selection, database: JobDatabase) -> None:
        self.engine, self._selection, self._database = engine, selection, database
        self._columns = [name for name, *_ in engine.rows("describe job_rows")]
        self._step_columns = [n for n, *_ in engine.rows("describe step_rows") if n in _OF_BOTH]
        self._find_asked()
        self._tabulate_words()
        self._select()
        accepted = "select 1 from asked join verdicts using (job_key) where is_accepted limit 1"
        self.has_wanted_job = bool(selection.jobs and engine.rows(accepted))
        counts_orphans = not self.has_wanted_job or any(each.sluid for each in selection.jobs)
        ((self.untold, self.hidden),) = engine.rows(f"""
            select count(*), (select count(*) from hidden) from verdicts
            where is_accepted is null and ({counts_orphans} or id_job is not null)
        """)
        """How many jobs were left out for what the input lacks, and how many as duplicates."""

    def __bool__(self) -> bool:
        return bool(self.engine.rows(f"select 1 from {self.shown} limit 1"))

    @cached_property
    def shown(self) -> str:
        """A subquery for the selected jobs that have a line, or a step that has one."""
        if not self.engine.rows("select 1 from selected where not has_line limit 1"):
            return "shown_jobs"
        return "(from shown_jobs where has_line or job_key in (select job_key from shown_steps))"

    def in_order(
        self, job_lines: str, step_lines: str, /, **parameters: object
    ) -> Iterator[list[Any]]:
        """Some rows at a time, each with one text: a job's line, and then those of its steps.

        Each query gives `place` and `line`. That of the jobs also gives `id_array_task`, which
        orders one job's lines, and that of the steps `id_step`, `step_het_comp` and `time_start`.
        """
        lines = f"select place, null as step_place, id_array_task as turn, line from ({job_lines})"
        if self._selection.steps:
            lines += f""" union all
                select place, {_STEP_ORDER}, coalesce(time_start, 0), line from ({step_lines})"""
        for first, last in self.engine.rows(_STRETCHES, lines=_LINES_AT_ONCE):
            # Making wide lines and sorting them in one statement would not fit in DuckDB's memory.
            some = f"from ({lines}) where place between {first} and {last}"
            self.engine.run(f"create or replace temp table lines as {some}", **parameters)
            order = "place, step_place nulls first, turn"
            yield from self.engine.stream(f"select line from lines order by {order}")

    def __iter__(self) -> Iterator[Match]:
        return self.with_attributes({}, {}, self.shown)

    def with_attributes(
        self, of_jobs: Mapping[str, str], of_steps: Mapping[str, str], jobs: str, **parameters: Any
    ) -> Iterator[Match]:
        """Each job and step also has these attributes, which map to SQL. `jobs` widens `shown`."""
        head = "release", "is_described", *_TIMING
        job_names = *head, "cluster", "origin", "is_only_saved", "suspensions", "has_line", "now"
        job_columns = filter(JOB_COLUMNS.__contains__, self._columns)
        step_names = *head, *filter(STEP_COLUMNS.__contains__, self._step_columns)
        of_jobs = {name: name for name in (*job_names, *job_columns)} | dict(of_jobs)
        of_steps = {name: name for name in step_names} | dict(of_steps)
        if self._database.keeps_scripts:
            from slurmpack.jobs.scripts import with_scripts

            scripted = with_scripts(jobs, self.engine, self._database)
            self.engine.run(f"create or replace temp table scripted as from {scripted}")
            jobs = "scripted"
        queries = (
            f"select *, json_array({is_job}, {', '.join(cells.values())}) as line from {rows}"
            for is_job, cells, rows in ((True, of_jobs, jobs), (False, of_steps, "shown_steps"))
        )
        match = None
        for (text,) in chain.from_iterable(self.in_order(*queries, **parameters)):
            is_job, *values = orjson.loads(text)
            if MARK in text:
                values = [unescaped(v) if isinstance(v, str) else v for v in values]
            cls, names = (Job, of_jobs) if is_job else (Step, of_steps)
            row: Any = cls(**dict(zip(names, values, strict=True)))
            row.release, row.timing = as_release(values[0]), Timing(*values[2 : len(head)])
            if match and not is_job:
                match.steps.append(row)
                continue
            if match:
                yield match
            row.suspensions = [(span["start"], span["end"]) for span in row.suspensions or ()]
            row.steps = []
            match = Match(row, row.has_line, row.steps)
        if match:
            yield match

    def _find_asked(self) -> None:
        selection, engine = self._selection, self.engine
        if not selection.jobs:
            engine.run("create temp table asked (job_key bigint, step_id int, step_het_comp int)")
            return
        wanted = (
            (sluid_number(sluid) if sluid else job_id, bool(sluid), task, offset, *step)
            for job_id, task, offset, sluid, *step in selection.jobs
        )
        engine.define("temp table wanted", _WANTED, wanted)
        self._match_wanted()
        if selection.whole_hetjob:
            leaders = "het_job_id, false, null, null, step_id, step_het_comp"
            engine.run(f"insert into wanted select distinct {leaders} from asked")
            self._match_wanted()

    def _match_wanted(self) -> None:
        """The bounds spare a server, which has all jobs built, most of them."""
        ((least, most),) = self.engine.rows("select min(number), max(number) from wanted")
        by_leader = self._selection.whole_hetjob is not False
        is_near = f"between {least or 0} and {most or 0}"
        self.engine.run(script("asked").format(by_leader=by_leader, is_near=is_near))

    def _select(self) -> None:
        selection, now = self._selection, max(int(time.time()), self._database.latest_time)
        start, end = conditions.time_range(selection)
        inherited = {name: name for name in (*self._columns, "place") if name not in _OF_BOTH}
        inherited |= {
            old: f"job_{old}" for old in ("release", "tres_alloc") if old in self._columns
        }
        ((first, last),) = self.engine.rows("select min(job_key), max(job_key) from asked")
        may_count = f"job_key between {first or 0} and {last or 0}"
        may_count += " or id_job is null or not is_described"
        is_elsewhere = "(nodelist in (from wanted_nodelists)) is not true"
        sql = (script("selected") + script("shown")).format(
            is_accepted=conditions.of_jobs(selection, now),
            is_elsewhere=is_elsewhere if selection.nodes else "false",
            step_conditions=conditions.of_steps(selection),
            may_count=may_count if selection.jobs else "true",
            duplicates=selection.duplicates,
            has_steps=selection.steps,
            revoked=JOB_REVOKED,
            resizing=JOB_RESIZING,
            suspended=BaseState.SUSPENDED.value,
            cuts=selection.truncates,
            # With -j and no -S, slurmdbd leaves the steps as they are.
            cuts_steps=selection.truncates and bool(selection.start or not selection.jobs),
            since=max(0, start),
            until=end,
            step_columns=", ".join(f"step.{name}" for name in self._step_columns),
            job_columns=", ".join(f"job.{old} as {new}" for old, new in inherited.items()),
        )
        lists = {name: list(v) for name, v in vars(selection).items() if isinstance(v, Collection)}
        self.engine.run(sql, **lists)

    def _tabulate_words(self) -> None:
        """Reasons and host lists are spelled in Python."""
        nodes, engine = self._selection.nodes, self.engine
        if self._selection.reasons:
            engine.tabulate(
                "temp table reasons",
                "select distinct release, coalesce(state_reason_prev, 0) from job_rows",
                {"release": "varchar", "number": "bigint", "name": "varchar"},
                lambda release, number: (reason(number, as_release(release)),),
            )
        if nodes:
            query = "select nodelist from job_rows union select nodelist from step_rows"
            texts = (
                unescaped(text or "")
                for (text,) in chain.from_iterable(engine.cursor().stream(query))
            )
            wanted = (text for text in texts if not nodes.isdisjoint(parsed_hostlist(text) or ()))
            engine.define("temp table wanted_nodelists", {"nodelist": "varchar"}, zip(wanted))
