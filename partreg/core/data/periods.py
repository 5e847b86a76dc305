"""The order in time of periods, including those written as labels such as week 3 or Q1 2020."""

import re
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.data.text import bracket_order, is_number_or_date
from partreg.core.data.variables import factorize
from partreg.core.support.arrays import Integers

_LONG_RUN = 8
# Words for units of time, from the longest unit to the shortest.
_UNITS = (
    "y yr year fy season",
    "h half semester term",
    "q qtr quarter",
    "m mo mon month",
    "w wk week",
    "d day",
    "hr hour",
    "min minute",
)
_YEAR, _MONTH = 0, 3
# These count time too, but do not say how long their unit is.
_STEPS = "t time p period wave round session visit step cycle phase sweep epoch lag"
_UNIT_OF: dict[str, int | None] = {
    **{word: unit for unit, words in enumerate(_UNITS) for word in words.split()},
    **dict.fromkeys(_STEPS.split()),
}
_MONTHS = "january february march april may june july august september october november december"
_MONTH_OF = {
    name[:letters]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for letters in (3, 4, None)
}
_SEASONS = {"spring", "summer", "autumn", "fall", "winter"}
_WORD_OR_NUMBER = re.compile(r"(\d+)(?:(?:st|nd|rd|th)\b)?|([^\W\d_]+)")
_FOUR_DIGIT_YEAR = re.compile(r"(1[6-9]|2[01])\d\d")
# 2020.1 and 12.2020 may be months.
_DOTTED_MONTH = re.compile(r"(?<!\d)(\d{4}\.(0?[1-9]|1[0-2])|(0?[1-9]|1[0-2])\.[12]\d{3})(?!\d)")
_SIGNED_NUMBER = re.compile(r"(\D*?)([-+]?\d+(?:\.\d+)?)(\D*)")


def read_periods(
    name: str, series: pd.Series, *, is_time: bool
) -> tuple[Integers, list[Any], bool]:
    """Return each row's period, or -1, the periods, and whether those are in order of time.

    ``is_time`` says that the user has called them times, so any numbered labels count as such.
    """
    codes, levels = _factorize_runs(series)
    if getattr(series.dtype, "ordered", False):
        return codes, levels, True
    texts = any(isinstance(level, str) for level in levels)
    keys = _keys(name, [str(level) for level in levels], is_time) if texts else levels
    if keys is None:
        return codes, levels, False
    order = sorted(range(len(keys)), key=keys.__getitem__)
    if order != list(range(len(order))):
        codes = np.append(np.argsort(order), -1).astype(np.int32)[codes]
    return codes, [levels[place] for place in order], True


def _factorize_runs(series: pd.Series) -> tuple[Integers, list[Any]]:
    """Factorize to int32. A panel in order of time needs only the first row of each run."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iufM":
        values = series.to_numpy().view(np.int64) if series.dtype.kind == "M" else series.to_numpy()
        changes = values[1:] != values[:-1]
        if _LONG_RUN * np.count_nonzero(changes) < len(values):
            heads = np.r_[0, np.flatnonzero(changes) + 1]
            codes, levels = factorize(series.take(heads))
            return codes.astype(np.int32).repeat(np.diff(heads, append=len(values))), levels
    codes, levels = factorize(series)
    return codes.astype(np.int32), levels


def _keys(name: str, labels: list[str], is_time: bool) -> list[Any] | None:
    """Return what sorts labels in time, or None if they are not times. Refuse an unclear order."""
    timely = [label for label in labels if _names_a_time(label)]
    if 2 * len(timely) < len(labels) and not is_time:
        return None
    for reading in (_counted, _dated):
        keys = reading([label.casefold() for label in labels])
        if keys is not None and len(set(keys)) == len(keys):
            return keys
    if not is_time and bracket_order(labels):
        # Brackets such as 18-24 years are groups.
        return None
    shown = ", ".join(map(repr, dict.fromkeys([labels[0], labels[len(labels) // 2], labels[-1]])))
    raise ValueError(
        f"{name!r} has labels such as {shown}, from which the order of the periods is unclear. "
        "Convert the column to numbers, dates or ordered categories"
    )


def _names_a_time(label: str) -> bool:
    numbers, words = _parts(label.casefold())
    if (words and all(word in _MONTH_OF for word in words)) or is_number_or_date(label):
        return True
    has_year = any(map(_FOUR_DIGIT_YEAR.fullmatch, numbers))
    has_unit = bool(numbers) and any(word.removesuffix("s") in _UNIT_OF for word in words)
    return has_unit or (has_year and _SEASONS.issuperset(words))


def _parts(label: str) -> tuple[list[str], list[str]]:
    found = _WORD_OR_NUMBER.findall(label)
    return [number for number, _ in found if number], [word for _, word in found if word]


def _counted(labels: list[str]) -> list[float] | None:
    """Read labels that differ only in their one number, such as t-1, t0 and t+1."""
    found = [match for label in labels if (match := _SIGNED_NUMBER.fullmatch(label))]
    frames = {tuple(word.removesuffix("s") for word in _parts(label)[1]) for label in labels}
    are_months = all(map(_DOTTED_MONTH.search, labels))
    if len(found) < len(labels) or len(frames) > 1 or are_months:
        return None
    numbers = [float(match[2]) for match in found]
    # The hyphen of week-1 and week-2 is no sign.
    hyphens = all(match[2][0] == "-" and len(match[1]) > 1 for match in found)
    return [-number for number in numbers] if hyphens else numbers


def _dated(labels: list[str]) -> list[tuple[int, ...]] | None:
    """Read labels with the same fields, such as a year and a quarter, longest unit first."""
    fields = [_fields(label) for label in labels]
    if len({tuple(unit for unit, _ in own) for own in fields}) > 1 or not fields[0]:
        return None
    units: list[Any] = [unit for unit, _ in fields[0]]
    values = np.array([[value for _, value in own] for own in fields])
    if units == [_MONTH] and np.ptp(values) >= len(values) and np.ptp(values) == 11:
        # November to February run over the end of a year that the labels do not give.
        return None
    if units[0] == _YEAR and not any(units[1:]):
        # After a leading year, the units shorten from left to right.
        units = list(range(len(units)))
    elif _YEAR in units:
        # A lone number beside a year, or a year and a month's name, is the shortest unit.
        units = [len(_UNITS) if unit is None else unit for unit in units]
    if None in units or len(set(units)) < len(units):
        return None
    return [tuple(own) for own in values[:, np.argsort(units)].tolist()]


def _fields(label: str) -> list[tuple[int | None, int]]:
    """Return each number or month in a label, with its unit where the label gives that."""
    fields: list[tuple[int | None, int]] = []
    unit = None
    for number, word in _WORD_OR_NUMBER.findall(label):
        if word in _MONTH_OF:
            fields.append((_MONTH, _MONTH_OF[word]))
        elif word:
            if word in ("am", "pm"):
                return []
            unit = _UNIT_OF.get(word)
        else:
            fields.append((_YEAR if _FOUR_DIGIT_YEAR.fullmatch(number) else unit, int(number)))
            unit = None
    return fields
