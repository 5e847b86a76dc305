"""One numeric predictor: dots and intervals, the fitted curve and its band, and a quantile fan."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from partreg.data.variables import Variable, is_line
from partreg.estimation.fitted import Fitted
from partreg.inference.estimate import Curve
from partreg.partitions.intervals import IntervalPartition
from partreg.results import bands
from partreg.results.cell_tables import cell_table
from partreg.results.measuring import Measuring
from partreg.results.plots import canvas
from partreg.results.points import Points, place
from partreg.results.prediction import derivative_orders, predict
from partreg.solvers.basis import MAX_DEGREE
from partreg.solvers.design import build_design
from partreg.support.arrays import Floats
from partreg.support.checks import fraction, whole_number

_COLUMNS = ["layer", "piece", "cell", "x", "estimate", "lower", "upper"]
_POLYNOMIAL_POINTS = 200


def _predictor(fitted: Fitted, kind: str) -> Variable:
    if not is_line(fitted.variables):
        raise ValueError(f"kind={kind!r} needs one numeric predictor. Try kind='forest'")
    return fitted.variables[0]


def estimates(fitted: Fitted, alpha: float) -> pd.DataFrame:
    """Return each occupied cell's number, rule, rows, estimate and limits."""
    table = cell_table(fitted, fraction("alpha", alpha)).reset_index()
    table = table.rename(columns={"ci_lower": "lower", "ci_upper": "upper"})
    return table[["cell", "rule", "n", "estimate", "se", "lower", "upper"]]


def _pieces(fitted: Fitted, points: Points, continuous: bool) -> Any:
    """Number the stretches of points that a line may join."""
    lattice = fitted.partition.lattice()
    if continuous and lattice is not None:
        return np.append(0, np.cumsum(lattice.breaks[0]))[lattice.position[0, points.cell]]
    return np.cumsum(np.diff(points.cell, prepend=points.cell[0]) != 0)


def _on_grid(fitted: Fitted, points: Points, curve: Curve, **values: Any) -> pd.DataFrame:
    piece = _pieces(fitted, points, curve.basis.is_spline)
    return pd.DataFrame({"piece": piece, "cell": points.cell, "x": points.x[0], **values})


def _has_band(fitted: Fitted, points: Points, deriv: Any) -> bool:
    """Tell whether any point has a standard error, which none has if y is fitted exactly."""
    if fitted.errors.name == "none":
        return False
    estimate = fitted.corrected.uniform
    se, _ = estimate.at(estimate.curve.rows(np.array(points.x), points.source, deriv))
    return bool(np.isfinite(se).any())


def _polynomial(results: Measuring, degree: int, ends: Floats, deriv: Any) -> pd.DataFrame:
    """Fit one polynomial to all the rows, with the fit's own loss, controls and effects."""
    degree = whole_number("polynomial", degree, least=0, most=MAX_DEGREE)
    if deriv is not None:
        raise ValueError("polynomial= overlays the curve itself, so it cannot go with deriv=")
    fitted, design, whole_line = (
        results.measured(),
        results.solved.fit.design,
        IntervalPartition([]),
    )
    overall = build_design(fitted.schema, design.data, whole_line, degree, 0)
    curve = Curve.of(fitted.loss.fit(replace(overall, absorber=design.absorber)), fitted.at)
    x = np.linspace(ends[0], ends[-1], _POLYNOMIAL_POINTS)
    linear = curve.rows(x[np.newaxis], whole_line.assign(x)).times(curve.coefficients)
    return pd.DataFrame({"x": x, "estimate": fitted.loss.response(linear)})


def curve_data(
    results: Measuring,
    *,
    alpha: float = 0.05,
    dots: bool = True,
    intervals: bool = True,
    curve: bool = True,
    band: bool = True,
    polynomial: int | None = None,
    deriv: int = 0,
) -> pd.DataFrame:
    """Return the layers "dots", "curve", "band" and "polynomial", one below another."""
    fitted = results.measured("estimate", *["correction"] * band)
    variable, alpha = _predictor(fitted, "curve"), fraction("alpha", alpha)
    orders, points, layers = derivative_orders(fitted, deriv), bands.grid(fitted), {}
    if dots:
        means = fitted.moments.mean[0, fitted.occupied]
        table = estimates(fitted, alpha).assign(x=means)
        if orders is not None:
            table["estimate"] = predict(fitted, place(fitted, [means]), orders)
        with_limits = intervals and orders is None
        layers["dots"] = table if with_limits else table.drop(columns=["lower", "upper"])
    if curve:
        values = predict(fitted, points, orders)
        layers["curve"] = _on_grid(fitted, points, fitted.curve, estimate=values)
    if band and _has_band(fitted, points, orders):
        found = bands.confidence_band(fitted, points, alpha, orders).iloc[:, 1:]
        layers["band"] = _on_grid(fitted, points, fitted.corrected.uniform.curve, **found)
    if polynomial is not None:
        layers["polynomial"] = _polynomial(results, polynomial, points.x[0], orders)
    if not layers:
        raise ValueError("there is nothing to plot: ask for dots, curve, band or polynomial")
    frame = pd.concat([layer.assign(layer=name) for name, layer in layers.items()])
    frame = frame.reindex(columns=_COLUMNS).fillna({"piece": 0, "cell": -1})
    frame = frame.astype({"piece": np.int64, "cell": np.int64})
    frame["x"] = canvas.shown(variable, frame["x"].to_numpy())
    response = fitted.schema.response
    name = response if orders is None else f"derivative {orders[0]} of {response}"
    return canvas.labelled(frame, canvas.axis_name(variable), name)


