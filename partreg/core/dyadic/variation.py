"""The user's bound on the variation of the curve, and how a level's cell means compare with it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from partreg.core.dyadic.cells import DyadicCells
from partreg.core.support.checks import positive_number

Variation = float | Callable[[int], float]

# A variation must be below 4 alpha. One that equals it must fail however its sum was rounded.
BELOW = 1 - 1e-10


@dataclass(frozen=True)
class LinearBound:
    """The bound ``intercept + slope * i``, which unlike a lambda can be saved."""

    intercept: float
    slope: float

    def __call__(self, i: int) -> float:
        """Return the bound on (-i, i]."""
        return self.intercept + self.slope * i

    def __repr__(self) -> str:
        return f"{self.slope:g} i + {self.intercept:g}"


class Comparison(NamedTuple):
    """A variation and its limit of 4 alpha, on (-window, window] or the whole line."""

    variation: float
    bound: float
    window: float = math.inf

    @property
    def admissible(self) -> bool:
        """Whether the variation is below the limit."""
        return self.variation < BELOW * self.bound


def checked_variation(variation: Variation) -> Variation:
    """Return the ``variation`` option, or raise an error that names it."""
    if callable(variation):
        limit(variation, 2, at_least=limit(variation, 1))
        return variation
    if not isinstance(variation, Real):
        raise TypeError(f"variation must be a number or a function of i, not {variation!r}")
    return positive_number("variation", variation)


def describe_bound(variation: Variation) -> str:
    """Return a bound as short text."""
    if callable(variation):
        return getattr(variation, "__name__", repr(variation))
    return f"{variation:g}"


def limit(variation: Variation, window: int, at_least: float = 0.0) -> float:
    """Return 4 alpha(window). ``at_least`` is the limit of a narrower window."""
    alpha = variation(window) if callable(variation) else variation
    value = 4 * positive_number(f"variation({window})", alpha)
    if value < at_least:
        raise ValueError(
            f"variation must not decrease, but falls from {at_least / 4:g} to {alpha:g} at "
            f"i = {window}"
        )
    return value


def _without_thin_tails(cells: DyadicCells) -> slice:
    """Return the run of cells over which variation is counted.

    On an unbounded range the outermost cells hold a point or two however long the sequence is,
    and their noise would rule out every useful level. The share left out must fall to 0 as the
    level grows, or the guarantee would be lost.
    """
    share = cells.weight / cells.weight.sum()
    thick = share >= np.square(share).sum() / 10
    tail = 1 / max(20, cells.level)
    first = np.argmax(thick | (np.cumsum(share) > tail))
    last = np.argmax(thick[::-1] | (np.cumsum(share[::-1]) > tail))
    return slice(first, len(cells) - last)


def compare(cells: DyadicCells, variation: Variation) -> Comparison:
    """Compare the variation over occupied cells with the bound.

    If the bound is a function, the result is for the first window that breaks it, or else for
    the one that holds all the cells. Only windows made of whole cells count.
    """
    counted = _without_thin_tails(cells)
    jumps = np.abs(np.diff(cells.mean[counted]))
    if not callable(variation) or not len(jumps):
        return Comparison(float(jumps.sum()), limit(variation, 1))
    edges = cells.edges[counted]
    windows = np.ceil(np.maximum(2.0**-cells.level - edges[:-1], edges[1:]))
    order = np.argsort(windows, kind="stable")
    windows, totals = windows[order], np.cumsum(jumps[order])
    position, bound = 0, 0.0
    while True:
        window = windows[position]
        bound = limit(variation, int(window), at_least=bound)
        found = Comparison(totals[np.searchsorted(windows, window, "right") - 1], bound, window)
        if not found.admissible or window == windows[-1]:
            return found
        # The bound never falls, so no window can break it before the total reaches this one.
        position = min(int(np.searchsorted(totals, BELOW * bound)), len(totals) - 1)


def lost_bound(window: int) -> float:
    """Stand in for a user's function, which no file holds."""
    raise ValueError("the bound was a function, so pass it again as variation=")


def bound_state(variation: Variation) -> dict[str, float]:
    """Return the numbers that fix a bound, or none for a user's function."""
    if isinstance(variation, LinearBound):
        return {"variation": variation.intercept, "slope": variation.slope}
    return {} if callable(variation) else {"variation": variation}


def stored_bound(state: Mapping[str, Any]) -> Variation:
    """Return the bound that ``bound_state`` described."""
    bound = state.get("variation", lost_bound)
    return LinearBound(bound, state["slope"]) if "slope" in state else bound
