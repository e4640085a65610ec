"""What is inside the tokens of auth/jwt, auth/slurm and cred/slurm. No signature is checked."""

from __future__ import annotations

import json
from base64 import urlsafe_b64decode
from typing import Any


def claims_in(token: bytes) -> dict[str, Any]:
    try:
        claims = json.loads(urlsafe_b64decode(token.split(b".")[1] + b"=="))
    except (IndexError, ValueError, RecursionError):
        return {}
    return claims if isinstance(claims, dict) else {}
