"""Polynomials, splines, controls, effects, clusters, GLMs and quantile fits, against R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import partreg as pr
from partreg.fitting.parts import estimate
from validation.live_r import r

EXACT, ITERATIVE = 1e-8, 1e-6
SIX = pr.EqualCount(6)
CONTROLS = "w + C(h)"


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(5), 1200
    g, t, h = rng.integers(0, 25, n), rng.integers(0, 12, n), rng.integers(0, 4, n)
    x, z = rng.random(n) + 0.2 * rng.random(25)[g], rng.normal(size=n)
    w = x + rng.normal(size=n)
    index = np.sin(5 * x) + 0.3 * w + 0.2 * h + 0.5 * rng.normal(size=25)[g]
    exposure = rng.uniform(0.5, 3, n)
    outcomes = {
        "y": 2 + index + (0.5 + x) * rng.normal(size=n),
        "binary": 1.0 * (index + rng.logistic(size=n) > 0.5),
        "count": rng.poisson(exposure * np.exp(index / 2)),
    }
    sides = {"wt": rng.lognormal(0, 0.5, n), "exposure": exposure, "order": rng.permutation(n)}
    return pd.DataFrame({"x": x, "z": z, "w": w, "g": g, "t": t, "h": h, **sides, **outcomes})


def in_r(code, data, fit, **values):
    """Run code with the data's columns, the cells, and X: cell dummies and centred controls."""
    setup = """
    centre <- function(m, wt) sweep(m, 2, apply(m, 2, weighted.mean, wt))
    W <- centre(model.matrix(~ w + factor(h))[, -1], wt)
    X <- cbind(model.matrix(~ 0 + factor(cell)), W)
    """
    return r(setup + code, **(dict(data.items()) | {"cell": fit.apply()} | values))


def assert_matches(fit, expected, tolerance=EXACT):
    assert_allclose(fit.params, expected["coef"], rtol=tolerance)
    scale = np.sqrt(np.outer(*[np.diag(expected["vcov"])] * 2))
    assert_allclose(fit.cov_params() / scale, expected["vcov"] / scale, rtol=0, atol=tolerance)


COVARIANCES = {
    "nonrobust": ({}, "vcov(m)"),
    **{kind: ({}, f"sandwich::vcovHC(m, '{kind}')") for kind in ("HC0", "HC1", "HC2", "HC3")},
    "CR0": ({"cluster": "g"}, "sandwich::vcovCL(m, g, 'HC0', cadjust = FALSE)"),
    "CR1": ({"cluster": "g"}, "sandwich::vcovCL(m, g, 'HC1')"),
    "CR1 two-way": ({"cluster": ["g", "t"]}, "sandwich::vcovCL(m, cbind(g, t), 'HC1')"),
    "HAC": ({"maxlags": 5}, "sandwich::NeweyWest(m, 5, prewhite = FALSE)"),
    "HAC by time": (
        {"maxlags": 3, "time": "order"},
        "sandwich::NeweyWest(m, 3, order.by = order, prewhite = FALSE)",
    ),
    "HAC in a panel": (
        {"maxlags": 2, "time": "t"},
        "sandwich::vcovPL(m, cluster = g, order.by = t, lag = 2, adjust = FALSE)",
    ),
}


@pytest.mark.parametrize("name", COVARIANCES)
def test_controls_match_lm(data, name):
    options, covariance = COVARIANCES[name]
    options = options | {"cov_type": name.split()[0], "weights": "wt", "controls": CONTROLS}
    fit = pr.fit("y ~ x", data, partition=SIX, **options)
    code = f"m <- lm(y ~ 0 + X, weights = wt); list(coef = coef(m), vcov = {covariance})"
    assert_matches(fit, in_r(code, data, fit))


CR2 = """
m <- lm(I(y * sqrt(wt)) ~ 0 + I(X * sqrt(wt)))
list(coef = coef(m), vcov = sandwich::vcovCL(m, cluster, "HC2"))
"""


