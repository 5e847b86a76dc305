"""What a column holds, and how its values become float64 and are shown again."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, tzinfo
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from partreg.core.data.columns import unrounded, widened
from partreg.core.data.text import MOST_BRACKETS, bracket_order, is_number_or_date, tidy
from partreg.core.support.arrays import Flags, Floats, Integers, dense_codes

Kind = Literal["number", "date", "duration", "category"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal"], "number"),
    **dict.fromkeys(["boolean", "empty", "integer-na"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], "date"),
    **dict.fromkeys(["timedelta64", "timedelta"], "duration"),
    **dict.fromkeys(["categorical", "string", "mixed", "mixed-integer", "bytes"], "category"),
}
_ANSWERS = ("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t"), ("0", "1"), ("0.0", "1.0")
_MICROSECONDS_A_DAY = 86_400_000_000


@dataclass(frozen=True)
class Variable:
    """A column's name and type.

    Dates are held as days since 1970, durations as days, and categories as positions in
    ``levels``. A missing value is NaN.

    Attributes
    ----------
    name : str
    kind : {"number", "date", "duration", "category"}
    levels : tuple
        The categories, in order.
    zone : tzinfo or str, optional
        The time zone of dates.
    ordered : bool
        Whether the order of the levels means something, so that rules may cut along it.
    cuts : tuple of float
        The given cut points that a narrower float would round. A value that is stored as one of
        those roundings stands for the cut point itself.
    """

    name: str
    kind: Kind = "number"
    levels: tuple[Any, ...] = ()
    zone: tzinfo | str | None = None
    ordered: bool = False
    cuts: tuple[float, ...] = ()

    @property
    def categorical(self) -> bool:
        """Whether the values are categories."""
        return self.kind == "category"

    @property
    def unordered_levels(self) -> int:
        """The number of levels among which a split may take any set, or 0 if there is an order."""
        return 0 if self.ordered else len(self.levels)

    def lookalikes(self) -> list[str]:
        """Return two levels that differ only in case, width or a final stop, if there are any."""
        seen: dict[str, str] = {}
        for level in (level for level in self.levels if isinstance(level, str)):
            plain = unicodedata.normalize("NFKC", level).casefold().rstrip(".")
            if seen.setdefault(plain, level) != level:
                return [seen[plain], level]
        return []

    def encode(self, values: Any) -> Floats:
        """Return new values of this variable as floats, which may share the input's memory."""
        series = values if isinstance(values, pd.Series) else pd.Series(values)
        if self.categorical:
            positions, unseen = self.positions(series)
            if unseen.any():
                level = series[unseen].tolist()[0]
                raise ValueError(f"{self.name!r} has level {level!r}, which the fit never saw")
            return positions
        if self.kind == "number":
            return numbers(self.name, unrounded(series, self.cuts))
        if series.isna().all():
            return np.full(len(series), np.nan)
        if _kind(self.name, series) == "number":
            raise TypeError(f"{self.name!r} holds {self.kind}s, but got {series.iloc[0]}")
        if self.kind == "duration":
            return _days(pd.TimedeltaIndex(series))
        dates = _dates(self.name, series)
        if dates.tz is None and self.zone is not None and infer_dtype(series) in ("string", "date"):
            dates = dates.tz_localize(self.zone)
        if (dates.tz is None) != (self.zone is None):
            raise ValueError(
                f"{self.name!r} was fitted in time zone {self.zone}, but got zone {dates.tz}"
            )
        return _days(dates)

    def positions(self, series: pd.Series) -> tuple[Floats, Flags]:
        """Return each row's place among the levels, or NaN, and which rows have a new level."""
        codes, found = factorize(series)
        known = {_instant(level): position for position, level in enumerate(self.levels)}
        places = np.array([known.get(_instant(level), np.nan) for level in found])
        if np.isnan(places).any():
            named = [level for level in self.levels if level is not None]
            are_text = {isinstance(level, str) for level in named}
            # Every row would be new, and for no better reason than how the column was stored.
            if named and are_text.isdisjoint(isinstance(level, str) for level in found):
                raise TypeError(
                    f"{self.name!r} has levels such as {found[0]!r}, but the fit's are such as "
                    f"{named[0]!r}. Store the column as it was for the fit"
                )
        return np.append(places, np.nan)[codes], np.append(np.isnan(places), False)[codes]

    def decode(self, values: Floats) -> Any:
        """Return floats as the numbers, dates, durations or levels that they stand for."""
        if self.kind == "number":
            return values
        if self.categorical:
            codes = np.nan_to_num(values, nan=-1).astype(np.intp)
            return np.array([*self.levels, None], dtype=object)[codes]
        ticks = np.round(values * _MICROSECONDS_A_DAY).astype("timedelta64[us]")
        if self.kind == "duration":
            return pd.TimedeltaIndex(ticks)
        dates = pd.DatetimeIndex(np.datetime64(0, "us") + ticks)
        return dates if self.zone is None else dates.tz_localize("UTC").tz_convert(self.zone)

    def format(self, values: Floats) -> list[str]:
        """Return finite values as text that reads back exactly, all in one notation."""
        if self.categorical:
            return [str(level) for level in self.decode(values)]
        if self.kind == "duration":
            return list(self.decode(values).astype(str))
        if self.kind == "date":
            return _format_dates(self.decode(values))
        return _format_numbers(values)


