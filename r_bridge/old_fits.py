"""Finding the cells of a fit that 0.2.0 saved from R, which holds only rows, options and estimates.

Automatic sizes may have changed since, but a rule at a given size has not. So sizes are tried until
one reproduces the estimates. The formulas here say what a size meant in that version.
"""

import hashlib
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

import partreg
from partreg import Partition, TrainingSet
from r_bridge import fits

# The number of cells does not always rise with the size, so bisection may miss by a few.
_NEIGHBOURS = 12
# A tree was pruned at one of this many prices.
_PRICES = 200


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


def _prunings(rule: partreg.Tree, rows: TrainingSet) -> Callable[[int], Partition]:
    """Grow a tree in full. Return it pruned at a price for each leaf that falls with the size."""
    axes = [axis for axis, variable in enumerate(rows.variables) if not variable.categorical]
    degrees = range(rows.degree + 1)
    terms = [list(term) for p in degrees for term in combinations_with_replacement(axes, p)]
    least = max(2 * len(terms) - 1 + 4 * rule.honest, math.ceil(math.log(rows.n) ** 1.5 / 4), 2)
    leaves = min(rows.n, 10**6)
    tree: Any = replace(rule, leaves=leaves, min_leaf=rule.min_leaf or least).build(rows)
    cell = tree.assign(rows.x.T)
    order, starts = np.argsort(cell), np.append(0, np.bincount(cell).cumsum())
    x, y, roots = rows.x[:, order], rows.adjusted_y[order], np.sqrt(_weights(rows))[order]

    def squared_error(node: int) -> float:
        own = slice(starts[tree.first_cell[node]], starts[tree.last_cell[node] + 1])
        scaled = (x[:, own].T - x[:, own].mean(axis=1)) / np.ptp(x[:, own], axis=1).clip(1e-300)
        design = np.array([scaled[:, term].prod(axis=1) * roots[own] for term in terms]).T
        response = y[own] * roots[own]
        return np.square(response - design @ np.linalg.lstsq(design, response, None)[0]).sum()

    risks = np.array([*map(squared_error, range(len(tree.left)))])

    def pruned(size: int) -> Partition:
        cost, left = risks + risks[0] * 2 ** ((1 - size) / 4), tree.left.copy()
        for node in np.flatnonzero(left >= 0)[::-1]:
            if (below := cost[left[node]] + cost[tree.right[node]]) < cost[node]:
                cost[node] = below
            else:
                left[node] = -1
        return tree.relinked(left, tree.right)

    return pruned


def _at_size(rule: Any, rows: TrainingSet) -> Callable[[int], Partition] | None:
    """Return how a rule made its cells at each size from 1 up, or None if it was given a size."""

    def given(options: Callable[[int], dict[str, Any]]) -> Callable[[int], Partition]:
        return lambda size: replace(rule, **options(size)).build(rows)

    match rule:
        case partreg.EqualCount(cells=None):
            return given(lambda size: {"cells": size + len(rule.breaks)})
        case partreg.KSpacing(k=None):
            return given(lambda size: {"k": math.ceil(rows.n / size)})
        case partreg.KThreshold(k=None):
            mass = (_weights(rows) * (rule.weight(rows.y) if rule.weight else 1)).sum()
            return given(lambda size: {"k": mass / size})
        case partreg.Dyadic(level=None):
            # At the first level, a cell is hundreds of times as wide as the data.
            first = -10 - math.frexp(np.ptp(rows.x))[1]
            return given(lambda size: {"level": first + size, "variation": None})
        case partreg.Gessaman(cells=None):
            return given(lambda size: {"cells": size})
        case partreg.Cubic(width=None):
            return given(lambda size: {"width": [side / size or 1.0 for side in _spreads(rows)]})
        case partreg.Voronoi(cells=None):
            effort = [rule.effort or "medium", rule.effort or "low"]
            return given(lambda size: {"cells": size, "effort": effort[size > 500]})
        case partreg.Tree(leaves=None, max_depth=None):
            prunings = cache(lambda: _prunings(rule, rows))
            return lambda size: prunings()(size)
    return None


class _Search:
    """The least size that gives some estimates, found by bisection on their number.

    Size 0, which is tried first, leaves the choice to the rule.
    """

    def __init__(self, rule: Any, rows: TrainingSet, group: int, estimates: Any) -> None:
        if isinstance(rule, partreg.Tree):
            # Splits were chosen by least squares, whatever the family.
            rows = TrainingSet(rows.data, rows.variables, rows.degree, seed=rows.seed, way=rows.way)
        self.rows, self.group, self.at_size = rows, group, _at_size(rule, rows)
        self.size, self.done = 0, estimates is None or self.at_size is None
        self._wanted = np.array(estimates, float, ndmin=1)
        self._excess: dict[int, float] = {}
        self._matches: list[int] = []

    def advance(self, found: Any) -> None:
        """Take the estimates at this size, or None if it was too large, and move to the next."""
        wanted, tried = self._wanted, self._excess
        tried[self.size] = math.inf if found is None else len(found) - len(wanted)
        scale = np.abs(np.nan_to_num(wanted)).max()
        if tried[self.size] == 0 and np.allclose(found, wanted, 0, 1e-7 * scale, equal_nan=True):
            self._matches.append(self.size)
        low = max((size for size in tried if tried[size] < 0 < size), default=0)
        high = min((size for size in tried if size > low), default=0)
        if 0 in self._matches or (self._matches and high <= low + 1):
            self.size, self.done = min(self._matches), True
        elif not high and low < max(self.rows.n, _PRICES):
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
    # That version ignored the order of a factor's levels.
    ordered = [name for name, column in data.items() if getattr(column.dtype, "ordered", False)]
    data = data.assign(**{str(name): data[name].cat.as_unordered() for name in ordered})
    given = options["partition"]
    rule: Any = fits.make_rule(**given) if given else _default_rule(data[options["predictors"]])
    known = dict(enumerate(estimates, first_group - 1))
    searches: dict[bytes, _Search] = {}
    theorem = partreg.Theorem("", "its cells were found again from saved estimates")

    def choose(rows: TrainingSet) -> partreg.Choice:
        nonlocal theorem
        key = hashlib.sha256(rows.x.tobytes() + rows.y.tobytes()).digest()
        if key not in searches:
            group = first_group - 1 if options["shared_cells"] else len(searches)
            searches[key] = _Search(rule, rows, group, known.get(group))
        search = searches[key]
        if search.at_size and search.size:
            return partreg.Choice(search.at_size(search.size), theorem)
        choice = rule.choose(search.rows if isinstance(rule, partreg.Tree) else rows)
        theorem = choice.theorem
        return choice

    # It stays the same class with the same options, so the summary and conditions() read as before.
    recalled = replace(rule)
    vars(recalled).update(choose=choose, traits=lambda: replace(rule.traits(), from_sums=False))
    while True:
        try:
            fit = fits.run(data, correction="cells", **options | {"partition": recalled})
        except ValueError:
            if all(search.done for search in searches.values()):
                raise
            fit = None
        sizes = [search.size for search in searches.values()]
        for search in searches.values():
            if not search.done:
                search.advance(None if fit is None else fits.each_group(fit)[search.group].params)
        if fit is not None and sizes == [search.size for search in searches.values()]:
            return fits.hold(fit)
