"""The variance of any weighted sum of y, from the residuals of a least-squares fit.

A sandwich covers a fit's own coefficients. A bias-corrected estimate mixes those of two fits, so
its weights are given row by row.
"""

import numpy as np

from partreg.core.inference.cluster_leverage import SATURATED, correct_for_leverage
from partreg.core.inference.error_types import LEVERAGE_POWER, ErrorType, cluster_factor
from partreg.core.inference.units import Units
from partreg.core.solvers.base import Fit
from partreg.core.solvers.design import Chunk
from partreg.core.support.arrays import Floats


def variance_of_sum(fit: Fit, loadings: Floats, errors: ErrorType) -> float:
    """Return the variance of ``loadings @ y``."""
    sample, name = fit.design.sample, errors.name
    terms, spare = loadings * _residuals(fit, name), sample.nobs - fit.rank
    if sample.clusters is not None:
        ways = [Units(way) for way in sample.clusters]
        parts = [_clustered(way, terms, name) for way in ways]
        if len(ways) == 2:
            both = sum(parts) - _clustered(ways[0].intersect(ways[1]), terms, name)
            parts = [both] if both > 0 else parts
        return max(parts) * ((sample.nobs - 1) / spare if name == "CR1" else 1.0)
    if name == "HAC":
        assert sample.periods is not None
        sums = np.bincount(sample.periods - sample.periods.min(), terms)
        # Squared moving sums give Bartlett's weights.
        moving = np.convolve(sums, np.ones(errors.lags + 1))
        return float(moving @ moving) / (errors.lags + 1)
    return float(terms @ sample.each(terms)) * (sample.nobs / spare if name == "HC1" else 1.0)


def _clustered(way: Units, terms: Floats, name: str) -> float:
    sums = np.bincount(np.asarray(way.codes), terms)
    return float(sums @ sums) * cluster_factor(name, way.count)


def _residuals(fit: Fit, name: str) -> Floats:
    """Return each row's residual, corrected for leverage if that kind of covariance does so."""

    def corrected(chunk: Chunk) -> Floats:
        residuals = chunk.y - fit.linear(chunk)
        if power := LEVERAGE_POWER.get(name):
            spare = np.maximum(1 - fit.leverage(chunk, chunk.weights), 1 - SATURATED)
            residuals /= np.sqrt(spare) if power == 1 else spare
        return residuals

    found, clusters = fit.design.per_row(corrected), fit.design.sample.clusters
    if name == "CR2" and clusters is not None:
        units = Units(clusters[0])
        for run in units.runs(len(found), fit.design.slices[0].stop):
            batch = units.batch(fit, run)
            score, weights = fit.derivatives(chunk := batch.chunk)
            correct_for_leverage(fit.inverse, batch.starts, *chunk.rows.entries(), weights, score)
            found[chunk.where] = score / weights
    return found
