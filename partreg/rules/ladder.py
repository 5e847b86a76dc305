"""Choosing among ever finer partitions by their leave-out risk."""

import math

import numpy as np

from partreg.arrays import Floats, Integers
from partreg.rules.base import TrainingSet
from partreg.rules.leave_out import leave_out_errors


class Ladder:
    """Scores ever finer partitions of the same rows."""

    def __init__(self, training: TrainingSet) -> None:
        self._training, y = training, training.adjusted_y
        self._errors = y - np.average(y, weights=training.weights)

    def risk(self, cell: Integers, cells: int) -> float:
        """Return the mean squared leave-out error of the next rung."""
        finer = leave_out_errors(self._training, cell, cells)
        # A row that the rest of its cell cannot predict keeps its error from the rung before.
        np.copyto(self._errors, finer, where=~np.isnan(finer))
        squares, weights = np.square(self._errors, out=finer), self._training.weights
        return float(squares.mean() if weights is None else squares @ weights / weights.sum())


def settle(sizes: Integers, parameters: Integers, risks: Floats, rows: TrainingSet) -> int:
    """Return the middle rung of those whose risks are within sampling error of the least.

    The rung with the least risk varies too much from sample to sample to be a good choice.
    """
    least = int(np.argmin(risks))
    weights = rows.weights
    effective = rows.n if weights is None else rows.n / np.mean(weights * weights)
    # About the standard error of the difference between two rungs.
    noise = 3 * risks[least] * math.sqrt(parameters[least]) / effective
    if noise == 0:
        return least
    support = np.exp((risks[least] - risks) / noise)
    distance = np.abs(np.log(sizes) - np.average(np.log(sizes), weights=support))
    return int(np.argmin(np.where(support > math.exp(-4), distance, np.inf)))
