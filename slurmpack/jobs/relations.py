"""From record tables to the two relations that everything else reads.

`job_rows` has a row for each run: `job_key`, the attributes of `rows.Job`, the names of
`_NAMES`, `now`, and `held_from` and `held_until`. `step_rows` has `job_key` and the attributes of
`rows.Step`. Both have only the columns that were asked for, and those that the rules need.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cache
from typing import NamedTuple

from slurmpack.columnar.engine import words_in
from slurmpack.columnar.record_tables import Only, RecordTables
from slurmpack.jobs import archived, step_usage
from slurmpack.jobs.context import SENDER_COLUMNS, Context
from slurmpack.jobs.record_types import JOB_TYPES, MESSAGE_TYPES
from slurmpack.jobs.rows import JOB_COLUMNS, STEP_COLUMNS, USAGE_COLUMNS
from slurmpack.jobs.scope import Scope
from slurmpack.jobs.sql import script
from slurmpack.messages import behaviour
from slurmpack.names import Names

LAST_TIME = (1 << 36) - 1
"""The end of a job that has none, in finding owners."""
_LARGEST_CLOCK_SKEW = 86_400
"""How many seconds before its job's submission, or after its end, an archived step can start."""
_RULES_READ_OF_JOBS = {
    "id_job", "job_db_inx", "time_submit", "time_start", "time_end", "state", "id_assoc", "id_user",
    "id_group", "id_qos", "id_array_job", "het_job_id",
}  # fmt: skip
_RULES_READ_OF_STEPS = ("id_step", "step_het_comp", "time_start", "time_end")
_NAMED_BY = {
    "cluster": "varchar", "origin": "varchar", "id_assoc": "bigint", "id_user": "bigint",
    "id_group": "bigint", "id_qos": "bigint",
}  # fmt: skip
_NAMES = ("association_account", "user_name", "uid_name", "group_name", "qos_name")
_SUSPENSIONS = 'struct("start" bigint, "end" bigint)[]'
_NOT_GAPS = {
    **dict.fromkeys(("array_task_str", "kill_requid"), "true"),
    **dict.fromkeys(
        ("derived_es", "admin_comment", "system_comment"),
        f"a.release >= '{behaviour.ARCHIVES_COMMENTS}'",
    ),
}
"""A later change can clear these, so where the condition holds an archived null is not a gap."""


class Columns(NamedTuple):
    of_jobs: tuple[str, ...]
    of_steps: tuple[str, ...]
    """Empty if steps are not wanted."""

    @classmethod
    def among(cls, words: Collection[str] | None, *, has_steps: bool) -> Columns:
        """All of them, if `words` is None."""
        jobs = [n for n in JOB_COLUMNS if words is None or n in words or n in _RULES_READ_OF_JOBS]
        steps = [
            n for n in STEP_COLUMNS if words is None or n in words or n in _RULES_READ_OF_STEPS
        ]
        return cls(tuple(jobs), tuple(steps) if has_steps else ())

    @cache  # noqa: B019
    def kept_of(self, table: str, names: tuple[str, ...]) -> list[str]:
        """Of a record table's columns. A message stays whole, to be told from its copies."""
        if table == "job_table":
            read = words_in(self.job_query(), *JOB_TYPES[table].aliases or ())
        elif table == "step_table":
            read = words_in(self.step_query())
        else:
            read = set(names) - {"_step_id" * (table in MESSAGE_TYPES), "_extra", "_raw"}
        return [name for name in names if name in read]

    @cache  # noqa: B019
    def read_of_usage(self) -> set[str]:
        """Includes each member of a completion's `jobacct` that is read."""
        usage = map(step_usage.from_completion, filter(USAGE_COLUMNS.__contains__, self.of_steps))
        return words_in(step_usage.IS_IN_COMPLETION, *usage)

    def job_query(self) -> str:
        """The select list over `job_table`."""
        return f"""_row as job_key, nullif(_cluster, '') as cluster, _release as release,
            coalesce(mod_time, 0) as modified, coalesce(_written, 0) as written,
            {archived.job_cells(self.of_jobs)}"""

    def step_query(self, *, has_old_usage: bool = True) -> str:
        """The select list over `step_table`."""
        return f"""_row as part_key, nullif(_cluster, '') as cluster, _release as release,
            coalesce(job_db_inx, 0) as job_db_inx, coalesce(_written, 0) as written,
            {archived.step_cells(self.of_steps, has_old_usage=has_old_usage)}"""


