"""Frequency weights give what the rows that they stand for would."""

import tracemalloc
from dataclasses import dataclass

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import partreg as pr


@dataclass(frozen=True)
class AtTheMean(pr.Rule):
    """A user's rule that knows of neither weights nor counts."""

    def build(self, training):
        return pr.Edges([training.x[0].mean()]).build(training)


ON_A_LINE = [
    *(pr.EqualCount(), pr.EqualCount(4), pr.KSpacing(), pr.KSpacing(70), pr.Edges([0.4])),
    *(pr.KThreshold(weight=lambda y: 1 + abs(y)), pr.Dyadic(), pr.Voronoi(3), pr.Cubic()),
    *(pr.Cubic(0.4, "optimal"), pr.OptimalTree(3, min_leaf=25), pr.OptimalTree(), AtTheMean()),
    *(pr.Isotonic(), pr.OptimalTree(4, min_leaf=60, monotone="auto"), pr.EqualCount(breaks=[0.5])),
    *(pr.EqualCount(3, within="t"), pr.EqualCount(3, weighted=False, reference="d")),
]
ON_A_PLANE = [
    *(pr.Gessaman(), pr.Gessaman(2), pr.Voronoi(3), pr.Tree(), pr.Tree(4, min_leaf=30)),
    *(pr.Tree(3, honest=False), pr.OptimalTree(max_depth=2, min_leaf=20)),
    pr.Tree(3, oblique=True),
]
RULES = [("x", rule) for rule in ON_A_LINE] + [("x + z", rule) for rule in ON_A_PLANE]
FITS = [
    ("y", {}),
    ("y", {"degree": 1}),
    ("y", {"controls": "w + C(h)", "at": "median"}),
    ("y", {"absorb": "firm"}),
    ("y", {"treatment": "d"}),
    ("y", {"quantile": 0.4}),
    ("y", {"quantile": 0.5, "controls": "w"}),
    ("claims", {"quantile": 0.7}),
    ("y", {"missing": "keep", "correction": "cells"}),
    ("event", {"family": "logit"}),
    ("event", {"family": "logit", "absorb": "firm"}),
    ("event", {"family": "logit", "controls": "w"}),
    ("claims", {"family": "poisson", "exposure": "years"}),
    ("claims", {"family": "quasibinomial", "trials": "policies"}),
]
ERRORS = [
    {},
    *({"cov_type": name} for name in ("nonrobust", "HC1", "HC3")),
    *({"cluster": ways} for ways in ("g", ["g", "t"])),
    {"cov_type": "HAC", "time": "t"},
    {"strata": "h"},
    {"strata": "h", "cluster": "g"},
]


def counted(seed, rows=500, most=5):
    """Return a table with ties, so that no cell fits exactly and has rounding for its error."""
    rng = np.random.default_rng(seed)
    x, z = rng.integers(0, 20, rows) / 19, rng.integers(0, 3, rows) / 2
    w = rng.normal(size=rows)
    y = np.sin(5 * x) + z + 0.3 * w + rng.normal(size=rows) / 2
    labels = {"g": 15, "t": 12, "h": 3, "d": 2, "firm": 150}
    data = pd.DataFrame({name: rng.integers(0, size, rows) for name, size in labels.items()})
    data = data.assign(x=x, z=z, w=w, y=y, wt=rng.lognormal(0, 0.5, rows))
    data = data.assign(event=1 * (y + rng.logistic(size=rows) > 0.7), years=rng.uniform(1, 2, rows))
    data = data.assign(claims=rng.poisson(np.exp(y / 2)), f=rng.integers(0, most, rows))
    data["policies"] = data.claims + rng.integers(1, 5, rows)
    return data.assign(x=data.x.mask(rng.random(rows) < 0.02))


def expanded(data):
    return data.loc[data.index.repeat(data.f)].reset_index(drop=True)


def outcome(function):
    """Return what a function does, or that it refuses."""
    try:
        return function()
    except ValueError as error:
        return str(error).split(",")[0]


