"""One numeric predictor: dots and intervals, the fitted curve, and its band."""

from typing import Any

import numpy as np
import pandas as pd

from partreg.data.variables import Variable, is_line
from partreg.estimation.fitted import Fitted
from partreg.partitions.sorts import NO_CURVE
from partreg.results import bands
from partreg.results.cell_tables import cell_table
from partreg.results.corrected import CorrectedPoints
from partreg.results.measuring import Measuring
from partreg.results.parameters import ParameterErrors, Parameters
from partreg.results.plots import canvas
from partreg.results.points import Points, place
from partreg.results.polynomial import fit_polynomial
from partreg.results.prediction import derivative_name, derivative_orders, predict
from partreg.solvers.basis import MAX_DEGREE
from partreg.support.arrays import Floats
from partreg.support.checks import fraction, whole_number

_COLUMNS = ["layer", "piece", "cell", "x", "estimate", "lower", "upper", "n"]
_POLYNOMIAL_POINTS = 200
_GUIDE = {"color": "0.35", "linewidth": 0.9, "linestyle": ":", "zorder": 1}
# More bands than this hide each other.
_MOST_BANDS = 3


def only_predictor(fitted: Fitted, kind: str) -> Variable:
    """Return the one numeric predictor that a kind of plot needs."""
    if not is_line(fitted.variables):
        raise ValueError(f"kind={kind!r} needs one numeric predictor. Try kind='forest'")
    return fitted.variables[0]


def estimates(fitted: Fitted, alpha: float) -> pd.DataFrame:
    """Return each occupied cell's number, rule, rows, estimate and limits."""
    table = cell_table(fitted, fraction("alpha", alpha)).reset_index()
    table = table.rename(columns={"ci_lower": "lower", "ci_upper": "upper"})
    return table[["cell", "rule", "n", "estimate", "se", "lower", "upper"]]


def _on_grid(fitted: Fitted, points: Points, joined: bool, **values: Any) -> pd.DataFrame:
    """Return a layer whose line stops at each break, and unless ``joined`` at each edge."""
    cell, lattice = points.cell, fitted.partition.lattice()
    if not joined:
        piece = np.cumsum(np.diff(cell, prepend=cell[0]) != 0)
    elif lattice is None:
        piece = np.zeros(len(cell), dtype=np.int64)
    else:
        piece = np.append(0, np.cumsum(lattice.breaks[0]))[lattice.position[0, cell]]
    return pd.DataFrame({"piece": piece, "cell": cell, "x": points.x[0], **values})


def _band(fitted: Fitted, alpha: float, deriv: Any) -> pd.DataFrame | None:
    """Return the band's layer, unless no point has a standard error, as in an exact fit."""
    if fitted.errors.name == "none":
        return None
    correction, points = fitted.corrected, bands.band_grid(fitted)
    if np.isnan(CorrectedPoints(fitted, correction.uniform, points, deriv).se).all():
        return None
    found = bands.confidence_band(fitted, points, alpha, deriv).iloc[:, 1:]
    return _on_grid(fitted, points, joined=True, **found)


def _polynomial(line: Fitted, grid: Floats) -> pd.DataFrame:
    """Return a polynomial over the range of the grid, up to each break from either side."""
    breaks = _breaks_inside(line)
    # The cells' own points keep the line smooth where a log scale stretches it.
    even = np.linspace(grid[0], grid[-1], _POLYNOMIAL_POINTS)
    points = place(line, [np.unique(np.r_[even, grid, breaks, np.nextafter(breaks, -np.inf)])])
    return pd.DataFrame({"piece": points.cell, "x": points.x[0], "estimate": predict(line, points)})


def _breaks_inside(fitted: Fitted) -> Floats:
    breaks, moments = fitted.breaks, fitted.moments
    return breaks[(breaks > moments.low[0].min()) & (breaks <= moments.high[0].max())]


def _slopes(line: Measuring) -> str:
    """Return a line's slope and standard error as text, for each side of its breaks."""
    fitted = line.measured("estimate")
    parameters = Parameters(fitted)
    own = np.flatnonzero(parameters.term == 1)
    pairs = zip(
        parameters.values[own], ParameterErrors(parameters, fitted).values[own], strict=True
    )
    shown = ", ".join(f"{slope:.4g} (s.e. {se:.3g})" for slope, se in pairs)
    return f"slope{'s' * (len(own) > 1)} {shown}{' on the link scale' * fitted.loss.has_link}"


def _sort_data(fitted: Fitted, alpha: float, intervals: bool) -> pd.DataFrame:
    """Return the dots of a sort in order of their cells, whose values of x overlap."""
    table = estimates(fitted, alpha).assign(layer="dots", piece=0)
    table = table.assign(x=table["cell"] + 1.0).drop(
        columns=[] if intervals else ["lower", "upper"]
    )
    assert fitted.schema.within is not None
    across = f"cell of {fitted.variables[0].name} within {fitted.schema.within.name}, low to high"
    names = across, fitted.estimand
    return canvas.labelled(table.reindex(columns=_COLUMNS), *names, join_dots=True, whole_x=True)


