"""Figures as image files. matplotlib is loaded only when one is asked for."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

from slurmpack.errors import OutputError
from slurmpack.loading import require
from slurmpack.output.atomic import Claim, atomic_file, refuse_overwriting
from slurmpack.terminal import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FORMATS = ("png", "svg", "pdf")
_LONGEST_LABEL = 60
_YEAR_2200 = 7_258_118_400
_claims: dict[str, Claim] = {}
"""From `check_plot_path` to `saved_figure`, so that a file that appears meanwhile is kept."""


def check_plot_path(path: str, *, inputs: Sequence[str], force: bool) -> None:
    """Call before reading, so that a long run doesn't end in a refusal."""
    if _format_of(path) not in _FORMATS:
        raise OutputError(f"{path}: a plot's name ends in .{', .'.join(_FORMATS)}")
    require("matplotlib", extra="plot", purpose="a plot")
    refuse_overwriting(path, inputs=inputs, force=force)
    _claims[path] = Claim(path)


def _format_of(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


@contextmanager
def saved_figure(path: str, width: float, height: float) -> Iterator[Figure]:
    """Sizes are in inches. No window opens, and no label is read as TeX."""
    import matplotlib
    from matplotlib.figure import Figure

    settings = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        with atomic_file(path, None, _claims.pop(path, None)) as file:
            figure.savefig(file, format=_format_of(path), dpi=110)


def short_label(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "..."


def is_date(epoch: float | None) -> bool:
    """Whether matplotlib and pandas can show it. A damaged time can be anything."""
    return epoch is not None and 0 <= epoch < _YEAR_2200


def time_position(epoch: float) -> float:
    """Where a moment lies on an axis that `show_times` labels."""
    from matplotlib.dates import date2num

    return float(date2num(datetime.fromtimestamp(epoch).astimezone()))  # type: ignore[no-untyped-call]


def show_times(axes: Axes, epoch: float) -> None:
    """Labels the x axis in the zone that TZ gives at `epoch`."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    zone = datetime.fromtimestamp(epoch).astimezone().tzinfo
    locator = AutoDateLocator(zone, minticks=3)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    formatter = ConciseDateFormatter(locator, zone)  # type: ignore[no-untyped-call]
    formatter.formats[-1] = formatter.zero_formats[-1] = "%H:%M:%S"
    formatter.offset_formats[-1] = formatter.offset_formats[-2]
    axes.xaxis.set_major_formatter(formatter)
    axes.set_xlabel(f"time ({zone})")
