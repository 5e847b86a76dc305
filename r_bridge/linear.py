"""A fit as the linear model that R's other packages expect, in its reported coefficients."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from partreg.core.solvers.base import Fit
from partreg.core.solvers.basis import MAX_ENTRIES, TooLargeError
from partreg.core.solvers.design import Chunk
from partreg.core.solvers.least_squares import LeastSquares
from partreg.core.solvers.rows import entry_matrix
from partreg.core.support.arrays import Floats
from partreg.fitting.fitted import Fitted
from partreg.fitting.likelihood import NOT_A_MODEL
from partreg.fitting.parameters import Parameters
from partreg.fitting.parts import aliases
from partreg.fitting.points import read_points
from partreg.fitting.prediction import derivative_orders, predict

_OWN_ERRORS = "Choose the errors with cov_type and cluster"


def require_errors(fitted: Fitted) -> None:
    """Refuse to test a fit whose cells were chosen on the y that they estimate."""
    if fitted.errors.name == "none":
        raise ValueError("the cells followed y, so no error or test is valid. Use honest = TRUE")


def _reporting(fitted: Fitted) -> tuple[Parameters, Any]:
    """Return the parameters, and the matrix that gives them from the curve's coefficients."""
    found, curve = Parameters(fitted), fitted.curve
    if (curve.null[found.columns].round(7).any(axis=1) & curve.kept[found.columns]).any():
        raise ValueError("the data does not identify all the fit's coefficients. Use fewer cells")
    matrix = sparse.diags_array(found.units)
    if fitted.provenance.is_polynomial or fitted.controls.mixing is not None:
        every = sparse.eye_array(len(curve.kept), format="csc")[:, found.columns].toarray()
        matrix = matrix @ found.as_written(every)[found.columns]
    return found, matrix


def _inverted(matrix: Any) -> Any:
    if isinstance(matrix, np.ndarray):
        return np.linalg.inv(matrix)
    return sparse.diags_array(1 / matrix.diagonal())


def _rows(results: Any, width: int = 1) -> tuple[Fit, Chunk, pd.Index]:
    """Return the estimation rows, with every copy written out, for a table of some width."""
    fitted = results._estimation.fitted
    if fitted.schema.within is not None:
        raise ValueError(f"{NOT_A_MODEL}. {_OWN_ERRORS}")
    if fitted.effects is not None:
        raise ValueError(
            f"absorbed effects have no columns or leverages. {_OWN_ERRORS}, or move the effects "
            "to controls"
        )
    if (entries := max(results.nobs, width) * width) > MAX_ENTRIES:
        raise TooLargeError(
            f"{results.nobs:,} rows by {width:,} columns need {entries:,} numbers, and the limit "
            f"is {MAX_ENTRIES:,}. {_OWN_ERRORS}"
        )
    fit = results._estimation.fit
    sample = fit.design.sample
    rows = sample.origins
    places = rows if sample.positions is None else sample.positions[rows]
    return fit, fit.design.chunk(rows), results._estimation.rows.index[places]


def _held(fitted: Fitted) -> Floats:
    """Return where each fitted column is held."""
    if fitted.schema.treatment is not None:
        raise ValueError(
            f"the coefficients of a treatment's fit are half of a model. {_OWN_ERRORS}"
        )
    return np.append(np.zeros(fitted.curve.basis.size), fitted.controls.mixed(fitted.at))


def _design(results: Any) -> tuple[Fit, Chunk, pd.DataFrame]:
    fitted = results._estimation.fitted
    fit, chunk, labels = _rows(results, len(results.params))
    held, (found, reporting) = _held(fitted), _reporting(fitted)
    matrix = entry_matrix(*chunk.rows.entries(), len(held))[:, found.columns].toarray()
    matrix -= held[found.columns]
    return fit, chunk, pd.DataFrame(matrix @ _inverted(reporting), labels, copy=False)


def _derivatives(fit: Fit, chunk: Chunk) -> tuple[Floats, ...]:
    """Return each copy's score and working weight, under the weights as they were given."""
    return tuple(
        chunk.each(part) * fit.design.sample.weight_unit for part in fit.derivatives(chunk)
    )


