"""The tables with a row for each occupied cell: estimates, quantiles and diagnostics."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc, ndtri

from partreg.core.inference.estimate import pointwise, t_quantile, two_sided_pvalues
from partreg.core.inference.limits import cell_limits, wald_limits
from partreg.core.inference.skewness import skewed_freedom
from partreg.core.solvers.base import Fit
from partreg.core.solvers.basis import TooLargeError, cell_polynomials
from partreg.core.solvers.design import Chunk
from partreg.core.solvers.matrices import inverse_roots
from partreg.core.support.arrays import Flags, Floats
from partreg.fitting import parts
from partreg.fitting.estimation import Estimation, Part
from partreg.fitting.fitted import Fitted

_HIGH_LEVERAGE = 0.5


def cell_frame(fitted: Fitted, columns: dict[str, Any]) -> pd.DataFrame:
    """Return each occupied cell's rule and rows, and then these columns."""
    rules = [fitted.rules[cell] for cell in fitted.occupied.tolist()]
    index = pd.Index(fitted.occupied.astype(np.int64), name="cell")
    counts = fitted.moments.count[fitted.occupied]
    return pd.DataFrame({"rule": rules, "n": counts, **columns}, index=index, copy=False)


def _confounded(fitted: Fitted) -> Flags:
    curve, cells = fitted.curve, np.arange(fitted.partition.n_cells, dtype=np.int32)
    if not fitted.has_confounding:
        return np.zeros(len(cells), dtype=bool)
    return ~curve.identifies(curve.rows(fitted.moments.mean[:-1], cells))


def cell_table(fitted: Fitted, alpha: float) -> pd.DataFrame:
    """Return each cell's estimate at its mean of x, with an interval for its population fit."""
    cells, estimate, moments = fitted.occupied, fitted.estimate, fitted.moments
    rows = estimate.curve.rows(moments.mean[:-1, cells], cells)
    se, freedom = estimate.at(rows)
    # A cell without events has no residuals to count, and yet gets an interval.
    spare = np.clip(moments.count[cells] - 1, 1, estimate.uncertainty.freedom.most)
    freedom = np.where(np.isnan(se), spare, freedom)
    t = skewed_t = t_quantile(freedom, 1 - alpha / 2)
    if (skewness := estimate.uncertainty.skewness) is not None:
        skewed_t = t_quantile(skewed_freedom(freedom, skewness[cells]), 1 - alpha / 2)
    # This is rows.times in plain numpy, as loading that kernel would take longer than the work.
    own = estimate.curve.coefficients[rows.basis.columns[cells]]
    linear = np.where(_confounded(fitted)[cells], np.nan, (rows.local.T * own).sum(axis=1))
    found = wald_limits(fitted.loss, linear, se, skewed_t * se)
    if fitted.errors.name != "none":
        response = fitted.response
        sizes = moments.count if response.exposure is None else response.exposure
        size = sizes[cells].astype(np.float64)
        # A score interval allows for skewness itself, so it takes the plain t.
        found = *found[:2], *cell_limits(response, found, size, t, has_link=fitted.loss.has_link)
    columns: dict[str, Any] = dict(
        zip(("estimate", "se", "ci_lower", "ci_upper"), found, strict=True)
    )
    columns |= {name: values[cells] for name, values in fitted.task.cell_columns(fitted).items()}
    for row, variable in enumerate(fitted.variables):
        means = fitted.centers[row, cells]
        if variable.categorical:
            single = moments.low[row, cells] == moments.high[row, cells]
            means = np.where(single & ~np.isnan(means), moments.low[row, cells], np.nan)
        columns[f"{variable.name}_mean"] = variable.decode(means)
    return cell_frame(fitted, columns)


def one_estimate(estimate: float, se: float, freedom: float, alpha: float) -> pd.Series:
    """Return a number with its error, its interval, and the p-value of its being 0."""
    margin = se * t_quantile(freedom, 1 - alpha / 2)
    pvalue = two_sided_pvalues(np.array(estimate / (se or np.nan)), np.array(freedom))
    values = [estimate, se, estimate - margin, estimate + margin, pvalue]
    return pd.Series(values, ["estimate", "se", "ci_lower", "ci_upper", "pvalue"], float)


