"""Covering numbers and uniform deviations of functions that are fitted cell by cell."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from partreg.core.support.checks import fraction, positive_number, whole_number
from partreg.theory.families import Family


@dataclass(frozen=True)
class Piecewise:
    """The functions that agree, in each cell of some partition, with a member of a class G.

    With partitioning number D, cell count m, envelope L and covering numbers phi, the largest gap
    between a function's mean over n independent rows and its expectation exceeds t with
    probability at most ``8 D phi(t / 8)**m exp(-n t**2 / (128 L**2))``.

    Parameters
    ----------
    family : Family
    envelope : float, default 1
        A bound on the absolute value of every function in G.
    covering : callable, optional
        Given epsilon, a bound on the size of an epsilon-cover of G in mean absolute distance, on
        any points. By default G is the constants within the envelope.
    radius : float, optional
        A bound on every coordinate of x, so that only the cells within it count. Shifted cubes
        need one.

    References
    ----------
    Nobel, "Histogram regression estimation using data-dependent partitions", Proposition 1 and
    Lemmas 1 and 2.

    Examples
    --------
    >>> import partreg as pr
    >>> pr.theory.Piecewise(pr.theory.Intervals(20)).sample_size(t=0.1, alpha=0.05)
    4403672
    """

    family: Family
    envelope: float = 1.0
    covering: Callable[[float], float] | None = None
    radius: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.family, Family):
            raise TypeError(f"family must be one such as Intervals(20), not {self.family!r}")
        positive_number("envelope", self.envelope)
        if self.covering is not None and not callable(self.covering):
            raise TypeError(f"covering must be a function of epsilon, not {self.covering!r}")
        if self._cells() == math.inf:
            raise ValueError(f"{self.family} has infinitely many cells, so give a radius for x")

    def _cells(self) -> float:
        if self.radius is None:
            return self.family.cell_count()
        return self.family.restricted_cell_count(self.radius)

    def log_covering_bound(self, n: int, epsilon: float) -> float:
        """Return the log of a bound on the size of an epsilon-cover on n points (Proposition 1)."""
        epsilon = positive_number("epsilon", epsilon)
        size = self.envelope // epsilon + 1 if self.covering is None else self.covering(epsilon)
        if not 1 <= size < math.inf:
            raise ValueError(f"covering({epsilon:g}) must be finite and at least 1, not {size}")
        return self.family.log_partitioning_bound(n) + self._cells() * math.log(size)

    def log_deviation_bound(self, n: int, t: float, *, summed: bool = False) -> float:
        """Return the log of a bound on the probability of a deviation above t (Lemma 1).

        Parameters
        ----------
        n : int
        t : float
        summed : bool, default False
            Bound instead the sum over cells of the absolute deviations of one function of G, for
            every function and partition at once (Lemma 2).
        """
        n, t = whole_number("n", n), positive_number("t", t)
        signs = self._cells() * math.log(2) if summed else 0.0
        decay = n * (t / self.envelope) ** 2 / 128
        return math.log(8) + self.log_covering_bound(n, t / 8) + signs - decay

    def deviation_bound(self, n: int, t: float, *, summed: bool = False) -> float:
        """Return ``log_deviation_bound`` as a probability, which is at most 1."""
        return math.exp(min(self.log_deviation_bound(n, t, summed=summed), 0.0))

    def sample_size(self, t: float, alpha: float = 0.05, *, summed: bool = False) -> int:
        """Return the least n at which ``deviation_bound`` is at most alpha."""
        level = math.log(fraction("alpha", alpha))
        if positive_number("t", t) < 1e-100 * self.envelope:
            raise ValueError(f"t must be at least 1e-100 times the envelope, not {t}")

        def enough(n: int) -> bool:
            return self.log_deviation_bound(n, t, summed=summed) <= level

        short, ample = 0, 1
        while not enough(ample):
            short, ample = ample, 2 * ample
        while ample - short > 1:
            middle = (short + ample) // 2
            short, ample = (short, middle) if enough(middle) else (middle, ample)
        return ample
