"""A user's entries in the password and group databases."""

from __future__ import annotations

from slurmpack.wire import U32, Array, M, Str, record, wire

NOBODY = 99
"""SLURM_AUTH_NOBODY. In a request it means "whoever sent this", and is no one's uid or gid."""


@record
class Identity:
    """pack_identity. `gr_names` is empty, or has a name for each of `gids`."""

    uid: int = wire(U32, means=M.uid)
    gid: int = wire(U32, means=M.gid)
    pw_name: str | None = wire(Str, means=M.user)
    pw_gecos: str | None = wire(Str, means=M.free_text)
    pw_dir: str | None = wire(Str, means=M.path)
    pw_shell: str | None = wire(Str, means=M.path)
    gids: list[int] = wire(Array(U32), means=M.gid)
    gr_names: list[str | None] = wire(Array(Str), means=M.group)
