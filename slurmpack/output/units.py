"""Times, durations and sizes for people."""

from __future__ import annotations

import time

_BYTE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
_YEAR_10000 = 253_402_214_400
# Looking these up is several times as fast as a format such as `:02`.
_TWO_DIGITS = tuple(f"{number:02}" for number in range(60))
_HOURS_AND_MINUTES = [f"{hour}:{minute}:" for hour in _TWO_DIGITS[:24] for minute in _TWO_DIGITS]


def local_time(epoch: float) -> str:
    """ISO 8601 in the zone of TZ. A float has microseconds; an impossible date stays a number."""
    if not 0 <= epoch < _YEAR_10000:
        return f"@{epoch}"
    seconds, microseconds = divmod(round(epoch * 1_000_000), 1_000_000)
    text = time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(seconds))
    return f"{text}.{microseconds:06}" if isinstance(epoch, float) else text


def duration(seconds: int) -> str:
    """As Slurm spells it: `[days-]HH:MM:SS`."""
    if seconds < 0:
        return f"-{duration(-seconds)}"
    clock = _HOURS_AND_MINUTES[seconds // 60 % len(_HOURS_AND_MINUTES)] + _TWO_DIGITS[seconds % 60]
    return clock if seconds < 86400 else f"{seconds // 86400}-{clock}"


def cpu_time(seconds: float) -> str:
    return f"{seconds:.3f}s" if seconds < 3600 else duration(int(seconds))


def byte_size(size: int) -> str:
    power = min((size.bit_length() - 1) // 10, len(_BYTE_UNITS) - 1) if size > 0 else 0
    return f"{size / 1024**power:.1f}{_BYTE_UNITS[power]}" if power else f"{size}B"
