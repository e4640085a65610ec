"""The manual's examples, run as printed in a folder that holds `fixtures`."""

import functools
import os
import re
import subprocess
import sys
from collections import Counter

import pytest

from slurmpack import limits
from tests.recordings import FIXTURES, REPOSITORY

DOCS = sorted((REPOSITORY / "docs").rglob("*.md"))
PAGES = [*sorted(REPOSITORY.glob("*.md")), *DOCS]
GENERATED = ("fields.md", "coverage.md")


def name_of(page):
    return str(page.relative_to(REPOSITORY))


def for_each_page_with(language):
    """A page's blocks share a folder. Those fenced as `LANGUAGE live` need Slurm's commands."""
    cases = []
    for page in PAGES:
        for fence, marks in ((language, ()), (f"{language} live", pytest.mark.live)):
            if blocks := re.findall(rf"^```{fence}\n(.*?)^```$", page.read_text(), re.M | re.S):
                cases.append(pytest.param(blocks, id=f"{name_of(page)}-{fence}", marks=marks))
    return pytest.mark.parametrize("blocks", cases)


def examples(session):
    """Each command, its output, and its status: 0 unless an `echo $?` after it shows another."""
    for example in re.split(r"^\$ (?!echo \$\?$)", session.replace("\\\n", ""), flags=re.M)[1:]:
        example, _, status = example.partition("$ echo $?\n")
        command, *shown = example.splitlines()
        yield command, shown, int(status or 0)


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


@functools.cache
def anchors_of(page):
    """Those that GitHub gives to the headings, where a repeated one gets a number."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    slugs = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {*slugs, *(f"{slug}-{n}" for slug, count in slugs.items() for n in range(1, count))}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "fixtures").symlink_to(FIXTURES)
    environment = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}

    def run_here(*command):
        return subprocess.run(
            command,
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
        )

    return run_here


@for_each_page_with("console")
def test_commands_print_what_is_shown_and_exit_as_shown(blocks, run):
    for session in blocks:
        for command, shown, status in examples(session):
            outcome = run("bash", "-o", "pipefail", "-ec", command)
            assert outcome.returncode == status, f"{command}\n{outcome.stdout[-3000:]}"
            position = 0
            for fragment in (part.strip() for line in shown for part in line.split("...")):
                position = outcome.stdout.find(fragment, position)
                assert position >= 0, f"{command}\nlacks {fragment!r} in\n{outcome.stdout[:3000]}"
                position += len(fragment)


@for_each_page_with("python")
def test_programs_run(blocks, run, tmp_path):
    tests = []
    for number, program in enumerate(blocks):
        script = tmp_path / f"test_example_{number}.py"
        script.write_text(program)
        if "def test_" in program:
            tests.append(script.name)
        else:
            outcome = run(sys.executable, script.name)
            assert outcome.returncode == 0, f"{program}\n{outcome.stdout}"
    if tests:
        outcome = run(sys.executable, "-m", "pytest", *tests)
        assert outcome.returncode == 0, outcome.stdout


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


@pytest.mark.parametrize("page", [p for p in PAGES if p.name not in GENERATED], ids=name_of)
def test_lines_of_prose_fit_in_100_columns(page):
    lines = prose(page).splitlines()
    assert [line for line in lines if len(line) > 100 and not line.startswith("|")] == []


def test_the_readme_lists_every_page():
    readme = (REPOSITORY / "README.md").read_text()
    assert [name_of(page) for page in DOCS if name_of(page) not in readme] == []


def test_every_limit_is_stated_with_its_value():
    page = (REPOSITORY / "docs/reference/limits.md").read_text()
    stated = dict(re.findall(r"^\| `(SLURMPACK_\w+)` \| ([\d,]+) ", page, re.M))
    real = [limit for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
    assert stated == {limit.variable: f"{limit.default:,}" for limit in real}
