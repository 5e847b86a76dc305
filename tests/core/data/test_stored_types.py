"""Narrow floats, answers in words, ordered categories, and functions that fill gaps."""

import functools
import io

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import isotonic_regression

import partreg as pr

GRADES = ["poor", "fair", "good", "great", "best"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.integers(0, 50, 1000) / 10, "e": rng.normal(size=1000)})
    data["w"] = pd.Series(rng.uniform(1, 9, 1000)).mask(data.index < 200)
    data["rank"] = rng.integers(0, 5, 1000)
    data["grade"] = pd.Categorical.from_codes(data["rank"], GRADES, ordered=True)
    return data.assign(y=5 * (data.x >= 2.3) + data.e, event=data.e > 0.5)


def reloaded(results):
    results.save(file := io.BytesIO())
    return pr.load(io.BytesIO(file.getvalue()))


NARROW = {
    "float32": lambda frame: frame.astype({"x": "float32"}),
    "float16": lambda frame: frame.astype({"x": "float16"}),
    "nullable": lambda frame: frame.astype({"x": "Float32"}),
    "arrow": lambda frame: frame.astype({"x": "float32[pyarrow]"}),
    "polars": lambda frame: pl.from_pandas(frame.astype({"x": "float32"})),
    "dask": lambda frame: dask.dataframe.from_pandas(frame.astype({"x": "float32"}), 3),
}


# As a float32, 2.3 is rounded down and 1.1 up.
@pytest.mark.parametrize("narrow", NARROW.values(), ids=NARROW)
@pytest.mark.parametrize(
    ("formula", "rule", "sides"),
    [
        ("y ~ x", pr.EqualCount(3, breaks=[1.1, 2.3]), "left"),
        ("y ~ x", pr.Edges([1.1, 2.3]), "right"),
        ("y ~ x + e", pr.Edges({"x": [1.1, 2.3], "e": []}, closed="left"), "left"),
        ("y ~ I(x - 2.3)", pr.Edges([-1.25, 0], closed="left"), "left"),
        ("y ~ I(1 * (x >= 1.1) + (x >= 2.3))", pr.Edges([0, 1]), "left"),
    ],
)
def test_a_narrow_float_that_equals_an_edge_lies_on_it(data, narrow, formula, rule, sides):
    expected = pd.cut(data.x, [-1, 1.1, 2.3, 9], right=sides == "right", labels=False)
    stored = narrow(data[["x", "y", "e"]])
    results = pr.fit(formula, stored, partition=rule)
    assert_array_equal(results.cells.n, np.bincount(expected))
    assert_array_equal(reloaded(results).apply(data), expected)
    assert_array_equal(np.asarray(pr.fit(formula, data, partition=rule).apply(stored)), expected)


def test_a_jump_does_not_depend_on_the_width_of_x(data):
    rule = pr.EqualCount(breaks=[2.3])
    wide, narrow = (pr.fit("y ~ x", d, partition=rule) for d in (data, NARROW["float32"](data)))
    found, expected = (fit.jump(bandwidth=0.95).drop(columns="pvalue") for fit in (narrow, wide))
    assert_allclose(found, expected, rtol=1e-5)
    assert narrow.jump().estimate[0] == pytest.approx(5, abs=0.6)


def test_a_wide_float_just_below_a_break_is_below_it(data):
    results = pr.fit("y ~ x", data, partition=pr.EqualCount(2, breaks=[2.3]))
    assert results.apply([float(np.float32(2.3)), 2.3]).tolist() == [0, 1]


@pytest.mark.parametrize("words", [("no", "yes"), ("No ", "YES"), ("N", "Y"), ("FALSE", "TRUE")])
@pytest.mark.parametrize("dtype", ["object", "string", "category"])
def test_a_response_of_yes_and_no_is_one_and_zero(data, words, dtype):
    answers = data.event.map(dict(zip((False, True), words, strict=True))).mask(data.index < 9)
    if dtype == "category":
        dtype = pd.CategoricalDtype(words[::-1])
    results = pr.fit("y ~ grade", data.assign(y=answers.astype(dtype)))
    assert_allclose(results.params, data[9:].groupby("rank").event.mean())


def test_other_words_in_a_response_need_the_event_named(data):
    with pytest.raises(TypeError, match=r"I\(y == 'good'\)"):
        pr.fit("y ~ x", data.assign(y=np.where(data.event, "bad", "good")))
    with pytest.raises(TypeError, match="'maybe'"):
        pr.fit("y ~ x", data.assign(y=np.resize(["maybe", "yes", "no"], 1000)))