def _broken(ax: Any, layer: pd.DataFrame, *columns: str) -> list[Floats]:
    """Return x and the columns with NaN between pieces, where matplotlib lifts the pen."""
    gaps = np.flatnonzero(np.diff(layer["piece"])) + 1
    values = [canvas.coordinates(ax.xaxis, layer["x"]), *(layer[c].to_numpy() for c in columns)]
    return [np.insert(column, gaps, np.nan) for column in values]


def draw_curve(ax: Any, frame: pd.DataFrame, color: Any) -> Any:
    """Draw the layers of ``curve_data``, and return what stands for them in a legend."""
    color, marker = canvas.next_style(ax, color)
    dots, curve, band, polynomial = (
        frame[frame["layer"] == name] for name in ("dots", "curve", "band", "polynomial")
    )
    steps = (curve.groupby("piece")["estimate"].nunique() <= 1).all() and len(dots)
    weight = {"linewidth": 0.8, "alpha": 0.6} if steps else {"linewidth": 1.5}
    (line,) = ax.plot(*_broken(ax, curve, "estimate"), color=color, **weight)
    ax.plot(*_broken(ax, polynomial, "estimate"), "--", color=color, linewidth=1.2)
    x = canvas.coordinates(ax.xaxis, dots["x"])
    points = canvas.draw_dots(ax, x, dots["estimate"], color, marker)
    # The band's own centre can be wild where the band is, so it does not set the view.
    central = frame.assign(estimate=frame["estimate"].mask(frame["layer"] == "band"))
    with canvas.view_near_estimates(ax, central, axis=1):
        ax.fill_between(*_broken(ax, band, "lower", "upper"), color=color, alpha=0.18, linewidth=0)
        ax.vlines(x, dots["lower"], dots["upper"], color=color, linewidth=canvas.bar_width(dots))
    return points if len(dots) else line


def fan_data(results: Measuring, *, q: Any = (0.1, 0.25, 0.5, 0.75, 0.9)) -> pd.DataFrame:
    """Return quantiles of y at the mean of x in each cell, or in each strip of a curve."""
    fitted = results.measured()
    variable, cells = _predictor(fitted, "fan"), fitted.occupied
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
        strips = np.flatnonzero(outcomes.moments.count)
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
        "x": canvas.shown(variable, np.tile(x, len(levels))),
        "estimate": outcomes.quantiles(levels)(points, predict(fitted, points)).T.ravel(),
    }
    names = canvas.axis_name(variable), fitted.schema.response
    return canvas.labelled(pd.DataFrame(columns), *names)


def draw_fan(ax: Any, frame: pd.DataFrame, color: Any) -> Any:
    """Shade between the outermost levels, then the next two, and draw any middle one as a line."""
    color, marker = canvas.next_style(ax, color)
    lines = {q: rows.sort_values("x") for q, rows in frame.groupby("q")}
    levels, entries = list(lines), []
    x = canvas.coordinates(ax.xaxis, lines[levels[0]]["x"])
    pairs = len(levels) // 2
    for depth, (low, high) in enumerate(zip(levels[:pairs], levels[::-1], strict=False)):
        limits = lines[low]["estimate"], lines[high]["estimate"]
        shade = ax.fill_between(x, *limits, color=color, alpha=0.2 + 0.3 * depth / pairs)
        entries.append((shade, f"{100 * low:g}% to {100 * high:g}%"))
    middle = lines[levels[pairs]]["estimate"] if len(levels) % 2 else np.full(len(x), np.nan)
    (line,) = ax.plot(x, middle, color=color, linewidth=1.5)
    if len(levels) % 2:
        entries.append((line, f"{100 * levels[pairs]:g}%"))
    canvas.add_to_legend(ax, entries)
    return canvas.draw_dots(ax, x, middle, color, marker)
