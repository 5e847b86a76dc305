"""Intervals of k points each."""

from dataclasses import dataclass

import numpy as np

from partreg.arrays import Floats, Integers
from partreg.checks import whole_number, within_cell_limit
from partreg.moments.atoms import Atoms
from partreg.parallel import kernel
from partreg.partitions.intervals import IntervalPartition
from partreg.rules.base import Rule, TrainingSet
from partreg.rules.plug_in import interval_count


@kernel
def _scan(cumulative: Floats, mass: float, ends: Integers) -> int:
    closed, start = 0, 0.0
    for end in range(1, len(cumulative) - 1):
        if cumulative[end] - start >= mass:
            ends[closed], start = end, cumulative[end]
            closed += 1
    return closed


def threshold_intervals(atoms: Atoms, k: float) -> IntervalPartition:
    """Scan from the left, and close an interval at the first value that brings its mass to k.

    What remains is the last cell. Edges lie midway between neighbouring values.
    """
    mass = float(k - atoms.slack)
    room = min(len(atoms), 2 * float(atoms.cumulative[-1]) / mass + 1) if mass > 0 else len(atoms)
    ends = np.empty(int(room), dtype=np.int64)
    closed = _scan(np.asarray(atoms.cumulative, dtype=np.float64), mass, ends)
    within_cell_limit(closed + 1, f"k={k:g}")
    return IntervalPartition(atoms.between(ends[:closed]))


@dataclass(frozen=True)
class KSpacing(Rule):
    """Intervals of k points, counted from the left. What remains is the last cell.

    Equal values share a cell, which may then hold more than k. With weights, a point counts as
    its weight over the mean weight.

    Parameters
    ----------
    k : int, optional
        The points in a cell. By default, the number with the least estimated squared error.
    """

    k: int | None = None

    def __post_init__(self) -> None:
        if self.k is not None:
            object.__setattr__(self, "k", whole_number("k", self.k))

    def build(self, training: TrainingSet) -> IntervalPartition:
        """Close an interval at every k-th point."""
        training.require_numeric(self, single=True)
        k = self.k or -(-training.n // interval_count(training))
        return threshold_intervals(training.atoms, k)
