"""Drafts: lines as the database spells them, with gaps for the cells that Python spells.

A gap is a letter for its speller and then the cell, between two `_GAP` characters. Filling the
gaps of one long text is several times as fast as handling each cell of each line.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import TYPE_CHECKING

from slurmpack.columnar.text import MARK, unescaped
from slurmpack.terminal import printable

if TYPE_CHECKING:
    from slurmpack.reports.sacct.formats import Context, Kind

Speller = Callable[[str, "Context"], "str | None"]
SEPARATOR = "\x1f"
"""Between the cells of a draft. No cell holds one, since control characters are escaped."""
_GAP, _NODELIST = "\x1e", "0"
_MOST_REMEMBERED_BYTES, _BYTES_PER_ENTRY = 16 << 20, 150


class Gaps(dict[str, str]):
    """The text for each gap. A cell that comes again is not spelled again."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._spellers: list[tuple[Speller, bool]] = []
        self._nodelists: dict[str, str] = {}
        self._bytes = 0

    def letter(self, spell: Speller, *, reads_nodelist: bool) -> str:
        if (spell, reads_nodelist) not in self._spellers:
            self._spellers.append((spell, reads_nodelist))
        return chr(ord("A") + self._spellers.index((spell, reads_nodelist)))

    def filled(self, drafts: str) -> str:
        if self._bytes > _MOST_REMEMBERED_BYTES:
            self._forget()
        pieces = drafts.split(_GAP)
        pieces[1::2] = map(self.__getitem__, pieces[1::2])
        return "".join(pieces)

    def __missing__(self, gap: str) -> str:
        letter, cell, spelled = gap[0], unescaped(gap[1:]), None
        if letter == _NODELIST:
            digest, _, nodelist = cell.partition(" ")
            if digest in self._nodelists:  # Another list has the same hash.
                self._forget()
            self._nodelists[digest] = nodelist
        else:
            spell, reads_nodelist = self._spellers[ord(letter) - ord("A")]
            if reads_nodelist:
                digest, _, cell = cell.partition(" ")
                cell = cell and f"{cell} {self._nodelists[digest]}"
            spelled = cell and spell(cell, self.context)
        self[gap] = text = printable(spelled or "")
        self._bytes += len(gap) + len(text) + _BYTES_PER_ENTRY
        return text

    def _forget(self) -> None:
        self.clear()
        self._nodelists.clear()
        self._bytes = 0


class _Literal(str):
    """A piece of a draft that is not SQL. It holds no user's text."""


def _concatenated(pieces: Iterable[str]) -> str:
    """Neighbouring literals become one, since DuckDB's time grows with the arguments."""
    runs = groupby(pieces, lambda piece: isinstance(piece, _Literal))
    arguments = (f"'{''.join(run)}'" if is_literal else ", ".join(run) for is_literal, run in runs)
    return f"concat({', '.join(arguments)})"


class Draft:
    """Builds the query for the drafts of some rows."""

    def __init__(self, gaps: Gaps) -> None:
        self.context, self._gaps = gaps.context, gaps
        self._names: dict[str, str] = {}

    def named(self, value: str) -> str:
        """A column's name for the SQL, so that it is worked out once however often it is read."""
        return self._names.setdefault(value, f"value{len(self._names)}")

    def escaped(self, text: str) -> str:
        """SQL for a text that is fit for a gap."""
        return f"replace({self.named(text)}::varchar, '{_GAP}', '{MARK}{ord(_GAP):02X}')"

    def gap(self, spell: Speller, *cell: str) -> str:
        """SQL for a gap. `cell` is SQL for its parts: numbers, or texts from `escaped`."""
        return _concatenated(_gap(self._gaps.letter(spell, reads_nodelist=False), *cell))

    def query(self, keys: str, cells: Iterable[tuple[Kind, str | None]], rows: str) -> str:
        """Gives `keys`, and the draft as `line`. A cell with no SQL is empty."""
        opening: list[str] = []
        pieces: list[str] = []
        for kind, value in cells:
            if value and kind.sql:
                pieces.append(kind.sql(value, self))
            elif value and kind.text:
                cell = [self.named(value) if kind.typed else self.escaped(value)]
                if kind.reads_nodelist:
                    # A node list can be long, so a line has it once, and its cells have its hash.
                    cell.insert(0, self.named("hash(nodelist) || ' '"))
                    opening = _gap(_NODELIST, cell[0], self.escaped("nodelist"))
                letter = self._gaps.letter(kind.text, reads_nodelist=kind.reads_nodelist)
                pieces += _gap(letter, *cell)
            pieces.append(_Literal(SEPARATOR))
        line = _concatenated([*opening, *pieces[:-1], _Literal("\n")])
        values = "".join(f", {sql} as {name}" for sql, name in self._names.items())
        return f"select {keys}, {line} as line from (select {keys}{values} from {rows})"


def _gap(letter: str, *cell: str) -> list[str]:
    return [_Literal(_GAP + letter), *cell, _Literal(_GAP)]
