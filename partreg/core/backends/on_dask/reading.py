"""Reading each block of a Dask DataFrame as an in-memory frame is read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.backends.on_dask.passes import Frame
from partreg.core.data.dependence import with_dependence
from partreg.core.data.expression import Expression
from partreg.core.data.formula import parse_terms
from partreg.core.data.reading import Dataset, NoRowsError, Parsed, read_dataset
from partreg.core.data.schema import Cuts
from partreg.core.data.tables import Table
from partreg.core.data.variables import factorize, numbers

PROBE_ROWS = 1 << 15
_WEIGHTS = ("weights", "freq_weights")


def cluster_names(cluster: Any) -> list[str]:
    """Return the columns of ``cluster``, which on Dask cannot be arrays."""
    names = [] if cluster is None else cluster if isinstance(cluster, list | tuple) else [cluster]
    if not all(isinstance(name, str) for name in names):
        raise TypeError("on a Dask DataFrame, cluster must name columns")
    return list(names)


def _require_names(options: Mapping[str, Any]) -> None:
    named = all(isinstance(options.get(option), str | None) for option in _WEIGHTS)
    if not named or not isinstance(options.get("controls"), str | list | None):
        raise TypeError("on a Dask DataFrame, weights and controls must name columns")


def _mentioned(expression: Expression, table: Table) -> list[str]:
    if expression.is_column:
        table.column(expression.code)
        return [expression.code]
    words = re.findall(r"`([^`]*)`|Q\(['\"](.*?)['\"]\)|(\w+)", expression.code)
    return [word for groups in words for word in groups if word in table]


def _with_index(frame: Any, columns: list[str]) -> Any:
    """Return a frame that has its index as a column too, if the model reads it."""
    name = frame.index.name
    wanted = name in columns and name not in frame.columns
    return frame.assign(**{name: frame.index}) if wanted else frame


@dataclass(frozen=True)
class Reader:
    """The arguments of ``read_dataset``, ready to be applied to any block."""

    response: Expression
    predictors: Sequence[Expression]
    weights: str | None
    freq_weights: str | None
    controls: Parsed
    missing: str
    cuts: Cuts
    clusters: tuple[str, ...] = ()

    @property
    def computed(self) -> list[Expression]:
        """The expressions that are more than a column."""
        every = [self.response, *self.predictors, *chain(*self.controls)]
        return list({e.code: e for e in every if not e.is_column}.values())

    def read(self, block: pd.DataFrame) -> tuple[Dataset | NoRowsError, list[pd.Index]]:
        """Return a block's usable rows, or why it has none, and its clusters' labels."""
        table, model = Table(block, partial=True), (self.response, self.predictors)
        sides: dict[str, Any] = {"weights": self.weights, "freq_weights": self.freq_weights}
        sides |= {"controls": self.controls, "missing": self.missing, "cuts": self.cuts}
        found = [factorize(table.column(name)) for name in self.clusters]
        codes = [(n, c.astype(np.int32)) for n, (c, _) in zip(self.clusters, found, strict=True)]
        try:
            dataset = read_dataset(table, *model, {}, **sides, borrow=True)
            dataset = with_dependence(dataset, codes, None, self.missing) if codes else dataset
        except NoRowsError as error:
            return error, []
        if self.weights or self.freq_weights:
            # Weights must keep one scale across blocks.
            rows = dataset.sample.input_rows
            weights = counts = None if dataset.counts is None else dataset.counts[rows]
            if self.weights:
                weights = numbers(self.weights, table[self.weights])[rows]
                weights = weights * (1.0 if counts is None else counts)
            sample = replace(dataset.sample, weights=weights, counts=counts, weight_unit=1.0)
            dataset = replace(dataset, sample=sample)
        return dataset, [pd.Index(levels) for _, levels in found]


@dataclass(frozen=True)
class Source:
    """A Dask DataFrame, the ``columns`` that a model reads, and a few rows to check it against."""

    whole: Frame
    columns: list[str]
    probe: pd.DataFrame
    reader: Reader

    @classmethod
    def open(
        cls,
        frame: Any,
        response: Expression,
        predictors: Sequence[Expression],
        scope: Mapping[str, Any],
        options: Mapping[str, Any],
    ) -> "Source":
        """Check that a model can be fitted on Dask, reading as little as possible."""
        _require_names(options)
        header, controls = Table(frame._meta), options.get("controls") or []
        weights, counts = map(options.get, _WEIGHTS)
        factors = [name for name in (weights, counts) if name]
        names = [*factors, *cluster_names(options.get("cluster"))]
        if isinstance(controls, str):
            terms = parse_terms(controls, header)
        else:
            terms = [tuple(Expression(str(name)) for name in np.ravel(term)) for term in controls]
        expressions = [response, *predictors, *chain(*terms), *map(Expression, names)]
        columns = list(dict.fromkeys(name for e in expressions for name in _mentioned(e, header)))
        frame = _with_index(frame, columns)
        probe = _first_rows(frame[columns], factors)

        def learnt(*factors: Expression) -> tuple[Expression, ...]:
            return tuple(e.learn(Table(probe, partial=True), scope)[0] for e in factors)

        sides = Parsed(learnt(*term) for term in terms)
        missing = options.get("missing", "drop")
        rule: Any = options.get("partition")
        cuts = rule.traits().cuts if hasattr(rule, "traits") else ()
        model = learnt(response)[0], learnt(*predictors)
        reader = Reader(*model, weights, counts, sides, missing, cuts)
        return cls(Frame(frame), columns, probe, reader).clustered(options.get("cluster"))

    def clustered(self, cluster: Any) -> "Source":
        """Return the source with these clusters in place of its own."""
        names = list(self.reader.clusters) if cluster is None else cluster_names(cluster)
        if len(names) > 2:
            raise ValueError(f"cluster takes one or two columns, not {len(names)}")
        for name in names:
            Table(self.whole.dask._meta).column(name)
        columns = list(dict.fromkeys([*self.columns, *names]))
        whole = Frame(_with_index(self.whole.dask, columns))
        reader = replace(self.reader, clusters=tuple(names))
        return replace(self, whole=whole, columns=columns, reader=reader)


def _first_rows(frame: Any, weights: list[str]) -> pd.DataFrame:
    """Return evenly spaced, complete rows of the first blocks that have enough."""

    def thin(block: pd.DataFrame) -> pd.DataFrame:
        block = block[:: max(len(block) // PROBE_ROWS, 1)].dropna()
        return block[(block[weights] != 0).all(axis=1)]

    thinned, start = frame.map_partitions(thin, meta=frame._meta), 0
    found: list[pd.DataFrame] = []
    while start < frame.npartitions and sum(map(len, found)) < 10:
        found.append(thinned.partitions[start : 2 * start + 1].compute()[:PROBE_ROWS])
        start = 2 * start + 1
    if not sum(map(len, found)):
        raise ValueError("no rows are left to fit: the data has none without missing values")
    return pd.concat(found, ignore_index=True)
