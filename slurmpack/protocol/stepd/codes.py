"""The integer that starts each request, and the reply that it gets."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from slurmpack.messages import behaviour
from slurmpack.messages.catalog import find
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.messages.stepd_names import NAMED_ONLY
from slurmpack.messages.stepd_names import OTHER_REPLY as OTHER_REPLY
from slurmpack.wire.releases import Release, between

_RC, _BARE_RC = "RESPONSE_STEP_RC", "RESPONSE_STEP_BARE_RC"


class Request(NamedTuple):
    code: int
    name: str
    reply: str = OTHER_REPLY
    has_schema: bool = True


CONNECT = Request(0, "REQUEST_CONNECT", "RESPONSE_CONNECT")
COMPLETION = Request(18, "REQUEST_STEP_COMPLETION", _RC)
_DECLARED = (
    Request(1, "REQUEST_SLUID", "RESPONSE_SLUID"),
    Request(4, "REQUEST_SIGNAL_CONTAINER", _RC),
    Request(5, "REQUEST_STATE", "RESPONSE_STATE"),
    Request(6, "REQUEST_INFO", "RESPONSE_INFO"),
    Request(8, "REQUEST_PID_IN_CONTAINER", "RESPONSE_PID_IN_CONTAINER"),
    Request(9, "REQUEST_DAEMON_PID", "RESPONSE_DAEMON_PID"),
    Request(10, "REQUEST_STEP_SUSPEND", _RC),
    Request(11, "REQUEST_STEP_RESUME", _RC),
    Request(12, "REQUEST_STEP_TERMINATE", _RC),
    Request(14, "REQUEST_STEP_TASK_INFO", "RESPONSE_STEP_TASK_INFO"),
    Request(15, "REQUEST_STEP_LIST_PIDS", "RESPONSE_STEP_LIST_PIDS"),
    Request(16, "REQUEST_STEP_RECONFIGURE", _RC),
    Request(17, "REQUEST_STEP_STAT", "RESPONSE_STEP_STAT"),
    COMPLETION,
    Request(19, "REQUEST_STEP_MEM_LIMITS"),
    Request(20, "REQUEST_STEP_UID", "RESPONSE_STEP_UID"),
    Request(21, "REQUEST_STEP_NODEID", "RESPONSE_STEP_NODEID"),
    Request(22, "REQUEST_ADD_EXTERN_PID", _BARE_RC),
    Request(30, "REQUEST_STEP_UPDATE_MEM_LIMITS", _BARE_RC),
    Request(31, "REQUEST_JOB_USAGE", "RESPONSE_JOB_USAGE"),
)
DECLARED_TYPES = {name for r in _DECLARED for name in (r.name, r.reply)} - {OTHER_REPLY}
# These borrow an RPC's number, but not its layout.
_RPC_NUMBERED = ("REQUEST_JOB_NOTIFY", "REQUEST_CHECKPOINT_TASKS")
_FOR_THE_STEP_MANAGER = (
    "REQUEST_CANCEL_JOB_STEP", "REQUEST_HET_JOB_ALLOC_INFO", "REQUEST_JOB_SBCAST_CRED",
    "REQUEST_JOB_STEP_CREATE", "REQUEST_JOB_STEP_INFO", "REQUEST_STEPMGR_RESIZE_KILL_STEPS",
    "REQUEST_STEPS_DRAINED_SUBSCRIBE", "REQUEST_STEP_LAYOUT", "REQUEST_UPDATE_JOB_STEP",
    "SRUN_JOB_COMPLETE", "SRUN_NODE_FAIL", "SRUN_TIMEOUT",
)  # fmt: skip


@cache
def requests_by_code(release: Release) -> dict[int, Request]:
    """All but the handshake."""
    requests = [r for r in _DECLARED if (found := find(r.name)) and release in found.releases]
    named = {name: code for code, name, *span in NAMED_ONLY if release in between(*span)}
    rpcs = numbers_by_name("rpc_types", release)
    borrowed = _RPC_NUMBERED + _FOR_THE_STEP_MANAGER * (release >= behaviour.STEPD_MANAGES_STEPS)
    named |= {name: rpcs[name] for name in borrowed if name in rpcs}
    requests += [Request(code, name, has_schema=False) for name, code in named.items()]
    return {request.code: request for request in requests}


@cache
def requests_by_name(release: Release) -> dict[str, Request]:
    return {request.name: request for request in requests_by_code(release).values()}
