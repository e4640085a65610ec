"""strace's log of a program that uses a step's socket, or that speaks Slurm's protocol over TCP."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from slurmpack.sources.record import Options
from slurmpack.sources.strace.prefix import COLOURS, PREFIX

if TYPE_CHECKING:
    from slurmpack.sources.strace.reader import TraceReader

_USUAL_CALLS = (
    rb"(?:readv?|writev?|recv\w*|send\w*|connect|accept4?|socket\w*|close|pipe2?|open\w*|execve"
    rb"|futex|p?poll|epoll_\w+|p?select6?|\w*nanosleep|restart_syscall|rt_sig\w+|clone3?|wait4"
    rb"|set_robust_list|rseq|prctl|mmap)"
)
_EVIDENCE = (
    rb"(?m)^(?:strace: Process \d+ attached|" + PREFIX + rb"(?:"
    + _USUAL_CALLS + rb"\(.*(?:\) += [-\d?]|<unfinished \.\.\.>|(?:\\\w{1,3}){4}.{0,4}\Z)"
    rb"|<\.\.\. \w+ resumed>|\+\+\+ (?:exited with|killed by) |--- SIG\w+ ))"
)  # fmt: skip


def is_in(head: bytes) -> bool:
    return bool(re.search(_EVIDENCE, re.sub(COLOURS, b"", head)))


def Reader(options: Options) -> TraceReader:
    """Every input is shown to `is_in`, and few need the rest to be loaded."""
    from slurmpack.sources.strace.reader import TraceReader

    return TraceReader(options)
