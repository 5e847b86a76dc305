"""Which rows choose the cells, and which are left to estimate in them."""

import math
from collections.abc import Sequence

import numpy as np

from partreg.core.backends.base import Backend
from partreg.core.backends.selection import Selection
from partreg.core.data.sample import MOST_EXPANDED
from partreg.core.data.variables import Variable
from partreg.core.moments.copies import heap_keys
from partreg.core.support.arrays import Flags, Integers

# A draw of whole clusters takes at least this many, and thins them if they hold too many rows.
_FEWEST_CLUSTERS = 50
# This many rows show any pattern that 1% of all the rows have.
_HEAP_ROWS = 50_000


def split(
    data: Backend, variables: Sequence[Variable], capacity: float, seed: int, *, honest: bool
) -> tuple[Selection, Selection | None]:
    """Return the rows that a rule sees, and for an honest rule, other rows for estimation.

    An honest rule sees a random half of the rows, or of the clusters. Any rule sees fewer if
    they exceed the capacity. Rows that look like copies are drawn together. Otherwise the rows
    that a count stands for are drawn one by one.
    """
    share = min(capacity / data.n, 0.5 if honest else 1.0)
    if share == 1:
        return Selection(), None
    if data.holds_out_patterns(variables):
        heaps = heap_keys(data.collect(Selection(share=_HEAP_ROWS / data.n, seed=seed)), seed)
        seen = reserved = Selection(share=share, seed=seed, heaps=heaps)
    elif data.cluster_codes:
        drawn = data.clusters_present[way := data.coarsest_way].copy()
        clusters = int(drawn.sum())
        wanted = math.ceil(max(share * clusters, _FEWEST_CLUSTERS))
        drawn[drawn] = _shuffled_flags(clusters, wanted, seed, honest, "clusters")
        thinning = capacity / data.n * clusters / drawn.sum()
        seen = Selection(clusters=drawn, way=way, share=thinning, seed=seed)
        reserved = Selection(clusters=drawn, way=way)
    elif honest and share == 0.5 and data.n <= max(data.stored, MOST_EXPANDED):
        flags: Flags | Integers = _shuffled_flags(data.n, data.n, seed, honest, "rows")
        if data.has("counts"):
            # The split is then the very one that the rows would get if they were written out.
            flags = data.collect(Selection()).copies_among(flags)
        seen = reserved = Selection(flags)
    else:
        seen = reserved = Selection(share=share, seed=seed)
    return seen, ~reserved if honest else None


def _shuffled_flags(units: int, wanted: int, seed: int, honest: bool, kind: str) -> Flags:
    """Flag ``wanted`` units at random, but no more than half of them if the split is honest."""
    if honest and units < 2:
        raise ValueError(f"an honest split needs two {kind} or more. Pass honest=False to the rule")
    flags, step = np.zeros(units, dtype=bool), 2 if honest else 1
    flags[step - 1 : step * wanted : step] = True
    # A stream of its own keeps the split independent of the rule's random steps.
    np.random.default_rng([seed, 1]).shuffle(flags)
    return flags
