"""The job ids and indexes that bear on some wanted jobs, so that no others need be put together."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from slurmpack.columnar.record_tables import RecordTables
from slurmpack.jobs.record_types import JOB_TYPES, MESSAGE_TYPES
from slurmpack.jobs.selection import WantedJob
from slurmpack.jobs.unset import JOB_UNSET
from slurmpack.messages.words import sluid_number


class Scope(NamedTuple):
    """The job ids and `db_index` values that bear on the wanted jobs. Both lists are sorted."""

    ids: list[int]
    indexes: list[int]

    @staticmethod
    def test(column: str, values: Sequence[int]) -> str:
        """SQL. DuckDB skips row groups by the bounds."""
        if not values:
            return "false"
        listed = ", ".join(map(str, values))
        return f"({column} between {values[0]} and {values[-1]} and {column} in ({listed}))"


def scope_of(wanted: Sequence[WantedJob], records: RecordTables) -> Scope:
    """The wanted jobs, their heterogeneous jobs, and the jobs that could own their steps."""
    numbers = {each.job_id for each in wanted if each.job_id is not None}
    sluids = {number for each in wanted if each.sluid and (number := sluid_number(each.sluid))}
    found = _matching(records, job=numbers, array=numbers, het=numbers, sluid=sluids, index=sluids)
    ids = {job for job, _, _ in found}
    leaders = {het for _, _, het in found if het not in (None, *JOB_UNSET["het_job_id"])}
    found = _matching(records, job=ids, het=leaders)
    indexes = {index for _, index, _ in found if index not in (None, *JOB_UNSET["job_db_inx"])}
    ids |= {job for job, _, _ in (*found, *_matching(records, index=indexes))}
    if any(each.array_task is not None or each.het_offset is not None for each in wanted):
        # Any job whose start is missing could be the task or the component, and is counted.
        ids |= {job for job, _, _ in _matching(records, tables=MESSAGE_TYPES)}
    return Scope(sorted(ids - {None}), sorted(indexes | sluids))


def _matching(
    records: RecordTables, tables: Collection[str] = JOB_TYPES, **wanted: Collection[int]
) -> list[tuple[int, int, int]]:
    """The id, index and heterogeneous id of each row that has one of the numbers in its role."""
    selects = []
    for table in filter(records.__contains__, tables):
        keys = JOB_TYPES[table]
        roles = dict(zip(("array", "het", "sluid"), keys.aliases or (), strict=False))
        roles |= {"job": keys.job, "index": keys.db_index}
        cells = f"{keys.job}, {keys.db_index}, {roles.get('het', 'null')}"
        tests = [
            Scope.test(roles[r], sorted(wanted[r])) for r in wanted if wanted[r] and r in roles
        ]
        for test in tests if wanted else ["true"]:
            selects.append(
                f"select {cells} from {records.source(table, f'{cells} {test}')} where {test}"
            )
    return (
        records.engine.rows(f"select distinct * from ({' union all '.join(selects)})")
        if selects
        else []
    )
