"""Monotone cells and deviance trees against brute force, R, and a simulation of coverage."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, xlogy

import partreg as pr
from validation.live_r import r
from validation.tree_reference import same_cells

FAMILIES = [None, "logit", "poisson"]
TRENDS = {"increasing": [1], "decreasing": [-1], "auto": [1, -1]}


def small_problem(rng, family, n, values):
    x, z = rng.integers(0, values, (2, n))
    signal = rng.normal() * (x / values - 0.5) * 3 + rng.normal() * (z > values / 2)
    rows = pd.DataFrame({"x": x, "z": z, "e": 1.0})
    rows["w"] = rng.integers(1, 5, n) if rng.random() < 0.5 else 1
    if family == "poisson":
        rows["e"] = rng.uniform(0.2, 3, n) if rng.random() < 0.5 else 1.0
        return rows.assign(y=rng.poisson(np.exp(signal) * rows.e))
    if family == "logit":
        return rows.assign(y=1 * (rng.random(n) < expit(signal)))
    return rows.assign(y=np.round(signal + rng.normal(size=n), rng.integers(0, 3)))


def fit(formula, rows, rule, family):
    exposure = "e" if family == "poisson" else None
    return pr.fit(formula, rows, partition=rule, family=family, weights="w", exposure=exposure)


def leaf_of(rows, family):
    """A function that gives the mean and the deviance of some rows."""
    columns = rows[["y", "w", "e"]].to_numpy(float).T

    def leaf(chosen):
        y, w, e = columns[:, chosen]
        mean = w @ y / (w @ e)
        if family is None:
            return mean, w @ (y - mean) ** 2
        loss = xlogy(y, y) - xlogy(y, mean * e)
        return mean, 2 * w @ (loss - xlogy(1 - y, 1 - mean) if family == "logit" else loss)

    return leaf


def risk_of(results, leaf):
    cell = results.apply().to_numpy()
    return sum(leaf(cell == c)[1] for c in np.unique(cell))


def least_monotone_risk(x, leaf, leaves, min_leaf, trends):
    ends = [*np.unique(x), np.inf]
    spans = {(a, b): (x >= a) & (x < b) for a, b in combinations(ends, 2)}
    fits = {span: leaf(inside) for span, inside in spans.items() if inside.sum() >= min_leaf}
    least = leaf(slice(None))[1]
    for count in range(1, leaves):
        for cuts in combinations(ends[1:-1], count):
            found = [fits.get(span) for span in pairwise([ends[0], *cuts, np.inf])]
            if all(found) and any(
                all(trend * (b[0] - a[0]) >= 0 for a, b in pairwise(found)) for trend in trends
            ):
                least = min(least, sum(risk for _, risk in found))
    return least


@pytest.mark.parametrize("family", FAMILIES)
def test_monotone_cells_are_the_best_of_all(family):
    rng = np.random.default_rng(18)
    for _ in range(120):
        rows = small_problem(rng, family, rng.integers(8, 40), rng.integers(3, 14))
        leaves, min_leaf, way = rng.integers(2, 7), rng.integers(1, 7), str(rng.choice([*TRENDS]))
        rule = pr.OptimalTree(leaves, min_leaf=min_leaf, monotone=way, honest=False)
        found, leaf = fit("y ~ x", rows, rule, family), leaf_of(rows, family)
        least = least_monotone_risk(rows.x.to_numpy(), leaf, leaves, min_leaf, TRENDS[way])
        assert risk_of(found, leaf) == pytest.approx(least, abs=1e-9)
        cells = found.cells
        assert found.partition.gap == 0 and len(cells) <= leaves and cells.n.min() >= min_leaf
        assert any((trend * np.diff(cells.estimate) > 0).all() for trend in TRENDS[way])


def test_the_gap_of_a_thinned_search_is_a_true_bound(monkeypatch):
    rng, gaps = np.random.default_rng(1), []
    for family in FAMILIES * 2:
        rows = small_problem(rng, family, 900, 100_000)
        rule = pr.OptimalTree(8, min_leaf=90, monotone="auto", honest=False)
        best, leaf = fit("y ~ x", rows, rule, family), leaf_of(rows, family)
        with monkeypatch.context() as patch:
            patch.setattr("partreg.trees.search.monotone._MOST_CUTS", 0)
            thin = fit("y ~ x", rows, rule, family)
        least, risk = risk_of(best, leaf), risk_of(thin, leaf)
        assert best.partition.gap == 0 and thin.cells.n.min() >= 90
        assert (1 - thin.partition.gap) * risk - 1e-9 <= least <= risk + 1e-9 < 1.002 * least
        gaps.append(thin.partition.gap)
    assert max(gaps) > 0


def least_tree_risk(x, leaf, chosen, leaves, min_leaf):
    least = leaf(chosen)[1]
    for values in x if leaves > 1 else []:
        for cut in np.unique(values[chosen])[:-1]:
            left, right = chosen & (values <= cut), chosen & (values > cut)
            for share in range(1, leaves) if min(left.sum(), right.sum()) >= min_leaf else []:
                risk = least_tree_risk(x, leaf, left, share, min_leaf)
                least = min(least, risk + least_tree_risk(x, leaf, right, leaves - share, min_leaf))
    return least


@pytest.mark.parametrize("family", FAMILIES[1:])
@pytest.mark.parametrize("names", [["x"], ["x", "z"]])
def test_optimal_trees_have_the_least_deviance(family, names):
    rng = np.random.default_rng(2)
    for _ in range(15):
        rows, leaves, min_leaf = small_problem(rng, family, 30, 6), *rng.integers([2, 1], [5, 4])
        rule = pr.OptimalTree(leaves, min_leaf=min_leaf, honest=False)
        found, leaf = fit(f"y ~ {' + '.join(names)}", rows, rule, family), leaf_of(rows, family)
        everything = np.ones(len(rows), dtype=bool)
        least = least_tree_risk(rows[names].to_numpy().T, leaf, everything, leaves, min_leaf)
        assert found.partition.gap == 0
        assert risk_of(found, leaf) == pytest.approx(least, abs=1e-9)


@pytest.mark.parametrize(("family", "criterion"), [("logit", "entropy"), ("poisson", "poisson")])
def test_greedy_trees_split_as_scikit_learn_does(family, criterion):
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    rows = small_problem(np.random.default_rng(3), family, 3000, 200)
    rows["w"] = np.random.default_rng(4).uniform(0.5, 2, len(rows))
    ours = fit("y ~ x + z", rows, pr.Tree(max_depth=4, min_leaf=40, honest=False), family)
    kind = DecisionTreeClassifier if family == "logit" else DecisionTreeRegressor
    peer, x = kind(criterion=criterion, max_depth=4, min_samples_leaf=40), rows[["x", "z"]]
    assert same_cells(ours.apply(), peer.fit(x, rows.y / rows.e, rows.w * rows.e).apply(x))


@pytest.mark.parametrize("increasing", [True, False])
@pytest.mark.parametrize("family", [None, "logit"])
def test_isotonic_is_isoreg(increasing, family):
    rng, sign = np.random.default_rng(5), 1 if increasing else -1
    x = np.sort(rng.normal(size=500))
    y = sign * x + rng.logistic(size=500)
    y = y if family is None else 1.0 * (y > 0)
    ours = pr.fit("y ~ x", {"x": x, "y": y}, partition=pr.Isotonic(increasing), family=family)
    expected = sign * r("isoreg(x, y)$yf", x=x, y=sign * y)
    np.testing.assert_allclose(ours.fittedvalues, expected, atol=1e-8)
    assert len(ours.cells) == len(np.unique(expected.round(10)))


def test_isotonic_pools_ties_and_weights_as_scikit_learn_does():
    from sklearn.isotonic import IsotonicRegression

    rng = np.random.default_rng(6)
    for family in FAMILIES * 5:
        rows = small_problem(rng, family, 200, 30)
        peer = IsotonicRegression().fit(rows.x, rows.y / rows.e, rows.w * rows.e)
        ours = fit("y ~ x", rows, pr.Isotonic(), family).predict(rows[["x"]])
        np.testing.assert_allclose(ours, peer.predict(rows.x), atol=1e-8)
