"""What differs between releases is stated in `wire/` and `messages/`, and asked for elsewhere."""

import re
from pathlib import Path

import pytest

import slurmpack
from slurmpack.messages import DbdJobStart, DbdStepComplete, behaviour
from slurmpack.wire import INFINITE, INFINITE64, V
from slurmpack.wire.declare import largest_value, sent_in
from slurmpack.wire.releases import RELEASES

PACKAGE = Path(slurmpack.__file__).parent
OTHER_CODE = {
    path: path.read_text()
    for path in PACKAGE.rglob("*.py")
    if path.relative_to(PACKAGE).parts[0] not in ("wire", "messages")
}


def test_no_other_code_tests_for_a_particular_release():
    particular = re.compile(r'\.v\d\d_\d\d\b|release [<>=!]=? "\d')
    assert [path for path, text in OTHER_CODE.items() if particular.search(text)] == []


def test_every_named_behaviour_is_used():
    used = set(re.findall(r"[A-Z][A-Z0-9_]+", "".join(OTHER_CODE.values())))
    assert {name for name in vars(behaviour) if name.isupper() and name != "V"} <= used


def test_a_declaration_tells_which_releases_send_a_field():
    assert sent_in(DbdJobStart, "env") == {V.v21_08}
    assert sent_in(DbdStepComplete, "step_id") == set(RELEASES)  # Once as loose members.
    with pytest.raises(TypeError, match=r"DbdJobStart\.envy is not a field"):
        sent_in(DbdJobStart, "envy")


def test_a_declaration_tells_how_wide_a_field_is():
    assert largest_value(DbdJobStart, "db_index", V.v16_05) == INFINITE
    assert largest_value(DbdJobStart, "db_index", V.v17_02) == INFINITE64
    with pytest.raises(TypeError, match=r"DbdJobStart\.name is no integer"):
        largest_value(DbdJobStart, "name", V.v17_02)
