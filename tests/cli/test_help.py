import argparse
import re
import shlex
import subprocess

import pytest

from slurmpack.cli.main import COMMANDS, build_parser, parse_arguments

FILTERS = {"--type", "--exclude-type", "--job", "--since", "--until"}


def parsers(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from parsers(command)


PARSERS = {
    parser.prog.removeprefix("slurmpack").strip(): parser for parser in parsers(build_parser())
}


@pytest.mark.parametrize("command", PARSERS)
def test_help_has_an_example_that_parses(cli, command):
    outcome = cli(*command.split(), "--help")
    examples = re.findall(r"^  slurmpack ([^>|\n]*)", outcome.out, re.M)
    assert outcome.status == 0
    assert any(example.startswith(command) for example in examples)
    for example in examples:
        assert parse_arguments(shlex.split(example, comments=True)).command in COMMANDS


@pytest.mark.parametrize(
    "command", ["decode", "check", "stats", "timeline", "sacct", "export", "spool filter"]
)
def test_every_reading_command_has_the_filters(command):
    assert set(PARSERS[command]._option_string_actions) >= FILTERS


def test_no_command_prints_the_help_as_wrong_usage(cli):
    outcome = cli()
    assert outcome[:2] == (2, "")
    assert all(command in outcome.err for command in COMMANDS)


@pytest.mark.parametrize(
    ("typed", "completed"),
    [("ti", "timeline"), ("decode --ex", "--exclude-type --explain"), ("spool rep", "repair")],
)
def test_bash_completes(cli, typed, completed):
    script = cli("completion", "bash").out
    function = re.search(r"^complete .*-F (\S+) slurmpack", script, re.M)[1]
    script += f"""
        COMP_WORDS=(slurmpack {typed}) COMP_CWORD={len(typed.split())}
        {function} 2>/dev/null; echo "${{COMPREPLY[@]}}"
    """
    shell = subprocess.run(["bash"], input=script, capture_output=True, text=True, check=True)
    assert sorted(shell.stdout.split()) == completed.split()
