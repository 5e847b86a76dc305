"""Which family a fitted partition comes from, and which of Nobel's theorems covers its rule."""

from collections.abc import Sequence
from dataclasses import dataclass

from partreg import theory
from partreg.core.data.variables import Variable
from partreg.core.partitions.base import Partition
from partreg.core.partitions.grid import GridPartition
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.partitions.slabs import SlabPartition
from partreg.core.partitions.tree import TreePartition
from partreg.core.partitions.voronoi import VoronoiPartition

OPTIMAL_TREES = "Theorem 7"


@dataclass(frozen=True)
class Guarantee:
    """What the theory says about a rule, in values that can be saved.

    Attributes
    ----------
    kind : str
        The kind of family that the partition lies in, or "" if none is known.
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


@dataclass(frozen=True)
class Theorem:
    """What a rule claims for a partition that it has made.

    Attributes
    ----------
    name : str
        The result of Nobel's that covers it, or "" if none does.
    reason : str
        What that result asks of the rule as n grows, or why there is none.
    family : {"", "fixed", "cubes", "oblique trees"}
        The kind of family that the rule picks from, where the partition does not show it.
    width : tuple of float
        The sides of the cubes.

    Examples
    --------
    >>> import partreg as pr
    >>> theorem = pr.Theorem("", "two cells cannot shrink")
    """

    name: str
    reason: str
    family: str = ""
    width: tuple[float, ...] = ()

    def guarantee(
        self, partition: Partition, variables: Sequence[Variable], automatic: bool
    ) -> Guarantee:
        """Return the claim, with the family and size of the partition as it is finally used."""
        kind = self.family or _shape(partition.present)
        if kind != "fixed" and any(variable.categorical for variable in variables):
            kind = ""
        size = partition.n_cells, len(variables)
        return Guarantee(kind, *size, self.width, self.name, self.reason, automatic)


UNKNOWN = Theorem(
    "", "it is not one of partreg's. Theorem 1 applies if you can show (a), (b) and (c)"
)
EQUAL_COUNTS = Theorem(
    "Theorem 1", "the number of cells grows without bound but more slowly than n"
)
THRESHOLDS = Theorem(
    "Theorem 5", "x has a density, and k grows without bound but more slowly than n"
)
CHOSEN_CUBES = Theorem("", "Theorem 4 needs widths that are set before the data are seen")


def given_cubes(*width: float) -> Theorem:
    """Return the theorem for cubes whose sides were set in advance."""
    reason = "the widths tend to 0, and n times a cube's volume tends to infinity"
    return Theorem("Theorem 4", reason, "cubes", width)


def _shape(partition: Partition) -> str:
    """Return the kind of family that holds a partition, whatever made it."""
    shape = type(partition)
    known = (IntervalPartition, GridPartition, SlabPartition, TreePartition, VoronoiPartition)
    if shape in known and partition.n_predictors == 1:
        return "intervals"
    if type(partition) is VoronoiPartition:
        return "voronoi" if (partition.scale == 1).all() else "scaled voronoi"
    if type(partition) is TreePartition:
        return "oblique trees" if partition.normal.size else "trees"
    return "trees" if shape is SlabPartition else ""
