"""Generated values go through Slurm 22.05's unpack and pack functions, and come back the same."""

import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st

import slurmpack
from slurmpack import messages as m
from slurmpack.messages import catalog, numbers
from slurmpack.testing.strategies import values_of
from slurmpack.wire.codec import Codec
from slurmpack.wire.declare import layout
from tests.live.slurm_changes import (
    CHANGES,
    RELEASE,
    VERSION,
    as_slurm_changes,
    records_in,
    without_shrinking,
)

pytestmark = pytest.mark.live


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
