"""What a credential says of the sender."""

from __future__ import annotations

import json
from base64 import urlsafe_b64decode
from typing import Any

from slurmpack.protocol.rpc import Credential, plugin_of


def describe_credential(credential: Credential, extra: dict[str, Any]) -> None:
    """Nothing is verified: this is what the sender claims. MUNGE encrypts its uid."""
    plugin, content = plugin_of(credential), credential.content
    extra["auth"] = plugin
    if plugin == "none":
        extra["uid"] = content.uid
        return
    token = extra["credential"] = (content.token or "").encode("utf-8", "surrogateescape")
    if plugin != "munge":
        claims = _claims(token)
        if type(uid := claims.get("uid")) is int and 0 <= uid < 1 << 32:
            extra["uid"] = uid
        user = getattr(content, "username", None) or claims.get("sun")
        if isinstance(user, str) and user.isprintable():
            extra["user"] = user


def _claims(token: bytes) -> dict[str, Any]:
    try:
        claims = json.loads(urlsafe_b64decode(token.split(b".")[1] + b"=="))
    except (IndexError, ValueError, RecursionError):
        return {}
    return claims if isinstance(claims, dict) else {}
