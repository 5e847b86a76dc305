"""A sample whose rows stay on Dask, and the first pass that finds what they hold."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from partreg.arrays import Flags, Floats
from partreg.data.lazy import map_rows
from partreg.data.passes import Frame
from partreg.data.reading import Dataset, NoRowsError
from partreg.data.sample import Sample
from partreg.data.schema import Schema, Terms
from partreg.data.variables import factorize
from partreg.distributed.histogram import FIRST_BUCKETS, Histogram, bucket_moments
from partreg.distributed.reading import Reader, Source
from partreg.moments.cells import CellMoments
from partreg.parallel import add_items
from partreg.partitions.intervals import IntervalPartition

MAX_CLUSTERS = 5_000_000
_CLUSTER_KEY = "__partreg_cluster__"


@dataclass(frozen=True, eq=False)
class Shards:
    """The usable rows of a Dask DataFrame, with one ``Sample`` for each partition.

    It has the attributes of a ``Sample`` that say what is present, but none of its values.

    Attributes
    ----------
    frame : Frame
    reader : Reader
    schema : Schema
    n : int
    scale : float, optional
        What gives the weights mean 1, or None if they are all equal.
    labels : list of pandas.Index
        The clusters of each way, in order.
    edits : tuple of callable
        Changes made to each partition's sample, given it and the partition's number.
    """

    frame: Frame
    reader: Reader
    schema: Schema
    n: int
    scale: float | None
    labels: list[pd.Index] = field(repr=False)
    edits: tuple[Callable[[Sample, int], Sample], ...] = ()

    effects = periods = exposure = None

    @property
    def weights(self) -> Floats | None:
        """None unless the rows have weights."""
        return None if self.scale is None else np.empty(0)

    @property
    def clusters(self) -> Any:
        """None without clusters, and otherwise a row for each way."""
        return np.empty((len(self.labels), 0)) if self.labels else None

    @property
    def controls(self) -> Floats | None:
        """None unless the rows have controls."""
        return np.empty(0) if self.schema.controls.variables else None

    @property
    def x(self) -> Floats:
        """Refuse to collect the rows."""
        raise ValueError("this needs all the rows in memory, and they are on Dask")

    y = x

    def sample(self, part: pd.DataFrame, number: int) -> Sample | None:
        """Return a partition's rows in the codes of the whole frame, or None if it has none."""
        dataset, labels = self.reader.read(part)
        if isinstance(dataset, NoRowsError):
            return None
        sample, own = dataset.sample, dataset.schema
        _recode(sample.x, own.predictors, self.schema.predictors)
        _recode(sample.controls, own.controls, self.schema.controls)
        for way, (found, known) in enumerate(zip(labels, self.labels, strict=True)):
            assert sample.clusters is not None
            sample.clusters[way] = known.get_indexer(found)[sample.clusters[way]]
        scaled = (
            None if self.scale is None or sample.weights is None else sample.weights * self.scale
        )
        sample = replace(sample, weights=scaled)
        for edit in self.edits:
            sample = edit(sample, number)
        return sample if sample.n else None

    def total(
        self, function: Callable[[Sample], Any], merge: Callable[..., Any] = add_items
    ) -> Any:
        """Merge what a function returns for each partition's sample, in one pass."""

        def of_part(part: pd.DataFrame, number: int) -> Any:
            sample = self.sample(part, number)
            return None if sample is None else function(sample)

        return self.frame.reduce(of_part, merge)

    def rows(self, response: str) -> Any:
        """Return the usable rows as a Dask DataFrame, with y added under the given name."""

        def usable(part: pd.DataFrame) -> pd.DataFrame:
            sample = self.sample(part, 0)
            if sample is None:
                return part[:0].assign(**{response: np.empty(0)})
            kept = part if sample.positions is None else part.iloc[sample.positions]
            return kept.assign(**{response: sample.y})

        return map_rows(self.frame.dask, usable)

    def keeping(self, keep: Callable[[Sample, int], Flags]) -> "Shards":
        """Return some of the rows. The caller must count them."""
        edit = lambda sample, number: sample.take(keep(sample, number))  # noqa: E731
        return replace(self, edits=(*self.edits, edit))

    def by_cluster(self, way: int) -> "Shards":
        """Return the rows shuffled so that each cluster of one way lies in one partition."""
        name, labels, frame = self.reader.clusters[way], self.labels[way], self.frame.dask

        def with_key(part: pd.DataFrame) -> pd.DataFrame:
            codes, levels = factorize(part[name])
            return part.assign(**{_CLUSTER_KEY: np.append(labels.get_indexer(levels), -1)[codes]})

        keyed = frame.map_partitions(with_key, meta=frame._meta.assign(**{_CLUSTER_KEY: 0}))
        return replace(self, frame=Frame(keyed.shuffle(_CLUSTER_KEY, ignore_index=True)))


