"""One view of every kind of frame: a mapping from column names to pandas Series."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from partreg.core.data.columns import as_categories
from partreg.core.support.arrays import Integers


def _is_list_of_records(data: Any) -> bool:
    is_list = isinstance(data, list | tuple) and len(data) > 0
    return is_list and (isinstance(data[0], Mapping) or hasattr(data[0], "_asdict"))


def _as_columns(records: Any) -> dict[Any, list[Any]]:
    """Return records as columns. A key that some of them lack is missing there."""
    rows = [each if isinstance(each, Mapping) else each._asdict() for each in records]
    return {key: [row.get(key) for row in rows] for key in dict.fromkeys(chain(*rows))}


# How to recognise each further kind of frame, and how to make it one that ``Table`` reads.
OTHER_FRAMES: list[tuple[Callable[[Any], bool], Callable[[Any], Any]]] = [
    (
        lambda data: isinstance(data, np.ndarray) and data.dtype.names is not None,
        lambda records: {name: records[name] for name in records.dtype.names},
    ),
    (_is_list_of_records, _as_columns),
]


class Table(Mapping[str, pd.Series]):
    """The columns of a user's frame, converted when they are asked for.

    Parameters
    ----------
    data : DataFrame, Arrow table or dict of columns
    partial : bool, default False
        Whether these are only some of the rows, as on Dask, so nothing may be learnt from them.
    """

    def __init__(self, data: Any, *, partial: bool = False) -> None:
        self.partial = partial
        self.index: pd.Index | None = None
        data = next((convert(data) for takes, convert in OTHER_FRAMES if takes(data)), data)
        if isinstance(data, pd.DataFrame):
            self.index, self.rows, labels = data.index, len(data), data.columns.tolist()
        elif isinstance(getattr(data, "index", None), pd.Index) and isinstance(data, Mapping):
            # Its index tells the rows, so no column need be read for that.
            self.index, self.rows, labels = data.index, len(data.index), list(data)  # type: ignore[attr-defined]
        elif isinstance(data, Mapping):
            labels = list(data)
            self.rows = max((len(v) for v in data.values() if not is_scalar(v)), default=1)
            self.index = next((v.index for v in data.values() if isinstance(v, pd.Series)), None)
        elif nw.dependencies.is_polars_lazyframe(data):
            raise TypeError("data must be in memory, not a LazyFrame. Call its collect() first")
        elif is_frame(data):
            data = nw.from_native(data, eager_only=True)
            self.rows, labels = len(data), data.columns
        else:
            raise TypeError(
                "data must be a pandas or polars DataFrame, an Arrow table or a dict of columns, "
                f"not {type(data).__name__}"
            )
        self._data = data
        self._labels = {str(label): label for label in labels}
        # The named levels of an index can be asked for, but are not listed among the columns.
        self._levels = set() if self.index is None else {*self.index.names} - {*self._labels, None}

    def __getitem__(self, name: str) -> pd.Series:
        if self.index is not None and name in self._levels:
            return pd.Series(self.index.get_level_values(name), self.index)
        values = self._data[self._labels[name]]
        if isinstance(values, pd.DataFrame):
            raise ValueError(f"the data has {values.shape[1]} columns named {name!r}")
        if isinstance(self._data, pd.DataFrame):
            return values
        return self.aligned(name, [values] * self.rows if is_scalar(values) else values)

    def __contains__(self, name: object) -> bool:
        return name in self._labels or name in self._levels

    def __iter__(self) -> Iterator[str]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def column(self, name: str) -> pd.Series:
        """Return a column, or raise an error that suggests the nearest name."""
        if name not in self:
            raise ValueError(f"the data has no column {name!r}. {self._hint(name)}")
        return self[name]

    def select(self, names: Iterable[str]) -> "Table":
        """Return a table of some columns."""
        return Table({name: self.column(name) for name in names})

    def take(self, rows: Integers) -> "Table":
        """Return a table of some rows, by position."""
        return Table({name: column.take(rows) for name, column in self.items()})

    def _hint(self, name: str) -> str:
        if len(self) == 1 and name in re.split(r"[;,|\t]", only := next(iter(self))):
            return f"Its one column is {only!r}: was the file read with the wrong separator?"
        folded = {label.casefold(): label for label in self}
        close = difflib.get_close_matches(name.casefold(), folded, n=1)
        return f"Did you mean {folded[close[0]]!r}?" if close else f"It has {list(self)[:20]}"

    def column_or_array(self, option: str, values: Any) -> pd.Series:
        """Return the values of an option that is a column name or a full-length array."""
        return self.column(values) if isinstance(values, str) else self.aligned(option, values)

    def aligned(self, name: str, values: Any) -> pd.Series:
        """Return an array as a Series with one value for each row, matched by position."""
        series = as_series(name, values)
        if len(series) != self.rows:
            raise ValueError(f"{name} has {len(series):,} values, but the data has {self.rows:,}")
        if self.index is not None and not series.index.equals(self.index):
            if isinstance(values, pd.Series) and series.index.isin(self.index).all():
                raise ValueError(
                    f"{name} has the data's row labels in another order. Reindex it to match by "
                    "label, or pass its .to_numpy() to match by position"
                )
            series = series.set_axis(self.index)
        return series


def is_scalar(values: Any) -> bool:
    """Tell whether something is one value, and not a column of them."""
    return isinstance(values, str) or not hasattr(values, "__len__")


def is_frame(data: Any) -> bool:
    """Tell whether something has named columns."""
    if isinstance(data, pd.DataFrame | Mapping) or any(takes(data) for takes, _ in OTHER_FRAMES):
        return True
    return nw.dependencies.is_into_dataframe(data) or nw.dependencies.is_polars_lazyframe(data)


def as_series(name: str, values: Any) -> pd.Series:
    """Return any one-dimensional array as a Series, keeping its type and missing values."""
    if isinstance(values, pd.Series):
        return values
    if type(values).__module__.startswith("pyarrow") and hasattr(values, "to_pandas"):
        return _from_arrow(values)
    if isinstance(values, nw.Series) or nw.dependencies.is_polars_series(values):
        return _from_narwhals(nw.from_native(values, series_only=True))
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        return values.iloc[:, 0]
    if is_scalar(values):
        raise TypeError(f"{name} must be a column name or an array, not {values!r}")
    if isinstance(values, np.ndarray | pd.DataFrame):
        if values.ndim != 1 and values.shape[1:] != (1,):
            raise ValueError(f"{name} must be one column, but has shape {values.shape}")
        values = values.reshape(-1)
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
    series = pd.Series(values, copy=False)
    if series.dtype.kind == "f" and np.ma.isMaskedArray(values) and values.dtype.kind in "iu":
        return _with_missing(values.data, np.ma.getmaskarray(values))
    if series.dtype.kind == "f" and isinstance(values, list | tuple):
        # pandas would round integers that have missing values between them.
        present = pd.Series(values, dtype=object).dropna()
        if infer_dtype(present) == "integer":
            return present.convert_dtypes().reindex(series.index)
    return series


def _from_arrow(values: Any) -> pd.Series:
    if values.null_count and re.fullmatch(r"u?int\d+", str(values.type)):
        return _with_missing(np.asarray(values.fill_null(0)), np.asarray(values.is_null()))
    return values.to_pandas()


def _with_missing(integers: Any, absent: Any) -> pd.Series:
    """Return integers with missing values, which floats would round."""
    return pd.Series(pd.arrays.IntegerArray(integers, absent))


def _from_narwhals(column: nw.Series) -> pd.Series:
    if column.implementation.is_pyarrow():
        # narwhals' own to_pandas() drops time zones and the nulls of a dictionary.
        return _from_arrow(column.to_native())
    dtype = column.dtype
    if dtype in (nw.Int128, nw.UInt128):
        return pd.Series(column.to_list(), dtype=object, name=column.name)
    if dtype.is_integer() and column.null_count():
        absent = column.is_null().to_numpy()
        return _with_missing(column.fill_null(0).to_numpy(), absent).rename(column.name)
    series = pd.Series(column.to_numpy(), name=column.name, copy=False)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return series.dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    if isinstance(dtype, nw.Enum):
        return series.astype(pd.CategoricalDtype(dtype.categories))
    return as_categories(series) if dtype == nw.Categorical else series


def named_columns(values: Any, stem: str) -> dict[str, Any]:
    """Return a frame, matrix or vector as columns, named from ``stem`` if they have no names."""
    if is_frame(values):
        return dict(Table(values))
    if isinstance(values, list | tuple) and values and not is_scalar(values[0]):
        values = pd.DataFrame(values).rename(columns=lambda axis: f"{stem}{axis + 1}")
        return dict(Table(values))
    if getattr(values, "ndim", 1) == 2:
        values = np.asanyarray(values)
        return {f"{stem}{axis + 1}": values[:, axis] for axis in range(values.shape[1])}
    name = getattr(values, "name", None)
    return {name if name and isinstance(name, str) else stem: values}
