"""Faults that the calibration table found, each on other rows than the table's own."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import partreg as pr


def samples(count):
    return (np.random.default_rng([24, number]) for number in range(count))


def fit(y, x, **options):
    return pr.PartitionRegression(y, x, **options).fit()


def holds(lower, upper, truth):
    return (np.asarray(lower) <= truth) & (truth <= np.asarray(upper))


@pytest.mark.parametrize("side", [-1, 1])
def test_cells_cover_under_skewed_noise(side):
    rng = np.random.default_rng(0)
    results = fit(
        5 + side * rng.gamma(0.15, size=30_000), rng.random(30_000), partition=pr.KSpacing(40)
    )
    cells, truth = results.cells, 5 + side * 0.15
    student = stats.t.ppf(0.975, 39) * cells.se
    assert (abs(cells.estimate - truth) <= student).mean() < 0.9
    assert 0.91 < holds(cells.ci_lower, cells.ci_upper, truth).mean() < 0.97
    assert_allclose(results.conf_int(), cells[["ci_lower", "ci_upper"]])


def test_the_allowance_for_skewness_is_saved_and_ignores_the_unit_of_y():
    rng, file, rule = np.random.default_rng(0), io.BytesIO(), pr.EqualCount(5)
    y, x = rng.lognormal(size=200), rng.random(200)
    (results := fit(y, x, partition=rule)).save(file)
    assert (results.df_params < results.cells.n.min() - 1).all()
    assert_allclose(pr.load(io.BytesIO(file.getvalue())).df_params, results.df_params)
    assert_allclose(fit(7 - 1e120 * y, x, partition=rule).df_params, results.df_params)


def test_normal_noise_keeps_students_interval():
    rng = np.random.default_rng(0)
    results = fit(rng.normal(size=200), rng.random(200), partition=pr.EqualCount(10))
    assert_allclose(results.df_params, 19)


def test_skewness_cancels_between_two_cells_that_are_alike():
    y = np.random.default_rng(0).lognormal(size=50)
    results = fit(np.append(y, y + 1), np.arange(100), partition=pr.EqualCount(2))
    assert (results.df_params < 49).all()
    assert_allclose(results.t_test([[-1, 1]]).df_denom, 98)


def test_a_cell_without_events_can_be_compared():
    y = np.append(np.zeros(1000), np.arange(1000) < 12)
    results = fit(y, np.arange(2000), partition=pr.EqualCount(2))
    spread, limits = results.spread(), results.t_test([[-1, 1]]).conf_int()[0]
    assert_allclose(limits, spread[["ci_lower", "ci_upper"]])
    # Newcombe's interval for 12 in 1,000 against 0 in 1,000.
    assert_allclose(limits, [0.0056, 0.0209], atol=0.003)
    assert results.wald_test([[-1, 1]]).pvalue == pytest.approx(spread.pvalue)


def test_a_logits_slopes_cover_in_cells_with_few_events():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 300, 90_000)
    y = rng.random(len(x)) < expit(-4.6)
    results = fit(y, x, partition=pr.EqualCount(300), family="logit", degree=1)
    slopes = results.conf_int().iloc[1::2].dropna()
    assert len(slopes) > 200 and holds(slopes[0], slopes[1], 0).mean() > 0.92


@pytest.mark.parametrize(("values", "options"), [(18, {}), (36, {"quantile": 0.5})])
def test_bands_follow_the_curve_when_clusters_are_values_of_x(values, options):
    covered = []
    for rng in samples(15):
        g = rng.integers(values, size=900)
        y = 2 * np.cos(8 * g / values) + rng.normal(0, 0.3, values)[g] + rng.normal(size=900)
        band = fit(y, pd.Series(g / values, name="x"), cluster=g, **options).conf_band()
        covered.append(holds(band.lower, band.upper, 2 * np.cos(8 * band.x)).all())
    assert np.mean(covered) >= 0.8


def test_wild_weights_do_not_multiply_the_cells():
    for rng in samples(5):
        x, weights = rng.random(4000), 1 + rng.pareto(1.2, 4000)
        cells = fit(3 * x + rng.normal(size=4000), x, weights=weights).cells
        assert len(cells) < 60


def test_quantiles_cover_under_wild_weights():
    rng = np.random.default_rng(0)
    y, weights = rng.normal(size=60_000), rng.lognormal(0, 2.5, 60_000)
    results = fit(y, rng.random(60_000), weights=weights, partition=pr.KSpacing(60))
    found = results.cell_quantiles(0.8).dropna()
    assert holds(found.ci_lower, found.ci_upper, stats.norm.ppf(0.8)).mean() > 0.93


def test_a_small_sample_gets_pieces_on_the_axis_that_bends():
    covered = []
    for rng in samples(10):
        x, new = rng.random((2, 150, 3))
        y, truth = (np.sin(7 * z[:, 1]) + z[:, 0] for z in (x, new))
        results = fit(y + rng.normal(0, 0.7, 150), x, partition=pr.Gessaman(2))
        covered.append(holds(*results.get_prediction(new).conf_int().T, truth))
    assert np.mean(covered) > 0.9


def test_a_forest_allows_for_the_levels_that_are_its_clusters():
    rng = np.random.default_rng(0)
    site, x = rng.integers(60, size=1500), rng.random(1500)
    truth = x + rng.choice([-0.6, 0.6], 60)[site]
    data = pd.DataFrame({"y": truth + rng.normal(size=1500), "x": x, "site": pd.Categorical(site)})
    results = pr.fit("y ~ x + site", data, cluster="site", partition=pr.Forest(honest=True))
    assert holds(*results.get_prediction(data).conf_int().T, truth).mean() > 0.9


def test_a_bound_is_not_rejected_where_the_band_of_a_skewed_y_reaches_it():
    for rng in samples(8):
        results = fit(rng.lognormal(0, 1.2, 600), rng.random(600))
        # At the edge of a two-sided 95% band, a one-sided p-value is near 0.025.
        assert results.test_bound(lower=results.conf_band().upper.min()).pvalue > 0.01
