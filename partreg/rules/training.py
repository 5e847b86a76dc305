"""What a rule gets to see."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from partreg.arrays import Flags, Floats, Integers
from partreg.checks import MAX_CELLS
from partreg.data.variables import Variable
from partreg.moments.atoms import Atoms, atoms_of
from partreg.parallel import add_items, chunks, run_all
from partreg.partitions.base import Partition
from partreg.partitions.intervals import IntervalPartition
from partreg.rules.equal_mass import equal_mass_intervals
from partreg.rules.order_statistics import quantile_edges
from partreg.rules.thresholds import threshold_intervals

MOST_DRAWN = 1 << 18
_FEW_CUTS = 1000

Sparse = TypeVar("Sparse", bound=Partition)


def most_drawn() -> float:
    """Return the most rows, give or take chance, to learn from. Dask brings them to one place."""
    return MOST_DRAWN


def is_drawn(seed: int, start: int, count: int, share: float) -> Flags:
    """Draw a share of some consecutive rows. A row's fate depends only on its position."""
    if share >= 1:
        return np.ones(count, dtype=bool)

    def draw(rows: slice) -> Flags:
        bits = np.random.PCG64([seed, 4]).advance(start + rows.start)
        return np.random.Generator(bits).random(rows.stop - rows.start) < share

    return np.concatenate(run_all(draw, chunks(count)))


class Training(ABC):
    """Rows that may be too many for memory. A rule that reads only this is exact on Dask."""

    variables: tuple[Variable, ...]
    degree: int
    smoothness: int
    deriv: int
    seed: int
    most_cells: int
    portion: float
    remarks: list[str]
    size_curve: dict[float, float]

    @property
    @abstractmethod
    def n(self) -> int:
        """The number of rows."""

    @property
    @abstractmethod
    def is_weighted(self) -> bool:
        """Whether the weights differ."""

    @property
    @abstractmethod
    def cluster_count(self) -> int:
        """The number of cluster codes, or 0 without clusters."""

    @property
    @abstractmethod
    def corners(self) -> Floats:
        """The least and the greatest value of each predictor, with shape (2, d)."""

    @abstractmethod
    def quantile_intervals(self, cells: int, breaks: Sequence[float] = ()) -> IntervalPartition:
        """Return intervals of the first predictor with equal weight."""

    @abstractmethod
    def threshold_intervals(self, k: float) -> IntervalPartition:
        """Return intervals of the first predictor that close when their weight reaches k."""

    @abstractmethod
    def covering(self, partition: Sparse) -> Sparse:
        """Return a partition that stores only some cells, with those of every row stored."""

    @abstractmethod
    def total(
        self,
        function: Callable[["TrainingSet"], Any],
        merge: Callable[[Any, Any], Any] = add_items,
        *,
        whole_clusters: bool = False,
    ) -> Any:
        """Merge what a function returns for each run of rows, by default item by item."""

    def thinned(self, share: float, clusters: Flags | None = None) -> "TrainingSet":
        """Return a seeded share of the rows in memory, from the flagged clusters if given."""

        def draw(rows: TrainingSet) -> tuple[list[TrainingSet]]:
            kept = is_drawn(rows.seed, rows.start, rows.n, share)
            if clusters is not None:
                kept &= clusters[rows.clusters]
            return ([rows.take(np.flatnonzero(kept))],)

        return TrainingSet.joined(self.total(draw)[0])

    def generator(self) -> np.random.Generator:
        """Return a new random generator that starts from the seed."""
        return np.random.default_rng(self.seed)

    def require_numeric(self, rule: object, *, single: bool = False) -> None:
        """Refuse categorical predictors, and more than one predictor if ``single``."""
        name = type(rule).__name__
        for variable in self.variables:
            if variable.categorical:
                raise ValueError(
                    f"{name} needs numbers or dates, but {variable.name!r} is categorical. Use "
                    f"Tree, leave partition out, or pass by={variable.name!r} for a fit per level"
                )
        if single and len(self.variables) > 1:
            raise ValueError(
                f"{name} takes one predictor, but the model has {len(self.variables)}. Use "
                "Gessaman, Cubic, Voronoi or Tree, or move the others to controls="
            )


