"""One view of every kind of frame: a mapping from column names to pandas Series."""

import difflib
import importlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd


class Table(Mapping[str, pd.Series]):
    """The columns of a user's frame, converted when they are asked for.

    Parameters
    ----------
    data : DataFrame, Arrow table or dict of columns
    """

    def __init__(self, data: Any) -> None:
        self.index: pd.Index | None = None
        if _is_r_frame(data):
            data = importlib.import_module("r_bridge").to_python(data)
        if _has_fields(data):
            data = {name: data[name] for name in data.dtype.names}
        if isinstance(data, pd.DataFrame):
            self.index, self.rows, labels = data.index, len(data), data.columns.tolist()
        elif isinstance(data, Mapping):
            labels = list(data)
            self.rows = max((len(v) for v in data.values() if not _is_scalar(v)), default=1)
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

    def __getitem__(self, name: str) -> pd.Series:
        values = self._data[self._labels[name]]
        if isinstance(values, pd.DataFrame):
            raise ValueError(f"the data has {values.shape[1]} columns named {name!r}")
        if isinstance(self._data, pd.DataFrame):
            return values
        return self.aligned(name, [values] * self.rows if _is_scalar(values) else values)

    def __contains__(self, name: object) -> bool:
        return name in self._labels

    def __iter__(self) -> Iterator[str]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def column(self, name: str) -> pd.Series:
        """Return a column, or raise an error that suggests the nearest name."""
        if name not in self:
            raise ValueError(f"the data has no column {name!r}. {self._hint(name)}")
        return self[name]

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


def _is_scalar(values: Any) -> bool:
    return isinstance(values, str) or not hasattr(values, "__len__")


def _has_fields(data: Any) -> bool:
    return isinstance(data, np.ndarray) and data.dtype.names is not None


def _is_r_frame(data: Any) -> bool:
    return type(data).__module__.startswith("rpy2.") and "data.frame" in getattr(data, "rclass", ())


def is_frame(data: Any) -> bool:
    """Tell whether something has named columns."""
    if isinstance(data, pd.DataFrame | Mapping) or _has_fields(data) or _is_r_frame(data):
        return True
    return nw.dependencies.is_into_dataframe(data) or nw.dependencies.is_polars_lazyframe(data)


def as_series(name: str, values: Any) -> pd.Series:
    """Return any one-dimensional array as a Series, keeping its type and missing values."""
    if isinstance(values, pd.Series):
        return values
    if type(values).__module__.startswith("pyarrow") and hasattr(values, "to_pandas"):
        return values.to_pandas()
    if isinstance(values, nw.Series) or nw.dependencies.is_polars_series(values):
        return _from_narwhals(nw.from_native(values, series_only=True))
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        return values.iloc[:, 0]
    if _is_scalar(values):
        raise TypeError(f"{name} must be a column name or an array, not {values!r}")
    if isinstance(values, np.ndarray | pd.DataFrame):
        if values.ndim != 1 and values.shape[1:] != (1,):
            raise ValueError(f"{name} must be one column, but has shape {values.shape}")
        values = values.reshape(-1)
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
    return pd.Series(values, copy=False)


def _from_narwhals(column: nw.Series) -> pd.Series:
    if column.implementation.is_pyarrow():
        # narwhals' own to_pandas() drops time zones and the nulls of a dictionary.
        return column.to_native().to_pandas()
    dtype = column.dtype
    series = pd.Series(column.to_numpy(), name=column.name, copy=False)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return series.dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    if isinstance(dtype, nw.Enum):
        return series.astype(pd.CategoricalDtype(dtype.categories))
    return series.astype("category") if dtype == nw.Categorical else series


def named_columns(values: Any, stem: str) -> dict[str, Any]:
    """Return a frame, matrix or vector as columns, named from ``stem`` if they have no names."""
    if is_frame(values):
        return dict(Table(values))
    if isinstance(values, list | tuple) and values and not _is_scalar(values[0]):
        values = pd.DataFrame(values).rename(columns=lambda axis: f"{stem}{axis + 1}")
        return dict(Table(values))
    if getattr(values, "ndim", 1) == 2:
        values = np.asanyarray(values)
        return {f"{stem}{axis + 1}": values[:, axis] for axis in range(values.shape[1])}
    name = getattr(values, "name", None)
    return {name if name and isinstance(name, str) else stem: values}
