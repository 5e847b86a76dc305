"""What all plots share: colours, axes for numbers and dates, and users' text shown as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from partreg.data.variables import Variable
from partreg.support.arrays import Floats

# Okabe and Ito's colours, which stay distinct under colour blindness, less the faint yellow.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#666666"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
SIZE = (6.4, 4.4)
_MOST_ENTRIES_INSIDE = 6
_MARKERS = "osD^v"
_SERIES = "partreg-series"


def labelled(frame: pd.DataFrame, x_label: str, y_label: str, **more: Any) -> pd.DataFrame:
    """Return a plot's frame, with the names of its axes in ``attrs``."""
    frame = frame.reset_index(drop=True)
    frame.attrs = {"x_label": x_label, "y_label": y_label, **more}
    return frame


def shown(variable: Variable, values: Floats) -> Any:
    """Return coordinates for a frame: dates as dates, durations as days, levels as positions."""
    return variable.decode(values) if variable.kind == "date" else values


def axis_name(variable: Variable) -> str:
    """Return the label of a predictor's axis."""
    return f"{variable.name} (days)" if variable.kind == "duration" else variable.name


def coordinates(axis: Any, values: pd.Series) -> Floats:
    """Return a frame's column as numbers on an axis, which shows dates if the column has them."""
    if values.dtype.kind != "M":
        return values.to_numpy(dtype=float)
    from matplotlib import dates

    zone = values.dt.tz
    axis.axis_date(zone)
    axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator(), tz=zone))
    return dates.date2num(values.to_numpy(dtype="datetime64[us]"))


def new_axes(size: tuple[float, float], rows: int = 1, columns: int = 1) -> Any:
    """Return a flat array of Axes of the given size in inches, on a new figure."""
    from matplotlib import pyplot

    inches = size[0] * columns, size[1] * rows
    _, axes = pyplot.subplots(rows, columns, figsize=inches, layout="constrained", squeeze=False)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return axes.ravel()


def name_axes(ax: Any, frame: pd.DataFrame) -> None:
    """Label both axes as the frame says, with the scale that its view has if that is not linear."""
    for name, axis in (("x", ax.xaxis), ("y", ax.yaxis)):
        label, scale = frame.attrs[f"{name}_label"], axis.get_scale()
        is_bent = f"{name}_scale" in frame.attrs and scale in ("log", "asinh")
        axis.set_label_text(f"{label} ({scale} scale)" if is_bent else label, **LITERAL)


def next_style(ax: Any, color: Any) -> tuple[Any, str]:
    """Return a colour and a marker that differ from those of the series already on the Axes."""
    drawn = sum(line.get_gid() == _SERIES for line in ax.lines)
    return color or COLORS[drawn % len(COLORS)], _MARKERS[drawn % len(_MARKERS)]


def draw_dots(ax: Any, x: Any, y: Any, color: Any, marker: str = "o") -> Any:
    """Draw a series of dots, smaller where there are many, and return it."""
    size = min(max(36 / max(len(x), 1) ** 0.5, 2.0), 5.5)
    (dots,) = ax.plot(x, y, marker, color=color, markersize=size, markeredgewidth=0, zorder=3)
    dots.set_gid(_SERIES)
    return dots


def bar_width(rows: pd.DataFrame) -> float:
    """Return the width of the lines that show intervals, thinner where there are many."""
    return min(max(60 / max(len(rows), 1), 0.15), 1.2)


@contextmanager
def view_near_estimates(ax: Any, frame: pd.DataFrame, axis: int) -> Iterator[None]:
    """Let a few huge intervals drawn in this block run off the Axes, not flatten the rest."""
    before = ax.dataLim.get_points().copy()
    yield
    estimates, widths = frame["estimate"].dropna(), (frame["upper"] - frame["lower"]).dropna()
    if len(estimates) and len(widths):
        reach = max((estimates.max() - estimates.min()) / 2, 2 * widths.median())
        low = min(before[0, axis], estimates.min() - reach)
        high = max(before[1, axis], estimates.max() + reach)
        points = ax.dataLim.get_points().copy()
        points[:, axis] = np.clip(points[:, axis], low, high)
        ax.dataLim.set_points(points)
        ax.autoscale_view()


def add_to_legend(ax: Any, entries: list[tuple[Any, str]], title: str | None = None) -> None:
    """Add (artist, label) pairs to the Axes' legend."""
    if (old := ax.get_legend()) is not None:
        texts = [text.get_text() for text in old.get_texts()]
        entries = [*zip(old.legend_handles, texts, strict=True), *entries]
    # A long legend would hide data wherever it stood inside the Axes.
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    place = beside if len(entries) > _MOST_ENTRIES_INSIDE else {"loc": "best"}
    # matplotlib drops a label that starts with an underscore, so the texts are set afterwards.
    legend = ax.legend(
        [artist for artist, _ in entries],
        ["?"] * len(entries),
        title=title,
        frameon=False,
        fontsize="small",
        **place,
        ncols=1 + len(entries) // 13,
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **LITERAL)
    legend.get_title().set(**LITERAL)
