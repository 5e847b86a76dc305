"""Reading which rows depend on each other: their clusters, strata and periods in time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.data.periods import read_periods
from partreg.core.data.reading import Dataset, name_of, one_column
from partreg.core.data.sample import Sample
from partreg.core.data.tables import Table, named_columns
from partreg.core.data.variables import factorize
from partreg.core.support.arrays import Floats, Integers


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


def read_time(table: Table, time: Any) -> tuple[str, Integers]:
    """Return the name of the time column, and each row's rank among its distinct values."""
    name = name_of("time", time)
    return name, read_periods(name, table.column_or_array("time", time), is_time=True)[0]


@dataclass(frozen=True, eq=False)
class Strata:
    """The name of the strata, the code of each of the input's rows, and each code's label."""

    name: str
    codes: Integers
    labels: list[Any]

    @classmethod
    def read(cls, table: Table, strata: Any) -> "Strata":
        """Read a column or an array."""
        codes, labels = factorize(one_column(table, "strata", strata))
        return cls(name_of("strata", strata), codes.astype(np.int32), labels)

    def nesting(self, clusters: Integers) -> Integers:
        """Number the clusters apart in each stratum, as surveys often label them 1, 2 in all."""
        pairs = self.codes.astype(np.int64) * (int(clusters.max()) + 1) + clusters
        known = (self.codes >= 0) & (clusters >= 0)
        nested = np.full(len(pairs), -1, dtype=np.int32)
        nested[known] = pd.factorize(pairs[known], sort=True)[0]
        return nested

    def sizes(self, clusters: Integers | None, counts: Floats | None) -> Floats:
        """Count each stratum's nested clusters, or else its rows, fitted or not."""
        copies = np.ones(len(self.codes)) if counts is None else np.nan_to_num(counts, nan=1.0)
        rows = np.flatnonzero((self.codes >= 0) & (copies > 0))
        if clusters is not None:
            rows, one_row = rows[clusters[rows] >= 0], np.full(clusters.max() + 1, -1)
            one_row[clusters[rows]] = rows
            rows, copies = one_row[one_row >= 0], np.ones(len(copies))
        return np.bincount(self.codes[rows], copies[rows], len(self.labels))

    def added_to(self, sample: Sample, sizes: Floats) -> Sample:
        """Return a sample with its strata, unless one of them is too small to give a variance."""
        codes = self.codes[sample.input_rows]
        if len(lone := np.unique(codes[sizes[codes] < 2])):
            unit = "row" if sample.clusters is None else "cluster"
            others = f", and so have {len(lone) - 1:,} more strata" * (len(lone) > 1)
            label = repr(self.labels[lone[0]]).removesuffix(".0")
            raise ValueError(
                f"the stratum {self.name} = {label} has only one {unit}{others}, "
                "so its variance is unknown. Merge it with a similar stratum. To fit a "
                "subpopulation, keep the other rows and give them a weight of 0"
            )
        return replace(sample, strata=codes, sampled=sizes[codes])


def with_dependence(
    dataset: Dataset,
    clusters: Sequence[tuple[str, Integers]],
    periods: tuple[str, Integers] | None,
    missing: str,
    strata: Strata | None = None,
) -> Dataset:
    """Add clusters, periods or strata to a dataset, and drop the rows that lack them."""
    sample, rows = dataset.sample, dataset.sample.input_rows
    if strata is not None:
        if len(clusters) > 1:
            raise ValueError("strata= takes one way of clustering: the units that were drawn first")
        clusters = [(name, strata.nesting(codes)) for name, codes in clusters]
    ways = [(name, codes[rows]) for name, codes in [*clusters, *filter(None, [periods])]]
    labelled = ways if strata is None else [(strata.name, strata.codes[rows]), *ways]
    if clusters:
        sample = replace(sample, clusters=np.array([codes for _, codes in ways[: len(clusters)]]))
    if periods:
        sample = replace(sample, periods=ways[-1][1])
    dataset = replace(dataset, sample=sample, cluster_names=tuple(name for name, _ in clusters))
    dataset = dataset.without([(name, codes < 0) for name, codes in labelled], missing)
    if strata is None:
        return dataset
    sizes = strata.sizes(clusters[0][1] if clusters else None, dataset.counts)
    names = {**dataset.names, "strata": strata.name}
    return replace(dataset, sample=strata.added_to(dataset.sample, sizes), names=names)
