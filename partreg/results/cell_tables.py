"""The tables with a row for each occupied cell: estimates, quantiles and diagnostics."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from partreg.arrays import Flags, Floats
from partreg.fits.basis import TooLargeError, cell_polynomials
from partreg.fits.design import Chunk
from partreg.fits.matrices import inverse_roots
from partreg.inference.estimate import t_quantile
from partreg.inference.quantiles import binomial_limits, woodruff_limits
from partreg.results.analysis import Analysis
from partreg.results.prediction import interval

_HIGH_LEVERAGE = 0.5


def _frame(analysis: Analysis, columns: dict[str, Any]) -> pd.DataFrame:
    rules = [analysis.rules[cell] for cell in analysis.occupied.tolist()]
    index = pd.Index(analysis.occupied.astype(np.int64), name="cell")
    counts = analysis.moments.count[analysis.occupied]
    return pd.DataFrame({"rule": rules, "n": counts, **columns}, index=index, copy=False)


def _confounded(analysis: Analysis) -> Flags:
    curve, cells = analysis.main.curve, np.arange(analysis.partition.n_cells, dtype=np.int32)
    if not analysis.has_confounding:
        return np.zeros(len(cells), dtype=bool)
    return ~curve.identifies(curve.rows(analysis.moments.mean[:-1], cells))


def cell_table(analysis: Analysis, alpha: float) -> pd.DataFrame:
    """Return each cell's estimate at its mean of x, with an interval for its population fit."""
    cells, spread, moments = analysis.occupied, analysis.main.pointwise, analysis.moments
    rows = spread.curve.rows(moments.mean[:-1, cells], cells)
    se, freedom = spread.at(rows)
    margin = se * t_quantile(freedom, 1 - alpha / 2)
    linear = np.where(_confounded(analysis)[cells], np.nan, rows.times(spread.curve.coefficients))
    found = interval(analysis, linear, se, margin)
    columns = dict(zip(("estimate", "se", "ci_lower", "ci_upper"), found, strict=True))
    for row, variable in enumerate(analysis.variables):
        means = moments.mean[row, cells]
        if variable.categorical:
            single = moments.low[row, cells] == moments.high[row, cells]
            means = np.where(single, moments.low[row, cells], np.nan)
        columns[f"{variable.name}_mean"] = variable.decode(means)
    return _frame(analysis, columns)


def quantile_table(analysis: Analysis, q: Floats, alpha: float) -> pd.DataFrame:
    """Return quantiles of y in each cell, with their intervals."""
    cells, design, errors = analysis.distributions, analysis.fit.design, analysis.errors
    estimates = cells.quantiles(q)
    if errors.name == "none":
        lower = upper = np.full_like(estimates, np.nan)
    elif design.sample.weights is None and design.sample.clusters is None and errors.name != "HAC":
        lower, upper = binomial_limits(cells, q, alpha)
    else:
        clusters = analysis.observations.clusters
        lower, upper = woodruff_limits(cells, q, alpha, design, errors, clusters)
    occupied = analysis.occupied.astype(np.int64)
    found = {"estimate": estimates, "ci_lower": lower, "ci_upper": upper}
    labels = {"cell": np.repeat(occupied, len(q)), "q": np.tile(q, len(occupied))}
    return pd.DataFrame(labels | {name: values[occupied].ravel() for name, values in found.items()})


def _lack_of_fit(analysis: Analysis) -> Floats:
    """Test, in each cell, that the terms of the next degree are all 0."""
    degree, pvalues = analysis.settings.degree + 1, np.full(analysis.partition.n_cells, np.nan)
    try:
        basis = cell_polynomials(analysis.moments, analysis.variables, degree)
        spread = analysis.refit(basis).pointwise
    except TooLargeError:
        return pvalues
    top = np.flatnonzero(basis.exponents.sum(axis=1) == degree)
    if not len(top):
        return pvalues
    covariance = spread.blocks.within[:, top][:, :, top]
    roots, pivots = inverse_roots(covariance, 1e-10 * np.diagonal(covariance, axis1=1, axis2=2))
    wald = ((roots @ spread.curve.coefficients[basis.columns[:, top], np.newaxis]) ** 2).sum((1, 2))
    cells = np.flatnonzero((pivots > 0).all(axis=1) & spread.uncertainty.supported)
    picks = np.eye(basis.terms)[:, np.full(len(cells), top[0])]
    freedom = np.minimum(spread.uncertainty.freedom.of(cells, picks), 1e15)
    # Hotelling's scaling allows for estimating a whole covariance matrix from few rows.
    spare = np.where(freedom >= len(top), freedom - len(top) + 1, np.nan)
    pvalues[cells] = fdtrc(len(top), spare, wald[cells] / len(top) * spare / freedom)
    return pvalues


def cell_flags(analysis: Analysis) -> dict[str, Any]:
    """Return, for each kind of trouble that needs no pass over the rows, the cells that have it."""
    curve = analysis.main.curve
    confounded = _confounded(analysis)
    thin = ~curve.kept[curve.basis.columns].all(axis=1) & ~curve.separated & ~confounded
    cells = np.arange(curve.basis.cells, dtype=np.int32)
    errors = analysis.main.pointwise.at(curve.rows(analysis.moments.mean[:-1], cells))[0]
    supported = np.isfinite(errors) | (analysis.errors.name == "none")
    flags = {
        "spline not identified" if curve.basis.is_spline else "reduced degree": thin,
        "separated": curve.separated,
        "not identified": confounded,
        "no standard error": ~supported,
    }
    return {name: flagged[analysis.occupied] for name, flagged in flags.items()}


def diagnostic_table(analysis: Analysis) -> pd.DataFrame:
    """Return what may make each cell's estimate unreliable."""
    if analysis.diagnostics is None:
        analysis.diagnostics = _diagnose(analysis)
    return analysis.diagnostics.copy()


def _diagnose(analysis: Analysis) -> pd.DataFrame:
    fit, cells, moments = analysis.fit, analysis.occupied, analysis.moments
    design, curve, clip = fit.design, analysis.main.curve, analysis.clip

    def measure(chunk: Chunk) -> list[Floats]:
        cell, level = chunk.rows.cell, analysis.curve_at_rows(chunk)
        outside = 0.0 * level if clip is None else 1.0 * (level != np.clip(level, *clip[:, cell]))
        return [
            (chunk.y - fit.fitted(chunk)) ** 2,
            outside,
            fit.leverage(chunk, fit.curvature(chunk)),
        ]

    found = design.cell_moments(measure)
    (squares, clipped), leverage = found.mean[:2, cells], found.high[2, cells]
    if fit.effects is not None:
        leverage = np.full(len(cells), np.nan)
    count, rank = moments.count[cells], fit.inverse.cell_rank[cells]
    spare = count - (1 if curve.basis.is_spline else rank)
    numeric = [not variable.categorical for variable in analysis.variables]
    extent = (moments.high[:-1, cells] - moments.low[:-1, cells])[numeric]
    flags = cell_flags(analysis) | {
        "high leverage": leverage > _HIGH_LEVERAGE,
        "clipped": clipped > 0,
    }
    names = np.array(list(flags))
    columns = {
        "share": count / count.sum(),
        "diameter": np.sqrt((extent**2).sum(axis=0)),
        "resid_sd": np.sqrt(squares * count / np.where(spare > 0, spare, np.nan)),
        "max_leverage": leverage,
        "rank": rank,
        "share_clipped": clipped,
        "lack_of_fit_p": _lack_of_fit(analysis)[cells],
        "flags": [", ".join(names[row]) for row in np.transpose(list(flags.values()))],
    }
    return _frame(analysis, columns)
