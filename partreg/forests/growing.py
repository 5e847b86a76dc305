"""Growing many trees on subsamples of rows that are sorted once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.data.variables import Variable
from partreg.core.support.arrays import Floats, Integers, dense_codes, read_only, weights_or_empty
from partreg.core.support.interrupts import stoppable
from partreg.core.support.parallel import in_order
from partreg.forests.level_order import score_levels
from partreg.forests.one_tree import (
    GrowingTree,
    Predictors,
    SplitSettings,
    fill_leaves,
    grow_by_deviance,
    grow_by_squares,
)
from partreg.forests.trees import Ensemble, level_starts
from partreg.trees.search.missing import Completed
from partreg.trees.search.ordering import kept_in_order
from partreg.trees.search.problem import deviance_cost, leaf_cost, sorted_along_axes

# The share of the rows, or clusters, that a tree sees. More would leave too few out of bag.
SHARE = 0.7
_OUT, _CHOOSES, _FILLS = range(3)


class Response(NamedTuple):
    """What a forest averages, with any weights of mean 1, and any family of its deviance."""

    y: Floats
    weights: Floats | None = None
    family: str = ""

    @property
    def mean(self) -> float:
        """The weighted mean of y."""
        return float(np.average(self.y, weights=self.weights))

    def weighted(self, values: Floats) -> Floats:
        """Return a value for each row times its weight."""
        return values if self.weights is None else values * self.weights


@dataclass(frozen=True)
class Growth:
    """How a forest is grown. The first four are as for ``Forest``.

    ``stream`` keeps the random steps of the forests of one fit apart.
    """

    trees: int
    features: int = 1
    min_leaf: int = 1
    honest: bool = False
    seed: int = 0
    stream: int = 0


@dataclass(frozen=True, eq=False)
class Grower:
    """Rows on which forests can be grown, for any response.

    ``repeats`` is how many rows it takes to tell as much as one, where rows are copies.
    """

    sample: Sample
    variables: Sequence[Variable]
    repeats: int = 1

    @cached_property
    def _sorted(self) -> tuple[Predictors, Integers]:
        x = self.sample.x
        completed = Completed.of(x, self.variables)
        features, order, tied = sorted_along_axes(completed.features)
        starts = np.searchsorted(completed.source, np.arange(len(x) + 1))
        levels = level_starts(self.variables)
        return Predictors(read_only(x), levels, features, starts, tied), order

    @cached_property
    def clusters(self) -> Integers | None:
        """Each row's cluster, numbered without gaps."""
        return None if self.sample.clusters is None else dense_codes(self.sample.clusters[0])[0]

    @cached_property
    def units(self) -> int:
        """The number of clusters, or else of rows."""
        return self.sample.n if self.clusters is None else int(self.clusters.max()) + 1

    def _roles(self, honest: bool) -> Integers:
        """Return the part that each unit plays in a tree, before they are shuffled."""
        seen = max(min(round(SHARE * self.units), self.units - 1), 1 + honest)
        filling = seen // 2 * honest
        return np.arange(3, dtype=np.uint8).repeat([self.units - seen, seen - filling, filling])

    def most_filling(self, honest: bool) -> int:
        """Return the most rows that can fill the leaves of a tree."""
        units = int(np.count_nonzero(self._roles(honest) == (_FILLS if honest else _CHOOSES)))
        if self.clusters is None:
            return units
        return int(np.sort(np.bincount(self.clusters))[-units:].sum())

    def grow(self, response: Response, growth: Growth, task: str = "Growing trees") -> Ensemble:
        """Grow a forest, and show the progress of a long one under the name of its ``task``."""
        from tqdm.auto import tqdm

        (predictors, order), roles, count = self._sorted, self._roles(growth.honest), growth.trees
        y, weights = read_only(response.y), read_only(weights_or_empty(response.weights))
        if response.family:
            cost: Any = deviance_cost(*response)
        else:
            cost = leaf_cost(predictors.x, y, response.weights, np.zeros((1, 1), dtype=int))
        kernel = grow_by_squares if cost.is_squared_mean else grow_by_deviance
        settings = cost.y, cost.weights, cost.family, growth.features, growth.min_leaf
        scores, clusters = np.empty((count, predictors.levels[-1])), self.clusters
        rows = np.zeros((count, self.most_filling(growth.honest)), dtype=np.uint32)
        bags = np.empty((count, -(-len(y) // 8)), dtype=np.uint8)

        def grow_one(tree: int) -> tuple[Any, Floats]:
            # Each tree has a stream of its own, so the threads' order does not matter.
            random = np.random.default_rng([growth.seed, 7, growth.stream, tree])
            # Random cuts (Geurts, Ernst and Wehenkel 2006) smooth the fit, and the best ones find
            # its sharp features. On the tuning tables, half of each beat either alone.
            search, role = SplitSettings(*settings, tree % 2 == 1), random.permutation(roles)
            role = role if clusters is None else role[clusters]
            bags[tree] = np.packbits(role != _OUT)
            own = kept_in_order(order, role == _CHOOSES)
            filling = np.flatnonzero(role == _FILLS).astype(np.uint32)
            if scores.size:
                score_levels(predictors, search, own, random.standard_normal(out=scores[tree]))
            leaves, seed = max(own.shape[1] // growth.min_leaf, 1), int(random.integers(1 << 63))
            sapling = GrowingTree.of(predictors.x, own, filling, scores[tree], leaves, seed)
            size = stoppable(kernel, 50 * own.size, predictors, search, sapling)
            nodes = sapling.nodes[:size].copy()
            filled = filling if growth.honest else own[0]
            rows[tree, : len(filled)] = filled
            masses = np.zeros(len(nodes) if len(weights) else 0)
            fill_leaves(nodes, rows[tree], y, weights, masses)
            return nodes, masses

        bar = {"unit": "tree", "disable": None, "delay": 1, "leave": False}
        grown = list(tqdm(in_order(grow_one, range(count)), task, count, **bar))
        nodes, masses = map(list, zip(*grown, strict=True))
        return Ensemble(nodes, masses, predictors.levels, scores, rows, bags)
