"""`--user`: from names and uids to a filter."""

from __future__ import annotations

import pwd
from collections.abc import Iterable

from slurmpack.cli.main import complain
from slurmpack.errors import SlurmpackError
from slurmpack.names import Names
from slurmpack.names.files import learn_from_folders
from slurmpack.sources.filters.users import UserFilter


def uids_of(words: list[str], known: Names, paths: Iterable[str]) -> set[int]:
    """`known` also learns the names of any state folder among the paths."""
    learn_from_folders(known, paths, lambda note: complain(f"note: {note}"))
    uids = {int(word) for word in words if word.isascii() and word.isdecimal()}
    for name in sorted({word for word in words if not word.isdecimal()}):
        if listed := {uid for uid, each in known.uids.items() if each == name}:
            uids |= listed
        else:
            uids |= _local_uid(name, is_needed=name not in known.users())
    return uids


def user_filter(words: list[str], known: Names, paths: Iterable[str]) -> UserFilter:
    uids = uids_of(words, known, paths)
    names = {word for word in words if not word.isdecimal()}
    names |= {known.uids[uid] for uid in uids if uid in known.uids}
    # With a bare uid, a listing of associations says whose each is, but not whether that is ours.
    is_named = all(uid in known.uids for uid in uids) or not any(map(str.isdecimal, words))
    associations = {
        id_: user in names
        for _, id_, _ in known.associations()
        if (user := known.user(None, id_, None)) and (is_named or user in names)
    }
    return UserFilter(uids, names, associations)


def _local_uid(name: str, is_needed: bool) -> set[int]:
    try:
        uid = pwd.getpwnam(name).pw_uid
    except (KeyError, ValueError):
        advice = "give the uid, or --names with the cluster's `getent passwd`"
        if is_needed:
            raise SlurmpackError(f"--user: this machine has no user {name!r}; {advice}") from None
        complain(f"note: --user knows {name} only by association, and so misses traffic; {advice}")
        return set()
    complain(f"note: --user takes {name} for uid {uid}, as this machine does")
    return {uid}
