"""Which family a fitted partition comes from, and which of Nobel's theorems covers its rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from partreg import theory
from partreg.data.variables import Variable
from partreg.partitions.base import Partition
from partreg.partitions.grid import GridPartition
from partreg.partitions.intervals import IntervalPartition
from partreg.partitions.slabs import SlabPartition
from partreg.partitions.tree import TreePartition
from partreg.partitions.voronoi import VoronoiPartition
from partreg.rules.base import Rule
from partreg.rules.cubic import Cubic
from partreg.rules.dyadic import Dyadic
from partreg.rules.edges import Edges
from partreg.rules.equal_count import EqualCount
from partreg.rules.gessaman import Gessaman
from partreg.rules.k_spacing import KSpacing
from partreg.rules.k_threshold import KThreshold
from partreg.rules.levels import Levels
from partreg.rules.optimal_tree import OptimalTree
from partreg.rules.tree import Tree
from partreg.rules.voronoi import Voronoi

OPTIMAL_TREES = "Theorem 7"

_THRESHOLDS = "Theorem 5", "x has a density, and k grows without bound but more slowly than n"
_CUBES = "Theorem 4", "the widths tend to 0, and n times a cube's volume tends to infinity"
_EQUAL_COUNTS = "Theorem 1", "the number of cells grows without bound but more slowly than n"
# Keyed by exact type, since a subclass may build anything.
_THEOREMS: dict[type, tuple[str, str]] = {
    EqualCount: _EQUAL_COUNTS,
    KSpacing: _THRESHOLDS,
    KThreshold: _THRESHOLDS,
    Edges: ("Theorem 1", "the edges are refined as n grows, and their number grows more slowly"),
    Levels: ("Theorem 1", "the predictors have finitely many levels"),
    Gessaman: (
        "the remark after Theorem 5",
        "x has a density, the parts on every axis grow without bound, and m log(n) / n tends to 0",
    ),
    Cubic: _CUBES,
    Dyadic: _CUBES,
    Voronoi: (
        "Theorem 6",
        "x has a finite variance, and m grows without bound while m^2 log(n) / n tends to 0. "
        "With the sharper count used here, m log(n) / n tending to 0 is enough",
    ),
    OptimalTree: (
        OPTIMAL_TREES,
        "m grows without bound while m log(n) / n tends to 0, and any limits on depth, leaf size "
        "and thresholds let the cells become arbitrarily fine",
    ),
    Tree: ("", "a greedy tree need not have the least risk, nor cells that shrink"),
}
_SIZES = ("cells", "k", "width", "level", "leaves", "max_depth")


@dataclass(frozen=True)
class Guarantee:
    """What the theory says about a rule, in values that can be saved.

    Attributes
    ----------
    kind : str
        The kind of family that the partition lies in, or "" if none is known.
    cells, dimension : int
    width : tuple of float
        The sides of the cubes, if the family is one of cubes.
    theorem : str
        The result that covers the rule, or "" if none does.
    reason : str
        What that result asks of the rule as n grows, or why there is none.
    automatic : bool
        Whether the size was chosen from the data.
    """

    kind: str
    cells: int
    dimension: int
    width: tuple[float, ...]
    theorem: str
    reason: str
    automatic: bool

    @property
    def family(self) -> theory.Family | None:
        """The family that the partition lies in, if one is known."""
        match self.kind:
            case "fixed":
                return theory.Fixed(self.cells)
            case "intervals":
                return theory.Intervals(self.cells)
            case "cubes":
                return theory.ShiftedCubes(self.width)
            case "voronoi" | "scaled voronoi":
                return theory.Voronoi(self.cells, self.dimension, self.kind == "scaled voronoi")
            case "trees" | "oblique trees":
                return theory.Trees(self.cells, self.dimension, self.kind == "oblique trees")
        return None


def guarantee_of(rule: Rule, partition: Partition, variables: Sequence[Variable]) -> Guarantee:
    """Return the family and the theorem for a partition that a rule has made."""
    sizes = [getattr(rule, name) for name in _SIZES if hasattr(rule, name)]
    automatic = type(rule) in _THEOREMS and bool(sizes) and all(size is None for size in sizes)
    categorical = any(variable.categorical for variable in variables)
    width = () if automatic else _given_width(rule, partition)
    if type(rule) in (Edges, Levels):
        kind = "fixed"
    else:
        kind = "" if categorical else "cubes" if width else _shape(rule, partition)
    theorem, reason = _theorem(rule, partition, automatic, categorical)
    return Guarantee(kind, partition.n_cells, len(variables), width, theorem, reason, automatic)


def _given_width(rule: Any, partition: Any) -> tuple[float, ...]:
    if type(rule) is Cubic:
        return tuple(partition.width.tolist())
    return (2.0**-rule.level,) if type(rule) is Dyadic and rule.level is not None else ()


def _shape(rule: Rule, partition: Partition) -> str:
    """Return the kind of family that holds a partition, whatever made it."""
    shape = type(partition)
    known = (IntervalPartition, GridPartition, SlabPartition, TreePartition, VoronoiPartition)
    if shape in known and partition.n_predictors == 1:
        return "intervals"
    if type(partition) is VoronoiPartition:
        return "voronoi" if (partition.scale == 1).all() else "scaled voronoi"
    if type(partition) is TreePartition:
        oblique = getattr(rule, "oblique", False) or partition.normal.size
        return "oblique trees" if oblique else "trees"
    return "trees" if shape is SlabPartition else ""


def _theorem(rule: Any, partition: Any, automatic: bool, categorical: bool) -> tuple[str, str]:
    made_by = type(rule)
    if made_by not in _THEOREMS:
        return "", "it is not one of partreg's. Theorem 1 applies if you can show (a), (b) and (c)"
    if categorical and made_by is not Levels:
        return "", "the counts for trees leave out splits on categories"
    if made_by is Dyadic and rule.variation is not None:
        return "", "its guarantee is that of StableSequence, which rests on the variation bound"
    if made_by in (Cubic, Dyadic) and automatic:
        return "", "Theorem 4 needs widths that are set before the data are seen"
    if made_by is Voronoi and not partition.optimal:
        return "", "Theorem 6 needs the best centres, and these come from a local search"
    if made_by is OptimalTree and partition.gap != 0:
        return "", "Theorem 7 needs the tree of least risk, and this one is not proved to be it"
    if made_by is Gessaman and partition.n_predictors == 1:
        return _EQUAL_COUNTS
    return _THEOREMS[made_by]
