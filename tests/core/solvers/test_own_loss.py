"""A new loss is one class, and gets cells, errors and a band from the shared path."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import partreg as pr
from partreg.core.solvers.base import Loss

LEVEL = 0.8


class Expectile(Loss):
    name = "Expectile"

    def derivatives(self, chunk, linear):
        weights = chunk.weights * np.abs(LEVEL - (chunk.y < linear))
        return weights * (chunk.y - linear), weights

    def deviance(self, y, fitted):
        return np.abs(LEVEL - (y < fitted)) * (y - fitted) ** 2


def draw(seed, n=1500):
    rng = np.random.default_rng(seed)
    x, w, noise = rng.random(n), *rng.normal(size=(2, n))
    return pd.DataFrame({"x": x, "w": w, "y": np.sin(4 * x) + (0.5 + x) * noise})


def test_cells_are_scipys_expectiles():
    data = draw(0)
    results = pr.fit("y ~ x", data, family=Expectile())
    expected = data.y.groupby(results.apply()).apply(stats.expectile, alpha=LEVEL)
    assert len(expected) > 3
    assert_allclose(results.cells.estimate, expected, atol=1e-7)
    overall = Expectile().deviance(data.y, stats.expectile(data.y, LEVEL)).sum()
    assert results.rsquared == pytest.approx(1 - results.deviance / overall)
    assert "Expectile" in str(results.summary())


def test_errors_are_the_sandwich_of_asymmetric_least_squares():
    data = draw(1)
    options = {"partition": pr.EqualCount(4), "controls": "w", "at": "zero", "cov_type": "HC0"}
    results = pr.fit("y ~ x", data, family=Expectile(), **options)
    design = pd.get_dummies(results.apply(), dtype=float).assign(w=data.w)
    peer = sm.WLS(data.y, design, np.abs(LEVEL - (results.resid < 0))).fit(cov_type="HC0")
    assert_allclose(results.params, peer.params, atol=1e-7)
    assert_allclose(results.bse, peer.bse, rtol=1e-6)


def test_the_band_covers_the_expectile_and_not_the_mean():
    shift = stats.expectile(stats.norm.ppf(np.arange(0.5, 1e5) / 1e5), LEVEL)
    covers = []
    for seed in range(40):
        band = pr.fit("y ~ x", draw(seed), family=Expectile()).conf_band()
        curves = np.sin(4 * band.x) + (0.5 + band.x) * shift, np.sin(4 * band.x)
        covers.append([curve.between(band.lower, band.upper).all() for curve in curves])
    expectile, mean = np.mean(covers, axis=0)
    assert expectile >= 0.85 and mean == 0


@pytest.mark.parametrize("option", ["absorb", "treatment", "exposure"])
def test_options_that_it_does_not_declare_are_refused(option):
    with pytest.raises(ValueError, match=option):
        pr.fit("y ~ x", draw(2).assign(g=1), family=Expectile(), **{option: "g"})
