"""What a rule gets to see."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from partreg.core.backends.base import Backend, Merge
from partreg.core.backends.memory import InMemory
from partreg.core.backends.selection import Selection
from partreg.core.data.sample import Sample
from partreg.core.data.variables import Variable
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.checks import MAX_CELLS
from partreg.core.support.parallel import add_items

# The most rows that a pilot fit's cells, or an automatic size, are learnt from.
MOST_DRAWN = 1 << 18


class UnsupportedError(ValueError):
    """A rule does not take these predictors."""


@dataclass(frozen=True, eq=False)
class AdjustedSample(Sample):
    """A sample that also has its response net of controls and fixed effects."""

    adjusted_y: Floats | None = None


@dataclass(frozen=True, eq=False)
class Training:
    """Rows that may be too many for memory, and the fit that will run in their cells.

    Attributes
    ----------
    data : Backend
    variables : tuple of Variable
        The name and type of each predictor.
    degree, smoothness : int
        Those of the fit.
    deriv : int
        The derivative for which an automatic size should be best.
    seed : int
        The seed of every random step.
    most_cells : int
        The most cells that an automatic size may give, so that the fit stays within its limits.
    portion : float
        These rows as a share of those that will be fitted: below 1 for a sample from Dask.
    way : int
        The way of clustering that cross-validation respects, if there are two.
    most_filled : float
        The most cells of equal count that a skewed response can fill, for an automatic size.
    smaller_arm : float
        With a treatment, the share of the rows that are in its smaller arm.
    family : {"", "Binomial", "Poisson"}
        The family whose deviance ``TrainingSet.rates`` should be fitted by, or "" for least
        squares. It is "" with controls or effects, as the response net of them has no such range.
    folds : ndarray of int, optional
        Each row's fold of cross-validation, once rows with counts have been divided among those.
    """

    data: Backend
    variables: tuple[Variable, ...]
    degree: int = 0
    smoothness: int = 0
    deriv: int = 0
    seed: int = 0
    most_cells: int = MAX_CELLS
    portion: float = 1.0
    way: int = 0
    most_filled: float = np.inf
    smaller_arm: float = 1.0
    family: str = ""
    folds: Integers | None = None

    @property
    def n(self) -> int:
        """The number of rows, with the copies of any that have counts."""
        return self.data.n

    @property
    def cluster_count(self) -> int:
        """The number of cluster codes, or 0 without clusters."""
        return self.data.cluster_codes[self.way] if self.data.has("clusters") else 0

    def holding(self, sample: Sample) -> "TrainingSet":
        """Return the same task on some rows in memory."""
        task: dict[str, Any] = {**vars(self), "data": InMemory(sample)}
        return TrainingSet(**task)

    def total(
        self,
        function: Callable[["TrainingSet"], Any],
        merge: Merge = add_items,
        *,
        whole_clusters: bool = False,
    ) -> Any:
        """Merge what a function returns for each part of the rows, by default item by item."""
        together = self.way if whole_clusters else None
        return self.data.total(lambda sample: function(self.holding(sample)), merge, together)

    def thinned(self, share: float | None = None, clusters: Any = None) -> "TrainingSet":
        """Draw a seeded share of the rows, by default about ``MOST_DRAWN``.

        ``clusters`` flags the cluster codes to draw from. Rows keep any counts.
        """
        share = MOST_DRAWN / self.n if share is None else share
        return self.holding(
            self.data.collect(Selection(None, clusters, self.way, share, self.seed))
        )

    def generator(self) -> np.random.Generator:
        """Return a new random generator that starts from the seed."""
        return np.random.default_rng(self.seed)

    def require_numeric(self, rule: object, *, single: bool = False) -> None:
        """Refuse categories. If ``single``, take an ordered one, and refuse several predictors."""
        name, takes_ranks = type(rule).__name__, single and not self.smoothness
        for variable in self.variables:
            if variable.categorical and not (variable.ordered and takes_ranks):
                raise UnsupportedError(
                    f"{name} needs numbers or dates, but {variable.name!r} is categorical. "
                    + "If its levels have an order, make it an ordered category. " * takes_ranks
                    + f"Use Tree, leave partition out, or pass by={variable.name!r} for a fit per "
                    "level"
                )
        if single and len(self.variables) > 1:
            raise UnsupportedError(
                f"{name} takes one predictor, but the model has {len(self.variables)}. Use "
                "Gessaman, Cubic, Voronoi or Tree, or move the others to controls="
            )


@dataclass(frozen=True, eq=False)
class TrainingSet(Training):
    """The rows from which a rule makes its partition, and the fit that will run in the cells.

    It is a ``Training`` whose rows are in memory. Every value is finite. A rule must not change
    the arrays.

    Examples
    --------
    >>> import partreg as pr
    >>> def build(self, training):  # a rule's method, which is handed a TrainingSet
    ...     return pr.IntervalPartition([training.x[0].mean()])
    """

    data: InMemory

    @property
    def x(self) -> Floats:
        """The predictors, with shape (d, n). Dates are days, and categories are level numbers."""
        return self.data.sample.x

    @property
    def y(self) -> Floats:
        """The response."""
        return self.data.sample.y

    @property
    def adjusted_y(self) -> Floats:
        """The response net of controls and fixed effects, for choosing splits and sizes."""
        return getattr(self.data.sample, "adjusted_y", self.y)

    @property
    def weights(self) -> Floats | None:
        """Positive weights with mean 1, or None if all are equal. They include any counts."""
        return self.data.sample.weights

    @property
    def counts(self) -> Floats | None:
        """The rows that each row stands for. None unless the rule's traits ask for them."""
        return self.data.sample.counts

    @property
    def squared_weights(self) -> Floats | None:
        """Each row's squared weight, added up over its copies."""
        return None if self.weights is None else self.data.sample.each(self.weights**2)

    @property
    def rates(self) -> tuple[Floats, Floats | None]:
        """The response whose mean a cell estimates, and its weights, which take in an exposure."""
        return self.data.sample.rates if self.family else (self.adjusted_y, self.weights)

    @property
    def clusters(self) -> Integers | None:
        """Each row's cluster, if there are any. Cross-validation should keep a cluster whole."""
        clusters = self.data.sample.clusters
        return None if clusters is None else clusters[self.way]
