"""A random forest: how much each predictor matters, in what way, and its calibration."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from partreg.core.support.checks import fraction, whole_number
from partreg.forests.fitted import FittedForest
from partreg.plots import marks
from partreg.plots.cell_list import listed
from partreg.plots.curve import layers_of, stacked
from partreg.plots.frames import axis_name, labelled
from partreg.plots.kinds import Kind
from partreg.plots.scene import Panel, axis_of, panel_of
from partreg.plots.view import curve_view
from partreg.scorecards import calibration

_DECILES = np.arange(1, 10) / 10
# More levels than the months are seldom in an order that means something, so they are ranked.
_MOST_IN_ORDER = 12


def importance_data(fitted: FittedForest, *, top: int = 20, alpha: float = 0.05) -> pd.DataFrame:
    """Return the ``top`` predictors and their intervals, with the most important first."""
    shares = fitted.importances["importance"]
    margins = ndtri(1 - fraction("alpha", alpha) / 2) * fitted.importances["se"]
    limits = {"lower": (shares - margins).clip(0), "upper": (shares + margins).clip(upper=1)}
    frame = shares.to_frame().assign(**limits)
    frame = frame.sort_values("importance", ascending=False, kind="stable")
    frame = frame.head(whole_number("top", top, most=50)).reset_index()
    name = "share of importance" if shares.any() else "no predictor clearly matters"
    return labelled(frame, name, "")


def importance_panel(frame: pd.DataFrame) -> Panel:
    """Arrange a bar for each predictor, with a line for its interval."""
    y, shares = np.arange(len(frame)) + 1, frame["importance"]
    longest = frame["upper"].fillna(shares).max()
    across = axis_of(frame, "x", limits=[0, 1.05 * longest or 1], tight=True)
    drawn = [
        marks.bars(0, y, shares, y, size=8),
        marks.bars(frame["lower"], y, frame["upper"], y, color="black"),
    ]
    return listed(frame, drawn, across, frame["predictor"])


def partial_data(fitted: FittedForest, *, predictor: str | None = None) -> pd.DataFrame:
    """Return the layers "curve" and "deciles" of a predictor, or the "dots" of its levels."""
    predictor = str(fitted.importances["importance"].idxmax()) if predictor is None else predictor
    frame = fitted.partial_dependence(predictor).set_axis(["x", "estimate"], axis=1)
    variables = fitted.schema.predictors.variables
    axis = [variable.name for variable in variables].index(predictor)
    variable, name = variables[axis], f"mean predicted {fitted.schema.estimand}"
    name += " per unit of exposure" * (fitted.sample.exposure is not None)
    if variable.categorical:
        if len(frame) > _MOST_IN_ORDER:
            frame = frame.sort_values("estimate", ascending=False, kind="stable")
        frame = labelled(frame.assign(layer="dots")[["layer", "x", "estimate"]], name, predictor)
    else:
        deciles = np.nanquantile(fitted.sample.x[axis], _DECILES, method="inverted_cdf")
        layers = {"curve": frame.assign(x=variable.encode(frame["x"]))}
        frame = stacked(layers | {"deciles": pd.DataFrame({"x": deciles})}, variable)
        frame = labelled(frame, axis_name(variable), name)
    if fitted.schema.treatment:
        frame.attrs["zero_axis"] = "x" if variable.categorical else "y"
    return frame


def partial_view(frame: pd.DataFrame, x_scale: Any = None, y_scale: Any = None) -> dict[str, Any]:
    """Return the view of the curve. Levels are listed, and need none."""
    if "dots" not in set(frame["layer"]):
        return curve_view(frame, x_scale, y_scale)
    if {x_scale, y_scale} - {None, "linear"}:
        raise ValueError("the plot of a category has only linear scales")
    return {}


def partial_panel(frame: pd.DataFrame) -> Panel:
    """Arrange the curve above a rug of the deciles, or a dot for each level."""
    dots, curve, deciles = layers_of(frame, "dots", "curve", "deciles")
    if len(dots):
        drawn = [marks.dots(dots["estimate"], np.arange(len(dots)) + 1)]
        panel = listed(frame, drawn, axis_of(frame, "x"), [*map(str, dots["x"])])
        panel.y.label = frame.attrs["y_label"]
        return panel
    up = axis_of(frame, "y")
    low, high = up.scale.forward(up.limits)
    foot, top = up.scale.inverse(low - np.array([0.09, 0.05]) * (high - low or 1))
    rug = marks.bars(deciles["x"], foot, deciles["x"], top, color=marks.GREY)
    drawn = [rug, marks.line(curve["x"], curve["estimate"], size=1.5)]
    return panel_of(frame, drawn, y=replace(up, limits=[foot, *up.limits]))


def calibration_data(
    fitted: FittedForest, *, alpha: float = 0.05, band: bool = True
) -> pd.DataFrame:
    """Return the calibration of the values out of bag, with a dot for each tenth of the rows."""
    if fitted.schema.treatment:
        raise ValueError("kind='calibration' compares means of y, not effects")
    rows = replace(fitted.sample, x=(fitted.sample.y - fitted.errors)[np.newaxis])
    x, y, weights, _ = calibration.sorted_rows(rows)
    starts = np.unique(x.searchsorted(np.quantile(x, [0, *_DECILES], method="inverted_cdf")))
    mass, *totals = (np.add.reduceat(weights * values, starts) for values in (1, x, y))
    dots = {"x": totals[0] / mass, "estimate": totals[1] / mass, "n": np.diff([*starts, len(x)])}
    band &= bool(np.isin(y, (0, 1)).all() or rows.trials is not None)
    layers = calibration.row_layers(rows, fraction("alpha", alpha), True, band, fitted.growth.seed)
    return calibration.framed({"dots": pd.DataFrame(dots), **layers}, fitted.schema.response)


FOREST_PLOTS = {
    "importance": Kind(importance_data, importance_panel),
    "partial": Kind(partial_data, partial_panel, partial_view),
    "calibration": Kind(calibration_data, calibration.calibration_panel),
}
