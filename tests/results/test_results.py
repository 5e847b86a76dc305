import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import partreg as pr
from validation.designs import curve

FOUR = pr.EqualCount(4)


@pytest.fixture
def data():
    return curve(400).assign(g=np.arange(400) % 20).set_axis(np.arange(400)[::-1] * 3)


def test_classical_results_are_statsmodels(data):
    results = pr.fit("y ~ x", data, partition=FOUR, controls="w1", cov_type="nonrobust")
    design = pd.get_dummies(results.apply(), dtype=float).assign(w1=data.w1 - data.w1.mean())
    expected = sm.OLS(data.y, design).fit()
    names = "params bse tvalues pvalues nobs df_model df_resid rsquared rsquared_adj resid"
    for name in names.split():
        assert_allclose(getattr(results, name), getattr(expected, name), err_msg=name)
    assert results.fittedvalues.index.equals(data.index)
    assert_allclose(results.conf_int(0.1), expected.conf_int(0.1))
    steps = np.eye(5)[1:3] - np.eye(5)[0], [0.1, -1]
    assert_allclose(results.t_test(steps).summary_frame(), expected.t_test(steps).summary_frame())
    assert_allclose(results.wald_test(steps).pvalue, expected.wald_test(steps, scalar=True).pvalue)
    chi2 = expected.wald_test(steps, use_f=False, scalar=True)
    assert_allclose(results.wald_test(steps, use_f=False).pvalue, chi2.pvalue)
    assert "w1" in results.params and "F test" in str(results.wald_test("w1 = 0.3"))
    assert_allclose(results.t_test("w1 = 0.3").pvalue, expected.t_test((np.eye(5)[4], 0.3)).pvalue)


def test_a_difference_of_two_cells_is_welchs_test(data):
    results = pr.fit("y ~ x", data, partition=pr.Edges([0.1]))
    expected = stats.ttest_ind(data.y[data.x <= 0.1], data.y[data.x > 0.1], equal_var=False)
    for restriction in ([1, -1], "`x <= 0.1` = `x > 0.1`"):
        found = results.t_test(restriction)
        assert_allclose(found.pvalue, expected.pvalue)
        assert "coef" in str(found)


def test_errors_are_nan_and_never_zero():
    x, y = [1, 2, 2, 3, 3, 3, 4, 4], [5, 1, 1, 1, 2, 4, 1, 2]
    for cov_type in ("HC0", "HC1", "HC2", "HC3"):
        results = pr.PartitionRegression(y, x, partition=FOUR).fit(cov_type)
        assert results.bse.isna().tolist() == [True, True, False, False]
        assert np.isfinite(results.t_test([0, 0, 1, -1]).pvalue)
    clustered = pr.PartitionRegression(y, x, partition=FOUR).fit(cluster=[0, 0, 1, 0, 1, 2, 2, 2])
    assert clustered.bse.isna().tolist() == [True, True, False, True]


def test_points_beyond_the_data_take_the_end_cells():
    results = pr.PartitionRegression(np.arange(8.0) ** 2, np.arange(2, 10), partition=FOUR).fit()
    frame = results.get_prediction([1, 2, np.nan, 9, 10]).summary_frame()
    assert_array_equal(frame["mean"], [0.5, 0.5, np.nan, 42.5, 42.5])
    assert frame.cell.tolist() == [0, 0, -1, 3, 3]
    assert frame.extrapolated.tolist() == [True, False, False, False, True]
    assert results.predict([]).shape == (0,) and results.predict(3).tolist() == [0.5]
    assert results.get_prediction([]).summary_frame().shape == (0, 9)


@pytest.mark.parametrize(
    ("empty", "expected"), [("nearest", [2, 7]), ("zero", [0, 0]), ("nan", [np.nan] * 2)]
)
def test_empty_cells(empty, expected):
    x, y = [0, 1, 1, 8, 9, 9], [1, 2, 3, 6, 7, 8]
    results = pr.PartitionRegression(y, x, partition=pr.Edges([2, 7]), empty=empty).fit()
    frame = results.get_prediction([3, 6]).summary_frame()
    assert results.cells.index.tolist() == [0, 2]
    assert_array_equal(frame["mean"], expected)
    assert_array_equal(results.quantile(0.5, [3, 6])[0.5], expected)
    assert frame.extrapolated.all() and frame.mean_se.isna().all() and (frame.cell == 1).all()


