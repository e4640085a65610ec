import os

import pytest

from tests.coverage_page import PAGE, current_page
from tests.recordings import once_recorded


@once_recorded
@pytest.mark.skipif(bool(os.environ.get("SLURMPACK_RECORDINGS")), reason="it describes fixtures/")
def test_the_committed_page_is_current():
    is_current = PAGE.read_text() == current_page()
    assert is_current, "docs/reference/coverage.md is stale; run: python -m tests.coverage_page"
