"""What slurmctld does at its start about each state file that is damaged or missing."""

from __future__ import annotations

from typing import Literal, NamedTuple

from slurmpack.messages import behaviour
from slurmpack.wire.releases import RELEASES, Release, accepted_by


class Loader(NamedTuple):
    loss: str | None
    """What is lost with the whole file. None if slurmctld makes it anew, and loses nothing."""
    when: str = ""
    """The condition on which slurmctld reads the file at all."""
    is_required: bool = False
    """Whether slurmctld needs the file to start, from `behaviour.NEEDS_STATE_FILES_TO_START`."""
    has_fallback: bool = False
    """Whether earlier releases load NAME.old in place of a missing file."""
    forgives_rows: bool = False
    """Whether slurmctld starts, with no word, on a file that is damaged after its header."""


_IN_AN_OUTAGE = " while slurmdbd is down"
LOADERS = {
    "job_state": Loader("every job", is_required=True, has_fallback=True),
    "node_state": Loader(
        "which nodes are drained or down, and every dynamic node",
        is_required=True,
        has_fallback=True,
    ),
    "part_state": Loader(None, " with -R or ReconfigFlags", has_fallback=True),
    "resv_state": Loader(
        "every reservation", is_required=True, has_fallback=True, forgives_rows=True
    ),
    "trigger_state": Loader("every trigger", is_required=True, has_fallback=True),
    "last_tres": Loader("the list of TRES", _IN_AN_OUTAGE),
    "assoc_mgr_state": Loader("its users, associations and QOS", _IN_AN_OUTAGE),
    "assoc_usage": Loader("the associations' fair-share usage", is_required=True),
    "qos_usage": Loader("the usage of each QOS"),
    "fed_mgr_state": Loader("what it knew of a federation's jobs", is_required=True),
    "last_config_lite": Loader(None),
    "priority_last_decay_ran": Loader(None, " with priority/multifactor"),
    "clustername": Loader(None),
}


class Forecast(NamedTuple):
    text: str
    """What slurmctld would do, worded to follow a subject such as "slurmctld 26.05"."""
    starts: bool
    loses: bool = True
    without_slurmdbd: Literal["starts", "waits", "dies"] | None = None
    """For a file that is read only while slurmdbd is down. `starts` then takes it to be up."""


def is_for_outages(type_: str) -> bool:
    return LOADERS[type_].when == _IN_AN_OUTAGE


def without_saved_lists(type_: str, release: Release, *, is_damaged: bool = False) -> Forecast:
    """Damage is fatal. With -i, slurmctld goes on as it does without the file."""
    outcome: Literal["starts", "waits", "dies"]
    if release >= behaviour.WAITS_FOR_SLURMDBD:
        outcome, text = "waits", "wait for slurmdbd, and answer nothing"
    elif type_ == "last_tres":
        outcome, text = "dies", "die for lack of TRES"
    else:
        outcome, text = "starts", "lack associations, or die if AccountingStorageEnforce is set"
    if is_damaged:
        outcome, text = "dies", f"not start, and with -i would {text}"
    return Forecast(f"would start, but{_IN_AN_OUTAGE} it would {text}", True, True, outcome)


def without_file(
    type_: str, release: Release, *, has_backup: bool = True, has_cluster_id: bool = True
) -> Forecast:
    """slurmctld takes an empty file for a missing one."""
    loader = LOADERS[type_]
    if loader.is_required and has_cluster_id and release >= behaviour.NEEDS_STATE_FILES_TO_START:
        refusal = "does not start without -i while slurmdbd is up"
        return Forecast(f"{refusal}, and any start loses {loader.loss}", False)
    if not loader.loss:
        return Forecast("would start, and make the file anew", True, loses=False)
    if is_for_outages(type_):
        return without_saved_lists(type_, release)
    if not falls_back(type_, release):
        return Forecast(f"would start, and lose {loader.loss}", True)
    loss = "what changed since" if has_backup else f"{loader.loss}, as there is none"
    return Forecast(f"loads {type_}.old if there is one: it would start, and lose {loss}", True)


def falls_back(type_: str, release: Release) -> bool:
    return LOADERS[type_].has_fallback and release < behaviour.NEEDS_STATE_FILES_TO_START


def releases_between(saved: Release, wanted: Release) -> list[Release]:
    """The fewest releases that must each load and save a folder, on its way to a later one."""
    stops = [saved]
    while stops[-1] not in accepted_by(wanted):
        stops.append(max(release for release in RELEASES if stops[-1] in accepted_by(release)))
    return stops[1:]
