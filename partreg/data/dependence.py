"""Reading which rows depend on each other: their clusters, and their periods in time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from partreg.data.reading import Dataset, name_of, rows_present
from partreg.data.tables import Table, named_columns
from partreg.data.variables import factorize, read_variable
from partreg.support.arrays import Integers


def read_clusters(table: Table, cluster: Any) -> list[tuple[str, Integers]]:
    """Return the name and codes of each way of clustering, for all the input's rows."""
    several = isinstance(cluster, list | tuple) and len(cluster) != table.rows
    if several and all(isinstance(way, str) or np.ndim(way) for way in cluster):
        ways = [(name_of("cluster", way), way) for way in cluster]
    elif np.ndim(cluster) == 2:
        ways = list(named_columns(cluster, "cluster").items())
    else:
        ways = [(name_of("cluster", cluster), cluster)]
    if len(ways) not in (1, 2):
        raise ValueError(f"cluster takes one or two columns, not {len(ways)}")
    return [
        (name, factorize(table.column_or_array("cluster", way))[0].astype(np.int32))
        for name, way in ways
    ]


def read_periods(table: Table, time: Any) -> tuple[str, Integers]:
    """Return the name of the time column, and each row's rank among its distinct values."""
    name, series = name_of("time", time), table.column_or_array("time", time)
    variable, values = read_variable(name, series, flags="number")
    if variable.categorical and not getattr(series.dtype, "ordered", False):
        raise TypeError(f"time must hold numbers or dates, but {name!r} has unordered categories")
    if series.dtype.kind in "iu":
        return name, factorize(series)[0].astype(np.int32)
    return name, pd.factorize(values, sort=True)[0].astype(np.int32)


def with_dependence(
    dataset: Dataset,
    clusters: Sequence[tuple[str, Integers]],
    periods: tuple[str, Integers] | None,
    missing: str,
) -> Dataset:
    """Add clusters or periods to a dataset, and drop the rows that lack them."""
    sample = dataset.sample
    rows = slice(None) if sample.positions is None else sample.positions
    ways = [(name, codes[rows]) for name, codes in [*clusters, *filter(None, [periods])]]
    keep = rows_present([(name, codes < 0) for name, codes in ways], sample.n, missing)
    if clusters:
        sample = replace(sample, clusters=np.array([codes for _, codes in ways[: len(clusters)]]))
    if periods:
        sample = replace(sample, periods=ways[-1][1])
    if keep is not None:
        sample = sample.take(keep).with_unit_weights()
    dropped = dataset.missing + dataset.sample.n - sample.n
    names = tuple(name for name, _ in clusters)
    return replace(dataset, sample=sample, missing=dropped, cluster_names=names)
