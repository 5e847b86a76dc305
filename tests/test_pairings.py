"""Every rule with every fit and option: an answer that dense algebra confirms, or a refusal.

The reference takes only the cell of each row from a fit, and builds the whole design itself.
"""

import io
import pickle
import re
import traceback
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import combinations, combinations_with_replacement

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import optimize, special
from scipy.interpolate import BSpline

import partreg as pr
from partreg.fitting.combinations import DASK, RESTRICTIONS, in_use
from partreg.fitting.options import read_loss

ROWS, LAGS, LEVEL = 480, 3, 0.4
RULES = {
    "EqualCount": ("x", pr.EqualCount(3)),
    "KSpacing": ("x", pr.KSpacing(120)),
    "KThreshold": ("x", pr.KThreshold(120)),
    "Edges": ("x", pr.Edges([0.3, 0.6], closed="left")),
    "Dyadic": ("x", pr.Dyadic(1)),
    "Voronoi on a line": ("x", pr.Voronoi(3)),
    "Gessaman": ("x + z", pr.Gessaman(2)),
    "Cubic": ("x + z", pr.Cubic(0.5, offset=[0, 0])),
    "Cubic, optimal": ("x", pr.Cubic(0.9, offset="optimal")),
    "Voronoi": ("x + z", pr.Voronoi(3)),
    "Tree": ("x + z", pr.Tree(leaves=2, min_leaf=45)),
    "Tree, oblique": ("x + z", pr.Tree(leaves=2, min_leaf=45, oblique=True)),
    "Tree, mixed": ("x + kind", pr.Tree(leaves=2, min_leaf=45)),
    "OptimalTree": ("x + z", pr.OptimalTree(leaves=2, min_leaf=45)),
    "Levels": ("kind", pr.Levels()),
}
MORE_RULES = {
    "automatic intervals": ("x", None),
    "automatic boxes": ("x + z", None),
    "breaks": ("x", pr.EqualCount(4, breaks=[0.5])),
    "sort": ("x", pr.EqualCount(3, within="month")),
    "reference rows": ("x", pr.EqualCount(3, reference="listed")),
    "Edges on a grid": ("x + z", pr.Edges({"x": [0.5], "z": [0.4]})),
    "OptimalTree, monotone": ("x", pr.OptimalTree(leaves=3, min_leaf=45, monotone="auto")),
    "Isotonic": ("tenths", pr.Isotonic(increasing=False, honest=True)),
}
EVERY_RULE = RULES | MORE_RULES
FITS = {
    "means": {},
    "lines, weighted": {"degree": 1, "weights": "wt"},
    "quadratics": {"degree": 2},
    "spline": {"degree": 2, "smoothness": 2, "controls": "w"},
    "controls": {"controls": "w + h"},
    "absorb": {"degree": 1, "absorb": "h + firm", "controls": "w", "weights": "wt"},
    "logit": {"family": "logit", "controls": "w"},
    "poisson": {"family": "poisson", "degree": 1, "exposure": "hours", "weights": "wt"},
    "quantile": {"quantile": LEVEL, "degree": 1, "controls": "w", "weights": "wt"},
    "by": {"by": "side"},
}
COVARIANCES = {
    **{name: {"cov_type": name} for name in ("nonrobust", "HC0", "HC1", "HC2", "HC3")},
    **{name: {"cov_type": name, "cluster": "g"} for name in ("CR0", "CR1", "CR2")},
    "two-way": {"cov_type": "CR1", "cluster": ["g", "g2"]},
    "HAC": {"cov_type": "HAC", "maxlags": LAGS},
}
OPTIONS = {
    "treatment": {"treatment": "treated"},
    "gaps": {"missing": "keep"},
    "counts": {"freq_weights": "copies"},
    "trials": {"trials": "attempts", "family": "logit"},
    "survey": {"strata": "stratum", "cluster": "g", "weights": "wt"},
    "correction": {"correction": "cells"},
    "absorbed poisson": {"absorb": "firm", "family": "poisson"},
    "by": {"by": "side"},
    "Dask": {"blocks": 2},
}
FAMILIES = {"logit": sm.families.Binomial(), "poisson": sm.families.Poisson()}


