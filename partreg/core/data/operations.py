"""One step of a term, computed so that integers do not overflow and missing stays missing."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from partreg.core.data.columns import (
    EXACT,
    agree,
    as_floats,
    blanked,
    columns_of,
    is_collection,
    kind_of,
    missing_in,
    spread,
    take,
    widened,
)
from partreg.core.support.arrays import Flags, scattered_rows

# A function with one of these names, or whose code uses one, is written to handle missing values.
_ABOUT_MISSING = frozenset({
    *("isna", "isnull", "notna", "notnull", "isnan", "isnat", "isfinite", "fillna", "nan_to_num"),
    *("combine_first", "fmax", "fmin", "nansum", "nanmean", "nanmax", "nanmin", "nanmedian"),
    *("ffill", "bfill", "interpolate", "fill_value", "na", "na_option", "na_value", "skipna"),
    "dummy_na",
})  # fmt: skip
_LIBRARIES = "builtins", "numpy", "pandas", "scipy", "formulaic"
_MISSING_ROWS_TRIED, _ROWS_COMPARED, _MOST_CLASSES = 64, 2000, 20


@dataclass(frozen=True)
class Value:
    """What part of a term evaluates to.

    Attributes
    ----------
    by_row : bool
        Whether it has a value for each row.
    step : Step, optional
        For an object that wraps rows, such as ``x.dt`` or ``x.groupby(g)``, how it was made.
    """

    held: Any
    by_row: bool = False
    step: "Step | None" = None

    def columns(self) -> Iterator[Any]:
        """Yield the columns that it holds or wraps."""
        if self.by_row:
            yield self.held
        elif self.step:
            yield from self.step.columns()

    def changed(self, change: Callable[[Any], Any]) -> Any:
        """Return what it would hold if its columns were changed."""
        if self.by_row:
            return change(self.held)
        return self.step.on(change) if self.step else self.held


@dataclass(frozen=True)
class Step:
    """A function and its arguments."""

    function: Callable[..., Any]
    arguments: Sequence[Value]

    def columns(self) -> Iterator[Any]:
        """Yield the columns that the arguments hold."""
        for argument in self.arguments:
            yield from argument.columns()

    def absent(self) -> Flags:
        """Tell which rows have a missing argument."""
        return np.logical_or.reduce([missing_in(column) for column in self.columns()])

    def on(self, change: Callable[[Any], Any] | None = None) -> Any:
        """Call the function, with its columns changed if a change is given."""
        held = [a.changed(change) if change else a.held for a in self.arguments]
        result = self.function(*held)
        if isinstance(result, list | pd.Index) and not any(map(np.ndim, result[:2])):
            # A comprehension, or a function like one, gives a column as a list.
            columns = (c for c in held if isinstance(c, pd.Series) and len(c) == len(result))
            if any(a.by_row for a in self.arguments) and (like := next(columns, None)) is not None:
                result = pd.Series(result, like.index)
        return widened(result)

    def on_rows(self, rows: Any) -> "Step":
        """Return the step for some of the rows."""

        def subset(value: Value) -> Value:
            step = value.step and value.step.on_rows(rows)
            return Value(value.changed(lambda column: take(column, rows)), value.by_row, step)

        return Step(self.function, [*map(subset, self.arguments)])

    def exactly(self) -> Any:
        """Call the function on integers, or on floats if integers would overflow or fail."""
        if not any(kind_of(column) in ("i", "u", "b") for column in self.columns()):
            return self.on()
        try:
            result = self.on()
        except (ArithmeticError, TypeError, ValueError):
            with suppress(Exception):
                return self.on(as_floats)
            raise
        if kind_of(result) in ("i", "u"):
            with suppress(TypeError, ValueError, IndexError):
                floats = self.on(as_floats)
                if np.any(np.abs(floats) >= 2.0**63 if kind_of(result) == "i" else floats < 0):
                    return floats
        elif kind_of(result) == "f" and self._overflows_inside():
            return self.on(as_floats)
        return result

    def _overflows_inside(self) -> bool:
        """Detect a hidden overflow: floats match integers for small values, but not the largest."""

        def small(column: Any) -> Any:
            return column % 5 + 1 if kind_of(column) == "i" else column

        with suppress(Exception):
            sizes = [abs(column) for column in self.columns() if kind_of(column) == "i"]
            if sizes and max(size.max() for size in sizes) < EXACT:
                largest = self.on_rows(np.array([size.argmax() for size in sizes]))
                if not agree(largest.on(), largest.on(as_floats)):
                    return agree(largest.on(small), largest.on(lambda c: as_floats(small(c))))
        return False


def has_rows(value: Any, index: pd.Index) -> bool:
    """Tell whether something has the shape of one or more columns of the data."""
    if isinstance(value, dict):
        return bool(value) and all(has_rows(column, index) for column in value.values())
    if isinstance(value, pd.Series | pd.DataFrame):
        return value.index.equals(index)
    arrays = np.ndarray | pd.api.extensions.ExtensionArray
    return isinstance(value, arrays) and value.ndim in (1, 2) and len(value) == len(index)


def require_comparable(values: Sequence[Any]) -> None:
    """Refuse to compare text with numbers, which would be false in every row."""
    examples = {}
    for value in values:
        if isinstance(value, pd.Series) and value.dtype == "category":
            value = value.cat.categories
        items = (
            value
            if isinstance(value, pd.Series)
            else pd.Series([*value] if is_collection(value) else [value])
        )
        held = infer_dtype(items)
        if held in ("string", "integer", "floating") and len(first := items.head(1000).dropna()):
            examples[held == "string"] = first.tolist()[0]
    if len(examples) == 2:
        raise TypeError(
            f"it compares text, such as {examples[True]!r}, with a number, {examples[False]!r}"
        )


def is_users_own(value: Any) -> bool:
    """Tell whether something is a function that no library of arrays defines."""
    module = getattr(getattr(value, "func", value), "__module__", None) or "numpy"
    return callable(value) and module.partition(".")[0] not in _LIBRARIES


def handles_missing(value: Any, helpers: int = 3) -> bool:
    """Tell whether a function, its helpers or an argument are meant for missing values."""
    if isinstance(value, CodeType):
        inner = (part for part in value.co_consts if isinstance(part, CodeType))
        return not _ABOUT_MISSING.isdisjoint(value.co_names) or any(map(handles_missing, inner))
    if callable(value):
        if getattr(value, "__name__", None) in _ABOUT_MISSING:
            return True
        # A library's own code checks for missing values in order to pass them on.
        value = getattr(value, "__func__", value)
        # A lambda in a term belongs to no module.
        if not isinstance(value, FunctionType) or (value.__module__ and not is_users_own(value)):
            return False
        called = {**(found := inspect.getclosurevars(value)).globals, **found.nonlocals}.values()
        return handles_missing(value.__code__) or any(
            helpers and is_users_own(each) and handles_missing(each, helpers - 1) for each in called
        )
    if isinstance(value, list | tuple | set | dict):
        return any(item is None or handles_missing(item) for item in value)
    return value is pd.NA or value is pd.NaT or (isinstance(value, float) and value != value)


def sorts_into_classes(step: Step, result: Any, index: pd.Index) -> bool:
    """Tell whether a result puts the rows into a few classes, as a comparison does.

    A comparison is false at a missing value, which puts the row in a class by accident.
    """
    if not has_rows(result, index):
        return True
    rows = np.flatnonzero(~step.absent())
    rows = rows[scattered_rows(len(rows), _ROWS_COMPARED)]
    given = [each for column in step.columns() for each in columns_of(take(column, rows))]
    most = max(pd.Series(column).nunique() for column in given)
    for column in columns_of(take(result, rows)):
        distinct = pd.Series(column).nunique()
        is_input = any(pd.Series(column).tolist() == pd.Series(each).tolist() for each in given)
        if distinct <= max(min(most - 1, _MOST_CLASSES), most / 10, 2) and not is_input:
            return True
    return False


def names_missing(keywords: Sequence[str]) -> bool:
    """Tell whether a call has an option that says what to do with missing values."""
    return not _ABOUT_MISSING.isdisjoint(keywords)


def keeping_missing(step: Step, index: pd.Index, *, row_wise: bool, may_fill: bool = False) -> Any:
    """Compute a step so that a missing value neither vanishes nor spreads to other rows.

    Unless the step is known to be ``row_wise``, it may fill one from other rows, as a lag does.
    With ``may_fill``, it may fill one with anything.
    """
    absent = step.absent()
    if not absent.any():
        return step.exactly()
    try:
        result = step.exactly()
        if not has_rows(result, index):
            numeric = kind_of(result) == "f" and not isinstance(result, pd.Series)
            spoilt = numeric and np.isnan(result).all()
        else:
            missing = missing_in(result)
            spoilt = missing.all() and not row_wise
    except (AttributeError, TypeError, ValueError):
        spoilt = True
    if spoilt:
        return on_complete_rows(step, index)
    if not has_rows(result, index):
        return result
    # The least integer is no fill, but what numpy makes of NaN.
    if may_fill and not (kind_of(result) == "i" and np.min(result) == np.iinfo(np.int64).min):
        return result
    lost = absent & ~missing
    if lost.any() and not row_wise:
        rows = np.flatnonzero(lost)
        rows = rows[:: -(len(rows) // _MISSING_ROWS_TRIED + 1)]
        with suppress(Exception):
            alone = step.on_rows(rows).on()
            same_shape = len(columns_of(alone)) == len(columns_of(result))
            if same_shape and not agree(alone, take(result, rows)):
                return result
    return blanked(result, lost if len(columns_of(result)) == 1 else absent, index)


def on_complete_rows(step: Step, index: pd.Index) -> Any:
    """Compute a step without the rows that lack a value, which are missing in the result."""
    present = ~step.absent()
    if present.all():
        return step.exactly()
    result = step.on_rows(np.flatnonzero(present)).exactly()
    return spread(result, present, index) if has_rows(result, index[present]) else result


def choose(conditions: Sequence[Any], choices: Sequence[Any], index: pd.Index) -> pd.Series:
    """Return the choice of each row's first true condition, or else the last choice.

    A row is missing if it meets an unknown condition first, or if its choice is missing.
    """

    def column(value: Any) -> pd.Series:
        return widened(pd.Series(value if np.ndim(value) == 0 else pd.Series(value).array, index))

    options = [*map(column, choices)]
    picked = np.full(len(index), len(conditions))
    for number, condition in reversed([*enumerate(map(column, conditions))]):
        holds = condition.to_numpy(np.float64, na_value=np.nan)
        picked = np.where(np.isnan(holds), -1, np.where(holds != 0, number, picked))
    if len({kind_of(option) for option in options}) > 1:
        options = [o.astype("Int64") if kind_of(o) == "b" else o for o in options]
    known = picked >= 0
    stacked = pd.concat(options, ignore_index=True)
    places = (picked * len(index) + np.arange(len(index)))[known]
    return widened(spread(stacked.take(places), known, index))
