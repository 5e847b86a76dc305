"""What a model is built from: a formula, column names or arrays, in memory or on Dask."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from partreg.core.backends.base import Backend
from partreg.core.backends.lazy import is_lazy
from partreg.core.backends.memory import InMemory
from partreg.core.data.dependence import Strata, read_clusters, read_time, with_dependence
from partreg.core.data.expression import Expression
from partreg.core.data.reading import Dataset
from partreg.core.data.sample import Sample
from partreg.core.data.tables import Table, is_frame, named_columns
from partreg.core.support.arrays import Integers
from partreg.core.support.restriction import refuse
from partreg.fitting.combinations import DASK, ON_DASK, in_use


@dataclass(frozen=True)
class Inputs:
    """A table, and the expressions that pick the response and the predictors from it.

    Attributes
    ----------
    scope : mapping
        Where expressions find the names that are not columns.
    positional : bool
        Whether the predictors came without names.
    on_dask : Source, optional
        If given, ``table`` holds only a few of its rows.
    """

    table: Table
    response: Expression
    predictors: list[Expression]
    scope: Mapping[str, Any]
    formula: str | None = None
    positional: bool = False
    on_dask: Any = None

    @classmethod
    def of_frame(
        cls,
        data: Any,
        pick: Callable[[Table], tuple[Expression, list[Expression]]],
        scope: Mapping[str, Any],
        formula: str | None,
        options: Mapping[str, Any],
    ) -> "Inputs":
        """Return the inputs of a frame. ``pick`` finds the expressions, given its columns."""
        if not is_lazy(data):
            table = Table(data)
            return cls(table, *pick(table), scope, formula)
        from partreg.core.backends.on_dask.reading import Source

        refuse([ON_DASK], {DASK, *in_use(options)})
        # The options are checked against a few rows, and fit() reads the rest.
        response, predictors = pick(Table(data._meta))
        on_dask = Source.open(data, response, predictors, scope, options)
        table = Table(on_dask.probe, partial=True)
        return cls(table, response, predictors, scope, formula, False, on_dask)

    @classmethod
    def of_arrays(cls, endog: Any, exog: Any) -> "Inputs":
        """Return the inputs of arrays, naming those that have no names."""
        if is_lazy(endog) or is_lazy(exog):
            raise TypeError("Dask collections need from_formula or from_columns, not arrays")
        responses, predictors = named_columns(endog, "y"), named_columns(exog, "x")
        if len(responses) != 1 or not predictors:
            raise ValueError("endog must be one column, and exog one or more")
        name, y = responses.popitem()
        name = "y" if name == "y1" else name
        while name in predictors:
            name += "_"
        table = Table({name: y, **predictors})
        named = is_frame(exog) or getattr(exog, "name", None)
        return cls(table, Expression(name), [*map(Expression, predictors)], {}, None, not named)


@dataclass(frozen=True)
class ModelData:
    """A model's own copy of its columns, or the way to them on Dask.

    Attributes
    ----------
    dataset : Dataset
        On Dask, only a few of the rows.
    clusters, periods
        The name and the codes of each, for all the table's rows.
    """

    dataset: Dataset[Sample]
    missing: str
    table: Table | None
    on_dask: Any
    clusters: Sequence[tuple[str, Integers]] = ()
    periods: tuple[str, Integers] | None = None
    strata: Strata | None = None

    def depending(self, cluster: Any, time: Any, strata: Any) -> "ModelData":
        """Return the data with its clusters, periods and strata replaced by any that are given."""
        if self.on_dask is not None:
            refuse([ON_DASK], {DASK, *in_use({"time": time, "strata": strata})})
            return replace(self, on_dask=self.on_dask.clustered(cluster))
        if cluster is None and time is None and strata is None:
            return self
        if self.table is None:
            raise ValueError(
                "a copied model has no frame: give cluster, strata and time when building it"
            )
        clusters = self.clusters if cluster is None else read_clusters(self.table, cluster)
        periods = self.periods if time is None else read_time(self.table, time)
        strata = self.strata if strata is None else Strata.read(self.table, strata)
        return replace(self, clusters=clusters, periods=periods, strata=strata)

    def open(self) -> tuple[Sample, Callable[[Callable[[Dataset[Backend]], Any]], Any]]:
        """Return a sample that shows which columns there are, and what runs work on all rows."""
        dataset = self.dataset
        if self.on_dask is not None:
            from partreg.core.backends.on_dask.survey import run_on_dask

            ways = len(self.on_dask.reader.clusters)
            clusters = np.empty((ways, 0), np.int32) if ways else None
            run = partial(run_on_dask, self.on_dask, dataset)
            return replace(dataset.sample, clusters=clusters), run
        if self.clusters or self.periods or self.strata:
            given = self.clusters, self.periods
            dataset = with_dependence(dataset, *given, self.missing, self.strata)
            dataset = replace(dataset, sample=dataset.sample.with_dense_clusters())
        opened: Dataset[Any] = dataset
        return dataset.sample, lambda work: work(replace(opened, sample=InMemory(dataset.sample)))

    def in_memory(self) -> Sample:
        """Return the rows, unless they are on Dask."""
        if self.on_dask is not None:
            raise ValueError("this needs all the rows in memory, and they are on Dask")
        return self.dataset.sample