def _recode(values: Floats | None, own: Terms, whole: Terms) -> None:
    for row, (mine, known) in enumerate(zip(own.variables, whole.variables, strict=True)):
        if values is not None and known.categorical:
            places = known.encode(pd.Series(mine.levels, dtype=object))
            values[row] = places[values[row].astype(np.intp)]


@dataclass(frozen=True)
class Survey:
    """What the first pass finds, which adds up over partitions.

    Attributes
    ----------
    missing, weightless : int
    ranges : ndarray, shape (m, 2)
        Of the predictors after the first, then of the weights if there are any.
    buckets : CellMoments, optional
        Of the first predictor.
    levels : list of pandas.Index
        Those of each predictor, each control, and each way of clustering.
    """

    missing: int
    weightless: int
    ranges: Floats = field(default_factory=lambda: np.empty((0, 2)))
    buckets: CellMoments | None = None
    levels: list[pd.Index] = field(default_factory=list)

    def __add__(self, other: "Survey") -> "Survey":
        counts = {name: vars(self)[name] + vars(other)[name] for name in ("missing", "weightless")}
        if self.buckets is None or other.buckets is None:
            return replace(other if self.buckets is None else self, **counts)
        pairs = zip(self.levels, other.levels, strict=True)
        levels = [mine.append(theirs).unique() for mine, theirs in pairs]
        if (most := max(map(len, levels))) > MAX_CLUSTERS:
            raise ValueError(f"a column has over {most:,} levels; the limit is {MAX_CLUSTERS:,}")
        ranges = np.sort(np.hstack([self.ranges, other.ranges]))[:, [0, -1]]
        return Survey(**counts, ranges=ranges, buckets=self.buckets + other.buckets, levels=levels)


def _survey_part(reader: Reader, buckets: IntervalPartition, part: pd.DataFrame) -> Survey:
    dataset, labels = reader.read(part)
    if isinstance(dataset, NoRowsError):
        return Survey(len(part) - dataset.weightless, dataset.weightless)
    sample, schema = dataset.sample, dataset.schema
    columns = [*sample.x[1:], *([] if sample.weights is None else [sample.weights])]
    ranges = np.array([[column.min(), column.max()] for column in columns]).reshape(-1, 2)
    variables = (*schema.predictors.variables, *schema.controls.variables)
    levels = [pd.Index(variable.levels, dtype=object) for variable in variables]
    if sample.clusters is not None:
        levels += [own[np.unique(way)] for own, way in zip(labels, sample.clusters, strict=True)]
    counts = dataset.missing, dataset.weightless
    return Survey(*counts, ranges, bucket_moments(buckets, sample), levels)


@dataclass(frozen=True)
class Surveyed:
    """A Dask DataFrame after the first pass.

    Attributes
    ----------
    dataset : Dataset
        With ``Shards`` for its sample.
    histogram : Histogram
        Of the first predictor.
    corners : ndarray, shape (d, 2)
        The least and greatest value of each predictor.
    """

    dataset: Dataset
    shards: Shards
    histogram: Histogram
    corners: Floats


def survey(source: Source, probed: Dataset) -> Surveyed:
    """Count the rows, and find the levels, the ranges and a histogram, in one pass."""
    frame, reader = Frame(source.whole.dask[source.columns]), source.reader
    distinct = np.unique(probed.sample.x[0])
    buckets = IntervalPartition(distinct[:: len(distinct) // FIRST_BUCKETS + 1])
    found = frame.reduce(lambda part, _: _survey_part(reader, buckets, part), Survey.__add__)
    if found.buckets is None:
        raise ValueError("no rows are left to fit, as all have missing values")
    levels = iter(found.levels)

    def with_levels(terms: Terms) -> Terms:
        variables = []
        for variable, number in zip(terms.variables, terms.sources, strict=True):
            own = next(levels)
            order = source.level_order(terms.expressions[number], own) if len(own) else ()
            variables.append(replace(variable, levels=order))
        return replace(terms, variables=tuple(variables))

    predictors, controls = map(with_levels, (probed.schema.predictors, probed.schema.controls))
    schema = replace(probed.schema, predictors=predictors, controls=controls)
    n, (low, high) = int(found.buckets.count.sum()), found.ranges.T
    scale = n / found.buckets.weight.sum() if reader.weights and low[-1] < high[-1] else None
    shards = Shards(frame, reader, schema, n, scale, [labels.sort_values() for labels in levels])
    first = [found.buckets.low[0].min(), found.buckets.high[0].max()]
    corners = np.vstack([first, found.ranges[: len(predictors.variables) - 1]])
    histogram = Histogram.of(found.buckets, n / found.buckets.weight.sum())
    counts = found.missing, found.weightless
    dataset = Dataset(schema, shards, pd.RangeIndex(0), *counts, None, reader.clusters)  # type: ignore[arg-type]
    return Surveyed(dataset, shards, histogram, corners)
