"""SQL that spells sizes and times as `tres_texts.scaled` and `units.duration` do.

Each function takes a column's name, since the SQL that it returns reads the value many times.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from slurmpack.messages import tres
from slurmpack.messages.tres_texts import MEGA, PLAIN, PREFIXES
from slurmpack.wire.sentinels import INFINITE64, NO_VAL64

if TYPE_CHECKING:
    from slurmpack.reports.sacct.formats import Context, Style

MACROS = """
    create temp macro clock(seconds) as (time '00:00:00' + to_seconds(seconds::bigint))::varchar;
    create temp macro duration(seconds) as case
        when seconds between 0 and 86399 then clock(seconds)
        when seconds > 0 then seconds // 86400 || '-' || clock(seconds % 86400)
    end;
    create temp macro cpu_time(microseconds) as if(
        microseconds >= 3600000000 or microseconds % 1000000 < 1000,
        duration(microseconds // 1000000),
        clock(microseconds // 1000000)[4:]
            || '.' || lpad((microseconds // 1000 % 1000)::varchar, 3, '0')
    )
"""
_MIB = 1 << 20


def _size(number: str, first: int, style: Style) -> str:
    """`number` is in bytes, and `first` is the position of the smallest prefix to show."""

    def in_unit(prefix: int) -> str:
        unit, name = 1 << 10 * prefix, PREFIXES[prefix] if prefix < len(PREFIXES) else "?"
        if unit == 1:
            return f"{number}::varchar"
        whole, part = f"{number} // {unit} || '{name}'", f"printf('%.2f{name}', {number} / {unit})"
        return f"if({number} % {unit} = 0, {whole}, {part})"

    if style.units is not None or not style.convert:
        return f"if({number} = 0, '0', {in_unit(first if style.units is None else style.units)})"
    # A size rises to a larger unit only while it stays exact, to a half.
    branches = (
        f"when {number} < {1024 << 10 * prefix} or {number} // {1 << 10 * prefix} % 512 <> 0 "
        f"then {in_unit(prefix)}"
        for prefix in range(first, len(PREFIXES))
    )
    return f"case {' '.join(branches)} else {in_unit(len(PREFIXES))} end"


def count(number: str, context: Context) -> str:
    return _size(number, PLAIN, context.style)


def disk(size: str, context: Context) -> str:
    small = f"if({size} = 0, '0', printf('%.2fM', {size} / {_MIB}))"
    return f"if({size} > {_MIB}, {_size(size, MEGA, context.style)}, {small})"


def tres_usage(text: str, context: Context) -> str:
    """Needs the parameters of `tres_parameters`."""
    plain = [id_ for id_, name in context.names.tres.items() if name.endswith("/gpuutil")]
    value = f"""case
        when entry.count = {INFINITE64}::ubigint then 'NONE'
        when entry.id = {tres.CPU} then duration(entry.count // 1000)
        when entry.id in {[-1, *plain]} then entry.count::varchar
        else {_size("entry.count", PLAIN, context.style)}
    end"""
    entries = f"""[
        {{'id': try_cast(halves[1] as integer), 'count': try_cast(halves[2] as ubigint)}}
        for halves in [string_split(pair, '=') for pair in string_split({text}, ',')]
    ]"""
    name = "coalesce($tres_names[list_position($tres_ids, entry.id)], entry.id::varchar)"
    spelled = f"case when entry.count <> {NO_VAL64}::ubigint then {name} || '=' || {value} end"
    return f"list_aggregate(list_sort([{spelled} for entry in {entries}]), 'string_agg', ',')"


def tres_parameters(context: Context) -> dict[str, object]:
    return {"tres_ids": list(context.names.tres), "tres_names": list(context.names.tres.values())}
