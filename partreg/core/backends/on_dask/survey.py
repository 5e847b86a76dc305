"""The first pass over a Dask DataFrame, which finds what its rows hold."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.backends.base import Result
from partreg.core.backends.on_dask.backend import OnDask
from partreg.core.backends.on_dask.histogram import (
    FIRST_BUCKETS,
    ExactCuts,
    Histogram,
    bucket_moments,
)
from partreg.core.backends.on_dask.ordering import RowOrder, RowOrderError, checksum, is_shuffled
from partreg.core.backends.on_dask.passes import Frame
from partreg.core.backends.on_dask.reading import Reader, Source
from partreg.core.data.counts import require_countable, rows_counted
from partreg.core.data.expression import Expression
from partreg.core.data.reading import Dataset, NoRowsError
from partreg.core.data.sample import are_equal
from partreg.core.data.schema import Terms
from partreg.core.data.tables import Table
from partreg.core.data.text import bracket_order
from partreg.core.data.variables import numbers, refuse_numbers_as_text
from partreg.core.moments.cells import CellMoments
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.support.arrays import Floats

MAX_CLUSTERS = 5_000_000
_ADDED = ("missing", "weightless", "rows", "sizes", "checksums", "witnesses")


@dataclass(frozen=True)
class Survey:
    """What the first pass finds, which adds up over blocks.

    Attributes
    ----------
    missing, weightless, rows : int
        The rows that are dropped, and the usable ones, with their copies.
    sizes : list of int
        The usable rows of each block.
    checksums : list
        Of each block's usable rows, or None where it has none.
    ranges : ndarray, shape (m, 2)
        Of the predictors after the first, then of the weights if there are any.
    buckets : CellMoments, optional
        Of the first predictor.
    levels : list of pandas.Index
        Those of each predictor, each control, and each way of clustering.
    witnesses : list of pandas.DataFrame
        A row from each block, on which to check that terms need no other rows.
    """

    missing: int
    weightless: int
    rows: int
    sizes: list[int]
    checksums: list[Any]
    ranges: Floats = field(default_factory=lambda: np.empty((0, 2)))
    buckets: CellMoments | None = None
    levels: list[pd.Index] = field(default_factory=list)
    witnesses: list[pd.DataFrame] = field(default_factory=list)

    def __add__(self, other: "Survey") -> "Survey":
        counts = {name: vars(self)[name] + vars(other)[name] for name in _ADDED}
        if self.buckets is None or other.buckets is None:
            return replace(other if self.buckets is None else self, **counts)
        pairs = zip(self.levels, other.levels, strict=True)
        levels = [mine.append(theirs).unique() for mine, theirs in pairs]
        if (most := max(map(len, levels))) > MAX_CLUSTERS:
            raise ValueError(f"a column has over {most:,} levels; the limit is {MAX_CLUSTERS:,}")
        ranges = np.sort(np.hstack([self.ranges, other.ranges]))[:, [0, -1]]
        return Survey(**counts, ranges=ranges, buckets=self.buckets + other.buckets, levels=levels)


def _survey_block(reader: Reader, buckets: IntervalPartition, block: pd.DataFrame) -> Survey:
    dataset, labels = reader.read(block)
    if isinstance(dataset, NoRowsError):
        name = reader.freq_weights
        rows = rows_counted(numbers(name, block[name])) if name else len(block)
        return Survey(rows - dataset.weightless, dataset.weightless, 0, [0], [None])
    sample, schema = dataset.sample, dataset.schema
    columns = [*sample.x[1:], *([] if sample.weights is None else [sample.each(sample.weights)])]
    ranges = np.array([[column.min(), column.max()] for column in columns]).reshape(-1, 2)
    variables = (*schema.predictors.variables, *schema.controls.variables)
    levels = [pd.Index(variable.levels, dtype=object) for variable in variables]
    if sample.clusters is not None:
        levels += [own[np.unique(way)] for own, way in zip(labels, sample.clusters, strict=True)]
    counts = dataset.missing, dataset.weightless, sample.nobs, [sample.n], [checksum(sample)]
    for expression in reader.computed:
        expression.require_row_wise(Table(block))
    first = 0 if sample.positions is None else sample.positions[0]
    witness = [block.take([first])] if reader.computed else []
    return Survey(*counts, ranges, bucket_moments(buckets, sample), levels, witness)


def _in_order(
    levels: pd.Index, expression: Expression, rows: pd.DataFrame, *, is_cluster: bool = False
) -> pd.Index:
    """Return levels found across blocks in the order that one frame would give them."""
    found, (column, *_) = levels.sort_values(), expression.evaluate(Table(rows)).values()
    if column.dtype != "category" and not is_cluster:
        refuse_numbers_as_text(expression.code, found.tolist())
    declared = column.cat.categories if column.dtype == "category" else pd.Index([])
    if found.isin(declared).all():
        found = found[np.argsort(declared.get_indexer(found))]
    elif order := bracket_order(found):
        found = found[order]
    return found[expression.baseline_first(found)]


def survey(source: Source, probed: Dataset) -> Dataset[OnDask]:
    """Count the rows, and find the levels, the ranges and a histogram, in one pass."""
    frame, reader = Frame(source.whole.dask[source.columns]), source.reader
    header = frame.dask._meta
    distinct = np.unique(probed.sample.x[0])
    buckets = IntervalPartition(distinct[:: len(distinct) // FIRST_BUCKETS + 1])
    found = frame.reduce(lambda block, _: _survey_block(reader, buckets, block), Survey.__add__)
    if found.buckets is None:
        raise ValueError("no rows are left to fit, as all have missing values")
    for expression in reader.computed:
        expression.require_row_wise(Table(pd.concat(found.witnesses)))
    levels = iter(found.levels)

    def with_levels(terms: Terms) -> Terms:
        variables = []
        for variable, number in zip(terms.variables, terms.sources, strict=True):
            own = next(levels)
            order = _in_order(own, terms.expressions[number], source.probe) if len(own) else own
            variables.append(replace(variable, levels=tuple(order)))
        return replace(terms, variables=tuple(variables))

    predictors, controls = map(with_levels, (probed.schema.predictors, probed.schema.controls))
    schema = replace(probed.schema, predictors=predictors, controls=controls)
    n, (low, high) = found.rows, found.ranges.T
    if reader.freq_weights:
        require_countable(reader.freq_weights, n)
    weighted = bool(reader.weights and not are_equal(low[-1], high[-1]))
    scale = n / found.buckets.weight.sum() if weighted or n > sum(found.sizes) else None
    first = [found.buckets.low[0].min(), found.buckets.high[0].max()]
    corners = np.vstack([first, found.ranges[: len(predictors.variables) - 1]]).T
    labels = [
        _in_order(next(levels), Expression(name), header, is_cluster=True)
        for name in reader.clusters
    ]
    order = RowOrder((0, *accumulate(found.sizes)), tuple(found.checksums), is_shuffled(frame.dask))
    histogram = Histogram.of(found.buckets, n / found.buckets.weight.sum())
    cuts = ExactCuts(histogram, weighted=scale is not None)
    data = OnDask(frame, reader, schema, scale, n, weighted, labels, corners, order, cuts)
    counts = found.missing, found.weightless
    return Dataset(
        schema, data, pd.RangeIndex(0), *counts, None, reader.clusters, names=probed.names
    )


def run_on_dask(source: Source, probed: Dataset, work: Callable[[Dataset], Result]) -> Result:
    """Survey a frame and work on it. Start again if its rows turn out to change their order."""
    dataset = survey(source, probed)
    try:
        return work(dataset)
    except RowOrderError:
        data = replace(dataset.sample, order=replace(dataset.sample.order, by_content=True))
        return work(replace(dataset, sample=data))