@pytest.mark.parametrize(
    ("truncate", "expected"),
    [("range", [8.5, 14.5]), ("cell", [-26, 26]), (11, [-11, 11]), (None, [-90, 110])],
)
def test_truncation(truncate, expected):
    x = np.arange(4.0)
    model = pr.PartitionRegression(
        10 + x, x, partition=pr.EqualCount(1), degree=1, truncate=truncate
    )
    results = model.fit()
    assert_allclose(results.predict([-100, 100]), expected)
    assert_allclose(results.resid, 0, atol=1e-12)
    assert results.diagnostics().share_clipped[0] == pytest.approx(0.5 * (truncate == 11), abs=0.26)


def test_the_clip_range_is_that_of_y_adjusted_to_at(data):
    data["y"] = data.x + 100 * data.w1
    results = pr.fit("y ~ x", data, partition=pr.EqualCount(1), degree=1, controls="w1", at="zero")
    assert_allclose(results.predict([50]), 1.5 * data.x.max() - 0.5 * data.x.min())


@pytest.mark.parametrize(("formula", "rule"), [("y ~ x", FOUR), ("y ~ x + w1", pr.Gessaman(4))])
def test_smoothing_is_continuous_and_keeps_a_plane(data, formula, rule):
    path = pd.DataFrame({"x": np.linspace(0.02, 0.98, 20_000), "w1": np.linspace(-1, 1, 20_000)})
    results = pr.fit(formula, data, partition=rule)
    assert results.predict(path).diff().abs().max() > 0.5
    assert results.predict(path, smooth=True).diff().abs().max() < 0.005
    plane = pr.fit(formula, data.assign(y=3 * data.x), partition=rule, degree=1, truncate=None)
    assert_allclose(plane.predict(path, smooth=True), 3 * path.x, atol=1e-9)


def test_weighted_quantiles_are_those_of_repeated_rows(data):
    weights, levels = 1 + data.g % 3, [0, 0.1, 0.3, 0.5, 0.7, 1]
    weighted = pr.fit("y ~ x", data, partition=pr.Edges([0.5]), weights=weights * 1e-6)
    repeated = pr.fit("y ~ x", data.loc[data.index.repeat(weights)], partition=pr.Edges([0.5]))
    assert_array_equal(weighted.quantile(levels, data), repeated.quantile(levels, data))
    assert_allclose(weighted.cdf([-9, 0, 9], data), repeated.cdf([-9, 0, 9], data))


def test_a_decimal_level_means_the_decimal():
    results = pr.PartitionRegression(np.arange(1, 101), np.zeros(100)).fit()
    assert_array_equal(results.quantile(np.arange(1, 101) / 100, [0]), [np.arange(1, 101)])


def test_distributions_refuse_to_ignore_controls(data):
    results = pr.fit("y ~ x", data, controls="w1")
    for method in (results.quantile, results.cdf, results.cell_quantiles):
        with pytest.raises(ValueError, match="quantile="):
            method(0.5)


def test_diagnostics_match_a_regression_in_the_cell(data):
    results = pr.fit("y ~ x", data, partition=pr.EqualCount(2), degree=1, cov_type="HC1")
    rows, found = data[results.apply() == 1], results.diagnostics().loc[1]
    line = sm.OLS(rows.y, sm.add_constant(rows.x)).fit()
    assert_allclose(found.resid_sd, np.sqrt(line.scale))
    assert_allclose(found.max_leverage, line.get_influence().hat_matrix_diag.max())
    assert_allclose([found.share, found.diameter], [0.5, np.ptp(rows.x)])
    classical = pr.fit("y ~ x", rows, partition=pr.EqualCount(1), degree=1, cov_type="nonrobust")
    bent = sm.OLS(rows.y, np.vander(rows.x, 3)).fit()
    assert_allclose(classical.diagnostics().lack_of_fit_p, bent.pvalues.iloc[0])


