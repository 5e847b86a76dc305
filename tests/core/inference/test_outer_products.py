import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import partreg as pr
from partreg.core.inference import outer_products
from validation.designs import curve


@pytest.mark.parametrize(("small_table", "lags"), [(0, 3), (10**6, 3), (10**6, 40)])
def test_lags_reach_across_chunks(monkeypatch, small_table, lags):
    monkeypatch.setattr("partreg.core.support.parallel.CHUNK_ROWS", 100)
    monkeypatch.setattr("partreg.core.support.parallel._DENSE_ENTRIES", 10_000)
    monkeypatch.setattr(outer_products, "_SMALL_TABLE", small_table)
    monkeypatch.setattr(outer_products, "_ENTRIES_A_ROW", 0)
    data, options = curve(6000), {"cov_type": "HAC", "maxlags": lags, "controls": "w1"}
    fit = pr.fit("y ~ x", data, partition=pr.EqualCount(50), **options)
    columns = pd.get_dummies(fit.apply(), dtype=float).assign(w1=data.w1 - data.w1.mean())
    expected = sm.OLS(data.y, columns).fit(cov_type="HAC", cov_kwds={"maxlags": lags})
    assert_allclose(fit.cov_params(), expected.cov_params(), rtol=1e-8, atol=1e-14)


@pytest.mark.parametrize("lags", [0, 2, 40])
@pytest.mark.parametrize("options", [{}, {"absorb": "firm"}], ids=str)
def test_a_panel_in_several_runs_has_the_errors_of_one(monkeypatch, lags, options):
    data = curve(6000).assign(t=np.arange(6000) % 500, firm=np.arange(6000) // 500)
    # Some periods lose all their rows.
    data = data.assign(y=data.y.mask(data.t.between(100, 160)))
    options = {"partition": pr.EqualCount(6), "cov_type": "HAC", "maxlags": lags, **options}
    whole = pr.fit("y ~ x", data, time="t", **options).conf_int()
    monkeypatch.setattr("partreg.core.support.parallel.CHUNK_ROWS", 100)
    assert_allclose(pr.fit("y ~ x", data, time="t", **options).conf_int(), whole, rtol=1e-10)


@pytest.mark.parametrize("levels", [(4, 5, 3), (150, 60, 3)], ids=["tabulated", "sorted"])
def test_absorbed_errors_equal_those_with_dummies(levels):
    data, rng = curve(3000), np.random.default_rng(2)
    data = data.assign(**{n: rng.integers(0, k, 3000) for n, k in zip("abc", levels, strict=True)})
    # Most of this control is absorbed, which is where the meat could lose its digits.
    data["near"] = data.a + 0.01 * data.w2
    options = {"partition": pr.EqualCount(8), "degree": 1, "cov_type": "HC0"}
    options["weights"] = rng.lognormal(size=3000)
    absorbed = pr.fit("y ~ x", data, controls="near", absorb="a + b + c", **options)
    dummies = pr.fit("y ~ x", data, controls="near + C(a) + C(b) + C(c)", **options)
    assert_allclose(absorbed.bse, dummies.bse[absorbed.bse.index], rtol=1e-6)


@pytest.mark.parametrize("terms", ["a", "b + a", "a + c"])
@pytest.mark.parametrize(
    "errors",
    [
        {"cov_type": "HC0"},
        {"cov_type": "CR0", "cluster": "pair"},
        {"cov_type": "HAC", "maxlags": 1},
    ],
    ids=str,
)
def test_many_small_levels_in_many_cells_have_the_errors_of_dummies(monkeypatch, terms, errors):
    monkeypatch.setattr("partreg.core.support.parallel.CHUNK_ROWS", 300)
    data, rng, row = curve(1200), np.random.default_rng(4), np.arange(1200)
    data = data.assign(a=row % 400, b=rng.integers(0, 3, 1200), c=rng.permutation(row) % 150)
    data["pair"] = row // 2
    fit = pr.fit("y ~ x", data, partition=pr.EqualCount(60), absorb=terms, **errors)
    effects = pd.get_dummies(data[terms.split(" + ")].astype(str), drop_first=True, dtype=float)
    columns = np.hstack([pd.get_dummies(fit.apply(), dtype=float), effects - effects.mean()])
    influence = np.linalg.solve(columns.T @ columns, columns.T)[:60] * fit.resid.to_numpy()
    if "cluster" in errors:
        influence = influence[:, ::2] + influence[:, 1::2]
    lagged = influence[:, 1:] @ influence[:, :-1].T / 2 * ("maxlags" in errors)
    assert_allclose(fit.cov_params(), influence @ influence.T + lagged + lagged.T, atol=1e-9)


def test_groups_share_the_right_clusters_whichever_labels_they_lack():
    data, rng = curve(4000), np.random.default_rng(3)
    data = data.assign(group=data.index % 2, firm=rng.integers(0, 40, 4000))
    data["y"] += 2 * rng.normal(size=40)[data.firm]
    data = data[(data.group == 0) | (data.firm > 0)]
    options = {"partition": pr.EqualCount(4), "by": "group", "cluster": "firm"}
    # The firm that one group lacks comes first in one order, and last in the other.
    bands = (
        pr.fit("y ~ x", data.assign(firm=sign * data.firm), **options).difference(0, 1)
        for sign in (1, -1)
    )
    assert_allclose(*bands, rtol=1e-6)
