"""Partition families, their combinatorial counts, and the bounds that follow from them."""

from partreg.theory.deviation import Piecewise
from partreg.theory.families import Family, Fixed, Intervals, ShiftedCubes, Trees, Voronoi

__all__ = ["Family", "Fixed", "Intervals", "Piecewise", "ShiftedCubes", "Trees", "Voronoi"]
