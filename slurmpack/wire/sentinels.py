"""Slurm's reserved numbers."""

NO_VAL16, INFINITE16 = 0xFFFE, 0xFFFF
NO_VAL, INFINITE = 0xFFFFFFFE, 0xFFFFFFFF
NO_VAL64, INFINITE64 = 0xFFFFFFFFFFFFFFFE, 0xFFFFFFFFFFFFFFFF

PENDING_STEP = 0xFFFFFFFD
EXTERN_STEP = 0xFFFFFFFC
BATCH_STEP = 0xFFFFFFFB
INTERACTIVE_STEP = 0xFFFFFFFA


def known32(value: int | None) -> int | None:
    """The value, or None where a 32-bit field holds a sentinel."""
    return None if value in (NO_VAL, INFINITE) else value


def known64(value: int | None) -> int | None:
    """The value, or None where a 64-bit field holds a sentinel."""
    return None if value in (NO_VAL64, INFINITE64) else value
