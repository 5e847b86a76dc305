"""Greedy trees against rpart and scikit-learn, and one-predictor optima against strucchange."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from partreg.trees.optimal_tree import OptimalTree
from partreg.trees.tree import Tree
from validation.designs import friedman
from validation.live_r import r
from validation.training import cells_of
from validation.tree_reference import mixed_training, same_cells


def sample(n, seed, weighted):
    frame = friedman(n, seed)
    # Whole numbers: scikit-learn rounds x to float32, and takes values within 1e-7 as equal.
    x = np.round(frame.drop(columns="y").to_numpy().T * 2**23)
    x[3] //= 2**19
    weights = np.random.default_rng(seed).uniform(0.2, 5, n) if weighted else None
    return x, frame.y.to_numpy(), weights


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n", "leaves", "depth", "min_leaf"),
    [(3000, 64, None, 1), (3000, None, 5, 7), (3000, 20, 5, 30), (40_000, 700, None, 3)],
)
def test_greedy_tree_matches_scikit_learn(n, leaves, depth, min_leaf, weighted):
    x, y, weights = sample(n, 1, weighted)
    peer = DecisionTreeRegressor(
        max_leaf_nodes=leaves, max_depth=depth, min_samples_leaf=min_leaf, random_state=0
    ).fit(x.T, y, weights)
    ours = cells_of(Tree(leaves, depth, min_leaf, honest=False), x, y, weights)
    assert same_cells(ours, peer.apply(x.T))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("depth", "min_leaf"), [(2, 1), (4, 1), (6, 10)])
def test_greedy_tree_matches_rpart_with_a_factor(depth, min_leaf, weighted):
    x, y, weights = sample(2000, 2, weighted)
    x[0] = np.floor(x[0] / 2**23 * 11) * 7 % 11
    training = mixed_training(x, y, weights, categorical=[0])
    where = r(
        """
        data <- data.frame(x, y = y)
        data$X1 <- factor(data$X1)
        data$w <- w
        rpart::rpart(y ~ . - w, data, weights = w, cp = 0, xval = 0, maxdepth = depth,
                     minbucket = least, minsplit = 2 * least)$where
        """,
        x=x.T,
        y=y,
        w=weights if weighted else np.ones(len(y)),
        depth=depth,
        least=min_leaf,
    )
    tree = Tree(max_depth=depth, min_leaf=min_leaf, honest=False).build(training)
    assert same_cells(tree.assign_columns(training.x), where)


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize(("leaves", "min_leaf"), [(2, 3), (4, 10), (7, 4), (5, 30)])
def test_one_predictor_optimum_matches_strucchange(leaves, min_leaf, degree):
    rng = np.random.default_rng(leaves)
    x = np.sort(rng.random(240))
    y = 3 * np.sin(14 * x) + rng.normal(size=240)
    ends = r(
        """
        model <- if (degree == 0) y ~ 1 else y ~ x
        all <- strucchange::breakpoints(model, h = as.numeric(least), breaks = as.numeric(breaks))
        strucchange::breakpoints(all, breaks = as.numeric(breaks))$breakpoints
        """,
        x=x,
        y=y,
        degree=degree,
        least=min_leaf,
        breaks=leaves - 1,
    )
    cell = cells_of(OptimalTree(leaves, min_leaf=min_leaf, honest=False), x, y, degree=degree)
    assert np.array_equal(np.flatnonzero(np.diff(cell)) + 1, ends)
