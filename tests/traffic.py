"""Recorded traffic, read once for all the tests that only look at it."""

from functools import cache

import pytest

import slurmpack
from tests.recordings import FIXTURES

MANAGED = FIXTURES / "management"
each_managed = pytest.mark.parametrize("release", ["22.05", "26.05"])


@cache
def records_of(path):
    """Don't change them."""
    return list(slurmpack.read(path))
