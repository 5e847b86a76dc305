"""Choosing among ever finer partitions by their leave-out risk."""

import math
from typing import Any

import numpy as np

from partreg.rules.size_search.leave_out import CellFit
from partreg.rules.training import Training, TrainingSet
from partreg.support.arrays import Floats, Integers, weights_or_empty


class Size(int):
    """A size, whose ``curve`` maps each size that was tried to its estimated risk."""

    curve: dict[float, float]

    def __new__(cls, size: int, sizes: Any = (), risks: Any = ()) -> "Size":
        """Pair the sizes with their risks."""
        self = super().__new__(cls, size)
        self.curve = dict(zip(np.asarray(sizes).tolist(), np.asarray(risks).tolist(), strict=True))
        return self


class Ladder:
    """Scores ever finer partitions on the same rows, given the mean of y."""

    def __init__(self, rows: TrainingSet, mean: float) -> None:
        self._rows, self._errors = rows, rows.adjusted_y - mean

    def squares(self, cell: Integers, fit: CellFit) -> float:
        """Return the weighted sum of squared leave-out errors on the next rung."""
        errors, weights = self._errors, self._rows.weights
        # A row that the rest of its cell cannot predict keeps its error from the rung before.
        fit.leave_out(self._rows, cell, errors)
        if weights is None:
            return float(errors @ errors)
        return float(np.einsum("i,i,i", errors, errors, weights))


def settle(sizes: Integers, parameters: Integers, risks: Floats, rows: Training) -> int:
    """Return the middle rung of those whose risks are within sampling error of the least.

    The rung with the least risk varies too much from sample to sample to be a good choice.
    """
    least, effective = int(np.argmin(risks)), rows.n
    if rows.data.is_weighted:
        (squares,) = rows.total(lambda run: (weights_or_empty(run.squared_weights).sum(),))
        effective *= rows.n / squares
    # About the standard error of the difference between two rungs.
    noise = 3 * risks[least] * math.sqrt(parameters[least]) / effective
    if noise == 0:
        return least
    support = np.exp((risks[least] - risks) / noise)
    distance = np.abs(np.log(sizes) - np.average(np.log(sizes), weights=support))
    return int(np.argmin(np.where(support > math.exp(-4), distance, np.inf)))
