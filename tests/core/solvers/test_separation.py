"""Separation by any combination of columns and effects, against a linear programme."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from scipy.special import expit

import partreg as pr

EDGES = [3.5, 7.5]
FAMILIES = {
    "poisson": sm.families.Poisson(),
    "logit": sm.families.Binomial(),
    "probit": sm.families.Binomial(sm.families.links.Probit()),
}
# What the control b equals, apart from the rows that it separates, and the options that this needs.
HIDDEN_BY = {
    "a dummy": (lambda d: d.a, {}),
    "two controls": (lambda d: d.a + 3 * d.w, {"weights": "weight"}),
    "a cell": (lambda d: (d.x > 3.5) + d.w, {"freq_weights": "copies"}),
    "a slope": (lambda d: d.x * (d.x > 7.5) + d.a, {"degree": 1}),
    "an effect": (lambda d: d.firm % 3 + d.a, {"absorb": "firm"}),
    "two effects": (lambda d: d.firm % 3 + d.year + (d.x > 3.5), {"absorb": "firm + year"}),
}


def rows(family, n=400):
    rng = np.random.default_rng(0)
    sizes = {"x": 12, "a": 2, "firm": 8, "year": 4}
    data = pd.DataFrame({name: rng.integers(0, size, n) for name, size in sizes.items()})
    data = data.assign(
        w=rng.normal(size=n), weight=rng.lognormal(size=n), copies=1 + data.index % 3
    )
    y = rng.poisson(np.exp(data.w / 2)) if family == "poisson" else rng.random(n) < expit(data.w)
    return data.assign(y=1.0 * y)


def columns(data, options):
    cells = pd.get_dummies(np.digitize(data.x, EDGES), dtype=float)
    slopes = [cells.mul(data.x, axis=0)] * options.get("degree", 0)
    names = options["absorb"].split(" + ") if "absorb" in options else []
    effects = [pd.get_dummies(data[name], dtype=float) for name in names]
    return np.hstack([cells, *slopes, data[["a", "b", "w"]], *effects])


def separated(design, y, family):
    """Find the most rows that one direction moves towards their bounds, moving no other row."""
    sign = np.where(y == 0, -1, 1 * (family != "poisson"))
    bound, inner, width = design[sign != 0], design[sign == 0], design.shape[1]
    found = linprog(
        np.r_[np.zeros(width), -np.ones(len(bound))],
        np.c_[-sign[sign != 0, None] * bound, np.eye(len(bound))],
        np.zeros(len(bound)),
        np.c_[inner, np.zeros((len(inner), len(bound)))],
        np.zeros(len(inner)),
        [(None, None)] * width + [(0, 1)] * len(bound),
    )
    flags = np.zeros(len(y), dtype=bool)
    flags[sign != 0] = found.x[width:] > 0.5
    return flags


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("hidden_by", HIDDEN_BY)
@pytest.mark.parametrize("spread", [0, 1.5])
def test_exactly_the_separated_rows_are_set_aside(family, hidden_by, spread):
    (base, options), data = HIDDEN_BY[hidden_by], rows(family)
    towards = np.where(data.y == 0, -1, 1 * (family != "poisson")) * (data.index < 40)
    data["b"] = base(data) + towards * np.random.default_rng(1).lognormal(0, spread, len(data))
    design = columns(data, options)
    kept = ~separated(design, data.y, family)
    assert 10 < (~kept).sum() <= 40
    res = pr.fit(
        "y ~ x", data, partition=pr.Edges(EDGES), controls="a + b + w", family=family, **options
    )
    assert_array_equal(res.resid.index, data.index[kept])
    weights = data.get(options.get("weights") or options.get("freq_weights"), data.y * 0 + 1)
    basis, sizes, _ = np.linalg.svd(design[kept], full_matrices=False)
    model = sm.GLM(
        data.y[kept], basis[:, sizes > 1e-8], FAMILIES[family], var_weights=weights[kept]
    )
    limit = model.fit(tol=1e-13)
    assert_allclose(res.fittedvalues, limit.fittedvalues, rtol=1e-5)
    assert_allclose(res.deviance, limit.deviance)


@pytest.mark.parametrize(
    "options", [{}, {"cluster": "firm"}, {"exposure": "weight"}, {"by": "year"}], ids=str
)
def test_two_dummies_that_differ_only_where_y_is_zero(options):
    data = rows("poisson", 2000)
    differ = data.index.isin(data.query("y == 0 and a == 1").index[:15])
    data["b"] = data.a - differ
    options = {"family": "poisson", "partition": pr.Edges(EDGES), **options}
    res = pr.fit("y ~ x", data, controls="a + b + w", **options)
    expected = pr.fit("y ~ x", data[~differ], controls="a + w", **options)
    res.save(file := io.BytesIO(), keep_data=True)
    for copy in (res, pr.load(io.BytesIO(file.getvalue()))):
        assert_allclose(copy.cells.n, expected.cells.n)
        if "by" not in options:
            assert_allclose(
                copy.cells[["estimate", "se"]], expected.cells[["estimate", "se"]], 1e-6
            )
            assert_array_equal(copy.predict(data).isna(), differ)
            assert "Set aside 15 rows" in " ".join(copy.summary().notes)


def test_successes_out_of_trials_are_separated_only_at_none_or_all():
    data = rows("poisson").assign(y=lambda d: d.y.clip(upper=3))
    differ = data.y.isin([0, 3]) & (data.index < 60)
    data["b"] = data.a + differ * np.sign(data.y - 1)
    res = pr.fit("y ~ x", data, controls="a + b", family="logit", trials=3)
    assert_array_equal(res.resid.index, data.index[~differ])


@pytest.mark.parametrize("options", [{"absorb": "firm"}, {"controls": "w + C(firm)"}], ids=str)
def test_a_row_with_an_extreme_mean_is_not_separated(options):
    data = rows("logit")
    data.loc[:2, ["w", "y"]] = -60.0, 0.0
    res = pr.fit("y ~ x", data, family="logit", **{"controls": "w", **options})
    assert res.nobs == len(data) and res.fittedvalues.min() < 1e-15
