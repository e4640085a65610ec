"""Every way to the jobs of some files, so that they can be compared."""

import sys
from contextlib import contextmanager

import pytest

import slurmpack
from slurmpack.columnar import batches
from slurmpack.jobs import JobIndex, index, lookup, scratch
from slurmpack.jobs.stores import exported
from slurmpack.jobs.tidy import joining, reading, replayed
from slurmpack.sources.filters import Filters
from slurmpack.sources.record import Note, Options


def read_index(*paths, **options):
    def refuse(problem):
        assert isinstance(problem, Note), problem

    found = JobIndex(**options)
    found.read(paths, Options(), Filters(), refuse)
    return found


@contextmanager
def in_columns(after=0):
    """Makes small inputs meet the columnar decoder, the batches and the sort on disk."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "BYTES_BEFORE_COLUMNS", after)
        patch.setattr(index, "SMALLEST_IN_COLUMNS", 0)
        patch.setattr(batches, "SMALL_BYTES", 0)
        patch.setattr(lookup, "KEYS_AT_ONCE", 24)
        patch.setattr(lookup, "FACTS_AT_ONCE", 80)
        patch.setattr(reading, "ROWS_WORTH_NARROWING", 10)
        patch.setattr(exported, "_ROWS_AT_ONCE", 7)
        patch.setattr(scratch, "ROWS_SORTED_IN_MEMORY", 3)
        yield


@contextmanager
def without_the_extra():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "pyarrow", None)
        yield


@contextmanager
def in_tiny_ranges(budget=3000):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(joining, "BUDGET", budget)
        patch.setattr(replayed, "BUDGET", 10 * budget)
        yield


def unordered(batches):
    return sorted((row for rows in batches for row in rows.to_pylist()), key=repr)


def assert_tables_hold(found, sources):
    """The tidy tables of the sources are the index's jobs and steps."""
    tables = slurmpack.read_tables(sources)
    made = list(replayed.tidy_rows(found.jobs(), found.names))
    for name in "jobs", "steps":
        tables[name].validate(full=True)
        expected = unordered(rows for table, rows in made if table == name)
        assert unordered(tables[name].to_batches()) == expected
    return tables