def _instant(level: Any) -> Any:
    """Return a day as a timestamp, since frames differ in which of the two they hold."""
    return pd.Timestamp(level) if type(level) is date else level


def is_line(variables: Sequence[Variable]) -> bool:
    """Tell whether there is just one predictor, and it has an order."""
    return len(variables) == 1 and not variables[0].categorical


def _format_numbers(values: Floats) -> list[str]:
    sizes = np.abs(values[values != 0])
    if len(sizes) and (sizes.max() >= 1e16 or sizes.max() < 1e-4 or sizes.min() < 1e-20):
        return [np.format_float_scientific(v, trim="-") if v else "0" for v in values]
    return [np.format_float_positional(value + 0.0, trim="-") for value in values]


def _format_dates(dates: pd.DatetimeIndex) -> list[str]:
    local = dates.tz_localize(None)
    if (local == local.normalize()).all():
        pattern = "%Y-%m-%d"
    elif (local == local.floor("min")).all():
        pattern = "%Y-%m-%d %H:%M"
    elif (local == local.floor("s")).all():
        pattern = "%Y-%m-%d %H:%M:%S"
    else:
        pattern = "%Y-%m-%d %H:%M:%S.%f"
    return list(dates.strftime(pattern if dates.tz is None else f"{pattern} %Z"))


def _kind(name: str, series: pd.Series) -> Kind:
    if series.dtype.kind in "fiub":
        return "number"
    if series.dtype.kind in "mM":
        return "date" if series.dtype.kind == "M" else "duration"
    held = infer_dtype(series)
    if held == "unknown-array":
        held = infer_dtype(series.astype(object))
    if held not in _KINDS:
        raise TypeError(f"{name!r} holds {held} values, not numbers, dates or categories")
    return _KINDS[held]


def _dates(name: str, series: pd.Series) -> pd.DatetimeIndex:
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    try:
        if series.dtype.kind != "M":
            series = pd.to_datetime(series, format="ISO8601")
        return pd.DatetimeIndex(series)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name!r} must hold dates: {str(error).splitlines()[0]}") from None


def _days(times: pd.DatetimeIndex | pd.TimedeltaIndex) -> Floats:
    # Whole days and the rest are divided apart, so an instant has one value in every unit.
    ticks_a_day = np.timedelta64(1, "D") // np.timedelta64(1, times.unit)
    whole, rest = np.divmod(times.asi8, ticks_a_day)
    return np.where(times.isna(), np.nan, whole + rest / ticks_a_day)


