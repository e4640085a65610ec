"""`spool rebuild` on a large log."""

import re
from datetime import datetime, timedelta
from functools import partial

from benchmarks.harness import Figure, row
from tests.recordings import lost

_IDS_PER_COPY, _SECONDS_PER_COPY = 30, 120
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d")
_ID = re.compile(r"(?<![\w-])20[0-2]\d(?![\d-])")
_LISTED_COPIES = 1000


def _copies(text, numbers):
    """The recorded outage again and again, each time later and with other job ids."""
    ids, minutes = sorted(set(_ID.findall(text))), sorted(set(_TIME.findall(text)))
    template = _TIME.sub(lambda found: f"{{{len(ids) + minutes.index(found[0])}}}", text)
    template = _ID.sub(lambda found: f"{{{ids.index(found[0])}}}", template)
    for number in numbers:
        later = timedelta(seconds=number * _SECONDS_PER_COPY, days=-3000)
        times = (f"{datetime.fromisoformat(minute) + later:%FT%H:%M}" for minute in minutes)
        yield template.format(*(int(id_) + number * _IDS_PER_COPY for id_ in ids), *times)


def write_outage(folder, size):
    """A log of that many bytes, whose last tenth lies after the listed runaways began."""
    log, known = ((lost("22.05") / name).read_text() for name in ("slurmctld.log", "known.psv"))
    count = max(1, size // len(log))
    folder.mkdir()
    with (folder / "slurmctld.log").open("w") as file:
        file.writelines(_copies(log, range(count)))
    header, _, rows = known.partition("\n")
    listed = "".join(_copies(rows, range(count * 9 // 10, count)[:_LISTED_COPIES])).splitlines()
    indexed = (re.sub(r"\d+(?=\|\d+\|lab$)", str(n), line) for n, line in enumerate(listed, 1))
    (folder / "known.psv").write_text("\n".join((header, *indexed)))


def _rebuild(bench, size):
    folder = bench.made(write_outage, size)
    names = sorted(lost("22.05").glob("sacctmgr-*.psv"))
    flags = "--known", folder / "known.psv", "--release", "22.05", "--names", *names
    # The log alone has no owner for the jobs that are not listed.
    return bench.writing("spool", "rebuild", folder / "slurmctld.log", *flags, statuses=(1,))


@row
def rebuild_scaling(bench):
    sizes = bench.scaled(20_000_000), bench.scaled(200_000_000)
    timers = (partial(lambda size: _rebuild(bench, size).seconds, size) for size in sizes)
    small, large = bench.medians(*timers)
    measured = f"{large:.1f} s for {sizes[1] / 1e6:.0f} MB; {small:.1f} s for a tenth"
    yield Figure("spool rebuild, ten times the log", measured, large / small, "× the time", 11)


@row
def rebuild_memory(bench):
    size = bench.scaled(2_000_000_000)
    cost = _rebuild(bench, size)
    work = f"spool rebuild, a {size / 1e9:.2f} GB log"
    yield Figure(work, f"{cost.seconds:.0f} s", cost.megabytes, " MB", 600)
