"""Telling rows of data, which a saved file must not hold, from a formula's short lookups."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import pandas as pd

from partreg.core.data.columns import is_collection, widened
from partreg.core.data.tables import Table

# Room for a code book, such as the region of each state, but not for a sample.
_LONGEST_LOOKUP = 64


def may_be_rows(value: Any, table: Table, read: Collection[str]) -> bool:
    """Tell whether a value is long, or is mostly values of one column and singles out a row.

    ``read`` names the columns that the term reads.
    """
    if not is_collection(value):
        return False
    if isinstance(value, pd.DataFrame) or len(value) > _LONGEST_LOOKUP:
        return True
    if isinstance(value, pd.Series):
        # One that is not indexed by the levels of a column is some frame's column.
        if not any(value.index.isin(table[name]).all() for name in read):
            return True
        value = value.to_dict()
    if isinstance(value, dict):
        return any(may_be_rows([*part], table, read) for part in (value, value.values()))
    if any(map(is_collection, value)):
        too_many = len([*islice(_leaves(value), 2 * _LONGEST_LOOKUP)]) == 2 * _LONGEST_LOOKUP
        rows = [[*item] for item in value if is_collection(item) and not isinstance(item, dict)]
        parts = [*value, *zip(*rows, strict=False)]
        return too_many or any(may_be_rows(part, table, read) for part in parts)
    return any(_singles_out([*value], table, name, name in read) for name in table)


def _leaves(value: Any) -> Iterator[Any]:
    if not is_collection(value):
        yield value
        return
    for item in value.values() if isinstance(value, dict) else value:
        yield from _leaves(item)


def _singles_out(values: list[Any], table: Table, name: str, is_read: bool) -> bool:
    # A column that the model does not use may be of any type, or share its name.
    with suppress(TypeError, ValueError):
        column = widened(table[name])
        counts = column[column.isin(values)].value_counts()
        if 2 * (counts > 0).sum() > len(set(values)) and (counts == 1).any():
            # Row numbers match any small codes.
            is_counter = column.dtype.kind == "i" and column.max() - column.min() < len(column)
            return is_read or not (is_counter and column.is_unique)
    return False
