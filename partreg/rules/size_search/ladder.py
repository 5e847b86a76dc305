"""What every search for a size shares: its rungs, its limits, when to stop, and which to take."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from partreg.core.solvers.basis import polynomial_exponents
from partreg.core.support.arrays import Floats, Integers, weights_or_empty
from partreg.rules.training import Training


class Size(int):
    """A size, whose ``curve`` maps each size that was tried to its estimated risk."""

    curve: dict[float, float]

    def __new__(cls, size: int, sizes: Any = (), risks: Any = ()) -> "Size":
        """Pair the sizes with their risks."""
        self = super().__new__(cls, size)
        self.curve = dict(zip(np.asarray(sizes).tolist(), np.asarray(risks).tolist(), strict=True))
        return self


class Rung(NamedTuple):
    """A size that has been scored.

    Attributes
    ----------
    size, risk : float
    height : int
        How far up the ladder it is, in cells or in steps.
    counts : ndarray, optional
        The rows in each cell.
    """

    size: float
    height: int
    risk: float
    counts: Any = None


def climb(
    rungs: Iterable[Rung], horizon: Callable[[int], float], factor: float = 1.0
) -> tuple[list[Rung], Rung]:
    """Take rungs until one is well past the best. Return those taken, and the best.

    Parameters
    ----------
    rungs : iterable of Rung
        In increasing order. A generator spares the work of scoring those that are not reached.
    horizon : callable
        Maps the height of the best rung so far to the height past which to stop.
    factor : float, default 1
        A rung becomes the best if its risk is below this multiple of the best one's.
    """
    tried: list[Rung] = []
    best = 0
    for rung in rungs:
        tried.append(rung)
        if rung.risk < tried[best].risk * factor:
            best = len(tried) - 1
        if rung.height > horizon(tried[best].height):
            break
    return tried, tried[best]


def geometric_sizes(first: int, last: float, steps: int) -> Integers:
    """Return the distinct whole sizes on a geometric ladder."""
    sizes = first * (last / first) ** (np.arange(steps + 1) / steps)
    return np.array(sorted({*sizes.round().tolist()}), dtype=np.int64)


@dataclass(frozen=True)
class Ladder:
    """The numbers of cells that some rows can support, for a fit with so many terms in a cell."""

    rows: Training
    terms: int
    least: int
    most: int

    @classmethod
    def of(cls, rows: Training) -> "Ladder":
        """Return limits that grow without bound and are o(n / log n), so cells shrink and fill."""
        terms = len(polynomial_exponents(rows.variables, rows.degree))
        most = max(1, min(rows.n // (3 * terms), int(rows.n**0.8), rows.most_cells))
        return cls(rows, terms, min(max(1, int(math.log(rows.n) / (3 * terms))), most), most)

    def room(self, counts: Floats | Integers) -> float:
        """Return by what factor cells with these counts could multiply, within the limits."""
        # The many near-empty cells that equal widths leave in a tail hardly count towards the
        # limit for a skewed response. So they count as the number of equal cells in which the
        # average row would have as large a cell.
        effective = counts.sum() ** 2 / np.square(counts, dtype=float).sum()
        return min(self.most / np.count_nonzero(counts), self.rows.most_filled / effective)

    def horizon(self, best: int) -> float:
        """Return the number of cells past which to stop, given the best number so far."""
        # Waves are invisible until the cells are narrower than they are, so look well ahead.
        return max(3 * best, math.sqrt(self.rows.n) / self.terms)

    def settle(self, sizes: Integers, cells: Integers, risks: Floats) -> int:
        """Return the middle rung of those whose leave-out risks are within error of the least.

        The rung with the least risk varies too much from sample to sample to be a good choice.
        """
        rows, least, effective = self.rows, int(np.argmin(risks)), self.rows.n
        if rows.data.is_weighted:
            (squares,) = rows.total(lambda run: (weights_or_empty(run.squared_weights).sum(),))
            effective *= rows.n / squares
        # About the standard error of the difference between two rungs.
        noise = 3 * risks[least] * math.sqrt(cells[least] * self.terms) / effective
        if noise == 0:
            return least
        support = np.exp((risks[least] - risks) / noise)
        distance = np.abs(np.log(sizes) - np.average(np.log(sizes), weights=support))
        return int(np.argmin(np.where(support > math.exp(-4), distance, np.inf)))