class Builder:
    def __init__(
        self, records: RecordTables, context: Context, columns: Columns, scope: Scope | None
    ) -> None:
        self._records, self._engine, self._context = records, records.engine, context
        self._columns, self._scope = columns, scope
        self._has_messages = any(table in records for table in MESSAGE_TYPES)

    def build(self, names: Names, clocks: dict[str, int], live_origin: str | None) -> None:
        self._engine.run("drop view if exists job_rows; drop table if exists step_rows")
        self._archived_jobs()
        self._replay()
        self._merge_jobs()
        if "suspend_table" in self._records:
            cells = """_row as part_key, nullif(_cluster, '') as cluster, _release as release,
                job_db_inx, time_start, time_end"""
            owned = _owned(f"(select {cells} {self._from('suspend_table', cells)})")
            self._engine.run(script("suspensions").format(owned=owned))
        self._steps()
        self._name_jobs(names, clocks, live_origin)

    def _from(self, table: str, cells: str) -> str:
        if not self._scope:
            return f"from {self._records.source(table, cells)}"
        is_of_jobs = table in JOB_TYPES
        only = (
            Only("id_job", self._scope.ids)
            if is_of_jobs
            else Only("job_db_inx", self._scope.indexes)
        )
        source = self._records.source(table, f"{cells} {only.column}", only)
        return f"from (from {source} where {Scope.test(*only)})"

    def _archived_jobs(self) -> None:
        cells = self._columns.job_query()
        if "job_table" in self._records:
            query = f"select {cells} {self._from('job_table', cells)}"
            self._engine.run(f"create or replace table archived_jobs as {query}")
            self._drop_copies(
                "archived_jobs", "job_key", "job_db_inx, time_submit, id_job", "modified, written"
            )
        else:
            typed = _typed(self._columns.of_jobs, JOB_COLUMNS)
            head = "job_key bigint, cluster varchar, release varchar"
            self._engine.run(f"create or replace table archived_jobs ({head}, {typed})")

    def _drop_copies(self, table: str, key: str, identity: str, precedence: str) -> None:
        identity = f"cluster, {identity}, time_start"
        statement = script("drop_copies")
        self._engine.run(
            statement.format(table=table, key=key, identity=identity, precedence=precedence)
        )

    def _replay(self) -> None:
        if not self._has_messages:
            return
        from slurmpack.jobs.replay.fold import replay

        head = {"job_key": "bigint", "release": "varchar", "is_described": "boolean"}
        of_jobs = head | {"archived_key": "bigint", "cluster": "varchar", "origin": "varchar"}
        of_jobs["is_only_saved"] = "boolean"
        of_jobs |= {"suspension_times": "bigint[]"} | _raw(self._columns.of_jobs, JOB_COLUMNS)
        of_steps = head | {"completion": "bigint"} | _raw(self._columns.of_steps, STEP_COLUMNS)
        self._engine.run(f"""
            create or replace table replayed_jobs ({_typed(of_jobs, of_jobs)});
            create or replace table replayed_steps ({_typed(of_steps, of_steps)})
        """)
        in_scope = Scope.test("job_id", self._scope.ids) if self._scope else "true"
        keeps_steps = bool(self._columns.of_steps)
        replay(self._records, self._context, of_jobs, of_steps, in_scope, keeps_steps=keeps_steps)

    def _merge_jobs(self) -> None:
        """What messages told of a job fills the gaps of its archived row."""
        names = self._columns.of_jobs
        if not self._has_messages:
            self._engine.run(f"""
                drop table if exists merged_jobs; alter table archived_jobs rename to merged_jobs;
                alter table merged_jobs add origin varchar default '';
                alter table merged_jobs add is_archived boolean default true;
                alter table merged_jobs add is_described boolean default true;
                alter table merged_jobs add is_only_saved boolean default false;
                alter table merged_jobs add suspensions {_SUSPENSIONS}
            """)
            return
        cells = (
            f"if(is_archived and {_NOT_GAPS[n]}, a.{n}, coalesce(a.{n}, r.{n})) as {n}"
            if n in _NOT_GAPS
            else f"coalesce(a.{n}, r.{n}) as {n}"
            for n in ("job_key", "cluster", "release", *names)
        )
        self._engine.run(f"""
            create or replace table merged_jobs as
            select a.job_key is not null as is_archived, {", ".join(cells)},
                coalesce(origin, '') as origin, is_archived or is_described is true as is_described,
                is_only_saved is true as is_only_saved,
                case when len(suspension_times) > 0 then [
                    (suspension_times[n], suspension_times[n + 1])
                    for n in range(1, len(suspension_times), 2)
                ]::{_SUSPENSIONS} end as suspensions
            from archived_jobs a full join (
                select * exclude ({", ".join(names)}),
                    {archived.cleaned({name: name for name in names}, JOB_COLUMNS)}
                from replayed_jobs
            ) r on a.job_key = r.archived_key;
            drop table archived_jobs;
            update replayed_steps set job_key = r.archived_key from replayed_jobs r
            where replayed_steps.job_key = r.job_key and r.archived_key is not null;
            drop table replayed_jobs
        """)

    def _steps(self) -> None:
        names = self._columns.of_steps
        cells = ", ".join(("job_key", "release", "is_described", *names))
        if names and "step_table" in self._records:
            self._archived_steps()
        else:
            typed = _typed(names or STEP_COLUMNS, STEP_COLUMNS)
            head = """part_key bigint, job_key bigint, cluster varchar, job_db_inx ubigint,
                release varchar, is_described boolean"""
            self._engine.run(f"create table step_rows ({head}, {typed})")
        if names and self._has_messages:
            gaps = ", ".join(f"{name} = coalesce(step_rows.{name}, r.{name})" for name in names)
            self._engine.run(
                script("replayed_steps").format(
                    replayed=self._replayed_steps(), gaps=gaps, cells=cells
                )
            )

    def _archived_steps(self) -> None:
        ((oldest,),) = self._engine.rows(
            f"select min(_release) {self._from('step_table', '_release')}"
        )
        has_old_usage = bool(oldest) and oldest < archived.USAGE_BY_TRES
        cells = self._columns.step_query(has_old_usage=has_old_usage)
        steps = f"(select {cells}, true as is_described {self._from('step_table', cells)})"
        self._engine.run(f"create table step_rows as {_owned(steps)}")
        if self._engine.rows("select 1 from step_rows where job_key is null limit 1"):
            self._engine.run(script("orphans"))
        identity, precedence = "job_key, id_step, step_het_comp", "written, coalesce(time_end, 0)"
        self._drop_copies("step_rows", "part_key", identity, precedence)

    def _replayed_steps(self) -> str:
        cells = {name: name for name in self._columns.of_steps}
        usage = {name: step_usage.from_completion(name) for name in cells if name in USAGE_COLUMNS}
        joined = ""
        if usage and "DBD_STEP_COMPLETE" in self._records:
            spelled = ", ".join(f"{sql} as sent_{name}" for name, sql in usage.items())
            source = self._records.source("DBD_STEP_COMPLETE", spelled)
            joined = f"""left join (
                select _row, {spelled} from {source} semi join replayed_steps on _row = completion
            ) on _row = completion"""
            cells |= {name: f"if(completion is null, {name}, sent_{name})" for name in usage}
        return f"""select job_key, release, is_described is true as is_described,
            {archived.cleaned(cells, STEP_COLUMNS)} from replayed_steps {joined}"""

    def _name_jobs(self, names: Names, clocks: dict[str, int], live_origin: str | None) -> None:
        def named(
            cluster: str | None,
            origin: str,
            id_assoc: int | None,
            uid: int | None,
            gid: int,
            qos: int,
        ) -> tuple[object, ...]:
            account, user = association(cluster, id_assoc)
            own = None if uid is None else names.uids.get(uid)
            now = None if origin == live_origin else clocks.get(cluster or origin, 0)
            return account, user or own, own, names.gids.get(gid), names.qos.get(qos), now

        @cache
        def association(cluster: str | None, id_assoc: int | None) -> tuple[str | None, str | None]:
            return names.account(cluster, id_assoc), names.user(cluster, id_assoc, None)

        self._engine.tabulate(
            "table job_names",
            f"select distinct {', '.join(_NAMED_BY)} from merged_jobs",
            _NAMED_BY | dict.fromkeys(_NAMES, "varchar") | {"clock": "bigint"},
            named,
        )
        same = " and ".join(f"j.{key} is not distinct from n.{key}" for key in _NAMED_BY)
        self._engine.run(f"""
            create view job_rows as
            select j.*, {", ".join(_NAMES)},
                coalesce(clock, epoch_ms(current_timestamp) // 1000) as now,
                start_of_holding(time_submit, time_start, time_end) as held_from,
                case when time_start is not null
                    then coalesce(time_end, greatest(held_from, now)) end as held_until
            from merged_jobs j left join job_names n on {same}
        """)


def clocks_of(records: RecordTables, context: Context) -> dict[str, int]:
    """The last moment that each cluster's jobs tell of. An unnamed cluster goes by its origin."""
    clocks: dict[str, int] = {}
    for table, keys in JOB_TYPES.items():
        if keys.times and table in records:
            senders = [
                n if table in MESSAGE_TYPES or n != "_source" else "''" for n in SENDER_COLUMNS
            ]
            cells = f"{', '.join(senders)}, least(max({keys.event_time}), {LAST_TIME})"
            query = f"select {cells} from {records.source(table, cells)} group by all"
            for *sent, time in records.engine.rows(query):
                sender = context.sender(*sent)
                for key in {sender.home, sender.origin}:
                    clocks[key] = max(clocks.get(key, 0), int(time))
    return clocks


def _owned(parts: str) -> str:
    return script("owners").format(
        parts=parts, last_time=LAST_TIME, largest_skew=_LARGEST_CLOCK_SKEW
    )


def _raw(names: Iterable[str], types: dict[str, str]) -> dict[str, str]:
    return {name: types[name] for name in names}


def _typed(names: Iterable[str], types: dict[str, str]) -> str:
    return ", ".join(f"{name} {types[name]}" for name in names)
