"""The configuration with which slurmd runs as an ordinary user, and what a test adds to it."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from slurmpack.messages import behaviour
from slurmpack.slurm_conf import conf_text
from slurmpack.wire.releases import Release

Plugin = str | os.PathLike[str]

_PATTERNS = ("prolog", "epilog")
"""slurmd runs every file that one of these matches, and is content with none."""
_PROGRAMS = (
    "healthcheckprogram", "srunepilog", "srunprolog", "taskepilog", "taskprolog",
    "unkillablestepprogram",
)  # fmt: skip
_FOR_SLURMCTLD = ("epilogslurmctld", "jobsubmitplugins", "prologslurmctld")
_FIXED = re.compile(
    "accountingstorage(type|host|port)|authtype|backup.*|clustername|control(addr|machine)|credtype"
    "|nodename|partitionname|selecttype|slurmctld(addr|host|port)"
    "|slurmd(logfile|pidfile|port|spooldir|user)|slurmuser"
)
_USUAL: Mapping[str, object] = {
    "EpilogMsgTime": 1,
    "JobAcctGatherFrequency": 1,
    "KillWait": 1,
    "MpiDefault": "none",
    "ProctrackType": "proctrack/linuxproc",
    "TaskPlugin": "task/none",
}
ONE_ADDRESS = "NoInAddrAny"
"""Without it slurmd listens on every interface; with it, at the address of the host's name."""


def merged(folder: Path, *layers: Mapping[str, object]) -> dict[str, object]:
    """Later layers win, in whatever case they spell a name. slurmd's files go into `folder`."""
    stack: Mapping[str, object] = {"PlugStackConfig": folder / "plugstack.conf"}
    own: Mapping[str, object] = {
        "SlurmdUser": os.geteuid(),
        "SlurmdSpoolDir": folder / "%n",
        "SlurmdLogFile": folder / "%n.log",
        "SlurmdPidFile": folder / "%n.pid",
    }
    settings: dict[str, object] = {}
    for layer in (_USUAL, stack, *layers, own):
        for name, value in layer.items():
            settings[spelling(settings, name)] = value
    # The node then has the hardware that the fake states, and not this host's.
    set_option(settings, "SlurmdParameters", "config_overrides")
    set_option(settings, "CommunicationParameters", ONE_ADDRESS)
    return settings


def disable_cgroups(slurm_conf: str, release: Release) -> None:
    """cgroup/v2, which slurmd picks on most hosts, needs root, and changes the host as it loads.

    Before 24.05 some plugin must load, and cgroup/v1 does nothing until it is used.
    """
    plugin = "disabled" if release >= behaviour.CAN_DISABLE_CGROUPS else "cgroup/v1"
    Path(slurm_conf).with_name("cgroup.conf").write_text(conf_text({"CgroupPlugin": plugin}))


def spelling(settings: Mapping[str, object], name: str) -> str:
    return next((each for each in settings if each.lower() == name.lower()), name)


def options_in(settings: Mapping[str, object], name: str) -> list[str]:
    """Of a setting that lists them, in lower case."""
    return re.findall(r"[^,\s]+", str(settings.get(spelling(settings, name), "")).lower())


def set_option(settings: dict[str, object], name: str, option: str, is_on: bool = True) -> None:
    name = spelling(settings, name)
    others = re.findall("[^,]+", str(settings.pop(name, "")))
    if options := [each for each in others if each != option] + [option] * is_on:
        settings[name] = ",".join(options)


def checked(config: Mapping[str, object]) -> dict[str, object]:
    """A test's settings, with absolute paths. One that would do nothing or harm is refused."""
    settings: dict[str, object] = {}
    for name, value in config.items():
        key = name.lower()
        if _FIXED.fullmatch(key):
            raise ValueError(f"{name} can't be set: it joins slurmd to the fake")
        if key in _FOR_SLURMCTLD:
            raise ValueError(f"{name} would do nothing: only a real slurmctld runs it")
        if isinstance(value, list | tuple):
            value = ",".join(map(str, value))
        if key in _PATTERNS:
            value = _pattern(name, os.path.abspath(str(value)))
        elif key in _PROGRAMS:
            value = _program(name, os.path.abspath(str(value)))
        elif key == "plugstackconfig" or isinstance(value, os.PathLike):
            value = os.path.abspath(str(value))
        settings[name] = value
    conf_text(settings)
    return settings


def _pattern(name: str, path: str) -> str:
    pattern = glob.escape(path) if os.path.exists(path) else path
    for match in glob.glob(pattern) or [path]:
        _program(name, match)
    return pattern


def _program(name: str, path: str) -> str:
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        raise ValueError(f"{name}: {path} is not an executable file")
    return path


def plugins_in(spank: Plugin | Iterable[Plugin]) -> dict[str, list[str]]:
    """The arguments of each plugin, by its absolute path."""
    plugins = {}
    for plugin in [spank] if isinstance(spank, str | os.PathLike) else spank:
        text = os.fspath(plugin)
        path, *arguments = [text] if os.path.isfile(text) else text.split() or [text]
        if not os.path.isfile(path):
            raise ValueError(f"spank: {text!r} doesn't start with the path of a compiled plugin")
        if any("#" in argument for argument in arguments):
            raise ValueError(f"spank: {text!r}: plugstack.conf can't hold a #")
        plugins[os.path.abspath(path)] = arguments
    return plugins


def write_plugin_stack(
    folder: Path, settings: Mapping[str, object], plugins: Mapping[str, list[str]]
) -> None:
    """plugstack.conf has no quoting, so each plugin is named through a link."""
    stack, lines = folder / "plugstack.conf", []
    if plugins and settings["PlugStackConfig"] != stack:
        raise ValueError("give either spank or a PlugStackConfig of your own, not both")
    for number, (path, arguments) in enumerate(plugins.items()):
        link = folder / re.sub(r"[\s#]", "_", f"{number}-{os.path.basename(path)}")
        link.unlink(missing_ok=True)
        link.symlink_to(path)
        lines.append(" ".join(("required", str(link), *arguments)) + "\n")
    stack.write_text("".join(lines), errors="surrogateescape")
