"""The best clustering of points on a line.

The clusters are runs of sorted values, and a run's sum of squares satisfies the quadrangle
inequality. So the least cost is convex in the number of runs, and the best k runs are also the
best clustering of any size at some price for each run. One scan solves the priced problem and a
few scans find the price, so neither time nor memory is proportional to k.
"""

from dataclasses import dataclass

import numpy as np

from partreg.core.moments.atoms import Atoms
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel, subroutine

# The columns of the queue of candidates: where the last run could start, and the first end for
# which that start is the best.
_START, _BEST_FROM = 0, 1


@dataclass(frozen=True)
class _Runs:
    """Run j holds ``values[bounds[j]:bounds[j + 1]]``."""

    bounds: Integers
    means: Floats
    cost: float

    def __len__(self) -> int:
        return len(self.means)


def exact_centers(atoms: Atoms, cells: int) -> tuple[Floats, float]:
    """Return the best ``min(cells, distinct values)`` centres, increasing, and their risk."""
    values, mass = atoms.values, np.asarray(atoms.cumulative, dtype=np.float64)
    del atoms  # Frees the integer counts.
    if len(values) <= cells:
        return values, 0.0
    if (mass[1:] <= mass[:-1]).any():
        # A weight too small to register in the running total gets the least mass that does.
        mass = mass + np.arange(len(mass)) * (2 * np.spacing(mass[-1]))
    runs, _ = _search_prices(values, mass, cells)
    return runs.means, runs.cost / mass[-1]


def _search_prices(values: Floats, mass: Floats, cells: int) -> tuple[_Runs, float]:
    """Return the best ``cells`` runs and their price, closing in from fewer runs and from more."""

    def measure(bounds: Integers) -> _Runs:
        means = np.empty(len(bounds) - 1)
        return _Runs(bounds, means, _measure(values, mass, bounds, means))

    found = fewer = measure(np.array([0, len(values)]))
    more, more_size, more_cost = None, len(values), 0.0
    # For a smooth density the cost falls as 1 / k^2, and so the price as 1 / k^3.
    price, blocks = 2 * found.cost / cells**3, max(1000, 50 * cells)
    if cells > 1 and len(values) > 10 * blocks:
        coarse = measure(_block_bounds(len(values), blocks))
        _, price = _search_prices(coarse.means, mass[coarse.bounds], cells)
    on_chord = False
    while len(found) != cells:
        found = measure(_best_at_price(values, mass, price))
        progressed = len(fewer) < len(found) < more_size
        if progressed and len(found) < cells:
            fewer = found
        elif progressed:
            more, more_size, more_cost = found.bounds, len(found), found.cost
        elif on_chord:
            more = np.arange(len(values) + 1) if more is None else more
            return measure(_splice(fewer.bounds, more, cells)), price
        ratio, on_chord = len(found) / cells, not progressed
        if on_chord:
            # This price gives a size between the two, or shows that all of those sizes share it.
            price = (fewer.cost - more_cost) / (more_size - len(fewer))
        else:
            price = (price if 0.7 < ratio < 1.4 else 2 * found.cost / len(found)) * ratio**3
    return found, price


