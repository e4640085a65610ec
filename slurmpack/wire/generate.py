"""What the generated decoders and encoders share: a way to write and load a function."""

from __future__ import annotations

import linecache
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count, islice
from typing import Any

from slurmpack.wire import nodes
from slurmpack.wire.scopes import dependents, field_and_members, number_of, split_path

_MOST_INLINED_NODES = 60
_serials = count()


@cache
def _is_large_and_independent(node: nodes.Struct) -> bool:
    is_large = any(islice(nodes.walk(node), _MOST_INLINED_NODES, None))
    return is_large and not any(dependents(node))


class FunctionWriter:
    """Collects source lines. Only declarations reach the source, never input."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._depth = 1
        self._globals: dict[str, Any] = {}
        self._numbers = count()
        self.records: list[dict[str, str]] = []
        """For each record that is open, outermost first, the variables of its fields."""
        self.integers: set[str] = set()
        """The variables that are known to hold an integer."""

    def flush(self) -> None:
        """Write out any fixed-width fields that are waiting to be merged."""

    def variable(self) -> str:
        return f"v{next(self._numbers)}"

    def constant(self, value: object) -> str:
        name = f"c{len(self._globals)}"
        self._globals[name] = value
        return name

    def is_worth_a_call(self, node: nodes.Struct) -> bool:
        """A large nested record is compiled once for all messages, and only if one has it."""
        return bool(self.records) and _is_large_and_independent(node)

    def earlier(self, path: str) -> str:
        """The expression for an earlier field's number."""
        levels, name = split_path(path)
        fields = self.records[-1 - levels]
        field, members = field_and_members(name, fields)
        if fields[field] in self.integers:
            return fields[field]
        return f"{self.constant(number_of)}({fields[field]}, {members!r})"

    def branches(self, node: nodes.Choice) -> Iterator[nodes.Node]:
        """Each branch, while its block is open."""
        key = self.earlier(node.on) + ("" if node.mask == -1 else f" & {node.mask}")
        for position, (branch, keys) in enumerate(node.keys_by_branch.items()):
            with self.block(f"{'elif' if position else 'if'} {key} in {keys}"):
                yield branch
        with self.block("else" if node.cases else "if True"):
            if node.default:
                yield node.default
            else:
                self.line("raise ValueError")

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