def curve_data(
    results: Measuring,
    *,
    alpha: float = 0.05,
    dots: bool = True,
    intervals: bool = True,
    curve: bool | None = None,
    band: bool = True,
    polynomial: int | None = None,
    deriv: int = 0,
) -> pd.DataFrame:
    """Return the layers "dots", "missing", "curve", "band", "polynomial" and "breaks", stacked."""
    fitted = results.measured("estimate", *["correction"] * band)
    variable, alpha = only_predictor(fitted, "curve"), fraction("alpha", alpha)
    if fitted.schema.within is not None:
        if curve or deriv or polynomial is not None or not dots:
            raise ValueError(NO_CURVE)
        return _sort_data(fitted, alpha, intervals)
    orders, points, layers = derivative_orders(fitted, deriv), bands.grid(fitted), {}
    if dots:
        means = fitted.centers[0, fitted.occupied]
        table = estimates(fitted, alpha).assign(x=means)
        if orders is not None:
            table["estimate"] = predict(fitted, place(fitted, [means]), orders)
        with_limits = intervals and orders is None
        table = table if with_limits else table.drop(columns=["lower", "upper"])
        layers["dots"] = table.dropna(subset="x")
        if np.isnan(means[-1]) and orders is None:
            layers["missing"] = table.tail(1)
    if curve is None:
        # Steps only repeat the dots, unless the rule placed them where y changes.
        follows_y = fitted.provenance.choosing > 0 or fitted.errors.name == "none"
        curve = fitted.settings.degree > 0 or follows_y or not dots
    if curve:
        values = predict(fitted, points, orders)
        # Loose steps would look like error bars, so they are joined into a staircase.
        joined = fitted.curve.basis.is_spline or fitted.settings.degree == 0
        layers["curve"] = _on_grid(fitted, points, joined, estimate=values)
    if band and (found := _band(fitted, alpha, orders)) is not None:
        layers["band"] = found
    notes: dict[str, Any] = {}
    if polynomial is not None:
        degree = whole_number("polynomial", polynomial, least=0, most=MAX_DEGREE)
        if orders is not None:
            raise ValueError("polynomial= overlays the curve itself, so it cannot go with deriv=")
        line = Measuring(results.model, *fit_polynomial(results, degree))
        layers["polynomial"] = _polynomial(line.measured(), points.x[0])
        notes = {"slopes": [_slopes(line)]} if degree == 1 else {}
    if not layers:
        raise ValueError("there is nothing to plot: ask for dots, curve, band or polynomial")
    if len(breaks := _breaks_inside(fitted)):
        layers["breaks"] = pd.DataFrame({"piece": np.arange(len(breaks)), "x": breaks})
    names = canvas.axis_name(variable), derivative_name(orders, fitted.estimand)
    return canvas.labelled(stacked(layers, variable), *names, **notes)


def stacked(layers: dict[str, pd.DataFrame], variable: Variable) -> pd.DataFrame:
    """Return named layers as one frame, with x as it is shown."""
    frame = pd.concat(
        [layer.assign(layer=name) for name, layer in layers.items()], ignore_index=True
    )
    frame = frame.reindex(columns=_COLUMNS).fillna({"piece": 0, "cell": -1})
    frame = frame.astype({"piece": np.int64, "cell": np.int64})
    return frame.assign(x=canvas.shown(variable, frame["x"].to_numpy()))


def overlay_defaults(groups: int) -> dict[str, Any]:
    """Return the options that keep groups readable on one Axes."""
    return {"band": False, "intervals": False} if groups > _MOST_BANDS else {}


def _broken(ax: Any, layer: pd.DataFrame, *columns: str) -> list[Floats]:
    """Return x and the columns with NaN between pieces, where matplotlib lifts the pen."""
    gaps = np.flatnonzero(np.diff(layer["piece"])) + 1
    values = [canvas.coordinates(ax.xaxis, layer["x"]), *(layer[c].to_numpy() for c in columns)]
    return [np.insert(column, gaps, np.nan) for column in values]


def _draw_missing(ax: Any, gap: Any, color: Any, marker: str) -> None:
    """Draw the cell of a missing predictor in the right margin, as it has no place on the axis."""
    margin = {"transform": ax.get_yaxis_transform(), "color": color, "clip_on": False}
    ax.plot([1.04] * 2, [gap.lower, gap.upper], alpha=0.55, linewidth=0.9, **margin)
    ax.plot(1.04, gap.estimate, marker, markersize=5, markerfacecolor="white", **margin)
    ax.text(1.06, gap.estimate, "missing", va="center", fontsize="small", **margin)


def draw_curve(ax: Any, frame: pd.DataFrame, color: Any) -> Any:
    """Draw the layers of ``curve_data``, and return what stands for them in a legend."""
    color, marker = canvas.next_style(ax, color)
    dots, curve, band, polynomial = (
        frame[frame["layer"] == name] for name in ("dots", "curve", "band", "polynomial")
    )
    ax.fill_between(*_broken(ax, band, "lower", "upper"), color=color, alpha=0.16, linewidth=0)
    (line,) = ax.plot(*_broken(ax, curve, "estimate"), color=color, linewidth=1.2)
    (dashed,) = ax.plot(*_broken(ax, polynomial, "estimate"), "--", color=color, linewidth=1.2)
    for slopes in frame.attrs.get("slopes", []):
        canvas.add_to_legend(ax, [(dashed, slopes)])
    for cutoff in canvas.coordinates(ax.xaxis, frame["x"][frame["layer"] == "breaks"]):
        ax.axvline(cutoff, **_GUIDE)
    if (frame["layer"] == "zero").any():
        ax.axhline(0, **_GUIDE)
    if frame.attrs.get("whole_x"):
        ax.locator_params(axis="x", integer=True)
    x, width = canvas.coordinates(ax.xaxis, dots["x"]), min(canvas.bar_width(dots), 0.9)
    ax.vlines(x, dots["lower"], dots["upper"], color=color, alpha=0.55, linewidth=width)
    if frame.attrs.get("join_dots"):
        ax.plot(x, dots["estimate"], color=color, alpha=0.55, linewidth=0.9)
    for gap in frame[frame["layer"] == "missing"].itertuples():
        _draw_missing(ax, gap, color, marker)
    points = canvas.draw_dots(ax, x, dots["estimate"], color, marker)
    return points if len(dots) else line
