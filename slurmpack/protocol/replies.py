"""Which types are replies, and which requests get none."""

from __future__ import annotations

from functools import lru_cache

_REPLY_PREFIXES = ("RESPONSE_", "DBD_GOT_")
_REPLY_SUFFIXES = ("_RC", "_RESP")
# Despite their names, these can open a connection to srun, salloc or a task, which answers them.
_ALSO_SENT_UNASKED = ("RESPONSE_LAUNCH_TASKS", "RESPONSE_RESOURCE_ALLOCATION", "PMI_KVS_GET_RESP")
# In some release, or between some two programs, types that start like this get no reply.
_ONE_WAY = (
    "DBD_FINI", "MESSAGE_", "SRUN_", "RESPONSE_", "REQUEST_PERSIST_INIT_TLS", "REQUEST_SHUTDOWN",
    "REQUEST_RECONFIGURE", "REQUEST_REBOOT_NODES", "REQUEST_JOB_NOTIFY",
)  # fmt: skip


@lru_cache(maxsize=1 << 10)
def is_reply(type_name: str) -> bool:
    """Whether the name alone proves it. Anything that the accepting side sends is a reply too."""
    is_named_so = type_name.startswith(_REPLY_PREFIXES) or type_name.endswith(_REPLY_SUFFIXES)
    return is_named_so and type_name not in _ALSO_SENT_UNASKED


def needs_reply(type_name: str) -> bool:
    return not type_name.startswith(_ONE_WAY)