def draw():
    rng = np.random.default_rng(0)
    x, z, hours = rng.random((3, ROWS))
    levels = {"g": 24, "g2": 30, "firm": 6, "side": 2}
    data = pd.DataFrame({name: rng.integers(0, count, ROWS) for name, count in levels.items()})
    data = data.assign(x=x, z=z, w=rng.normal(size=ROWS), wt=rng.uniform(0.5, 2, ROWS))
    data = data.assign(h=rng.choice(list("abc"), ROWS), kind=rng.choice(list("pqr"), ROWS))
    signal = np.sin(4 * x) * (1 + z) / 2 + 0.3 * data.w
    noise = rng.normal(size=ROWS) + rng.normal(size=24)[data.g] + rng.normal(size=30)[data.g2]
    return data.assign(
        y=signal + noise / 2,
        hours=hours + 1,
        logit=1.0 * (signal + rng.logistic(size=ROWS) > 0),
        poisson=rng.poisson((hours + 1) * np.exp(signal)),
        attempts=(attempts := rng.integers(1, 6, ROWS)),
        successes=rng.binomial(attempts, special.expit(signal)),
        treated=rng.integers(0, 2, ROWS),
        copies=rng.integers(1, 3, ROWS),
        month=rng.integers(0, 4, ROWS),
        listed=rng.random(ROWS) < 0.6,
        lacking=rng.random(ROWS) < 0.15,
        stratum=data.g // 8,
        tenths=x.round(1),
    )


DATA = draw()


def response(options):
    return "successes" if "trials" in options else options.get("family", "y")


def fit(rule, options, data=DATA):
    (predictors, partition), options = EVERY_RULE[rule], dict(options)
    if blocks := options.pop("blocks", 0):
        data = dd.from_pandas(data, npartitions=blocks)
    results = pr.fit(f"{response(options)} ~ {predictors}", data, partition=partition, **options)
    return results[1] if "by" in options else results


def restricted(rule, options):
    """Return what the table of options says against these, as a pattern, or nothing."""
    traits = (EVERY_RULE[rule][1] or pr.Rule()).traits()
    options = options | {"within": traits.within, "reference": traits.reference}
    used = in_use(options, read_loss(options.get("family"), options.get("quantile")))
    used |= {DASK} if "blocks" in options else set()
    return "|".join(re.escape(found) for row in RESTRICTIONS if (found := row.broken_by(used)))


def refusal(rule, options):
    """Return what the error must say, if the pairing has no answer."""
    if "smoothness" in options and ("Tree" in rule or rule in ("Gessaman", "Voronoi", "Levels")):
        return restricted(rule, options) or "smoothness needs intervals or a grid"
    return restricted(rule, options)


def curve_columns(results, rule, options, rows, at):
    """Return the functions of x at the points ``at``, for a fit to ``rows``."""
    numeric = [name for name in EVERY_RULE[rule][0].split(" + ") if name != "kind"]
    degree = options.get("degree", 0)
    if "smoothness" in options:
        columns = np.ones((len(at), 1))
        for name, edges in zip(numeric, results.partition.lattice().edges, strict=True):
            inner = edges[(edges > rows[name].min()) & (edges < rows[name].max())]
            knots = np.r_[[-1.0] * (degree + 1), inner, [2.0] * (degree + 1)]
            own = BSpline.design_matrix(at[name], knots, degree).toarray()
            columns = (columns[:, :, None] * own[:, None]).reshape(len(at), -1)
        return columns
    terms = [t for d in range(degree + 1) for t in combinations_with_replacement(numeric, d)]
    cell, columns = results.apply(at).to_numpy(), []
    for number, own in rows.groupby(results.apply(rows)):
        centred = (at[numeric] - np.average(own[numeric], 0, own.weight)).to_dict("series")
        columns += [(cell == number) * np.prod([centred[n] for n in t], axis=0) for t in terms]
    return np.column_stack(columns)


