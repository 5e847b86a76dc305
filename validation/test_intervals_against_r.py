"""Cells, means, errors and quantiles on one predictor, against base R and sandwich."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.datasets import engel, randhie

import partreg as pr
from validation.live_r import r

TOLERANCE = 1e-9


@pytest.fixture(params=["generated", "skewed", "engel", "randhie", "flights"])
def data(request):
    rng = np.random.default_rng(11)
    if request.param in ("generated", "skewed"):
        x = rng.random(2003) if request.param == "generated" else rng.lognormal(0, 2, 1500)
        y = 3 + np.sin(6 * x) + rng.standard_t(4, len(x))
    elif request.param == "engel":
        x, y = engel.load_pandas().data[["income", "foodexp"]].to_numpy().T
    elif request.param == "randhie":
        x, y = randhie.load_pandas().data[["disea", "mdvis"]].to_numpy().T
    else:
        flights = request.getfixturevalue("flights")[["dep_delay", "arr_delay"]].dropna()
        x, y = flights[::9].to_numpy().T
    return pd.DataFrame({"x": x, "y": y, "w": rng.lognormal(size=len(x))})


@pytest.mark.parametrize(("n", "cells"), [(100, 10), (997, 7), (1000, 49), (40_000, 64), (7, 7)])
def test_cells_end_at_order_statistics(n, cells):
    x = np.random.default_rng(n).lognormal(size=n)
    fit = pr.PartitionRegression(x, x, partition=pr.EqualCount(cells)).fit()
    expected = r(
        """
        n <- length(x); j <- seq_len(k - 1); s <- sort(x); ends <- (j * n + k - 1) %/% k
        list(cell = findInterval(rank(x), ends, left.open = TRUE),
             edges = ifelse((j * n) %% k == 0, (s[ends] + s[ends + 1]) / 2, s[ends]))
        """,
        x=x,
        k=cells,
    )
    assert_array_equal(fit.apply(), expected["cell"])
    assert_allclose(fit.partition.edges, expected["edges"], rtol=TOLERANCE)


def test_edges_are_type_2_quantiles():
    x = np.random.default_rng(2).normal(size=1000)
    edges = pr.PartitionRegression(x, x, partition=pr.EqualCount(16)).fit().partition.edges
    assert_allclose(edges, r("quantile(x, 1:15 / 16, type = 2)", x=x), rtol=TOLERANCE)


@pytest.mark.parametrize("rule", [pr.EqualCount(), pr.EqualCount(12), pr.KSpacing(60)], ids=str)
def test_means_match_cut_and_tapply(data, rule):
    fit = pr.fit("y ~ x", data, partition=rule)
    expected = r(
        """
        cell <- cut(x, c(-Inf, edges, Inf), labels = FALSE)
        list(n = tabulate(cell), y = tapply(y, cell, mean), x = tapply(x, cell, mean))
        """,
        x=data.x,
        y=data.y,
        edges=fit.partition.edges,
    )
    assert_array_equal(fit.cells.n, expected["n"])
    assert_allclose(fit.cells.estimate, expected["y"], rtol=TOLERANCE)
    assert_allclose(fit.cells.x_mean, expected["x"], rtol=TOLERANCE)


def test_left_closed_edges_match_cut(data):
    edges = np.unique(np.quantile(data.x, [0.3, 0.6, 0.9], method="lower"))
    fit = pr.fit("y ~ x", data, partition=pr.Edges(edges, closed="left"))
    expected = r("cut(x, c(-Inf, e, Inf), right = FALSE, labels = FALSE)", x=data.x, e=edges)
    assert_array_equal(fit.apply() + 1, expected)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0", "HC1", "HC2", "HC3"])
def test_errors_match_lm_with_sandwich(data, cov_type, weights):
    fit = pr.fit("y ~ x", data, partition=pr.EqualCount(8), cov_type=cov_type, weights=weights)
    expected = r(
        """
        m <- lm(y ~ 0 + factor(cell), weights = w)
        list(coef = coef(m), se = sqrt(diag(sandwich::vcovHC(m, type))),
             classical = sqrt(diag(vcov(m))), r2 = summary(lm(y ~ factor(cell), weights = w))$r.sq)
        """,
        y=data.y,
        cell=fit.apply(),
        w=data.w if weights else np.ones(len(data)),
        type=cov_type.replace("nonrobust", "HC0"),
    )
    assert_allclose(fit.params, expected["coef"], rtol=TOLERANCE)
    assert_allclose(fit.bse, expected["classical" if cov_type == "nonrobust" else "se"], TOLERANCE)
    assert_allclose(fit.rsquared, expected["r2"], rtol=TOLERANCE)


def test_default_intervals_are_one_sample_t_intervals(data):
    fit = pr.fit("y ~ x", data, partition=pr.EqualCount(9))
    code = "t(sapply(split(y, cell), function(v) t.test(v)$conf.int))"
    expected = r(code, y=data.y, cell=fit.apply())
    assert_allclose(fit.cells[["ci_lower", "ci_upper"]], expected, rtol=TOLERANCE)
    assert_allclose(fit.conf_int(), expected, rtol=TOLERANCE)


def test_quantiles_and_cdf_match_r(data):
    fit = pr.fit("y ~ x", data, partition=pr.EqualCount(7))
    levels, values, cell = np.array([0, 1, 2, 8, 13, 16]) / 16, data.y[:5], fit.apply()
    expected = r(
        """
        by_cell <- function(f) t(sapply(split(y, cell), f))
        list(q = by_cell(function(v) quantile(v, p, type = 1)), F = by_cell(function(v) ecdf(v)(a)))
        """,
        y=data.y,
        cell=cell,
        p=levels,
        a=values,
    )
    assert_allclose(fit.quantile(levels, data), expected["q"][cell], rtol=TOLERANCE)
    assert_allclose(fit.cdf(values, data), expected["F"][cell], rtol=TOLERANCE)
    assert_allclose(fit.cell_quantiles(levels).estimate, expected["q"].ravel(), rtol=TOLERANCE)


def test_quantile_intervals_are_binomial_order_statistics(data):
    fit = pr.fit("y ~ x", data, partition=pr.EqualCount(4))
    code = """
    limits <- function(v) sort(v)[qbinom(c(0.05, 0.95), length(v), 0.3) + 0:1]
    t(sapply(split(y, cell), limits))
    """
    found = fit.cell_quantiles(0.3, alpha=0.1)[["ci_lower", "ci_upper"]]
    assert_allclose(found, r(code, y=data.y, cell=fit.apply()), rtol=TOLERANCE)
