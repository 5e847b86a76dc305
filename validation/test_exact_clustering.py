"""Exact clustering on the line, against enumeration, a plain dynamic programme and R."""

from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partreg.rules.voronoi import Voronoi
from validation.live_r import r
from validation.training import training_set


def cluster(x, cells, weights=None):
    return Voronoi(cells, standardize=False).build(training_set(x, weights=weights))


def squares(rows):
    mean = Fraction(sum(x * w for x, w in rows), sum(w for _, w in rows))
    return sum(w * (x - mean) ** 2 for x, w in rows)


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, 14), st.sampled_from([1, 1, 2, 7])), min_size=1, max_size=10),
    st.integers(1, 10),
)
def test_no_other_cuts_have_less_risk(rows, cells):
    rows, cells = sorted(rows), min(cells, len(rows))
    x, weights = np.transpose(rows)
    least = min(
        sum(squares(rows[start:stop]) for start, stop in pairwise([0, *cuts, len(rows)]))
        for cuts in combinations(range(1, len(rows)), cells - 1)
    )
    partition = cluster(x, cells, weights)
    cell = partition.assign(x)
    assert set(cell) == set(range(min(cells, len(set(x)))))
    groups = [[row for row, at in zip(rows, cell, strict=True) if at == c] for c in set(cell)]
    assert sum(map(squares, groups)) == least
    assert partition.risk == pytest.approx(least / weights.sum(), rel=1e-12, abs=0)


@pytest.mark.parametrize("values", [12, 60, 97])
def test_equally_spaced_values_where_many_sizes_share_a_price(values):
    for cells in range(1, values + 1):
        short, longer = divmod(values, cells)
        sizes = np.array([short + 1] * longer + [short] * (cells - longer))
        partition = cluster(np.arange(values), cells)
        assert partition.n_cells == cells
        assert partition.risk == pytest.approx((sizes**3 - sizes).sum() / 12 / values)


def least_risks(x, weights):
    """Return the least risk with 1, 2, ... cells, taking each run's squares about its own mean."""
    order = np.argsort(x)
    x, weights = x[order], weights[order]
    cost = np.full((len(x) + 1, len(x) + 1), np.inf)
    for start, stop in combinations(range(len(x) + 1), 2):
        run, mass = x[start:stop] - x[start], weights[start:stop]
        cost[start, stop] = mass @ (run - mass @ run / mass.sum()) ** 2
    best, risks = cost[0], []
    for _ in x:
        risks.append(best[-1] / weights.sum())
        best = (best[:, np.newaxis] + cost).min(axis=0)
    return risks


@pytest.mark.parametrize("case", ["outliers", "distant groups", "magnitudes", "uneven weights"])
def test_extreme_scales_cost_no_precision(case):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=90), np.ones(90)
    if case == "outliers":
        x[:2] = -1e15, 1e12
    elif case == "distant groups":
        x += 1e9 * rng.integers(3, size=90)
    elif case == "magnitudes":
        x = np.exp(10 * x)
    else:
        weights = np.exp(3 * rng.normal(size=90))
    for cells, least in enumerate(least_risks(x, weights)[:60], start=1):
        assert cluster(x, cells, weights).risk == pytest.approx(least, rel=1e-7, abs=0)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("cells", [2, 7, 150])
@pytest.mark.parametrize("shape", ["normal", "lognormal", "standard_cauchy", "tied"])
def test_agrees_with_ckmeans(shape, cells, weighted):
    rng = np.random.default_rng(cells)
    if shape == "tied":
        x = rng.choice(rng.normal(size=400), 12_000)
    else:
        x = getattr(rng, shape)(size=12_000)
    weights = rng.exponential(size=len(x)) if weighted else np.ones(len(x))
    expected = r(
        'Ckmeans.1d.dp::Ckmeans.1d.dp(x, k, w)[c("cluster", "centers", "tot.withinss")]',
        x=x,
        k=cells,
        w=weights,
    )
    partition = cluster(x, cells, weights if weighted else None)
    np.testing.assert_array_equal(partition.assign(x), expected["cluster"] - 1)
    np.testing.assert_allclose(partition.centers[:, 0], expected["centers"], atol=1e-9)
    assert partition.risk == pytest.approx(expected["tot.withinss"][0] / weights.sum())