@dataclass
class Reference:
    rows: pd.DataFrame
    design: np.ndarray
    y: np.ndarray
    functions: int
    options: dict

    @classmethod
    def of(cls, results, rule, options, data=DATA):
        given, rows = results._estimation.rows, data.loc[results.resid.index]
        if given.estimating is not None:
            rows = rows[given.estimating.kept(given.data.in_memory())]
        rows = rows.assign(weight=rows.wt / rows.wt.mean() if "weights" in options else 1.0)
        trials = rows.attempts if "trials" in options else 1
        rows = rows.assign(weight=rows.weight * trials)
        if rule == "sort":
            together = rows.weight.groupby([results.apply(rows), rows.month])
            rows = rows.assign(weight=rows.weight / together.transform("sum"))
        curve = curve_columns(results, rule, options, rows, rows)
        effect = [curve * rows[["treated"]].to_numpy()] if "treatment" in options else []
        names = " + ".join(options.get(side, "") for side in ("controls", "absorb")).split()
        others = rows[[name for name in names if name != "+"]]
        if len(others.columns):
            factors = [name for name in others if name != "w"]
            others = pd.get_dummies(others, columns=factors, drop_first=True, dtype=float)
        # Controls are held at their mean, over all the rows that estimate.
        design = np.hstack([*effect, curve, others - np.average(others, 0, rows.weight)])
        y = (rows[response(options)] / trials).to_numpy()
        return cls(rows, design, y, curve.shape[1], options)

    def solve(self):
        """Return the coefficients, the fitted values, and each row's score and curvature."""
        design, y, weights = self.design, self.y, self.rows.weight.to_numpy()
        if "family" in self.options:
            family = FAMILIES[self.options["family"]]
            exposure = self.rows.hours.to_numpy() if "exposure" in self.options else None
            found = sm.GLM(y, design, family, exposure=exposure, var_weights=weights).fit(tol=1e-13)
            mean = found.fittedvalues
            return found.params, mean, weights * (y - mean), weights * family.variance(mean)
        root = np.sqrt(weights)
        coefficients = np.linalg.lstsq(design * root[:, None], y * root)[0]
        fitted = design @ coefficients
        return coefficients, fitted, weights * (y - fitted), weights

    def solve_quantile(self, results):
        """Return the same from the dual linear program, with the fit's own bandwidths."""
        design, y, weights = self.design, self.y, self.rows.weight.to_numpy()
        bounds = np.outer(weights, [LEVEL - 1, LEVEL])
        dual = optimize.linprog(-y, A_eq=design.T, b_eq=np.zeros(design.shape[1]), bounds=bounds)
        coefficients = -dual.eqlin.marginals
        residuals = y - design @ coefficients
        width = results._estimation.fitted.loss.bandwidth[results.apply(self.rows)]
        density = np.exp(-((residuals / width) ** 2) / 2) / np.sqrt(2 * np.pi) / width
        density[np.abs(residuals) < 1e-8] /= 10
        score = weights * (LEVEL - (residuals < 1e-8))
        return coefficients, y - residuals, score, weights * density

    def covariance(self, name, score, curvature):
        design, (n, k) = self.design, self.design.shape
        bread = np.linalg.inv(design.T @ (design * curvature[:, None]))
        if name == "nonrobust":
            return bread * (1 if "family" in self.options else score**2 @ (1 / curvature) / (n - k))
        root = np.sqrt(curvature)
        rooted = design * root[:, None]
        if name == "HAC":
            # A sort's four months get one lag by default.
            time = np.arange(n) if "maxlags" in self.options else self.rows.month.to_numpy()
            lag = np.abs(np.subtract.outer(time, time))
            together = np.maximum(1 - lag / (self.options.get("maxlags", 1) + 1), 0)
        elif name == "stratified":
            # Each stratum has eight clusters, whether or not the fit has rows in them all.
            g, stratum = self.rows.g.to_numpy(), self.rows.stratum.to_numpy()
            together = (8 * np.equal.outer(g, g) - np.equal.outer(stratum, stratum)) / 7
        elif name.startswith("HC"):
            power = {"HC2": 1, "HC3": 2}.get(name, 0)
            leverage = ((rooted @ bread) * rooted).sum(axis=1)
            together = np.diag((n / (n - k) if name == "HC1" else 1) / (1 - leverage) ** power)
        elif name == "two-way":
            g, g2 = self.rows.g.to_numpy(), self.rows.g2.to_numpy()
            together = self.scaled(g) + self.scaled(g2) - self.scaled(100 * g + g2)
        else:
            g = self.rows.g.to_numpy()
            together = self.scaled(g) if name == "CR1" else np.equal.outer(g, g)
            score = score.copy()
            for own in (g == level for level in np.unique(g) if name == "CR2"):
                hat = rooted[own] @ bread @ rooted[own].T
                values, vectors = np.linalg.eigh(np.eye(len(hat)) - hat)
                score[own] = root[own] * (vectors / values**0.5 @ vectors.T @ (score / root)[own])
        scores = design * score[:, None]
        return bread @ (scores.T @ together @ scores) @ bread

    def scaled(self, codes):
        (n, k), count = self.design.shape, len(np.unique(codes))
        return np.equal.outer(codes, codes) * count / (count - 1) * (n - 1) / (n - k)


