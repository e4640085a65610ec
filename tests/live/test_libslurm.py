"""Generated values go through Slurm 22.05's unpack and pack functions, and come back the same."""

import copy
import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import slurmpack
from slurmpack import messages as m
from slurmpack.messages import catalog, numbers
from slurmpack.testing.strategies import values_of
from slurmpack.wire import NO_VAL, V
from slurmpack.wire.codec import Codec
from slurmpack.wire.declare import layout
from tests.live.libslurm import Slurm

pytestmark = pytest.mark.live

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


def as_slurm_changes(value, release=RELEASE):
    value = copy.deepcopy(value)
    for record in records_in(value):
        for change in CHANGES[release]:
            for name in change.fields.split() if isinstance(record, change.cls) else ():
                setattr(record, name, change.becomes(getattr(record, name)))
    return value


def as_c_can_hold(value):
    """Slurm's lists have no NULL items, its TRES arrays one length, and its version a range."""
    if isinstance(value, m.RequestPersistInit):
        value.version = VERSION
    for record in records_in(value):
        lists = {
            field.name: [item for item in items if item is not None]
            for field in dataclasses.fields(record)
            if isinstance(items := getattr(record, field.name), list)
        }
        for name, items in lists.items():
            if isinstance(record, m.JobacctInfo) and name.startswith("tres_usage"):
                items = [*items, 1, 2, 3][: len(record.tres_ids)]
            setattr(record, name, items)
    return value


def values(cls, release=RELEASE):
    return values_of(layout(cls, release)).map(as_c_can_hold)


@pytest.fixture(scope="module")
def slurm():
    library = Slurm()
    yield library
    library.close()


def dbd_types():
    for release in CHANGES:
        for found in catalog.all_types():
            if found.channel == "dbd" and release in found.releases:
                yield pytest.param(found, release, id=f"{release}-{found.name}")


@pytest.mark.parametrize(("found", "release"), list(dbd_types()))
@without_shrinking
@given(data=st.data())
def test_slurm_repacks_each_dbd_type(slurm, found, release, data):
    codec = catalog.codec_for(found.cls, release)
    sent = data.draw(values(found.cls, release))
    expected = codec.encode(as_slurm_changes(sent, release))
    prefix = numbers.numbers_by_name("dbd_types", release)[found.name].to_bytes(2, "big")

    returned = slurm.repack_message(release.protocol_version, prefix + codec.encode(sent))

    assert returned, "Slurm refused it"
    assert codec.decode(returned[2:]) == codec.decode(expected)  # For a readable failure.
    assert returned == prefix + expected


@without_shrinking
@given(values(m.AccountingUpdateMsg))
def test_slurm_repacks_accounting_updates(slurm, message):
    codec = Codec(m.UpdateObject, RELEASE, "update")
    for sent in message.update_list:
        returned = slurm.repack_record(VERSION, "update_object", codec.encode(sent))
        assert returned == codec.encode(as_slurm_changes(sent))


def class_packed_by(name):
    return getattr(m, name.title().replace("_", ""))


@pytest.mark.parametrize(
    "name",
    [
        "account_cond", "account_rec", "accounting_rec", "archive_cond", "assoc_cond", "assoc_rec",
        "clus_res_rec", "cluster_cond", "cluster_rec", "coord_rec", "federation_cond", "job_cond",
        "event_rec", "qos_cond", "res_cond", "res_rec", "reservation_cond", "reservation_rec",
        "tres_cond", "tres_rec", "txn_rec", "user_cond", "user_rec", "wckey_cond",
    ],
)  # fmt: skip
def test_filler_for_a_null_record_round_trips(slurm, name):
    filler = slurm.pack_null(VERSION, name)
    codec = Codec(class_packed_by(name), RELEASE, name)
    assert codec.encode(codec.decode(filler)) == filler


@pytest.mark.parametrize("name", ["cluster_accounting_rec", "qos_rec", "txn_cond", "wckey_rec"])
def test_filler_of_the_wrong_size_is_refused_as_slurm_cannot_read_it_either(slurm, name):
    filler = slurm.pack_null(VERSION, name)
    assert len(slurm.repack_record(VERSION, name, filler) or b"") != len(filler)
    with pytest.raises(slurmpack.DecodeError):
        Codec(class_packed_by(name), RELEASE, name).decode(filler)
