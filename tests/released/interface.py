"""Lists the public interface. `python -m tests.released.interface` adds what is new to the pin."""

import argparse
import dataclasses
import inspect
from importlib import import_module
from pathlib import Path

from slurmpack.cli.main import build_parser

PIN = Path(__file__).with_name("interface.txt")
MODULES = ("", ".messages", ".stepd", ".testing", ".wire")


def _parameters(function):
    """A parameter that can go by position is pinned with its place."""
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name != "self":
            is_positional = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            yield f"{place}:{parameter.name}" if is_positional else parameter.name


def _class_entries(name, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("slurmpack")]
    members = {key: value for base in reversed(ours) for key, value in vars(base).items()}
    yield name, {key for key in members if not key.startswith("_")}
    for key, value in members.items():
        is_constructor = key == "__init__" and not dataclasses.is_dataclass(cls)
        if inspect.isfunction(value) and (is_constructor or not key.startswith("_")):
            yield f"{name}.{key}()", set(_parameters(value))


def _python_entries():
    for module in (import_module(f"slurmpack{suffix}") for suffix in MODULES):
        yield module.__name__, set(module.__all__)
        for key in module.__all__:
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            if inspect.isclass(value):
                yield from _class_entries(name, value)
            elif inspect.isfunction(value):
                yield f"{name}()", set(_parameters(value))


def _command_entries(parser):
    words = set()
    for action in parser._actions:
        words.update(action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from _command_entries(command)
        elif action.option_strings:
            words.update(f"{action.option_strings[-1]}={c}" for c in action.choices or ())
    yield f"$ {parser.prog}", words


def current():
    entries = (*_python_entries(), *_command_entries(build_parser()))
    return {(owner, word) for owner, words in entries for word in words}


def pinned():
    rows = (line.split("\t") for line in PIN.read_text().splitlines())
    return {(owner, word) for owner, words in rows for word in words.split()}


if __name__ == "__main__":
    owners = {}
    for owner, word in sorted(pinned() | current()):
        owners.setdefault(owner, []).append(word)
    PIN.write_text("".join(f"{owner}\t{' '.join(words)}\n" for owner, words in owners.items()))