def _dispersion(fit: Fit, chunk: Chunk) -> float:
    """Return what sandwich divides a GLM's scores by, and multiplies its bread by."""
    if fit.loss.known_dispersion or not fit.loss.has_link:
        return 1.0
    score, working = _derivatives(fit, chunk)
    return float(score @ score / working.sum())


def design(results: Any) -> pd.DataFrame:
    """Return the matrix that gives the linear predictor, less any exposure, from ``params``."""
    return _design(results)[2]


def regressors(results: Any) -> pd.DataFrame:
    """Return the design to lmtest's diagnostics, which fit it again by least squares."""
    if not results._estimation.fitted.loss.is_quadratic:
        raise ValueError("lmtest's diagnostics are for least squares. See diagnostics()")
    return design(results)


def response(results: Any) -> pd.Series:
    """Return y in the rows of the design."""
    _, chunk, labels = _rows(results)
    return pd.Series(chunk.y, labels)


def working_weights(results: Any) -> pd.Series:
    """Return each row's weight in the last step of iterated least squares."""
    fit, chunk, labels = _rows(results)
    return pd.Series(_derivatives(fit, chunk)[1], labels)


def leverage(results: Any) -> pd.Series:
    """Return the diagonal of the hat matrix."""
    if results._estimation.fitted.loss.kink is not None:
        raise ValueError("a quantile fit is not linear in y, so it has no hat values")
    fit, chunk, labels = _rows(results)
    return pd.Series(fit.leverage(chunk, fit.curvature(chunk)), labels)


def scores(results: Any) -> pd.DataFrame:
    """Return each row's part of the estimating equations."""
    require_errors(results._estimation.fitted)
    fit, chunk, matrix = _design(results)
    return matrix.mul(_derivatives(fit, chunk)[0] / _dispersion(fit, chunk), axis=0)


def bread(results: Any) -> pd.DataFrame:
    """Return the inverse of the mean derivative of ``scores``."""
    require_errors(fitted := results._estimation.fitted)
    fit, chunk, _ = _rows(results, len(results.params))
    held, (found, reporting) = _held(fitted), _reporting(fitted)
    # The solver's own coefficients have the controls at 0.
    constant, own = fitted.curve.constant[found.columns], found.columns
    reporting = reporting @ (np.eye(len(own)) + np.outer(constant, held[own]))
    size = results.nobs * _dispersion(fit, chunk) / fit.design.sample.weight_unit
    return pd.DataFrame(size * reporting @ fit.robust_inverse.part(own) @ reporting.T)


def _with_params(fitted: Fitted, params: Any) -> Fitted:
    found, reporting = _reporting(fitted)
    coefficients = fitted.curve.coefficients.copy()
    coefficients[found.columns] += _inverted(reporting) @ np.nan_to_num(params - found.values)
    return fitted.having(curve=replace(fitted.curve, coefficients=coefficients))


def curve(
    results: Any,
    new: pd.DataFrame | None,
    link: bool,
    deriv: Any = 0,
    smooth: bool = False,
    params: Any = None,
    anchors: pd.DataFrame | None = None,
) -> pd.Series:
    """Predict on either scale, with other ``params``, or in the cells of other rows."""
    fitted = results._estimation.measured(*[aliases] * results._estimation.fitted.is_adjusted)
    fitted = fitted if params is None else _with_params(fitted, params)
    points = read_points(fitted, results._estimation.rows if new is None else new)
    if anchors is not None:
        at = read_points(fitted, anchors.loc[points.index], predictors_only=True)
        points = replace(points, cell=at.cell, source=at.source, borrowed=at.borrowed)
    orders, loss = derivative_orders(fitted, deriv), fitted.loss
    values = predict(fitted, points, orders, smooth=smooth)
    if link and loss.has_link:
        # Inverting a mean would lose the digits that a link's tails round away.
        bare = replace(points, exposure=None, settled=None)
        exact = predict(fitted.having(loss=LeastSquares()), bare, orders, smooth=smooth)
        if orders is None:
            with np.errstate(divide="ignore"):
                exact += 0.0 if points.exposure is None else np.log(points.exposure)
            agrees = np.isclose(loss.response(exact), values, 1e-12, 0)
            exact = np.where(agrees, exact, loss.linear(values))
        values = exact
    return pd.Series(values, points.index, copy=False)
