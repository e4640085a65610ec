"""SIGTERM and SIGHUP end a command as Ctrl-C does, so that its partial output is removed."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_STANDARD_OUTPUT = 1


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """The signal raises KeyboardInterrupt, and ends the process once the block is left."""
    process = os.getpid()
    received: list[int] = []

    def end_by(number: int) -> None:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    def interrupt(number: int, _: object) -> None:
        if os.getpid() != process:
            end_by(number)  # A forked worker's files are its parent's to remove.
        elif not received:  # A second signal must not cut the removing short.
            received.append(number)
            # A reader that has stalled would block the last flush for ever.
            os.dup2(os.open(os.devnull, os.O_WRONLY), _STANDARD_OUTPUT)
            raise KeyboardInterrupt

    # Under nohup, SIGHUP stays ignored.
    caught = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    _handle(caught, interrupt)
    try:
        yield
    finally:
        _handle(caught, signal.SIG_DFL)
        if received:
            from slurmpack.output import scratch

            scratch.remove_all()
            end_by(received[0])


def _handle(numbers: list[signal.Signals], handler: signal._HANDLER) -> None:
    with suppress(ValueError):  # Only the main thread may set handlers.
        for number in numbers:
            signal.signal(number, handler)
