"""Voronoi cells in several dimensions, against R's FNN and kmeans."""

import numpy as np
import pytest

from partreg.rules.voronoi import Voronoi
from validation.clouds import CLOUDS
from validation.live_r import r
from validation.training import training_set


@pytest.mark.parametrize(("d", "cells"), [(1, 40), (2, 30), (3, 1500), (9, 50)])
def test_assignment_and_risk_agree_with_fnn(d, cells):
    rng = np.random.default_rng(d)
    x = rng.normal(size=(5000, d)) * rng.lognormal(size=d)
    partition = Voronoi(cells).build(training_set(x.T))
    points = np.vstack([x, 3 * rng.normal(size=(2000, d))])
    expected = r(
        """spread <- apply(x, 2, function(v) sqrt(mean((v - mean(v))^2)))
        FNN::get.knnx(scale(centers, FALSE, spread), scale(points, FALSE, spread), k = 1)""",
        x=x,
        centers=partition.centers,
        points=points,
    )
    np.testing.assert_array_equal(partition.assign(points), expected["nn.index"].ravel() - 1)
    assert partition.risk == pytest.approx(np.mean(expected["nn.dist"].ravel()[: len(x)] ** 2))


@pytest.mark.parametrize("shape", CLOUDS)
@pytest.mark.parametrize(("d", "n", "cells"), [(2, 150, 6), (3, 2000, 25), (12, 600, 40)])
def test_risk_is_no_higher_than_that_of_kmeans_on_average(shape, d, n, cells):
    ratios = []
    for seed in range(10):
        x = CLOUDS[shape](np.random.default_rng(seed), d, n)
        theirs = r("set.seed(s); kmeans(x, k, iter.max = 100)$tot.withinss", x=x.T, k=cells, s=seed)
        ours = Voronoi(cells, standardize=False).build(training_set(x))
        ratios.append(ours.risk * n / theirs[0])
    assert np.mean(ratios) <= 1
