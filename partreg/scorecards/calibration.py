"""Observed against predicted, for a fit whose one predictor is some model's prediction of y.

The curve and its band are those of Dimitriadis, Gneiting and Jordan's reliability diagram.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.data.sample import Sample
from partreg.core.data.variables import Variable
from partreg.core.moments.isotonic import level_sets
from partreg.core.moments.sorting import sorted_order
from partreg.core.support.arrays import Floats
from partreg.core.support.checks import fraction
from partreg.fitting.estimation import Estimation
from partreg.fitting.fitted import NO_ROWS, Fitted
from partreg.fitting.parts import estimate
from partreg.plots import marks
from partreg.plots.curve import estimates, layers_of, stacked
from partreg.plots.frames import labelled
from partreg.plots.scene import Panel, axis_of, panel_of
from partreg.plots.view import estimate_limits
from partreg.scorecards.table import is_binary

_RESAMPLES = 1000
# Resampling pools neighbours into about this many groups, far more than an isotonic fit has steps.
_GROUPS = 1000


def _check(fitted: Fitted) -> None:
    name, variables = fitted.schema.response, fitted.variables
    advice = f"Fit '{name} ~ predicted', where that column holds a model's predictions"
    if not fitted.loss.is_mean or fitted.schema.treatment:
        raise ValueError("kind='calibration' compares means of y, not quantiles or effects")
    if len(variables) > 1 or variables[0].kind != "number" or fitted.is_adjusted:
        raise ValueError(
            "kind='calibration' needs one numeric predictor, and no controls, effects or exposure. "
            + advice
        )
    low, high = fitted.moments.low[0].min(), fitted.moments.high[0].max()
    if is_binary(fitted) and (low < 0 or high > 1):
        raise ValueError(
            f"kind='calibration' needs probabilities, but {variables[0].name} runs from {low:g} to "
            f"{high:g}. {advice}"
        )


def _isotonic(y: Floats, weights: Floats, x: Floats | None = None) -> tuple[Any, Floats]:
    """Return the bounds and the levels of the isotonic fit to sorted rows."""
    bounds = level_sets(y, weights, 1, None if x is None else np.diff(x) > 0)
    return bounds, np.add.reduceat(weights * y, bounds[:-1]) / np.add.reduceat(weights, bounds[:-1])


def _curve(x: Floats, y: Floats, weights: Floats) -> pd.DataFrame:
    bounds, levels = _isotonic(y, weights, x)
    ends = np.column_stack([x[bounds[:-1]], x[bounds[1:] - 1]]).ravel()
    return pd.DataFrame({"x": ends, "estimate": levels.repeat(2)}).drop_duplicates()


def _band(x: Floats, weights: Floats, outcomes: Floats, alpha: float, seed: int) -> pd.DataFrame:
    """Return where the isotonic fit lies at each point, if each y is 1 with probability x."""
    # Groups are narrow both in rows and in x, so that a thin tail keeps its detail.
    firsts = np.union1d(x[:: -(-2 * len(x) // _GROUPS)], np.linspace(x[0], x[-1], _GROUPS // 2))
    starts = np.unique(x.searchsorted(firsts))
    columns = weights, weights * x, weights**2 / outcomes
    mass, total, squares = (np.add.reduceat(column, starts) for column in columns)
    chance, rows = (total / mass).clip(0, 1), np.rint(mass**2 / squares).astype(np.int64)
    generator, curves = np.random.default_rng(seed), []
    for rates in generator.binomial(rows, chance, (_RESAMPLES, len(rows))) / rows:
        bounds, levels = _isotonic(rates, mass)
        curves.append(levels.repeat(np.diff(bounds)))
    lower, upper = np.quantile(curves, [alpha / 2, 1 - alpha / 2], axis=0)
    return pd.DataFrame({"x": chance, "estimate": chance, "lower": lower, "upper": upper})


def sorted_rows(sample: Sample) -> tuple[Floats, ...]:
    """Return x, y, the weights and the outcomes of the rows that have x, in order of x."""
    rows = np.flatnonzero(~np.isnan(sample.x[0]))
    rows = rows[sorted_order(sample.x[0, rows])]
    columns = sample.x[0], sample.y, sample.weights, sample.outcomes
    return tuple(np.ones(len(rows)) if column is None else column[rows] for column in columns)


def _diagonal(*ends: float) -> pd.DataFrame:
    return pd.DataFrame({"x": ends, "estimate": ends})


def row_layers(rows: Sample, alpha: float, curve: bool, band: bool, seed: int) -> dict[str, Any]:
    """Return the layers that read each row. Dependent rows get no band."""
    (x, y, weights, outcomes), layers = sorted_rows(rows), {}
    if curve:
        layers["curve"] = _curve(x, y, weights)
    if band and rows.clusters is None and rows.periods is None:
        layers["band"] = _band(x.clip(0, 1), weights, outcomes, alpha, seed)
    return layers | {"diagonal": _diagonal(x[0], x[-1])}


def framed(layers: dict[str, pd.DataFrame], response: str) -> pd.DataFrame:
    """Return the layers as one frame."""
    frame = stacked(layers, Variable(response))
    return labelled(frame, f"predicted {response}", f"observed {response}")


def calibration_data(
    estimation: Estimation,
    *,
    alpha: float = 0.05,
    dots: bool = True,
    curve: bool = True,
    band: bool = True,
) -> pd.DataFrame:
    """Return the layers "diagonal", "dots", "curve" and "band", one below another.

    The dots are the fit's cells, and the curve is the isotonic fit to all the rows. The band shows
    where that curve would lie under perfect calibration, for independent rows with a 0/1 response.
    """
    fitted, alpha = estimation.measured(estimate), fraction("alpha", alpha)
    _check(fitted)
    ends = [fitted.moments.low[0].min(), fitted.moments.high[0].max()]
    layers = {}
    if dots:
        table = estimates(fitted, alpha).assign(x=fitted.centers[0, fitted.occupied])
        layers["dots"] = table.dropna(subset="x")
    if (curve or band) and not estimation.has_rows:
        warnings.warn(f"the isotonic curve and its band are left out: {NO_ROWS}", stacklevel=2)
    elif curve or band:
        sample = estimation.rows.data.in_memory("a calibration plot's curve or band")
        layers |= row_layers(sample, alpha, curve, band and is_binary(fitted), fitted.settings.seed)
    layers.setdefault("diagonal", _diagonal(*ends))
    return framed(layers, fitted.schema.response)


def calibration_panel(frame: pd.DataFrame) -> Panel:
    """Arrange the layers of ``calibration_data``. What perfect calibration would give is grey."""
    diagonal, dots, curve, band = layers_of(frame, "diagonal", "dots", "curve", "band")
    drawn = [
        marks.ribbon(band["x"], band["lower"], band["upper"], color=marks.GREY, alpha=0.18),
        marks.line(diagonal["x"], diagonal["estimate"], color=marks.GREY, size=1, dash="dashed"),
        marks.line(curve["x"], curve["estimate"]),
        marks.bars(dots["x"], dots["lower"], dots["x"], dots["upper"], 0.9, alpha=0.55),
        marks.dots(dots["x"], dots["estimate"]),
    ]
    return panel_of(frame, drawn, y=axis_of(frame, "y", limits=estimate_limits(frame)))