def readings(fit, new):
    return {
        "cells": lambda: fit.cells,
        "sizes": lambda: pd.Series([fit.nobs, fit.df_resid, fit.rsquared, fit.rsquared_adj]),
        "covariance": fit.cov_params,
        "freedom": lambda: fit.df_params,
        "intervals": lambda: fit.get_prediction(new).summary_frame(),
        "quantiles": lambda: fit.cell_quantiles([0.3, 0.8]),
        "cdf": lambda: fit.cdf([0.77], new),
        "band": fit.conf_band,
        "diagnostics": fit.diagnostics,
        "jump": fit.jump,
        "line": lambda: fit.fit_polynomial(1).bse,
        "spread": fit.spread,
        "average": fit.average,
        "scorecard": fit.scorecard,
        "conditions": lambda: pd.Series([fit.conditions().n, fit.conditions().wide_share]),
    }


def assert_same(found, expected, new):
    for (name, read), other in zip(
        readings(found, new).items(), readings(expected, new).values(), strict=True
    ):
        mine, theirs = outcome(read), outcome(other)
        if isinstance(mine, str) or isinstance(theirs, str):
            assert str(mine) == str(theirs), name
        else:
            mine, theirs = (pd.DataFrame(each).select_dtypes("number") for each in (mine, theirs))
            assert_allclose(mine, theirs, rtol=1e-5, atol=1e-7, err_msg=name)


def check(seed, rule, fit, errors, weights):
    data, formula = counted(seed), f"{fit[0]} ~ {rule[0]}"
    options = {"partition": rule[1], "weights": weights, **fit[1], **errors}
    found = outcome(lambda: pr.fit(formula, data, freq_weights="f", **options))
    expected = outcome(lambda: pr.fit(formula, expanded(data), **options))
    if isinstance(expected, str):
        assert found == expected
    else:
        assert_same(found, expected, data.dropna().head(9))
        assert found.summary().facts == expected.summary().facts


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 999), *map(st.sampled_from, (RULES, FITS, ERRORS, [None, "wt"])))
def test_counts_equal_expanded_rows(seed, rule, fit, errors, weights):
    check(seed, rule, fit, errors, weights)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("y ~ x", {"weights": "wt", "degree": 1, "smoothness": 1, "controls": "w + C(h)"}),
        ("y ~ x", {"partition": pr.Dyadic(), "cluster": "g"}),
        ("y ~ x + z", {"partition": pr.Tree(3)}),
    ],
)
def test_counts_on_dask_equal_expanded_rows_in_memory(formula, options):
    data = counted(1)
    # One block has only counts of 1, and one has no rows at all.
    data.loc[:124, "f"], data.loc[125:249, "f"] = 1, 0
    found = pr.fit(formula, dd.from_pandas(data, 4), freq_weights="f", **options)
    expected = pr.fit(formula, expanded(data), **options)
    for name in ("cells", "band") if "controls" in options else ("cells", "band", "quantiles"):
        tables = (readings(fit, None)[name]() for fit in (found, expected))
        pd.testing.assert_frame_equal(*tables, rtol=1e-6)
    assert found.summary().facts == expected.summary().facts


@pytest.mark.parametrize(("predictors", "rule"), [r for r in RULES if r[1] != AtTheMean()], ids=str)
def test_billions_of_rows_are_not_written_out(predictors, rule):
    if isinstance(rule, pr.KSpacing) and rule.k:
        rule = pr.KSpacing(10**9)
    data = counted(2, most=10**8).dropna()
    pr.fit(f"y ~ {predictors}", data.assign(f=data.f % 5), partition=rule, freq_weights="f")
    tracemalloc.start()
    fit = pr.fit(f"y ~ {predictors}", data, partition=rule, freq_weights="f")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    honest = rule.follows_y and rule.honest
    assert fit.nobs == pytest.approx(data.f.sum() / (1 + honest), rel=1e-3 * honest)


