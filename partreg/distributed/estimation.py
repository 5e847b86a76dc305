"""From a Dask DataFrame to the ordinary analysis."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from partreg.data.reading import Dataset
from partreg.distributed.choosing import choose_on_dask
from partreg.distributed.design import ShardedDesign
from partreg.distributed.reading import Source, refuse_unsupported
from partreg.distributed.survey import survey
from partreg.distributed.training import ShardedTraining
from partreg.estimation import Plan, conclude
from partreg.inference.error_types import choose_errors
from partreg.parallel import serial_blas
from partreg.results.analysis import Analysis, Observations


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
    training = ShardedTraining(plan, everything, histogram)
    choice, shards = choose_on_dask(training)
    sizes = plan.settings.degree, plan.settings.smoothness
    design = ShardedDesign.build(shards, choice.partition, *sizes, training.histogram)
    fit = plan.loss.fit(design)
    observations = Observations(fit, dataset.sample, None, dataset.index, design.clusters())
    return conclude(plan, dataset, choice, observations, errors)
