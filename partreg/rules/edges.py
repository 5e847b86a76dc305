"""Intervals at cut points that the user gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from partreg.data.variables import Variable
from partreg.partitions.intervals import IntervalPartition
from partreg.rules.base import Choice, Rule, Traits
from partreg.rules.guarantees import Theorem
from partreg.rules.training import Training
from partreg.support.arrays import Floats
from partreg.support.checks import one_of, within_cell_limit

_THEOREM = Theorem(
    "Theorem 1", "the edges are refined as n grows, and their number grows more slowly", "fixed"
)


def as_points(name: str, points: Any) -> tuple[Any, ...]:
    """Return one cut point or several as a tuple."""
    if hasattr(points, "dtype"):
        points = pd.Series(points).tolist()
    found = tuple(points) if pd.api.types.is_list_like(points) else (points,)
    within_cell_limit(len(found) + 1, name)
    if any(pd.api.types.is_list_like(point) or pd.isna(point) for point in found):
        raise ValueError(f"{name} must be a flat list without missing values")
    return found


def encode_points(name: str, points: tuple[Any, ...], variable: Variable) -> Floats:
    """Return the finite cut points on a predictor's scale. Infinite ones cut nothing."""
    if not points:
        return np.empty(0)
    try:
        values = variable.encode(list(points))
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} do not suit the predictor: {error}") from None
    return values[np.isfinite(values)]


@dataclass(frozen=True)
class Edges(Rule):
    """Intervals between the given cut points. The end cells are unbounded.

    Parameters
    ----------
    edges : sequence of numbers or dates
        The interior cut points, increasing.
    closed : {"right", "left"}, default "right"
        The end at which each interval includes its edge.
    """

    edges: Any
    closed: str = "right"

    def __post_init__(self) -> None:
        object.__setattr__(self, "edges", as_points("edges", self.edges))
        one_of("closed", self.closed, ("right", "left"))

    def traits(self) -> Traits:
        """Return what the rule supports and needs."""
        return Traits(single=True, reads_y=False, from_sums=True)

    def choose(self, training: Training) -> Choice:
        """Return the intervals, whatever the data."""
        edges = encode_points("edges", self.edges, training.variables[0])
        return Choice(IntervalPartition(edges, goes_right=self.closed == "left"), _THEOREM)