@dataclass(frozen=True, eq=False)
class TrainingSet(Training):
    """The rows from which a rule makes its partition, and the fit that will run in the cells.

    Every value is finite. A rule must not change the arrays.

    Attributes
    ----------
    x : ndarray, shape (d, n)
        A row for each predictor. Dates are days, and categories are level numbers.
    y : ndarray, shape (n,)
    variables : tuple of Variable
        The name and type of each predictor.
    weights : ndarray, shape (n,), optional
        Positive weights with mean 1, or None if all are equal.
    clusters : ndarray of int, shape (n,), optional
        Each row's cluster. Cross-validation should keep a cluster together.
    degree, smoothness : int
        Those of the fit.
    deriv : int
        The derivative for which an automatic size should be best.
    seed : int
        The seed of every random step.
    adjust : callable, optional
        Computes ``adjusted_y``.
    remarks : list of str
        A rule may add sentences for the summary here.
    size_curve : dict
        A rule that chooses its size may record each size's estimated risk here.
    portion : float
        These rows as a share of those that will be fitted: below 1 for a sample from Dask.
    start : int
        The position of the first row, where these are one run of more.
    most_cells : int
        The most cells that an automatic size may give, so that the fit stays within its limits.
    """

    x: Floats
    y: Floats
    variables: tuple[Variable, ...]
    weights: Floats | None = None
    clusters: Integers | None = None
    degree: int = 0
    smoothness: int = 0
    deriv: int = 0
    seed: int = 0
    adjust: Callable[[], Floats] | None = None
    remarks: list[str] = field(default_factory=list)
    size_curve: dict[float, float] = field(default_factory=dict)
    portion: float = 1.0
    start: int = 0
    most_cells: int = MAX_CELLS

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.y)

    @cached_property
    def adjusted_y(self) -> Floats:
        """The response net of controls and fixed effects, for choosing splits and sizes."""
        return self.y if self.adjust is None else self.adjust()

    @cached_property
    def atoms(self) -> Atoms:
        """The weighted distribution of the first predictor."""
        return atoms_of(self.x[0], self.weights)

    @property
    def is_weighted(self) -> bool:
        """Whether the weights differ."""
        return self.weights is not None

    @property
    def cluster_count(self) -> int:
        """The number of cluster codes, or 0 without clusters."""
        return 0 if self.clusters is None else int(self.clusters.max()) + 1

    @property
    def corners(self) -> Floats:
        """The least and the greatest value of each predictor, with shape (2, d)."""
        return np.array(run_all(lambda extreme: extreme(self.x, axis=1), [np.min, np.max]))

    def quantile_intervals(self, cells: int, breaks: Sequence[float] = ()) -> IntervalPartition:
        """Return intervals of the first predictor with equal weight."""
        plain = self.weights is None and not breaks and "atoms" not in vars(self)
        # Selecting a few quantiles beats sorting, unless ties need the whole distribution.
        edges = quantile_edges(self.x[0], cells) if plain and cells <= _FEW_CUTS else None
        if edges is None:
            return equal_mass_intervals(self.atoms, cells, breaks)
        return IntervalPartition(edges)

    def threshold_intervals(self, k: float) -> IntervalPartition:
        """Return intervals of the first predictor that close when their weight reaches k."""
        return threshold_intervals(self.atoms, k)

    def covering(self, partition: Sparse) -> Sparse:
        """Return a partition that stores only some cells, with those of every row stored."""
        return partition.covering(self.x)

    def total(
        self,
        function: Callable[["TrainingSet"], Any],
        merge: Callable[[Any, Any], Any] = add_items,
        *,
        whole_clusters: bool = False,
    ) -> Any:
        """Return a function of the rows, which in memory are all one run."""
        return function(self)

    def take(self, rows: Integers) -> "TrainingSet":
        """Return some rows, with their weights as they are."""
        return self._with_columns(lambda name: getattr(self, name).take(rows, axis=-1))

    @staticmethod
    def joined(runs: Sequence["TrainingSet"]) -> "TrainingSet":
        """Return several runs of rows as one, whose weights have mean 1."""
        rows = runs[0]._with_columns(lambda name: np.hstack([getattr(run, name) for run in runs]))
        weights = None if rows.weights is None else rows.weights / rows.weights.mean()
        return replace(rows, weights=weights, start=0)

    def _with_columns(self, column: Callable[[str], Any]) -> "TrainingSet":
        names = [name for name in ("x", "y", "weights", "clusters") if vars(self)[name] is not None]
        adjust = self.adjust and partial(np.asarray, column("adjusted_y"))
        return replace(self, adjust=adjust, **{name: column(name) for name in names})
