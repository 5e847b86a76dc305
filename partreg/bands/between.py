"""The covariance between curves fitted to groups that share clusters or periods."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
from scipy import sparse

from partreg.core.inference.error_types import ErrorType, cluster_factor
from partreg.core.inference.estimate import Estimate
from partreg.core.inference.strata import stratified_ways
from partreg.core.inference.units import Units, over_units
from partreg.core.solvers.base import Fit
from partreg.core.solvers.matrices import covariance_root, require_joint_size
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import serial_blas


def _ways(fits: Sequence[Fit]) -> Iterator[tuple[int, list[Integers]]]:
    """Yield the sign of each way's part in the covariance, and each group's codes for it."""
    samples = [fit.design.sample for fit in fits]
    if samples[0].strata is not None:
        own = [np.asarray(s.positions if s.clusters is None else s.clusters[0]) for s in samples]
        yield 1, [codes.astype(np.int32) for codes in own]
        yield -1, [np.asarray(sample.strata) for sample in samples]
        return
    if samples[0].clusters is None:
        times = [s.positions if s.periods is None else s.periods for s in samples]
        yield 1, [np.asarray(time, dtype=np.int32) for time in times]
        return
    pooled = [Units(way) for way in np.hstack([np.asarray(s.clusters) for s in samples])]
    ends = np.cumsum([sample.n for sample in samples[:-1]])
    for way in pooled:
        yield 1, np.split(np.asarray(way.codes), ends)
    if len(pooled) == 2:
        yield -1, np.split(np.asarray(pooled[0].intersect(pooled[1]).codes), ends)


def _scores(fit: Fit, codes: Integers, count: int, name: str, sign: int) -> sparse.csr_array:
    """Return the scores of ``count`` units, scaled as in the fit's own covariance."""
    units = Units(codes)
    scale = stratified_ways(fit.design.sample)[sign < 0].scale if name == "stratified" else None
    parts = over_units(fit, units, lambda batch: batch.scores(corrected=name == "CR2", scale=scale))
    scores = sparse.vstack(list(parts), format="csr")
    scores.resize((count, scores.shape[1]))
    return scores * np.sqrt(cluster_factor(name, units.count))


def _influence(fit: Fit, at: Floats) -> Floats:
    """Return the map from a unit's demeaned scores to its effect on the curve's coefficients."""
    inverse, basis = fit.robust_inverse, fit.design.basis
    bread = inverse.part(np.arange(fit.design.size))
    level = fit.design.controls.mixed(at) @ bread[basis.size :]
    held = bread[: basis.size] + np.outer(basis.constant, level)
    held = held[fit.design.coefficients_of(-1)]
    if inverse.projection is None:
        return held
    return np.hstack([held, -held @ inverse.projection.slopes.T])


def share_units(fits: Sequence[Fit], errors: ErrorType) -> bool:
    """Tell whether a cluster or period has rows in two fits, or lags may join them."""
    counts = (np.bincount(np.concatenate([*map(np.unique, codes)])) for _, codes in _ways(fits))
    return bool(errors.lags) or any(count.max() > 1 for count in counts)


@serial_blas
def cross_covariances(
    fits: Sequence[Fit], ats: Sequence[Floats], errors: ErrorType
) -> dict[tuple[int, int], Floats]:
    """Return the covariance between the curves of each pair of fits that have units in common."""
    found: dict[tuple[int, int], Floats] = {}
    size = sum(fit.design.basis.size for fit in fits)
    require_joint_size(size, "comparing groups that share clusters or periods")
    influences, steps = [*map(_influence, fits, ats)], np.arange(-errors.lags, errors.lags + 1)
    partiallings = [fit.partialling() for fit in fits]
    for sign, codes in _ways(fits):
        count = max(*(int(own.max()) for own in codes), errors.lags) + 1
        scores = [
            _scores(*pair, count, errors.band, sign) for pair in zip(fits, codes, strict=True)
        ]
        weights = 1 - np.abs(steps) / (errors.lags + 1)
        bartlett = sparse.diags_array(list(weights), offsets=steps, shape=(count, count))
        for a, b in combinations(range(len(fits)), 2):
            if (meat := scores[a].T @ (bartlett @ scores[b])).nnz:
                for partialling in (partiallings[a], partiallings[b]):
                    meat = meat.T.tocsr()
                    meat = meat if partialling is None else partialling.demeaned(meat)
                found[a, b] = found.get((a, b), 0) + sign * (influences[a] @ meat @ influences[b].T)
    return found


@serial_blas
def joint_root(estimates: Sequence[Estimate], cross: Mapping[tuple[int, int], Floats]) -> Floats:
    """Return a root of the covariance of all the curves' coefficients, cell by cell."""
    bases = [estimate.curve.basis for estimate in estimates]
    starts = np.cumsum([0, *(basis.size for basis in bases)])
    spans = [slice(start, stop) for start, stop in zip(starts, starts[1:], strict=False)]
    joint = np.zeros((starts[-1], starts[-1]))
    for (a, b), block in cross.items():
        joint[spans[a], spans[b]], joint[spans[b], spans[a]] = block, block.T
    for span, basis, estimate in zip(spans, bases, estimates, strict=True):
        joint[span, span] = estimate.uncertainty.covariance.dense(np.arange(basis.size))
    rows = [start + basis.columns.ravel() for start, basis in zip(starts, bases, strict=False)]
    return covariance_root(joint)[np.concatenate(rows)]
