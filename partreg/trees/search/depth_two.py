"""Branch and bound for subtrees of means of depth two, where nearly all time goes."""

import numpy as np

from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import kernel, subroutine
from partreg.trees.search.cost import TOLERANCE, allowed_cuts
from partreg.trees.search.frontier import AXIS, CUT, SHARE, lowest, put_halves
from partreg.trees.search.mean_cost import best_cut, summarise
from partreg.trees.search.ordering import divided

# About 20 ms of work, after which the caller gets to look at the clock.
ENTRIES_A_CALL = 10_000_000
# The entries of a search's state: the node's own risk, the best risk so far, and the lowest floor
# of a solved cut. The axis, share and cut of the best split come last.
OWN_RISK, BEST_RISK, SOLVED_FLOOR, BEST_AXIS, BEST_SHARE, BEST_CUT = range(6)
# y, the weights, the counts, x, and whether each axis has ties.
Data = tuple[Floats, Floats, Floats, Floats, Flags]


@subroutine
def _best_stump(data: Data, order: Integers, leaves: int, min_leaf: int) -> tuple[float, int]:
    """Return the least risk with one or two leaves, and the stored rows of the smallest leaf."""
    y, weights, counts, x, tied = data
    summary = summarise(y, weights, order[0])
    gain, smallest = 0.0, order.shape[1]
    for axis in range(len(order) if leaves > 1 else 0):
        allowed = allowed_cuts(counts, order[axis], min_leaf)
        found, cut = best_cut(y, weights, order[axis], x[axis], tied[axis], summary, allowed, gain)
        if cut:
            gain, smallest = found, min(cut, order.shape[1] - cut)
    return max(summary[0] - gain, 0.0), smallest


@kernel
def advance(
    data: Data,
    order: Integers,
    leaves: int,
    min_leaf: int,
    slack: float,
    table: Floats,
    size: int,
    state: Floats,
) -> tuple[Floats, int, bool]:
    """Work on a frontier for a while. Return it, and whether the search is over."""
    y, _, counts, x, _ = data
    goes_left, margin = np.empty(len(y), dtype=np.bool_), TOLERANCE * state[OWN_RISK]
    for _ in range(1 + ENTRIES_A_CALL // order.size):
        if lowest(table, size) >= state[BEST_RISK] * (1 - slack) - margin:
            return table, size, True
        entry = table[size - 1].copy()
        share, cut = int(entry[SHARE]), int(entry[CUT])
        left, right = divided(order, int(entry[AXIS]), cut, goes_left)
        one = min(min_leaf, 1)
        left_floor, left_least = _best_stump(data, left, share, one)
        right_floor, right_least = _best_stump(data, right, leaves - share, one)
        risk = left_floor + right_floor
        state[SOLVED_FLOOR] = min(state[SOLVED_FLOOR], risk)
        first, last = allowed_cuts(counts, order[int(entry[AXIS])], min_leaf)
        if risk < state[BEST_RISK] - margin and first <= cut <= last:
            if min(left_least, right_least) < min_leaf:
                risk = _best_stump(data, left, share, min_leaf)[0]
                risk += _best_stump(data, right, leaves - share, min_leaf)[0]
            if risk < state[BEST_RISK] - margin:
                state[BEST_RISK], state[BEST_AXIS] = risk, entry[AXIS]
                state[BEST_SHARE], state[BEST_CUT] = share, cut
        table, size = put_halves(table, size - 1, entry, left_floor, right_floor, order, x)
    return table, size, False
