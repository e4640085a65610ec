"""What a condition selects and what a record sets, with all that was left unset left out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sized
from itertools import islice
from typing import Any

from slurmpack.messages.switches import ANY_JOB_FLAGS, switch_names
from slurmpack.messages.tres import BUILT_IN_NAMES
from slurmpack.output.units import local_time
from slurmpack.output.values import HIDDEN, is_secret, sentinel_name, value_text, word
from slurmpack.wire import nodes
from slurmpack.wire.declare import is_record, layout
from slurmpack.wire.meanings import M
from slurmpack.wire.releases import Release
from slurmpack.wire.sentinels import INFINITE, NO_VAL, NO_VAL64, known32

_MOST_ITEMS = 8
_FLAGS_NOT_SET = 1 << 28
_OTHER_UNSET_VALUES = {
    ("FederationRec", "flags"): _FLAGS_NOT_SET,
    ("JobCond", "db_flags"): ANY_JOB_FLAGS,
    ("JobRec", "requid"): INFINITE,
    ("QosRec", "flags"): _FLAGS_NOT_SET,
    ("ResCond", "flags"): _FLAGS_NOT_SET,
    ("ResRec", "flags"): _FLAGS_NOT_SET,
    ("TresCond", "count"): NO_VAL,
}
# Slurm's commands start these at NO_VAL, so a zero is a setting, and often a drastic one.
_ZERO_IS_SET = re.compile(
    r"(AssocRec|QosRec)\.(grp_|max_|min_|priority|shares_raw|grace_time|preempt_|usage_|limit_)"
    r"|ResRec\.(count|last_consumed)|ClusResRec\.allowed|JobRec\.derived_ec"
)
_PREPOSITIONS = {
    "user_list": "of user",
    "userid_list": "of user",
    **dict.fromkeys(("usage_start", "time_start", "period_start"), "since"),
    **dict.fromkeys(("usage_end", "time_end", "period_end"), "until"),
}
_TRES_ID = re.compile(r"(?<![^,])[1-8](?=[-+]?=)")
_PURGE_UNITS = {1: "hours", 2: "days", 4: "months"}
_PURGE_ARCHIVES = 1 << 19


def listed(items: Sized, texts: Iterable[str], separator: str = ",") -> str:
    """The first few of the items' texts, and the number of the rest."""
    rest = len(items) - _MOST_ITEMS
    return separator.join([*islice(texts, _MOST_ITEMS), *[f"+{rest} more"] * (rest > 0)])


def selection(subject: str, cond: Any, release: Release) -> str:
    """Such as `jobs of user 1001 since 2026-01-01T00:00:00 cluster=lab`."""
    found = dict.fromkeys(_set_fields(cond, release))
    prepositions = _PREPOSITIONS | ({"user_list": "named"} if subject == "users" else {})
    leading = [
        f"{preposition} {text}"
        for wanted, preposition in prepositions.items()
        for name, text in found
        if name == wanted
    ]
    others = [_phrase(name, text) for name, text in found if name not in _PREPOSITIONS]
    return " ".join((subject, *leading, *others)) if found else f"all {subject}"


def settings(rec: Any, release: Release) -> str:
    """Such as `max_jobs=0 qos=+3`."""
    return " ".join(_phrase(name, text) for name, text in _set_fields(rec, release))


def _phrase(name: str, text: str) -> str:
    return f"{name.removesuffix('_list')}={text}" if text else name


def _set_fields(owner: Any, release: Release) -> Iterator[tuple[str, str]]:
    """Names and texts, with nested records flattened. A switch has no text."""
    for field in layout(type(owner), release).fields if owner is not None else ():
        name = field.name
        value: Any = getattr(owner, name, None)
        if _is_unset(owner, field, value):
            continue
        if is_secret(field.secret, owner):
            yield name, HIDDEN
        elif is_record(type(value)):
            yield from _set_fields(value, release)
        elif name == "flags" and (names := switch_names(owner, release)):
            yield from _switches(value, names)
        elif name.startswith(("with", "only_")) and value == 1:
            yield name, ""
        else:
            yield name, _text(name, value, field, release)


def _is_unset(owner: Any, field: nodes.Field, value: Any) -> bool:
    kind = type(owner).__name__
    if value is None or value == [] or value == _OTHER_UNSET_VALUES.get((kind, field.name)):
        return True
    if value == 0:
        is_null_filler = kind == "AssocRec" and owner.is_def == owner.priority == 0
        return is_null_filler or not _ZERO_IS_SET.match(f"{kind}.{field.name}")
    if isinstance(value, float) or _is_time(field.node):
        return value in (NO_VAL, float(NO_VAL64))
    return sentinel_name(value, field.node) == "NO_VAL"


def _is_time(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Int) and node.is_time


def _switches(flags: int, names: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    yield from ((name, "") for bit, name in enumerate(names) if flags >> bit & 1)
    if unnamed := flags >> len(names) << len(names):
        yield "flags", hex(unnamed)


def _text(name: str, value: Any, field: nodes.Field, release: Release) -> str:
    node = field.node
    if isinstance(value, list):
        return listed(value, (_item_text(item, release) for item in value))
    if isinstance(value, str):
        return word(_TRES_ID.sub(_tres_name, value) if field.means is M.tres else value)
    if _is_time(node):
        return local_time(value)
    if sentinel_name(value, node) or (isinstance(value, float) and value == INFINITE):
        return "INFINITE"
    if name.startswith("purge_") and (unit := _PURGE_UNITS.get((value & ~_PURGE_ARCHIVES) >> 16)):
        return f"{value & 0xFFFF}{unit}{'+archive' * bool(value & _PURGE_ARCHIVES)}"
    return hex(value) if name.endswith("flags") else value_text(value, node)


def _tres_name(match: re.Match[str]) -> str:
    return BUILT_IN_NAMES[int(match[0])]


def _item_text(item: Any, release: Release) -> str:
    if type(item).__name__ == "SelectedStep":
        job, dot, step = str(item.step_id).partition(".")
        task, offset = known32(item.array_task_id), known32(item.het_job_offset)
        part = f"_{task}" if task is not None else "" if offset is None else f"+{offset}"
        return f"{job}{part}{'_[...]' * bool(item.array_bitmap)}{dot}{step}"
    if is_record(type(item)):
        return f"({settings(item, release)})"
    return word(item) if isinstance(item, str) else value_text(item, nodes.NOTHING)
