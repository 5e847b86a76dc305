"""The covariance between curves fitted to groups that share clusters or periods."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy import sparse

from partreg.arrays import Floats, Integers
from partreg.fits.matrices import covariance_root, require_joint_size
from partreg.inference.estimate import Estimate
from partreg.inference.units import Units, over_units
from partreg.parallel import serial_blas


def _ways(estimates: Sequence[Estimate]) -> Iterator[tuple[int, list[Integers]]]:
    """Yield the sign of each way's part in the covariance, and each group's codes for it."""
    samples = [estimate.fit.design.sample for estimate in estimates]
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


def _scores(estimate: Estimate, codes: Integers, count: int) -> sparse.csr_array:
    """Return the scores of ``count`` units, scaled as in the fit's own covariance."""
    fit, name, units = estimate.fit, estimate.errors.band, Units(codes)
    parts = over_units(fit, units, lambda batch: batch.scores(corrected=name == "CR2"))
    scores = sparse.vstack(list(parts), format="csr")
    scores.resize((count, scores.shape[1]))
    return scores * np.sqrt(units.count / max(units.count - 1, 1) if name == "CR1" else 1.0)


def _influence(estimate: Estimate) -> Floats:
    """Return the map from a unit's scores to its effect on the curve's coefficients."""
    inverse, basis = estimate.fit.robust_inverse, estimate.curve.basis
    bread = inverse.part(np.arange(estimate.fit.design.size))
    held = bread[: basis.size] + np.outer(basis.constant, estimate.at @ bread[basis.size :])
    return held if inverse.effects is None else np.hstack([held, -held @ inverse.effects.T])


@serial_blas
def joint_root(estimates: Sequence[Estimate]) -> Floats | None:
    """Return a root of the covariance of all the curves' coefficients, cell by cell.

    It is None if no cluster has rows in two groups, so that the curves are independent.
    """
    ways, errors = list(_ways(estimates)), estimates[0].errors
    shared = (np.bincount(np.concatenate([*map(np.unique, codes)])).max() > 1 for _, codes in ways)
    if not errors.lags and not any(shared):
        return None
    bases = [estimate.curve.basis for estimate in estimates]
    starts = np.cumsum([0, *(basis.size for basis in bases)])
    require_joint_size(int(starts[-1]), "comparing groups that share clusters or periods")
    spans = [slice(start, stop) for start, stop in zip(starts, starts[1:], strict=False)]
    influences, joint = [*map(_influence, estimates)], np.zeros((starts[-1], starts[-1]))
    steps = np.arange(-errors.lags, errors.lags + 1)
    for sign, codes in ways:
        count = max(*(int(own.max()) for own in codes), errors.lags) + 1
        scores = [_scores(*pair, count) for pair in zip(estimates, codes, strict=True)]
        weights = 1 - np.abs(steps) / (errors.lags + 1)
        bartlett = sparse.diags_array(list(weights), offsets=steps, shape=(count, count))
        for a, b in combinations(range(len(estimates)), 2):
            meat = scores[a].T @ (bartlett @ scores[b])
            joint[spans[a], spans[b]] += sign * (influences[a] @ meat @ influences[b].T)
    joint += joint.T
    for span, basis, estimate in zip(spans, bases, estimates, strict=True):
        joint[span, span] = estimate.uniform.uncertainty.covariance.dense(np.arange(basis.size))
    rows = [start + basis.columns.ravel() for start, basis in zip(starts, bases, strict=False)]
    return covariance_root(joint)[np.concatenate(rows)]
