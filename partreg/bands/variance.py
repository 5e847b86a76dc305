"""Variances that do not rest on a few rows, and how they change with the mean.

Where noise is skewed, a stretch that happens to lack large values gets both a low estimate and a
low variance. A score interval mends that by taking the variance at the value under test, as
Wilson's does. The variance rises with the mean at the rate of the third moment over the second.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from partreg.core.inference.estimate import Estimate
from partreg.core.partitions.product import ProductPartition
from partreg.core.solvers.base import Fit
from partreg.core.solvers.design import Chunk
from partreg.core.solvers.matrices import block_sum, inverse_roots
from partreg.core.solvers.normal_equations import COLLINEAR
from partreg.core.solvers.response_range import ResponseRange, score_margin
from partreg.core.solvers.rows import cell_gram
from partreg.core.support.arrays import Flags, Floats

# These were tuned on the tuning designs of validation/calibration. The first is the weight of a
# piece's average variance against each row's own. The second is near 2/3, which turns a score
# interval's shift into the Cornish-Fisher term of a studentised mean.
_POOLED = 0.5
_SKEWNESS = 0.6
# Tests take the variance this many standard errors out, on the long side.
_CAUTION = 1.5
_FEW_RESIDUALS = 5
# A piece's variance borrows this many rows' weight from the others, which count _DECAY times as
# much with each step away. So does its skewness, in full.
_BORROWED_ROWS = 60
_DECAY = 0.55
# The slope of a density is so noisy that a quantile's is averaged over many pieces.
_DENSITY_DECAY = 0.8


@dataclass(frozen=True, eq=False)
class ResidualSums:
    """A spline's residuals, summed over each of K pieces in each of A arms of any treatment.

    Attributes
    ----------
    fit : Fit
    mesh : ProductPartition
    response : ResponseRange
    term : int
        The term whose curve is wanted.
    observed, expected : ndarray, shape (A, K, q, q)
        The cross-products of the basis, weighted by the squared scores and by the model's
        variances of the scores.
    information : ndarray, shape (A, K, q, q)
        The same, weighted by what each row tells about the curve on the scale of y.
    third, second : ndarray, shape (A, K)
        The powers of the weighted residuals. For a quantile, the density's slope and height.
        For a y with two values, whose skewness is known, the powers of the weights.
    count : ndarray, shape (A, K)
    smooth : callable, optional
        Once the curve is smoothed, gives that map of its coefficients from their inverse.
    """

    fit: Fit
    mesh: ProductPartition
    response: ResponseRange
    term: int
    observed: Floats
    expected: Floats
    information: Floats
    third: Floats
    second: Floats
    count: Floats
    smooth: Callable[[Floats], Floats] | None = None

    @classmethod
    def of(
        cls, fit: Fit, mesh: ProductPartition, response: ResponseRange, term: int
    ) -> "ResidualSums":
        """Take the sums in one pass."""
        design, arms = fit.design, fit.design.n_terms
        # A dose is split at its mean, where its rows' weights in the effect change sign.
        dose = None if arms == 1 else design.sample.treatment
        upper = None if dose is None else dose > np.average(dose, weights=design.sample.weights)
        sums = design.total(lambda chunk: _sums(fit, chunk, response, upper))
        count: Any = design.moments.count
        if upper is not None:
            count = np.bincount(
                design.cell + len(count) * upper, design.sample.counts, 2 * len(count)
            )
        sums = (*sums, count)
        return cls(fit, mesh, response, term, *(s.reshape(arms, -1, *s.shape[1:]) for s in sums))

    def pooled(self, estimate: Estimate, *, dependent: bool) -> tuple[Estimate, Floats]:
        """Return the estimate with stable variances, and how fast a row's rises with the curve."""
        ratio = self._variance_slopes()
        if self.fit.loss.kink:
            return estimate, ratio
        if dependent:
            # Skewness and rare events count in clusters, so they grow by the design effect.
            own = self.fit.design.coefficients_of(self.term)
            gram, raw = self._joined(self.expected)[np.ix_(own, own)], self._sandwich(self.observed)
            whole = estimate.uncertainty.covariance.dense(np.arange(len(own)))
            ratio *= max((whole * gram).sum() / ((raw * gram).sum() or np.inf), 1.0)
        return _plus(estimate, self._sandwich(self._pooling(dependent))), ratio

    def skewed(self, estimate: Estimate, ratio: Floats) -> tuple[Estimate, Floats]:
        """Return the estimate for tests, and the slope of its variance.

        The slope, in the curve's value on the scale of y, is a quadratic form with shape (K, q, q).
        """
        fit, basis, inverse = self.fit, estimate.curve.basis, None
        if fit.loss.has_link:
            information = self._joined(self.information)
            root = inverse_roots(information, COLLINEAR * np.diag(information))[0]
            inverse = root.T @ root
        if self.term:
            # A long tail among the untreated lowers the effect.
            ratio = ratio * [[-1], [1]]
        slope = basis.blocks_of(self._sandwich(_times(self.information, ratio), inverse))
        centres = estimate.curve.rows(basis.center, np.arange(basis.cells, dtype=np.int32))
        variance = np.maximum(centres.quadratic(estimate.blocks), 0)
        tilt = np.abs(self.response.tilt(np.nan_to_num(fit.design.moments.mean[-1])))
        steepness = np.abs(centres.within(slope)) * tilt
        if fit.loss.has_link:
            # Tests are on the link's scale, where about half of the skewness is left.
            rate = fit.loss.response(centres.times(estimate.curve.coefficients), 1)
            se = np.maximum(np.sqrt(variance) * np.abs(rate), steepness)
            added = _times(self.observed, steepness / np.maximum(se, 1e-300) / 2)
        else:
            reach = score_margin(variance, steepness, _CAUTION)
            added = _times(self.information, np.abs(ratio) * tilt * reach)
        return _plus(estimate, self._sandwich(added)), slope

    def _joined(self, blocks: Floats) -> Floats:
        basis = self.fit.design.basis
        return block_sum(blocks.sum(axis=0), basis, basis.size).toarray()

    def _sandwich(self, blocks: Floats, inverse: Floats | None = None) -> Floats:
        """Return the covariance of the curve's coefficients that this meat would give."""
        inverse = self.fit.inverse.curve_only if inverse is None else inverse
        bread = inverse[own := self.fit.design.coefficients_of(self.term)]
        if self.smooth is not None:
            bread = self.smooth(bread[:, own]) @ bread
        return bread @ self._joined(blocks) @ bread.T

    def _nearby(self, values: Floats, decay: float = _DECAY) -> Floats:
        return np.array([self.mesh.neighbourhood_sums(arm, decay) for arm in values])

    def _pooling(self, dependent: bool) -> Floats:
        """Return the change in the meat that moves each row's variance towards its piece's."""
        count, observed, expected = self.count, self.observed, self.expected
        design = self.fit.design
        used = design.basis.size / np.count_nonzero(count) / np.maximum(count, 1)
        # A piece's B-splines add up to 1, so their products add up to the weights' sum.
        first = slice(design.term_basis.terms)
        squares, weights = (b[..., first, first].sum(axis=(2, 3)) for b in (observed, expected))
        dispersion = squares / np.maximum(weights, 1e-300) / np.maximum(1 - used, 0.5)
        # A piece without events, or with few rows, has too few residuals to show their variance.
        thin = (count * (1 - used) < _FEW_RESIDUALS) | self.fit.loss.has_link
        typical = np.median(dispersion[count >= np.median(count[count > 0])])
        dispersion = np.where(thin, np.maximum(dispersion, typical), dispersion)
        rows = np.minimum(count, _BORROWED_ROWS)
        near = self._nearby(dispersion * rows) / np.maximum(self._nearby(rows), 1e-300)
        dispersion += (near - dispersion) * _BORROWED_ROWS / (count + _BORROWED_ROWS)
        change = _times(expected, dispersion) - observed
        if dependent:
            # A clustered meat need not contain the rows' own, so nothing may be taken from it.
            roots = inverse_roots(expected, 1e-9 * np.diagonal(expected, axis1=2, axis2=3))[0]
            values, vectors = np.linalg.eigh(roots @ change @ roots.mT)
            vectors = expected @ roots.mT @ vectors
            change = (vectors * np.maximum(values, 0)[..., np.newaxis, :]) @ vectors.mT
        return _POOLED * change

    def _variance_slopes(self) -> Floats:
        """Return how fast the variance of a row rises with its mean, in each arm and piece.

        For a y with two values, this is yet to be multiplied by ``ResponseRange.tilt``.
        """
        loss = self.fit.loss

        def ratio(decay: float) -> Floats:
            second = np.maximum(self._nearby(self.second, decay), 1e-300)
            return self._nearby(self.third, decay) / second

        if loss.kink:
            return loss.variance_slopes(ratio(_DENSITY_DECAY), self.second, self.count)
        if self.response.two_valued:
            return ratio(0.0)
        return _SKEWNESS * _unit(self.fit) * ratio(_DECAY)


