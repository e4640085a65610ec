"""The job database's rules that are written in SQL."""

from functools import partial
from pathlib import Path

from slurmpack.columnar.engine import read_script

script = partial(read_script, Path(__file__).parent)
