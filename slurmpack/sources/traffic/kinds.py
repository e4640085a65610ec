"""What a type number means for the record of its message."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, NamedTuple

from slurmpack.messages import behaviour
from slurmpack.messages.catalog import Channel, optional_codec
from slurmpack.messages.numbers import type_name
from slurmpack.messages.rpc.codes import error_name, news_in, signed_code
from slurmpack.protocol.dbd import PERSIST_RC
from slurmpack.protocol.payloads import table_of
from slurmpack.protocol.replies import is_reply
from slurmpack.wire.codec import Codec
from slurmpack.wire.meanings import M
from slurmpack.wire.releases import Release

# Programs may count on a body in every record of these RPCs, as of every dbd type.
_ALWAYS_WITH_BODY = (
    "ACCOUNTING_UPDATE_MSG", "MESSAGE_EPILOG_COMPLETE", "MESSAGE_TASK_EXIT", "REQUEST_COMPLETE_",
    "REQUEST_JOB_STEP_PIDS", "REQUEST_JOB_STEP_STAT", "REQUEST_STATS_INFO", "REQUEST_STEP_COMPLETE",
    "RESPONSE_FORWARD_FAILED", "RESPONSE_JOB_READY", "RESPONSE_JOB_STEP_PIDS",
    "RESPONSE_JOB_STEP_STAT", "RESPONSE_PING_SLURMD", "RESPONSE_PROLOG_EXECUTING",
    "RESPONSE_SLURM_RC", "RESPONSE_STATS_INFO", "SRUN_JOB_COMPLETE",
)  # fmt: skip
_LISTING = re.compile(r"RESPONSE_(JOB|JOB_STEP|NODE|PARTITION|RESERVATION|SHARE|BUILD)_INFO")


class MessageKind(NamedTuple):
    """What one type number means in one release."""

    number: int
    name: str
    channel: Channel
    release: Release
    codec: Codec[Any] | None
    is_reply: bool
    code_field: str | None
    has_step_id: bool
    job_fields: tuple[str, ...]
    is_listing: bool
    """Whether it answers a query, and has nothing that pairing needs."""

    @property
    def may_lack_body(self) -> bool:
        """Whether a body that doesn't fit still gets a record. If not, its error has the bytes."""
        return self.channel == "rpc" and not self.name.startswith(_ALWAYS_WITH_BODY)


@lru_cache(maxsize=1 << 14)
def kind_of(number: int, release: Release) -> MessageKind:
    table = table_of(number)
    name = type_name(table, number, release)
    codec = optional_codec(name, release)
    fields = codec.layout.shapes[-1].sent if codec else {}
    means = {field.name: field.means for field in codec.layout.fields} if codec else {}
    has_code = "my_list" not in fields or release >= behaviour.LISTS_HAVE_RETURN_CODE
    return MessageKind(
        number,
        name,
        "dbd" if table == "dbd_types" else "rpc",
        release,
        codec,
        is_reply(name),
        next((field for field in means if has_code and means[field] is M.return_code), None),
        "step_id" in fields,
        tuple(field for field in fields if means.get(field) is M.job_id),
        bool(_LISTING.fullmatch(name)) and M.return_code not in means.values(),
    )


def add_code(extra: dict[str, Any], code: int, kind: MessageKind) -> None:
    if code and kind.number == PERSIST_RC and news_in(code, kind.release):
        return
    extra["return_code"] = signed_code(code)
    if code:
        extra["error"] = error_name(code, kind.release)