@pytest.mark.parametrize("sizes", ["even", "one dominant", "pairs"])
def test_cr2_matches_sandwich(data, sizes):
    # A dominant cluster is beyond the power series, and is solved exactly.
    clusters = {
        "even": data.g,
        "one dominant": data.g.where((data.x > 0.3) | (data.t == 0), 99),
        "pairs": np.arange(len(data)) // 2,
    }[sizes]
    fit = pr.fit("y ~ x", data, partition=SIX, controls=CONTROLS, weights="wt", cluster=clusters)
    assert fit.cov_type == "CR2"
    assert_matches(fit, in_r(CR2, data, fit, cluster=clusters))


RULES = [
    ("y ~ x", pr.EqualCount(4), 3),
    ("y ~ x", pr.KThreshold(400, weight=lambda y: 1 + np.abs(y) / 4), 2),
    ("y ~ x + z", pr.Gessaman(2), 2),
    ("y ~ x + z", pr.Cubic([0.7, 20], offset=[0, -10]), 1),
    ("y ~ x + z", pr.Voronoi(5), 1),
    ("y ~ x + z + w", pr.Gessaman(2), 2),
]


@pytest.mark.parametrize(("formula", "rule", "degree"), RULES, ids=str)
def test_polynomials_match_lm_in_each_cell(data, formula, rule, degree):
    fit = pr.fit(formula, data, partition=rule, degree=degree, weights="wt")
    x, cell, terms = data[formula[4:].split(" + ")], fit.apply(), len(fit.params) // len(fit.cells)
    for place, number in enumerate(fit.cells.index):
        expected = r(
            """
            centred <- sweep(x, 2, apply(x, 2, weighted.mean, wt))
            terms <- poly(centred, degree = degree, raw = TRUE)
            m <- lm(y ~ terms[, order(attr(terms, "degree")), drop = FALSE], weights = wt)
            list(coef = coef(m), se = sqrt(diag(sandwich::vcovHC(m, "HC2"))), fitted = fitted(m))
            """,
            x=x[cell == number],
            y=data.y[cell == number],
            wt=data.wt[cell == number],
            degree=degree,
        )
        own = slice(place * terms, (place + 1) * terms)
        # R lists the terms of one degree in another order.
        ours, theirs = np.argsort(fit.params.to_numpy()[own]), np.argsort(expected["coef"])
        assert_allclose(fit.params.to_numpy()[own][ours], expected["coef"][theirs], rtol=EXACT)
        assert_allclose(fit.bse.to_numpy()[own][ours], expected["se"][theirs], rtol=EXACT)
        assert_allclose(fit.fittedvalues[cell == number], expected["fitted"], rtol=EXACT)


SPLINE = """
knots <- c(rep(min(x), p + 1), rep(edges, each = p + 1 - s), rep(max(x), p + 1))
m <- lm(y ~ 0 + cbind(splines::splineDesign(knots, x, p + 1), W), weights = wt)
V <- sandwich::vcovHC(m, "HC2")
L <- cbind(splines::splineDesign(knots, new, p + 1, derivs = deriv), matrix(0, length(new), 4))
list(coef = coef(m), vcov = V, mean = drop(L %*% coef(m)), se = sqrt(rowSums((L %*% V) * L)))
"""


@pytest.mark.parametrize(("p", "s", "deriv"), [(1, 1, 0), (2, 1, 1), (2, 2, 0), (3, 3, 2)])
def test_splines_and_their_corrections_match_spline_design(data, p, s, deriv):
    options = {"controls": CONTROLS, "weights": "wt", "degree": p, "smoothness": s}
    options["correction"] = "cells"
    fit, new = pr.fit("y ~ x", data, partition=SIX, **options), np.linspace(0.1, 1.1, 17)
    values = {"edges": fit.partition.edges, "new": new, "deriv": deriv}
    expected = in_r(SPLINE, data, fit, p=p, s=s, **values)
    corrected = in_r(SPLINE, data, fit, p=p + 1, s=s + 1, **values)
    frame = fit.get_prediction(new, deriv=deriv).summary_frame()
    assert_matches(fit, expected)
    assert_allclose(frame["mean"], expected["mean"], rtol=EXACT)
    assert_allclose(frame["mean_corrected"], corrected["mean"], rtol=EXACT)
    assert_allclose(frame["mean_se"], corrected["se"], rtol=EXACT)


