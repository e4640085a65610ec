"""What a benchmark is made of. To add one, put a function marked `@row` in a file under rows/."""

import pkgutil
import shutil
from importlib import import_module
from statistics import median
from typing import NamedTuple

from benchmarks import measure

MEMORY_LIMIT_MB = 500
_ROWS = {}


def row(function):
    """Marks a function that takes a `Bench` and yields a `Figure` or a few."""
    if _ROWS.setdefault(function.__name__, function) is not function:
        raise ValueError(f"two rows are called {function.__name__}")
    return function


def all_rows():
    package = import_module("benchmarks.rows")
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        import_module(module.name)
    return dict(_ROWS)


class Figure(NamedTuple):
    work: str
    measured: str
    value: float
    unit: str
    most: float | None = None
    least: float | None = None

    @property
    def holds(self):
        return (self.least or 0) <= self.value <= (self.most or self.value)


class Bench:
    """Inputs are made when first needed, and kept in `folder`."""

    def __init__(self, folder, scale, repeats):
        self.folder, self.scale, self.repeats = folder, scale, repeats

    def scaled(self, amount):
        return max(1, int(amount * self.scale))

    def made(self, write, *arguments):
        """The path of the file or folder that `write(path, *arguments)` makes."""
        path = self.folder / "-".join(map(str, (write.__name__, *arguments)))
        if not path.exists():
            unfinished = path.with_name(f"{path.name}.unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            write(unfinished, *arguments)
            unfinished.rename(path)
        return path

    def medians(self, *contenders):
        """The median of what each returns. They take turns, so that a busy moment favours none."""
        rounds = [[contender() for contender in contenders] for _ in range(self.repeats)]
        return [median(results) for results in zip(*rounds, strict=True)]

    def writing(self, *arguments, **options):
        """Runs a command that takes `-o`, and throws its output away."""
        scratch = self.folder / "output"
        scratch.mkdir(exist_ok=True)
        try:
            return measure.slurmpack(*arguments, "-o", scratch / "written", **options)
        finally:
            shutil.rmtree(scratch)

    def export_seconds(self, path, jobs=1):
        return self.writing("export", path, "--jobs", jobs, cores=jobs).seconds
