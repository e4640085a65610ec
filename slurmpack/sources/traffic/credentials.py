"""What a credential says of the sender."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from slurmpack.errors import UnreadableInputError
from slurmpack.protocol.rpc import Credential, plugin_of
from slurmpack.protocol.tokens import claims_in
from slurmpack.sources.record import Note, Problem
from slurmpack.terminal import counted

if TYPE_CHECKING:
    from slurmpack.sources.munge import MungeKey


# A live capture has no end at which to say that the key is wrong.
_ENOUGH_FAILURES = 100


class Credentials:
    """Describes credentials. Only MUNGE's are verified, and only with a key.

    The others say what the sender claims.
    """

    def __init__(self, key: MungeKey | None, report: Callable[[Problem], None]) -> None:
        self._key, self._report = key, report
        self._opened = self._failed = 0
        self._has_reported = False

    def describe(self, credential: Credential, extra: dict[str, Any]) -> None:
        plugin, content = plugin_of(credential), credential.content
        extra["auth"] = plugin
        if plugin == "none":
            extra["uid"] = content.uid
            return
        token = extra["credential"] = (content.token or "").encode("utf-8", "surrogateescape")
        if plugin == "munge":
            self.describe_munge(token, extra)
        else:
            _describe_claims(claims_in(token), getattr(content, "username", None), extra)

    def describe_munge(self, token: bytes, extra: dict[str, Any]) -> None:
        extra["auth"], extra["credential"] = "munge", token
        if self._key and (sender := self._key.sender_of(token)):
            extra["uid"], extra["gid"] = sender
            self._opened += 1
        elif self._key:
            self._failed += 1
            if self._failed == _ENOUGH_FAILURES and not self._opened:
                self.summarise()

    def summarise(self) -> None:
        if not self._key or not self._failed or self._has_reported:
            return
        self._has_reported = True
        tried = counted(self._opened + self._failed, "MUNGE credential")
        if self._opened:
            reason = (
                "they were made with another key, or are damaged, and their senders stay hidden"
            )
            self._report(Note(f"fails on {self._failed:,} of {tried}: {reason}", self._key.name))
        else:
            reason = f"opens none of the {tried} tried: it is not the key of this traffic"
            self._report(UnreadableInputError(f"{self._key.name}: {reason}"))


def _describe_claims(claims: dict[str, Any], user: object, extra: dict[str, Any]) -> None:
    if type(uid := claims.get("uid")) is int and 0 <= uid < 1 << 32:
        extra["uid"] = uid
    user = user or claims.get("sun")
    if isinstance(user, str) and user.isprintable():
        extra["user"] = user
