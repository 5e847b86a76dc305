"""Python values as JSON, with arrays set aside. Only listed types are ever constructed."""

import datetime
import math
import zoneinfo
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse


def _zone_parts(zone: datetime.tzinfo) -> list[Any]:
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    if name is None and (offset := zone.utcoffset(None)) is not None:
        return [offset.total_seconds()]
    if name is None:
        raise TypeError(f"cannot save the time zone {zone!r}. Convert the dates to a named zone")
    return [name]


def _zone(name: str | float) -> datetime.tzinfo:
    if isinstance(name, str):
        # pandas 2 names zones with pytz, and takes those of zoneinfo for different ones.
        return pd.DatetimeTZDtype(tz=zoneinfo.ZoneInfo(name).key).tz
    return datetime.timezone(datetime.timedelta(seconds=name))


def _time(text: str, zone: datetime.tzinfo | None) -> pd.Timestamp:
    return pd.Timestamp(text) if zone is None else pd.Timestamp(text).tz_convert(zone)


def _sparse_parts(matrix: sparse.csr_array) -> list[Any]:
    """Return a matrix's arrays, or only its upper triangle's if that gives it back exactly."""
    is_plain = matrix.shape[0] == matrix.shape[1] and matrix.has_canonical_format
    mirrored = bool(is_plain and matrix.data.all() and not (matrix != matrix.T).nnz)
    stored = sparse.triu(matrix, format="csr") if mirrored else matrix
    return [stored.data, stored.indices, stored.indptr, stored.shape, mirrored]


def _sparse(data: Any, indices: Any, pointers: Any, shape: Any, mirrored: bool = False) -> Any:
    matrix = sparse.csr_array((data, indices, pointers), shape=shape)
    matrix.check_format(full_check=True)
    return matrix + sparse.triu(matrix, 1).T if mirrored else matrix


def _index_parts(index: pd.Index) -> list[Any]:
    if isinstance(index, pd.RangeIndex):
        return [range(index.start, index.stop, index.step), list(index.names)]
    plain = isinstance(index.dtype, np.dtype) and index.dtype.kind != "O"
    return [index.to_numpy() if plain else index.tolist(), list(index.names)]


def _frame_parts(frame: pd.DataFrame) -> list[Any]:
    columns = {name: column.to_numpy() for name, column in frame.items()}
    return [columns, frame.index, [name for name in frame if frame[name].dtype == "Int64"]]


def _frame(columns: dict[str, Any], index: pd.Index, nullable: list[str]) -> pd.DataFrame:
    return pd.DataFrame(columns).set_axis(index).astype(dict.fromkeys(nullable, "Int64"))


def _ufunc_parts(function: np.ufunc) -> list[str]:
    if getattr(np, function.__name__, None) is not function:
        raise TypeError(f"cannot save the function {function.__name__}")
    return [function.__name__]


def _ufunc(name: str) -> np.ufunc:
    if not isinstance(function := vars(np)[name], np.ufunc):
        raise TypeError(f"numpy.{name} is not a ufunc")
    return function


# Each tag's type, the parts that are stored, and how the value is made again from them.
_TYPES: dict[str, tuple[Any, Callable[[Any], Iterable[Any]], Callable[..., Any]]] = {
    "float": (float, lambda v: [repr(v)], float),
    "tuple": (tuple, list, lambda *items: items),
    "dict": (dict, lambda v: map(list, v.items()), lambda *pairs: dict(pairs)),
    "range": (range, lambda v: [v.start, v.stop, v.step], range),
    "bytes": (bytes, lambda v: [v.hex()], bytes.fromhex),
    "decimal": (Decimal, lambda v: [str(v)], Decimal),
    "missing": (type(pd.NaT) | type(pd.NA), lambda v: [], lambda: None),
    "time": (datetime.datetime, lambda v: [v.isoformat(), v.tzinfo], _time),
    "date": (datetime.date, lambda v: [v.isoformat()], datetime.date.fromisoformat),
    "duration": (datetime.timedelta, lambda v: [pd.Timedelta(v).isoformat()], pd.Timedelta),
    "period": (pd.Period, lambda v: [str(v), v.freqstr], pd.Period),
    "interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], pd.Interval),
    "zone": (datetime.tzinfo, _zone_parts, _zone),
    "ufunc": (np.ufunc, _ufunc_parts, _ufunc),
    "sparse": (sparse.csr_array, _sparse_parts, _sparse),
    "index": (pd.Index, _index_parts, lambda labels, names: pd.Index(labels).set_names(names)),
    "series": (pd.Series, lambda v: [v.tolist(), v.index], pd.Series),
    "frame": (pd.DataFrame, _frame_parts, _frame),
}


class Record(NamedTuple):
    """A class that a file can hold. A field that the file lacks takes the class's default.

    Attributes
    ----------
    kind : type
    fields : str
        Each as "name" or "name:shape". In a shape, a letter stands for a size that must be the same
        throughout a fit, ``_`` for any size, and ``r`` for one that belongs to this record.
    has_own_sizes : bool
        Whether its letters stand for other sizes than those of the record that holds it.
    """

    kind: Any
    fields: str
    has_own_sizes: bool = False


# The records by their names in a file.
Records = Mapping[str, Record]


def shapes_of(fields: str) -> dict[str, str]:
    """Return the shape of each field of a record, or "" where none is stated."""
    return {name: shape for name, _, shape in (field.partition(":") for field in fields.split())}


class Encoder:
    """Turns values into JSON, and collects their arrays in ``arrays``.

    Parameters
    ----------
    records : mapping, optional
        The records that may be stored.
    """

    def __init__(self, records: Records | None = None) -> None:
        self._records = {own.kind: (name, own.fields) for name, own in (records or {}).items()}
        self._numbers: dict[int, int] = {}
        self._parts: dict[int, tuple[Any, list[Any]]] = {}
        self.arrays: list[np.ndarray] = []

    def __call__(self, value: Any) -> Any:
        """Return a value as JSON."""
        if isinstance(value, np.generic) and value.dtype.kind not in "mM":
            value = value.item()
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind != "O":
            if id(value) not in self._numbers:
                self._numbers[id(value)] = len(self.arrays)
                self.arrays.append(value)
            return {"array": self._numbers[id(value)]}
        if isinstance(value, list | np.ndarray):
            return [self(item) for item in value]
        if type(value) in self._records:
            name, fields = self._records[type(value)]
            # A record makes its derived fields again when it is built.
            stored = [f for f in shapes_of(fields) if f not in getattr(value, "derived", ())]
            return {name: {field: self(getattr(value, field)) for field in stored}}
        for tag, (kind, parts, _) in _TYPES.items():
            if isinstance(value, kind):
                # A value that several records share is taken apart once, so its arrays are too.
                if id(value) not in self._parts:
                    self._parts[id(value)] = value, [self(part) for part in parts(value)]
                return {tag: self._parts[id(value)][1]}
        raise TypeError(f"cannot save a {type(value).__name__}; pickle the model instead")


def decode(value: Any, arrays: list[np.ndarray], records: Records) -> Any:
    """Return the value that an ``Encoder`` with the same records stored."""

    def restore(item: Any) -> Any:
        if isinstance(item, list):
            return [restore(part) for part in item]
        if not isinstance(item, dict):
            return item
        ((tag, parts),) = item.items()
        if tag == "array":
            return arrays[parts]
        if tag in records:
            return records[tag].kind(**{name: restore(part) for name, part in parts.items()})
        return _TYPES[tag][2](*restore(parts))

    return restore(value)
