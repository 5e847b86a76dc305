"""What the plug-in size learns from the rows: narrow bins, a pilot curve, and the noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import eval_legendre

from partreg.core.moments.cells import CellMoments, cell_moments
from partreg.core.solvers.matrices import orthonormal_columns
from partreg.core.support.arrays import Floats
from partreg.core.support.parallel import CHUNK_ROWS
from partreg.rules.training import Training, TrainingSet

_SLOW_COSINES = 32
_BAND_STARTS = np.append(0, np.unique((2 * 1.4 ** np.arange(60)).astype(np.int64)))
_CLUSTERS_MEASURED = 200
# The noise level is itself estimated, and differs along x.
_NOISE_MARGIN = 2.0
# A bin needs about this many rows, by Kish's effective number, to show its noise.
_FEWEST_ROWS = 1.9


@dataclass(frozen=True)
class Bins:
    """Narrow bins: their share of the weight, means, and share times the variance of mean y."""

    share: Floats
    x: Floats
    y: Floats
    noise: Floats


def narrow_bins(training: Training, bins: int) -> Bins:
    """Reduce the rows to at most this many bins of equal weight."""
    partition = training.data.quantile_intervals(bins)

    def summarise(rows: TrainingSet) -> tuple[CellMoments, ...]:
        cell, cells = partition.assign_finite(rows.x), partition.n_cells
        plain = cell_moments(cell, cells, [rows.x[0], rows.adjusted_y], rows.weights, rows.counts)
        if not training.data.is_weighted:
            return (plain,)
        return plain, cell_moments(cell, cells, [rows.adjusted_y], rows.squared_weights)

    moments, *with_squared_weights = training.total(summarise)
    weight, squares, means = moments.weight, moments.squares[1], moments.mean[1]
    rows, squared = moments.count.astype(np.float64), weight
    for robust in with_squared_weights:
        squares = robust.squares[0] + robust.weight * (robust.mean[0] - means) ** 2
        rows, squared = weight**2 / robust.weight, robust.weight
    # A row that outweighs the rest of its bin hides its own noise, so it takes the other bins'.
    spare, lone = squared * (1 - 1 / rows), rows < _FEWEST_ROWS
    pooled = 0.0 if lone.all() else squares[~lone].sum() / spare[~lone].sum()
    if with_squared_weights and len(heavy := np.flatnonzero(lone[1:-1]) + 1):
        # Heavy rows may be the precise ones. They are no noisier than their steps from each side.
        steps = means[heavy] - (means[heavy - 1] + means[heavy + 1]) / 2
        pooled = min(pooled, np.average(steps**2 * rows[heavy], weights=weight[heavy]))
    variance = np.where(lone, pooled, squares / np.where(lone, 1.0, spare))
    noise, share = variance * squared / weight / weight.sum(), weight / weight.sum()
    return Bins(share, moments.mean[0], means - share @ means, noise)


def _significant(sizes: Floats, noise: float) -> Floats:
    """Keep the bands of coefficients that stand out of the noise, less the noise's energy."""
    ends = np.minimum(_BAND_STARTS[: _BAND_STARTS.searchsorted(len(sizes)) + 1], len(sizes))
    starts, lengths = ends[:-1], ends[1:] - ends[:-1]
    energy = np.maximum(np.add.reduceat(sizes**2, starts), 1e-300)
    stands_out = energy > noise * (lengths + 3 * np.sqrt(2 * lengths)) * _NOISE_MARGIN
    shrink = np.sqrt(np.maximum(energy - noise * lengths, 0) / energy) * stands_out
    return sizes * shrink.repeat(lengths)


def _powers(values: Any, count: int) -> Any:
    """Return the powers from 1 to ``count``, one to a row."""
    powers = values[np.newaxis]
    while len(powers) < count:
        powers = np.concatenate([powers, powers * powers[-1]])
    return powers[:count]


def pilot_curve(bins: Bins, degree: int, noise: float) -> Floats:
    """Return a polynomial in x and its rank, plus the bands of cosines that stand out of noise."""
    from scipy.fft import dct, idct

    root, rank = np.sqrt(bins.share), np.cumsum(bins.share) - bins.share / 2
    spread = bins.x - bins.x[len(rank) // 2]
    # Powers of x itself follow a long tail, which is only a few bins wide in rank.
    powers = _powers(spread / (np.abs(spread).max() or 1.0), degree + 2)
    polynomials = eval_legendre(np.arange(1, degree + 4)[:, np.newaxis], 2 * rank - 1)
    # Slow cosines are fitted with the polynomial. Fitted after it, they would ripple at the ends.
    slow = _powers(np.exp(1j * np.pi * rank), min(_SLOW_COSINES, len(rank) // 4)).real
    functions = np.concatenate([np.ones((1, len(rank))), powers, polynomials, slow]) * root
    directions = orthonormal_columns(functions.T, 1e-6)
    sizes = (root * bins.y) @ directions
    fast = _significant(dct(root * bins.y - directions @ sizes, norm="ortho"), noise)
    first, rest = sizes[: degree + 4], sizes[degree + 4 :]
    first = np.sign(first) * np.sqrt(np.maximum(first**2 - noise, 0))
    kept = np.concatenate([first, _significant(rest, noise)])
    return (directions @ kept + idct(fast, norm="ortho")) / root


def design_effect(training: Training) -> float:
    """Return how much clustering inflates the variance of steps between neighbouring cells.

    What a cluster adds to all cells alike does not grow with their number, so it is left out.
    """
    if not (clusters := training.cluster_count):
        return 1.0
    cells = max(2, min(round(training.n ** (1 / 3)), clusters // 4, 4 * training.n // clusters))
    # A few hundred clusters measure the effect well enough.
    stride = max(min(clusters // _CLUSTERS_MEASURED, training.n // CHUNK_ROWS), 1)
    partition = training.data.quantile_intervals(cells)
    cells = partition.n_cells

    def sums(rows: TrainingSet) -> tuple[Floats, Floats, CellMoments]:
        assert rows.clusters is not None
        kept = np.flatnonzero(rows.clusters // stride * stride == rows.clusters)
        weights = np.ones(len(kept)) if rows.weights is None else rows.weights[kept]
        cell, y = partition.assign(rows.x[0].take(kept)), rows.adjusted_y.take(kept)
        place = rows.clusters[kept].astype(np.intp) // stride * cells + cell
        size = (clusters // stride + 1) * cells
        by_cluster = (
            np.bincount(place, v, size).reshape(-1, cells) for v in (weights, weights * y)
        )
        squares = weights**2 if rows.counts is None else weights**2 / rows.counts[kept]
        return next(by_cluster), next(by_cluster), cell_moments(cell, cells, [y], squares)

    weight, total, robust = training.total(sums)
    mass = np.maximum(weight.sum(axis=0), 1e-100)
    means = total.sum(axis=0) / mass
    clustered = (np.diff((total - weight * means) / mass) ** 2).sum()
    alone = (robust.squares[0] + robust.weight * (robust.mean[0] - means) ** 2) / mass**2
    independent = (alone[1:] + alone[:-1]).sum()
    return max(clustered / independent, 1.0) if independent > 0 else 1.0
