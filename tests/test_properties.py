"""Properties that hold for every rule and every kind of frame."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import partreg as pr

RULES = [
    (1, pr.EqualCount()),
    (1, pr.EqualCount(5)),
    (1, pr.EqualCount(4, breaks=[0.25])),
    (1, pr.KSpacing()),
    (1, pr.KSpacing(7)),
    (1, pr.KThreshold(9)),
    (1, pr.Edges([-0.5, 0, 0.5], closed="left")),
    (1, pr.Dyadic(1)),
    (1, pr.Voronoi(4)),
    (1, pr.OptimalTree(leaves=3)),
    (2, pr.Gessaman()),
    (2, pr.Cubic(0.8)),
    (2, pr.Cubic(1.5, offset="optimal")),
    (2, pr.Voronoi(5)),
    (3, pr.Tree(leaves=4)),
]
each_rule = pytest.mark.parametrize(("axes", "rule"), RULES, ids=str)
few = settings(max_examples=12)


@st.composite
def frames(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, decimals = draw(st.integers(8, 120)), draw(st.sampled_from([0, 1, 12]))
    x = rng.normal(size=(3, n)).round(decimals)
    y = np.sin(2 * x[0]) + x[1] + rng.normal(size=n)
    return pd.DataFrame({"y": y, "x1": x[0], "x2": x[1], "x3": x[2], "w": rng.integers(1, 5, n)})


def fit(data, axes, rule, **options):
    return pr.fit("y ~ " + " + ".join(["x1", "x2", "x3"][:axes]), data, partition=rule, **options)


def assert_same_fit(first, second, scale=1.0, shift=0.0, tolerance=1e-9):
    assert_array_equal(first.apply(), second.apply())
    assert_allclose(
        first.params * scale + shift, second.params, rtol=0, atol=tolerance * abs(scale)
    )
    assert_allclose(first.bse * abs(scale), second.bse, rtol=0, atol=tolerance * abs(scale))


@each_rule
@few
@given(frames())
def test_each_row_is_in_one_cell_which_apply_repeats(axes, rule, data):
    results = fit(data, axes, rule)
    cell, cells = results.apply(data), results.cells
    assert_array_equal(cell, results.apply())
    assert cells.n.sum() == results.nobs
    assert (
        data.groupby(["x1", "x2", "x3"][:axes]).apply(lambda d: cell[d.index].nunique()) == 1
    ).all()
    if not rule.follows_y:
        assert_array_equal(cell.value_counts().sort_index(), cells.n)
        assert_allclose(data.y.groupby(cell).mean(), cells.estimate, atol=1e-12)
        assert_array_equal(cells.estimate[cell], results.predict(data))


@each_rule
@few
@given(frames(), st.sampled_from([1e-6, -3.0, 1e8]), st.sampled_from([0.0, 7.0]))
def test_units_of_y_change_only_the_estimates(axes, rule, data, scale, shift):
    rescaled = fit(data.assign(y=(data.y + shift) * scale), axes, rule)
    assert_same_fit(fit(data, axes, rule), rescaled, scale, shift * scale)


@each_rule
@few
@given(frames(), st.sampled_from([1e-6, 1e5 / 3]))
def test_the_scale_of_weights_changes_nothing(axes, rule, data, scale):
    rescaled = fit(data, axes, rule, weights=data.w * scale)
    assert_same_fit(fit(data, axes, rule, weights="w"), rescaled)


@each_rule
@few
@given(frames())
def test_row_order_changes_nothing_without_a_random_split(axes, rule, data):
    if not rule.follows_y:
        forward, backward = fit(data, axes, rule), fit(data[::-1], axes, rule)
        assert_allclose(forward.predict(data), backward.predict(data), atol=1e-12)
    else:
        assert fit(data, axes, rule).partition == fit(data, axes, rule).partition


@each_rule
@settings(max_examples=4)
@given(frames())
def test_every_kind_of_frame_gives_the_same_answer(axes, rule, data):
    data.loc[3, "x1"] = np.nan
    expected, columns = fit(data, axes, rule), ["x1", "x2", "x3"][:axes]
    containers = [
        data.set_axis(["same label"] * len(data)),
        data.astype("Float64"),
        data.astype("float64[pyarrow]"),
        data.astype(object),
        pl.from_pandas(data),
        pa.Table.from_pandas(data),
        data.to_dict("list"),
        data.to_records(),
    ]
    for container in containers:
        results = fit(container, axes, rule)
        assert_frame_equal(results.cells, expected.cells, check_exact=True)
        assert_array_equal(results.predict(container), expected.predict(data))
    arrays = pr.PartitionRegression(
        data.y.to_numpy(), data[columns].to_numpy(), partition=rule
    ).fit()
    assert_same_fit(arrays, expected, tolerance=0)
    assert_array_equal(arrays.predict(data[columns].to_numpy()), expected.predict(data))


@each_rule
@settings(max_examples=3)
@given(frames())
def test_the_callers_data_and_the_results_are_independent(axes, rule, data):
    columns = {name: values.to_numpy(float, copy=True) for name, values in data.items()}
    results, untouched = (fit(d, axes, rule, weights="w") for d in (columns, data))
    assert_array_equal(list(columns.values()), data.to_numpy().T)
    for values in columns.values():
        values[:] = 1.0
    for handed_out in (results.params, results.bse, results.resid, results.predict(data)):
        handed_out.iloc[0] = 99.0
    assert_same_fit(results, untouched, tolerance=0)
    assert_array_equal(results.resid, untouched.resid)
    assert_array_equal(results.quantile(0.5, data), untouched.quantile(0.5, data))


@each_rule
@few
@given(frames(), st.integers(1, 2), st.sampled_from(["range", "cell", 50.0]))
def test_a_clipped_fit_has_no_more_risk_than_cell_means(axes, rule, data, degree, truncate):
    if rule.follows_y:
        rule = type(rule)(**vars(rule) | {"honest": False})
        degree = 1
    results = fit(data, axes, rule, degree=degree, truncate=truncate)
    means = data.y.groupby(results.apply()).transform("mean")
    assert ((data.y - results.predict(data)) ** 2).sum() <= ((data.y - means) ** 2).sum() + 1e-9


@each_rule
@pytest.mark.parametrize("degree", [1, 2])
def test_a_polynomial_of_the_fitted_degree_is_reproduced(axes, rule, degree):
    rng = np.random.default_rng(degree)
    data = pd.DataFrame(rng.uniform(-1, 1, (400, 3)), columns=["x1", "x2", "x3"])
    slopes = np.array([2.0, -1.0, 0.5])[:axes]
    index = 1 + data.to_numpy()[:, :axes] @ slopes
    results = fit(data.assign(y=index**degree), axes, rule, degree=degree, truncate=None)
    full = results.diagnostics().query("flags.str.contains('reduced') == False").index
    rows = results.apply(data).isin(full)
    assert rows.mean() > 0.8
    assert_allclose(results.predict(data)[rows], (index**degree)[rows], atol=1e-8)
    derivative = degree * index ** (degree - 1) * slopes[0]
    assert_allclose(results.predict(data, deriv="x1")[rows], derivative[rows], atol=1e-6)
