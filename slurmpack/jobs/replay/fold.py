"""Puts the jobs that have messages or snapshots through the replay, some thousands at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import count, islice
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
    engine: Engine,
    records: RecordTables,
    context: Context,
    job_columns: Mapping[str, str],
    step_columns: Mapping[str, str] | None,
    in_scope: str,
) -> None:
    """Fills `replayed_jobs` and `replayed_steps`. `in_scope` is a condition on `job_id`."""
    queries = {
        shape: f"from ({_facts_query(shape, records)}) where {in_scope}"
        for shape in MESSAGES
        if shape.type in records
    }
    flushes, keys = context.flushes(records), count(-1, -1)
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
        made = (job for id_ in list(by_id) for job in replayed_jobs(id_, by_id.pop(id_), flushes))
        while jobs := list(islice(made, _ROWS_AT_ONCE)):
            for job in jobs:
                job.job_key = next(keys)
                job.suspension_times = [time for span in job.suspensions for time in span]
                for step in job.steps:
                    step.job_key = job.job_key
            _insert(engine, "replayed_jobs", jobs, job_columns)
            if step_columns:
                _insert(engine, "replayed_steps", [s for j in jobs for s in j.steps], step_columns)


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


def _insert(
    engine: Engine, table: str, rows: Sequence[Job | Step], columns: Mapping[str, str]
) -> None:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        held = list(filter(set().union(*map(vars, some)).__contains__, columns))
        by_column = zip(held, zip(*map(attrgetter(*held), some), strict=True), strict=True)
        arrays = {name: column(list(each), _arrow_type(columns[name])) for name, each in by_column}
        engine.insert(table, [pa.record_batch(arrays)])


def _arrow_type(kind: str) -> pa.DataType:
    is_list = kind.endswith("[]")
    return pa.list_(_ARROW_TYPES[kind[:-2]]) if is_list else _ARROW_TYPES[kind]
