"""Columns in types that are exact, wide enough for arithmetic, and the same from every frame.

A value with a row for each of the data's is a Series, an array, a frame or a dict of them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from partreg.core.data.text import bracket_order
from partreg.core.support.arrays import Flags, Integers

# Beyond this, float64 no longer holds every integer.
EXACT = 2**53
_COLLECTIONS = (np.ndarray, pd.Series, pd.Index, pd.DataFrame, pd.api.extensions.ExtensionArray)


def is_collection(value: Any) -> bool:
    """Tell whether something holds several values."""
    plain = isinstance(value, list | tuple | set | frozenset | dict)
    return plain or (isinstance(value, _COLLECTIONS) and value.ndim > 0)


def kind_of(value: Any) -> str:
    """Return numpy's letter for the type of an array or a number, or "" for anything else."""
    if isinstance(value, bool | int | float):
        return "b" if isinstance(value, bool) else "i" if isinstance(value, int) else "f"
    return value.dtype.kind if isinstance(value, pd.Series | np.ndarray | np.generic) else ""


def widened(value: Any) -> Any:
    """Return numbers in 64 bits. Integers and booleans are nullable only if some are missing."""
    if isinstance(value, pd.Series):
        return _widened_series(value)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fiu":
        return value.astype(_wide_type(value), copy=False)
    return value


def unrounded(series: pd.Series, numbers: Sequence[float]) -> pd.Series:
    """Return narrow floats in 64 bits, with each that equals one of the numbers made exactly that.

    2.3 as a float32 is 2.29999995, which pandas takes to equal 2.3 until it is widened.
    """
    if not numbers or series.dtype.kind != "f":
        return series
    stored = getattr(series.dtype, "numpy_dtype", getattr(series.dtype, "subtype", series.dtype))
    if stored.itemsize >= 8:
        return series
    exact, wide = np.unique(numbers), _widened_series(series)
    with np.errstate(over="ignore"):
        rounded = exact.astype(stored).astype(np.float64)
    place = rounded.searchsorted(wide).clip(max=len(exact) - 1)
    return wide.mask((wide == rounded[place]) & np.isfinite(wide), exact[place])


def _wide_type(values: Any) -> str:
    if values.dtype.kind == "f":
        return "float64"
    is_large = values.dtype.kind == "u" and (values.astype(np.float64) >= 2.0**63).any()
    return "uint64" if is_large else "int64"


def _widened_series(series: pd.Series) -> pd.Series:
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind not in "fiub":
        series = series.array.__arrow_array__().to_pandas().set_axis(series.index)
    if series.dtype == object:
        series = _from_objects(series)
    kind = series.dtype.kind
    if kind not in "fiub":
        return series
    wide = "bool" if kind == "b" else _wide_type(series)
    if kind != "f" and not isinstance(series.dtype, np.dtype) and series.hasnans:
        wide = {"bool": "boolean", "int64": "Int64", "uint64": "UInt64"}[wide]
    return series if series.dtype == wide else series.astype(wide)


def _from_objects(series: pd.Series) -> pd.Series:
    present = series.dropna()
    held = infer_dtype(present)
    if held in ("boolean", "integer"):
        values = pd.array(series.where(series.notna(), None).tolist())
        return pd.Series(values, series.index)
    if held in ("floating", "mixed-integer-float", "decimal", "empty"):
        return pd.Series(series.to_numpy(np.float64, na_value=np.nan), series.index)
    return pd.to_datetime(series) if held == "date" else series


def as_categories(values: Any) -> pd.Series:
    """Return a column of any type as categories."""
    series = pd.Series(values)
    if series.dtype == "category":
        return series
    series = (widened(series) if series.dtype.kind == "f" else series).astype("category")
    levels = series.cat.categories
    order = bracket_order(levels)
    return series.cat.reorder_categories(levels[order]) if order else series


def as_floats(value: Any) -> Any:
    """Return a column of integers or booleans as floats, and anything else as it is."""
    if kind_of(value) in ("i", "u", "b") and np.ndim(value):
        return value.astype(np.float64)
    return value


def as_number(value: Any) -> Any:
    """Return booleans as 0 and 1, and integers with missing values as floats if that is exact."""
    if isinstance(value, pd.Series) and not isinstance(value.dtype, np.dtype):
        floats = as_floats(value)
        return value if floats is value or (floats.abs() >= EXACT).any() else floats
    return value.astype(np.int64) if kind_of(value) == "b" and np.ndim(value) else value


def each_column(value: Any, change: Callable[[Any], Any]) -> Any:
    """Apply a function to a column, or to each of several."""
    if isinstance(value, dict | pd.DataFrame):
        return type(value)({key: change(value[key]) for key in value})
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return np.column_stack([change(column) for column in value.T])
    return change(value)


def columns_of(value: Any) -> list[Any]:
    """Return a value's columns."""
    if isinstance(value, dict | pd.DataFrame):
        return [value[key] for key in value]
    return list(value.T) if isinstance(value, np.ndarray) and value.ndim == 2 else [value]


def missing_in(value: Any) -> Flags:
    """Tell which rows have a missing value."""
    return np.logical_or.reduce([np.asarray(pd.isna(column)) for column in columns_of(value)])


def take(value: Any, rows: Integers) -> Any:
    """Return some rows, by position."""
    return each_column(value, lambda column: widened(column.take(rows)))


def spread(value: Any, present: Flags, index: pd.Index) -> Any:
    """Return the values of the rows that are present among all the rows, the others missing."""
    places = np.where(present, np.cumsum(present) - 1, -1)

    def of_column(column: Any) -> pd.Series:
        series = widened(pd.Series(column))
        if series.dtype.kind in "iub":
            series = series.convert_dtypes()
        return pd.Series(series.array.take(places, allow_fill=True), index)

    if isinstance(value, np.ndarray) and value.ndim == 2:
        return each_column(value, lambda column: as_floats(of_column(column)))
    return each_column(value, of_column)


def blanked(value: Any, absent: Flags, index: pd.Index) -> Any:
    """Return a value with these rows missing."""
    return spread(take(value, np.flatnonzero(~absent)), ~absent, index) if absent.any() else value


def agree(first: Any, second: Any) -> bool:
    """Tell whether two values are missing alike, and elsewhere differ by rounding at most."""
    ours, theirs = columns_of(first), columns_of(second)
    return len(ours) == len(theirs) and all(map(_agree, ours, theirs))


def _agree(first: Any, second: Any) -> bool:
    absent = missing_in(first)
    if not np.array_equal(absent, missing_in(second)):
        return False
    if "f" in (kind_of(first), kind_of(second)):
        ours, theirs = (pd.Series(column)[~absent].to_numpy(float) for column in (first, second))
        size = np.abs(ours[np.isfinite(ours)]).max(initial=0)
        return np.allclose(ours, theirs, rtol=1e-9, atol=1e-13 * size)
    return bool(pd.Series(first)[~absent].tolist() == pd.Series(second)[~absent].tolist())
