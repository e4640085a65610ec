"""Finds the passwords that sites put among a plugin's options or in a URL."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

_OPTION = r"(?:pass(?:word|wd|phrase)?|pwd|secret|token)\s*="
_URL_LOGIN = r"[^\s:/@]:[^\s/@]{1,256}@"
_PASSWORD = re.compile(f"{_OPTION}|{_URL_LOGIN}", re.IGNORECASE)


def holds_password(text: str | None) -> bool:
    return bool(text and _PASSWORD.search(text))


def if_password_in(field: str) -> Callable[[Any], bool]:
    """For `secret=`: hides `field` only when it holds a password."""
    return lambda record: holds_password(getattr(record, field))
