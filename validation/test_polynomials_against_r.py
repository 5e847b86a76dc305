"""``fit_polynomial`` against fixest and quantreg."""

import io

import numpy as np
import pandas as pd
import pytest

import partreg as pr
from validation.live_r import r


@pytest.fixture(scope="module")
def data():
    generator, n = np.random.default_rng(1), 900
    x, z, g = generator.gamma(4, 2, n), generator.normal(3, 1, n), generator.integers(0, 30, n)
    y = np.sqrt(x) + z + generator.normal(size=30)[g] + generator.normal(size=n)
    columns = {"w": generator.uniform(1, 3, n), "k": generator.integers(0, 3, n)}
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": y, "c": generator.poisson(x), **columns})


CASES = [
    ("y", {"cov_type": "HC1"}, "feols(y ~ {}, d, vcov = 'hetero')"),
    ("y", {"cov_type": "nonrobust", "controls": "z"}, "feols(y ~ {} + z, d, vcov = 'iid')"),
    (
        "y",
        {"controls": "z + C(k)", "weights": "w", "cluster": "g", "cov_type": "CR1", "at": {"z": 1}},
        "feols(y ~ {} + z + factor(k), d, weights = ~w, cluster = ~g)",
    ),
    ("y", {"controls": "z", "absorb": "g + k"}, "feols(y ~ {} + z | g + k, d, vcov = 'hetero')"),
    ("y", {"absorb": "g", "cluster": "g"}, "feols(y ~ {} | g, d, cluster = ~g)"),
    (
        "c",
        {"family": "poisson", "controls": "z", "cov_type": "HC1"},
        "fepois(c ~ {} + z, d, vcov = 'hetero', glm.tol = 1e-12)",
    ),
]


@pytest.mark.parametrize(("response", "options", "call"), CASES)
@pytest.mark.parametrize(
    ("degree", "rule"), [(3, pr.EqualCount(7)), (1, pr.Tree(4)), (1, pr.Tree(4, honest=False))]
)
def test_coefficients_and_errors(data, response, options, call, degree, rule):
    ours = pr.fit(f"{response} ~ x", data, partition=rule, **options).fit_polynomial(degree)
    call = call.format("x" if degree == 1 else "x + I(x^2) + I(x^3)")
    code = f"library(fixest); d <- data.frame({', '.join(data)}); unname(coeftable({call})[, 1:2])"
    theirs = r(f"matrix({{{code}}}, ncol = 2)", **data)
    found = np.column_stack([ours.params, ours.bse])[int("absorb" in options) :]
    np.testing.assert_allclose(found, theirs, rtol=1e-6 if "family" in options else 1e-8)
    assert ours.params.index[:2].tolist() == ["Intercept", "x"]


def test_a_median_and_two_predictors(data):
    ours = pr.fit("y ~ x + z", data, quantile=0.5).fit_polynomial(1)
    np.testing.assert_allclose(ours.params, r("coef(quantreg::rq(y ~ x + z))", **data), rtol=1e-6)
    assert ours.params.index.tolist() == ["Intercept", "x", "z"]


@pytest.mark.parametrize("options", [{}, {"controls": "np.log(w)", "absorb": "g", "cluster": "g"}])
def test_a_line_survives_a_save_without_rows(data, options):
    results = pr.fit("y ~ x", data, **options)
    results.save(file := io.BytesIO())
    loaded = pr.load(io.BytesIO(file.getvalue()))
    before, after = results.fit_polynomial(1), loaded.fit_polynomial(1)
    assert str(after.summary()) == str(before.summary())
    pd.testing.assert_series_equal(after.predict(data), before.predict(data))
    with pytest.raises(ValueError, match="keep_data=True"):
        loaded.fit_polynomial(2)


def test_a_treatments_effect_as_a_line(data):
    data = data.assign(d=data.k == 1)
    results = pr.fit("y ~ x", data, treatment="d", controls="z")
    results.save(file := io.BytesIO())
    theirs = r(
        "m <- lm(y ~ x + z + d + d:x); cbind(coef(m), sqrt(diag(sandwich::vcovHC(m, 'HC2'))))",
        **data,
    )
    for line in (results.fit_polynomial(1), pr.load(io.BytesIO(file.getvalue())).fit_polynomial(1)):
        np.testing.assert_allclose(np.c_[line.params, line.bse], theirs[[3, 4, 2]], rtol=1e-8)
        np.testing.assert_allclose(line.baseline.params, theirs[:3, 0], rtol=1e-8)