def numbers(name: str, series: pd.Series) -> Floats:
    """Return a column that must hold numbers as floats, which may share the input's memory."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiub":
        return np.asarray(series.to_numpy(), dtype=np.float64)
    if _kind(name, series) != "number" and series.notna().any():
        present = series.dropna().tolist()
        text = [value for value in present if isinstance(value, str)]
        # One stray word makes read_csv leave a whole column as text, and it is the one to show.
        stray = (value for value in text if not is_number_or_date(value))
        example = next(stray, (text or present)[0])
        raise TypeError(f"{name!r} must hold numbers, but has the value {example!r}")
    return series.to_numpy(dtype=np.float64, na_value=np.nan)


def outcomes(name: str, series: pd.Series) -> Floats:
    """Return a response as floats. Answers such as yes and no are 1 and 0."""
    if _kind(name, series) != "category":
        return numbers(name, series)
    codes, levels = factorize(series)
    words = [str(level).casefold() for level in levels]
    for no, yes in _ANSWERS:
        if {*words} <= {no, yes}:
            return np.array([*(word == yes for word in words), np.nan])[codes]
    if len(levels) == 2:
        raise TypeError(
            f"{name!r} must hold numbers, but has the levels {levels}. Say which is the event, as "
            f"in I({name} == {levels[1]!r})"
        )
    return numbers(name, series)


def tidied(series: pd.Series) -> pd.Series:
    """Return a column with its text as it is read for categories, so that blanks are missing."""
    if infer_dtype(series) not in ("string", "categorical"):
        return series
    found = series.dropna().unique().tolist()
    if all(tidy(level) == level for level in found if isinstance(level, str)):
        return series
    codes, levels = factorize(series)
    ordered = getattr(series.dtype, "ordered", False)
    clean = pd.Series(pd.Categorical.from_codes(codes, levels, ordered), series.index)
    return clean if series.dtype == "category" else clean.astype(series.dtype)


def _count_levels(series: pd.Series) -> tuple[Integers, list[Any]] | None:
    """Factorize small whole numbers, as identifiers usually are, far quicker than hashing does."""
    if series.dtype not in (np.int64, np.int32, np.float64) or not len(values := series.to_numpy()):
        return None
    low, high = values.min(), values.max()
    if not (-(2**53) < low <= high < 2**53 and high.item() - low.item() < len(values)):
        return None
    whole = values.astype(np.int64, copy=False)
    if values.dtype.kind == "f" and (whole != values).any():
        return None
    codes, used = dense_codes(whole - int(low))
    return codes, (np.flatnonzero(used) + low).tolist()


def factorize(series: pd.Series) -> tuple[Integers, list[Any]]:
    """Return each row's position among the sorted levels, or -1 if missing, and the levels.

    Spaces around text, and how its accents are encoded, are ignored. Blank text is missing.
    """
    if (counted := _count_levels(series)) is not None:
        return counted
    codes, found = pd.factorize(widened(series) if series.dtype.kind == "f" else series, sort=True)
    levels = found.tolist()
    if found.dtype.kind in "fiubmM":
        return codes, levels
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    clean = [tidy(level) if isinstance(level, str) else level for level in levels]
    if clean != levels:
        merged, found = pd.factorize(np.array(clean, dtype=object), sort=not declared)
        codes, levels = np.append(merged, -1)[codes], found.tolist()
    if not declared and (order := bracket_order(levels)):
        return np.append(np.argsort(order), -1)[codes], [levels[place] for place in order]
    return codes, levels


def refuse_numbers_as_text(name: str, levels: list[Any]) -> None:
    """Refuse levels of which most look like numbers or dates."""
    numeric = np.array([is_number_or_date(str(level)) for level in levels])
    if 2 * numeric.sum() >= len(levels) > 0:
        text = [level for level in levels if isinstance(level, str)] or levels
        odd = [level for level, looks in zip(levels, numeric, strict=True) if not looks]
        beside = f" and {odd[0]!r}" if odd and odd[0] != text[0] else ""
        raise ValueError(
            f"{name!r} holds numbers or dates stored as text, such as {text[0]!r}{beside}. "
            f"Convert the column, or write C({name}) to make each value a category"
        )


def read_variable(
    name: str, series: pd.Series, flags: Kind, partial: bool = False, cuts: Sequence[Any] = ()
) -> tuple[Variable, Floats]:
    """Find what a column holds and encode it. ``flags`` is the kind given to booleans.

    If the rows are ``partial``, a few levels that look like numbers may be among brackets.
    """
    kind = _kind(name, series)
    if kind == "number" and series.dtype.kind in "bO" and infer_dtype(series) == "boolean":
        kind = flags
    if kind != "category":
        zone = _dates(name, series).tz if kind == "date" else None
        # Any float holds a small whole number exactly.
        given = (float(cut) for cut in cuts if isinstance(cut, Real))
        inexact = (cut for cut in given if cut % 1 or abs(cut) > 2048)
        variable = Variable(name, kind, zone=zone, cuts=tuple(inexact))
        return variable, variable.encode(series)
    codes, levels = factorize(series)
    if series.dtype != "category" and (not partial or len(levels) > MOST_BRACKETS):
        refuse_numbers_as_text(name, levels)
    variable = Variable(name, kind, tuple(levels), ordered=getattr(series.dtype, "ordered", False))
    return variable, np.where(codes < 0, np.nan, codes)
