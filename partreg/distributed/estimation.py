"""From a Dask DataFrame to the ordinary analysis."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from partreg.data.reading import Dataset
from partreg.distributed.choosing import choose_on_dask
from partreg.distributed.design import ShardedDesign
from partreg.distributed.ordering import RowOrderError, is_shuffled
from partreg.distributed.reading import Source, refuse_unsupported
from partreg.distributed.survey import survey
from partreg.distributed.training import ShardedTraining
from partreg.estimation import Analysis, Plan, conclude
from partreg.fits.budget import most_cells
from partreg.fitted import InputRows, Solved
from partreg.inference.error_types import choose_errors
from partreg.parallel import serial_blas


@serial_blas
def analyse_on_dask(
    plan: Plan, source: Source, probed: Dataset, cluster: Any, errors_asked: Mapping[str, Any]
) -> Analysis:
    """Survey the frame, choose the cells and fit in them."""
    refuse_unsupported(errors_asked)
    source = source.clustered(cluster)
    ways = len(source.reader.clusters)
    outline = replace(probed.sample, clusters=np.empty((ways, 0), np.int32) if ways else None)
    errors = choose_errors(errors_asked["cov_type"], None, outline, plan.loss)
    dataset, everything, histogram = survey(source, probed)
    sizes, shuffled = (
        (plan.settings.degree, plan.settings.smoothness),
        is_shuffled(source.whole.dask),
    )
    budget = most_cells(dataset.schema, outline, *sizes, dependent=bool(ways))

    def analyse(by_content: bool) -> Analysis:
        rows = replace(everything, by_content=by_content)
        training = ShardedTraining(plan, rows, histogram, budget)
        choice, shards = choose_on_dask(training)
        design = ShardedDesign.build(shards, choice.partition, *sizes, training.histogram)
        fit = plan.loss.fit(design)
        given = InputRows(dataset.sample, None, dataset.index)
        return conclude(plan, dataset, choice, given, Solved(fit, design.clusters()), errors)

    try:
        return analyse(shuffled)
    except RowOrderError:
        return analyse(True)
