"""Wald tests of many restrictions, and comparisons of groups that are not independent."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

import partreg as pr
from validation.designs import curve

FOUR, STEPS = pr.EqualCount(4), np.eye(4)[1:] - np.eye(4)[0]


@pytest.fixture
def panel():
    """Twelve firms with one row in each of four cells and two groups, and a shock of their own."""
    rng = np.random.default_rng(0)
    firm, x, side = np.indices((12, 4, 2)).reshape(3, -1)
    y = 3 * rng.normal(size=12)[firm] + rng.normal(size=96) + 1.5 * side
    return pd.DataFrame({"y": y, "x": x, "side": side, "firm": firm, "w": rng.normal(size=96)})


def test_equal_cell_means_is_welchs_anova():
    data = curve(60)
    results = pr.fit("y ~ x", data, partition=pr.Edges([0.2, 0.4, 0.8]))
    expected, found = anova_oneway(data.y, results.apply()), results.wald_test(STEPS)
    assert_allclose([found.fvalue / found.scale, found.pvalue], tuple(expected))


def test_with_a_row_of_each_cluster_in_each_cell_it_is_hotellings_test(panel):
    panel = panel[panel.side == 0].assign(y=lambda rows: rows.y + rows.x)
    steps = panel.y.to_numpy().reshape(12, 4) @ STEPS.T
    squared = 12 * steps.mean(0) @ np.linalg.solve(np.cov(steps.T), steps.mean(0))
    found = pr.fit("y ~ x", panel, partition=FOUR, cluster="firm").wald_test(STEPS)
    assert_allclose(found.pvalue, stats.f.sf(squared * 9 / (3 * 11), 3, 9))


def test_restrictions_that_cannot_be_tested_are_refused(panel):
    with pytest.raises(ValueError, match="only 2 of these 4 restrictions"):
        pr.fit("y ~ x", panel, partition=FOUR, cluster=panel.firm % 3).wald_test(np.eye(4))
    results, twice = pr.fit("y ~ x", panel, partition=FOUR), np.eye(4)[[0, 0]]
    with pytest.raises(ValueError, match="contradict"):
        results.wald_test((twice, [0, 1]))
    assert_allclose(results.wald_test(twice).pvalue, results.pvalues.iloc[0])


def test_labelled_restrictions_are_matched_by_label(panel):
    results = pr.fit("y ~ x", panel, partition=FOUR)
    last = pd.Series([1, 0, 0, 0], results.params.index[::-1])
    for restriction in (last, last[:1], (last.to_frame().T, 0)):
        assert_allclose(results.t_test(restriction).effect, results.params.iloc[-1])


@pytest.mark.parametrize(
    "options",
    [
        {"cluster": "firm"},
        {"cluster": "firm", "controls": "w", "cov_type": "CR0"},
        {"cluster": "firm", "absorb": "year", "cov_type": "CR0"},
        {"cov_type": "HAC", "time": "firm", "maxlags": 2},
    ],
    ids=str,
)
def test_groups_that_share_clusters_or_periods_are_compared_as_one_regression(
    panel, options, monkeypatch
):
    # The two critical values are simulated apart, so they need many draws to agree.
    monkeypatch.setattr("partreg.bands.process.DRAWS", 200_000)
    panel = panel.assign(year=(panel.firm + panel.x) % 3, w=np.repeat(panel.w[::2], 2).to_numpy())
    options = options | {"correction": "cells"}
    groups = pr.fit("y ~ x", panel, partition=FOUR, by="side", **options)
    # The groups have one design, so the fit to their difference is the difference of their fits.
    gaps = panel[1::2].assign(y=np.diff(panel.y)[::2])
    found, expected = groups.difference(1, 0), pr.fit("y ~ x", gaps, partition=FOUR, **options)
    band = expected.conf_band()
    assert_allclose(found.estimate, band.estimate)
    assert_allclose(found.upper - found.lower, band.upper - band.lower, rtol=0.015)


def test_a_loaded_comparison_allows_for_shared_clusters(panel):
    groups = pr.fit("y ~ x", panel, partition=FOUR, by="side", cluster="firm")
    whole, bare = io.BytesIO(), io.BytesIO()
    groups.save(whole, keep_data=True)
    groups.save(bare)
    assert pr.load(io.BytesIO(whole.getvalue())).compare() == groups.compare()
    assert pr.load(io.BytesIO(bare.getvalue())).compare() == groups.compare()
    assert groups.compare().pvalue < 0.05


def test_two_way_clusters_with_a_way_of_single_rows_compare_as_one_way(panel):
    options = {"partition": FOUR, "by": "side", "cov_type": "CR0"}
    one = pr.fit("y ~ x", panel, cluster="firm", **options).difference(1, 0)
    two = pr.fit("y ~ x", panel, cluster=["firm", np.arange(96)], **options).difference(1, 0)
    assert_allclose(two, one)
