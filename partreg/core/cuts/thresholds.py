"""Intervals that close, from the left, when their mass reaches a threshold."""

import numpy as np

from partreg.core.moments.atoms import Atoms
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.checks import within_cell_limit
from partreg.core.support.parallel import kernel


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
