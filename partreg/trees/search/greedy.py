"""Best-first growth over every threshold."""

import heapq

import numpy as np

from partreg.core.moments.atoms import midpoints
from partreg.core.partitions.tree import OBLIQUE, TreePartition
from partreg.core.support.arrays import Floats, Integers, read_only
from partreg.trees.search.categories import left_levels, order_levels
from partreg.trees.search.cost import TOLERANCE
from partreg.trees.search.oblique import best_normals, sort_along
from partreg.trees.search.ordering import divide_nodes, mark_nodes
from partreg.trees.search.problem import Problem, over_axes


def grow(problem: Problem) -> tuple[TreePartition, Floats]:
    """Split the leaf that gains most until a limit is reached. This shuffles ``problem.order``.

    Return the tree, and the cost's fit at each of its nodes.
    """
    table = _NodeTable(problem)
    splits = problem.leaves - 1
    room = min(problem.cost.size(problem.rows) // problem.min_leaf, 2 ** min(problem.depth, 62))
    limited = problem.leaves < room
    # Leaves are split in batches, which is quick, but may split a few that best-first would not.
    while (spare := splits - len(table.nodes) // 2) > 0 and len(batch := table.splittable()):
        if limited:
            batch = batch[np.argsort(-table.nodes["gain"][batch])[: 1 + spare // 3]]
        table.split(batch)
    left = _best_first(table, splits) if limited else table.nodes["left"]
    nodes = table.nodes
    axis = np.where(nodes["axis"] == len(problem.x), OBLIQUE, nodes["axis"])
    tree, source = TreePartition.from_nodes(
        len(problem.x), axis, nodes["threshold"], left, left + 1, nodes["normal"], nodes["bits"]
    )
    return tree, nodes["fit"][source]


def _best_first(table: "_NodeTable", splits: int) -> Integers:
    """Return each node's left child after the given number of splits, made strictly best first."""
    heap: list[tuple[float, int, int]] = []
    chosen, children = [], range(1)
    for _ in range(splits):
        for child in children:
            if (gain := table.nodes["gain"][child]) > -np.inf:
                # Rounded, so that of two equal gains the one on the left always comes first.
                share = np.float32(gain / table.nodes["fit"][0, 0])
                heapq.heappush(heap, (-float(share), int(table.nodes["start"][child]), child))
        if not heap:
            break
        chosen.append(node := heapq.heappop(heap)[2])
        if table.nodes["left"][node] < 0:
            table.split(np.array([node]))
        children = range(table.nodes["left"][node], table.nodes["left"][node] + 2)
    left = np.full(len(table.nodes), -1)
    left[chosen] = table.nodes["left"][chosen]
    return left


class _NodeTable:
    """A table of nodes, each with its best split. Siblings are adjacent in it."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.order = problem, problem.order
        if problem.oblique:
            if problem.tied[0]:
                # Directions are tried on a sample, which must not depend on the order of rows.
                rows = problem.rows
                rows[:] = rows[np.lexsort([problem.cost.y[rows], *problem.x[::-1, rows]])]
            # One more axis holds each node's rows in order along its own normal.
            self.order = np.concatenate([problem.order, problem.order[:1]])
            self.positions = np.empty((1, problem.x.shape[1]))
        self.goes_left = np.empty(problem.x.shape[1], dtype=bool)
        columns = [(name, np.int32) for name in ("start", "stop", "depth", "axis", "cut", "left")]
        self.nodes = np.zeros(
            0,
            dtype=[
                *columns,
                ("gain", np.float64),
                ("threshold", np.float64),
                ("fit", np.float64, problem.cost.fit_one(problem.rows[:1]).shape[1:]),
                ("normal", np.float64, (len(problem.x) * problem.oblique,)),
                ("bits", np.uint8, (problem.level_bytes,)),
            ],
        )
        self._add(np.array([0]), np.array([len(problem.rows)]), np.array([0]))

    def splittable(self) -> Integers:
        """Return the leaves that have a split."""
        return np.flatnonzero((self.nodes["left"] < 0) & (self.nodes["gain"] > -np.inf))

    def split(self, batch: Integers) -> None:
        """Make the best split of each of these leaves."""
        names = "axis", "start", "stop", "cut", "depth"
        axes, starts, stops, cuts, depths = (self.nodes[name][batch].astype(int) for name in names)
        mark_nodes(self.order, axes, starts, stops, cuts, self.goes_left)

        def divide(part: slice) -> None:
            # A node is divided already along the axis of its split.
            wanted = axes != part.start if part.stop == part.start + 1 else slice(None)
            divide_nodes(self.order[part], starts[wanted], stops[wanted], self.goes_left)

        over_axes(divide, len(self.problem.x), (stops - starts).sum())
        self.nodes["left"][batch] = len(self.nodes) + 2 * np.arange(len(batch))
        bounds = np.array([starts, starts + cuts, stops]).T
        self._add(bounds[:, :2].flatten(), bounds[:, 1:].flatten(), np.repeat(depths + 1, 2))

    def _add(self, starts: Integers, stops: Integers, depths: Integers) -> None:
        problem, first = self.problem, len(self.nodes)
        # Growing in place halves the peak memory. No view of the table is used across this call.
        self.nodes.resize(first + len(starts), refcheck=False)
        new = self.nodes[first:]
        new["start"], new["stop"], new["depth"] = starts, stops, depths
        new["left"], new["gain"] = -1, -np.inf
        new["fit"] = fits = problem.cost.fit(self.order[0], starts, stops)
        # With counts, even one stored row may fill a leaf.
        fewest = 1 if len(problem.cost.counts) else problem.min_leaf
        roomy = (stops - starts >= 2 * fewest) & (depths < problem.depth)
        wanted = np.flatnonzero(roomy & (fits[:, 0] > problem.price))
        if len(wanted):
            self._find_splits(first + wanted, starts[wanted], stops[wanted], fits[wanted])

    def _find_splits(
        self, batch: Integers, starts: Integers, stops: Integers, fits: Floats
    ) -> None:
        problem, order, nodes = self.problem, self.order, self.nodes
        cost, x, d = problem.cost, problem.x, len(problem.x)
        search = starts, stops, fits, problem.min_leaf

        def scan(part: slice) -> tuple[Floats, Integers]:
            for axis in part.start + problem.levels[part].nonzero()[0]:
                order_levels(cost.y, cost.weights, x[axis], order[axis], starts, stops)
            return cost.best_cuts(order[part], x[part], problem.tied[part], *search)

        if problem.oblique:
            members = [order[0, start:stop] for start, stop in zip(starts, stops, strict=True)]
            nodes["normal"][batch] = normals = best_normals(problem, members, self.positions)
            for start, rows in zip(starts, members, strict=True):
                order[d, start : start + len(rows)] = rows
            sort_along(normals, x, order[d], starts, stops, self.positions[0])
        found = over_axes(scan, d, (stops - starts).sum())
        if problem.oblique:
            positions = read_only(self.positions)
            found.append(cost.best_cuts(order[d:], positions, np.ones(1, dtype=bool), *search))
        gains, cuts = (np.concatenate(part) for part in zip(*found, strict=True))
        best = gains.max(axis=0)
        axes = (gains >= best - TOLERANCE * fits[:, 0]).argmax(axis=0)
        cuts = cuts[axes, np.arange(len(batch))]
        nodes["gain"][batch], nodes["axis"][batch], nodes["cut"][batch] = best, axes, cuts

        beside = order[axes, starts + cuts + np.array([[-1], [0]])]
        values = x[np.minimum(axes, d - 1), beside]
        if problem.oblique:
            values = np.where(axes == d, self.positions[0, beside], values)
        thresholds = midpoints(*values)
        if problem.levels.any():
            sets = np.flatnonzero(np.append(problem.levels, 0)[axes])
            thresholds[sets] = np.nan
            splits = axes[sets], starts[sets], stops[sets], cuts[sets]
            width = nodes["bits"].shape[1]
            nodes["bits"][batch[sets]] = left_levels(x, cost.counts, order, *splits, width)
        nodes["threshold"][batch] = thresholds
