"""A few wild values of a predictor leave the fit to the others about as it was."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import partreg as pr


def error(rule, axes, degree, wild):
    rng = np.random.default_rng(0)
    x, new = rng.random((2, 3_000, axes))
    truth, expected = (np.sin(6 * at[:, 0]) + at[:, -1] ** 2 for at in (x, new))
    x[: len(wild), 0] = wild
    y = truth + rng.normal(0, 0.5, 3_000)
    results = pr.PartitionRegression(y, x, partition=rule, degree=degree).fit()
    return np.sqrt(np.mean((results.predict(new) - expected) ** 2))


@pytest.mark.parametrize(("degree", "wild"), [(0, [999]), (1, [-999]), (0, [99, 1e8, -1e8])])
@pytest.mark.parametrize(
    ("rule", "axes"),
    [(pr.Voronoi(), 1), (pr.Voronoi(), 2), (pr.Voronoi(40), 2), (pr.Cubic(), 2), (pr.Dyadic(), 1)],
)
def test_wild_values_cost_little_accuracy(rule, axes, degree, wild):
    assert error(rule, axes, degree, wild) < 1.25 * error(rule, axes, degree, [])


def test_long_tails_and_rare_values_keep_their_standard_deviations():
    rng = np.random.default_rng(0)
    rare = rng.random(1_000) < 0.01
    tails = (
        rng.lognormal(size=1_000),
        rng.standard_t(3, 1_000),
        rare,
        rare * rng.lognormal(size=1_000),
    )
    x = np.column_stack(tails)
    results = pr.PartitionRegression(x.sum(axis=1), x, partition=pr.Voronoi(5)).fit()
    assert_allclose(results.partition.scale, x.std(axis=0))
