"""Families of partitions, with their cell counts and partitioning numbers."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from partreg.core.support.checks import one_of, positive_number, whole_number
from partreg.theory.counting import binomial_sum, cells_across, log_binomial_sum, log_sign_patterns


class Family(ABC):
    """A set of partitions of the predictor space, from which a rule picks one.

    Examples
    --------
    >>> import partreg as pr
    >>> pr.theory.Trees(8, d=2).cell_count()
    8
    """

    @abstractmethod
    def cell_count(self) -> float:
        """Return the most cells in any member: an integer, or infinity."""

    def restricted_cell_count(self, radius: Any) -> int:
        """Return the most cells of any member that meet the cube ``[-radius, radius]**d``."""
        positive_number("radius", radius)
        return int(self.cell_count())

    def partitioning_number(self, n: int) -> int:
        """Return the most distinct partitions that the family induces on any n points.

        Raises
        ------
        ValueError
            If only a bound is known, or the integer is too long to compute.
        """
        count = self._exact(whole_number("n", n))
        if count is None:
            raise ValueError(f"no exact count is known for {self}. Use log_partitioning_bound")
        return count

    def log_partitioning_bound(self, n: int) -> float:
        """Return an upper bound on the natural log of the partitioning number."""
        return self._log_bound(whole_number("n", n))

    @abstractmethod
    def _exact(self, n: int) -> int | None: ...

    @abstractmethod
    def _log_bound(self, n: int) -> float: ...


@dataclass(frozen=True)
class _Finite(Family):
    k: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", whole_number("k", self.k))

    def cell_count(self) -> int:
        """Return k."""
        return self.k


@dataclass(frozen=True)
class Fixed(_Finite):
    """One partition into k cells, settled before the data are seen.

    Examples
    --------
    >>> import partreg as pr
    >>> pr.theory.Fixed(5).partitioning_number(1000)
    1
    """

    def _exact(self, n: int) -> int:
        return 1

    def _log_bound(self, n: int) -> float:
        return 0.0


@dataclass(frozen=True)
class Intervals(_Finite):
    """All partitions of the line into k intervals.

    They cut at most k - 1 of the n - 1 gaps between n points, so the partitioning number is the
    sum of C(n - 1, j) over j < k.

    References
    ----------
    Nobel, "Histogram regression estimation using data-dependent partitions", Example 1.

    Examples
    --------
    >>> import partreg as pr
    >>> pr.theory.Intervals(3).partitioning_number(6)
    16
    """

    def _exact(self, n: int) -> int:
        return binomial_sum(n - 1, self.k - 1)

    def _log_bound(self, n: int) -> float:
        return log_binomial_sum(n - 1, self.k - 1)


@dataclass(frozen=True)
class _Polyhedral(_Finite):
    d: int

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "d", whole_number("d", self.d))

    def _exact(self, n: int) -> int | None:
        if self.d == 1 or self.k == 1:
            return binomial_sum(n - 1, self.k - 1)
        # Cover's count of the ways in which a hyperplane splits points in general position.
        return binomial_sum(n - 1, self.d) if self.k == 2 else None


@dataclass(frozen=True)
class Voronoi(_Polyhedral):
    """The nearest-centre partitions of k centres in d dimensions.

    The partitioning number is known exactly on the line and for k <= 2. Its bound is the lesser
    of ``log_half_space_bound`` and ``log_sign_pattern_bound``.

    Parameters
    ----------
    k, d : int
    scaled : bool, default False
        Whether each axis may be rescaled before distances are taken, as standardising does.

    References
    ----------
    Nobel, "Histogram regression estimation using data-dependent partitions", Example 2.

    Examples
    --------
    >>> import partreg as pr
    >>> pr.theory.Voronoi(2, d=2).partitioning_number(4)
    7
    """

    scaled: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("scaled", self.scaled, (True, False))

    def log_half_space_bound(self, n: int) -> float:
        """Return Nobel's bound, the log of ``n ** (k * k * d)``."""
        return self.k**2 * self.d * math.log(whole_number("n", n))

    def log_sign_pattern_bound(self, n: int) -> float:
        """Return the bound from the signs of each point's comparisons: of order k d log(n k)."""
        comparisons = whole_number("n", n) * math.comb(self.k, 2)
        # The scales are d more unknowns, and they multiply the squared distances.
        return log_sign_patterns(comparisons, 2 + self.scaled, (self.k + self.scaled) * self.d)

    def _log_bound(self, n: int) -> float:
        return min(self.log_half_space_bound(n), self.log_sign_pattern_bound(n))


@dataclass(frozen=True)
class Trees(_Polyhedral):
    """The partitions of d dimensions by binary trees with k leaves.

    The partitioning number is at most ``n ** ((k - 1) * d)``. It is known exactly on the line,
    and for one oblique split.

    Parameters
    ----------
    k, d : int
    oblique : bool, default True
        Whether a split may be any hyperplane. If splits are parallel to the axes, the bound is
        ``(1 + d * (n - 1)) ** (k - 1)``.

    References
    ----------
    Nobel, "Histogram regression estimation using data-dependent partitions", Example 3.

    Examples
    --------
    >>> import partreg as pr
    >>> round(pr.theory.Trees(8, d=2).log_partitioning_bound(1000), 1)
    96.7
    """

    oblique: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("oblique", self.oblique, (True, False))

    def _exact(self, n: int) -> int | None:
        return super()._exact(n) if self.oblique or self.d == 1 or self.k == 1 else None

    def _log_bound(self, n: int) -> float:
        # Splitting any one of several leaves offers no more choice than splitting their union.
        splits = self.d * math.log(n) if self.oblique else math.log(1 + self.d * (n - 1))
        return (self.k - 1) * splits


@dataclass(frozen=True)
class ShiftedCubes(Family):
    """All shifts of one infinite grid.

    The partitioning number is at most ``n ** d``, and exactly n on the line.

    Parameters
    ----------
    width : float or sequence of float
        The side of a cube on every axis, or on each.
    d : int, optional
        The dimension: by default, the number of widths.

    References
    ----------
    Nobel, "Histogram regression estimation using data-dependent partitions", Theorem 4.

    Examples
    --------
    >>> import partreg as pr
    >>> pr.theory.ShiftedCubes(0.5, d=2).restricted_cell_count(radius=1)
    25
    """

    width: Any
    d: int | None = None

    def __post_init__(self) -> None:
        d = whole_number("d", np.size(self.width) if self.d is None else self.d)
        object.__setattr__(self, "d", d)
        object.__setattr__(self, "width", _each_axis("width", self.width, d))

    def cell_count(self) -> float:
        """Return infinity."""
        return math.inf

    def restricted_cell_count(self, radius: Any) -> int:
        """Return the most cubes that meet ``[-radius, radius]**d``. Each axis may have a radius."""
        radii = _each_axis("radius", radius, len(self.width))
        # Read as decimals, so that 3 is ten widths of 0.3 and not a hair more.
        return math.prod(
            cells_across(2 * Fraction(str(half)), Fraction(str(width)))
            for half, width in zip(radii, self.width, strict=True)
        )

    def _exact(self, n: int) -> int | None:
        return n if self.d == 1 else None

    def _log_bound(self, n: int) -> float:
        return len(self.width) * math.log(n)


def _each_axis(name: str, value: Any, d: int) -> tuple[float, ...]:
    values = list(value) if np.ndim(value) else [value] * d
    if len(values) != d:
        raise ValueError(f"{name} must be one number or {d}, not {len(values)}")
    return tuple(positive_number(name, number) for number in values)
