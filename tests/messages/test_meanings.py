"""What declarations say about themselves: meanings, docstrings and reprs."""

import re

import pytest

import slurmpack
from slurmpack.messages import DbdGotJobs, DbdIdRc, DbdJobSuspend
from slurmpack.messages.catalog import all_types
from slurmpack.output.field_reference import records_in
from slurmpack.output.text import every_field, one_line
from slurmpack.testing import build
from slurmpack.wire import nodes
from slurmpack.wire.declare import layout
from slurmpack.wire.short_repr import SCREEN
from tests.recordings import CASES

PERSONAL_NUMBERS = re.compile(r"(^|_)(uids?|gids?)$|^(user|group)_id$|^id_(user|group)$")


def holds_text(node):
    """Not counting the records inside it, whose fields speak for themselves."""
    if isinstance(node, nodes.Converted):
        return node.conversion.value_type in (str, bytes)
    if isinstance(node, nodes.Struct):
        return False
    return isinstance(node, nodes.Text | nodes.Blob) or any(map(holds_text, nodes.children(node)))


def test_every_text_and_every_id_of_a_person_says_what_it_means():
    silent = {
        f"{cls.__name__}.{field.name}"
        for cls, releases in records_in(all_types()).items()
        for release in releases
        for field in layout(cls, release).fields
        if holds_text(field.node) or PERSONAL_NUMBERS.search(field.name)
        if not field.means and field.secret is not True
    }
    assert not sorted(silent)


def test_a_docstring_says_what_a_message_is_for_before_it_names_a_function():
    unclear = [
        found.name
        for found in all_types()
        if re.match(rf"\w*_[a-z]\w*|{found.cls.__name__}\(", found.cls.__doc__)
    ]
    assert not unclear


@pytest.mark.parametrize("code", [2**32 - 1, 2017])
def test_text_names_a_return_code(code):
    name = "SLURM_ERROR" if code > 1 << 31 else "ESLURM_INVALID_JOB_ID"
    *_, reply = slurmpack.read(CASES / "refused-start.pcap", release="22.05")
    assert isinstance(reply.body, DbdIdRc)
    reply.body.return_code = code
    assert one_line(reply).endswith(f" rc={name}")
    assert f"  return_code = {code} ({name})" in every_field(reply, show_secrets=False)


def test_a_repr_is_whole_if_that_fits_a_screen():
    suspension = build(DbdJobSuspend, "22.05")
    assert eval(repr(suspension)) == suspension


def test_a_long_repr_is_shortened():
    answer = build(DbdGotJobs, "26.05")
    answer.my_list = [build("DBD_MODIFY_JOB", "26.05", jobname="x" * 5000).rec] * 1000
    assert len(repr(answer)) <= SCREEN
    assert repr(answer).startswith("DbdGotJobs(my_list=[JobRec(")
    assert "998 more]" in repr(answer)


def test_no_message_has_a_repr_longer_than_a_screen():
    longest = max(len(repr(build(found.cls, found.releases[-1]))) for found in all_types())
    assert SCREEN / 2 < longest <= SCREEN
