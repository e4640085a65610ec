"""What recordings don't show of slurmdbd's protocol: gaps, NULL records, depth and secrets."""

import dataclasses
import struct

import pytest

import slurmpack
from slurmpack import messages as m
from slurmpack.messages import catalog, numbers
from slurmpack.wire import NO_VAL, V, nodes
from slurmpack.wire.declare import layout
from slurmpack.wire.releases import between
from tests.recordings import NEWEST

# Slurm numbers these, but has no code that packs them as messages.
NEVER_SENT = {
    "DBD_ADD_CLUS_RES", "DBD_MODIFY_CLUS_RES", "DBD_REMOVE_CLUS_RES", "DBD_MODIFY_WCKEYS",
    "DBD_GOT_JOB_ENV", "DBD_GOT_JOB_SCRIPT", "DBD_GET_ASSOC_NG_USAGE",
}  # fmt: skip
NULL_LIST = struct.pack(">I", NO_VAL)


@pytest.mark.parametrize("release", between(V.v22_05, None))
def test_every_type_that_slurm_sends_has_a_schema(release):
    names = numbers.numbers_by_name("dbd_types", release)
    assert {name for name in names if not catalog.optional_codec(name, release)} <= NEVER_SENT


def test_older_releases_have_no_schema_for_administration():
    with pytest.raises(slurmpack.SlurmpackError, match=f"only in 22.05 to {NEWEST}"):
        slurmpack.decode("DBD_GOT_QOS", NULL_LIST + bytes(4), "21.08")


def test_a_null_condition_is_filler_and_later_a_flag():
    filler = 4 * NULL_LIST + bytes(4)
    old = slurmpack.decode("DBD_GET_QOS", filler, "24.05")
    new = slurmpack.decode("DBD_GET_QOS", b"\0", "24.11")

    assert (old.cond.name_list, old.cond.with_deleted, new.cond) == (None, 0, None)
    assert (slurmpack.encode(old, "24.05"), slurmpack.encode(new, "24.11")) == (filler, b"\0")
    with pytest.raises(slurmpack.SlurmpackError, match="field cond"):
        slurmpack.encode(new, "24.05")


def list_depth(node):
    return isinstance(node, nodes.Counted) + max(map(list_depth, nodes.children(node)), default=0)


def test_lists_nest_no_deeper_than_the_docs_say():
    types = [found for found in catalog.all_types() if found.channel == "dbd"]
    types.append(catalog.find("ACCOUNTING_UPDATE_MSG"))
    assert max(list_depth(layout(t.cls, r)) for t in types for r in t.releases) == 4


def test_a_huge_count_in_a_nested_list_is_refused_by_name():
    body = struct.pack(">IHI", 1, 1, 0x7FFFFFFF) + bytes(100)
    with pytest.raises(slurmpack.DecodeError, match=r"my_list\.0\.assoc_list: a count of"):
        slurmpack.decode("DBD_GOT_USERS", body, "22.05")


def test_an_unknown_kind_of_update_is_refused_by_name():
    with pytest.raises(slurmpack.DecodeError, match=r"update_list\.0\.objects.*type is 99"):
        slurmpack.decode("ACCOUNTING_UPDATE_MSG", struct.pack(">IHI", 1, 99, 0), "26.05")


def test_an_update_about_a_cluster_has_no_list():
    message = slurmpack.decode("ACCOUNTING_UPDATE_MSG", struct.pack(">IHH", 2, 15, 16), "22.05")
    assert [dataclasses.astuple(each) for each in message.update_list] == [(15, None), (16, None)]


@pytest.mark.parametrize("view", [(), ("-v",), ("--explain",), ("--format", "jsonl")])
@pytest.mark.parametrize(
    ("type_", "release"), [("DBD_GOT_CONFIG", "22.05"), ("DBD_GOT_CONFIG_KEYPAIRS", "26.05")]
)
def test_passwords_in_a_configuration_are_hidden(cli, tmp_path, type_, release, view):
    settings = {
        "StoragePass": "hunter2",
        "AuthInfo": "hunter2",
        "StorageParameters": "SSL_CA=/ca.pem,Password=hunter2",
        "TrackWCKey": "visible",
    }
    pairs = [m.ConfigKeyPair(name=name, value=value) for name, value in settings.items()]
    reply = catalog.find(type_).cls(my_list=pairs, return_code=0)
    dump = tmp_path / "reply.hex"
    dump.write_text(slurmpack.encode(reply, release).hex())
    command = ("decode", dump, "--type", type_, "--release", release, *view)

    hidden = cli(*command)

    assert (hidden.status, type_ in hidden.out) == (0, True)
    assert "hunter2" not in hidden.out + repr(reply)
    assert b"hunter2".hex() not in "".join(hidden.out.split())
    # --explain also serves damaged messages, so it hides all that may be secret.
    assert ("visible" in hidden.out) == (view not in ((), ("--explain",)))
    if view:
        assert cli(*command, "--show-secrets").out.count("hunter2") >= 3
