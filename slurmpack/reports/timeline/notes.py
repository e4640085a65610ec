"""What the reader of a timeline must know about its times."""

from __future__ import annotations

import math
from collections.abc import Iterator

from slurmpack.protocol.state import QUEUE_FILE
from slurmpack.reports.timeline.clocks import Clock
from slurmpack.reports.timeline.merging import File, Timeline
from slurmpack.sources.record import Note
from slurmpack.sources.state.identity import split_path
from slurmpack.terminal import counted

_LISTED_NAMES = 3


def time_notes(timeline: Timeline, is_day_given: bool) -> Iterator[Note]:
    for name, file in timeline.files.items():
        if file.clock and file.clock.against:
            yield Note(_estimate(file.clock), name)
        if file.basis == "time_of_day" and file.entries and not is_day_given:
            yield Note(_day(timeline, file), name)
        if untimed := file.entries[False]:
            is_placed = file.span and file.shift is not None
            place = "beside their neighbours in the file" if is_placed else "last, in file order"
            yield Note(f"{counted(untimed, 'record')} with no time; shown {place}", name)
    dated = {name: file for name, file in timeline.files.items() if file.basis and file.entries}
    # slurmctld's own clock dates both its queue and the jobs that it saves beside it.
    for folder, name in map(split_path, list(dated)):
        if name == "job_state" and folder + QUEUE_FILE in dated:
            del dated[folder + name]
    unchecked = [name for name, file in dated.items() if not file.clock]
    if unchecked and len(dated) > 1:
        names = ", ".join(unchecked[:_LISTED_NAMES]) + ", ..." * (len(unchecked) > _LISTED_NAMES)
        yield Note(
            f"the clock of {counted(len(unchecked), 'file')} is taken as right, as no other file "
            f"saw the same packets (--clock-offset corrects one): {names}"
        )


def _estimate(clock: Clock) -> str:
    if math.isfinite(clock.accuracy):
        accuracy = f"to within {math.ceil(round(clock.accuracy * 1e6, 1)) / 1e6:.6f}s"
    else:
        accuracy = "which includes an unknown travel time, as messages went one way only"
    text = (
        f"{clock.offset + 0:+.6f}s is added to its times, {accuracy}; "
        f"estimated from {counted(clock.messages, 'message')} that {clock.against} saw too"
    )
    if clock.strays:
        text += f" ({clock.strays} more disagree by over a second: was a clock set meanwhile?)"
    return text


def _day(timeline: Timeline, file: File) -> str:
    text = "has only times of day"
    others = timeline.span("capture") or timeline.span("message")
    if not (file.day and file.span and others) or file.shift is None:
        return f"{text}, and no other input tells the day; shown last, unless you give --date"
    text += f"; placed on {file.day}, in the zone of TZ, to be nearest to the other input"
    if file.span[0] + file.shift > others[1] or file.span[1] + file.shift < others[0]:
        text += ", which it doesn't overlap: was it traced in another zone?"
    return f"{text} (--date overrides)"
