"""SQL that spells the usual sizes, times and texts, and leaves a gap for any other.

Each function takes SQL for a value. `tres_texts.scaled` and `units.duration` are the reference.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from slurmpack.messages import tres
from slurmpack.messages.tres_texts import MEGA, PLAIN, PREFIXES, scaled

if TYPE_CHECKING:
    from slurmpack.reports.sacct.drafts import Draft, Speller
    from slurmpack.reports.sacct.formats import Context

MACROS = """
    create temp macro clock(seconds) as (time '00:00:00' + to_seconds(seconds::bigint))::varchar;
    create temp macro duration(seconds) as case
        when seconds between 0 and 86399 then clock(seconds)
        when seconds > 0 then seconds // 86400 || '-' || clock(seconds % 86400)
    end;
    create temp macro cpu_time(milliseconds) as if(
        milliseconds >= 3600000 or milliseconds % 1000 <= 0,
        duration(milliseconds // 1000),
        clock(milliseconds // 1000)[4:] || '.' || lpad((milliseconds % 1000)::varchar, 3, '0')
    )
"""
_MIB = 1 << 20


def _as_it_is(text: str, _: Context) -> str:
    return text


def text(value: str, draft: Draft) -> str:
    gap = draft.gap(_as_it_is, draft.escaped(value))
    plain = draft.named(value)
    return f"if(regexp_matches({plain}, '[^ -~]'), {gap}, {plain})"


def _round_size(cell: str, context: Context) -> str:
    first, number = map(int, cell.split())
    return scaled(number / 1024**first, first)


def _size(number: str, first: int, draft: Draft) -> str:
    """`number` names a column of bytes. `first` is the position of the smallest prefix to show."""

    def in_unit(prefix: int) -> str:
        unit, name = 1 << 10 * prefix, PREFIXES[prefix]
        if unit == 1:
            return f"{number}::varchar"
        whole, part = f"{number} // {unit} || '{name}'", f"printf('%.2f{name}', {number} / {unit})"
        return f"if({number} % {unit} = 0, {whole}, {part})"

    style = draft.context.style
    if style.units is not None or not style.convert:
        return f"if({number} = 0, '0', {in_unit(first if style.units is None else style.units)})"
    # A size rises to a larger unit only while it stays exact, to a half. Few rise twice.
    branches = (
        f"when {number} < {1024 << 10 * prefix} or {number} // {1 << 10 * prefix} % 512 <> 0 "
        f"then {in_unit(prefix)}"
        for prefix in (first, first + 1)
    )
    gap = draft.gap(_round_size, f"'{first} '", number)
    return f"case {' '.join(branches)} when {number} is not null then {gap} end"


def count(value: str, draft: Draft) -> str:
    return _size(draft.named(value), PLAIN, draft)


def disk(value: str, draft: Draft) -> str:
    size = draft.named(value)
    small = f"if({size} = 0, '0', printf('%.2fM', {size} / {_MIB}))"
    return f"if({size} > {_MIB}, {_size(size, MEGA, draft)}, {small})"


def tres_usage(value: str, draft: Draft, otherwise: Speller) -> str:
    """Spells a text whose entries all have a count, and one of the column's usual ids."""
    entries, known = [], ["0"]
    for id_ in draft.context.usual_tres.get(value, ()):
        number = draft.named(f"tres_count({value}, {id_})")
        if id_ == tres.CPU:
            amount = f"duration({number} // 1000)"
        elif draft.context.is_percentage(id_):
            amount = number
        else:
            amount = _size(number, PLAIN, draft)
        entries.append(f"$tres_{id_} || {amount}")
        known.append(f"({number} is not null)::int")
    is_odd = f"{draft.named(f'len(tres_parts({value}))')} <> 2 * ({' + '.join(known)})"
    gap = draft.gap(otherwise, draft.escaped(value))
    return f"if({is_odd}, {gap}, concat_ws(',', {', '.join(entries) or 'null'}))"
