"""When a job from scrontab runs."""

from __future__ import annotations

from slurmpack.wire import U32, Bitmap, HexBitmap, M, Str, record, wire


@record
class CronEntry:
    """pack_cron_entry. `line_start` and `line_end` are its place in the user's crontab."""

    flags: int = wire(U32)
    minute: Bitmap | None = wire(HexBitmap)
    hour: Bitmap | None = wire(HexBitmap)
    day_of_month: Bitmap | None = wire(HexBitmap)
    month: Bitmap | None = wire(HexBitmap)
    day_of_week: Bitmap | None = wire(HexBitmap)
    cronspec: str | None = wire(Str, means=M.free_text)
    line_start: int = wire(U32)
    line_end: int = wire(U32)
