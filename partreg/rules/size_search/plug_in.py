"""The number of equal-count intervals with the least estimated integrated squared error.

The data are reduced to many narrow bins. A pilot curve is fitted to the bins, and the squared
bias of each candidate size is measured on the pilot itself rather than through a derivative, so
the rule also holds for skewed and tied predictors.
"""

from math import factorial

import numpy as np
from numpy.polynomial import legendre
from scipy.special import bernoulli

from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel, subroutine
from partreg.rules.size_search.ladder import Ladder, Size, geometric_sizes
from partreg.rules.size_search.pilot import design_effect, narrow_bins, pilot_curve
from partreg.rules.training import Training

_BINS_PER_CELL = 5
_STEPS = 79
_SIZE_BANDWIDTH = 0.2
# A size up to this has too few neighbours to average over, so its bias is extrapolated.
_FEW_CELLS = 8
# Of sizes whose risks are this close the largest wins, as it leaves less bias in the intervals.
_NEAR_TIE = 0.01
# In small samples the choice is noisy, so a rule of thumb gets the weight of this many rows.
_PRIOR_ROWS = 30


@subroutine(inline="always")
def _misfit(
    share: Floats, x: Floats, curve: Floats, start: int, stop: int, terms: int, work: Floats
) -> float:
    """Return the weighted squared error of a polynomial fitted to the curve on a run of bins."""
    # Orthogonal polynomials by their three-term recurrence, each taken out of the curve in turn.
    first, last, width = np.uint64(start), np.uint64(stop), x[stop - 1] - x[start]
    for j in range(first, last):
        work[0, j], work[1, j], work[2, j] = curve[j], 0.0, 1.0
        work[3, j] = (x[j] - x[start]) / width
    previous = error = 1.0
    for _ in range(terms):
        norm = along = moment = error = 0.0
        for j in range(first, last):
            weighted = share[j] * work[2, j]
            norm += weighted * work[2, j]
            along += weighted * work[0, j]
            moment += weighted * work[2, j] * work[3, j]
        along, moment, ratio = along / norm, moment / norm, norm / previous
        for j in range(first, last):
            work[0, j] -= along * work[2, j]
            error += share[j] * work[0, j] ** 2
            raised = (work[3, j] - moment) * work[2, j] - ratio * work[1, j]
            work[1, j], work[2, j] = work[2, j], raised
        previous = norm
    return error


@kernel
def _risks(
    share: Floats, x: Floats, curve: Floats, noise: Floats, terms: int, sizes: Integers, out: Floats
) -> None:
    """Add up the cells made, the squared bias and the variance for each number of quantiles."""
    work = np.empty((4, len(x)))
    for k in range(len(sizes)):
        start, below, mass, variance = 0, 0.0, 0.0, 0.0
        for stop in range(1, len(x) + 1):
            middle = below + share[stop - 1] / 2
            below += share[stop - 1]
            mass += share[stop - 1]
            variance += share[stop - 1] * noise[stop - 1]
            after = below + share[stop] / 2 if stop < len(x) else 2.0
            if int(middle * sizes[k] + 1e-9) != int(after * sizes[k] + 1e-9):
                out[0, k] += 1
                if stop - start > terms:
                    out[1, k] += _misfit(share, x, curve, start, stop, terms, work)
                out[2, k] += min(terms, stop - start) * variance / mass
                start, mass, variance = stop, 0.0, 0.0


def _smooth(cells: Floats, bias: Floats, degree: int) -> Floats:
    """Average the bias over nearby sizes, since a lucky alignment of edges is mostly noise."""
    place = np.log(cells) / _SIZE_BANDWIDTH
    # The cap spares exp its slow path for results that underflow.
    weights = np.exp(-0.5 * np.minimum((place - place[:, np.newaxis]) ** 2, 200))
    # For a smooth curve, this root of the bias is proportional to 1 / cells.
    power = 2 * (degree + 1)
    constant = weights @ (bias ** (1 / power) * cells) / weights.sum(axis=1)
    if (few := cells * (degree + 1) ** 2 <= _FEW_CELLS).any():
        constant[few] = np.maximum(constant[few], constant[few][-1])
    return (constant / cells) ** power


def _bias_weight(degree: int, smoothness: int, deriv: int) -> float:
    """Return the factor on squared bias that moves the optimum to a spline's or a derivative's."""
    order, weight = degree + 1, 1.0
    if smoothness:
        # The error of a spline follows a Bernoulli polynomial, and of a free piece a Legendre one.
        ratio = abs(bernoulli(2 * order)[-1]) * factorial(2 * order) * (2 * order + 1)
        weight = (ratio / factorial(order) ** 2) ** (smoothness / degree)
        weight *= order / (order - smoothness)
    if deriv:
        norms = 2 * np.arange(order + 1) + 1.0
        derivatives = legendre.legder(np.diag(np.sqrt(norms)), deriv)
        energy = (derivatives**2 / norms[: len(derivatives), np.newaxis]).sum(axis=0)
        weight *= (order - deriv) / (1 + 2 * deriv) * energy[-1] / energy[:-1].sum()
    return weight


def interval_count(training: Training) -> Size:
    """Choose a number of equal-count intervals for the training set's fit."""
    n, degree, ladder = training.n, training.degree, Ladder.of(training)
    least, most = ladder.least, ladder.most
    finest = max(min(n // (6 if training.data.is_weighted else 2), _BINS_PER_CELL * most), 2)
    inflation = design_effect(training)
    count = min(finest, round(24 * n ** (1 / 3)))
    while True:
        bins = narrow_bins(training, count)
        noise = bins.noise * inflation
        distinct = len(bins.x) if len(bins.x) < count else n
        # With ties, many quantiles fall on one value, so it takes more of them to make a cell.
        sizes = geometric_sizes(least, max(min(1.01 / bins.share.min(), most), least), _STEPS)
        curve = pilot_curve(bins, degree, noise.mean())
        cells, bias, variance = found = np.zeros((3, len(sizes)))
        _risks(bins.share, bins.x, curve, noise, degree + 1, sizes, found)
        # Rounding must not choose among sizes that all fit exactly.
        risk = _smooth(cells, bias, degree) + variance
        risk += cells * (1e-20 * (bins.share @ bins.y**2) + 1e-300)
        best = int(cells[risk <= risk.min() * (1 + _NEAR_TIE)].max())
        if count >= min(finest, distinct) or best * _BINS_PER_CELL <= count:
            break
        count = min(finest, 8 * count)
    weight = _bias_weight(degree, training.smoothness, training.deriv)
    rate = 1 / (2 * degree + 3)
    pull = 1.0
    if 1 < best < len(bins.x):
        pull = ((4 * n) ** rate / best) ** (_PRIOR_ROWS / (n + _PRIOR_ROWS))
    best = round(best * pull * (weight / training.portion) ** rate)
    most = int(min(most, training.most_filled))
    return Size(max(min(max(best, least), most, distinct // (degree + 1)), 1), cells, risk)
