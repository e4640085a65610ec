"""The selected lines, in sacct's order, and what the user should know about them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from slurmpack.columnar.text import MARK, unescaped
from slurmpack.jobs import JobDatabase, Match, Selection
from slurmpack.jobs.matches import sql_of
from slurmpack.messages import behaviour
from slurmpack.reports.sacct import engine_formats, formats, spelling
from slurmpack.reports.sacct.columns import Layout
from slurmpack.reports.sacct.fields import BY_NAME, STEP_CPU_TIMES, Field, styled
from slurmpack.reports.sacct.formats import Context, Kind, Style
from slurmpack.terminal import printable

_REMEMBERED_CELLS, _LONGEST_REMEMBERED = 1 << 14, 256
_SHORTCOMING = f"""case
    when id_job is null then 'orphaned'
    when is_described then ''
    when release < '{behaviour.CONTROLLER_CHOOSES_INDEX}' and cluster is null then 'queued'
    else 'undescribed'
end"""
_NOTES = {
    "queued": "{} job(s) have no start message, so cells such as JobName, UID and Timelimit are "
    "empty: up to 24.05, most starts wait in job_state and not in the queue; "
    "from 22.05, name the whole state folder to add them",
    "undescribed": "{} job(s) have no start message in the input, so cells such as JobName, UID "
    "and Timelimit are empty",
    "orphaned": "the archived steps of {} job(s) show ? as job id: add their job archive",
    "untold": "left out {} job(s) for which the input lacks what a filter asks about",
    "hidden": "left out {} job(s) that were revoked, or whose id was used again, as by a requeue; "
    "-D shows them",
    "of any cluster": "-M kept {} job(s) whose cluster the input doesn't name, as a queue doesn't; "
    "--names can tell it",
    "batch_script": "the input holds no script for {} job(s): look in job_script_table "
    "archives or a capture, of a cluster with AccountingStoreFlags=job_script",
    "env_vars": "the input holds no environment for {} job(s): look in job_env_table "
    "archives or a capture, of a cluster with AccountingStoreFlags=job_env",
}


class StoredText(NamedTuple):
    column: str
    heading: str


SCRIPT = StoredText("batch_script", "Batch Script for {}")
ENVIRONMENT = StoredText("env_vars", "Environment used for {} (must be batch to display)")


def sql_read(fields: Sequence[Field], selection: Selection, style: Style) -> str:
    """For `JobDatabase`: names every column that a report with these fields reads."""
    chosen = (styled(field, style) for field in (*fields, BY_NAME["JobID"]))
    cells = (sql for field in chosen for sql in (field.of_job, field.of_step) if sql)
    totals = STEP_CPU_TIMES.values() if _sums_steps(fields) else ()
    return " ".join((*cells, *totals, sql_of(selection), "array_task_str"))


def _sums_steps(fields: Sequence[Field]) -> bool:
    return any(field.kind is formats.MICROSECONDS for field in fields)


class _Spelled(dict[Any, str]):
    """Spells each distinct cell once. A key is a cell, or a cell and its step's node list."""

    def __init__(self, spell: Callable[[str], str]) -> None:
        self._spell = spell

    def __missing__(self, key: str | tuple[str, str]) -> str:
        if len(self) > _REMEMBERED_CELLS:
            self.clear()
        text = key if isinstance(key, str) else key[0] and " ".join(key)
        spelled = self._spell(unescaped(text))
        if len(text) <= _LONGEST_REMEMBERED:
            self[key] = spelled
        return spelled


