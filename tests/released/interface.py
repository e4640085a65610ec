"""Lists what the manual shows of the interface, with the message types and their fields.

`python -m tests.released.interface` adds what is new to the pin.
"""

import argparse
import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path

from slurmpack.cli.main import build_parser
from slurmpack.messages.catalog import find
from tests.recordings import REPOSITORY
from tests.released import contract

PIN = Path(__file__).with_name("interface.txt")
_NOT_FOR_USERS = ("dev", "fields.md", "coverage.md")
MODULES = ("", ".dbd", ".messages", ".stepd", ".testing", ".wire")


def _parameters(function):
    """A parameter that can go by position is pinned with its place."""
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name != "self":
            is_positional = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            yield f"{place}:{parameter.name}" if is_positional else parameter.name


def _members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("slurmpack")]
    members = {key: value for base in reversed(ours) for key, value in vars(base).items()}
    # Python 3.10 keeps an enum's member called `name` out of the class's own dictionary.
    return members | dict(getattr(cls, "__members__", {}))


def _public_objects():
    """Each public name with its value; a class is followed by its methods."""
    for module in (import_module(f"slurmpack{suffix}") for suffix in MODULES):
        yield module.__name__, module
        for key in module.__all__:
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            yield name, value
            for member, method in _members(value).items() if inspect.isclass(value) else ():
                is_constructor = member == "__init__" and not dataclasses.is_dataclass(value)
                if inspect.isfunction(method) and (is_constructor or member[0] != "_"):
                    yield f"{name}.{member}", method


def _commands(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from _commands(command)


def _names():
    for name, value in _public_objects():
        if inspect.ismodule(value):
            yield name, value.__all__
        elif inspect.isclass(value):
            yield name, {key for key in _members(value) if not key.startswith("_")}
        elif inspect.isfunction(value):
            yield f"{name}()", _parameters(value)
    for parser in _commands(build_parser()):
        for action in (action for action in parser._actions if action.option_strings):
            choices = (f"{action.option_strings[-1]}={c}" for c in action.choices or ())
            yield f"$ {parser.prog}", (*action.option_strings, *choices)


def _contract():
    for name, value in _public_objects():
        if inspect.isclass(value):
            yield name, contract.of_class(value)
        elif inspect.isfunction(value):
            yield f"{name}()", (contract.mandatory(value), *contract.defaults(value))
        else:
            module, _, key = name.rpartition(".")
            yield module, contract.constant(key, value)


def _pairs(entries):
    return {(owner, word) for owner, words in entries for word in words}


def _words_in_the_manual():
    """Those of its code: names, and flags with their dashes."""
    pages = [REPOSITORY / "README.md", *(REPOSITORY / "docs").rglob("*.md")]
    text = "\n".join(p.read_text() for p in pages if not set(p.parts[-2:]) & set(_NOT_FOR_USERS))
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.S))
    return {*re.findall(r"\w+", code), *re.findall(r"(?<![\w-])--?\w[\w-]*", code)}


def _type_fields():
    for name, value in _public_objects():
        if name.startswith("slurmpack.messages.") and inspect.isclass(value) and find(value):
            yield name, ("class", *(field.name for field in dataclasses.fields(value)))


def _is_shown(owner, word, shown):
    path = re.findall(r"\w+", owner.replace(".__init__", ""))
    if owner.startswith("$"):
        return shown.issuperset((*path, *word.split("=")))
    name = re.sub(r"^(\d+:|is:|\.)|[=\[].*", "", word)
    return shown.issuperset(path[-2:]) and (name in shown or word.startswith("needs:"))


def current():
    shown, pairs = _words_in_the_manual() | {"messages"}, _pairs(_names()) | _pairs(_contract())
    return {pair for pair in pairs if _is_shown(*pair, shown)} | _pairs(_type_fields())


def pinned():
    rows = (line.split("\t") for line in PIN.read_text().splitlines())
    return _pairs((owner, words.split()) for owner, words in rows)


if __name__ == "__main__":
    owners = {}
    for owner, word in sorted(current() - pinned()):
        owners.setdefault(owner, []).append(word)
    # What is new gets lines of its own, so that a released line never changes.
    with PIN.open("a") as file:
        file.writelines(f"{owner}\t{' '.join(words)}\n" for owner, words in owners.items())
