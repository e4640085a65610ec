"""Step ids."""

from __future__ import annotations

from slurmpack.wire.conversions import OldStepNumber
from slurmpack.wire.declare import WireType, gated, record, sent_in, varying, wire
from slurmpack.wire.meanings import M
from slurmpack.wire.primitives import U32, U64, converted
from slurmpack.wire.releases import Release, V
from slurmpack.wire.sentinels import (
    BATCH_STEP,
    EXTERN_STEP,
    INFINITE,
    INTERACTIVE_STEP,
    NO_VAL,
    PENDING_STEP,
    known32,
)

STEP_NAMES = {
    BATCH_STEP: "batch",
    EXTERN_STEP: "extern",
    INTERACTIVE_STEP: "interactive",
    PENDING_STEP: "TBD",
}

OLD_STEP_NUMBERS = {NO_VAL: BATCH_STEP, INFINITE: EXTERN_STEP}
"""From the number of a special step before `STEPS_RENUMBERED` to today's."""
STEPS_RENUMBERED = V.v20_11

StepNumber: WireType[int] = varying(
    U32,
    before={
        V.v15_08: converted(U32, OldStepNumber({NO_VAL: BATCH_STEP})),
        STEPS_RENUMBERED: converted(U32, OldStepNumber(OLD_STEP_NUMBERS)),
    },
)


def step_number_from_sql(id_step: int, release: Release) -> int:
    """Convert the signed `id_step` of slurmdbd's step table to the numbering used from 20.11."""
    number = id_step & INFINITE
    return OLD_STEP_NUMBERS.get(number, number) if release < STEPS_RENUMBERED else number


@record
class StepId:
    """Names a job or a step.

    `step_id` is None only in a message that names a job alone. In Slurm: pack_step_id.
    """

    sluid: int | None = gated(U64, since=V.v24_11)
    job_id: int = wire(U32, means=M.job_id)
    step_id: int | None = gated(StepNumber)
    step_het_comp: int | None = gated(U32, since=V.v20_11)

    def __str__(self) -> str:
        """As Slurm's commands spell it: `12.batch`, `12.0+1`."""
        if self.step_id is None or self.step_id == NO_VAL:
            return str(self.job_id)
        component = known32(self.step_het_comp)
        suffix = "" if component is None else f"+{component}"
        return f"{self.job_id}.{STEP_NAMES.get(self.step_id, self.step_id)}{suffix}"


def no_component(release: Release) -> int | None:
    """The `step_het_comp` of a step that is no part of a heterogeneous one."""
    return NO_VAL if release in sent_in(StepId, "step_het_comp") else None
