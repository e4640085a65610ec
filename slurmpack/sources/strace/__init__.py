"""strace's log of a slurmd, a slurmstepd, or anything else that uses a step's socket."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from slurmpack.sources.record import Options
from slurmpack.sources.strace.prefix import COLOURS, PREFIX
from slurmpack.sources.stream import Input

if TYPE_CHECKING:
    from slurmpack.sources.strace.reader import TraceReader

_FIRST_LOOK, _SECOND_LOOK = 1 << 9, 1 << 16
_USUAL_CALLS = (
    rb"(?:readv?|writev?|recv\w*|send\w*|connect|accept4?|socket\w*|close|pipe2?|open\w*|execve"
    rb"|futex|p?poll|epoll_\w+|p?select6?|\w*nanosleep|restart_syscall|rt_sig\w+|clone3?|wait4"
    rb"|set_robust_list|rseq|prctl|mmap)"
)
_EVIDENCE = (
    rb"(?m)^(?:\xef\xbb\xbf)?(?:strace: Process \d+ attached|" + PREFIX + rb"(?:"
    + _USUAL_CALLS + rb"\(.*(?:\) += [-\d?]|<unfinished \.\.\.>|(?:\\\w{1,3}){4}.{0,4}\Z)"
    rb"|<\.\.\. \w+ resumed>|\+\+\+ (?:exited with|killed by) |--- SIG\w+ ))"
)  # fmt: skip


def recognises(source: Input) -> bool:
    """The first look is short, so that a live trace is not kept waiting."""
    if b"\0" in source.peek(_FIRST_LOOK):
        return False
    heads = (re.sub(COLOURS, b"", source.peek(size)) for size in (_FIRST_LOOK, _SECOND_LOOK))
    return any(re.search(_EVIDENCE, head) for head in heads)


def Reader(options: Options) -> TraceReader:
    """Every input is shown to `recognises`, and few need the rest to be loaded."""
    from slurmpack.sources.strace.reader import TraceReader

    return TraceReader(options)