class Report:
    """sacct's output. Jobs are selected at once, and lines are made as they are asked for."""

    def __init__(self, database: JobDatabase, selection: Selection, style: Style) -> None:
        self._database, self._selection = database, selection
        self._matches = database.select(selection)
        self.context = Context(database.names, style)
        self._tally: Counter[str] = Counter()
        self._has_zeroed_cpu_time = False
        self.has_jobs = bool(self._matches)
        """Whether any line was selected."""
        self._matches.engine.run(engine_formats.MACROS)
        self._matches.engine.tabulate(
            "temp table task_lists",
            "select distinct array_task_str from selected where array_task_str is not null",
            {"array_task_str": "varchar", "task_list": "varchar", "tasks": "bigint[]"},
            lambda mask: (
                spelling.task_list(mask, style.longest_task_list),
                spelling.pending_tasks(mask) if style.expands_arrays else [],
            ),
        )

    def text(self, layout: Layout) -> Iterator[str]:
        """The lines under the header, some at a time."""
        fields = [styled(field, self.context.style) for field in layout.columns]
        # Neighbouring cells that need no more work come as one, with the delimiter between them.
        can_glue = layout.delimiter and layout.delimiter.isascii()
        is_final = [bool(f.kind.typed and not f.kind.text and can_glue) for f in fields]
        is_glued = [False, *map(all, pairwise(is_final))]
        spellers = [
            self._text_speller(f.kind)
            for f, glued in zip(fields, is_glued, strict=True)
            if not glued
        ]
        glue = ["$delimiter" if glued else "chr(0)" for glued in is_glued]
        some = self._columns(fields, glue, is_typed=False, delimiter=layout.delimiter)
        for *columns, nodelists in some:
            cells = (spell(each, nodelists) for spell, each in zip(spellers, columns, strict=True))
            yield layout.lines(zip(*cells, strict=True))

    def values(self, columns: Sequence[Field]) -> Iterator[list[Any]]:
        """Numbers, text, datetimes and timedeltas. Sizes are bytes; what is unset is None."""
        fields = [styled(field, self.context.style) for field in columns]
        for some in self._columns(fields, ["chr(0)"] * len(fields), is_typed=True):
            for *cells, nodelist in (map(unescaped, line) for line in zip(*some, strict=True)):
                pairs = zip(fields, cells, strict=True)
                yield [self._value(field.kind, cell, nodelist) for field, cell in pairs]

    def jobs(self, of_jobs: Mapping[str, str], of_steps: Mapping[str, str]) -> Iterator[Match]:
        """Also where only steps were asked for. The arguments give attributes, as in `Field`."""
        sums_steps = any("steps_user" in sql for sql in of_jobs.values())
        jobs = self._job_lines(self._matches.shown, sums_steps=sums_steps)
        return self._matches.with_attributes(of_jobs, of_steps, jobs, **self._parameters())

    def stored_texts(self, kind: StoredText, *, with_headings: bool) -> Iterator[str]:
        """Each job's script or environment as it is, with its own line ends."""
        for job, _, _ in self.jobs({"shown_id": BY_NAME["JobID"].of_job or ""}, {}):
            if with_headings:
                yield f"{kind.heading.format(job.shown_id)}\n{'-' * 80}\n"
            text = getattr(job, kind.column)
            self._tally[kind.column] += not text
            yield text or "NONE\n"

    def notes(self) -> Iterator[str]:
        matches, tally = self._matches, self._tally.copy()
        tally.update(untold=matches.untold, hidden=matches.hidden)
        for shortcoming, is_of_any_cluster, count in matches.engine.rows(
            f"select {_SHORTCOMING}, cluster is null, count(*) from {matches.shown} group by all"
        ):
            tally[shortcoming] += count
            tally["of any cluster"] += count * bool(is_of_any_cluster and self._selection.clusters)
        yield from (text.format(tally[key]) for key, text in _NOTES.items() if tally[key])
        if not self._database.has_jobs:
            yield "the input holds no record of a job"
        if self._has_zeroed_cpu_time and self.has_jobs:
            yield "-X leaves out the steps' CPU time, as in sacct: drop -X to see a job's"
        if unnamed := self.context.unnamed:
            kinds = " and ".join(sorted(unnamed))
            is_hinted = unnamed != {"group"} and not self._database.names.clusters
            hint = ", which takes slurmctld's state folder" * is_hinted
            yield f"some {kinds} ids have no name in the input; see --names{hint}"

    def _parameters(self) -> dict[str, object]:
        steps = {"shows_steps": self._selection.steps, "has_steps": self._database.has_steps}
        return engine_formats.tres_parameters(self.context) | steps

    def _job_lines(self, jobs: str, *, sums_steps: bool) -> str:
        """Adds the columns that `fields` reads of a job."""
        joined = f"from {jobs} left join task_lists using (array_task_str)"
        if not sums_steps:
            return f"({joined})"
        self._has_zeroed_cpu_time = not self._selection.steps
        if not self._selection.steps:
            return f"(select *, 0 as steps_user, 0 as steps_sys {joined})"
        sums = ", ".join(f"sum({sql}) as steps_{kind}" for kind, sql in STEP_CPU_TIMES.items())
        totals = f"select job_key, {sums} from shown_steps group by job_key"
        self._matches.engine.run(f"create or replace temp table step_totals as {totals}")
        return f"({joined} left join step_totals using (job_key))"

    def _columns(
        self, fields: Sequence[Field], glue: list[str], *, is_typed: bool, **parameters: object
    ) -> Iterator[list[list[str]]]:
        """The cells of some lines at a time, and last their node lists if a field reads those.

        `glue` is SQL for what comes before each cell. Splitting one text at its NULs is faster
        than fetching each cell.
        """
        nodelist = "nodelist" if any(field.kind.reads_nodelist for field in fields) else None
        fields, glue = [*fields, Field("", 0, formats.TEXT, None, nodelist)], [*glue, "chr(0)"]
        jobs = self._job_lines("(from shown_jobs where has_line)", sums_steps=_sums_steps(fields))
        if self.context.style.expands_arrays:
            jobs = f"""(
                select * replace (coalesce(task, id_array_task) as id_array_task,
                    if(task is null, task_list, null) as task_list)
                from (select *, unnest(if(len(tasks) > 0, tasks, [null])) as task from {jobs})
            )"""
        steps = "shown_steps left join task_lists using (array_task_str)"

        def lines(rows: str, keys: str, values: list[str | None]) -> str:
            named, pieces = "", []
            for place, (field, sql) in enumerate(zip(fields, values, strict=True)):
                pieces.append(glue[place])
                if sql:
                    named += f", {sql} as value{place}"
                    pieces.append(self._cell(f"value{place}", field.kind, is_typed))
            line = f"concat({', '.join(pieces)})"
            return f"select {keys}, {line} as line from (select {keys}{named} from {rows})"

        count = glue.count("chr(0)")
        for some in self._matches.in_order(
            lines(jobs, "place, id_array_task", [field.of_job for field in fields]),
            lines(steps, "place, id_step, step_het_comp, time_start", [f.of_step for f in fields]),
            **self._parameters() | parameters,
        ):
            cells = "".join([line for (line,) in some]).split("\0")
            yield [cells[1 + place :: count] for place in range(count)]

    def _cell(self, value: str, kind: Kind, is_typed: bool) -> str:
        if kind.sql and not (is_typed and kind.typed):
            return kind.sql(value, self.context)
        return value if kind.typed else f"replace({value}::varchar, chr(0), '{MARK}00')"

    def _text_speller(self, kind: Kind) -> Callable[[list[str], list[str]], Any]:
        if text := kind.text:
            spelled = _Spelled(lambda cell: printable((cell and text(cell, self.context)) or ""))
            if kind.reads_nodelist:
                return lambda *columns: map(spelled.__getitem__, zip(*columns, strict=True))
            return lambda cells, _: map(spelled.__getitem__, cells)

        def checked(cells: list[str], _: list[str]) -> Any:
            if kind.typed:
                return cells
            # A TRES that goes by its id sorts first, in its cell and among cells.
            if kind is formats.TRES_USAGE and min(filter(None, cells), default="")[:1].isdigit():
                self.context.unnamed.add("TRES")
            whole = "".join(cells)
            is_plain = whole.isprintable() and MARK not in whole
            return cells if is_plain else map(printable, map(unescaped, cells))

        return checked

    def _value(self, kind: Kind, cell: str, nodelist: str) -> Any:
        if not cell or (kind is formats.NODELIST and cell == formats.UNASSIGNED):
            return None
        if kind is formats.MICROSECONDS and not self._selection.steps:
            return None
        if not kind.typed:
            cell = f"{cell} {nodelist}" if kind.reads_nodelist else cell
            return (kind.text(cell, self.context) or None) if kind.text else cell
        try:
            return kind.typed(float(cell) if "." in cell else int(cell))  # type: ignore[arg-type]
        except (OverflowError, ValueError, OSError):  # A word, or beyond any calendar.
            return None
