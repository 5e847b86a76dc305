from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import partreg as pr
from validation.designs import DESIGNS, curve

tied_values = st.lists(st.integers(0, 12).map(lambda v: v * v // 9), min_size=1, max_size=60)


def fit(x, rule, y=None, **options):
    y = np.arange(len(x)) if y is None else y
    return pr.PartitionRegression(y, x, partition=rule, **options).fit()


def counts(x, rule, **options):
    return fit(x, rule, **options).cells.n.tolist()


@pytest.mark.parametrize(
    ("x", "cells", "expected"),
    [
        ([0] * 100 + [1] * 101, 2, [100, 101]),
        ([0, 0, 0, 1, 1, 2, 2, 3, 3, 4], 5, [3, 2, 2, 2, 1]),
        ([7] * 9, 4, [9]),
        ([0] * 70 + list(range(1, 31)), 4, [70, 10, 10, 10]),
        (list(range(20)) + [20] * 50 + list(range(21, 31)), 4, [10, 10, 50, 10]),
        (np.array([0, 0.42358226], dtype=np.float32), 2, [1, 1]),
        ([1.0, np.nextafter(1, 2)], 2, [1, 1]),
    ],
)
def test_ties(x, cells, expected):
    assert counts(x, pr.EqualCount(cells)) == expected


@given(st.integers(1, 300), st.integers(1, 300))
def test_untied_cells_end_at_the_ceiling_rank(n, cells):
    ends = {-(-j * n // min(cells, n)) for j in range(1, min(cells, n) + 1)}
    assert np.cumsum(counts(np.arange(n)[::-1], pr.EqualCount(cells))).tolist() == sorted(ends)


@given(tied_values, st.integers(1, 12))
def test_ties_leave_as_many_cells_as_possible_and_isolate_heavy_values(x, cells):
    results = fit(x, pr.EqualCount(cells))
    values, mass = np.unique(x, return_counts=True)
    assert len(results.cells) == results.partition.n_cells == min(cells, len(values))
    heavy = np.flatnonzero(mass * cells > len(x))
    if len({0, len(values), *heavy, *(heavy + 1)}) - 1 <= cells:
        assert_array_equal(results.cells.n[results.apply(values[heavy])], mass[heavy])


@given(tied_values, st.integers(1, 8), st.randoms(use_true_random=False))
def test_whole_weights_act_as_repeated_rows(x, cells, random):
    weights = [random.randint(0, 3) for _ in x[1:]] + [2]
    weighted = fit(x, pr.EqualCount(cells), weights=np.array(weights) / 7)
    assert weighted.partition == fit(np.repeat(x, weights), pr.EqualCount(cells)).partition


@given(tied_values, st.integers(3, 9), st.sampled_from(list(combinations([0, 1, 2.5, 7, 99], 2))))
def test_a_value_equal_to_a_break_goes_right(x, cells, breaks):
    results = fit(x, pr.EqualCount(cells, breaks=breaks))
    assert len(results.cells) == min(cells, len(set(x)))
    for cutoff in breaks:
        below, at, above = results.apply([cutoff - 1e-9, cutoff, cutoff + 1e-9])
        assert below < at == above


def test_rules_read_well():
    assert fit(np.arange(8), pr.EqualCount(4, breaks=[4])).cells.rule.tolist() == [
        "x <= 1.5",
        "1.5 < x < 4",
        "4 <= x <= 5.5",
        "x > 5.5",
    ]
    assert fit(1e9 + np.arange(30) / 10, pr.EqualCount(10)).cells.rule.is_unique


@given(tied_values, st.integers(1, 9))
def test_k_spacing_closes_at_the_first_value_that_reaches_k(x, k):
    expected = [0]
    for mass in np.unique(x, return_counts=True)[1]:
        expected += [0] * (expected[-1] >= k)
        expected[-1] += int(mass)
    assert counts(x, pr.KSpacing(k)) == expected


def test_edges_take_dates_in_any_form():
    days = pd.Series(pd.date_range("2024-01-01", periods=10, tz="Asia/Tokyo"))
    for edge in ("2024-01-04", days[3], days[3].date(), days[3].tz_convert("UTC")):
        assert counts(days, pr.Edges([edge])) == [4, 6]
        assert counts(days, pr.EqualCount(2, breaks=[edge])) == [3, 7]
    with pytest.raises(TypeError, match="edges do not suit"):
        fit(days, pr.Edges([3]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pr.EqualCount(0), "cells must be at least 1"),
        (lambda: pr.EqualCount(2.5), "whole number"),
        (lambda: pr.EqualCount(10**9), "limit"),
        (lambda: pr.EqualCount(2, breaks=[1, 2]), "too few"),
        (lambda: pr.KSpacing(-1), "k must be"),
        (lambda: pr.Edges([1, np.nan]), "missing"),
        (lambda: pr.Edges([1], closed="both"), "closed"),
        (lambda: fit([1, 2], pr.Edges([2, 1])), "increasing"),
        (lambda: fit(["a", "b"], pr.EqualCount()), "categorical"),
        (lambda: fit(np.eye(2), pr.KSpacing()), "one predictor"),
    ],
)
def test_bad_rules_name_the_cause(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def chosen(data, **options):
    return len(pr.fit("y ~ x", data, **options).cells)


@pytest.mark.parametrize("n", [2_000, 100_000])
def test_the_automatic_size_is_near_the_closed_form(n):
    # The risk of k cells is mean(m'^2) / (12 k^2) + k var / n.
    slope = 18 * (1 + np.sin(12) / 12)
    for controls, variance in ((None, 1.27), ("w1 + w2 + w3", 1.0)):
        best = (slope * n / (6 * variance)) ** (1 / 3)
        sizes = [chosen(curve(n, seed), controls=controls) for seed in range(7)]
        # Near ties go to the larger size, which adds a tenth.
        assert_allclose(np.median(sizes), best * 1.1, rtol=0.15)


def test_the_automatic_size_accounts_for_the_fit():
    data, rng = curve(20_000), np.random.default_rng(1)
    assert chosen(data) > chosen(data, degree=1) > chosen(data, degree=3)
    assert chosen(data, degree=1, deriv=1) != chosen(data, degree=1)
    loud = data.assign(y=data.y + 20 * data.w1)
    assert chosen(loud, controls="w1") == chosen(data, controls="w1") > 3 * chosen(loud)
    g = np.arange(len(data)) // 50
    x = rng.random(400)[g]
    shared = pd.DataFrame({"x": x, "g": g, "y": np.sin(6 * x) + rng.normal(size=400)[g] + data.w1})
    assert chosen(shared, cluster="g") < 20 < 100 < chosen(shared)


def test_the_automatic_size_finds_fine_structure_and_ignores_noise():
    rng = np.random.default_rng(3)
    x, noise = rng.random(50_000), rng.normal(size=50_000)
    assert chosen({"x": x, "y": noise}) <= 4
    assert chosen({"x": x, "y": 0 * x}) <= 4
    assert chosen({"x": x[:400], "y": noise[:400]}, degree=5) <= 2
    assert chosen({"x": x, "y": noise + np.sin(300 * x)}) > 400
    assert chosen({"x": np.floor(5 * x), "y": noise + np.floor(5 * x)}) == 5


@pytest.mark.parametrize("design", DESIGNS)
def test_the_automatic_size_ignores_offsets(design):
    data = DESIGNS[design].draw(np.random.default_rng(0))
    plain = pr.fit("y ~ x", data)
    for moved in (data.assign(y=data.y + 1e9), data.assign(x=data.x + 1e9)):
        results = pr.fit("y ~ x", moved)
        assert_array_equal(results.apply(), plain.apply())
        assert_allclose(results.bse, plain.bse, rtol=1e-5)


def test_the_automatic_size_finds_no_structure_in_noise_beside_a_mass_point():
    data = curve(6000)
    data["x"] = np.where(data.w2 > 0.5, 0, np.exp(2 * data.w3).round(1))
    assert (
        chosen(data.assign(y=data.w1), weights=np.random.default_rng(0).lognormal(size=6000)) < 10
    )
