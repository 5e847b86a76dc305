"""Reading one point or a batch of a stream, at little cost for each call."""

from typing import Any

import numpy as np

from partreg.core.data.reading import LARGEST_VALUE
from partreg.core.data.tables import as_series, is_scalar
from partreg.core.data.variables import numbers
from partreg.core.support.arrays import Floats, read_only
from partreg.core.support.parallel import kernel


def read_column(name: str, values: Any) -> Floats:
    """Return a number or a column of numbers as read-only floats."""
    if isinstance(values, float | int):
        values = np.array([values], dtype=np.float64)
    elif not (type(values) is np.ndarray and values.ndim == 1 and values.dtype == np.float64):
        if isinstance(values, np.ndarray | np.generic):
            values = np.atleast_1d(values)
        elif is_scalar(values):
            values = [values]
        values = numbers(name, as_series(name, values))
    return read_only(values)


@kernel
def _all_in_range(x: Floats, y: Floats) -> bool:
    good = True
    for i in range(len(x)):
        good &= (abs(x[i]) <= LARGEST_VALUE) & (abs(y[i]) <= LARGEST_VALUE)
    return good


def read_batch(x: Any, y: Any, missing: str) -> tuple[Floats, Floats, int]:
    """Return the complete points of a batch and the number dropped, or refuse it whole."""
    x, y = read_column("x", x), read_column("y", y)
    if len(x) != len(y):
        raise ValueError(f"x and y must have one length, but have {len(x):,} and {len(y):,} values")
    if _all_in_range(x, y):
        return x, y, 0
    for name, values in (("x", x), ("y", y)):
        if count := np.count_nonzero(np.abs(values) > LARGEST_VALUE):
            raise ValueError(
                f"{name} is infinite, or beyond {LARGEST_VALUE:g} in size, in {count:,} rows"
            )
        if missing == "raise" and (count := np.count_nonzero(np.isnan(values))):
            raise ValueError(f"{name} is missing in {count:,} rows. missing='drop' skips them")
    complete = ~(np.isnan(x) | np.isnan(y))
    return read_only(x[complete]), read_only(y[complete]), len(x) - int(complete.sum())
