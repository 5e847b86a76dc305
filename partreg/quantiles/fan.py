"""One numeric predictor: a fan of the quantiles of y."""

from typing import Any

import numpy as np
import pandas as pd

from partreg.core.support.arrays import Floats
from partreg.core.support.checks import fraction
from partreg.fitting.estimation import Estimation
from partreg.fitting.fitted import Fitted
from partreg.fitting.points import place
from partreg.fitting.prediction import fill_missing, predict
from partreg.plots import marks
from partreg.plots.curve import only_predictor
from partreg.plots.frames import axis_name, labelled, shown
from partreg.plots.scene import Panel, panel_of
from partreg.quantiles.distribution import Outcomes
from partreg.quantiles.strips import Strips

_CURVE_POINTS = 201


def fan_data(estimation: Estimation, *, q: Any = (0.1, 0.25, 0.5, 0.75, 0.9)) -> pd.DataFrame:
    """Return quantiles of y at the mean of x in each cell, or all along a curve."""
    fitted = estimation.fitted
    variable = only_predictor(fitted, "fan")
    cells = fitted.occupied[fitted.located.count[fitted.occupied] > 0]
    if fitted.schema.treatment:
        raise ValueError("the fan shows the distribution of y, and not a treatment's effects")
    if fitted.is_adjusted:
        raise ValueError(
            "the fan shows the distribution of y in each cell, which would ignore the controls, "
            "effects or exposure. Plot fits with quantile= on one Axes instead"
        )
    levels = np.unique([fraction("q", level) for level in np.ravel(q).tolist()])
    if not len(levels):
        raise ValueError("q must hold at least one level")
    outcomes, is_curved = estimation.remembered(Outcomes), fitted.settings.degree > 0
    if is_curved:
        points = place(fitted, [_along_curve(fitted, outcomes.strips)])
    elif len(cells) == 1:
        # A lone cell has no neighbour to join, and runs to the ends of the data.
        x = np.unique([fitted.moments.low[0].min(), fitted.moments.high[0].max()])
        points = place(fitted, [x], cells.repeat(len(x)))
    else:
        points = place(fitted, [fitted.moments.mean[0, cells]], cells)
    x, cells = points.x[0], points.cell
    found = fill_missing(
        fitted, points, outcomes.quantiles(levels)(points, predict(fitted, points))
    )
    columns = {
        "q": np.repeat(levels, len(cells)),
        "cell": np.tile(cells.astype(np.int64), len(levels)),
        "x": shown(variable, np.tile(x, len(levels))),
        "estimate": found.T.ravel(),
    }
    names = axis_name(variable), fitted.schema.response
    return labelled(pd.DataFrame(columns), *names, is_curved=is_curved)


def _along_curve(fitted: Fitted, strips: Strips) -> Floats:
    """Return points that follow the curve, and lie on each side of every step in its spread."""
    low, high = (
        ends[0, fitted.located.count > 0] for ends in (fitted.moments.low, fitted.moments.high)
    )
    lattice = fitted.partition.present.lattice()
    steps = np.append(strips.cuts, [] if lattice is None else lattice.edges[0])
    beside = np.nextafter(steps, [[-np.inf], [np.inf]]).ravel()
    x = np.unique(np.r_[np.linspace(low.min(), high.max(), _CURVE_POINTS), low, high, beside])
    return x[(x >= low.min()) & (x <= high.max())]


def fan_panel(frame: pd.DataFrame) -> Panel:
    """Shade between the outermost levels, then the next two, and draw any middle one as a line."""
    lines = {q: rows.sort_values("x") for q, rows in frame.groupby("q")}
    levels, drawn = list(lines), []
    x, pairs = lines[levels[0]]["x"], len(levels) // 2
    for depth, (low, high) in enumerate(zip(levels[:pairs], levels[::-1], strict=False)):
        limits = lines[low]["estimate"], lines[high]["estimate"]
        label = f"{100 * low:g}% to {100 * high:g}%"
        drawn.append(marks.ribbon(x, *limits, alpha=0.2 + 0.3 * depth / pairs, label=label))
    if len(levels) % 2:
        middle, label = lines[levels[pairs]]["estimate"], f"{100 * levels[pairs]:g}%"
        drawn.append(marks.line(x, middle, size=1.5, label=label))
        drawn += [] if frame.attrs.get("is_curved") else [marks.dots(x, middle)]
    return panel_of(frame, drawn)
