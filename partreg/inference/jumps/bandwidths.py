"""The bandwidths of least mean squared error for a jump, and for the estimate of its bias.

This is the three-step plug-in rule of Calonico, Cattaneo and Titiunik (2014), with variances and
bias constants taken from pilot fits, as in Calonico, Cattaneo, Farrell and Titiunik (2019).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partreg.data.sample import Sample
from partreg.inference.error_types import ErrorType
from partreg.inference.jumps.local import LocalFit, TooFewRowsError, within
from partreg.inference.weighted_sums import variance_of_sum
from partreg.moments.cells import cell_moments
from partreg.moments.sorting import order_statistics

# The normal reference rule's constant for a triangular kernel.
_RULE_OF_THUMB = 2.576
# No pilot bandwidth holds fewer distinct values of x on a side, if the side has as many.
_FEWEST_VALUES = 10
# Pilot fits pool longer sides in bins: this many for each halving of the distance to the cutoff.
_MOST_ROWS, _BIN_BITS, _HALVINGS = 50_000, 10, 24


class Neighbourhood:
    """What the distances from a cutoff alone say about bandwidths.

    Attributes
    ----------
    pilot : float
        A rule of thumb, at which variances and bias constants are measured.
    reach : tuple of float
        Just beyond the farthest row on the left, and on the right.
    """

    def __init__(self, sample: Sample, degree: int) -> None:
        ordered = np.sort(distance := sample.x[0])
        values = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        cut = np.searchsorted(values, 0.0)
        sides = {"left": -values[:cut][::-1], "right": values[cut:]}
        for name, side in sides.items():
            if len(side) < degree + 4:
                raise TooFewRowsError(
                    f"its {name} has {len(side)} distinct values, and choosing a bandwidth needs "
                    f"{degree + 4}. Give bandwidth="
                )
        self.reach = tuple(float(side[-1]) * (1 + 1e-8) for side in sides.values())
        self._nearest = [side[:_FEWEST_VALUES].copy() for side in sides.values()]
        rows, counts = sample.nobs, sample.counts
        ranks = [rows // 4, 3 * rows // 4]
        low, high = ordered[ranks] if counts is None else order_statistics(distance, ranks, counts)
        squares = (distance - np.average(distance, weights=counts)) ** 2
        deviation = np.sqrt((squares if counts is None else squares * counts).sum() / (rows - 1))
        spread = min(deviation, (high - low) / 1.349 or np.inf)
        self.pilot = self.limited(_RULE_OF_THUMB * spread * len(values) ** -0.2, _FEWEST_VALUES)

    def limited(self, bandwidth: float, values: int) -> float:
        """Return the nearest bandwidth within the data that reaches so many values on each side."""
        least = max(side[:values][-1] for side in self._nearest) * (1 + 1e-8)
        return float(min(max(bandwidth, least), max(self.reach)))


def _pooled(side: Sample) -> Sample:
    """Return independent rows as the means of narrow bins, which give nearly the same fits."""
    if side.nobs <= _MOST_ROWS or side.clusters is not None or side.periods is not None:
        return side
    # A float's leading bits number bins whose width is in proportion to its size.
    bins = np.abs(side.x[0]).view(np.int64)
    bins >>= 52 - _BIN_BITS
    count = _HALVINGS << _BIN_BITS
    bins -= bins.max() - count + 1
    cell = np.maximum(bins, 0, out=bins).astype(np.int32)
    moments = cell_moments(cell, count, [side.x[0], side.y], side.weights)
    used = moments.count > 0
    # Heavily tied x leaves too few bins to estimate a variance from.
    if used.sum() < 4 << _BIN_BITS:
        return side
    x, y = moments.mean[:, used]
    return Sample(y.copy(), x[np.newaxis].copy(), moments.weight[used])


def _linearised(side: Sample, take_up: Sample, degree: int, order: int, pilot: float) -> Sample:
    """Return the delta method's stand-in for the ratio of one side's two derivatives."""
    top, bottom = (
        LocalFit(within(s, pilot), degree, pilot).derivative(order) for s in (side, take_up)
    )
    return replace(side, y=(side.y - top / bottom * take_up.y) / bottom) if bottom else side


def choose_bandwidths(
    sides: Sequence[Sample],
    take_up: Sequence[Sample],
    around: Neighbourhood,
    deriv: int,
    errors: ErrorType,
) -> tuple[float, float]:
    """Return the bandwidths for a jump and for its bias. A sharp design has no ``take_up``."""
    sides, take_up = [*map(_pooled, sides)], [*map(_pooled, take_up)]
    errors = replace(errors, name="CR1") if errors.name == "CR2" else errors
    pilot = around.pilot

    def best(degree: int, order: int, wider: tuple[float, ...], regularised: bool) -> float:
        """Balance a derivative's variance against a bias that the wider bandwidths estimate."""
        variance = bias = noise = 0.0
        for number, (sign, side, reach) in enumerate(zip((-1, 1), sides, wider, strict=True)):
            if take_up:
                side = _linearised(side, take_up[number], degree, order, pilot)
            near = LocalFit(within(side, pilot), degree, pilot)
            loadings = near.loadings(order)
            # A line's residuals would count the curvature as noise, and widen the bandwidth.
            flexible = near if degree == deriv + 3 else replace(near, degree=deriv + 3)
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
