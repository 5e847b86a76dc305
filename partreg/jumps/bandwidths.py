"""The bandwidths of least mean squared error for a jump, and for the estimate of its bias.

This is the three-step plug-in rule of Calonico, Cattaneo and Titiunik (2014), with variances and
bias constants taken from pilot fits, as in Calonico, Cattaneo, Farrell and Titiunik (2019).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.inference.error_types import ErrorType
from partreg.core.inference.weighted_sums import variance_of_sum
from partreg.core.moments.atoms import Atoms
from partreg.core.moments.cells import cell_moments
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import chunks, run_all
from partreg.jumps.local import LocalFit, TooFewRowsError, within

# The normal reference rule's constant for a triangular kernel.
_RULE_OF_THUMB = 2.576
# No pilot bandwidth holds fewer distinct values of x on a side, if the side has as many.
_FEWEST_VALUES = 10
# Pilot fits pool more rows than this, in 2 ** _BIN_BITS bins for each halving of the distance to
# the cutoff, down to the pilot bandwidth over _FINEST.
_MOST_ROWS, _BIN_BITS, _FINEST = 100_000, 9, 64


class Neighbourhood:
    """What the distribution of x about a cutoff says about bandwidths.

    Attributes
    ----------
    values : ndarray
        The distinct values of x.
    at : float
    pilot : float
        A rule of thumb, at which variances and bias constants are measured.
    reach : tuple of float
        Just beyond the farthest row on the left, and on the right.
    """

    def __init__(self, atoms: Atoms, at: float, degree: int) -> None:
        values, cumulative = atoms.values, atoms.cumulative
        self.values, self.at, cut = values, at, np.searchsorted(values, at)
        sides = {"left": values[:cut][::-1], "right": values[cut:]}
        for name, side in sides.items():
            if len(side) < degree + 4:
                raise TooFewRowsError(
                    f"its {name} has {len(side)} distinct values, and choosing a bandwidth needs "
                    f"{degree + 4}. Give bandwidth="
                )
        self.reach = tuple(abs(float(side[-1]) - at) * (1 + 1e-8) for side in sides.values())
        self._nearest = [np.abs(side[:_FEWEST_VALUES] - at) for side in sides.values()]
        rows = int(cumulative[-1])
        low, high = values[np.searchsorted(cumulative, [rows // 4, 3 * rows // 4], "right") - 1]
        counts = None if rows == len(values) else np.diff(cumulative).astype(np.float64)
        squares = cell_moments(np.zeros(len(values), np.int32), 1, [values], counts).squares.item()
        spread = min(np.sqrt(squares / (rows - 1)), (high - low) / 1.349 or np.inf)
        self.pilot = self.limited(_RULE_OF_THUMB * spread * len(values) ** -0.2, _FEWEST_VALUES)

    def limited(self, bandwidth: float, values: int) -> float:
        """Return the nearest bandwidth within the data that reaches so many values on each side."""
        least = max(side[:values][-1] for side in self._nearest) * (1 + 1e-8)
        return float(min(max(bandwidth, least), max(self.reach)))


def _leading_bits(distances: Floats) -> Integers:
    """Number bins by the leading bits of each distance, so that widths grow in proportion to it."""
    return distances.view(np.int64) >> (52 - _BIN_BITS)


def _two_a_value(sample: Sample, values: Floats) -> Sample:
    """Return two counted rows at each value of x, with the same mean and variance of y."""
    values = np.unique(values)
    cell = IntervalPartition(values[:-1]).assign_finite(sample.x)
    moments = cell_moments(cell, len(values), [sample.y], sample.counts)
    y = moments.mean + [[-1], [1]] * np.sqrt(moments.squares / moments.weight)
    counts = np.tile(moments.weight / 2, 2)
    return Sample(y.ravel(), np.tile(values, (1, 2)), counts, counts=counts)


def pooled(sample: Sample, around: Neighbourhood, *, alone: bool) -> Sample:
    """Return many independent rows as the means of narrow bins, which give nearly the same fits.

    ``alone`` says that y will not be combined, row by row, with another variable.
    """
    if sample.nobs <= _MOST_ROWS or sample.clusters is not None or sample.periods is not None:
        return sample
    first, last = _leading_bits(np.array([around.pilot / _FINEST, max(around.reach)])).tolist()
    x, count, bins = sample.x[0], last - first + 1, np.empty(sample.n, dtype=np.int32)

    def number(rows: slice) -> None:
        own = _leading_bits(np.abs(x[rows])).clip(first, last) - first
        bins[rows] = own + count * (x[rows] >= 0)

    run_all(number, chunks(sample.n))
    moments = cell_moments(bins, 2 * count, [x, sample.y], sample.weights)
    used = moments.count > 0
    # Heavily tied x leaves too few bins to estimate a variance from.
    if used.reshape(2, -1).sum(axis=1).min() < 4 << _BIN_BITS:
        is_worth = alone and not sample.is_weighted and 4 * len(around.values) < sample.n
        return _two_a_value(sample, around.values - around.at) if is_worth else sample
    means = moments.mean.compress(used, axis=1)
    return Sample(means[1], means[:1], moments.weight[used])


def _linearised(side: Sample, take_up: Sample, top: float, bottom: float) -> Sample:
    """Return the delta method's stand-in for the ratio of one side's two derivatives."""
    return replace(side, y=(side.y - top / bottom * take_up.y) / bottom) if bottom else side


def choose_bandwidths(
    sides: Sequence[Sample],
    take_up: Sequence[Sample],
    around: Neighbourhood,
    deriv: int,
    errors: ErrorType,
) -> tuple[float, float]:
    """Return the bandwidths for a jump and for its bias. A sharp design has no ``take_up``."""
    errors = replace(errors, name="CR1") if errors.name == "CR2" else errors
    pilot = around.pilot
    # A line's residuals would count the curvature as noise, and widen the bandwidth.
    of_y, of_take_up = (
        [LocalFit(within(side, pilot), deriv + 3, pilot) for side in pair]
        for pair in (sides, take_up)
    )

    def best(degree: int, order: int, wider: tuple[float, ...], regularised: bool) -> float:
        """Balance a derivative's variance against a bias that the wider bandwidths estimate."""
        variance = bias = noise = 0.0
        for number, (sign, side, reach) in enumerate(zip((-1, 1), sides, wider, strict=True)):
            flexible = of_y[number]
            near = flexible.of_degree(degree)
            loadings = near.loadings(order)
            if take_up:
                taken = of_take_up[number].of_degree(degree)
                slopes = near.derivative(order), taken.derivative(order)
                side = _linearised(side, take_up[number], *slopes)
                flexible = replace(flexible, side=_linearised(near.side, taken.side, *slopes))
            variance += variance_of_sum(flexible.fit, loadings, errors)
            factor = near.bias_factor(loadings)
            far = LocalFit(within(side, reach), degree + 1, reach)
            bias += sign * factor * far.derivative(degree + 1)
            if regularised:
                # Allowing for the bias's own error keeps the bandwidth finite where there is none.
                noise += 3 * variance_of_sum(far.fit, factor * far.loadings(degree + 1), errors)
        squared = 2 * (degree + 1 - order) * (bias**2 + noise)
        ratio = (2 * order + 1) * variance / squared if squared > 0 else np.inf
        return around.limited(
            pilot * ratio ** (1 / (2 * degree + 3)), degree + 2 if regularised else _FEWEST_VALUES
        )

    first = best(deriv + 3, deriv + 3, around.reach, regularised=False)
    for_bias = best(deriv + 2, deriv + 2, (first, first), regularised=True)
    return best(deriv + 1, deriv, (for_bias, for_bias), regularised=True), for_bias
