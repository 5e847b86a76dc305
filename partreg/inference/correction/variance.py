"""Variances that do not rest on a few rows, and how they change with the mean.

Where noise is skewed, a stretch that happens to lack large values gets both a low estimate and a
low variance. A score interval mends that by taking the variance at the value under test, as
Wilson's does. The variance rises with the mean at the rate of the third moment over the second.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from partreg.inference.estimate import Estimate
from partreg.inference.limits import Response, score_margin
from partreg.partitions.product import ProductPartition
from partreg.solvers.base import Fit
from partreg.solvers.design import Chunk
from partreg.solvers.matrices import block_sum, inverse_roots
from partreg.solvers.normal_equations import COLLINEAR
from partreg.solvers.quantile import Quantile
from partreg.solvers.rows import cell_gram
from partreg.support.arrays import Floats

# These were tuned on the tuning designs of validation/coverage.py. The first is the weight of a
# piece's average variance against each row's own. The second is near 2/3, which turns a score
# interval's shift into the Cornish-Fisher term of a studentised mean.
_POOLED = 0.5
_SKEWNESS = 0.6
# Tests take the variance this many standard errors out, on the long side.
_CAUTION = 1.5
_FEW_RESIDUALS = 5
# The slope of a density is so noisy that a quantile's is averaged over many pieces.
_DENSITY_DECAY = 0.8


@dataclass(frozen=True, eq=False)
class PieceSums:
    """Sums over the rows of each piece.

    Attributes
    ----------
    observed, expected : ndarray, shape (K, q, q)
        The cross-products of the basis, weighted by the squared scores and by the model's
        variances of the scores.
    information : ndarray, shape (K, q, q)
        The same, weighted by what each row tells about the curve on the scale of y.
    third, second : ndarray, shape (K,)
        The powers of the weighted residuals. For a quantile, the density's slope and height.
        For a y with two values, whose skewness is known, the powers of the weights.
    """

    observed: Floats
    expected: Floats
    information: Floats
    third: Floats
    second: Floats

    @classmethod
    def of(cls, fit: Fit, response: Response) -> "PieceSums":
        """Take the sums in one pass."""
        return cls(*fit.design.total(lambda chunk: _sums(fit, chunk, response)))


def _sums(fit: Fit, chunk: Chunk, response: Response) -> tuple[Any, ...]:
    loss, rows, cells = fit.loss, chunk.rows, fit.design.basis.cells
    linear = fit.linear(chunk)
    score, curvature = loss.derivatives(chunk, linear)
    squares, information = chunk.each(score) * score, curvature
    if isinstance(loss, Quantile):
        scaled = loss.in_bandwidths(chunk, linear)[0]
        third, second = -scaled * curvature, curvature
    elif loss.has_link:
        residual = chunk.weights * (chunk.y - fit.fitted(chunk))
        each = chunk.each(residual)
        third, second = each * residual * (each / _unit(fit)), each * residual
        information = chunk.weights * _sensitivity(fit, chunk, linear)
    else:
        third, second = squares * (chunk.each(score) / _unit(fit)), squares
    if response.two_valued:
        third, second = chunk.each(chunk.weights) * chunk.weights, chunk.weights
    observed, known = (cell_gram(rows.cell, cells, rows.local, w) for w in (squares, information))
    expected = known
    if loss.has_link or fit.design.data.is_weighted:
        expected = cell_gram(rows.cell, cells, rows.local, chunk.each(chunk.weights) * curvature)
    return observed, expected, known, *(np.bincount(rows.cell, v, cells) for v in (third, second))


def _unit(fit: Fit) -> float:
    """Return the range of y, by which third powers are divided lest they overflow."""
    moments = fit.design.moments
    return float(moments.high[-1].max() - moments.low[-1].min()) or 1.0


def _sensitivity(fit: Fit, chunk: Chunk, linear: Floats) -> Floats:
    """Return how a row's mean moves with a GLM's curve at the mean controls and unit exposure."""
    ratio, controls = np.ones(len(linear)), fit.design.controls
    if fit.design.is_adjusted:
        usual = controls.mixed(controls.mean) @ fit.coefficients[fit.design.basis.size :]
        held = fit.loss.response(linear - fit.adjustment(chunk) + usual, 1)
        np.divide(fit.loss.response(linear, 1), held, out=ratio, where=np.abs(held) > 1e-100)
    return ratio if chunk.exposure is None else ratio * chunk.exposure


def stabilise(
    fit: Fit, estimate: Estimate, mesh: ProductPartition, response: Response, *, dependent: bool
) -> tuple[Estimate, Estimate, Floats]:
    """Return the estimate for intervals and bands, that for tests, and the variance's slope.

    The slope, in the curve's value on the scale of y, is a quadratic form with shape (K, q, q).
    """
    basis, sums, bread = fit.design.basis, PieceSums.of(fit, response), fit.inverse.curve_only

    def joined(blocks: Floats) -> Floats:
        return block_sum(blocks, basis, basis.size).toarray()

    inverse = bread
    if fit.loss.has_link:
        information = joined(sums.information)
        root = inverse_roots(information, COLLINEAR * np.diag(information))[0]
        inverse = root.T @ root
    ratio = _variance_slopes(fit, sums, mesh, response)
    if not isinstance(fit.loss, Quantile):
        if dependent:
            # Skewness and rare events count in clusters, so they grow by the design effect.
            gram, raw = joined(sums.expected), bread @ joined(sums.observed) @ bread
            whole = estimate.uncertainty.covariance.dense(np.arange(basis.size))
            ratio *= max((whole * gram).sum() / ((raw * gram).sum() or np.inf), 1.0)
        estimate = _plus(estimate, bread @ joined(_pooling(fit, sums, dependent)) @ bread)

    def spread(by_piece: Floats) -> Floats:
        return inverse @ joined(sums.information * by_piece[:, np.newaxis, np.newaxis]) @ inverse

    slope = basis.blocks_of(spread(ratio))
    centres = estimate.curve.rows(basis.center, np.arange(basis.cells, dtype=np.int32))
    variance = np.maximum(centres.quadratic(estimate.blocks), 0)
    tilt = np.abs(response.tilt(np.nan_to_num(fit.design.moments.mean[-1])))
    steepness = np.abs(centres.within(slope)) * tilt
    if not fit.loss.has_link:
        reach = score_margin(variance, steepness, _CAUTION)
        return estimate, _plus(estimate, spread(np.abs(ratio) * tilt * reach)), slope
    # Tests are on the link's scale, where about half of the skewness is left.
    se = np.sqrt(variance) * np.abs(
        fit.loss.response(centres.times(estimate.curve.coefficients), 1)
    )
    skewness = steepness / np.maximum(np.maximum(se, steepness), 1e-300)
    addition = bread @ joined(sums.observed * skewness[:, np.newaxis, np.newaxis] / 2) @ bread
    return estimate, _plus(estimate, addition), slope


def _plus(estimate: Estimate, addition: Floats) -> Estimate:
    """Add to the covariance of the basis's coefficients."""
    covariance = estimate.uncertainty.covariance
    padded = sparse.csr_array(np.pad(addition, (0, estimate.curve.controls)))
    covariance = replace(covariance, local=covariance.local + padded)
    return replace(estimate, uncertainty=replace(estimate.uncertainty, covariance=covariance))


