"""The level sets of the isotonic regression."""

from dataclasses import dataclass

from partreg.core.moments.isotonic import isotonic_edges
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.support.checks import one_of
from partreg.rules.base import Choice, Rule, Traits
from partreg.rules.guarantees import Theorem
from partreg.rules.training import TrainingSet

_THEOREM = Theorem("", "its cells shrink only where the regression function is strictly monotone")


@dataclass(frozen=True)
class Isotonic(Rule):
    """Intervals on which the isotonic regression is constant, so that their means are that fit.

    It has no size to choose, and is the best monotone fit under squared error and under the
    binomial and Poisson deviances alike.

    Parameters
    ----------
    increasing : bool, default True
        Whether the fit rises or falls.
    honest : bool, default False
        Find the cells on half of the rows and estimate on the others, which gives standard errors.
        Neighbours whose estimates then fall out of order are merged.

    See Also
    --------
    OptimalTree : With ``monotone``, fewer and larger monotone cells.

    References
    ----------
    Barlow, Bartholomew, Bremner and Brunk (1972), "Statistical Inference under Order
    Restrictions".

    Examples
    --------
    >>> import partreg as pr
    >>> data = {"x": [1, 2, 3, 4], "y": [1, 3, 2, 4]}
    >>> pr.fit("y ~ x", data, partition=pr.Isotonic()).predict([1, 2, 3, 4])
    array([1. , 2.5, 2.5, 4. ])
    """

    increasing: bool = True
    honest: bool = False

    def __post_init__(self) -> None:
        for name in ("increasing", "honest"):
            one_of(name, getattr(self, name), (True, False))

    @property
    def follows_y(self) -> bool:
        """Whether the cells are placed to fit y."""
        return True

    def traits(self) -> Traits:
        """Return what the rule supports and needs."""
        return Traits(single=True, counts=True)

    def choose(self, training: TrainingSet) -> Choice:
        """Pool adjacent violators."""
        trend = 1 if self.increasing else -1
        edges = isotonic_edges(training.x[0], *training.rates, trend)
        return Choice(IntervalPartition(edges), _THEOREM, trend=0 if training.degree else trend)
