"""What Slurm 22.05 changes in a value that it unpacks and packs again, and why."""

import copy
import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from hypothesis import Phase, settings

from slurmpack import messages as m
from slurmpack.wire import NO_VAL, V
from slurmpack.wire.codec import Codec

RELEASE = V.v22_05
VERSION = RELEASE.protocol_version
NO_STATS = Codec(m.StepStats, RELEASE, "stats").decode(bytes(80))
# Shrinking a hundred fields takes minutes, and a failure names its field anyway.
without_shrinking = settings(phases=[Phase.generate])


class Change(NamedTuple):
    cls: type
    fields: str
    becomes: Callable
    reason: str


def empty_becomes_null(cls, fields):
    return Change(cls, fields, lambda items: items or None, "it makes no list for no items")


def rescaled(cls, fields):
    # A plain float has forgotten its wire bits, and is multiplied again.
    return Change(cls, fields, float, "it divides by a million and multiplies back, which rounds")


def clamped(cls, fields):
    return Change(cls, fields, lambda value: min(value, NO_VAL), "it clamps what it narrows")


CHANGES_BY_SLURM = [
    rescaled(m.QosRec, "usage_factor usage_thres limit_factor"),
    rescaled(m.ReservationRec, "unused_wall"),
    rescaled(m.StepStats, "act_cpufreq"),
    Change(m.ClusterFed, "sync_recvd sync_sent", bool, "the members are C bools"),
    Change(m.ClusterRec, "fed_recv fed_send", lambda _: False, "no connection is really open"),
    Change(m.ClusterRec, "rpc_version", lambda v: min(v, VERSION), "it speaks nothing newer"),
    Change(m.DbdJobStart, "node_inx", lambda _: None, "packing derives it from the node table"),
    Change(m.DbdStepStart, "node_inx", lambda _: None, "packing derives it from the node table"),
    Change(
        m.JobCond,
        "step_list",
        lambda steps: [step for step in steps or () if step.step_id.job_id] or None,
        "it drops job 0, which would select every job, and then an empty list",
    ),
    Change(
        m.DbdSendMultMsg,
        "my_list",
        lambda items: items and [b"" for _ in items],
        "it packs a buffer up to its cursor, which unpacking leaves at the start",
    ),
    empty_becomes_null(m.AssocCond, "format_list"),
    empty_becomes_null(
        m.ClusterCond,
        "cluster_list federation_list format_list plugin_id_select_list rpc_version_list",
    ),
    empty_becomes_null(m.EventCond, "format_list"),
    empty_becomes_null(m.FederationCond, "cluster_list federation_list format_list"),
    empty_becomes_null(m.JobCond, "constraint_list format_list"),
    empty_becomes_null(m.QosCond, "format_list"),
    empty_becomes_null(
        m.ResCond,
        "cluster_list description_list format_list id_list manager_list name_list allowed_list "
        "server_list type_list",
    ),
    empty_becomes_null(m.TxnCond, "format_list"),
    empty_becomes_null(m.WckeyCond, "format_list"),
]
CHANGES_IN_OLDER_PROTOCOLS = [
    Change(m.DbdJobStart, "env script", lambda _: None, "22.05 sends them in DBD_JOB_HEAVY"),
    Change(m.JobRec, "stats", lambda _: NO_STATS, "22.05 keeps no statistics for a job"),
    Change(m.JobRec, "track_steps", lambda _: 1, "22.05 no longer has the member"),
]
CHANGES = {
    RELEASE: CHANGES_BY_SLURM,
    V.v21_08: CHANGES_BY_SLURM + CHANGES_IN_OLDER_PROTOCOLS,
    V.v20_11: [
        *CHANGES_BY_SLURM,
        *CHANGES_IN_OLDER_PROTOCOLS,
        clamped(m.JobacctInfo, "user_cpu_sec sys_cpu_sec"),
        clamped(m.JobRec, "user_cpu_sec sys_cpu_sec tot_cpu_sec"),
        clamped(m.JobRec, "user_cpu_usec sys_cpu_usec tot_cpu_usec"),
        clamped(m.StepRec, "user_cpu_sec sys_cpu_sec tot_cpu_sec"),
    ],
}


def records_in(value):
    if isinstance(value, list):
        for item in value:
            yield from records_in(item)
    elif dataclasses.is_dataclass(value):
        yield value
        for field in dataclasses.fields(value):
            yield from records_in(getattr(value, field.name))


def as_slurm_changes(value, release=RELEASE, others=()):
    value = copy.deepcopy(value)
    for record in records_in(value):
        for change in (*CHANGES[release], *others):
            for name in change.fields.split() if isinstance(record, change.cls) else ():
                setattr(record, name, change.becomes(getattr(record, name)))
    return value