def check_against_reference(results, rule, options, name, solved):
    # Clusters change an honest split. Otherwise one solution serves every covariance.
    key = results.apply().to_numpy().tobytes(), results.params.to_numpy().tobytes()
    if key not in solved:
        reference = Reference.of(results, rule, options)
        found = reference.solve_quantile(results) if "quantile" in options else reference.solve()
        solved[key] = reference, *found
    reference, coefficients, fitted, score, curvature = solved[key]
    covariance = replace(reference, options=options).covariance(name, score, curvature)
    close = {"rtol": 2e-5, "atol": 1e-6, "err_msg": name}
    assert (results.nobs, results.df_resid) == (len(fitted), len(fitted) - len(coefficients))
    assert_allclose(results.fittedvalues[reference.rows.index], fitted, **close)
    if "smoothness" in options:
        centres = results.cells.filter(like="_mean").rename(columns=lambda name: name[:-5])
        picks = curve_columns(results, rule, options, reference.rows, centres)
        own = slice(reference.functions)
        variance = np.diag(picks @ covariance[own, own] @ picks.T)
        assert_allclose(results.cells.estimate, picks @ coefficients[own], **close)
        assert_allclose(results.cells.se**2, np.where(variance > 0, variance, np.nan), **close)
        return
    own = slice(len(results.params))
    known = np.diag(covariance)[own] > 0
    expected = np.where(np.outer(known, known), covariance[own, own], np.nan)
    assert_allclose(results.params, coefficients[own], **close)
    assert_allclose(results.cov_params(), expected, **close)


@pytest.mark.parametrize("kind", FITS)
@pytest.mark.parametrize("rule", RULES)
def test_every_covariance_is_right_or_refused(rule, kind):
    solved = {}
    for name, errors in COVARIANCES.items():
        options = FITS[kind] | errors
        if message := refusal(rule, options):
            with pytest.raises(ValueError, match=message):
                fit(rule, options)
        else:
            check_against_reference(fit(rule, options), rule, options, name, solved)


def check_predictions(results, new, options):
    frame = results.get_prediction(new).summary_frame()
    assert_array_equal(frame["mean"], results.predict(new))
    assert_array_equal(frame.cell, results.apply(new))
    assert (frame.mean_ci_lower < frame.mean_corrected).all()
    assert (frame.mean_corrected < frame.mean_ci_upper).all()
    if "family" not in options:
        assert (frame.obs_ci_lower < frame["mean"]).all()
        assert (frame["mean"] < frame.obs_ci_upper).all()
    band = results.conf_band(new=new)
    assert_allclose(band.estimate, frame.mean_corrected)
    assert (band.upper - band.lower > frame.mean_ci_upper - frame.mean_ci_lower).all()
    if options.get("degree") and "x" in new:
        up, down = (results.predict(new.assign(x=new.x + step)) for step in (1e-6, -1e-6))
        assert_allclose(results.predict(new, deriv="x"), (up - down) / 2e-6, rtol=1e-5, atol=1e-6)
    else:
        with pytest.raises(ValueError, match="deriv"):
            results.predict(new, deriv="x")


