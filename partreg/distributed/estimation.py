"""From a Dask DataFrame to the ordinary analysis."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from partreg.data.reading import Dataset
from partreg.distributed.choosing import choose_on_dask
from partreg.distributed.design import ShardedDesign
from partreg.distributed.reading import Source, refuse_unsupported
from partreg.distributed.shards import survey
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
    ways = replace(probed.sample, clusters=[0] * len(source.reader.clusters) or None)  # type: ignore[arg-type]
    errors = choose_errors(errors_asked["cov_type"], None, ways, plan.loss)
    found = survey(source, probed)
    choice, shards, histogram = choose_on_dask(plan, found)
    dataset, sizes = found.dataset, (plan.settings.degree, plan.settings.smoothness)
    design = ShardedDesign.build(shards, choice.partition, *sizes, histogram)
    fit = plan.loss.fit(design)
    observations = Observations(fit, dataset.sample, None, dataset.index, design.clusters())
    return conclude(plan, dataset, choice, observations, errors)
