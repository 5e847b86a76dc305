"""Choosing a forest's leaf size and its number of predictors a split, out of bag."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from partreg.forests.growing import SHARE, Grower, Growth, Response

_FEATURE_SHARES = (1 / 10, 1 / 3, 2 / 3, 1)
_LEAVES = (1, 2, *(5 << step for step in range(20)))
# A pilot forest has two halves, each of about this many rows times trees, within these trees.
_PILOT_ROWS, _PILOT_TREES = 300_000, (4, 30)


def tuned(
    grower: Grower,
    response: Response,
    growth: Growth,
    features: int | None,
    leaves: tuple[int, int],
) -> Growth:
    """Return the settings of least error: ``features`` if given, and a leaf within some limits.

    The search starts near ``growth``, and changes one setting at a time while that helps.
    """
    x, y = grower.sample.x, response.y
    half = int(np.clip(_PILOT_ROWS // len(y), *_PILOT_TREES))

    @cache
    def risk(settings: Growth) -> float:
        trees = grower.grow(response, replace(settings, trees=2 * half), "Choosing the leaf size")
        first, second = (y - own.means(x, out_of_bag=True) for own in (trees[:half], trees[half:]))
        # The halves' own noise cancels in the product of their errors. Their difference then adds
        # back as much of it as the whole forest will have.
        errors = first * second + (first - second) ** 2 / 2 * half * (1 - SHARE) / growth.trees
        return float(np.nansum(response.weighted(errors)))

    shares = {math.ceil(share * len(x) - 1e-9) for share in _FEATURE_SHARES}
    ladders = {
        "features": [features] if features else sorted(shares),
        "min_leaf": sorted({int(np.clip(leaf, *leaves)) for leaf in _LEAVES}),
    }
    for name, ladder in ladders.items():
        nearest = min(ladder, key=lambda rung: abs(rung - getattr(growth, name)))
        growth = _with(growth, name, nearest)
    for name in ("min_leaf", "features", "min_leaf"):
        growth = _descend(risk, growth, name, ladders[name])
    return growth


def _with(growth: Growth, name: str, value: Any) -> Growth:
    return replace(growth, **{name: value})


def _descend(
    risk: Callable[[Growth], float], growth: Growth, name: str, ladder: list[int]
) -> Growth:
    """Move one setting up its ladder, or else down, for as long as the risk falls."""
    start = ladder.index(getattr(growth, name))
    for rungs in ladder[start + 1 :], ladder[:start][::-1]:
        best = growth
        for rung in rungs:
            if not risk(candidate := _with(growth, name, rung)) < risk(best):
                break
            best = candidate
        if best != growth:
            return best
    return growth
