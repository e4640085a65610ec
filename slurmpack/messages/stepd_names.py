"""Names on a step's socket: of the messages that have no schema, and of a slurmstepd's states."""

from slurmpack.wire.releases import Release, V

OTHER_REPLY = "RESPONSE_STEP_OTHER"
"""Stands for every reply that has no schema."""
# Code, name, the first release with it, and the first without.
NAMED_ONLY = (
    (2, "REQUEST_SIGNAL_TASK_LOCAL", None, V.v21_08),
    (7, "REQUEST_ATTACH", None, None),
    (23, "REQUEST_X11_DISPLAY", V.v17_11, None),
    (24, "REQUEST_GETPW", V.v19_05, None),
    (25, "REQUEST_GETGR", V.v19_05, None),
    (26, "REQUEST_GET_NS_FD", V.v20_11, None),
    (27, "REQUEST_GETHOST", V.v22_05, None),
    (28, "REQUEST_GET_NS_FDS", V.v25_11, None),
    (29, "REQUEST_GET_BPF_TOKEN", V.v25_11, None),
)
NAMES = frozenset((OTHER_REPLY, *(name for _, name, *_ in NAMED_ONLY)))


def state_names(release: Release) -> tuple[str, ...]:
    """In the order of their numbers."""
    return ("not running", "starting", "running", *("cancelled",) * (release >= V.v23_11), "ending")


def state_name(state: int, release: Release) -> str:
    return dict(enumerate(state_names(release))).get(state, f"state {state}")