def _sums(fit: Fit, chunk: Chunk, response: ResponseRange, upper: Flags | None) -> tuple[Any, ...]:
    loss, local, group, groups = fit.loss, chunk.rows.local, chunk.rows.cell, fit.design.basis.cells
    if upper is not None:
        group, groups = group + np.int32(groups) * upper[chunk.where], 2 * groups
    linear = fit.linear(chunk)
    score, curvature = loss.derivatives(chunk, linear)
    squares, information = chunk.each(score) * score, curvature
    third, second = loss.skew_terms(fit, chunk, score, _unit(fit))
    if loss.has_link:
        information = chunk.weights * _sensitivity(fit, chunk, linear)
    if response.two_valued:
        third, second = chunk.each(chunk.weights) * chunk.weights, chunk.weights
    observed, known = (cell_gram(group, groups, local, w) for w in (squares, information))
    expected = known
    if loss.has_link or fit.design.data.is_weighted:
        expected = cell_gram(group, groups, local, chunk.each(chunk.weights) * curvature)
    return observed, expected, known, *(np.bincount(group, v, groups) for v in (third, second))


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


def _plus(estimate: Estimate, addition: Floats) -> Estimate:
    """Add to the covariance of the basis's coefficients."""
    covariance = estimate.uncertainty.covariance
    padded = sparse.csr_array(np.pad(addition, (0, estimate.curve.controls)))
    covariance = replace(covariance, local=covariance.local + padded)
    return replace(estimate, uncertainty=replace(estimate.uncertainty, covariance=covariance))


def _times(blocks: Floats, factors: Floats) -> Floats:
    return blocks * factors[..., np.newaxis, np.newaxis]