def eventless_errors(table: pd.DataFrame) -> pd.Series:
    """Return the errors that the 95% intervals of a table's cells without events imply, or NaN.

    Such a cell has no standard error, and yet can be compared with others, as in Newcombe's method.
    """
    return ((table.ci_upper - table.ci_lower) / ndtri(0.975)).where(table.se.isna())


def _lack_of_fit(fitted: Fitted, fit: Fit) -> Floats:
    """Test, in each cell, that the terms of the next degree are all 0."""
    degree, pvalues = fitted.settings.degree + 1, np.full(fitted.partition.n_cells, np.nan)
    try:
        basis = cell_polynomials(fitted.moments, fitted.variables, degree)
        estimate = pointwise(fit.refit(basis), fitted.at, fitted.errors, fitted.term)
    except TooLargeError:
        return pvalues
    top = np.flatnonzero(basis.exponents.sum(axis=1) == degree)
    if not len(top):
        return pvalues
    covariance = estimate.blocks.within[:, top][:, :, top]
    roots, pivots = inverse_roots(covariance, 1e-10 * np.diagonal(covariance, axis1=1, axis2=2))
    tested = estimate.curve.coefficients[basis.columns[:, top], np.newaxis]
    wald = ((roots @ tested) ** 2).sum(axis=(1, 2))
    cells = np.flatnonzero((pivots > 0).all(axis=1) & estimate.uncertainty.supported)
    picks = np.eye(basis.terms)[:, np.full(len(cells), top[0])]
    freedom = np.minimum(estimate.uncertainty.freedom.of(cells, picks), 1e15)
    # Hotelling's scaling allows for estimating a whole covariance matrix from few rows.
    spare = np.where(freedom >= len(top), freedom - len(top) + 1, np.nan)
    pvalues[cells] = fdtrc(len(top), spare, wald[cells] / len(top) * spare / freedom)
    return pvalues


def cell_flags(fitted: Fitted) -> dict[str, Any]:
    """Return, for each kind of trouble that needs no pass over the rows, the cells that have it."""
    curve = fitted.curve
    confounded = _confounded(fitted)
    thin = ~curve.kept[curve.basis.columns].all(axis=1) & ~curve.separated & ~confounded
    cells = np.arange(curve.basis.cells, dtype=np.int32)
    errors = fitted.estimate.at(curve.rows(fitted.moments.mean[:-1], cells))[0]
    supported = np.isfinite(errors) | (fitted.errors.name == "none")
    own = {name: confounded & cells for name, cells in fitted.task.cell_troubles(fitted).items()}
    flags = {
        "spline not identified" if curve.basis.is_spline else "reduced degree": thin,
        "separated": curve.separated,
        **own,
        "not identified": confounded & ~np.any([*own.values()], axis=0),
        "no standard error": ~supported,
    }
    return {name: flagged[fitted.occupied] for name, flagged in flags.items()}


@Part
def diagnostics(estimation: Estimation) -> pd.DataFrame:
    """Return what may make each cell's estimate unreliable."""
    fitted, fit = estimation.measured(parts.estimate), estimation.fit
    cells, moments = fitted.occupied, fitted.moments
    design, curve, clip = fit.design, fitted.curve, fitted.clip

    def measure(chunk: Chunk) -> list[Floats]:
        outside = np.zeros(len(chunk.y))
        if clip is not None:
            level = curve.at_rows(chunk)
            outside += level != np.clip(level, *clip[:, chunk.rows.cell])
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
    numeric = [not variable.categorical for variable in fitted.variables]
    extent = (moments.high[:-1, cells] - moments.low[:-1, cells])[numeric]
    flags = cell_flags(fitted) | {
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
        "lack_of_fit_p": _lack_of_fit(fitted, fit)[cells],
        "flags": [", ".join(names[row]) for row in np.transpose(list(flags.values()))],
    }
    return cell_frame(fitted, columns)
