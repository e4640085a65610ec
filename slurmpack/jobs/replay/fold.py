"""Puts the jobs that have messages or snapshots through the replay, some thousands at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, partial
from itertools import count
from operator import attrgetter
from typing import Any

import pyarrow as pa

from slurmpack.columnar.engine import Engine
from slurmpack.columnar.from_records import column
from slurmpack.columnar.record_tables import RecordTables
from slurmpack.columnar.to_records import values_in
from slurmpack.garbage import rare_garbage_collection
from slurmpack.jobs import step_usage
from slurmpack.jobs.context import SENDER_COLUMNS, Context
from slurmpack.jobs.record_types import MESSAGE_TYPES
from slurmpack.jobs.replay.assembly import replayed_jobs
from slurmpack.jobs.replay.facts import HEAD, MESSAGES, STEP_ID, Fact, JobRow, StepEnd
from slurmpack.jobs.rows import Job, Step
from slurmpack.wire.releases import as_release

_FACTS_AT_ONCE, _ROWS_AT_ONCE = 20_000, 4096
_ARROW_TYPES = {
    "bigint": pa.int64(),
    "ubigint": pa.uint64(),
    "double": pa.float64(),
    "boolean": pa.uint8(),
    "varchar": pa.string(),
}
_ARCHIVED_FACTS = f"""
    select 1, 0, 0, job_key, '', null::varchar, cluster, release,
        {", ".join(JobRow._fields[len(HEAD) :])}
    from archived_jobs where id_job between {{first}} and {{last}}
    order by job_db_inx nulls first, time_submit, time_start nulls first, release, time_end
"""


@rare_garbage_collection()
def replay(
    records: RecordTables,
    context: Context,
    job_columns: Mapping[str, str],
    step_columns: Mapping[str, str],
    in_scope: str,
    *,
    keeps_steps: bool,
) -> None:
    """Fills `replayed_jobs` and `replayed_steps`. `in_scope` is a condition on `job_id`."""
    queries = {
        shape: f"from ({_facts_query(shape, records)}) where {in_scope}"
        for shape in MESSAGES
        if shape.type in records
    }
    engine, flushes, keys = records.engine, context.flushes(records), count(-1, -1)
    jobs = _Table(engine, "replayed_jobs", job_columns)
    steps = _Table(engine, "replayed_steps", step_columns)
    for first, last in _ranges(engine, list(queries.values())):
        by_id: dict[int, list[Fact]] = defaultdict(list)
        for shape, query in queries.items():
            for rows in engine.batches(f"{query} and job_id between {first} and {last}"):
                for fact in _messages(shape, rows, context):
                    by_id[fact.job].append(fact)
        for rows in engine.batches(_ARCHIVED_FACTS.format(first=first, last=last)):
            for fact in map(JobRow._make, zip(*map(values_in, rows.columns), strict=True)):
                if fact.job in by_id:
                    by_id[fact.job].append(fact)
        for job_id in list(by_id):
            for job in replayed_jobs(job_id, by_id.pop(job_id), flushes):
                job.job_key = next(keys)
                job.suspension_times = [time for span in job.suspensions for time in span]
                jobs.add(job)
                for step in job.steps if keeps_steps else ():
                    step.job_key = job.job_key
                    steps.add(step)
    jobs.flush()
    steps.flush()


def _facts_query(shape: Any, records: RecordTables) -> str:
    keys = MESSAGE_TYPES[shape.type]
    spelled = {name: f"step_id.{name}" for name in STEP_ID if keys.job != "job_id"}
    if shape is StepEnd:
        spelled["has_usage"] = step_usage.IS_IN_COMPLETION
    body = (f"{spelled.get(name, name)} as {name}" for name in shape._fields[len(HEAD) :])
    selected = f"""(_time is null)::utinyint as is_queued, {keys.event_time} as time,
        _offset, _row, {", ".join(SENDER_COLUMNS)}, _release, {", ".join(body)}"""
    return f"select {selected} from {records.source(shape.type, selected)}"


def _ranges(engine: Engine, queries: list[str]) -> list[tuple[int, int]]:
    """Spans of job ids, each with about _FACTS_AT_ONCE facts."""
    ids = " union all ".join(f"select job_id {query}" for query in queries)
    return engine.rows(f"""
        select min(job_id), max(job_id) from (
            select job_id, sum(count(*)) over (order by job_id) // {_FACTS_AT_ONCE} as span
            from ({ids}) where job_id is not null group by job_id
        ) group by span order by span
    """)


def _messages(shape: Any, rows: pa.RecordBatch, context: Context) -> Iterator[Fact]:
    columns = [values_in(each) for each in rows.columns]
    first = HEAD.index("origin")
    last = first + len(SENDER_COLUMNS)
    senders = zip(*map(cache(context.sender), *columns[first:last]), strict=True)
    releases = map(cache(as_release), columns[last])
    values = zip(*columns[:first], *senders, releases, *columns[last + 1 :], strict=True)
    return map(partial(tuple.__new__, shape), values)


class _Table:
    """Keeps only a row's values, so that its object is freed while the processor's cache has it."""

    def __init__(self, engine: Engine, name: str, columns: Mapping[str, str]) -> None:
        self._engine, self._name, self._columns = engine, name, columns
        self._values_of = attrgetter(*columns)
        self._rows: list[tuple[Any, ...]] = []

    def add(self, row: Job | Step) -> None:
        self._rows.append(self._values_of(row))
        if len(self._rows) == _ROWS_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        if not self._rows:
            return
        by_column = zip(self._columns.items(), zip(*self._rows, strict=True), strict=True)
        arrays = {name: column(list(each), _arrow_type(kind)) for (name, kind), each in by_column}
        held = {name: each for name, each in arrays.items() if each.null_count < len(each)}
        self._engine.insert(self._name, [pa.record_batch(held)])
        self._rows = []


def _arrow_type(kind: str) -> pa.DataType:
    is_list = kind.endswith("[]")
    return pa.list_(_ARROW_TYPES[kind[:-2]]) if is_list else _ARROW_TYPES[kind]
