"""The cells that the database spells, against those that Python spells."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import slurmpack
from slurmpack.jobs import JobDatabase
from slurmpack.messages.tres_texts import MEGA, PLAIN, scaled
from slurmpack.names import Names
from slurmpack.output.units import duration
from slurmpack.reports.sacct import drafts, engine_formats, formats
from slurmpack.reports.sacct.formats import Context, Style
from slurmpack.wire.sentinels import INFINITE64, NO_VAL64
from tests.jobs.helpers import Story, lines
from tests.recordings import busy

SIZES = st.builds(
    lambda n, shift, rest: (n << shift) + rest,
    st.integers(0, 4096),
    st.integers(0, 40),
    st.sampled_from([0, 1, 512]),
)
STYLES = st.builds(Style, units=st.none() | st.integers(1, 5), convert=st.booleans())


@pytest.fixture(scope="module")
def engine():
    engine = JobDatabase().engine
    engine.run(engine_formats.MACROS)
    return engine


def spelled(engine, context, kinds, values, **parameters):
    """Each value, with a cell of each kind."""
    gaps = drafts.Gaps(context)
    query = drafts.Draft(gaps).query("n", [(kind, "n") for kind in kinds], "unnest($values) t(n)")
    for some in engine.stream(query, values=values, **parameters):
        for value, line in some:
            yield value, gaps.filled(line)[:-1].split(drafts.SEPARATOR)


@given(st.lists(SIZES, min_size=1, max_size=40), STYLES)
def test_sizes_and_times(engine, numbers, style):
    kinds = formats.COUNT, formats.DISK, formats.SECONDS
    for n, (count, disk, clock) in spelled(engine, Context(Names(), style), kinds, numbers):
        assert (count, clock) == (scaled(n, PLAIN, style.units, style.convert), duration(n))
        assert n <= 1 << 20 or disk == scaled(n / (1 << 20), MEGA, style.units, style.convert)


ENTRIES = st.builds(
    "{}={}".format,
    st.sampled_from([1, 2, 3, 7, 1001, 1002]),
    SIZES | st.sampled_from([NO_VAL64, INFINITE64, -1, "", "x", "2=5"]),
)


@given(st.lists(st.lists(ENTRIES, max_size=4).map(",".join), min_size=1, max_size=20), STYLES)
def test_usage_is_the_same_whichever_ids_are_usual(engine, texts, style):
    names = Names()
    names.tres[1001] = "gres/gpuutil"
    context = Context(names, style, usual_tres={"n": [1, 1001, 2, 7]})
    labels = {f"tres_{id_}": f"{name}=" for id_, name in names.tres.items()}
    for text, (cell,) in spelled(engine, context, [formats.TRES_USAGE], texts, **labels):
        assert cell == formats.TRES_USAGE.text(text, context)


def test_usage_with_rare_ids_and_hostile_names(tmp_path, cli):
    archive = busy("26.05") / "archive"
    step = next(r.body for r in slurmpack.read(archive) if r.type == "step_table")
    usages = [f"1=61000,2=1536,7={3 << 30},1001=2048,{2000 + n}=1" for n in range(300)]
    rows = (replace(step, id_step=n, tres_usage_in_tot=text) for n, text in enumerate(usages))
    slurmpack.write(tmp_path / "steps", rows, "26.05", cluster="lab")
    (tmp_path / "tres").write_text("ID|Type|Name\n1001|it's|\x1b$é\n")
    assert lines(cli, "TRESUsageInTot", tmp_path / "steps", "--names", tmp_path / "tres") == [
        f"{2000 + n}=1,cpu=00:01:01,it's/\\x1b$é=2K,mem=1.50K,vmem=3G" for n in range(300)
    ]


@pytest.mark.parametrize("character", ["\0", "\n", "\x1e", "\x1f"])
def test_a_control_character_does_not_move_the_cells(character, tmp_path, cli):
    story = Story(tmp_path / "queue")
    story.start(name=f"a{character}b", nodes=f"n{character}1", partition="p")
    shown = "\\n" if character == "\n" else f"\\x{ord(character):02x}"
    assert lines(cli, "JobName,NodeList,Partition", story.path) == [f"a{shown}b|n{shown}1|p"]


@pytest.mark.parametrize("delimiter", ["", "\t", "\n", "\x1e", "\x1f", "→", "\ufffd41", "'$x"])
def test_any_delimiter_is_printed_as_it_is(delimiter, tmp_path, cli):
    story = Story(tmp_path / "queue")
    story.start(name="é", partition="p")
    flags = "-n", "-p", "--delimiter", delimiter, "-o", "JobName,State,Partition"
    assert cli("sacct", story.path, *flags).out == delimiter.join(["é", "RUNNING", "p", "\n"])


def test_node_lists_with_one_hash_stay_apart():
    gaps = drafts.Gaps(Context(Names(), Style()))
    letter = gaps.letter(formats.HOST.text, reads_nodelist=True)
    line = f"\x1e07 {{}}\x1e\x1e{letter}7 1\x1e "
    assert gaps.filled("".join(map(line.format, ["a[1-2]", "b[1-2]", "a[1-2]"]))) == "a2 b2 a2 "


def test_forgetting_what_was_spelled_changes_no_line(cli, monkeypatch):
    words = "sacct", busy("26.05") / "archive", "-P", "-l"
    remembered = cli(*words).out
    monkeypatch.setattr(drafts, "_MOST_REMEMBERED_BYTES", 0)
    monkeypatch.setattr("slurmpack.columnar.engine._FETCHED_AT_ONCE", 3)
    assert cli(*words).out == remembered
    assert "cpu=n" in remembered


def test_long_node_lists_fit_in_the_database_s_memory(tmp_path, cli):
    step = next(r.body for r in slurmpack.read(busy("26.05") / "archive") if r.type == "step_table")
    rows = (
        replace(
            step,
            id_step=n,
            nodelist=f"n[{','.join(map(str, range(n, n + 30_000, 2)))}]",
            tres_usage_in_max_nodeid="2=3",
        )
        for n in range(200)
    )
    slurmpack.write(tmp_path / "steps", rows, "26.05", cluster="lab")
    fields = ",".join(["MaxRSSNode"] * 11)
    shown = ["|".join([f"n{n + 6}"] * 11) for n in range(200)]
    assert cli("sacct", tmp_path / "steps", "-n", "-P", "-o", fields).out.splitlines() == shown
