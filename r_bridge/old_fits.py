"""Finding the cells of a fit that 0.2.0 saved from R, which holds only rows, options and estimates.

Automatic sizes may have changed since, but a rule at a given size has not. So sizes are tried until
one reproduces the estimates. The formulas here say what a size meant in that version.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

import partreg
from partreg import Partition, TrainingSet
from r_bridge import fits

# The number of cells does not always rise with the size, so bisection may miss by a few.
_NEIGHBOURS = 12


def _default_rule(predictors: pd.DataFrame) -> partreg.Rule:
    categorical = [dtype.kind == "O" for dtype in predictors.dtypes]
    if all(categorical):
        return partreg.Levels()
    if any(categorical) or len(categorical) > 2:
        return partreg.Tree()
    return partreg.EqualCount() if len(categorical) == 1 else partreg.Gessaman()


def _weights(rows: TrainingSet) -> np.ndarray:
    return np.ones(rows.n) if rows.weights is None else rows.weights


def _spreads(rows: TrainingSet) -> np.ndarray:
    """Return the lengths that an automatic ``Cubic`` cut into equal parts."""
    drawn = np.random.default_rng([rows.seed, 4]).random(rows.n) < 2**18 / rows.n
    x, quarter = np.sort(rows.x[:, drawn]), drawn.sum() // 4
    bulk, extent = 8 * (x[:, -1 - quarter] - x[:, quarter]), np.ptp(rows.x, axis=1)
    return np.where(bulk > 0, np.minimum(bulk, extent), extent) * (1 + 1e-6)


def _pruned_tree(rule: partreg.Tree, rows: TrainingSet, size: int) -> Partition:
    """Grow a tree in full, and prune it at a price for each leaf that falls with ``size``."""
    axes = [axis for axis, variable in enumerate(rows.variables) if not variable.categorical]
    degrees = range(rows.degree + 1)
    terms = [list(term) for p in degrees for term in combinations_with_replacement(axes, p)]
    least = max(2 * len(terms) - 1 + 4 * rule.honest, math.ceil(math.log(rows.n) ** 1.5 / 4), 2)
    leaves = min(rows.n, 10**6)
    tree = replace(rule, leaves=leaves, min_leaf=rule.min_leaf or least).build(rows)
    cell = tree.assign(rows.x.T)
    order, starts = np.argsort(cell), np.append(0, np.bincount(cell).cumsum())
    x, y, roots = rows.x[:, order], rows.adjusted_y[order], np.sqrt(_weights(rows))[order]

    def squared_error(node: int) -> float:
        own = slice(starts[tree.first_cell[node]], starts[tree.last_cell[node] + 1])
        scaled = (x[:, own].T - x[:, own].mean(axis=1)) / np.ptp(x[:, own], axis=1).clip(1e-300)
        design = np.array([scaled[:, term].prod(axis=1) * roots[own] for term in terms]).T
        response = y[own] * roots[own]
        return np.square(response - design @ np.linalg.lstsq(design, response, None)[0]).sum()

    cost, left = np.array([*map(squared_error, range(len(tree.left)))]), tree.left.copy()
    cost += cost[0] * 2 ** ((1 - size) / 4)
    for node in np.flatnonzero(left >= 0)[::-1]:
        if (below := cost[left[node]] + cost[tree.right[node]]) < cost[node]:
            cost[node] = below
        else:
            left[node] = -1
    return tree.relinked(left, tree.right)


def _at_size(rule: Any) -> Callable[[TrainingSet, int], Partition] | None:
    """Return how a rule made its cells at each size from 1 up, or None if it was given a size."""

    def given(options: Callable[[Any, int], dict[str, Any]]) -> Any:
        return lambda rows, size: replace(rule, **options(rows, size)).build(rows)

    def threshold(rows: TrainingSet, size: int) -> dict[str, Any]:
        masses = _weights(rows) * (rule.weight(rows.y) if rule.weight else 1)
        return {"k": masses.sum() / size}

    def level(rows: TrainingSet, size: int) -> dict[str, Any]:
        # At size 1, a cell is hundreds of times as wide as the data.
        return {"level": size - 10 - math.frexp(np.ptp(rows.x))[1], "variation": None}

    match rule:
        case partreg.EqualCount(cells=None):
            return given(lambda _, size: {"cells": size + len(rule.breaks)})
        case partreg.KSpacing(k=None):
            return given(lambda rows, size: {"k": math.ceil(rows.n / size)})
        case partreg.KThreshold(k=None):
            return given(threshold)
        case partreg.Dyadic(level=None):
            return given(level)
        case partreg.Gessaman(cells=None):
            return given(lambda _, size: {"cells": size})
        case partreg.Cubic(width=None):
            return given(lambda rows, size: {"width": [s / size or 1.0 for s in _spreads(rows)]})
        case partreg.Voronoi(cells=None):
            effort = [rule.effort or "medium", rule.effort or "low"]
            return given(lambda _, size: {"cells": size, "effort": effort[size > 500]})
        case partreg.Tree(leaves=None, max_depth=None):
            return partial(_pruned_tree, rule)
    return None


class _Search:
    """The size of one partition, found by bisection on the number of coefficients.

    Size 0, which is tried first, leaves the choice to the rule.
    """

    def __init__(self, estimates: Any, most: int) -> None:
        self.size, self.done = 0, estimates is None
        self._estimates, self._most = np.array(estimates, float, ndmin=1), most
        self._excess: dict[int, float] = {}

    def advance(self, found: Any) -> None:
        """Take the estimates at this size, or None if it was too large, and move to the next."""
        wanted, tried = self._estimates, self._excess
        tried[self.size] = math.inf if found is None else len(found) - len(wanted)
        scale = np.abs(np.nan_to_num(wanted)).max()
        if tried[self.size] == 0 and np.allclose(found, wanted, 0, 1e-7 * scale, equal_nan=True):
            self.done = True
            return
        low = max((size for size in tried if tried[size] < 0), default=0)
        high = min((size for size in tried if size > low), default=0)
        if not high and low < self._most:
            self.size = low + low // 2 + 1
        elif high > low + 1:
            self.size = (low + high) // 2
        elif near := {*range(max(low - _NEIGHBOURS, 1), low + _NEIGHBOURS)} - {*tried}:
            self.size = min(near, key=lambda size: abs(size - low))
        else:
            # A fault had changed the estimates. The number of cells is all that can be kept.
            self.size, self.done = min(tried, key=lambda size: abs(tried[size])), True


def refit(
    data: pd.DataFrame, estimates: list[Any], first_group: int, **options: Any
) -> dict[str, Any]:
    """Fit in the cells that gave ``estimates``: those of each group from ``first_group`` on."""
    given = options["partition"]
    rule: Any = fits.make_rule(**given) if given else _default_rule(data[options["predictors"]])
    at_size, shared = _at_size(rule), options["shared_cells"]
    known = dict(enumerate(estimates, first_group - 1)) if at_size else {}
    searches: dict[bytes, tuple[int, _Search]] = {}

    def build(rows: TrainingSet) -> Partition:
        group = first_group - 1 if shared else len(searches)
        key = rows.x[:, :1000].tobytes() + rows.y[:1000].tobytes()
        new = group, _Search(known.get(group), max(rows.n, 200))
        size = searches.setdefault(key, new)[1].size
        if isinstance(rule, partreg.Tree):
            # Splits were chosen by least squares, whatever the family.
            seen = rows.x, rows.adjusted_y, rows.variables, rows.weights, rows.clusters
            rows = TrainingSet(*seen, degree=rows.degree, seed=rows.seed)
        return at_size(rows, size) if at_size and size else rule.build(rows)

    # It stays the same class with the same options, so the summary and conditions() read as before.
    recalled = replace(rule)
    vars(recalled)["build"] = build
    while True:
        try:
            fit = fits.run(data, **options | {"partition": recalled})
            found = [one.params for one in fits.each_group(fit)]
        except ValueError:
            if all(search.done for _, search in searches.values()):
                raise
            fit = None
        sizes = [search.size for _, search in searches.values()]
        for group, search in searches.values():
            if not search.done:
                search.advance(None if fit is None else found[group])
        if fit is not None and sizes == [search.size for _, search in searches.values()]:
            return fits.hold(fit)
