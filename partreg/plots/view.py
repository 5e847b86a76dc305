"""A plot's view: the scale and limits of each axis, which its frame's ``attrs`` hold."""

from typing import Any

import numpy as np
import pandas as pd

from partreg.core.support.arrays import Floats
from partreg.plots.frames import numbers
from partreg.plots.scales import Scale, choose_scale

# Lines and bands stay in view beyond the outer dots for this share of the dots' range.
_X_REACH = 0.12
# Intervals stay in view beyond the estimates for this share of their range, or typical widths.
_Y_REACH, _Y_WIDTHS = 0.5, 1.5
# A response is best read in its own units, so its tail must be this much longer than that of x.
_Y_TOLERANCE = 2.5
_LINEAR = Scale()


def _described(axis: str, scale: Scale, limits: Any) -> dict[str, Any]:
    found = {"scale": scale.name, "width": scale.width, "limits": [*map(float, limits)]}
    return {f"{axis}_{name}": value for name, value in found.items()}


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


def estimate_limits(rows: pd.DataFrame, scale: Scale = _LINEAR) -> Floats:
    """Return the range of the estimates and intervals, less the reach of a few huge ones."""
    lower, upper = scale.forward(rows["lower"]), scale.forward(rows["upper"])
    layer = np.broadcast_to(rows.get("layer", "dots"), len(rows))
    # A band's own centre can be wild where the band is, so it sets the view only if it is alone.
    drawn = rows[(layer != "band") & rows["estimate"].notna()]
    estimates = scale.forward((drawn if len(drawn) else rows)["estimate"])
    estimates = estimates[np.isfinite(estimates)]
    if not len(estimates):
        return np.empty(0)
    with np.errstate(invalid="ignore"):
        widths = pd.Series(upper - lower).replace(np.inf, np.nan)
    typical = widths.groupby(layer).median().max()
    reach = np.fmax(_Y_REACH * np.ptp(estimates), _Y_WIDTHS * typical)
    low, high = np.nanmin(np.r_[estimates, lower]), np.nanmax(np.r_[estimates, upper])
    return scale.inverse([max(low, estimates.min() - reach), min(high, estimates.max() + reach)])


def curve_view(frame: pd.DataFrame, x_scale: Any = None, y_scale: Any = None) -> dict[str, Any]:
    """Return the view of a curve's layers. The dots set it, or else the middle of each cell."""
    rows = frame.assign(x=numbers(frame["x"]), n=frame.get("n", 1.0)).fillna({"n": 1.0})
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
    # The scale of y is linear if that of x is, and always for a probability.
    if y_scale is None and (across.name == "linear" or 0 <= ends[0] <= ends[1] <= 1):
        y_scale = "linear"
    with_zero = [0.0] * ("zero_axis" in frame.attrs and y_scale != "log")
    ends = min([ends[0], *with_zero]), max([ends[1], *with_zero])
    up = choose_scale(y, anchors["n"], ends, y_scale, _Y_TOLERANCE)
    shown = np.sort([*estimate_limits(rows, up), *with_zero] or up.inverse([0, 1]))[[0, -1]]
    return _described("x", across, limits) | _described("y", up, shown)


def map_view(frame: pd.DataFrame, x_scale: Any = None, y_scale: Any = None) -> dict[str, Any]:
    """Return the view of a map, which shows every polygon."""
    cells = frame.drop_duplicates(frame.columns.intersection(["group", "cell"]))
    view: dict[str, Any] = {}
    for axis, name in (("x", x_scale), ("y", y_scale)):
        corners, means = numbers(frame[axis]), numbers(cells[f"{axis}_mean"])
        ends = corners.min(), corners.max()
        scale = choose_scale(means, cells["n"], ends, _forced(frame, axis, name))
        view |= _described(axis, scale, ends)
    return view
