"""Outputs with a value for each row: computed now, or lazily when the rows are on Dask."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from partreg.core.backends.lazy import is_lazy, map_rows
from partreg.core.support.arrays import Floats
from partreg.fitting.fitted import Fitted
from partreg.fitting.points import Points, read_points
from partreg.fitting.rows import InputRows

_RESPONSE = "__partreg_response__"


def own_rows(rows: InputRows) -> Any:
    """Return a model's own rows as its methods take new ones: as a frame if they are on Dask."""
    lazy = rows.data.lazy_rows(_RESPONSE)
    return rows if lazy is None else lazy


def response_of(rows: Any) -> Floats:
    """Return y in what ``own_rows`` gave, or in a block of it."""
    return rows.data.in_memory().y if isinstance(rows, InputRows) else rows[_RESPONSE].to_numpy()


def labelled(values: Any, index: pd.Index | None, columns: Any = None) -> Any:
    """Return a DataFrame if there are columns, and otherwise a Series if the rows have labels."""
    index = None if index is None else index.copy()
    if columns is not None:
        return pd.DataFrame(values, index, columns, copy=False)
    return values if index is None else pd.Series(values, index, copy=False)


def for_each_row(
    fitted: Fitted,
    new: Any,
    read: Callable[[Points, Any], Any],
    columns: Floats | None = None,
    **options: bool,
) -> Any:
    """Return what a function reads from the points of some rows, and from those rows."""

    def compute(rows: Any) -> Any:
        points = read_points(fitted, rows, **options)
        return labelled(read(points, rows), points.index, columns)

    return map_rows(new, compute) if is_lazy(new) else compute(new)