def test_an_honest_fit_estimates_on_whole_other_clusters(data):
    results = pr.fit("y ~ x", data, partition=pr.Tree(leaves=3), cluster="g")
    assert results.nobs == 200 and len(results.resid) == 400
    assert "g (10 clusters)" in results.summary().as_text()
    greedy = pr.fit("y ~ x", data, partition=pr.Tree(leaves=3, honest=False))
    assert greedy.bse.isna().all() and "honest=False" in greedy.summary().as_text()
    with pytest.raises(ValueError, match="honest=False"):
        greedy.conf_band()


def test_groups_share_controls_and_optionally_cells(data):
    data["side"] = np.where(data.w1 > 0, "high", "low")
    groups = pr.fit("y ~ x", data, by="side", controls="w1", partition=FOUR, shared_cells=True)
    assert list(groups) == ["high", "low"]
    edges = pr.Edges(pr.fit("y ~ x", data, partition=FOUR).partition.edges)
    for side, rows in data.groupby("side"):
        alone = pr.fit("y ~ x", rows, controls="w1", at={"w1": data.w1.mean()}, partition=edges)
        assert_allclose(groups.cells.loc[side, ["estimate", "se"]], alone.cells[["estimate", "se"]])
        assert groups[side].resid.index.equals(rows.index)
    assert "side = low" in groups.summary().as_text()
    raised = pr.fit("y ~ x", data.assign(y=data.y + 3 * (data.w1 > 0)), by="side")
    assert raised.compare().pvalue < 0.01 < groups.compare().pvalue
    assert (raised.difference("high", "low").estimate > 1).all()


def test_a_band_at_given_points_keeps_their_index_and_their_gaps(data):
    results = pr.fit("y ~ x", data[(data.x - 0.5).abs() > 0.1], partition=pr.Edges([0.4, 0.6]))
    band = results.conf_band(new=pd.DataFrame({"x": [0.2, np.nan, 0.5]}, index=list("abc")))
    assert band.estimate.isna().to_dict() == {"a": False, "b": True, "c": True}


@pytest.mark.parametrize("offset", [0, 1e6])
def test_rounding_is_no_evidence_against_an_exact_line(data, offset):
    results = pr.fit("y ~ x", data.assign(y=2 * data.x + offset), partition=FOUR)
    for test in (results.test_polynomial(1), *map(results.test_shape, ["convex", "concave"])):
        assert test.pvalue > 0.5
    assert results.test_polynomial(0).pvalue < 0.001


def test_prediction_intervals_are_the_order_statistics_that_cover():
    results = pr.PartitionRegression(np.arange(1, 100), np.zeros(99)).fit()
    # A hundredth value is equally likely to fall in each of the 100 gaps.
    assert_array_equal(results.get_prediction([0]).conf_int(obs=True, alpha=0.1), [[5, 95]])


@pytest.mark.parametrize("rows", [5, 12, 45])
@pytest.mark.parametrize("options", [{}, {"degree": 1}, {"controls": "w1", "weights": "wt"}])
def test_prediction_intervals_cover_in_small_cells(rows, options):
    rng = np.random.default_rng(rows)
    old, new = (pd.DataFrame(rng.normal(size=(9000, 3)), columns=["y", "x", "w1"]) for _ in "ab")
    old["wt"] = rng.uniform(0.5, 2, 9000)
    results = pr.fit("y ~ x", old, partition=pr.KSpacing(rows), **options)
    lower, upper = results.get_prediction(new).conf_int(obs=True).T
    assert 0.93 < ((lower <= new.y) & (new.y <= upper)).mean() < 0.98


@pytest.mark.parametrize("family", [None, "logit"])
def test_prediction_intervals_keep_to_the_bounds_of_y(family):
    model = pr.PartitionRegression(np.arange(40) % 2, np.arange(40), partition=FOUR, family=family)
    assert_array_equal(model.fit().get_prediction([5]).conf_int(obs=True), [[0, 1]])


def test_a_fit_with_one_cell_can_still_reject_a_line(data):
    arch = data.assign(y=data.w1 - 12 * (data.x - 0.5) ** 2)
    results = pr.fit("y ~ x", arch, partition=pr.EqualCount(1))
    assert results.test_polynomial(1).pvalue < 0.01 < results.test_polynomial(2).pvalue
    assert results.test_shape("convex").pvalue < 0.01 < results.test_shape("concave").pvalue
