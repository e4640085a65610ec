"""Whether a new queue would hold messages that slurmctld has delivered already.

slurmctld delivers in order, and stops loading at the first damage. So of a stale queue only the
messages before the damage are in doubt, and a queue that it saved later tells which of them went.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import takewhile

from slurmpack.errors import SlurmpackError
from slurmpack.messages.dbd.job_events import DbdJobStart
from slurmpack.reports.checks.job_rows import STEP_MESSAGES
from slurmpack.reports.checks.staleness import is_stale, saved_at
from slurmpack.rescue.queues.held import HeldMessages
from slurmpack.rescue.queues.inputs import QueueInput
from slurmpack.terminal import counted

_DISCARDED_WHEN_FULL = (*STEP_MESSAGES, DbdJobStart)


def doubtful_inputs(
    inputs: list[QueueInput], keys: Sequence[int], held: HeldMessages
) -> Iterator[QueueInput]:
    """The stale inputs that no later one vouches for. Raises where a later one shows delivery."""
    saved = [(saved_at(each.path), each) for each in inputs if not is_stale(each.path)]
    for stale in (each for each in inputs if is_stale(each.path)):
        written = saved_at(stale.path) or 0
        later = [each for time, each in saved if time and time > written]
        waiting = {keys[index] for each in later for index in each.messages}
        gone = list(takewhile(lambda index: keys[index] not in waiting, stale.before_damage))  # noqa: B023
        is_whole_account = later and all(each.damaged_from is None for each in later)
        bodies = (held[index].decoded().body for index in gone)
        if is_whole_account and not all(isinstance(b, _DISCARDED_WHEN_FULL) for b in bodies):
            raise SlurmpackError(
                f"nothing was written: {stale.path} is stale: slurmctld has delivered its first "
                f"{counted(len(gone), 'message')}, which {later[0].path} no longer holds. "
                f"Remove them first, with `spool filter --drop --position 1-{len(gone)}`"
            )
        if gone:
            yield stale
