"""The variance of a stratified sample of clusters, drawn with replacement (Binder 1983).

A stratum of m clusters adds m / (m - 1) times the products of their scores, centred on the
stratum's mean. That is a sum of products over the clusters, less one over the strata, so it is
computed as two ways of clustering. A sampled cluster without rows in the fit has a score of 0 and
still counts in m, which makes the errors of a subpopulation right.
"""

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.inference.freedom import Freedom, FreedomBuilder
from partreg.core.inference.units import Clustering, Units
from partreg.core.support.arrays import Floats


def stratified_ways(sample: Sample) -> list[Clustering]:
    """Return the sampled units, whose products are added, and the strata, whose are subtracted."""
    assert sample.strata is not None and sample.sampled is not None
    strata, spare = Units(sample.strata), sample.sampled - 1
    if sample.clusters is None:
        units, count = Units(np.arange(sample.n, dtype=np.int32)), sample.nobs
        scale = sample.each(sample.sampled / spare)
    else:
        units, scale = Units(sample.clusters[0]), sample.sampled / spare
        count = units.count
    return [
        Clustering(0, lambda _: units, count, np.sqrt(scale)),
        Clustering(0, lambda _: strata, strata.count, 1 / np.sqrt(spare)),
    ]


def stratified_freedom(builder: FreedomBuilder, ways: list[Clustering], sums: Floats) -> Freedom:
    """Return Satterthwaite's degrees of freedom, of at most the units less the strata."""
    units, strata = (way.count for way in ways)
    most = max(units - strata, 1)
    if not builder.fit.design.data.has("clusters"):
        return builder.from_rows(most)
    return builder.from_clusters(most, sums, np.full(len(sums), most / units))
