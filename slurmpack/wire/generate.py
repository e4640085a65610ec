"""What the generated decoders and encoders share: a way to write and load a function."""

from __future__ import annotations

import linecache
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

_serials = count()


class FunctionWriter:
    """Collects source lines. Only declarations reach the source, never input."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._depth = 1
        self._globals: dict[str, Any] = {}
        self._numbers = count()

    def flush(self) -> None:
        """Write out any fixed-width fields that are waiting to be merged."""

    def variable(self) -> str:
        return f"v{next(self._numbers)}"

    def constant(self, value: object) -> str:
        name = f"c{len(self._globals)}"
        self._globals[name] = value
        return name

    def line(self, text: str) -> None:
        self._lines.append("    " * self._depth + text)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.flush()
        self.line(f"{header}:")
        self._depth += 1
        length = len(self._lines)
        yield
        self.flush()
        if len(self._lines) == length:
            self.line("pass")
        self._depth -= 1

    def load(self, name: str, parameters: str) -> Any:
        source = "\n".join([f"def {name}({parameters}):", *self._lines, ""])
        filename = f"<slurmpack {name} {next(_serials)}>"
        # So that tracebacks and inspect.getsource can show it.
        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
        exec(compile(source, filename, "exec"), self._globals)
        return self._globals[name]
