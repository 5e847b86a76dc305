"""How far two stretches of a sequence differ over intervals. Stability makes this tend to 0."""

import numpy as np
import pandas as pd

from partreg.core.dyadic.cells import DyadicCells


def discrepancy(first: DyadicCells, second: DyadicCells) -> pd.DataFrame:
    """Return the largest differences between averages over an interval, and where they are."""
    both = first.merge(second)
    centre = np.average(both.mean, weights=both.weight)
    frequency, centred = np.zeros((2, len(both)))
    for sign, stretch in ((-1, first), (1, second)):
        cells = stretch.coarsened(both.level)
        position = np.searchsorted(both.edges, cells.edges)
        share = sign * cells.weight / cells.weight.sum()
        frequency[position] += share
        centred[position] += share * (cells.mean - centre)
    differences = {
        "frequency": frequency,
        "response": centred + centre * frequency,
        "centred_response": centred,
    }
    ends, rows = np.append(-np.inf, both.edges), []
    for difference in differences.values():
        running = np.append(0.0, np.cumsum(difference))
        start, stop = sorted([running.argmin(), running.argmax()])
        change = running[stop] - running[start]
        rows.append((abs(change), change, ends[start], ends[stop]))
    columns = ["discrepancy", "change", "lower", "upper"]
    return pd.DataFrame(rows, index=list(differences), columns=columns)
