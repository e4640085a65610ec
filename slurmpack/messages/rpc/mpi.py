"""What the tasks of an MPI step tell each other through Slurm."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.wire import (
    U16,
    U32,
    Array,
    M,
    Mem,
    Str,
    V,
    gated,
    record,
    wire,
)


@message("REQUEST_FORWARD_DATA", since=V.v22_05)
class RequestForwardData:
    """Has a slurmd pass PMI2 or PMIx data to the socket `address`. _pack_forward_data_msg."""

    address: str | None = wire(Str, means=M.path)
    len: int = wire(U32)
    data: bytes = wire(Mem, secret=True)


@record
class KvsHost:
    """Where a task waits for the keys. _pack_kvs_host_rec."""

    task_id: int = wire(U32)
    port: int = wire(U16)
    hostname: str | None = wire(Str, means=M.hosts)
    tls_cert: str | None = gated(Str, since=V.v25_11, means=M.opaque)


@record
class KvsPair:
    """A key and its value."""

    key: str | None = wire(Str, means=M.free_text)
    value: str | None = wire(Str, secret=True)


@record
class KvsComm:
    """A named set of keys. _pack_kvs_rec."""

    kvs_name: str | None = wire(Str, means=M.free_text)
    pairs: list[KvsPair] = wire(Array(KvsPair))


@record
class _KvsCommSet:
    kvs_host_ptr: list[KvsHost] = wire(Array(KvsHost, count=U16))
    kvs_comm_ptr: list[KvsComm] = wire(Array(KvsComm, count=U16))


@message("PMI_KVS_PUT_REQ", since=V.v22_05)
class PmiKvsPutReq(_KvsCommSet):
    """A task of a PMI-1 step gives srun its keys. _pack_kvs_data."""


@message("PMI_KVS_GET_REQ", since=V.v22_05)
class PmiKvsGetReq:
    """A task of a PMI-1 step waits for the keys of all. _pack_kvs_get."""

    task_id: int = wire(U32)
    size: int = wire(U32)
    port: int = wire(U16)
    hostname: str | None = wire(Str, means=M.hosts)
    tls_cert: str | None = gated(Str, since=V.v25_11, means=M.opaque)


@message("PMI_KVS_GET_RESP", since=V.v22_05)
class PmiKvsGetResp(_KvsCommSet):
    """The keys of all tasks, and the tasks to pass them on to. _pack_kvs_data."""
