"""Two predictors: a map of the cells, coloured by their estimates."""

import numpy as np
import pandas as pd

from partreg.core.support.checks import one_of
from partreg.fitting.estimation import Estimation
from partreg.fitting.parts import estimate
from partreg.maps.outlines import outlines
from partreg.maps.region import data_region
from partreg.plots import marks
from partreg.plots.curve import estimates
from partreg.plots.frames import axis_name, labelled, shown
from partreg.plots.scene import Axis, Panel, axis_of, panel_of


def map_data(estimation: Estimation, *, value: str = "estimate") -> pd.DataFrame:
    """Return a row for each corner of each polygon, in order, with its cell's value and mean."""
    fitted = estimation.measured(estimate, data_region)
    variables, response = fitted.variables, fitted.estimand
    if len(variables) != 2:
        raise ValueError(f"kind='map' needs two predictors, not {len(variables)}")
    names = {"estimate": response, "se": f"standard error of {response}", "n": "rows"}
    values = estimates(fitted, 0.05).set_index("cell")[one_of("value", value, names)]
    cells, polygons = zip(*outlines(fitted), strict=True)
    piece = np.repeat(np.arange(len(cells)), [len(polygon) for polygon in polygons])
    cell, corners = np.array(cells)[piece], np.array([c for polygon in polygons for c in polygon])
    x, y = map(shown, variables, corners.T)
    columns = {"piece": piece, "cell": cell, "x": x, "y": y, "value": values[cell].to_numpy(float)}
    for row, (name, variable) in enumerate(zip(("x_mean", "y_mean"), variables, strict=True)):
        columns[name] = shown(variable, fitted.moments.mean[row, cell])
    columns["n"] = fitted.moments.count[cell]
    across, up = ([str(level) for level in variable.levels] for variable in variables)
    details = {"value_label": names[value], "x_levels": across, "y_levels": up}
    x_label, y_label = map(axis_name, variables)
    return labelled(pd.DataFrame(columns), x_label, y_label, **details)


def map_panel(frame: pd.DataFrame) -> Panel:
    """Arrange the polygons, with a colour bar."""
    values = {"piece": frame["piece"], "value": frame["value"]}
    polygons = marks.mark("polygon", {"x": frame["x"], "y": frame["y"]}, values)
    axes = {name: axis_of(frame, name, tight=True) for name in "xy"}
    fill = Axis(frame.attrs["value_label"], frame["value"].to_numpy())
    return panel_of(frame, [polygons], fill=fill, **axes)
