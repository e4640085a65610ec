"""The answer to a selection: the views `shown_jobs` and `shown_steps`, or objects in their order."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from dataclasses import fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from slurmpack.columnar.text import MARK, unescaped
from slurmpack.jobs import conditions
from slurmpack.jobs.engine import Engine, script
from slurmpack.jobs.rows import JOB_COLUMNS, STEP_COLUMNS, Job, Step, Timing
from slurmpack.jobs.selection import Selection
from slurmpack.jobs.words import reason, sluid_number
from slurmpack.messages.states import JOB_RESIZING, JOB_REVOKED, BaseState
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
_RENAMED_FOR_STEPS = {"release": "job_release", "tres_alloc": "job_tres_alloc"}
_STEP_ORDER = (
    f"""(id_step - (id_step >> 31 << 32)) * {1 << 32} + coalesce(step_het_comp, {NO_VAL})"""
)
"""As slurmdbd sorts them: the special steps are negative, and no component comes last."""


def sql_of(selection: Selection) -> str:
    """Names every column that the selection reads."""
    tests = *conditions.job_conditions(selection, 0), *conditions.step_conditions(selection)
    return " ".join(
        (
            script("asked") * bool(selection.jobs),
            script("selected"),
            script("shown"),
            "nodelist",
            *tests,
        )
    )


class Match(NamedTuple):
    job: Job
    has_line: bool
    """False where only some of its steps were asked for."""
    steps: list[Step]
    """Those that were selected."""


class Matches:
    """True if there are any."""

    def __init__(self, engine: Engine, selection: Selection, database: JobDatabase) -> None:
        self.engine, self._selection, self._database = engine, selection, database
        self._columns = [name for name, *_ in engine.rows("describe job_rows")]
        self._step_columns = [n for n, *_ in engine.rows("describe step_rows") if n in _OF_BOTH]
        self._find_asked()
        self._select()
        ((self.has_wanted_job,),) = (
            engine.rows(
                "select count(*) > 0 from asked semi join (from verdicts where is_accepted) using (job_key)"
            )
            if selection.jobs
            else [(False,)]
        )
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
        self, job_lines: str, step_lines: str, **parameters: object
    ) -> Iterator[list[Any]]:
        """Some rows at a time, each with one text: a job's line, and then those of its steps.

        Each query gives `place` and `line`. That of the jobs also gives `id_array_task`, which
        orders one job's lines, and that of the steps `id_step`, `step_het_comp` and `time_start`.
        """
        lines = f"select place, {-(1 << 63)} as step_place, id_array_task as turn, line from ({job_lines})"
        if self._selection.steps:
            lines += f""" union all
                select place, {_STEP_ORDER}, coalesce(time_start, 0), line from ({step_lines})"""
        # Making wide lines and sorting them in one statement would not fit in DuckDB's memory.
        self.engine.run(f"create or replace temp table lines as {lines}", **parameters)
        return self.engine.stream("select line from lines order by place, step_place, turn")

    def __iter__(self) -> Iterator[Match]:
        return self.with_attributes({}, {}, self.shown)

    def with_attributes(
        self,
        of_jobs: Mapping[str, str],
        of_steps: Mapping[str, str],
        jobs: str,
        **parameters: object,
    ) -> Iterator[Match]:
        """Each job and step also has these attributes, which map to SQL. `jobs` widens `shown`."""
        head = "release", "is_described", *_TIMING
        job_head = *head, "cluster", "origin", "is_only_saved", "suspensions", "has_line", "now"
        job_cells = {n: n for n in (*job_head, *(n for n in self._columns if n in JOB_COLUMNS))}
        step_cells = {n: n for n in (*head, *(n for n in self._step_columns if n in STEP_COLUMNS))}
        job_cells, step_cells = job_cells | dict(of_jobs), step_cells | dict(of_steps)
        if self._database.keeps_scripts:
            from slurmpack.jobs.scripts import with_scripts

            jobs = with_scripts(jobs, self.engine, self._database)
        match = None
        for some in self.in_order(
            f"select *, json_array(true, {', '.join(job_cells.values())}) as line from {jobs}",
            f"select *, json_array(false, {', '.join(step_cells.values())}) as line from shown_steps",
            **parameters,
        ):
            for (text,) in some:
                is_job, *values = orjson.loads(text)
                if MARK in text:
                    values = [unescaped(v) if isinstance(v, str) else v for v in values]
                if is_job:
                    if match:
                        yield match
                    job = _row(Job, job_cells, values)
                    job.suspensions = [(s["start"], s["end"]) for s in job.suspensions]
                    job.steps = steps = []
                    match = Match(job, job.has_line, steps)
                else:
                    steps.append(_row(Step, step_cells, values))
        if match:
            yield match

    def _find_asked(self) -> None:
        selection, engine = self._selection, self.engine
        if not selection.jobs:
            engine.run(
                "create temp table asked (job_key bigint, step_id bigint, step_het_comp bigint)"
            )
            return
        wanted = (
            (
                sluid_number(each.sluid) if each.sluid else each.job_id,
                bool(each.sluid),
                *each[1:3],
                *each[4:],
            )
            for each in selection.jobs
        )
        engine.define("temp table wanted", _WANTED, wanted)
        engine.run(
            statement := script("asked").format(by_leader=selection.whole_hetjob is not False)
        )
        if selection.whole_hetjob:
            leaders = "het_job_id, false, null, null, step_id, step_het_comp"
            engine.run(f"insert into wanted select distinct {leaders} from asked; {statement}")

    def _select(self) -> None:
        selection, engine = self._selection, self.engine
        now = max(int(time.time()), self._database.latest_time)
        is_accepted = " and ".join(
            f"({test})" for test in conditions.job_conditions(selection, now)
        )
        if selection.jobs:
            could_be = "false"
            if by_id := [each for each in selection.jobs if not each.sluid]:
                asks_for_part = any(
                    (each.array_task, each.het_offset) != (None, None) for each in by_id
                )
                could_be = f"id_job is null or {asks_for_part} and not is_described"
            is_accepted = (
                f"case when is_asked then {is_accepted} when not ({could_be}) then false end"
            )
        self._tabulate_words()
        start, end = conditions.time_range(selection)
        of_jobs = [
            f"job.{name}"
            for name in (*self._columns, "asked_steps", "place")
            if name not in _OF_BOTH
        ]
        of_jobs += (
            f"job.{old} as {new}" for old, new in _RENAMED_FOR_STEPS.items() if old in self._columns
        )
        sql = (script("selected") + script("shown")).format(
            is_accepted=is_accepted,
            is_elsewhere="(nodelist in (from wanted_nodelists)) is not true"
            if selection.nodes
            else "false",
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
            job_columns=", ".join(of_jobs),
            step_conditions=" and ".join(
                f"({test})" for test in conditions.step_conditions(selection)
            )
            or "true",
        )
        lists = {
            f.name: list(v)
            for f in fields(selection)
            if hasattr(v := getattr(selection, f.name), "__len__")
        }
        engine.run(sql, **lists)

    def _tabulate_words(self) -> None:
        """Reasons and host lists are spelled in Python."""
        selection, engine = self._selection, self.engine
        if selection.reasons:
            engine.tabulate(
                "temp table reasons",
                "select distinct release, coalesce(state_reason_prev, 0) from job_rows",
                {"release": "varchar", "number": "bigint", "name": "varchar"},
                lambda release, number: (reason(number, as_release(release)),),
            )
        if selection.nodes:
            from slurmpack.wire.hostlist import parsed_hostlist

            query = "select nodelist from job_rows union select nodelist from step_rows"
            texts = (text for some in engine.cursor().stream(query) for (text,) in some if text)
            wanted = (
                t
                for t in map(unescaped, texts)
                if not selection.nodes.isdisjoint(parsed_hostlist(t) or ())
            )
            engine.define("temp table wanted_nodelists", {"nodelist": "varchar"}, zip(wanted))


def _row(cls: Any, names: Mapping[str, str], values: list[Any]) -> Any:
    """`values` begin with the release, `is_described` and the timing."""
    row = cls(**dict(zip(names, values, strict=True)))
    row.release, row.timing = as_release(values[0]), Timing(*values[2 : 2 + len(_TIMING)])
    if cls is Job and row.suspensions is None:
        row.suspensions = ()
    return row
