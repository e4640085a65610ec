import pytest


@pytest.fixture(autouse=True)
def _lock_step_for_small_files(monkeypatch):
    """Test inputs are small, and would otherwise never meet the columnar decoder."""
    monkeypatch.setattr("slurmpack.columnar.batches.SMALL_BYTES", 0)
