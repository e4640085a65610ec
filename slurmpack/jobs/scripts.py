"""Batch scripts and environments. From 22.05 each is stored once, apart from its jobs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from slurmpack.columnar.engine import Engine
from slurmpack.jobs.context import SENDER_COLUMNS
from slurmpack.jobs.sql import script
from slurmpack.output.values import HIDDEN

if TYPE_CHECKING:
    from slurmpack.jobs.database import JobDatabase

_SOURCES = {
    "batch_script": {
        "job_script_table": "batch_script, script_hash, hash_inx, null",
        "DBD_JOB_HEAVY": "script, script_hash, null, null",
        "script": "script, null, null, _step_id.job_id",
    },
    "env_vars": {
        "job_env_table": "env_vars, env_hash, hash_inx, null",
        "DBD_JOB_HEAVY": "env, env_hash, null, null",
        "environment": "array_to_string(environment || [''], chr(10)), null, null, _step_id.job_id",
    },
}
"""For each column, the tables that fill it, with their text, hash, index and job id."""


def with_scripts(jobs: str, engine: Engine, database: JobDatabase) -> str:
    """A subquery like `jobs`, in which the scripts and environments are filled in."""
    for column, hash_column in ("batch_script", "script_hash"), ("env_vars", "env_hash"):
        texts = " union all ".join(_texts(column, engine, database))
        jobs = script("scripts").format(
            jobs=jobs, texts=texts, column=column, hash=hash_column, hidden=HIDDEN
        )
    return jobs


def _texts(column: str, engine: Engine, database: JobDatabase) -> Iterator[str]:
    yield "from (values ('', '', 0::ubigint, 0, '', '')) t(text, hash, inx, job_id, release, home)"
    for table, cells in _SOURCES[column].items():
        if table not in database.records:
            continue
        source = database.records.source(table, f"{cells} _release {' '.join(SENDER_COLUMNS)}")
        if cells.endswith("job_id"):
            # A state folder's files belong to the jobs that it has saved.
            engine.tabulate(
                f"temp table homes_of_{table}",
                f"select distinct _reading, _source from {source}",
                {"_reading": "bigint", "_source": "varchar", "home": "varchar"},
                lambda reading, file: (database.context.sender(reading, file).home,),
            )
            yield f"select {cells}, _release, home from {source} natural join homes_of_{table}"
        else:
            yield f"select {cells}, _release, _cluster from {source}"
