"""The most cells that a skewed response can fill: rare events, small counts or a long tail.

The size with the least squared error can leave a cell too few events, or too few of the tail's
values, for its estimate to mean much. Cochran's rule for a nearly normal mean asks for rows in
proportion to the squared skewness, which for a rare event is a number of events.
"""

from collections.abc import Callable

import numpy as np

from partreg.core.partitions.base import Partition
from partreg.core.support.arrays import Floats
from partreg.core.support.parallel import chunks, run_all
from partreg.rules.training import Training, TrainingSet

# Rows in a cell, over the squared skewness. Cochran asks for 25. These were set on fifteen real
# responses, by held-out error and by eye.
_WANTED_EVENTS, _FEWEST_EVENTS = 15, 3
# A response that is less skewed than this is left alone.
_MILD = 1.0
_FEWEST_CELLS = 8


def most_filled(training: Training, coarse_cells: Callable[[], Partition]) -> float:
    """Return the most cells of equal count, given how to make about ten coarse ones."""
    skewness = abs(_skewness(training, None)[0])
    if not skewness > _MILD:
        return np.inf
    # Skewness that comes from the curve, or from one wild value, is absent from the typical cell.
    # A cell where y does not vary, as when it has no event, counts as the whole response does.
    within = np.fmin(np.abs(_skewness(training, coarse_cells())), skewness)
    if (skewness := np.median(within)) <= _MILD:
        return np.inf
    n, axes, order = training.n / training.portion, len(training.variables), training.degree + 1
    events = n / (skewness**2 * order)
    # In a small sample the rule would cost much accuracy, so it yields to the usual rate of growth.
    usual = max(n ** (1 / (1 + 2 * order)), n ** (axes / (axes + 2 * order)) / 2)
    filled = np.clip(usual, events / _WANTED_EVENTS, events / _FEWEST_EVENTS)
    return max(round(filled), _FEWEST_CELLS)


def _skewness(training: Training, partition: Partition | None) -> Floats:
    """Return the skewness of the adjusted response in each cell, or NaN where y is constant."""

    def summarise(rows: TrainingSet) -> tuple[list[list[Floats]]]:
        def of_chunk(where: slice) -> list[Floats]:
            columns = [rows.y[where], rows.adjusted_y[where]]
            columns += [] if rows.weights is None else [rows.weights[where]]
            if partition is None:
                return [_summary(*columns)]
            cell = partition.assign_finite(rows.x[:, where])
            members = (np.flatnonzero(cell == each) for each in range(partition.n_cells))
            return [_summary(*(column[own] for column in columns)) for own in members]

        return (run_all(of_chunk, chunks(len(rows.y))),)

    parts = np.array(training.total(summarise)[0])
    weight, mean, deviation, skewness, low, high = parts.T
    if len(parts) == 1:
        return np.where(low < high, skewness, np.nan)[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        share = weight / weight.sum(axis=1, keepdims=True)
        shift = np.where(share > 0, mean - (share * mean).sum(axis=1, keepdims=True), 0)
        unit = (deviation + np.abs(shift)).max(axis=1, keepdims=True)
        shift, deviation = shift / unit, deviation / unit
        second = (share * (deviation**2 + shift**2)).sum(axis=1)
        third = (share * (skewness * deviation**3 + 3 * shift * deviation**2 + shift**3)).sum(
            axis=1
        )
        return np.where(low.min(axis=1) < high.max(axis=1), third / second**1.5, np.nan)


def _summary(y: Floats, values: Floats, weights: Floats | None = None) -> Floats:
    """Return the values' weight, mean, standard deviation and skewness, and the two ends of y."""
    if not len(y):
        return np.array([0, 0, 0, 0, np.inf, -np.inf])
    weight = len(y) if weights is None else weights.sum()
    mean = (values.sum() if weights is None else weights @ values) / weight
    centred = values - mean
    # In this unit, cubes neither overflow nor vanish.
    unit = max(centred.max(), -centred.min(), 1e-300)
    centred *= 1 / unit
    squares = centred * centred if weights is None else centred * centred * weights
    deviation = np.sqrt(squares.sum() / weight)
    skewness = squares @ centred / weight / deviation**3 if deviation > 1e-50 else 0.0
    return np.array([weight, mean, deviation * unit, skewness, y.min(), y.max()])
