"""One numeric predictor: a fan of the quantiles of y."""

from typing import Any

import numpy as np
import pandas as pd

from partreg.results.measuring import Measuring
from partreg.results.plots import marks
from partreg.results.plots.curve import only_predictor
from partreg.results.plots.frames import axis_name, labelled, shown
from partreg.results.plots.scene import Panel, panel_of
from partreg.results.points import place
from partreg.results.prediction import predict
from partreg.support.checks import fraction


def fan_data(results: Measuring, *, q: Any = (0.1, 0.25, 0.5, 0.75, 0.9)) -> pd.DataFrame:
    """Return quantiles of y at the mean of x in each cell, or in each strip of a curve."""
    fitted = results.measured()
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
    moments, outcomes = fitted.moments, results.outcomes
    x, is_curved = moments.mean[0, cells], fitted.settings.degree > 0
    if outcomes.moments is not None:
        strips = np.flatnonzero(outcomes.moments.count * fitted.located.count[outcomes.strips.cell])
        x, cells = outcomes.moments.mean[0, strips], outcomes.strips.cell[strips]
    if is_curved or len(cells) == 1:
        # A curve runs to the ends of the data, as does a lone cell, which has no neighbour to join.
        inner = slice(None) if is_curved else slice(0)
        x = np.r_[moments.low[0].min(), x[inner], moments.high[0].max()]
        cells = np.r_[cells[:1], cells[inner], cells[-1:]]
        x, distinct = np.unique(x, return_index=True)
        cells = cells[distinct]
    points = place(fitted, [x], cells)
    columns = {
        "q": np.repeat(levels, len(cells)),
        "cell": np.tile(cells.astype(np.int64), len(levels)),
        "x": shown(variable, np.tile(x, len(levels))),
        "estimate": outcomes.quantiles(levels)(points, predict(fitted, points)).T.ravel(),
    }
    names = axis_name(variable), fitted.schema.response
    return labelled(pd.DataFrame(columns), *names)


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
        drawn += [marks.line(x, middle, size=1.5, label=label), marks.dots(x, middle)]
    return panel_of(frame, drawn)
