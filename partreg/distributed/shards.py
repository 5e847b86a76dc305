"""A sample whose rows stay on Dask."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from partreg.arrays import Flags, Floats
from partreg.data.lazy import map_rows
from partreg.data.passes import Frame
from partreg.data.reading import NoRowsError
from partreg.data.sample import Sample
from partreg.data.schema import Schema, Terms
from partreg.data.variables import factorize
from partreg.distributed.ordering import Checksum, checksum, require_unchanged, sorted_by_content
from partreg.distributed.reading import Reader
from partreg.parallel import add_items

_CLUSTER_KEY = "__partreg_cluster__"


def _refuse_to_collect(shards: "Shards") -> Floats:
    raise ValueError("this needs all the rows in memory, and they are on Dask")


_NOT_HERE: Any = property(_refuse_to_collect)


@dataclass(frozen=True, eq=False, kw_only=True)
class Shards(Sample):
    """The usable rows of a Dask DataFrame, with one ``Sample`` for each partition.

    Reading ``x`` or ``y`` is an error. The other arrays have no rows, and only say what is present.

    Attributes
    ----------
    frame : Frame
    reader : Reader
    schema : Schema
    size : int
    scale : float, optional
        What gives the weights mean 1, or None if they are all equal.
    labels : list of pandas.Index
        The clusters of each way, in order.
    corners : ndarray, shape (2, d)
        The least and the greatest value of each predictor.
    starts : tuple of int
        The usable rows before each partition. Empty once the rows are shuffled.
    checksums : tuple
        Those of each partition in the first pass.
    by_position : bool
        Whether rows are picked by their position, so that they must keep their order.
    by_content : bool
        Whether each partition is then sorted, as the frame's own order is not reproducible.
    edits : tuple of callable
        Changes made to each partition's sample, given it and its start.
    """

    y: Floats = field(default=_NOT_HERE, init=False, repr=False)
    x: Floats = field(default=_NOT_HERE, init=False, repr=False)
    frame: Frame
    reader: Reader
    schema: Schema
    size: int
    scale: float | None
    labels: list[pd.Index] = field(repr=False)
    corners: Floats
    starts: tuple[int, ...]
    checksums: tuple[Checksum | None, ...]
    by_position: bool = False
    by_content: bool = False
    edits: tuple[Callable[[Sample, int], Sample], ...] = ()

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.size

    @property
    def coarsest_way(self) -> int:
        """The way of clustering that has the fewest clusters."""
        return min(range(len(self.labels)), key=lambda way: len(self.labels[way]), default=0)

    def sample(self, part: pd.DataFrame, number: int) -> Sample | None:
        """Return a partition's rows in the codes of the whole frame, or None if it has none."""
        dataset, labels = self.reader.read(part)
        positional = self.by_position and bool(self.starts)
        if positional:
            found = None if isinstance(dataset, NoRowsError) else checksum(dataset.sample)
            require_unchanged(found, self.checksums[number], in_order=not self.by_content)
        if isinstance(dataset, NoRowsError):
            return None
        sample, own = dataset.sample, dataset.schema
        _recode(sample.x, own.predictors, self.schema.predictors)
        _recode(sample.controls, own.controls, self.schema.controls)
        for way, (mine, known) in enumerate(zip(labels, self.labels, strict=True)):
            assert sample.clusters is not None
            sample.clusters[way] = known.get_indexer(mine)[sample.clusters[way]]
        scaled = (
            None if self.scale is None or sample.weights is None else sample.weights * self.scale
        )
        sample = replace(sample, weights=scaled)
        if positional and self.by_content:
            sample = sorted_by_content(sample)
        for edit in self.edits:
            sample = edit(sample, self.starts[number] if self.starts else 0)
        return sample if sample.n else None

    def total(
        self, function: Callable[[Sample], Any], merge: Callable[..., Any] = add_items
    ) -> Any:
        """Merge what a function returns for each partition's sample, in one pass."""
        return self.total_by_position(lambda sample, _: function(sample), merge)

    def total_by_position(
        self, function: Callable[[Sample, int], Any], merge: Callable[..., Any]
    ) -> Any:
        """Do as ``total`` does, and give the function the position of each sample's start."""

        def of_part(part: pd.DataFrame, number: int) -> Any:
            sample, start = self.sample(part, number), self.starts[number] if self.starts else 0
            return None if sample is None else function(sample, start)

        return self.frame.reduce(of_part, merge)

    def lazy_rows(self, response: str) -> Any:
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

        def edit(sample: Sample, start: int) -> Sample:
            return sample.take(keep(sample, start))

        return replace(self, edits=(*self.edits, edit), by_position=True)

    def by_cluster(self, way: int) -> "Shards":
        """Return the rows shuffled so that each cluster of one way lies in one partition."""
        name, labels, frame = self.reader.clusters[way], self.labels[way], self.frame.dask

        def with_key(part: pd.DataFrame) -> pd.DataFrame:
            codes, levels = factorize(part[name])
            return part.assign(**{_CLUSTER_KEY: np.append(labels.get_indexer(levels), -1)[codes]})

        keyed = frame.map_partitions(with_key, meta=frame._meta.assign(**{_CLUSTER_KEY: 0}))
        return replace(self, frame=Frame(keyed.shuffle(_CLUSTER_KEY, ignore_index=True)), starts=())


def _recode(values: Floats | None, own: Terms, whole: Terms) -> None:
    for row, (mine, known) in enumerate(zip(own.variables, whole.variables, strict=True)):
        if values is not None and known.categorical:
            places = known.encode(pd.Series(mine.levels, dtype=object))
            values[row] = places[values[row].astype(np.intp)]
