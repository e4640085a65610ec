"""Checked by mypy and never run: the types that a tool's author gets."""

from typing import Any

from typing_extensions import assert_type

import slurmpack
from slurmpack.messages import DbdStepComplete

for step in slurmpack.read("path", types=[DbdStepComplete]):
    assert_type(step.body, DbdStepComplete)

for record in slurmpack.read("path"):
    assert_type(record.body, Any)
    assert_type(record.uid, int | None)
    assert_type(record.reply_seconds, float | None)
    assert_type(record.request_type, str | None)

slurmpack.write("path", slurmpack.read("path", types=["DBD_STEP_*", DbdStepComplete]))
