"""Tables of numbers as text, with the digits that their errors warrant."""

import re

import numpy as np
import pandas as pd

from partreg.core.support.arrays import Floats, Integers

# Estimates, their errors and their limits: the columns that share the units of y.
_MEASURE = re.compile(r"estimate|coef|std err|sd|\[[\d.e-]+|[\d.e-]+\]")
_STATISTICS = ("t", "P>|t|", "R-squared")
_MOST_DECIMALS = 8
_LARGEST_FIXED = 1e13


def _places(sizes: Floats, digits: int) -> Floats:
    """Return the decimals that show so many digits of each size, or NaN for 0 and non-numbers."""
    return digits - 1 - np.floor(np.log10(np.where((sizes > 0) & (sizes < np.inf), sizes, np.nan)))


def _decimals(measures: pd.DataFrame) -> Integers:
    """Return each row's decimals: the same throughout, except in a row on a much finer scale."""
    estimates = measures.iloc[:, 0].to_numpy()
    known = estimates[np.isfinite(estimates)]
    errors = np.asarray(measures.get("std err", np.full(len(measures), np.nan)))
    # An error that is mere rounding says nothing about the digits worth showing.
    needed = _places(np.where(errors > 1e-13 * np.abs(estimates), errors, np.nan), 2)
    if np.isnan(needed).all():
        scale = (np.ptp(known) or abs(known[0])) if len(known) else 0.0
        needed = np.nan_to_num(_places(np.full(len(measures), scale), 3))
    least = 3 if np.abs(known).max(initial=0) < 1e4 else 0
    common = np.nanmax(needed[needed <= np.nanmedian(needed) + 2], initial=least)
    return np.fmax(needed, common).astype(int)


def _number(value: float, decimals: int) -> str:
    if abs(value) >= _LARGEST_FIXED or (decimals > _MOST_DECIMALS and abs(value) < 1e-4):
        return f"{value:.3e}"
    return f"{value:z.{decimals}f}"


def formatted(table: pd.DataFrame) -> list[list[str]]:
    """Return a table's rows as text. An estimate, its error and its limits share decimals."""
    shared = [name for name in table.select_dtypes("float") if _MEASURE.fullmatch(str(name))]
    decimals = _decimals(table[shared]).tolist() if shared and len(table) else []
    columns = []
    for name, column in table.items():
        if name in shared:
            columns.append(list(map(_number, column, decimals)))
        elif name in _STATISTICS:
            columns.append([_number(value, 3) for value in column])
        elif column.dtype.kind == "f":
            columns.append([f"{value:.4g}" for value in column])
        else:
            columns.append([f"{v:,}" if column.dtype.kind in "iu" else str(v) for v in column])
    return [list(row) for row in zip(*columns, strict=True)]
