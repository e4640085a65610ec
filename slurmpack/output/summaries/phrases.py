"""Phrases that several families of messages share."""

from __future__ import annotations

from collections.abc import Iterator

from slurmpack.messages import tres
from slurmpack.messages.jobacctinfo import JobacctInfo
from slurmpack.messages.rpc.codes import error_name
from slurmpack.messages.states import exit_code_and_signal
from slurmpack.output.units import byte_size, cpu_time, duration, local_time
from slurmpack.output.values import body_fields, in_words, sentinel_name, value_text, word
from slurmpack.sources.record import Record
from slurmpack.wire import nodes
from slurmpack.wire.declare import meanings
from slurmpack.wire.meanings import Naming
from slurmpack.wire.sentinels import known64

_LONGEST_VALUE = 80
# Linux's numbers, whatever this machine is.
_SIGNALS = {1: "HUP", 2: "INT", 9: "KILL", 15: "TERM", 18: "CONT", 19: "STOP", 20: "TSTP"}


def named(name: str, value: str | int | None) -> str | None:
    """`name=value`, or nothing for an unset value."""
    if value is None or value == "":
        return None
    return f"{name}={word(value) if isinstance(value, str) else value}"


def at(name: str, epoch: int | None) -> str | None:
    return named(name, local_time(epoch) if epoch else None)


def elapsed(start: int | None, end: int | None) -> str | None:
    return named("elapsed", duration(end - start) if start and end else None)


def exit_status(status: int | None, name: str = "exit") -> str | None:
    """The exit code and the signal, as in sacct's ExitCode."""
    parts = exit_code_and_signal(status)
    return parts and f"{name}={parts[0]}:{parts[1]}"


def signal(number: int) -> str:
    return f"signal={number}" + (f"(SIG{_SIGNALS[number]})" if number in _SIGNALS else "")


def return_code(code: int, record: Record) -> str:
    return f"rc={error_name(code, record.release) if code else 0}"


def by_meaning(record: Record, field: str, part: object = None) -> str:
    """An enum or flags in words. The field is the body's, or that of a `part` of the body."""
    owner = part or record.body
    naming = meanings(type(owner))[field]
    assert isinstance(naming, Naming)
    return naming.spell(getattr(owner, field), record.release)


def usage(jobacct: JobacctInfo | None) -> str:
    if jobacct is None or jobacct.is_absent:
        return "usage=absent"
    cpu, memory = jobacct.cpu_seconds, jobacct.peak_memory_bytes
    cpu_text = "unset" if cpu is None else cpu_time(cpu)
    return f"cpu={cpu_text} maxrss={'unset' if memory is None else byte_size(memory)}"


def resources(text: str | None, name: str = "tres") -> str | None:
    """A TRES string with its built-in ids named, and memory in units."""
    try:
        counts = tres.parse_tres(text)
    except ValueError:
        return named(name, text)
    parts = (
        f"{tres.BUILT_IN_NAMES.get(tres_id, tres_id)}:"
        f"{byte_size(count << 20) if tres_id == tres.MEM else count}"
        for tres_id, count in counts.items()
        if known64(count) is not None
    )
    return named(name, ",".join(parts))


def set_fields(record: Record) -> Iterator[str]:
    """The fields that hold something other than zero, nothing or NO_VAL."""
    for path, value, node, means in body_fields(record, show_secrets=False):
        words = in_words(value, means, record.release) or sentinel_name(value, node)
        if not value or sentinel_name(value, node) == "NO_VAL":
            continue
        if isinstance(value, bytes):
            text = f"({len(value)} bytes)"
        elif isinstance(node, nodes.Int) and node.is_time:
            text = local_time(value)
        else:
            text = word(value) if isinstance(value, str) else words or value_text(value, node)
        yield f"{path}={text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + '...'}"