def test_an_honest_split_of_huge_counts_is_binomial():
    data = pd.DataFrame({"x": np.arange(600) // 2, "y": np.arange(600) % 2})
    data["f"] = 19_999 + 2 * data.y
    fit = pr.fit("y ~ x", data, partition=pr.Cubic(1, "optimal"), freq_weights="f")
    scores = (fit.cells.n - 20_000) / 100
    assert len(scores) == 300
    assert abs(scores.mean()) < 0.2
    assert 0.85 < scores.std() < 1.15


def test_groups_are_held_and_compared_as_expanded_rows_are():
    data, options = counted(3), {"by": "d", "controls": "w", "cluster": "g"}
    found = pr.fit("y ~ x", data, freq_weights="f", **options)
    expected = pr.fit("y ~ x", expanded(data), **options)
    pd.testing.assert_frame_equal(found.cells, expected.cells)
    pd.testing.assert_frame_equal(found.difference(0, 1), expected.difference(0, 1))


@pytest.mark.parametrize("errors", [{}, {"strata": "h", "cluster": "g"}])
@pytest.mark.parametrize(("response", "fit"), [FITS[0], FITS[-1]])
def test_a_saved_fit_keeps_its_counts_trials_and_strata(tmp_path, response, fit, errors):
    data = counted(4)
    fit = pr.fit(f"{response} ~ x", data, partition=pr.Tree(2), freq_weights="f", **fit, **errors)
    fit.save(tmp_path / "fit.partreg", keep_data=True)
    loaded = pr.load(tmp_path / "fit.partreg")
    assert_same(loaded, fit, data.dropna().head())
    assert str(loaded.summary()) == str(fit.summary())


def test_a_count_of_zero_drops_its_row_whatever_it_holds():
    data = pd.DataFrame({"x": ["a", "a", "b", "a"], "y": [1, 4, 9, np.nan], "f": [2, 1, 0, 0]})
    fit = pr.fit("y ~ x", data, freq_weights="f", missing="raise")
    assert_allclose(fit.cells[["n", "estimate", "se"]], [[3, 2, 1]])
    assert fit.resid.index.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"freq_weights": [1, -1, 2, 1]}, "must be 0 or more.* 1 row, such as -1"),
        ({"freq_weights": [1, 2.5, 2, 1]}, "whole numbers.*2.5.*go in weights="),
        ({"freq_weights": [1, np.inf, 2, 1]}, "whole numbers"),
        ({"freq_weights": [0, 0, 0, 0]}, "no rows are left"),
        ({"freq_weights": [1e12, 1, 1, 1]}, "the limit is"),
        ({"freq_weights": [1, 2, 2, 1], "cov_type": "HAC"}, "needs time="),
        ({"trials": 3}, "need a binomial family"),
        ({"trials": 2, "family": "logit"}, "y is above trials in 1 row, such as 3 out of 2"),
        ({"trials": 3.5, "family": "logit"}, "trials must be whole numbers"),
        ({"trials": [-1, 3, 3, 3], "family": "logit"}, "trials must be 0 or more"),
        (
            {"weights": [1, 2, 1, 1], "family": "poisson", "cov_type": "nonrobust"},
            "trials= or freq",
        ),
        ({"strata": list("aabb"), "cluster": [1, 2, 1, 1]}, "= 'b' has only one cluster"),
        ({"strata": list("aaab")}, "= 'b' has only one row"),
        ({"strata": list("aabb"), "cov_type": "HC1"}, "would ignore strata"),
        ({"strata": list("aabb"), "cluster": ["x", "y"]}, "one way of clustering"),
        ({"cov_type": "stratified"}, "needs strata="),
    ],
)
def test_bad_counts_and_strata_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        pr.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [0, 1, 2, 3]}, **options)


def test_a_share_of_successes_is_refused_with_trials():
    with pytest.raises(ValueError, match="the number of successes, and not their share"):
        pr.fit("y ~ x", {"x": [1, 2], "y": [0.5, 1]}, family="logit", trials=2)


@pytest.mark.parametrize("option", ["trials", "strata"])
def test_dask_refuses_trials_and_strata(option):
    with pytest.raises(ValueError, match=f"{option}= is not supported on a Dask"):
        pr.fit("claims ~ x", dd.from_pandas(counted(0), 2), **{option: "policies"})
