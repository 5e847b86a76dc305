"""Reading the columns that a sort needs: each row's period, and which rows set the edges."""

from dataclasses import replace

import numpy as np
import pandas as pd

from partreg.core.data.periods import read_periods
from partreg.core.data.reading import Dataset
from partreg.core.data.sample import Sample
from partreg.core.data.tables import Table
from partreg.core.data.variables import Variable, numbers
from partreg.core.support.arrays import Floats


def _reference(name: str, series: pd.Series) -> Floats:
    values = numbers(name, series)
    if len(others := values[(values != 0) & (values != 1) & ~np.isnan(values)]):
        raise ValueError(f"the reference {name!r} must be true or false, but has {others[0]:g}")
    return values


def with_sorting(
    dataset: Dataset[Sample], table: Table, within: str | None, reference: str | None, missing: str
) -> Dataset[Sample]:
    """Add a sort's columns to a dataset, and drop the rows that lack them."""
    sample, rows, lacking = dataset.sample, dataset.sample.input_rows, []
    if reference is not None:
        flags = _reference(reference, table.column(reference))[rows]
        sample = replace(sample, reference=flags == 1)
        lacking.append((reference, np.isnan(flags)))
    if within is not None:
        codes, levels, is_time = read_periods(within, table.column(within), is_time=False)
        sample = replace(sample, within=(codes := codes[rows]))
        lacking.append((within, codes < 0))
        schema = replace(dataset.schema, within=Variable(within, "category", tuple(levels)))
        dataset = replace(dataset, schema=schema, within_is_time=is_time)
    return replace(dataset, sample=sample).without(lacking, missing)
