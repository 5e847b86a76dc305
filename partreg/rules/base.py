"""What a rule is, and what it gets to see."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np

from partreg.arrays import Floats, Integers
from partreg.data.variables import Variable
from partreg.moments.atoms import Atoms, atoms_of
from partreg.partitions.base import Partition
from partreg.partitions.intervals import IntervalPartition
from partreg.rules.equal_mass import equal_mass_cuts


@dataclass(frozen=True, eq=False)
class TrainingSet:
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

    # The plug-in size reads the rows only through the next four, which data on Dask also offers.

    @property
    def is_weighted(self) -> bool:
        """Whether the weights differ."""
        return self.weights is not None

    @property
    def cluster_count(self) -> int:
        """The number of cluster codes, or 0 without clusters."""
        return 0 if self.clusters is None else int(self.clusters.max()) + 1

    def quantile_intervals(self, cells: int) -> IntervalPartition:
        """Return intervals of the first predictor with equal weight."""
        return IntervalPartition(equal_mass_cuts(self.atoms, cells)[1])

    def total(self, function: Callable[["TrainingSet"], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Return statistics of the rows, each of which adds up over separate sets of rows."""
        return function(self)

    def generator(self) -> np.random.Generator:
        """Return a new random generator that starts from the seed."""
        return np.random.default_rng(self.seed)

    def require_numeric(self, rule: "Rule", *, single: bool = False) -> None:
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


class Rule(ABC):
    """A way to cut the predictor space. A rule of your own defines only ``build``.

    Attributes
    ----------
    follows_y : bool
        Whether the cells are placed to fit y. Ordinary intervals then fail, so such a rule is
        given half of the rows and the estimates use the rest.
    honest : bool
        If False, a rule that follows y uses all rows for both, and has no standard errors.
    """

    honest: bool = True

    @property
    def follows_y(self) -> bool:
        """Whether the cells are placed to fit y."""
        return False

    @abstractmethod
    def build(self, training: TrainingSet) -> Partition:
        """Make a partition.

        Parameters
        ----------
        training : TrainingSet

        Returns
        -------
        Partition
        """

    def __str__(self) -> str:
        """Return the rule's name and the options that differ from their defaults."""
        if not is_dataclass(self):
            return type(self).__name__
        options: list[str] = []
        for option in fields(self):
            value = getattr(self, option.name)
            if type(value) is not type(option.default) or value != option.default:
                options.append(f"{option.name}={getattr(value, '__name__', None) or repr(value)}")
        return f"{type(self).__name__}({', '.join(options)})"
