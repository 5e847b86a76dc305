"""Families and links against statsmodels, convergence, and controls that separate."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

import partreg as pr

families, links = sm.families, sm.families.links
HALVES, THIRDS = pr.Edges([0.5]), pr.Edges([0.3, 0.7])
GAMMA_LOG = families.Gamma(links.Log())
pytestmark = pytest.mark.filterwarnings(
    "ignore::statsmodels.tools.sm_exceptions.DomainWarning", "ignore::RuntimeWarning:statsmodels"
)


@pytest.fixture
def data():
    rng = np.random.default_rng(3)
    x, w = rng.random((2, 900))
    mean = 1 + 2 * x + w
    columns = {
        "positive": rng.gamma(5, mean / 5),
        "count": rng.poisson(mean * rng.gamma(4, 1 / 4, 900)),
        "binary": 1 * (rng.random(900) < mean / 5),
        "h": rng.choice(list("abcd"), 900),
        "g": rng.integers(0, 30, 900),
    }
    return pd.DataFrame({"x": x, "w": w, **columns})


def columns_of(results, data):
    return pd.get_dummies(results.apply(), dtype=float).assign(w=data.w).to_numpy()


@pytest.mark.parametrize(
    ("y", "family"),
    [
        ("positive", families.Gamma()),
        ("positive", GAMMA_LOG),
        ("positive", families.Gamma(links.Identity())),
        ("positive", families.InverseGaussian()),
        ("positive", families.InverseGaussian(links.Log())),
        ("positive", families.Gaussian(links.Log())),
        ("positive", families.Gaussian(links.InversePower())),
        ("positive", families.Tweedie(links.Power(-0.5), var_power=2.5)),
        ("count", families.Tweedie()),
        ("count", families.Tweedie(var_power=1.5)),
        ("count", families.Poisson(links.Sqrt())),
        ("count", families.Poisson(links.Identity())),
        ("count", families.NegativeBinomial(alpha=0.25)),
        ("binary", families.Binomial(links.Probit())),
        ("binary", families.Binomial(links.CLogLog())),
        ("binary", families.Binomial(links.Cauchy())),
    ],
)
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0"])
def test_families_match_statsmodels(data, y, family, cov_type):
    options = {"controls": "w", "at": "zero", "family": family, "cov_type": cov_type}
    results = pr.fit(f"{y} ~ x", data, partition=THIRDS, **options)
    model = sm.GLM(data[y], columns_of(results, data), family)
    expected = model.fit(tol=1e-13, tol_criterion="params")
    errors = expected.bse
    if cov_type == "HC0":
        bread = np.linalg.inv(model.hessian(expected.params, scale=1, observed=True))
        errors = np.linalg.norm(model.score_obs(expected.params, scale=1) @ bread, axis=0)
    assert_allclose([results.params, results.bse], [expected.params, errors], rtol=1e-6)
    assert_allclose(results.rsquared, 1 - expected.deviance / expected.null_deviance, rtol=1e-6)
    cells, band = results.cells, results.conf_band()
    assert (
        (cells.se > 0) & (cells.ci_lower < cells.estimate) & (cells.estimate < cells.ci_upper)
    ).all()
    assert (band.lower < band.upper).all()


@pytest.mark.parametrize(
    ("y", "name", "family"),
    [
        ("count", "quasipoisson", families.Poisson()),
        ("binary", "quasibinomial", families.Binomial()),
    ],
)
def test_quasi_families_estimate_the_dispersion(data, y, name, family):
    options = {"controls": "w", "at": "zero", "cov_type": "nonrobust", "weights": data.g + 1}
    results = pr.fit(f"{y} ~ x", data, partition=THIRDS, family=name, **options)
    model = sm.GLM(data[y], columns_of(results, data), family, var_weights=data.g + 1)
    expected = model.fit(scale="X2", tol=1e-12)
    assert_allclose([results.params, results.bse], [expected.params, expected.bse], rtol=1e-6)


@pytest.mark.parametrize("trials", [np.full(900, 100), np.arange(900) + 1])
def test_trials_as_weights_get_no_model_based_errors(data, trials):
    with pytest.raises(ValueError, match="numbers of trials"):
        pr.fit("w ~ x", data, weights=trials, family="logit", cov_type="nonrobust")


def test_a_shape_describes_the_mean_under_an_inverse_link(data):
    results = pr.fit("positive ~ x", data, family=families.Gamma())
    assert results.test_shape("increasing").pvalue > 0.05 > results.test_shape("decreasing").pvalue


@pytest.mark.parametrize("family", [GAMMA_LOG, families.Gamma(), families.InverseGaussian()])
def test_a_tiny_y_does_not_stop_convergence(family):
    rows = {"x": [0, 0, 1, 1], "y": [1e-20, 3, 4, 8]}
    results = pr.fit("y ~ x", rows, partition=HALVES, family=family)
    assert_allclose(results.cells.estimate, [1.5, 6])


@pytest.mark.parametrize("unit", [1e-20, 1e15])
@pytest.mark.parametrize(
    "family",
    ["poisson", GAMMA_LOG, families.InverseGaussian(), families.Tweedie(var_power=1.5)],
)
def test_the_units_of_y_do_not_matter(data, family, unit):
    options = {"partition": THIRDS, "controls": "w", "degree": 1, "family": family}
    plain, scaled = (
        pr.fit("y ~ x", data.assign(y=data.positive * each), **options).cells[["estimate", "se"]]
        for each in (1, unit)
    )
    assert_allclose(scaled / unit, plain, rtol=1e-6)


def test_a_very_skewed_response_converges(data):
    data["y"] = np.exp(np.random.default_rng(0).normal(0, 5, 900))
    results = pr.fit("y ~ x", data, partition=THIRDS, controls="w", family=GAMMA_LOG)
    score = (data.y / results.fittedvalues - 1) @ columns_of(results, data)
    assert_allclose(score, 0, atol=1e-7)


@pytest.mark.parametrize(
    ("y", "family", "bound"),
    [("binary", "logit", 0), ("binary", "probit", 1), ("count", "poisson", 0)],
)
@pytest.mark.parametrize(
    ("controls", "level", "name"),
    [
        ("w + h", "c", "h[c]"),
        ("w + h", "a", "h[a]"),
        ("w + is_c", "c", "is_c != 0"),
        ("w + I(1 - is_c)", "c", "I(1 - is_c) != 1"),
    ],
)
def test_rows_that_a_control_separates_are_set_aside(data, y, family, bound, controls, level, name):
    data = data.assign(y=data[y].mask(data.h == level, bound), is_c=1.0 * (data.h == "c"))
    options = {"controls": controls, "family": family, "cluster": "g"}
    rest = data[data.h != level]
    results, expected = (pr.fit("y ~ x", rows, **options) for rows in (data, rest))
    assert results.nobs == len(rest)
    assert_allclose(results.cells[["estimate", "se"]], expected.cells[["estimate", "se"]], 1e-6)
    assert_allclose(results.conf_band(), expected.conf_band(), rtol=1e-6)
    assert_array_equal(results.resid.index, rest.index)
    file = io.BytesIO()
    results.save(file)
    for model in (results, pr.load(io.BytesIO(file.getvalue()))):
        (note,) = (note for note in model.summary().notes if "separation" in note)
        assert f"{900 - len(rest)} rows" in note and note.endswith(f": {name}.")
        predicted = expected.predict(rest).reindex(data.index, fill_value=bound)
        assert_allclose(model.predict(data), predicted, rtol=1e-6)


def test_one_separated_level_can_expose_another(data):
    data["y"] = np.select([data.h == "a", data.g == 0], [0, 1], data.binary)
    results = pr.fit("y ~ x", data, controls="C(g) + h", family="logit", partition=THIRDS)
    aside = (data.h == "a") | (data.g == 0)
    assert results.nobs == (~aside).sum()
    assert_array_equal(results.predict(data)[aside], data.y[aside])


def test_separation_by_a_combination_of_controls(data):
    data = data.assign(v=data.w + (data.h == "c"), y=data["count"] * (data.h != "c"))
    options = {"family": "poisson", "partition": THIRDS}
    results = pr.fit("y ~ x", data, controls="w + v", **options)
    expected = pr.fit("y ~ x", data[data.h != "c"], controls="w", **options)
    assert results.nobs == expected.nobs
    assert_allclose([results.params, results.bse], [expected.params, expected.bse], rtol=1e-6)


@pytest.mark.parametrize("options", [{"partition": pr.Tree()}, {"by": "h"}, {"degree": 1}])
def test_many_small_levels_are_fitted(data, options):
    data["g"] = np.arange(900) % 110
    results = pr.fit("binary ~ x", data, controls="C(g)", family="logit", **options)
    for each in results.values() if "by" in options else [results]:
        assert each.cells.estimate.between(0, 1).all()
        assert each.params.abs().max() < 100
