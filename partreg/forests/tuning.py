"""Choosing a forest's leaf size and its number of predictors a split, out of bag."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from partreg.forests.growing import SHARE, Grower, Growth, Response
from partreg.support.arrays import Floats

_FEATURE_SHARES = (1 / 10, 1 / 3, 2 / 3, 1)
_LEAVES = (1, 2, *(5 << step for step in range(20)))
# A pilot forest has two halves, each of about this many rows times trees, within these trees.
_PILOT_ROWS, _PILOT_TREES = 300_000, (4, 30)
# An effect is faint beside the noise, so an honest forest's first guess is mostly better than its
# pilots'. It changes only for a gain of this many standard errors.
_DOUBT = 1.5


def _first_guess(grower: Grower, response: Response, growth: Growth) -> Growth:
    """Return settings that suit most data, as tuned on validation/calibration/forest_designs.py."""
    predictors, n = grower.sample.x.shape
    if not growth.honest:
        return replace(growth, features=round(predictors * 2 / 3), min_leaf=2)
    # Uneven weights, as from a rare treatment, leave a leaf fewer rows that count.
    unevenness = 1.0 if response.weights is None else np.mean(response.weights**2)
    return replace(growth, features=predictors, min_leaf=round(np.sqrt(n * unevenness) / 2))


def tuned(
    grower: Grower,
    response: Response,
    growth: Growth,
    features: int | None,
    leaves: tuple[int, int],
) -> Growth:
    """Return the settings of least error: ``features`` if given, and a leaf within some limits.

    The search changes one setting at a time while that helps. ``growth`` gives the others.
    """
    x, y, growth = grower.sample.x, response.y, _first_guess(grower, response, growth)
    half = int(np.clip(_PILOT_ROWS // len(y), *_PILOT_TREES))

    @cache
    def losses(settings: Growth) -> Floats:
        trees = grower.grow(response, replace(settings, trees=2 * half), "Choosing the leaf size")
        first, second = (y - own.means(x, out_of_bag=True) for own in (trees[:half], trees[half:]))
        # The halves' own noise cancels in the product of their errors. Their difference then adds
        # back as much of it as the whole forest will have.
        errors = first * second + (first - second) ** 2 / 2 * half * (1 - SHARE) / growth.trees
        return np.nan_to_num(response.weighted(errors)) / (y.var() or 1.0)

    shares = {math.ceil(share * len(x) - 1e-9) for share in _FEATURE_SHARES}
    ladders = {
        "features": [features] if features else sorted(shares),
        "min_leaf": sorted({int(np.clip(leaf, *leaves)) for leaf in _LEAVES}),
    }
    for name, ladder in ladders.items():
        distances = np.abs(np.log(ladder) - np.log(max(getattr(growth, name), 1)))
        growth = _with(growth, name, ladder[distances.argmin()])
    for name in ("min_leaf", "features", "min_leaf"):
        growth = _descend(losses, growth, name, ladders[name])
    return growth


def _with(growth: Growth, name: str, value: Any) -> Growth:
    return replace(growth, **{name: value})


def _descend(
    losses: Callable[[Growth], Floats], growth: Growth, name: str, ladder: list[int]
) -> Growth:
    """Move one setting up its ladder, or else down, for as long as the error falls."""
    start = ladder.index(getattr(growth, name))
    for rungs in ladder[start + 1 :], ladder[:start][::-1]:
        best = last = growth
        for rung in rungs:
            if not losses(candidate := _with(growth, name, rung)).sum() < losses(last).sum():
                break
            gains, last = losses(best) - losses(candidate), candidate
            if gains.mean() > growth.honest * _DOUBT * gains.std() / np.sqrt(len(gains)):
                best = candidate
        if best != growth:
            return best
    return growth
