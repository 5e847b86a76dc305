"""Two predictors: a map of the cells, coloured by their estimates."""

from typing import Any

import numpy as np
import pandas as pd

from partreg.results.measuring import Measuring
from partreg.results.plots import canvas
from partreg.results.plots.curve import estimates
from partreg.results.plots.outlines import outlines
from partreg.support.checks import one_of

_MOST_TICKS = 40


def map_data(results: Measuring, *, value: str = "estimate") -> pd.DataFrame:
    """Return a row for each corner of each polygon, in order, with its cell's value and mean."""
    fitted = results.measured("estimate", "footprint")
    variables, response = fitted.variables, fitted.estimand
    if len(variables) != 2:
        raise ValueError(f"kind='map' needs two predictors, not {len(variables)}")
    names = {"estimate": response, "se": f"standard error of {response}", "n": "rows"}
    values = estimates(fitted, 0.05).set_index("cell")[one_of("value", value, names)]
    cells, polygons = zip(*outlines(fitted), strict=True)
    piece = np.repeat(np.arange(len(cells)), [len(polygon) for polygon in polygons])
    cell, corners = np.array(cells)[piece], np.array([c for polygon in polygons for c in polygon])
    x, y = map(canvas.shown, variables, corners.T)
    columns = {"piece": piece, "cell": cell, "x": x, "y": y, "value": values[cell].to_numpy(float)}
    for row, (name, variable) in enumerate(zip(("x_mean", "y_mean"), variables, strict=True)):
        columns[name] = canvas.shown(variable, fitted.moments.mean[row, cell])
    columns["n"] = fitted.moments.count[cell]
    across, up = ([str(level) for level in variable.levels] for variable in variables)
    details = {"value_label": names[value], "x_levels": across, "y_levels": up}
    x_label, y_label = map(canvas.axis_name, variables)
    return canvas.labelled(pd.DataFrame(columns), x_label, y_label, **details)


def draw_map(ax: Any, frame: pd.DataFrame, color: Any) -> Any:
    """Draw the polygons with a colour bar, and return them. ``color`` names a colour map."""
    from matplotlib import colormaps
    from matplotlib.collections import PolyCollection

    axes = {"x": ax.xaxis, "y": ax.yaxis}
    corners = np.column_stack([canvas.coordinates(axis, frame[n]) for n, axis in axes.items()])
    starts = np.flatnonzero(np.diff(frame["piece"], prepend=-1))
    polygons = PolyCollection(
        np.split(corners, starts[1:]),
        array=frame["value"].to_numpy()[starts],
        cmap=colormaps.get_cmap(color or "viridis").with_extremes(bad="0.85"),
        # A cell may come in several pieces, between which no seam should show.
        edgecolors="face",
        linewidths=0.75,
    )
    ax.add_collection(polygons)
    ax.margins(0)
    if frame["x"].dtype.kind != "M" and ax.get_xscale() == "linear":
        # The colour bar leaves less room for long labels, such as longitudes.
        ax.locator_params(axis="x", nbins=5)
    for name, axis in axes.items():
        if levels := frame.attrs[f"{name}_levels"]:
            step = 1 + len(levels) // _MOST_TICKS
            crowded = name == "x" and sum(map(len, levels)) > 45
            positions = range(0, len(levels), step)
            axis.set_ticks(positions, levels[::step], rotation=90 * crowded, **canvas.LITERAL)
    ax.figure.colorbar(polygons, ax=ax).set_label(frame.attrs["value_label"], **canvas.LITERAL)
    return polygons