def check_tests(results, predictors):
    first = np.eye(len(results.params))[0]
    assert_allclose(results.t_test(first).pvalue, results.pvalues.iloc[0])
    assert_allclose(results.wald_test(first).pvalue, results.pvalues.iloc[0])
    assert 0 < results.test_polynomial(0).pvalue <= 1
    if predictors == ["x"]:
        assert 0 < results.test_shape("concave").pvalue <= 1
    else:
        with pytest.raises(ValueError, match="one numeric predictor"):
            results.test_shape("concave")


def check_distributions(results, reference, new, options):
    if {"controls", "absorb", "exposure"} & set(options):
        for method in (results.quantile, results.cdf, results.cell_quantiles):
            with pytest.raises(ValueError, match="quantile="):
                method(0.5)
        return
    cells = dict(list(reference.rows.groupby(results.apply(reference.rows))))
    own = [cells[cell] for cell in results.apply(new)]
    quantiles = [np.quantile(c.y, 0.3, weights=c.weight, method="inverted_cdf") for c in own]
    shares = [np.average(c.y <= 0.2, weights=c.weight) for c in own]
    found = results.quantile(0.3, new)[0.3]
    if options.get("degree") and "kind" not in new:
        assert (np.diag(results.cdf(found + 1e-9, new)) >= 0.3).all()
        assert (np.diag(results.cdf(found - 1e-9, new)) < 0.3).all()
    elif not options.get("degree"):
        assert_array_equal(found, quantiles)
        assert_allclose(results.cdf(0.2, new)[0.2], shares)
    table = results.cell_quantiles(0.3).set_index("cell").loc[results.apply(new)]
    assert_array_equal(table.estimate, quantiles)
    assert ((table.ci_lower <= table.estimate) & (table.estimate <= table.ci_upper)).all()


def check_copies(results, new):
    file = io.BytesIO()
    results.save(file, keep_data=True)
    expected = results.get_prediction(new).summary_frame()
    for copy in (pr.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(results))):
        assert_frame_equal(copy.cells, results.cells)
        assert_frame_equal(copy.get_prediction(new).summary_frame(), expected)


@pytest.mark.parametrize("kind", FITS)
@pytest.mark.parametrize("rule", RULES)
def test_every_method_answers_or_refuses(rule, kind):
    # The default covariances take turns, so that each meets every rule and every fit.
    turns = [{}, {"cluster": "g"}, {"cov_type": "HAC"}]
    options = FITS[kind] | turns[(list(RULES).index(rule) + list(FITS).index(kind)) % len(turns)]
    if message := refusal(rule, options):
        with pytest.raises(ValueError, match=message):
            fit(rule, options)
        return
    results, predictors = fit(rule, options), RULES[rule][0].split(" + ")
    reference = Reference.of(results, rule, options)
    new = reference.rows[predictors].head(8)
    check_predictions(results, new, options)
    check_tests(results, predictors)
    check_distributions(results, reference, new, options)
    check_copies(results, new)
    assert_array_equal(
        results.diagnostics().n, results.apply(reference.rows).value_counts().sort_index()
    )
    assert all(label in results.summary().as_csv() for label in results.cells.rule)
    assert results.conditions().cells >= len(results.cells)
    assert_allclose(results.plot_data("forest").estimate, results.cells.estimate)


def refusals(rule, options):
    """Return the causes, one of which the error must name, if the options have no answer."""
    has, several = options.__contains__, "+" in EVERY_RULE[rule][0]
    causes = {
        "orders the means of y": has("treatment") and re.search("monotone|Isotonic", rule),
        "lacks one of several": has("missing") and several and not re.search("Tree|auto", rule),
        "oblique splits": has("missing") and "oblique" in rule,
    }
    return restricted(rule, options) or "|".join(cause for cause in causes if causes[cause])


