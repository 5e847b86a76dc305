"""Choosing a forest's leaf size and its number of predictors a split, out of bag."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from partreg.core.support.arrays import Floats
from partreg.forests.growing import SHARE, Grower, Growth, Response

_FEATURE_SHARES = (1 / 10, 1 / 3, 2 / 3, 1)
_LEAVES = (1, 2, *(5 << step for step in range(20)))
# A pilot forest has two halves, each of about this many rows times trees, within these trees.
_PILOT_ROWS, _PILOT_TREES = 300_000, (4, 30)
# An effect is faint beside the noise, so an honest forest's first guess is mostly better than its
# pilots'. It changes only for a gain of this many standard errors.
_DOUBT = 1.5
# Pilots whose errors are within this many standard errors are close.
_CLOSE = 2.0
# Weights go with errors at this many standard errors. The bias that is then tolerated is a share of
# the standard deviation of y, which is 0.015 at most for a probability.
_CLEAR, _MOST_BIAS = 4.0, 0.03


def _first_guess(grower: Grower, response: Response, growth: Growth) -> Growth:
    """Return settings that suit most data, as tuned on validation/calibration/forest_designs.py."""
    predictors, n = grower.sample.x.shape
    if not growth.honest:
        return replace(growth, features=round(predictors * 2 / 3), min_leaf=2 * grower.repeats)
    # Uneven weights, as from a rare treatment, leave a leaf fewer rows that count.
    unevenness = grower.repeats * (1 if response.weights is None else np.mean(response.weights**2))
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
    half = int(np.clip(_PILOT_ROWS * grower.repeats // len(y), *_PILOT_TREES))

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
        "min_leaf": sorted({int(np.clip(leaf * grower.repeats, *leaves)) for leaf in _LEAVES}),
    }
    for name, ladder in ladders.items():
        distances = np.abs(np.log(ladder) - np.log(max(getattr(growth, name), 1)))
        growth = _with(growth, name, ladder[distances.argmin()])
    for name in ("min_leaf", "features", "min_leaf"):
        growth = _descend(losses, growth, name, ladders[name])
    return growth


def slights_heavy_rows(response: Response, out_of_bag: Floats) -> bool:
    """Tell whether weights that depend on y have pulled the predictions off its weighted mean.

    A small leaf seldom holds a heavy row, and one that does can give it no more than all the say.
    So events that were weighted up come out too rare.
    """
    if response.weights is None or not (known := np.isfinite(out_of_bag)).any():
        return False
    errors, weights = (response.y - out_of_bag)[known], response.weights[known]
    bias = np.average(errors, weights=weights)
    products = (weights - weights.mean()) * (errors - errors.mean())
    is_clear = np.sign(bias) * products.sum() > _CLEAR * np.sqrt(products @ products)
    spread = np.sqrt(np.cov(response.y, aweights=response.weights, ddof=0))
    return bool(is_clear and abs(bias) > _MOST_BIAS * spread)


def _with(growth: Growth, name: str, value: Any) -> Growth:
    return replace(growth, **{name: value})


def _descend(
    losses: Callable[[Growth], Floats], growth: Growth, name: str, ladder: list[int]
) -> Growth:
    """Move one setting up its ladder, or else down, until the error has clearly stopped falling."""

    def gain(before: Growth, after: Growth, doubt: float) -> float:
        gains = losses(before) - losses(after)
        return gains.mean() - doubt * gains.std() / np.sqrt(len(gains))

    start = ladder.index(getattr(growth, name))
    # Small leaves make the pilots noisy, so one larger leaf that is hardly worse is passed over.
    for rungs, spare in (ladder[start + 1 :], name == "min_leaf"), (ladder[:start][::-1], False):
        best = last = growth
        for rung in rungs:
            if not gain(last, candidate := _with(growth, name, rung), 0) > 0:
                if not (spare and gain(last, candidate, -_CLOSE) > 0):
                    break
                spare = False
            last = candidate
            if gain(best, candidate, growth.honest * _DOUBT) > 0:
                best = candidate
        if best != growth:
            return best
    return growth
