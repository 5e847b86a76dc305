"""Forests against a slow reference, brute force, ranger and grf."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import partreg as pr
from validation import real_tables
from validation.calibration.forest_designs import HINGE, as_arrays
from validation.forest_reference import forest_weights, weighted_quantile
from validation.live_r import r

LEVELS = [0, 0.1, 0.5, 0.9, 1]


def mixed_rows(n, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"a": rng.random(n), "tied": rng.integers(0, 4, n) * 1.0})
    data = data.assign(kind=rng.choice(list("pqrst"), n), w=rng.lognormal(size=n))
    signal = 2 * data.a + (data.kind == "q") + data.tied / 3
    data = data.assign(y=rng.poisson(signal) * 1.0, g=rng.integers(0, 12, n))
    return data.assign(a=data.a.mask(data.a > 0.8), kind=data.kind.mask(data.kind == "t"))


def encoded(res, data):
    return np.array([variable.encode(data[variable.name]) for variable in res.variables])


@pytest.mark.parametrize("honest", [False, True])
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cluster": "g"}, {"family": "poisson"}])
def test_weights_reproduce_means_quantiles_and_errors_out_of_bag(honest, options):
    data, new = mixed_rows(90, 0), mixed_rows(25, 1)
    rule = pr.Forest(12, 2, 2, honest)
    res = pr.fit("y ~ a + tied + kind", data, partition=rule, missing="keep", **options)
    trees, x, y = res._fitted.trees, encoded(res, data), data.y.to_numpy()
    own = data.w.to_numpy() if "weights" in options else None
    weights = forest_weights(trees, x, encoded(res, new), own)
    assert_allclose(res.weights(new).toarray(), weights, atol=1e-14)
    assert_allclose(res.predict(new), weights @ y)
    assert_allclose(res.cdf([-1, 0, 1.5, 99], new), weights @ (y[:, None] <= [-1, 0, 1.5, 99]))
    expected = [[weighted_quantile(row, y, level) for level in LEVELS] for row in weights]
    assert_array_equal(res.quantile(LEVELS, new), expected)
    assert_allclose(res.fittedvalues, forest_weights(trees, x, x, own, out_of_bag=True) @ y)


@pytest.mark.parametrize("family", [None, "poisson"])
def test_a_tree_of_best_cuts_is_the_one_that_tree_grows(family):
    rng = np.random.default_rng(0)
    x = rng.random((400, 3))
    y = rng.poisson(20 * x[:, 0] * x[:, 1]) + rng.random(400)
    forest = pr.PartitionRegression(y, x, partition=pr.Forest(1, 3, 12), family=family).fit()
    seen = forest.fittedvalues.isna().to_numpy()
    rule = pr.Tree(leaves=400, min_leaf=12, honest=False)
    tree = pr.PartitionRegression(y[seen], x[seen], partition=rule, family=family).fit()
    assert seen.sum() == 280 and len(tree.cells) > 12
    assert_allclose(forest.predict(x), tree.predict(x), rtol=1e-7)


def test_an_honest_leaf_is_filled_by_rows_that_did_not_choose_it():
    rng = np.random.default_rng(0)
    x, y = rng.random((200, 2)), rng.normal(size=200)

    def weights(y):
        return pr.PartitionRegression(y, x, partition=pr.Forest(1, 2, 3, True)).fit().weights(x)

    filling = weights(y).sum(axis=0) > 0
    assert filling.sum() == 70
    assert (weights(np.where(filling, y[::-1], y)) != weights(y)).nnz == 0
    assert (weights(np.where(filling, y, y[::-1])) != weights(y)).nnz > 0


def test_errors_of_means_and_quantiles_are_no_worse_than_rangers():
    ratios, levels = [], np.array([0.1, 0.5, 0.9])
    for package, name, response in [
        ("modeldata", "concrete", "compressive_strength"),
        ("ISLR", "Carseats", "Sales"),
        ("datasets", "quakes", "mag"),
    ]:
        x, y = real_tables.table(package, name, response, "")
        test, numbers = np.arange(len(y)) % 3 == 0, pd.get_dummies(x).to_numpy(float)
        res = pr.PartitionRegression(y[~test], x[~test], partition=pr.Forest()).fit()
        peer = r(
            """set.seed(1)
            colnames(x) <- colnames(new) <- seq_len(ncol(x))
            fit <- ranger::ranger(x = x, y = y, num.trees = 200, quantreg = TRUE, num.threads = 1)
            cbind(predict(fit, new)$predictions, predict(fit, new, type = "quantiles")$predictions)
            """,
            x=numbers[~test],
            y=y[~test],
            new=numbers[test],
        )
        losses = []
        for found in np.column_stack([res.predict(x[test]), res.quantile(levels, x[test])]), peer:
            mean, rest = np.hsplit(y[test, None] - found, [1])
            losses.append(np.hstack([mean**2, rest * (levels - (rest < 0))]).mean(axis=0))
        ratios.append(np.divide(*losses))
    assert (np.log(ratios).mean(axis=0) < 0).all()


def test_effects_are_as_accurate_as_grfs_and_have_its_average():
    rng = np.random.default_rng(0)
    (y, x, d, _), (_, new, _, truth) = (as_arrays(HINGE, rng, n) for n in (2000, 1000))
    res = pr.PartitionRegression(y, x, partition=pr.Forest(), treatment=d).fit()
    peer = r(
        """fit <- grf::causal_forest(x, y, d, num.trees = 200, num.threads = 1, seed = 1)
        list(effect = predict(fit, new)$predictions, average = grf::average_treatment_effect(fit))
        """,
        x=x,
        y=y,
        d=d,
        new=new,
    )
    assert np.mean((res.predict(new) - truth) ** 2) < 1.1 * np.mean((peer["effect"] - truth) ** 2)
    estimate, se = peer["average"]
    assert abs(res.average().estimate - estimate) < se
    assert res.average().se == pytest.approx(se, rel=0.1)
