"""Reading the columns that a sort needs: each row's period, and which rows set the edges."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from partreg.data.reading import Dataset
from partreg.data.sample import Sample
from partreg.data.tables import Table
from partreg.data.text import is_number_or_date
from partreg.data.variables import Variable, factorize, numbers
from partreg.support.arrays import Floats, Integers

_LONG_RUN = 8
# Text such as 2020-01 or 2020Q1, whose alphabetical order is its order in time.
_YEAR_FIRST = re.compile(r"[12]\d\d\d([-/ ]?[QMW]?[\d\-/:. T]+Z?)?", re.IGNORECASE)


def _is_in_order(name: str, series: pd.Series, levels: list[Any]) -> bool:
    """Tell whether the levels are times in order. Refuse dates whose text hides their order."""
    if getattr(series.dtype, "ordered", False):
        return True
    if not any(isinstance(level, str) for level in levels):
        return levels == sorted(levels)
    texts = [str(level) for level in levels]
    alike = len({re.sub(r"\d", "0", text) for text in texts}) == 1
    if alike and all(map(_YEAR_FIRST.fullmatch, texts)) and texts == sorted(texts):
        return True
    if 2 * sum(map(is_number_or_date, texts)) >= len(texts):
        raise ValueError(
            f"{name!r} holds numbers or dates stored as text, such as {texts[0]!r}, so the order "
            "of the periods is unclear. Convert the column to numbers or dates"
        )
    return False


def _periods(series: pd.Series) -> tuple[Integers, list[Any]]:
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


def _reference(name: str, series: pd.Series) -> Floats:
    values = numbers(name, series)
    if len(others := values[(values != 0) & (values != 1) & ~np.isnan(values)]):
        raise ValueError(f"the reference {name!r} must be true or false, but has {others[0]:g}")
    return values


def with_sorting(
    dataset: Dataset[Sample], table: Table, within: str | None, reference: str | None, missing: str
) -> Dataset[Sample]:
    """Add a sort's columns to a dataset, and drop the rows that lack them."""
    sample, rows, gaps = dataset.sample, dataset.sample.input_rows, []
    if reference is not None:
        flags = _reference(reference, table.column(reference))[rows]
        sample = replace(sample, reference=flags == 1)
        gaps.append((reference, np.isnan(flags)))
    if within is not None:
        codes, levels = _periods(series := table.column(within))
        sample = replace(sample, within=(codes := codes[rows]))
        gaps.append((within, codes < 0))
        schema = replace(dataset.schema, within=Variable(within, "category", tuple(levels)))
        is_time = _is_in_order(within, series, levels)
        dataset = replace(dataset, schema=schema, within_is_time=is_time)
    return replace(dataset, sample=sample).without(gaps, missing)
