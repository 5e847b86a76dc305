"""Quantiles of a y with ties, which has no density for a sandwich to use.

Uniform noise of width h gives it one, and moves every quantile by at most h / 2 (Machado and
Santos Silva 2005). So a band for the noisy quantile, widened by that much, covers the true one.
"""

from dataclasses import replace

import numpy as np

from partreg.core.backends.base import Backend
from partreg.core.backends.memory import InMemory
from partreg.core.data.sample import Sample
from partreg.core.moments.distributions import CellDistributions
from partreg.core.partitions.base import Partition

# A mass that holds the quantile puts a corner in the curve, which this many standard errors of
# slack absorb. Tuned on a median of max(y, 0).
_AT_A_MASS = 2.5
_JITTERED_ROWS = 1 << 17


def tie_width(sample: Sample, pieces: Partition, level: float, rows: int) -> float:
    """Return the width of noise that breaks the ties at a quantile, or 0 if they do not matter."""
    y, cell = sample.y, pieces.assign_finite(sample.x)
    count = np.bincount(cell, None, pieces.n_cells)
    quantiles = CellDistributions.of(cell, len(count), y).quantiles(np.array([level]))[:, 0]
    tied = np.bincount(cell, y == quantiles[cell], pieces.n_cells)
    share = tied / np.maximum(count, 1)
    # A tie matters once its mass is not small beside the error of the piece's CDF.
    matters = (tied > 2) & (share * np.sqrt(count * rows / sample.n) > 0.3)
    values = np.unique(y)
    if not matters.any() or len(values) == 1:
        return 0.0
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    place = np.searchsorted(values, quantiles[matters])
    width = float(np.median(np.minimum(gaps[place], gaps[place + 1])))
    if share[matters].max() < 0.05:
        return width
    spread = np.abs(np.clip(y, *np.quantile(y, [0.005, 0.995])) - np.median(y)).mean()
    return max(width, float(_AT_A_MASS * spread * np.sqrt(pieces.n_cells / rows)))


def jittered(data: Backend, width: float, seed: int) -> Backend:
    """Return the rows with seeded uniform noise added to y."""
    # Copies of a row that shared their noise would still be tied.
    sample = data.in_memory().divided(_JITTERED_ROWS)
    noise = np.random.default_rng([seed, 6]).uniform(-width / 2, width / 2, sample.n)
    return InMemory(replace(sample, y=sample.y + noise))
