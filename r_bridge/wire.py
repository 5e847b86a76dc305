"""Values as messages that both transports carry unchanged. ``package/R/wire.R`` is the other end.

A message is a list: its kind, then its parts. A part is an array of numbers, bytes, an R function
or a list of messages. Both libraries' converters corrupt missing values, so columns travel as plain
numbers: from R in its own memory, and to R as doubles with NaN. Text is NUL-terminated UTF-8.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

Message = list[Any]

_EPOCH = np.datetime64(0, "us")
_SECOND = np.timedelta64(1, "s")
_SECONDS_A_DAY = 86_400
_NA_INTEGER = np.iinfo(np.int32).min


class RFunctionError(Exception):
    """An error in an R function that partreg called."""


def _pack(texts: Iterable[Any]) -> bytearray:
    joined = "".join(str(text).replace("\0", "") + "\0" for text in texts)
    return bytearray(joined, "utf-8", "replace")


def _unpack(packed: bytes) -> list[str]:
    return packed.decode("utf-8", "replace").split("\0")[:-1]


def _message(kind: str, *parts: Any) -> Message:
    return [_pack([kind]), *parts]


def _doubles(values: Any) -> np.ndarray:
    return np.ascontiguousarray(values, dtype=np.float64).ravel()


def _encode_column(column: pd.Series) -> Message:
    held = "categorical" if isinstance(column.dtype, pd.CategoricalDtype) else infer_dtype(column)
    if held == "categorical":
        codes, kind = column.cat.codes.to_numpy(), "ordered" if column.cat.ordered else "factor"
        return _message(
            kind, np.where(codes < 0, np.nan, codes + 1.0), _pack(column.cat.categories)
        )
    if held in ("datetime64", "datetime", "date"):
        times = pd.DatetimeIndex(column)
        seconds = (times.to_numpy("datetime64[us]") - _EPOCH) / _SECOND
        if times.tz is None:
            return _message("date", seconds / _SECONDS_A_DAY)
        zone = getattr(times.tz, "key", None) or getattr(times.tz, "zone", "UTC")
        return _message("time", seconds, _pack([zone]))
    if held in ("timedelta64", "timedelta"):
        return _message("duration", _doubles(pd.TimedeltaIndex(column).total_seconds()))
    if held in ("boolean", "integer", "floating", "mixed-integer-float"):
        values = _doubles(column.to_numpy(np.float64, na_value=np.nan))
        # Doubles would merge long identifiers, so those go as text.
        if held != "integer" or not (np.abs(values) >= 2**53).any():
            kind = {"boolean": "logical", "integer": "integer"}.get(held, "double")
            return _message(kind, values)
    codes, levels = pd.factorize(column)
    return _message("text", np.where(codes < 0, np.nan, codes + 1.0), _pack(levels))


def encode(value: Any) -> Message:
    """Return a value as a message. A frame loses its index."""
    if value is None:
        return _message("null")
    if isinstance(value, bytes):
        return _message("bytes", bytearray(value))
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, Mapping | pd.DataFrame):
        kind = "record" if isinstance(value, Mapping) else "frame"
        return _message(kind, _pack(value), [encode(item) for _, item in value.items()])
    if isinstance(value, list | tuple):
        return _message("list", [encode(item) for item in value])
    if np.ndim(value) == 2:
        return _message("matrix", _doubles(value.T), _doubles(value.shape))
    return _encode_column(pd.Series(value if np.ndim(value) else [value], copy=False))


def _ticks(seconds: np.ndarray) -> np.ndarray:
    return np.round(np.where(np.isfinite(seconds), seconds, np.nan) * 1e6).astype("m8[us]")


def _decode_column(message: Message) -> Any:
    (kind,), values = _unpack(message[0]), message[1].view()
    # The array may be R's own memory.
    values.flags.writeable = False
    if kind == "integer64":
        # bit64 keeps its integers in the bits of doubles, with the least of them for NA.
        whole = values.view(np.int64).copy()
        return pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min)
    missing = values == _NA_INTEGER if values.dtype.kind == "i" else np.isnan(values)
    if kind in ("double", "date") and missing.any():
        # R's NA is a signalling NaN, at which numpy would warn.
        values = np.where(missing, np.nan, values)
    if kind == "double":
        return values
    if kind in ("integer", "logical"):
        dtype: Any = np.int64 if kind == "integer" else bool
        if not missing.any():
            return values.astype(dtype)
        masked = pd.arrays.IntegerArray if kind == "integer" else pd.arrays.BooleanArray
        return masked(np.where(missing, 0, values).astype(dtype), missing)
    if kind == "duration":
        return _ticks(values)
    if kind == "date":
        return _EPOCH + _ticks(values * _SECONDS_A_DAY)
    labels = _unpack(message[2])
    if kind == "time":
        return pd.DatetimeIndex(_EPOCH + _ticks(values), tz="UTC").tz_convert(labels[0])
    codes = np.maximum(values, 0).astype(np.int32, copy=False) - 1
    if kind == "text":
        return pd.Series(np.array([*labels, None], dtype=object)[codes], dtype=object, copy=False)
    return pd.Categorical.from_codes(codes, labels, ordered=kind == "ordered")


def _decode_option(message: Message) -> Any:
    """Return a vector that is not a column: a scalar if it has one value, since R has none."""
    column = _decode_column(message)
    if len(column) != 1:
        return column if _unpack(message[0]) == ["double"] else pd.Series(column).tolist()
    (value,) = pd.Series(column).tolist()
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
    return int(value) if whole else value


def _callback(function: Callable[[Message], Message], name: str) -> Callable[[Any], Any]:
    def call(argument: Any) -> Any:
        reply = decode(function(encode(np.array(argument, np.float64, ndmin=1))))
        if "error" in reply:
            raise RFunctionError(f"{name} failed: {reply['error']}")
        return reply["value"]

    call.__name__ = name
    return call


def decode(message: Message) -> Any:
    """Return the value that a message holds."""
    (kind,), parts = _unpack(message[0]), message[1:]
    match kind:
        case "null":
            return None
        case "bytes":
            return bytes(parts[0])
        case "list":
            return [decode(item) for item in parts[0]]
        case "record":
            return dict(zip(_unpack(parts[0]), map(decode, parts[1]), strict=True))
        case "frame":
            columns = zip(_unpack(parts[0]), map(_decode_column, parts[1]), strict=True)
            return pd.DataFrame(dict(columns), copy=False)
        case "matrix":
            return np.array(parts[0].reshape(parts[1].astype(int), order="F"), order="C")
        case "function":
            return _callback(parts[0], *_unpack(parts[1]))
    return _decode_option(message)
