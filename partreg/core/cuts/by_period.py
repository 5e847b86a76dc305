"""Equal-count cuts in each of many periods."""

import numpy as np

from partreg.core.cuts.equal_mass import equal_mass_cuts
from partreg.core.cuts.order_statistics import edges_between, quantile_ranks
from partreg.core.moments.atoms import atoms_of
from partreg.core.moments.grouping import Grouping, batches
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import kernel, run_all


@kernel
def _has_heavy_value(ordered: Floats, starts: Integers, cells: int, found: Flags) -> None:
    """Flag the periods in which one value has more rows than a cell's share."""
    for period in range(len(found)):
        own = ordered[starts[period] : starts[period + 1]]
        later, heavy = own[len(own) // cells :], False
        for i in range(len(later)):
            heavy |= later[i] == own[i]
        found[period] = heavy


def _spread_out(edges: Floats, cells: int) -> Floats:
    """Repeat too few edges, so that the outer runs of values take the outer cells."""
    if not len(edges):
        return np.where(np.arange(1, cells) <= cells // 2, -np.inf, np.inf)
    return edges.repeat(np.diff(np.linspace(0, cells - 1, len(edges) + 1).round().astype(int)))


def edges_by_period(
    x: Floats, weights: Floats | None, period: Integers, periods: int, cells: int
) -> tuple[Floats, Flags]:
    """Return each period's edges, cut as ``equal_mass_cuts`` does, and which periods have rows.

    There are fewer cells than asked only if no period can fill them all.
    """
    grouping = Grouping(period, periods)
    starts, values = grouping.starts, grouping.arrange(x)
    weights = None if weights is None else grouping.arrange(weights)
    sizes, ends = np.diff(starts), starts.tolist()
    edges, in_full = np.zeros((periods, cells - 1)), sizes > 0
    if weights is None:

        def sort(run: slice) -> None:
            for number in range(run.start, run.stop):
                values[ends[number] : ends[number + 1]].sort()
            _has_heavy_value(values, starts[run.start : run.stop + 1], cells, in_full[run])

        # Most periods need only a few order statistics, and not their whole distribution.
        run_all(sort, batches(starts))
        plain = np.flatnonzero((sizes > 0) & ~in_full)
        ranks = quantile_ranks(sizes[plain, np.newaxis], cells) + starts[plain, np.newaxis]
        edges[plain] = edges_between(*values[ranks])
    found = {}
    for number in np.flatnonzero(in_full).tolist():
        own = slice(ends[number], ends[number + 1])
        atoms = atoms_of(values[own], None if weights is None else weights[own])
        found[number] = equal_mass_cuts(atoms, cells)[1]
    if len(found) == np.count_nonzero(sizes):
        edges = edges[:, : max(map(len, found.values()), default=0)]
    for number, own_edges in found.items():
        edges[number] = _spread_out(own_edges, edges.shape[1] + 1)
    return edges, sizes > 0
