"""Print a script that completes slurmpack's commands and flags.

example:
  slurmpack completion bash > ~/.local/share/bash-completion/completions/slurmpack
"""

from __future__ import annotations

import argparse
from typing import Any

import shtab

from slurmpack.cli.main import CLEAN, build_parser

_FILE_ARGUMENTS = ("path", "paths", "output", "socket")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS, help="the shell to complete for")


def run(args: argparse.Namespace) -> int:
    parser = build_parser()
    _complete_file_names(parser)
    print(shtab.complete(parser, args.shell))
    return CLEAN


def _complete_file_names(parser: argparse.ArgumentParser) -> None:
    action: Any
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                _complete_file_names(command)
        elif action.dest in _FILE_ARGUMENTS or action.metavar == "FILE":
            action.complete = shtab.FILE
