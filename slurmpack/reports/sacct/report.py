"""The selected lines, in sacct's order, and what the user should know about them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from slurmpack.columnar.text import unescaped
from slurmpack.jobs import JobDatabase, Match, Selection
from slurmpack.jobs.matches import sql_of
from slurmpack.messages import behaviour
from slurmpack.messages.tres_texts import counts_in
from slurmpack.reports.sacct import engine_formats, formats, spelling
from slurmpack.reports.sacct.columns import Layout
from slurmpack.reports.sacct.drafts import Draft, Gaps
from slurmpack.reports.sacct.fields import BY_NAME, STEP_CPU_TIMES, Field, styled
from slurmpack.reports.sacct.formats import Context, Kind, Style
from slurmpack.wire.sentinels import NO_VAL64

_Query = Callable[[str, Sequence["str | None"], str], str]
"""From the columns to sort by, SQL for each field, and a relation, to a query for `line`."""
_MOST_USUAL_TRES = 12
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
        labels = self._choose_usual_tres(fields)
        kinds, gaps = [field.kind for field in fields], Gaps(self.context)

        def drafts(keys: str, values: Sequence[str | None], rows: str) -> str:
            return Draft(gaps).query(keys, zip(kinds, values, strict=True), rows)

        for some in self._lines(fields, drafts, **labels):
            yield layout.lines(gaps.filled("".join([line for (line,) in some])))

    def values(self, columns: Sequence[Field]) -> Iterator[list[Any]]:
        """Numbers, text, datetimes and timedeltas. Sizes are bytes; what is unset is None."""
        fields = [styled(field, self.context.style) for field in columns]
        nodelist = "nodelist" if any(field.kind.reads_nodelist for field in fields) else None

        def lists(keys: str, values: Sequence[str | None], rows: str) -> str:
            cells = ", ".join(f"coalesce(({value or 'null'})::varchar, '')" for value in values)
            return f"select {keys}, [{cells}] as line from {rows}"

        for some in self._lines([*fields, Field("", 0, formats.TEXT, None, nodelist)], lists):
            for *cells, hosts in (map(unescaped, line) for (line,) in some):
                pairs = zip(fields, cells, strict=True)
                yield [self._value(field.kind, cell, hosts) for field, cell in pairs]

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
        return {"shows_steps": self._selection.steps, "has_steps": self._database.has_steps}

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

    def _lines(
        self, fields: Sequence[Field], query: _Query, **parameters: object
    ) -> Iterator[list[Any]]:
        jobs = self._job_lines("(from shown_jobs where has_line)", sums_steps=_sums_steps(fields))
        if self.context.style.expands_arrays:
            jobs = f"""(
                select * replace (coalesce(task, id_array_task) as id_array_task,
                    if(task is null, task_list, null) as task_list)
                from (select *, unnest(if(len(tasks) > 0, tasks, [null])) as task from {jobs})
            )"""
        steps = "shown_steps left join task_lists using (array_task_str)"
        return self._matches.in_order(
            query("place, id_array_task", [field.of_job for field in fields], jobs),
            query("place, id_step, step_het_comp, time_start", [f.of_step for f in fields], steps),
            **self._parameters() | parameters,
        )

    def _choose_usual_tres(self, fields: Sequence[Field]) -> dict[str, str]:
        """From a sample of the steps. Returns the parameters that `tres_usage` reads."""
        columns = [f.of_step for f in fields if f.kind is formats.TRES_USAGE and f.of_step]
        if not (columns and self._selection.steps):
            return {}
        sample = f"select {', '.join(columns)} from shown_steps order by hash(place) limit 200"
        labels: dict[str, str] = {}
        for column, *texts in zip(columns, *self._matches.engine.rows(sample), strict=True):
            entries = (entry for text in texts for entry in counts_in(text).items())
            seen = Counter(id_ for id_, count in entries if id_ >= 0 and count != NO_VAL64)
            named = {
                i: f"{self.context.tres_name(i)}=" for i, _ in seen.most_common(_MOST_USUAL_TRES)
            }
            plain = {i: name for i, name in named.items() if name.isascii() and name.isprintable()}
            self.context.usual_tres[column] = sorted(plain, key=plain.__getitem__)
            labels |= {f"tres_{id_}": name for id_, name in plain.items()}
        return labels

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
