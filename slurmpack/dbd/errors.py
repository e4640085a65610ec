"""What can go wrong with a peer."""

from __future__ import annotations

from slurmpack.errors import SlurmpackError
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.wire.releases import Release


class DbdError(SlurmpackError):
    """A port that can't be reached or served, or a peer that left too soon."""


class DbdTimeoutError(DbdError, TimeoutError):
    """A peer that stalled."""


class DbdRefusedError(DbdError):
    """slurmdbd said no. `error` is Slurm's name for `rc`, such as ESLURM_ACCESS_DENIED."""

    def __init__(self, text: str, rc: int, error: str, comment: str | None) -> None:
        super().__init__(text, rc, error, comment)
        self.rc, self.error, self.comment = rc, error, comment

    def __str__(self) -> str:
        return str(self.args[0])


class Refusal(Exception):
    """Inside the server: the request gets this error of Slurm's in place of an answer."""

    def __init__(self, error: str, comment: str) -> None:
        self.error, self.comment = error, comment
        self.is_outage = error == "ESLURM_DB_CONNECTION"
        """After this error slurmctld keeps its message, and tries again."""

    def code_in(self, release: Release) -> int:
        return numbers_by_name("error_codes", release).get(self.error, -1)
