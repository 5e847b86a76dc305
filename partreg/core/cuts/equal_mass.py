"""Dividing a distribution with ties and weights into runs of equal mass."""

import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np

from partreg.core.moments.atoms import Atoms
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.support.arrays import Floats, Integers


def ceiling_rank(j: Any, rows: Any, cells: Any) -> Any:
    """Return ceil(j * rows / cells) in integers: the order statistic that ends cell j."""
    return (j * rows + cells - 1) // cells


def equal_mass_cuts(
    atoms: Atoms, cells: int, forced: Integers | None = None
) -> tuple[Integers, Floats]:
    """Cut a distribution into ``min(cells, distinct values)`` runs of nearly equal mass.

    Values that hold more than a cell's share stand alone, heaviest first. The stretches between
    them get the other cells in proportion to their mass, and each is cut at its quantiles.

    Parameters
    ----------
    atoms : Atoms
    cells : int
    forced : ndarray of int, optional
        Cuts that must be made, each as the number of distinct values on its left.

    Returns
    -------
    ends : ndarray of int
        The number of distinct values on the left of each cut.
    edges : ndarray
        The cut points, for cells that are closed on the right.
    """
    if len(atoms) <= cells:
        ends: Integers = np.arange(1, len(atoms))
        return ends, atoms.between(ends)
    required = {0, len(atoms), *([] if forced is None else forced.tolist())}
    bounds = sorted(_isolate_heavy_values(atoms, cells, required))
    ends, on_value = _quantile_cuts(atoms, np.array(bounds), _allocate(atoms, cells, bounds))
    return ends, np.where(on_value, atoms.values[ends - 1], atoms.between(ends))


def equal_mass_intervals(atoms: Atoms, cells: int, breaks: Sequence[float]) -> IntervalPartition:
    """Return intervals of nearly equal mass, with edges at some increasing breaks."""
    if not breaks:
        return IntervalPartition(equal_mass_cuts(atoms, cells)[1])
    forced = np.searchsorted(atoms.values, breaks)
    ends, edges = equal_mass_cuts(atoms, cells, forced)
    edges = np.concatenate([breaks, edges[~np.isin(ends, forced)]])
    order = np.argsort(edges)
    is_break = order < len(breaks)
    return IntervalPartition(edges[order], goes_right=is_break, breaks=is_break)


def _isolate_heavy_values(atoms: Atoms, cells: int, cut: set[int]) -> set[int]:
    """Add bounds around each value that outweighs a cell, while every stretch can have a cell."""
    cumulative, slack = atoms.cumulative, atoms.slack
    # A value that outweighs a cell covers a quantile, so only those values need weighing.
    covering = _quantile_ends(atoms, 0, len(atoms), cells, np.arange(1, cells))
    if (cumulative[covering] - cumulative[covering - 1] <= cumulative[-1] / cells).all():
        return cut
    mass = np.diff(cumulative)
    rest, open_cells, ceiling = cumulative[-1], cells, np.inf
    # Each value set aside lowers the share of the others, which may make more of them heavy.
    while open_cells > 1 and (share := rest / open_cells + slack) < ceiling:
        heavy = np.flatnonzero((mass > share) & (mass <= ceiling))
        ceiling = share
        for value in heavy[np.argsort(-_shares(atoms, mass[heavy]), kind="stable")].tolist():
            added = {value, value + 1} - cut
            if len(cut) - 1 + len(added) <= cells:
                cut.update(added)
                rest, open_cells = rest - mass[value], open_cells - 1
    return cut


def _shares(atoms: Atoms, mass: Any) -> Any:
    """Return fractions of the total, rounded so that the weights' units cannot break a tie."""
    return (mass / atoms.cumulative[-1]).astype(np.float32)


def _allocate(atoms: Atoms, cells: int, bounds: list[int]) -> list[int]:
    """Share cells among stretches so that the sum of squared cell masses is least."""
    if len(bounds) == 2:
        return [cells]
    mass = _shares(atoms, np.diff(atoms.cumulative[bounds])).tolist()
    room = np.diff(bounds).tolist()
    shares = [1] * len(mass)
    gains = [(-(mass[run] ** 2) / 2, run) for run in range(len(mass)) if room[run] > 1]
    heapq.heapify(gains)
    for _ in range(cells - len(mass)):
        run = heapq.heappop(gains)[1]
        shares[run] += 1
        if shares[run] < room[run]:
            heapq.heappush(gains, (-(mass[run] ** 2) / (shares[run] * (shares[run] + 1)), run))
    return shares


def _quantile_ends(atoms: Atoms, start: Any, stop: Any, cells: Any, j: Integers) -> Integers:
    """Return the number of values up to quantile ``j / cells`` of a stretch."""
    base = atoms.cumulative[start]
    mass = atoms.cumulative[stop] - base
    targets = j * (mass / cells) - atoms.slack if atoms.slack else ceiling_rank(j, mass, cells)
    return np.searchsorted(atoms.cumulative, base + targets)


def _quantile_cuts(atoms: Atoms, bounds: Integers, shares: list[int]) -> tuple[Integers, Any]:
    """Cut each stretch at its quantiles and its end. Say which cuts fall inside a value's mass."""
    # Each cut ends cell j of the stretch from start to stop.
    stretches = np.vstack([bounds[:-1], bounds[1:], shares, np.cumsum(shares) - shares])
    start, stop, cells, earlier = stretches.repeat(shares, axis=1)[:, :-1]
    j = np.arange(len(start)) - earlier + 1
    wanted = np.where(j < cells, _quantile_ends(atoms, start, stop, cells, j), stop)
    # Every cell keeps at least one value.
    ends = np.maximum.accumulate(np.clip(wanted - j, start, stop - cells)) + j
    base = atoms.cumulative[start]
    mass = atoms.cumulative[stop] - base
    overshoots = (atoms.cumulative[ends] - base) * cells > j * mass + atoms.slack * cells
    return ends, overshoots & (ends == wanted)