def _block_bounds(size: int, blocks: int) -> Integers:
    """Return the bounds of short runs, which shrink to single values in the tails."""
    tail = np.geomspace(1, size, blocks // 4)
    bounds = np.concatenate([np.linspace(0, size, blocks), tail, size - tail])
    return np.unique(bounds.round().astype(np.int64))


def _splice(fewer: Integers, more: Integers, cells: int) -> Integers:
    """Join two clusterings that are best at one price into a third with ``cells`` runs.

    Where a run of ``more`` lies inside a run of ``fewer``, the two can swap tails at no cost.
    """
    lead = cells - (len(fewer) - 1)
    run = np.argmax(more[lead + 1 : cells + 1] <= fewer[1:])
    return np.concatenate([more[: run + lead + 1], fewer[run + 1 :]])


@kernel
def _measure(values: Floats, mass: Floats, bounds: Integers, means: Floats) -> float:
    """Fill in each run's mean, and return the sum of squares within runs."""
    cost = 0.0
    for run in range(len(means)):
        start, stop = bounds[run], bounds[run + 1]
        origin, shift = values[start], 0.0
        for i in range(start, stop):
            shift += (mass[i + 1] - mass[i]) * (values[i] - origin)
        shift /= mass[stop] - mass[start]
        for i in range(start, stop):
            cost += (mass[i + 1] - mass[i]) * (values[i] - origin - shift) ** 2
        means[run] = min(origin + shift, values[stop - 1])
    return cost


@kernel
def _best_at_price(values: Floats, mass: Floats, price: float) -> Integers:
    """Return the bounds of the runs with the least sum of squares plus ``price`` for each."""
    size = len(values)
    sums, previous = np.empty(size + 1), np.empty(size + 1, dtype=np.uint32)
    room, first = 1024, 0
    for last in range(1, size + 1):
        if last < size:
            left, right = mass[last] - mass[last - 1], mass[last + 1] - mass[last]
            if left * right / (left + right) * (values[last] - values[last - 1]) ** 2 <= price:
                continue
        # This spacing is worth a cut whatever else happens. Solving the stretch before it about
        # an origin of its own keeps outliers and distant groups from costing precision.
        origin = values[(first + last) // 2]
        sums[first] = 0.0
        for i in range(first, last):
            sums[i + 1] = sums[i] + (mass[i + 1] - mass[i]) * (values[i] - origin)
        while not _scan(sums, mass, first, last, price, room, previous):
            room *= 2 if 16 * room > size else 4
        first = last
    runs, end = 0, size
    while end > 0:
        runs, end = runs + 1, int(previous[end])
    bounds = np.empty(runs + 1, dtype=np.int64)
    bounds[runs] = size
    for run in range(runs, 0, -1):
        bounds[run - 1] = previous[bounds[run]]
    return bounds


@subroutine
def _explained(sums: Floats, mass: Floats, start: int, end: int) -> float:
    """Return the part of a run's sum of squares about the origin that its mean removes."""
    i, j = np.uint64(start), np.uint64(end)
    return (sums[j] - sums[i]) ** 2 / (mass[j] - mass[i])


@subroutine
def _gain(sums: Floats, mass: Floats, start: int, rival: int, end: int) -> float:
    return _explained(sums, mass, start, end) - _explained(sums, mass, rival, end)


@subroutine
def _scan(
    sums: Floats,
    mass: Floats,
    first: int,
    last: int,
    price: float,
    room: int,
    previous: Integers,
) -> bool:
    """Record the best start of a last run for each end, or return False if the queue fills.

    A later start that beats an earlier one does so for all later ends too. So each start in the
    queue, which is a ring, is best for a range of ends.
    """
    queue, scores, ring = np.empty((room, 2), dtype=np.uint32), np.empty(room), room - 1
    head = tail = 0
    queue[0, _START], queue[0, _BEST_FROM], scores[0] = first, first + 1, 0.0
    for end in range(first + 1, last + 1):
        if head < tail and queue[(head + 1) & ring, _BEST_FROM] <= end:
            head += 1
        start = queue[head & ring, _START]
        score = scores[head & ring] + _explained(sums, mass, start, end) - price
        previous[end] = start
        # Drop the starts that this one beats throughout their ranges, and find the first end for
        # which it beats the next. That is near the last range dropped, or else near the back's.
        wins = last + 1
        while tail >= head and end < last:
            rival, lead = queue[tail & ring, _START], scores[tail & ring] - score
            opening = max(int(queue[tail & ring, _BEST_FROM]), end + 1)
            if _gain(sums, mass, end, rival, opening) > lead:
                wins, tail = opening, tail - 1
                continue
            loses, step, dropped = opening, 1, wins <= last
            if dropped or _gain(sums, mass, end, rival, last) > lead:
                while wins - loses > 1:
                    middle = (loses + wins) >> 1
                    probe = max(wins - step, middle) if dropped else min(loses + step, middle)
                    step *= 2
                    if _gain(sums, mass, end, rival, probe) > lead:
                        wins = probe
                    else:
                        loses = probe
            break
        if wins <= last:
            tail += 1
            if tail - head > ring:
                return False
            back = tail & ring
            queue[back, _START], queue[back, _BEST_FROM], scores[back] = end, wins, score
    return True