def test_grid_splines_match_a_tensor_product(data):
    data = data.assign(z=(data.order + 0.5) / len(data), x=data.x / 1.25)
    fit = pr.fit("y ~ x + z", data, partition=pr.Cubic(0.25, offset=[0, 0]), degree=2, smoothness=2)
    code = """
    axis <- function(v) splines::bs(v, knots = 1:3 / 4, degree = 2, intercept = TRUE)
    fitted(lm(y ~ 0 + axis(x):axis(z)))
    """
    assert_allclose(fit.fittedvalues, in_r(code, data, fit), rtol=EXACT)


@pytest.mark.parametrize("effects", ["g", "g + t", "g + t + h", "g:h + t"])
@pytest.mark.parametrize(
    ("cluster", "vcov"), [(None, "'hetero'"), ("g", "~g"), ("h", "~h"), (["g", "t"], "~g + t")]
)
def test_absorbed_effects_match_fixest(data, effects, cluster, vcov):
    options = {"controls": "w", "weights": "wt", "absorb": effects, "cluster": cluster}
    fit = pr.fit("y ~ x", data, partition=SIX, **options)
    code = f"""
    m <- fixest::feols(y ~ factor(cell) + w | {effects.replace(":", "^")},
      data.frame(y, cell, w, g, t, h), weights = wt, fixef.tol = 1e-11, fixef.rm = "none")
    V <- vcov(m, {vcov}, ssc = fixest::ssc(G.df = "conventional"), vcov_fix = FALSE)
    list(coef = coef(m), vcov = V[, ], fitted = fitted(m))
    """
    expected = in_r(code, data, fit)
    steps = np.eye(7)[1:] - np.outer([1] * 5 + [0], np.eye(7)[0])
    assert_allclose(steps @ fit.params, expected["coef"], rtol=EXACT)
    # Two-way variances can be negative, and cov_params() would then hide them as NaN.
    covariance = fit._estimation.measured(estimate).estimate.uncertainty.covariance.dense(
        np.arange(7)
    )
    assert_allclose(np.diag(steps @ covariance @ steps.T), np.diag(expected["vcov"]), rtol=EXACT)
    assert_allclose(fit.fittedvalues, expected["fitted"], rtol=0, atol=EXACT)


