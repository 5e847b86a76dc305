"""A plot's view: the scale, limits and ticks of each axis, which its frame's ``attrs`` hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from partreg.results.scales import Scale, choose_scale, tick_label
from partreg.support.arrays import Floats

# Lines and bands stay in view beyond the outer dots for this share of the dots' range.
_X_REACH = 0.12
# Intervals stay in view beyond the estimates for this share of their range, or typical widths.
_Y_REACH, _Y_WIDTHS = 0.5, 1.5
# A response is best read in its own units, so its tail must be this much longer than that of x.
_Y_TOLERANCE = 2.5


def _numbers(values: pd.Series) -> Floats:
    """Return a column as numbers, with dates as days since 1970."""
    if values.dtype.kind != "M":
        return values.to_numpy(dtype=float)
    return (values.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _described(axis: str, scale: Scale, limits: Any) -> dict[str, Any]:
    low, high = map(float, limits)
    return {
        f"{axis}_scale": scale.name,
        f"{axis}_width": scale.width,
        f"{axis}_limits": [low, high],
        f"{axis}_ticks": scale.ticks(low, high),
    }


def _forced(frame: pd.DataFrame, axis: str, name: str | None) -> str | None:
    """Return the scale that an axis must have: linear for dates and levels."""
    if frame[axis].dtype.kind != "M" and not frame.attrs.get(f"{axis}_levels"):
        return name
    if name not in (None, "linear"):
        raise ValueError(f"{axis}_scale={name!r} needs numbers, not dates or levels")
    return "linear"


def _x_limits(scale: Scale, anchors: Floats, ends: Any) -> Floats:
    """Return the range of the anchors, and a little more of what is drawn beyond them."""
    at, ends = scale.forward(np.unique(anchors)), scale.forward(ends)
    if len(at) < 2:
        return scale.inverse(ends)
    # A few dots stand for wide cells, which reach about half way to where another dot would be.
    before, after = np.maximum(_X_REACH * np.ptp(at), 0.6 * np.diff(at)[[0, -1]])
    return scale.inverse([max(ends[0], at[0] - before), min(ends[1], at[-1] + after)])


def _y_limits(scale: Scale, rows: pd.DataFrame) -> Floats:
    """Return the range of the estimates and intervals, less the reach of a few huge ones."""
    lower, upper = scale.forward(rows["lower"]), scale.forward(rows["upper"])
    # A band's own centre can be wild where the band is, so it sets the view only if it is alone.
    drawn = rows[(rows["layer"] != "band") & rows["estimate"].notna()]
    estimates = scale.forward((drawn if len(drawn) else rows)["estimate"])
    estimates = estimates[np.isfinite(estimates)]
    if not len(estimates):
        return scale.inverse([0.0, 1.0])
    with np.errstate(invalid="ignore"):
        widths = pd.Series(upper - lower).replace(np.inf, np.nan)
    typical = widths.groupby(rows["layer"].to_numpy()).median().max()
    reach = np.fmax(_Y_REACH * np.ptp(estimates), _Y_WIDTHS * typical)
    low, high = np.nanmin(np.r_[estimates, lower]), np.nanmax(np.r_[estimates, upper])
    return scale.inverse([max(low, estimates.min() - reach), min(high, estimates.max() + reach)])


def curve_view(frame: pd.DataFrame, x_scale: str | None, y_scale: str | None) -> dict[str, Any]:
    """Return the view of a curve's layers. The dots set it, or else the middle of each cell."""
    rows = frame.assign(x=_numbers(frame["x"]), n=frame.get("n", 1.0)).fillna({"n": 1.0})
    anchors = rows[rows["layer"] == "dots"]
    if not len(anchors):
        cell = rows["cell"].where(rows["cell"] >= 0, -1 - np.arange(len(rows)))
        keys = [cell, *([rows["group"].astype(str)] if "group" in rows else [])]
        anchors = rows.groupby(keys)[["x", "estimate", "n"]].median()
    x, ends = anchors["x"].to_numpy(), (rows["x"].min(), rows["x"].max())
    # The dots alone say whether the tail is long, unless a line or a band rules out a log scale.
    span = ends[0] if ends[0] <= 0 else x.min(), x.max()
    across = choose_scale(x, anchors["n"], span, _forced(frame, "x", x_scale))
    low, high = limits = _x_limits(across, x, ends)
    # Going to a scale and back may round a limit past the outermost dot.
    rows = rows[rows["x"].between(min(low, x.min()), max(high, x.max())) | rows["x"].isna()]
    anchors = anchors.dropna(subset="estimate")
    y = anchors["estimate"].to_numpy()
    ends = y.min(initial=np.inf), y.max(initial=-np.inf)
    # The response bends only where it follows x into a long tail, and never for a probability.
    if y_scale is None and (across.name == "linear" or 0 <= ends[0] <= ends[1] <= 1):
        y_scale = "linear"
    with_zero = [0.0] * ("zero_axis" in frame.attrs and y_scale != "log")
    ends = min([ends[0], *with_zero]), max([ends[1], *with_zero])
    up = choose_scale(y, anchors["n"], ends, y_scale, _Y_TOLERANCE)
    shown = np.sort([*_y_limits(up, rows), *with_zero])[[0, -1]]
    return _described("x", across, limits) | _described("y", up, shown)


def map_view(frame: pd.DataFrame, x_scale: str | None, y_scale: str | None) -> dict[str, Any]:
    """Return the view of a map, which shows every polygon."""
    cells = frame.drop_duplicates(frame.columns.intersection(["group", "cell"]))
    view: dict[str, Any] = {}
    for axis, name in (("x", x_scale), ("y", y_scale)):
        corners, means = _numbers(frame[axis]), _numbers(cells[f"{axis}_mean"])
        ends = corners.min(), corners.max()
        scale = choose_scale(means, cells["n"], ends, _forced(frame, axis, name))
        view |= _described(axis, scale, ends)
    return view


def _set_scale(ax: Any, name: str, view: Any, is_empty: bool) -> None:
    """Give an Axes the view's scale, unless the user or an earlier plot has settled it."""
    from matplotlib.ticker import FixedLocator, NullLocator

    axis, set_scale = getattr(ax, f"{name}axis"), getattr(ax, f"set_{name}scale")
    wanted = view[f"{name}_scale"]
    if axis.get_scale() == "log" and view[f"{name}_limits"][0] <= 0:
        # A log scale would hide part of this plot.
        set_scale("linear")
    elif is_empty and axis.get_scale() == "linear" != wanted:
        set_scale(wanted, **({"linear_width": view[f"{name}_width"]} if wanted == "asinh" else {}))
        axis.set_major_locator(FixedLocator(view[f"{name}_ticks"]))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(tick_label)


@contextmanager
def showing(ax: Any, frame: pd.DataFrame) -> Iterator[None]:
    """Show the frame's view of what this block draws, and all that the Axes showed before."""
    if "x_limits" not in frame.attrs:
        yield
        return
    from matplotlib import dates

    before, is_empty = ax.dataLim.get_points().copy(), not ax.has_data()
    for name in "xy":
        _set_scale(ax, name, frame.attrs, is_empty)
    yield
    limits = np.transpose([frame.attrs["x_limits"], frame.attrs["y_limits"]])
    for column, name in enumerate("xy"):
        if name in frame and frame[name].dtype.kind == "M":
            limits[:, column] += dates.date2num(np.datetime64(0, "s"))
    ax.dataLim.set_points(np.array([np.fmin(before[0], limits[0]), np.fmax(before[1], limits[1])]))
    ax.autoscale_view()