def _totals(blocks: Floats) -> Floats:
    """Return the weights' sum in each piece, as a piece's B-splines add up to 1."""
    return blocks.sum(axis=(1, 2))


def _pooling(fit: Fit, sums: PieceSums, dependent: bool) -> Floats:
    """Return the change in the meat that moves each row's variance towards its piece's average."""
    count, observed, expected = fit.design.moments.count, sums.observed, sums.expected
    used = fit.design.basis.size / np.count_nonzero(count) / np.maximum(count, 1)
    dispersion = _totals(observed) / np.maximum(_totals(expected), 1e-300)
    dispersion /= np.maximum(1 - used, 0.5)
    # A piece without events, or with few rows, has too few residuals to show their variance.
    thin = (count * (1 - used) < _FEW_RESIDUALS) | fit.loss.has_link
    typical = np.median(dispersion[count >= np.median(count[count > 0])])
    dispersion = np.where(thin, np.maximum(dispersion, typical), dispersion)
    change = dispersion[:, np.newaxis, np.newaxis] * expected - observed
    if dependent:
        # A clustered meat need not contain the rows' own, so nothing may be taken from it.
        roots = inverse_roots(expected, 1e-9 * np.diagonal(expected, axis1=1, axis2=2))[0]
        values, vectors = np.linalg.eigh(roots @ change @ roots.mT)
        vectors = expected @ roots.mT @ vectors
        change = (vectors * np.maximum(values, 0)[:, np.newaxis]) @ vectors.mT
    return _POOLED * change


def _variance_slopes(
    fit: Fit, sums: PieceSums, mesh: ProductPartition, response: Response
) -> Floats:
    """Return, for each piece, how fast the variance of a row rises with the curve.

    For a y with two values, this is yet to be multiplied by ``Response.tilt``.
    """
    loss, moments = fit.loss, fit.design.moments

    def ratio(*decay: float) -> Floats:
        third, second = (mesh.neighbourhood_sums(s, *decay) for s in (sums.third, sums.second))
        return third / np.maximum(second, 1e-300)

    if isinstance(loss, Quantile):
        assert loss.bandwidth is not None
        # The error is long on the side where the density falls, and where few rows lie.
        density = np.maximum(sums.second, 1e-300) / np.maximum(moments.count, 1)
        falling = ratio(_DENSITY_DECAY) / loss.bandwidth * loss.level * (1 - loss.level) / density
        return np.where(sums.second > 0, falling + 2 * loss.level - 1, 0.0)
    return ratio(0.0) if response.two_valued else _SKEWNESS * _unit(fit) * ratio()
