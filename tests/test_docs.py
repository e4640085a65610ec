"""The manual's examples, run as printed in a folder that holds `fixtures`."""

import os
import re
import subprocess
import sys

import pytest

from slurmpack import limits
from tests.recordings import FIXTURES, REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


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


@pages_with("console")
def test_commands_print_what_is_shown(page, run):
    for session in blocks(page, "console"):
        for example in re.split(r"^\$ ", session.replace("\\\n", " "), flags=re.M)[1:]:
            command, *shown = example.splitlines()
            outcome = run("bash", "-c", command)
            assert outcome.returncode in ((0, 1, 2) if shown else (0,)), outcome.stdout
            position = 0
            for fragment in (part.strip() for line in shown for part in line.split("...")):
                position = outcome.stdout.find(fragment, position)
                assert position >= 0, f"{command}\nlacks {fragment!r} in\n{outcome.stdout[:3000]}"


@pages_with("python")
def test_programs_run(page, run, tmp_path):
    for number, program in enumerate(blocks(page, "python")):
        script = tmp_path / f"test_example_{number}.py"
        script.write_text(program)
        runner = ("-m", "pytest") if "def test_" in program else ()
        outcome = run(sys.executable, *runner, script.name)
        assert outcome.returncode == 0, f"{program}\n{outcome.stdout}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [
        page.name for page in PAGES[1:] if str(page.relative_to(REPOSITORY)) not in readme
    ] == []


def test_every_limit_is_stated_with_its_value():
    page = (REPOSITORY / "docs/reference/limits.md").read_text()
    stated = dict(re.findall(r"^\| `(SLURMPACK_\w+)` \| ([\d,]+) ", page, re.M))
    real = [limit for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
    assert stated == {limit.variable: f"{limit.default:,}" for limit in real}