@pytest.mark.parametrize(
    "rule",
    [
        *(pr.EqualCount(), pr.EqualCount(3), pr.Isotonic(), pr.KSpacing(300), pr.Tree(3)),
        *(pr.OptimalTree(3), pr.OptimalTree(monotone="auto"), pr.Forest(10, 1, 150)),
    ],
    ids=str,
)
def test_an_ordered_category_is_cut_as_its_ranks_are(data, rule):
    data = data.assign(y=data.e + np.array([0, 2, 0, 3, 5])[data["rank"]])
    graded, ranked = (pr.fit(f"y ~ {x}", data, partition=rule) for x in ("grade", "rank"))
    assert_allclose(graded.predict(data), ranked.predict(data))


def test_cells_of_an_ordered_category_name_their_levels(data):
    data = data.assign(y=data.e + np.array([0, 2, 0, 3, 5])[data["rank"]])
    results, means = pr.fit("y ~ grade", data, partition=pr.Isotonic()), data.groupby("rank").y
    expected = isotonic_regression(means.mean(), weights=means.size()).x
    assert_allclose(reloaded(results).predict({"grade": GRADES}), expected)
    assert reloaded(results).cells.rule[1] == "grade in {fair, good}"
    cut = pr.fit("y ~ grade", data, partition=pr.Edges(["fair"]))
    assert cut.cells.rule.tolist() == ["grade in {poor, fair}", "grade in {good, great, best}"]


def test_levels_without_an_order_are_not_cut_along_one(data):
    with pytest.raises(ValueError, match="make it an ordered category"):
        pr.fit("y ~ g", data.assign(g=data.grade.astype(str)), partition=pr.EqualCount(2))
    with pytest.raises(ValueError, match="is categorical"):
        pr.fit("y ~ grade", data, partition=pr.EqualCount(2), degree=1, smoothness=1)


def zero_filled(s):
    return s.fillna(0)


def filled_with(s, value):
    return s.where(s == s, value)


FILLING = {
    "where": lambda s: s.where(s == s, 0),
    "numpy": lambda s: np.where(s == s, s, 0),
    "helper": lambda s: zero_filled(s),
    "helper, then a class": lambda s: zero_filled(s) > 5,
    "then a logarithm": lambda s: np.log1p(filled_with(s, 0)),
    "each value": lambda s: s.apply(lambda v: v if v == v else 0),
    "partial": functools.partial(filled_with, value=0),
}
COMPARING = {
    "flags": lambda s: s > 5,
    "integers": lambda s: (s > 5).astype(int),
    "array": lambda s: np.asarray(s) > 5,
    "labels": lambda s: np.where(s > 5, "high", "low"),
    "bands": lambda s: np.digitize(s, [2, 4, 6]),
    "many bands": lambda s: np.digitize(s, np.linspace(1, 9, 30)),
    "members": lambda s: s.round().isin([2, 3]),
    "cast": lambda s: (100 * s).to_numpy().astype(int),
}


@pytest.mark.parametrize("name", [*FILLING, *COMPARING])
def test_a_function_of_ones_own_fills_gaps_unless_it_only_compares(data, name):
    f, rule = (FILLING | COMPARING)[name], pr.EqualCount(3)
    rows = data if name in FILLING else data[200:]
    expected = pr.fit("y ~ x", ready := rows.assign(v=f(rows.w)), partition=rule, controls="v")
    results = pr.fit("y ~ x", data, partition=rule, controls="f(w)")
    assert results.nobs == len(rows)
    assert_allclose(results.params, expected.params)
    # One new row with a gap is read as the fitted ones were, even by a fit that saw no gap.
    for fitted in results, pr.fit("y ~ x", data[200:], partition=rule, controls="f(w)"):
        assert fitted.predict(data[:1]).notna().item() == (name in FILLING)
    assert_allclose(results.predict(rows[:5]), expected.predict(ready[:5]))


def test_a_filled_column_of_two_values_is_no_comparison(data):
    f = FILLING["where"]  # noqa: F841
    assert pr.fit("y ~ x", data.assign(w=data.w // 5), controls="f(w)").nobs == 1000


def test_one_row_of_a_narrow_frame_stays_on_its_break(data):
    results = pr.fit("y ~ x", data, partition=pr.Edges([0.3, 2.3]))
    rows = pd.DataFrame({"x": [0.3, 2.3], "e": 0})
    found = [results.apply(row)[0] for _, row in rows.astype("float32").iterrows()]
    assert_array_equal(found, results.apply(rows))
