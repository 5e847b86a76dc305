"""A sort's estimates: each cell's mean in each period, averaged over the periods equally.

This is the portfolio sort of Cattaneo, Crump, Farrell and Schaumburg (2020). Weighting each row by
its share of its cell and period turns it into an ordinary fit, whose HAC errors are then Newey and
West's for the series of means.
"""

from dataclasses import replace

import numpy as np

from partreg.core.backends.base import Backend
from partreg.core.backends.memory import InMemory
from partreg.core.backends.sorted_rows import SortedRows
from partreg.core.data.expression import count_rows
from partreg.core.data.schema import Schema
from partreg.core.partitions.base import Partition
from partreg.core.partitions.sorts import SortPartition
from partreg.core.solvers.design import Design
from partreg.fitting.estimation import Estimation
from partreg.fitting.fitted import Task
from partreg.fitting.inputs import ModelData
from partreg.sorts.spread import spread


def errors_of_sort(
    data: ModelData, cov_type: str | None, maxlags: int | None
) -> tuple[ModelData, str | None, int | None]:
    """Default a sort to HAC errors over its periods, without lags if those have no order."""
    dataset = data.dataset
    has_own = data.clusters or data.strata or str(cov_type or "HAC").upper() != "HAC"
    if dataset.sample.within is None or has_own:
        return data, cov_type, maxlags
    if data.periods is not None:
        return data, "HAC", maxlags
    if maxlags and not dataset.within_is_time:
        raise ValueError(
            "maxlags needs periods in order, and the labels of within= do not read as times. If "
            "they are numbered times, pass the column as time= too"
        )
    dataset = replace(dataset, sample=replace(dataset.sample, periods=dataset.sample.within))
    return replace(data, dataset=dataset), "HAC", maxlags if dataset.within_is_time else 0


class Sort(Task):
    """Each cell's mean in each period, averaged over the periods."""

    def rows_to_fit(self, schema: Schema, data: Backend, partition: Partition) -> Backend:
        """Return rows in which every cell of every period has the same total weight."""
        if not isinstance(partition, SortPartition) or schema.within is None:
            return data
        rows = SortedRows(data.in_memory(), partition)
        present = rows.table.count.reshape(-1, partition.n_cells).any(axis=1)
        if len(bare := np.flatnonzero(present & ~partition.formed)):
            period = f"{schema.within.name} = {schema.within.levels[bare[0]]}"
            raise ValueError(f"{period} has no reference rows to take edges from")
        return rows

    def usable_rows(self, design: Design) -> tuple[Backend, str] | None:
        """Leave out any rows that would put one period's level into the spread.

        The first and the last cell must be averaged over the same periods. So a period that
        lacks either loses its rows in the other. One with a single cell loses them all.
        """
        cells = np.flatnonzero(design.moments.count)
        if not isinstance(design.data, SortedRows) or len(cells) < 2:
            return None
        filled = design.data.table.count.reshape(-1, design.basis.cells) > 0
        ends, lost = cells[[0, -1]], filled & (filled.sum(axis=1, keepdims=True) == 1)
        lost[:, ends] = filled[:, ends] & ~filled[:, ends[::-1]]
        if not lost.any():
            return None
        if (lost == filled).all():
            raise ValueError("no period has rows in two cells, so there is nothing to compare")
        sample = design.data.given
        assert sample.within is not None
        rest = sample.take(~lost[sample.within, design.cell]).with_unit_weights()
        if rest.periods is not None and np.array_equal(rest.periods, np.asarray(rest.within)):
            # The series of means closes up over the periods that have gone.
            gone = lost.any(axis=1) & (lost == filled).all(axis=1)
            rest = replace(rest, periods=rest.periods - gone.cumsum(dtype=np.int32)[rest.periods])
        periods = int(lost.any(axis=1).sum())
        return InMemory(rest.with_dense_clusters()), (
            f"Left out {count_rows(sample.nobs - rest.nobs)} of {periods:,} "
            f"period{'s' * (periods > 1)} without both the first and the last cell."
        )

    def notes(self, estimation: Estimation, alpha: float) -> list[str]:
        """Give the spread."""
        fitted, notes = estimation.fitted, super().notes(estimation, alpha)
        if fitted.schema.within is None or len(fitted.occupied) < 2:
            return notes
        found, se, _ = spread(fitted)
        return [*notes, f"The last cell less the first is {found:.4g} (std err {se:.3g})."]