def check_options_against_reference(results, rule, options, data):
    reference, close = Reference.of(results, rule, options, data), {"rtol": 2e-5, "atol": 1e-6}
    rows, own = reference.rows, slice(reference.functions)
    coefficients, fitted, score, curvature = reference.solve()
    covariance = reference.covariance(results.cov_type, score, curvature)[own, own]
    assert_allclose(results.fittedvalues[rows.index], fitted, **close)
    # Where the effects are held is a convention, so with them only differences are compared.
    picks = np.eye(reference.functions)
    picks = np.diff(picks, axis=0) if "absorb" in options else picks
    assert_allclose(picks @ results.params.iloc[own], picks @ coefficients[own], **close)
    found = results.cov_params().to_numpy()[own, own]
    assert_allclose(picks @ found @ picks.T, picks @ covariance @ picks.T, **close)
    if "treatment" in options:
        effects = curve_columns(results, rule, options, rows, rows) @ coefficients[own]
        assert_allclose(results.average().estimate, np.average(effects, weights=rows.weight))
    if "weights" not in options and rule != "sort":
        y = rows[response(options)]
        y = np.column_stack([y, rows.attempts - y]) if "trials" in options else y
        # statsmodels writes the trials into the family.
        family = deepcopy(FAMILIES.get(options.get("family")))
        model = sm.GLM(y, reference.design, family) if family else sm.OLS(y, reference.design)
        assert_allclose(results.llf, model.fit().llf)


def answers(results, new):
    """Return each method's numbers, or None where it refuses in words of its own."""
    methods = {
        "cells": lambda: results.cells.select_dtypes("number"),
        "predict": lambda: results.predict(new),
        "get_prediction": lambda: results.get_prediction(new).summary_frame(),
        "conf_band": lambda: results.conf_band(new=new)[["lower", "upper"]],
        "quantile": lambda: results.quantile(0.3, new),
        "average": results.average,
        "spread": results.spread,
        "jump": results.jump,
        "fit_polynomial": lambda: results.fit_polynomial(1).bse,
        "scorecard": lambda: results.scorecard().woe,
        "llf": lambda: results.llf,
        "plot_data": lambda: results.plot_data("forest").estimate,
    }
    found = dict.fromkeys(methods)
    for name, method in methods.items():
        try:
            found[name] = np.array(method(), dtype=float)
        except ValueError as error:
            frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
            assert frame.f_globals["__name__"].startswith("partreg"), name
    return found


def check_options(rule, names):
    options = {key: value for name in names for key, value in OPTIONS[name].items()}
    data = DATA
    if "missing" in options:
        data = DATA.assign(**DATA[["x", "tenths", "kind"]].mask(DATA.lacking, axis=0))
    if message := refusals(rule, options):
        with pytest.raises(ValueError, match=message):
            fit(rule, options, data)
        return
    results = plain = fit(rule, options, data)
    # Counts and Dask must change nothing against the same rows, written out in memory.
    if {"freq_weights", "blocks"} & set(options):
        if options.pop("freq_weights", None):
            data = data.loc[data.index.repeat(data.copies)].reset_index(drop=True)
        options.pop("blocks", None)
        plain = fit(rule, options, data)
    # A copy made before anything is measured has to measure for itself.
    file = io.BytesIO()
    copy = pickle.loads(pickle.dumps(results))
    results.save(file, keep_data="Dask" not in names)
    check_options_against_reference(plain, rule, options, data)
    new = data.drop(columns="firm").head(12)
    expected, found = answers(plain, new), answers(copy, new)
    for name, values in expected.items():
        if found[name] is None:
            assert values is None or (name == "jump" and "Dask" in names), name
        else:
            assert_allclose(found[name], values, rtol=1e-5, atol=1e-7, err_msg=name)
    assert np.isfinite(expected["predict"]).all()
    if "treatment" in options and EVERY_RULE[rule][0] == "x":
        for kind in "fan", "calibration":
            with pytest.raises(ValueError, match="not .* effects"):
                results.plot_data(kind)
    loaded = pr.load(io.BytesIO(file.getvalue()))
    assert loaded.summary().as_csv() == results.summary().as_csv()


@pytest.mark.parametrize("turn", range(5))
@pytest.mark.parametrize("rule", EVERY_RULE)
def test_options_are_right_or_refused(rule, turn):
    # The rules take turns, so that each option and each pair of them meets two rules or three.
    choices = [*combinations(OPTIONS, 1), *combinations(OPTIONS, 2)]
    check_options(
        rule, choices[(list(EVERY_RULE).index(rule) + len(EVERY_RULE) * turn) % len(choices)]
    )
