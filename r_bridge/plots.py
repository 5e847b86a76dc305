"""Plots: their data, and their scenes in the form in which R draws them."""

from typing import Any

import numpy as np
import pandas as pd

from partreg.plots import curve, marks, view
from partreg.plots.scales import tick_label
from partreg.plots.scene import Axis, Panel
from r_bridge.fits import find
from r_bridge.sequences import restore


def _axis(axis: Axis) -> dict[str, Any]:
    names = axis.names
    if names is None and axis.ticks is not None:
        # Not every device of R has the minus sign.
        names = [tick_label(tick).replace("\N{MINUS SIGN}", "-") for tick in axis.ticks]
    texts = {"label": axis.title(axis.scale.name), "names": names and np.array(names, object)}
    return vars(axis) | texts | {"named": axis.names is not None}


def _mark(mark: marks.Mark, up: Axis) -> dict[str, Any]:
    points = mark.points
    if up.scale.name == "log":
        # R would drop a limit of 0 or less, which should run off the plot.
        floor = up.limits[0] / 1000
        points = {n: np.maximum(v, floor) if n[0] == "y" else v for n, v in points.items()}
    symbol = mark.symbol or marks.SYMBOLS[mark.series % len(marks.SYMBOLS)]
    return vars(mark) | {
        "points": pd.DataFrame(points),
        "symbol": symbol,
        "series": mark.series + 1,
    }


def _panel(panel: Panel) -> dict[str, Any]:
    drawn = [_mark(mark, panel.y) for mark in panel.marks]
    return vars(panel) | {"marks": drawn, "x": _axis(panel.x), "y": _axis(panel.y)}


def plot(source: dict[str, Any], with_scene: bool, **options: Any) -> dict[str, Any]:
    """Return the data of a plot of a fit or a sequence, and its scene if asked."""
    model = find(**source) if "token" in source else restore(source)
    frame = model.plot_data(**options)
    if frame.attrs["kind"] == "diagnostics" and frame["x"].dtype.kind == "i":
        # R counts cells from 1.
        frame["x"] += 1
    found = {"frame": frame, "labels": frame.attrs}
    if not with_scene:
        return found
    scene = model._scene(frame)
    return found | {
        "panels": [*map(_panel, scene.panels)],
        "grid": np.array(scene.grid()),
        "by": scene.by,
        "groups": np.array(scene.groups, object),
        "colours": np.resize(marks.COLORS, len(scene.groups)).astype(object),
    }


def layer_rows(handle: dict[str, Any], groups: int, **options: Any) -> pd.DataFrame:
    """Return the curve of one of the groups that share a panel of a ggplot."""
    frame = find(**handle).plot_data("curve", **curve.overlay_defaults(groups) | options)
    return frame[frame["layer"] != "breaks"]


def layer_view(rows: pd.DataFrame) -> dict[str, Any]:
    """Return the limits that keep these curves in view."""
    found = view.curve_view(rows, "linear", "linear")
    return {name: np.array(found[f"{name}_limits"]) for name in "xy"}
