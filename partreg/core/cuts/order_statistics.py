"""Equal-count cuts from a histogram and a partial sort, where no value outweighs a cell."""

import numpy as np

from partreg.core.moments.atoms import midpoints
from partreg.core.moments.sorting import sorted_values
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import chunks, kernel, run_all

_BUCKETS = 1 << 12
_SORT_ALL = 1 << 16


@kernel
def _histogram(values: Floats, low: float, density: float, bucket: Integers) -> Integers:
    """Fill in each value's bucket, and return the buckets' counts."""
    for i in range(len(values)):
        bucket[i] = np.int32(min(max((values[i] - low) * density, 0.0), _BUCKETS - 1.0))
    counts = np.zeros(_BUCKETS, dtype=np.int64)
    for i in range(len(values)):
        counts[bucket[i]] += 1
    return counts


def _near_ranks(
    values: Floats, probe: Floats, ranks: Integers, share: int
) -> tuple[Floats, Integers]:
    """Return the values in buckets that hold a rank or exceed a share, and the ranks among them."""
    low, density = probe[0], _BUCKETS / max(probe[-1] - probe[0], 1e-300)
    bucket, parts = np.empty(len(values), dtype=np.uint16), chunks(len(values), _BUCKETS)
    counts = np.sum(
        run_all(lambda rows: _histogram(values[rows], low, density, bucket[rows]), parts), axis=0
    )
    holding = np.searchsorted(counts.cumsum(), ranks, side="right")
    wanted = counts > share
    wanted[holding] = True
    kept = run_all(lambda rows: values[rows].compress(wanted.take(bucket[rows])), parts)
    return np.concatenate(kept), ranks - (counts * ~wanted).cumsum()[holding]


def _has_run(ordered: Floats, length: int) -> bool:
    """Tell whether some value occurs more than ``length`` times."""
    return bool((ordered[length:] == ordered[:-length]).any())


def quantile_ranks(rows: Integers | int, cells: int) -> Integers:
    """Return the ranks from 0 of the two values that each type 2 quantile averages."""
    whole, part = np.divmod(np.arange(1, cells) * rows, cells)
    return np.array([whole - (part == 0), whole])


def edges_between(below: Floats, above: Floats) -> Floats:
    """Return the quantiles, given the values at ``quantile_ranks``."""
    return np.where(below < above, midpoints(below, above), below)


def quantile_edges(values: Floats, cells: int) -> Floats | None:
    """Return the edges of ``equal_mass_cuts`` faster, or None if a value may outweigh a cell."""
    if not (share := len(values) // cells):
        return None
    ranks = quantile_ranks(len(values), cells)
    if len(values) > _SORT_ALL:
        probe = np.sort(values[:: len(values) // _BUCKETS])
        if _has_run(probe, 2 * len(probe) // cells + 16):
            return None
        values, ranks = _near_ranks(values, probe, ranks, share)
    ordered = sorted_values(values)
    if _has_run(ordered, share):
        return None
    return edges_between(*ordered[ranks])
