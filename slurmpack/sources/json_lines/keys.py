"""The keys beside a line's body. The commands rely on their types, so each is checked."""

from __future__ import annotations

from typing import Any

from slurmpack.errors import EncodeError
from slurmpack.sources.json_lines.values import from_json
from slurmpack.wire import nodes
from slurmpack.wire.step_ids import StepId

_TEXTS = (
    "source sender receiver in_batch node forward_to auth user request_type error socket "
    "release_from reply_type kind cluster byte_order"
)
_INTEGERS = (
    "offset type_number connection size uid gid request_offset return_code pid rc errno "
    "protocol_version job_id_sequence top_suffix sluid job_id step_het_comp"
)
_TIMES = "time request_time reply_seconds time_of_day time_in_trace written bf_when_last_cycle"
_KINDS: dict[str, type] = {
    **dict.fromkeys(_TEXTS.split(), str),
    **dict.fromkeys(_INTEGERS.split(), int),
    **dict.fromkeys(_TIMES.split(), float),
    "credential": bytes,
    "request_jobs": list,
    "type_prefix": bool,
}
_NOT_EXTRA = frozenset((
    "format_version", "type", "channel", "release", "source", "offset", "time", "body", "raw",
    "type_number", "sender", "receiver", "step_id", "file",
))  # fmt: skip
_PLACES = ("offset", "request_offset", "connection", "size")
_NULLABLE = ("error", "node", "forward_to", "socket", "pid")
_NEEDS = {
    "sender": ("receiver", "connection", "size"),
    "request_type": ("request_offset", "size"),
}
_LAST_SECOND = 1 << 37


def key_in(entry: dict[str, Any], key: str) -> Any:
    """None if it is missing."""
    value: Any = entry.get(key)
    kind = _KINDS.get(key, int)
    if type(value) is dict:
        value = from_json(value, nodes.Blob(), key, stand_in=lambda *_: b"")
    if kind is float:
        is_fit = type(value) in (int, float) and 0 <= value < _LAST_SECOND
    elif kind is list:
        is_fit = type(value) is list and all(type(item) is str for item in value)
    elif key in _PLACES:
        is_fit = type(value) is int and 0 <= value < 1 << 63
    else:
        is_fit = type(value) is kind
    if value is not None and not is_fit:
        raise EncodeError("is not of the kind that `decode` writes", field=key)
    return value


def extra_in(entry: dict[str, Any]) -> dict[str, Any] | None:
    """A key that a later slurmpack added is passed over."""
    extra = _known(entry, _NOT_EXTRA)
    if nulls := [key for key, value in extra.items() if value is None and key not in _NULLABLE]:
        raise EncodeError("is null", field=nulls[0])
    for key, others in _NEEDS.items():
        missing = [other for other in others if entry.get(other) is None]
        if missing and entry.get(key) is not None:
            raise EncodeError(f'the key is missing, and "{key}" needs it', field=missing[0])
    return extra or None


def file_in(entry: dict[str, Any]) -> dict[str, Any] | None:
    file = entry.get("file")
    if file and file.get("kind") is None:
        raise EncodeError("the field is missing", field="file.kind")
    known = file and {key: key_in(file, key) for key in file if key in _KINDS}
    if file and known and type(file.get("settings")) is dict:
        known["settings"] = file["settings"]
    return known


def step_id_in(entry: dict[str, Any]) -> StepId | None:
    if (given := entry.get("step_id")) is None:
        return None
    if type(given) is not dict or given.get("job_id") is None:
        raise EncodeError("needs an object with a job_id", field="step_id")
    return StepId(**{name: key_in(given, name) for name in StepId.__dataclass_fields__})


def _known(entry: dict[str, Any], passed_over: frozenset[str]) -> dict[str, Any]:
    return {key: key_in(entry, key) for key in entry if key in _KINDS and key not in passed_over}
