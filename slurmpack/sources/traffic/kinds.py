"""What a type number means for the record of its message."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from slurmpack.messages import behaviour
from slurmpack.messages.catalog import Channel, find, optional_codec
from slurmpack.messages.numbers import type_name
from slurmpack.messages.rpc.codes import error_name, news_in, signed_code
from slurmpack.protocol.dbd import PERSIST_RC
from slurmpack.protocol.payloads import table_of
from slurmpack.protocol.replies import is_reply
from slurmpack.sources.filters.users import OWNER_AND_JOB_FIELDS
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
_OUTLINE = frozenset((
    *OWNER_AND_JOB_FIELDS, "version", "auth_cred", "cred_version", "cred.arg.step_id",
    "cred.signature", "data.step_id", "my_list.msg.data.step_id", "job_resp_list.step_id",
))  # fmt: skip
"""What this package reads of a body, besides its job ids and its return code."""


class MessageKind:
    """What one type number means in one release."""

    def __init__(self, number: int, release: Release) -> None:
        table = table_of(number)
        self.number, self.release = number, release
        self.name = name = type_name(table, number, release)
        self.channel: Channel = "dbd" if table == "dbd_types" else "rpc"
        self.codec = codec = optional_codec(name, release)
        self.is_reply = is_reply(name)
        self.may_lack_body = self.channel == "rpc" and not name.startswith(_ALWAYS_WITH_BODY)
        """Whether a body that doesn't fit still gets a record. If not, its error has the bytes."""
        fields = codec.layout.shapes[-1].sent if codec else {}
        means = {field.name: field.means for field in codec.layout.fields} if codec else {}
        has_code = "my_list" not in fields or release >= behaviour.LISTS_HAVE_RETURN_CODE
        self.code_field = next((f for f in means if has_code and means[f] is M.return_code), None)
        self.has_step_id = "step_id" in fields
        self.job_fields = tuple(field for field in fields if means.get(field) is M.job_id)
        self.outline = self._outline()
        """The codec for `Options.wants_outlines`."""

    def _outline(self) -> Codec[Any] | None:
        if not (self.codec and (found := find(self.name))):
            return None
        codes = [self.code_field] if self.code_field else []
        return self.codec.outline(_OUTLINE.union(self.job_fields, codes, found.event_time))


kind_of = lru_cache(maxsize=1 << 14)(MessageKind)


def add_code(extra: dict[str, Any], code: int, kind: MessageKind) -> None:
    if code and kind.number == PERSIST_RC and news_in(code, kind.release):
        return
    extra["return_code"] = signed_code(code)
    if code:
        extra["error"] = error_name(code, kind.release)
