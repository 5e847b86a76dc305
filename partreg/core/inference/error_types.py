"""Which covariance a fit gets: the default that covers, or the one asked for if it is valid."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.solvers.base import Loss
from partreg.core.support.checks import whole_number

_INDEPENDENT = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "density")
_CLUSTERED = ("CR0", "CR1", "CR2")
_NAMES = [*_INDEPENDENT, *_CLUSTERED, "HAC", "stratified"]
_ALIASES = {name.lower(): name for name in _NAMES} | {"cluster": "CR1"}
MAX_LAGS = 10_000
# The power of one less its leverage that divides each squared residual.
LEVERAGE_POWER = {"HC2": 1, "HC3": 2}


@dataclass(frozen=True)
class ErrorType:
    """A kind of covariance.

    Attributes
    ----------
    name : str
        A ``cov_type``, or "none" when no covariance would be valid.
    band : str
        The ``cov_type`` that bands and tests use.
    lags : int
    withheld : ErrorType, optional
        Under "none", the kind that a fit of the same rows on fixed cells would have.
    default_lags : bool
        While fitting, whether the lags were left to the default.
    """

    name: str
    band: str
    lags: int = 0
    withheld: "ErrorType | None" = None
    default_lags: bool = field(default=False, compare=False)

    def over(self, sample: Sample) -> "ErrorType":
        """Return the kind for some rows, whose periods set any default lags and limit others."""
        if self.name != "HAC":
            return self
        periods = _periods(sample)
        lags = int(4 * (periods / 100) ** (2 / 9)) if self.default_lags else self.lags
        return replace(self, lags=min(lags, periods - 1))

    @property
    def dependent(self) -> bool:
        """Whether it allows for dependence between rows."""
        return self.name in (*_CLUSTERED, "HAC", "stratified")


NO_ERRORS = ErrorType("none", "none")


def _periods(sample: Sample) -> int:
    return sample.n if sample.periods is None else int(np.ptp(sample.periods)) + 1


def cluster_factor(name: str, clusters: int) -> float:
    """Return what a kind of covariance multiplies the products of so many clusters by."""
    return clusters / max(clusters - 1, 1) if name == "CR1" else 1.0


def covariance_name(cov_type: Any) -> str:
    """Return a ``cov_type`` as it is properly written."""
    if (name := _ALIASES.get(str(cov_type).lower())) is None:
        raise ValueError(f"cov_type must be one of {_NAMES}, not {cov_type!r}")
    return name


def default_covariance(sample: Sample, loss: Loss) -> str:
    """Return the ``cov_type`` that covers best for these columns."""
    has_leverages = loss.kink is None and sample.effects is None
    if sample.strata is not None:
        return "stratified"
    if sample.clusters is not None:
        return "CR2" if has_leverages and len(sample.clusters) == 1 else "CR1"
    return "HC2" if has_leverages else "HC1" if loss.kink is None else "density"


def choose_errors(
    cov_type: str | None, maxlags: int | None, sample: Sample, loss: Loss
) -> ErrorType:
    """Return the covariance to use, given options that combine."""
    name = default_covariance(sample, loss) if cov_type is None else covariance_name(cov_type)
    if name != "HAC":
        # A supremum magnifies any shortfall in the errors, so by default it gets a cautious kind.
        cautious = {
            "HC2": "HC3",
            "CR1": "CR2" if loss.kink is None and sample.effects is None else "CR1",
        }
        return ErrorType(name, cautious.get(name, name) if cov_type is None else name)
    if maxlags is None:
        return ErrorType(name, name, default_lags=True).over(sample)
    lags = whole_number("maxlags", maxlags, least=0, most=MAX_LAGS)
    if lags >= (periods := _periods(sample)):
        # Scores sum to 0, so the errors would shrink towards 0 as the lags grew.
        raise ValueError(f"maxlags={lags:,} must be less than the {periods:,} periods in the data")
    return ErrorType(name, name, lags)