@pytest.mark.parametrize("effects", ["g", "order + t", "g:h + t"])
@pytest.mark.parametrize(
    ("cluster", "vcov"), [(None, "'hetero'"), ("g", "~g"), (["g", "t"], "~g + t")]
)
@pytest.mark.parametrize(
    ("y", "options", "call"),
    [
        ("count", {"family": "poisson", "exposure": "exposure"}, "fepois(offset = log(exposure),"),
        ("binary", {"family": "logit"}, "feglm(family = 'logit',"),
    ],
    ids=["poisson", "logit"],
)
def test_absorbed_glms_match_fixest(data, effects, cluster, vcov, y, options, call):
    # With about four rows a level, many levels are dropped.
    data = data.assign(order=data.order**2 // 4000)
    options = options | {"controls": "w", "weights": "wt", "absorb": effects, "cluster": cluster}
    fit = pr.fit(f"{y} ~ x", data, partition=SIX, **options)
    code = f"""
    m <- fixest::{call} fml = {y} ~ factor(cell) + w | {effects.replace(":", "^")},
      data = data.frame({y}, cell, w, g, t, h, order), weights = wt, notes = FALSE,
      fixef.tol = 1e-11, glm.tol = 1e-12, glm.iter = 100, fixef.rm = "perfect_fit")
    V <- vcov(m, {vcov}, ssc = fixest::ssc(G.df = "conventional"), vcov_fix = FALSE)
    list(coef = coef(m), vcov = V[, ], fitted = fitted(m))
    """
    expected = in_r(code, data, fit, cell=fit.apply(data))
    steps = np.eye(7)[1:] - np.outer([1] * 5 + [0], np.eye(7)[0])
    assert_allclose(steps @ fit.params, expected["coef"], rtol=ITERATIVE)
    covariance = fit._estimation.measured(estimate).estimate.uncertainty.covariance.dense(
        np.arange(7)
    )
    variances = np.diag(steps @ covariance @ steps.T)
    assert_allclose(variances, np.diag(expected["vcov"]), rtol=ITERATIVE)
    assert_allclose(fit.fittedvalues, expected["fitted"], rtol=ITERATIVE)


FAMILIES = {
    "logit": ("binary", "binomial()", {}),
    "probit": ("binary", "binomial('probit')", {}),
    "poisson": ("count", "poisson(), offset = log(exposure)", {"exposure": "exposure"}),
}
# sandwich's own bread is the expected Hessian, so it is given the observed one.
OBSERVED_PROBIT = """
    class(m) <- c("observed", class(m))
    registerS3method("bread", "observed", envir = asNamespace("sandwich"), function(x, ...) {
        eta <- x$linear.predictors
        sign <- 2 * x$y - 1
        mills <- sign * dnorm(eta) / pnorm(sign * eta)
        nobs(x) * solve(crossprod(model.matrix(x), model.matrix(x) * mills * (mills + eta)))
    })
"""


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", ["nonrobust", "HC0", "HC2", "CR1", "HAC"])
def test_families_match_glm(data, family, name):
    (y, call, extra), (options, covariance) = FAMILIES[family], COVARIANCES[name]
    options = options | extra | {"controls": CONTROLS, "family": family, "cov_type": name}
    fit = pr.fit(f"{y} ~ x", data, partition=SIX, **options)
    code = f"""
    m <- glm({y} ~ 0 + X, {call}, control = list(epsilon = 1e-14, maxit = 100))
    m <- update(m, start = coef(m))
    if ({str(family == "probit" and name != "nonrobust").upper()}) {{{OBSERVED_PROBIT}}}
    list(coef = coef(m), vcov = {covariance}, fitted = fitted(m))
    """
    # The weights only say where the controls are centred.
    expected = in_r(code, data.assign(wt=data.exposure if "exposure" in extra else 1.0), fit)
    assert_matches(fit, expected, ITERATIVE)
    assert_allclose(fit.fittedvalues, expected["fitted"], rtol=ITERATIVE)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.83])
def test_quantile_fits_match_rq(data, level):
    fit = pr.fit("y ~ x", data, partition=SIX, controls=CONTROLS, weights="wt", quantile=level)
    expected = in_r("coef(quantreg::rq(y ~ 0 + X, q, weights = wt))", data, fit, q=level)
    assert_allclose(fit.params, expected, rtol=ITERATIVE)


def test_quantile_errors_are_powells_sandwich_in_each_cell(data):
    fit = pr.fit("y ~ x", data[:1194], partition=SIX, degree=1, quantile=0.35)
    code = """
    powell <- function(d) {
      X <- cbind(1, d$x - mean(d$x)); m <- quantreg::rq.fit(X, d$y, 0.35); e <- m$residuals
      h <- 1.06 * min(sd(e), IQR(e, type = 1) / 1.34) * nrow(d)^-0.2
      B <- solve(crossprod(X, drop(dnorm(e / h) / h * ifelse(abs(e) < 1e-9, 0.1, 1)) * X))
      c(m$coefficients, sqrt(diag(0.35 * 0.65 * B %*% crossprod(X) %*% B)))
    }
    t(sapply(split(data.frame(x, y), cell), powell))
    """
    expected = in_r(code, data[:1194], fit)
    assert_allclose(fit.params, expected[:, :2].ravel(), rtol=ITERATIVE)
    assert_allclose(fit.bse, expected[:, 2:].ravel(), rtol=ITERATIVE)
