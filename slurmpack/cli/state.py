"""Write a new state folder from a copy of StateSaveLocation, which is never changed.

Whatever is left out is saved in NEW.left-out, and listed with its reason in NEW.left-out.jsonl.
Exit status 1 means that the input was damaged and NEW is written; 2 that nothing is written.

examples:
  slurmpack state repair state-copy -o repaired
  slurmpack state filter state-copy --drop --job 7012 -o filtered
  slurmpack state convert state-copy --to-release 26.05 -o converted
"""

from __future__ import annotations

import argparse
from collections.abc import Iterable

from slurmpack.cli.common import Run, add_action, add_list, add_verbose, release_argument
from slurmpack.cli.main import CLEAN, DAMAGED, complain
from slurmpack.cli.names import add_names, flagged_names
from slurmpack.errors import SlurmpackError
from slurmpack.output.units import duration, local_time
from slurmpack.reports.checks.staleness import is_stale, staleness_notes
from slurmpack.rescue.state.folder import Rescue
from slurmpack.rescue.state.output import side_paths
from slurmpack.rescue.state.selection import Selection, parse_job_ids
from slurmpack.rescue.state.work import Outcome, Restored
from slurmpack.terminal import counted

_SHOWN = 50
_ACTIONS = {
    "repair": """Keep every sound row, and take what is lost from the .old files.

A job that depends on a lost job is held.

example:
  slurmpack state repair state-copy -o repaired
""",
    "filter": """Keep, or with --drop remove, the saved jobs that meet every condition given.

A job that depends on a removed job is held. Damage is left out, as by repair.

examples:
  slurmpack state filter state-copy --drop --job 7012 -o filtered
  slurmpack state filter state-copy --drop --partition retired -o filtered
""",
    "convert": """Rewrite the folder, with its queue, for another release from 22.05 on.

A running job is a loss unless the new slurmctld can talk to its slurmstepd.

example:
  slurmpack state convert state-copy --to-release 26.05 -o converted
""",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, description in _ACTIONS.items():
        action = add_action(actions, name, description)
        action.add_argument("path", metavar="FOLDER", help="the state folder")
        action.add_argument("-o", "--output", required=True, metavar="NEW", help="the new folder")
        add_verbose(action)
    selecting, converting = actions.choices["filter"], actions.choices["convert"]
    selecting.add_argument("--drop", action="store_true", help="remove what matches, keep the rest")
    add_list(selecting, "--job", parse_job_ids, "only these jobs or tasks, such as 12,14_3")
    add_list(selecting, "--partition", _words, "only the jobs of these partitions")
    add_list(selecting, "--user", _words, "only the jobs of these uids or names")
    add_names(selecting)
    converting.add_argument(
        "--to-release",
        type=release_argument,
        required=True,
        metavar="RELEASE",
        help="that of the slurmctld that will load it",
    )
    converting.add_argument(
        "--allow-loss", action="store_true", help="go on though something is lost"
    )


def _words(text: str) -> list[str]:
    words = [word.strip() for word in text.split(",")]
    if not all(words):
        raise ValueError(f"{text!r} is not a list of names with commas between them")
    return words


def run(args: argparse.Namespace) -> int:
    reading = Run(argparse.Namespace(paths=[args.path], release=None, verbose=args.verbose))
    if args.action == "convert":
        rescue = Rescue(
            args.path, reading.report, target=args.to_release, allow_loss=args.allow_loss
        )
    else:
        selection = _selection_of(args) if args.action == "filter" else None
        rescue = Rescue(args.path, reading.report, selection=selection)
    for note in staleness_notes([args.path]):
        reading.report(note._replace(is_minor=not is_stale(args.path)))
    outcome, is_written = rescue.outcome, False
    try:
        rescue.write(args.output)
        is_written = True
    finally:
        for loss, count in sorted(outcome.losses.items()):
            complain(f"lost in {outcome.release}: {loss} ({count:,})")
        for reason, job_ids in outcome.left_out.items() if outcome.losses or is_written else ():
            complain(f"left out {_listed(job_ids, 'job')}: {reason}")
    _summarise(outcome, args.output)
    if args.action == "repair":
        complain(_verdict(outcome))
    return DAMAGED if outcome.is_damaged else CLEAN


def _selection_of(args: argparse.Namespace) -> Selection:
    if not (args.job or args.partition or args.user):
        raise SlurmpackError("say which jobs, with --job, --partition or --user")
    uids = None
    if args.user:
        from slurmpack.cli.users import uids_of

        uids = uids_of(args.user, flagged_names(args), [args.path])
    return Selection(set(args.job), set(args.partition), uids, args.drop)


def _listed(names: Iterable[object], noun: str) -> str:
    words = [str(name) for name in names]
    if len(words) > _SHOWN:
        return f"{counted(len(words), noun)} ({','.join(words[:_SHOWN])} and more)"
    return f"{noun}{'s' * (len(words) > 1)} {','.join(words)}"


def _summarise(outcome: Outcome, output: str) -> None:
    for restored in outcome.restored:
        complain(_restoration(restored))
    if outcome.lost:
        complain(f"only the script is left of {_listed(outcome.lost, 'job')}")
    held: dict[str, list[int]] = {}
    for job_id, reason in outcome.held.items():
        held.setdefault(reason, []).append(job_id)
    for reason, job_ids in list(held.items())[:_SHOWN]:
        complain(f"held {_listed(job_ids, 'job')}: {reason}")
    if held:
        complain(f"held {counted(len(outcome.held), 'job')} in all; `scontrol release` frees one")
    complain(f"wrote {counted(outcome.jobs, 'job')} of release {outcome.release} to {output}")
    if outcome.has_list:
        complain(f"{side_paths(output)[1]} lists what was left out or changed, and where it is")


def _verdict(outcome: Outcome) -> str:
    lost = sorted(set(outcome.lost).union(*outcome.left_out.values()))
    known = _listed(lost, "job") if lost else "no job"
    if outcome.may_lack_jobs:
        known += ", as far as the scripts tell"
    held = _listed(sorted(outcome.held), "job") if outcome.held else "no job"
    return f"lost {known}; held {held}"


def _restoration(restored: Restored) -> str:
    noun = "job" if restored.path.endswith("job_state.old") else "row"
    rows = _listed(restored.names, noun) if any(restored.names) else "everything"
    text = f"took {rows} from {restored.path}, written at {local_time(restored.written)}"
    if restored.seconds_older is None:
        return text
    return f"{text}, which is {duration(restored.seconds_older)} older than the damaged file"
