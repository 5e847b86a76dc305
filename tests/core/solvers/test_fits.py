"""Controls, thin cells, separation and limits. Agreement with R is in validation/."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

import partreg as pr
from validation.designs import curve

FOUR, HALVES = pr.EqualCount(4), pr.Edges([0.5])


@pytest.fixture
def data():
    rng = np.random.default_rng(2)
    return curve(600).assign(g=rng.integers(0, 15, 600), h=rng.choice(["a", "b", "c"], 600))


def test_thin_cells_fall_back_in_degree_and_are_flagged():
    x = [0, 0, 0, 1, 1, 2, 2, 3, 4, 5, 6, 9]
    y = [1, 2, 3, 1, 2, 4, 5, 9, 16, 25, 37, 7]
    results = pr.PartitionRegression(y, x, partition=pr.Edges([0, 2, 7]), degree=2).fit()
    diagnostics = results.diagnostics()
    assert diagnostics["rank"].tolist() == [1, 2, 3, 1]
    assert diagnostics["flags"].str.contains("reduced degree").tolist() == [True, True, False, True]
    assert_allclose(results.params.iloc[:6], [2, np.nan, np.nan, 3, 3, np.nan])
    assert results.cells.se.isna().tolist() == [False, False, False, True]


def test_collinear_predictors_leave_a_cell_with_its_mean(data):
    results = pr.fit("y ~ x + I(2 * x)", data, partition=pr.Voronoi(3), degree=1)
    assert_allclose(results.fittedvalues, data.y.groupby(results.apply()).transform("mean"))


def test_collinear_controls_are_dropped_by_name(data):
    data = data.assign(twice=2 * data.w1 + 1, flat=5.0, step=1.0 * (data.x > 0.5))
    results = pr.fit("y ~ x", data, partition=HALVES, controls="w1 + twice + flat + step + h")
    assert list(results.params.index[2:]) == ["w1", "h[T.b]", "h[T.c]"]
    assert "Dropped as collinear: twice, flat, step." in results.summary().as_text()
    assert_allclose(results.bse, pr.fit("y ~ x", data, partition=HALVES, controls="w1 + h").bse)


@pytest.mark.parametrize("controls", ["w1 * h", "h:w1", "h * C(g % 2)", "bs(w1, df=4)", "w1:w2"])
def test_control_terms_span_what_formulaic_builds(data, controls):
    from formulaic import model_matrix

    results = pr.fit("y ~ x", data, partition=HALVES, controls=controls)
    expected = sm.OLS(data.y, model_matrix(f"I(x > 0.5) + {controls}", data).astype(float)).fit()
    assert_allclose(results.fittedvalues, expected.fittedvalues, atol=1e-10)
    assert results.df_resid == expected.df_resid


def test_at_moves_the_curve_and_its_errors(data):
    options = {"partition": FOUR, "controls": "w1 + h"}
    at_mean = pr.fit("y ~ x", data, **options)
    x = pd.DataFrame({"x": at_mean.cells.x_mean})
    columns = [pd.get_dummies(at_mean.apply()), data.w1 - 2, pd.get_dummies(data.h)[["a", "c"]]]
    expected = sm.OLS(data.y, pd.concat(columns, axis=1).astype(float)).fit(cov_type="HC2")
    moved = pr.fit("y ~ x", data, at={"w1": 2, "h": "b"}, **options)
    assert_allclose(moved.cells[["estimate", "se"]].T, [expected.params[:4], expected.bse[:4]])
    given = at_mean.get_prediction(x.assign(w1=2, h="b")).summary_frame()
    assert_allclose(given.astype(float), moved.get_prediction(x).summary_frame().astype(float))
    for at, value in (("median", data.w1.median()), ("zero", 0)):
        held = pr.fit("y ~ x", data, partition=FOUR, controls="w1", at=at)
        assert_allclose(held.predict(x), held.predict(x.assign(w1=value)))


def test_an_unseen_level_is_missing(data):
    for options in ({"controls": "h"}, {"absorb": "h"}):
        results = pr.fit("y ~ x", data, **options)
        with pytest.warns(UserWarning, match="'z'"):
            assert np.isnan(results.predict({"x": [0.5], "h": ["z"]}))
        assert np.isnan(results.predict({"x": [0.5, 0.5], "h": ["a", None]})).tolist() == [0, 1]
    grouped = pr.fit(
        "y ~ x", data[(data.g > 6) | (data.h != "c")].assign(big=data.g > 6), controls="h", by="big"
    )
    with pytest.warns(UserWarning, match="never saw"):
        assert np.isnan(grouped[False].predict({"x": [0.5], "h": ["c"]}))


def test_absorbing_equals_controlling(data):
    options = {"partition": FOUR, "degree": 1, "cov_type": "HC1"}
    absorbed = pr.fit("y ~ x", data, absorb="g + h", controls="w1", **options)
    controlled = pr.fit("y ~ x", data, controls="w1 + C(g) + h", **options)
    assert_allclose(absorbed.cells[["estimate", "se"]], controlled.cells[["estimate", "se"]])
    assert_allclose(absorbed.predict(data), controlled.predict(data))
    assert absorbed.df_resid == controlled.df_resid
    with pytest.raises(ValueError, match="no standard errors"):
        absorbed.get_prediction(data)


def test_weakly_connected_effects_are_absorbed():
    rng, worker = np.random.default_rng(0), np.repeat(np.arange(300), 4)
    firm = worker // 3 + (np.arange(1200) % 12 == 0) + 200 * (worker >= 150)
    data = curve(1200).assign(worker=worker, firm=firm)
    data["y"] += rng.normal(size=400)[firm]
    absorbed = pr.fit("y ~ x", data, partition=FOUR, absorb="worker + firm")
    data = data[data.duplicated("firm", keep=False)]
    controlled = pr.fit("y ~ x", data, partition=FOUR, controls="C(worker) + C(firm)")
    assert_allclose(absorbed.resid, controlled.resid, atol=1e-8)
    assert absorbed.df_resid == controlled.df_resid


@pytest.mark.parametrize(
    "options", [{"degree": 2}, {"degree": 2, "smoothness": 2}, {"absorb": "g"}]
)
def test_large_offsets_cost_only_the_precision_of_the_data(data, options):
    options = options | {"partition": FOUR, "controls": "w1"}
    plain = pr.fit("y ~ x", data, **options).cells
    moved = pr.fit("y ~ x", data.assign(**(data[["x", "y", "w1"]] + 1e9)), **options).cells
    assert_allclose(moved.estimate - 1e9, plain.estimate, atol=1e-5)
    assert_allclose(moved.se, plain.se, rtol=1e-4)


def test_splines_and_corrections_jump_only_at_breaks(data):
    data["y"] = np.where(data.x < 0.4, data.x, 5 - data.x)
    rule, new = pr.EqualCount(6, breaks=[0.4]), np.array([0.2, 0.4 - 1e-9, 0.4, 0.7])
    spline = pr.fit("y ~ x", data, partition=rule, degree=2, smoothness=2)
    means = pr.fit("y ~ x", data, partition=rule)
    assert_allclose(spline.predict(new), [0.2, 0.4, 4.6, 4.3], atol=1e-8)
    assert_allclose(means.get_prediction(new).corrected_mean, [0.2, 0.4, 4.6, 4.3], atol=1e-8)
    assert np.diff(means.predict(new, smooth=True))[1] > 4


@pytest.mark.parametrize("family", ["logit", "probit", "poisson"])
@pytest.mark.parametrize("controls", [None, "w1"])
def test_a_separated_cell_is_flagged_and_leaves_the_others_alone(data, family, controls):
    data["y"] = 1.0 * ((data.y > -0.3) & (data.x > 0.2))
    options = {"family": family, "controls": controls, "at": "zero" if controls else "mean"}
    results = pr.fit("y ~ x", data, partition=pr.Edges([0.2, 0.6]), **options)
    others = pr.fit("y ~ x", data[data.x > 0.2], partition=pr.Edges([0.6]), **options)
    assert results.diagnostics()["flags"].str.contains("separated").tolist() == [1, 0, 0]
    assert np.isnan([results.params.iloc[0], results.bse.iloc[0]]).all()
    assert results.cells.estimate[0] < 1e-9
    assert_allclose(results.params[1:], others.params, rtol=1e-6)
    assert_allclose(results.bse[1:], others.bse, rtol=1e-6)
    assert results.conf_band().query("x > 0.6").lower.notna().all()


def test_separation_by_a_slope_or_a_control(data):
    data["y"] = 1.0 * np.where(data.x < 0.5, data.x > 0.3, data.y > -0.5)
    results = pr.fit("y ~ x", data, partition=HALVES, degree=1, family=sm.families.Binomial())
    assert results.params.isna().tolist() == [True, True, False, False]
    with pytest.raises(ValueError, match="w1 predicts the response perfectly"):
        pr.fit("y ~ x", data.assign(y=data.w1 > 0.3), controls="w1", family="logit")


def test_a_glm_slope_is_the_derivative_of_its_prediction(data):
    data["y"] = data.y > 0
    results = pr.fit("y ~ x", data, degree=2, smoothness=2, family="logit", controls="w1")
    new = pd.DataFrame({"x": [0.2, 0.55], "w1": [1.0, -1.0]})
    up, down = (results.get_prediction(new.assign(x=new.x + step)) for step in (1e-6, -1e-6))
    slope = results.get_prediction(new, deriv=1)
    assert_allclose(slope.predicted_mean, (up.predicted_mean - down.predicted_mean) / 2e-6, 1e-5)
    assert_allclose(slope.corrected_mean, (up.corrected_mean - down.corrected_mean) / 2e-6, 1e-5)


def test_other_families_match_statsmodels(data):
    data["y"] = np.exp(data.y / 2)
    family = sm.families.Gamma(sm.families.links.Log())
    results = pr.fit("y ~ x", data, partition=FOUR, degree=0, family=family, cov_type="nonrobust")
    expected = sm.GLM(data.y, pd.get_dummies(results.apply(), dtype=float), family).fit()
    assert_allclose([results.params, results.bse], [expected.params, expected.bse], rtol=1e-6)


def test_a_quantile_fit_without_controls_gives_the_cells_own_quantiles(data):
    results = pr.fit("y ~ x", data, partition=FOUR, quantile=0.2)
    assert_array_equal(results.params, results.cell_quantiles(0.2).estimate)


def test_limits_are_refused_with_the_size_needed():
    x = np.random.default_rng(0).random((6000, 30))
    y, many = x[:, 0], np.arange(6000) // 2
    for exog, options, message in [
        (x, {"degree": 3}, "5,456 terms"),
        (y, {"controls": pd.Categorical(many)}, "3,000 columns"),
        (y, {"partition": pr.KSpacing(1), "degree": 1, "smoothness": 1}, "6,000 parameters"),
    ]:
        with pytest.raises(ValueError, match=message):
            pr.PartitionRegression(y, exog, **options).fit()


def test_effects_nested_in_clusters_leave_the_level_an_error(data):
    results = pr.fit("y ~ x", data, partition=pr.EqualCount(1), absorb="g", cluster="g")
    within = (results.resid**2).sum() / results.df_resid
    assert_allclose(results.bse, np.sqrt(within / len(data)))


def test_a_response_without_events_is_not_blamed_on_a_control(data):
    with pytest.raises(ValueError, match="0 in every row"):
        pr.fit("y ~ x", data.assign(y=0), partition=FOUR, controls="w1", family="logit")


def test_a_separated_cell_has_no_slope_and_a_negative_exposure_no_prediction(data):
    data = data.assign(y=np.where(data.x < 0.5, 0, data.g), hours=1.0)
    options = {"family": "poisson", "exposure": "hours", "correction": "cells"}
    results = pr.fit("y ~ x", data, partition=HALVES, degree=1, **options)
    slopes = results.conf_band(deriv=1, new=[0.05, 0.8])
    assert slopes.estimate.isna().tolist() == [True, False]
    with pytest.raises(ValueError, match="exposure hours"):
        results.predict({"x": [0.8], "hours": [-1]})


@pytest.mark.parametrize("level", [0.5, 0.75])
def test_a_quantiles_error_is_near_its_asymptotic_value(level):
    from scipy.stats import norm

    y = np.random.default_rng(0).normal(size=40_000)
    model = pr.PartitionRegression(y, np.arange(40_000), partition=pr.KSpacing(200), quantile=level)
    expected = np.sqrt(level * (1 - level) / 200) / norm.pdf(norm.ppf(level))
    assert 1 < model.fit().bse.mean() / expected < 1.12


def test_controls_that_repeat_the_response_or_a_predictor_do_not_pass_unremarked(data):
    with pytest.raises(ValueError, match="controls include the response y"):
        pr.fit("y ~ x", data, controls="w1 + y")
    for controls, remarked in (("w1", False), ("w1 + I(x**2)", True)):
        notes = " ".join(pr.fit("y ~ x", data, controls=controls).summary().notes)
        assert ("The controls use x too" in notes) == remarked
