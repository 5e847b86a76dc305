"""One numeric predictor: dots and intervals, the fitted curve, and its band."""

from typing import Any

import numpy as np
import pandas as pd

from partreg.bands import band as bands
from partreg.bands.corrected import CorrectedPoints
from partreg.bands.correcting import correction, is_identified
from partreg.bands.correction import correction_of
from partreg.core.data.variables import Variable, is_line
from partreg.core.partitions.sorts import NO_CURVE
from partreg.core.solvers.basis import MAX_DEGREE
from partreg.core.support.arrays import Floats
from partreg.core.support.checks import fraction, whole_number
from partreg.fitting.cell_tables import cell_table
from partreg.fitting.estimation import Estimation
from partreg.fitting.fitted import Fitted
from partreg.fitting.parameters import ParameterErrors, Parameters
from partreg.fitting.parts import estimate
from partreg.fitting.points import Points, place
from partreg.fitting.polynomial import fit_polynomial
from partreg.fitting.prediction import derivative_name, derivative_orders, predict
from partreg.plots import marks
from partreg.plots.frames import axis_name, labelled, shown
from partreg.plots.scene import Panel, axis_of, panel_of

_COLUMNS = ["layer", "piece", "cell", "x", "estimate", "lower", "upper", "n"]
_POLYNOMIAL_POINTS = 200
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
    if fitted.errors.name == "none" or not is_identified(fitted):
        return None
    corrected, points = correction_of(fitted), bands.band_grid(fitted)
    if np.isnan(CorrectedPoints(fitted, corrected.uniform, points, deriv).se).all():
        return None
    found = bands.confidence_band(fitted, points, alpha, deriv).iloc[:, 1:]
    layer = _on_grid(fitted, points, joined=True, **found)
    if (spline := corrected.spline) is not None:
        # The band stops beside a mass at an end of x too.
        jumps = np.append(0, np.cumsum(spline.mesh.axes[0].breaks))
        piece = jumps[spline.mesh.assign_finite(np.array(points.x))]
        layer["piece"] = piece - piece.min(initial=jumps[-1])
    return layer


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


def _slopes(line: Estimation) -> str:
    """Return a line's slope and standard error as text, for each side of its breaks."""
    fitted = line.measured(estimate)
    parameters = Parameters(fitted)
    own = np.flatnonzero(parameters.term == 1)
    errors = ParameterErrors(parameters, fitted)
    pairs = zip(parameters.values[own], errors.values[own], strict=True)
    shown = ", ".join(f"{slope:.4g} (s.e. {se:.3g})" for slope, se in pairs)
    return f"slope{'s' * (len(own) > 1)} {shown}{' on the link scale' * fitted.loss.has_link}"


def _sort_data(fitted: Fitted, alpha: float, intervals: bool) -> pd.DataFrame:
    """Return the dots of a sort in order of their cells, whose values of x overlap."""
    table = estimates(fitted, alpha).assign(layer="dots", piece=0)
    table = table.assign(x=table["cell"] + 1.0)
    table = table if intervals else table.drop(columns=["lower", "upper"])
    assert fitted.schema.within is not None
    across = f"cell of {fitted.variables[0].name} within {fitted.schema.within.name}, low to high"
    names = across, fitted.estimand
    return labelled(table.reindex(columns=_COLUMNS), *names, join_dots=True, whole_x=True)


def curve_data(
    estimation: Estimation,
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
    fitted = estimation.measured(estimate, *[correction] * band)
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
        line = fit_polynomial(estimation, degree)
        layers["polynomial"] = _polynomial(line.fitted, points.x[0])
        notes = {"slopes": [_slopes(line)]} if degree == 1 else {}
    if not layers:
        raise ValueError("there is nothing to plot: ask for dots, curve, band or polynomial")
    if len(breaks := _breaks_inside(fitted)):
        layers["breaks"] = pd.DataFrame({"piece": np.arange(len(breaks)), "x": breaks})
    names = axis_name(variable), derivative_name(orders, fitted.estimand)
    if not is_identified(fitted) and np.isnan(predict(fitted, points, orders)).all():
        names = names[0], f"{names[1]}: not identified"
        notes["x_limits"] = points.x[0][[0, -1]].tolist()
    return labelled(stacked(layers, variable), *names, **notes)


def stacked(layers: dict[str, pd.DataFrame], variable: Variable) -> pd.DataFrame:
    """Return named layers as one frame, with x as it is shown."""
    frame = pd.concat(
        [layer.assign(layer=name) for name, layer in layers.items()], ignore_index=True
    )
    frame = frame.reindex(columns=_COLUMNS).fillna({"piece": 0, "cell": -1})
    frame = frame.astype({"piece": np.int64, "cell": np.int64})
    return frame.assign(x=shown(variable, frame["x"].to_numpy()))


def overlay_defaults(groups: int) -> dict[str, Any]:
    """Return the options that keep groups readable on one Axes."""
    return {"band": False, "intervals": False} if groups > _MOST_BANDS else {}


def layers_of(frame: pd.DataFrame, *names: str) -> list[pd.DataFrame]:
    """Return the rows of each of these layers."""
    return [frame[frame["layer"] == name] for name in names]


def curve_panel(frame: pd.DataFrame) -> Panel:
    """Arrange the layers of ``curve_data``."""
    dots, curve, band, fit = layers_of(frame, "dots", "curve", "band", "polynomial")
    breaks, zero, missing = layers_of(frame, "breaks", "zero", "missing")
    slopes = "".join(frame.attrs.get("slopes", [])) or None
    joined = dots if frame.attrs.get("join_dots") else dots[:0]
    drawn = [
        marks.ribbon(band["x"], band["lower"], band["upper"], band["piece"], alpha=0.16),
        marks.line(curve["x"], curve["estimate"], curve["piece"]),
        marks.line(fit["x"], fit["estimate"], fit["piece"], dash="dashed", label=slopes),
        marks.guide("x", breaks["x"], dash="dotted"),
        marks.guide("y", zero["estimate"][:1], dash="dotted"),
        marks.bars(dots["x"], dots["lower"], dots["x"], dots["upper"], 0.9, alpha=0.55),
        marks.line(joined["x"], joined["estimate"], size=0.9, alpha=0.55),
        # The cell of a missing predictor has no place on the axis.
        marks.bars(12, missing["lower"], 12, missing["upper"], 0.9, alpha=0.55, side="right"),
        marks.dots(12, missing["estimate"], size=5, symbol="ring", side="right"),
        marks.texts(19, missing["estimate"], "missing", side="right"),
        marks.dots(dots["x"], dots["estimate"]),
    ]
    across = axis_of(frame, "x", whole=frame.attrs.get("whole_x", False))
    return panel_of(frame, drawn, x=across, margins={"right": 54} if len(missing) else {})
