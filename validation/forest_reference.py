"""A slow, obvious reading of a forest: each row is walked down each tree, one node at a time."""

import numpy as np


def leaf_of(trees, tree, point):
    nodes, number = trees.nodes[tree], 0
    while (node := nodes[number])["axis"] >= 0:
        axis, gaps_go_right = divmod(int(node["axis"]), 2)
        value, scores = point[axis], trees.scores[tree, trees.levels[axis] : trees.levels[axis + 1]]
        if len(scores):
            value = scores[-1 if np.isnan(value) else int(value)]
        number = int(node["link"]) + (gaps_go_right if np.isnan(value) else value > node["value"])
    return number


def forest_weights(trees, x, points, weights=None, out_of_bag=False):
    """Return each row's weight at each point. Rows and points are the columns of their arrays.

    Only which rows fill a tree is read from it. The leaf that each is in is found again here.
    """
    n = x.shape[1]
    found = np.zeros((points.shape[1], n))
    for tree, nodes in enumerate(trees.nodes):
        rows = trees.rows[tree, : -nodes["axis"].clip(max=0).sum()]
        leaves = np.array([leaf_of(trees, tree, x[:, row]) for row in rows])
        seen = np.unpackbits(trees.bags[tree], count=n)
        assert seen[rows].all() and len(set(rows)) == len(rows)
        for number, point in enumerate(points.T):
            if not (out_of_bag and seen[number]):
                neighbours = rows[leaves == leaf_of(trees, tree, point)]
                found[number, neighbours] += 1 / len(neighbours)
    found *= 1.0 if weights is None else weights
    with np.errstate(invalid="ignore"):
        return found / found.sum(axis=1, keepdims=True)


def weighted_quantile(weights, y, level):
    return min(value for value in y[weights > 0] if weights[y <= value].sum() >= level - 1e-10)
