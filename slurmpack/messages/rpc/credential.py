"""The job credential: slurmctld's signed word to a node about what a job or a step may use."""

from __future__ import annotations

from typing import TypeVar

from slurmpack.messages.rpc.gres_state import JOB_GRES, STEP_GRES, GresJobState, GresStepState
from slurmpack.messages.rpc.identity import Identity
from slurmpack.messages.rpc.plugin_data import SwitchStepinfo
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Address,
    Array,
    Bitmap,
    HexBitmap,
    M,
    Mem,
    SizedOrNone,
    StepId,
    Str,
    Switch,
    Time,
    V,
    When,
    gated,
    record,
    wire,
)
from slurmpack.wire.kinds import WireType, node_of, varying
from slurmpack.wire.primitives import UnlessNext
from slurmpack.wire.releases import Release, accepted_by

T = TypeVar("T")
TOKEN_START = b"eyJhbGci"
"""`{"alg"` in base64, with which every JSON Web Token of Slurm's begins."""


def _hides_switch_data(arg: JobCredentialArg) -> bool:
    """From 23.02 to 24.05, a switch plugin's data can follow the name, behind a NUL."""
    return "\0" in (arg.job_partition or "")


@record
class JobCredentialArg:
    """What a credential grants. cred_create, and _pack_cred up to 23.02.

    Each `*_rep_count` or `*_reps` says how many nodes in a row share each value. Memory is in MiB.
    """

    step_id: StepId = wire(StepId)
    id: Identity = wire(Identity)
    job_gres_list: list[GresJobState] = wire(JOB_GRES)
    step_gres_list: list[GresStepState] = wire(STEP_GRES)
    job_core_spec: int = wire(U16)
    job_account: str | None = wire(Str, means=M.account)
    job_node_addrs: list[Address] | None = gated(Array(Address), since=V.v23_11)
    job_alias_list: str | None = wire(Str, means=M.address)
    job_comment: str | None = wire(Str, means=M.free_text)
    job_constraints: str | None = wire(Str, means=M.free_text)
    job_end_time: int | None = gated(Time, since=V.v23_02)
    job_extra: str | None = gated(Str, since=V.v23_02, means=M.free_text)
    job_exclusive: int | None = gated(U16, since=V.v26_05)
    job_oversubscribe: int | None = gated(U16, since=V.v23_02)
    job_partition: str | None = wire(Str, means=M.partition, secret=_hides_switch_data)
    job_qos: str | None = gated(Str, since=V.v26_05, means=M.qos)
    job_reservation: str | None = wire(Str, means=M.name)
    job_restart_cnt: int = wire(U16)
    job_start_time: int | None = gated(Time, since=V.v23_02)
    job_std_err: str | None = wire(Str, means=M.path)
    job_std_in: str | None = wire(Str, means=M.path)
    job_std_out: str | None = wire(Str, means=M.path)
    step_hostlist: str | None = wire(Str, means=M.hosts)
    job_x11: int = wire(U16)
    ctime: int = wire(Time)
    tot_core_cnt: int = wire(U32)
    job_core_bitmap: Bitmap | None = wire(HexBitmap)
    step_core_bitmap: Bitmap | None = wire(HexBitmap)
    core_array_size: int = wire(U16)
    cores_per_socket: list[int] | None = wire(When("core_array_size", Array(U16)))
    sockets_per_node: list[int] | None = wire(When("core_array_size", Array(U16)))
    sock_core_rep_count: list[int] | None = wire(When("core_array_size", Array(U32)))
    cpu_array_count: int = wire(U32)
    cpu_array: list[int] | None = wire(When("cpu_array_count", Array(U16)))
    cpu_array_reps: list[int] | None = wire(When("cpu_array_count", Array(U32)))
    job_nhosts: int = wire(U32)
    job_ntasks: int = wire(U32)
    job_hostlist: str | None = wire(Str, means=M.hosts)
    job_licenses: str | None = gated(Str, since=V.v23_02, means=M.free_text)
    job_mem_alloc_size: int = wire(U32)
    job_mem_alloc: list[int] | None = wire(When("job_mem_alloc_size", Array(U64)))
    job_mem_alloc_rep_count: list[int] | None = wire(When("job_mem_alloc_size", Array(U32)))
    step_mem_alloc_size: int = wire(U32)
    step_mem_alloc: list[int] | None = wire(When("step_mem_alloc_size", Array(U64)))
    step_mem_alloc_rep_count: list[int] | None = wire(When("step_mem_alloc_size", Array(U32)))
    job_selinux_context: str | None = wire(Str, means=M.free_text)
    switch_step: SwitchStepinfo | None = gated(SizedOrNone(SwitchStepinfo), since=V.v24_11)


def unless_token(cls: type[T]) -> WireType[T | None]:
    """The signed part of a credential. cred/slurm sends none, as its signature holds it."""
    return varying(UnlessNext(TOKEN_START, cls, at=4), before={V.v23_11: cls})


@record
class JobCredential:
    """A grant and its signature. slurm_cred_pack.

    With `CredType=cred/slurm`, `arg` is None and `signature` is a token that holds it.
    """

    arg: JobCredentialArg | None = wire(unless_token(JobCredentialArg))
    signature: bytes = wire(Mem, secret=True)


def _as_packed_by(release: Release) -> WireType[JobCredential]:
    return WireType(lambda _: node_of(JobCredential, release), JobCredential)


def _by_cred_version(release: Release) -> WireType[JobCredential]:
    makers = (maker for maker in accepted_by(release) if maker >= V.v22_05)
    cases = {maker.protocol_version: _as_packed_by(maker) for maker in makers}
    return Switch("cred_version", cases, default=None)


VERSIONED_CREDENTIAL: WireType[JobCredential] = WireType(
    lambda release: node_of(_by_cred_version(release), release), JobCredential, reads="cred_version"
)
"""A signed credential can't be repacked, so a launch may carry one of an older release."""
