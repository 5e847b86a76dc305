"""Outputs with a value for each row: computed now, or lazily when the rows are on Dask."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from partreg.core.backends.lazy import is_lazy, map_rows
from partreg.core.support.arrays import Floats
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


def applied(compute: Callable[[Any], Any], rows: Any) -> Any:
    """Return a function of some rows, block by block if they are on Dask."""
    return map_rows(rows, compute) if is_lazy(rows) else compute(rows)
