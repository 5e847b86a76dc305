"""Reading an estimate from its cells: at points, or as a table."""

import numpy as np
import pandas as pd

from partreg.core.data.variables import Variable
from partreg.core.dyadic.cells import SQUARES, DyadicCells
from partreg.core.dyadic.grid import left_edges, right_edges
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.partitions.labels import describe_ranges, join_conditions
from partreg.core.support.arrays import Floats


def predictions(cells: DyadicCells, x: Floats, empty: str) -> Floats:
    """Return the mean of each point's cell, or in an empty one the "nearest", "zero" or "nan"."""
    nearest = IntervalPartition(cells.watersheds).assign(x)
    estimate = cells.mean[nearest]
    if empty != "nearest":
        vacant = cells.edges[nearest] != right_edges(x, cells.level)
        estimate[vacant] = 0.0 if empty == "zero" else np.nan
    estimate[nearest < 0] = np.nan
    return estimate


def cell_table(cells: DyadicCells, *, whole_line: bool) -> pd.DataFrame:
    """Return a row for each cell. With ``whole_line`` there is one, which has no ends."""
    lower, upper = left_edges(cells.edges, cells.level), cells.edges
    if whole_line:
        lower, upper = np.array([-np.inf]), np.array([np.inf])
    degrees = np.where(cells.weight > 1, cells.weight - 1, np.nan)
    columns = {
        "rule": [join_conditions([r]) for r in describe_ranges(Variable("x"), lower, upper)],
        "lower": lower,
        "upper": upper,
        "n": cells.weight.astype(np.int64),
        "estimate": cells.mean,
        "sd": np.sqrt(cells.rows[:, SQUARES] / degrees),
    }
    return pd.DataFrame(columns).rename_axis("cell")
