"""Lists what callers rely on beyond names: defaults, bases, constants and attributes.

Each word is a promise that a later version may add to and never take back.
"""

import ast
import dataclasses
import enum
import inspect
import textwrap

import slurmpack

_PLAIN = (int, float, str, bytes, type(None))


def _spelled(value):
    """One word. An object with no lasting spelling goes by its class."""
    if isinstance(value, enum.Enum):
        return _spelled(value.value)
    if isinstance(value, tuple):
        return f"({','.join(map(_spelled, value))})"
    text = repr(value) if isinstance(value, _PLAIN) else f"<{type(value).__name__}>"
    return text.replace(" ", "\\x20")


def defaults(function):
    for parameter in inspect.signature(function).parameters.values():
        if parameter.default is slurmpack.RELEASES[-1]:
            yield f"{parameter.name}=<newest>"
        elif parameter.default is not parameter.empty:
            yield f"{parameter.name}={_spelled(parameter.default)}"


def constant(name, value):
    if isinstance(value, _PLAIN):
        yield f"{name}={_spelled(value)}"
    elif isinstance(value, tuple):
        yield from (f"{name}[{place}]={_spelled(item)}" for place, item in enumerate(value))


def of_class(cls):
    is_tuple = issubclass(cls, tuple)
    for base in cls.__mro__[1:-1]:
        if not base.__name__.startswith("_") and _is_public(base):
            yield f"is:{base.__name__}"
    if issubclass(cls, enum.Enum):
        yield from (f"{member.name}={_spelled(member)}" for member in cls)
    elif is_tuple:
        yield from (f"{place}:{name}" for place, name in enumerate(cls._fields))
    elif dataclasses.is_dataclass(cls):
        for field in dataclasses.fields(cls):
            if field.default is not dataclasses.MISSING:
                yield f"{field.name}={_spelled(field.default)}"
    else:
        yield from (f".{name}" for name in _instance_attributes(cls))


def _is_public(base):
    """Python's own classes, and those of ours that a caller can import."""
    if not base.__module__.startswith("slurmpack"):
        return base.__module__ == "builtins"
    modules = (slurmpack, slurmpack.messages, slurmpack.stepd)
    return any(base.__name__ in module.__all__ for module in modules)


def _instance_attributes(cls):
    """The public names that a constructor assigns to `self`."""
    for base in cls.__mro__:
        if base.__module__.startswith("slurmpack") and "__init__" in vars(base):
            for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(base.__init__)))):
                match node:
                    case ast.Attribute(ast.Name("self"), name, ast.Store()) if name[0] != "_":
                        yield name


def mandatory(function):
    """A call that worked breaks if this set grows, so it is pinned whole, as one word."""
    parameters = inspect.signature(function).parameters.values()
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    names = [p.name for p in parameters if p.default is p.empty and p.kind not in variadic]
    return "needs:" + ",".join(sorted(set(names) - {"self"}))
