"""Which covariance a fit gets: the default that covers, or the one asked for if it is valid."""

from dataclasses import dataclass, field, replace

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.solvers.base import Loss
from partreg.core.solvers.quantile import Quantile
from partreg.core.support.checks import whole_number

_INDEPENDENT = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "density")
_CLUSTERED = ("CR0", "CR1", "CR2")
_NAMES = [*_INDEPENDENT, *_CLUSTERED, "HAC", "stratified"]
_ALIASES = {name.lower(): name for name in _NAMES} | {"cluster": "CR1"}
_NEED_LEVERAGE = ("HC2", "HC3", "CR2")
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


def choose_errors(
    cov_type: str | None, maxlags: int | None, sample: Sample, loss: Loss, weights: str = ""
) -> ErrorType:
    """Return the covariance to use, or raise an error that says why it cannot be had."""
    ways = 0 if sample.clusters is None else len(sample.clusters)
    is_quantile, absorbed = isinstance(loss, Quantile), sample.effects is not None
    if cov_type is None:
        if sample.strata is not None:
            name = "stratified"
        elif ways:
            name = "CR1" if ways == 2 or absorbed or is_quantile else "CR2"
        else:
            name = "density" if is_quantile else "HC1" if absorbed else "HC2"
    elif (name := _ALIASES.get(str(cov_type).lower(), "")) == "":
        raise ValueError(f"cov_type must be one of {_NAMES}, not {cov_type!r}")

    if sample.strata is not None and name != "stratified":
        raise ValueError(f"cov_type={name!r} would ignore strata=. Leave cov_type out")
    if name == "stratified" and sample.strata is None:
        raise ValueError("cov_type='stratified' needs strata=")
    if ways and name not in (*_CLUSTERED, "stratified"):
        raise ValueError(f"cov_type={name!r} would ignore cluster=. Use 'CR0', 'CR1' or 'CR2'")
    if name in _CLUSTERED and not ways:
        raise ValueError(f"cov_type={cov_type!r} needs cluster=")
    if name != "HAC" and (maxlags is not None or sample.periods is not None):
        raise ValueError("maxlags and time need cov_type='HAC'")
    if name == "HAC" and sample.periods is None and sample.counts is not None:
        raise ValueError(
            "cov_type='HAC' with freq_weights needs time=, as a row that stands for several has "
            "no one place in the order"
        )
    if name == "CR2" and ways == 2:
        raise ValueError("cov_type='CR2' is not defined for two-way clusters. Use 'CR1'")
    if absorbed and name in _NEED_LEVERAGE:
        raise ValueError(
            f"cov_type={name!r} needs leverages, which absorb= does not give. Use "
            f"'{name[:2]}1', or move the effects to controls="
        )
    if is_quantile and name in ("nonrobust", *_NEED_LEVERAGE):
        raise ValueError(f"cov_type={name!r} is not defined for quantile=. Leave cov_type out")
    if name == "nonrobust" and weights and loss.known_dispersion:
        raise ValueError(
            "cov_type='nonrobust' would take the weights for numbers of trials or rows, but only "
            "their ratios are used. Pass such numbers as trials= or freq_weights=. Otherwise leave "
            "cov_type out, or estimate the dispersion with family='quasibinomial' or 'quasipoisson'"
        )
    if name == "density" and not is_quantile:
        raise ValueError("cov_type='density' needs quantile=")

    if name != "HAC":
        # A supremum magnifies any shortfall in the errors, so by default it gets a cautious kind.
        cautious = {"HC2": "HC3", "CR1": "CR1" if absorbed or is_quantile else "CR2"}
        return ErrorType(name, cautious.get(name, name) if cov_type is None else name)
    if maxlags is None:
        return ErrorType(name, name, default_lags=True).over(sample)
    lags = whole_number("maxlags", maxlags, least=0, most=MAX_LAGS)
    if lags >= (periods := _periods(sample)):
        # Scores sum to 0, so the errors would shrink towards 0 as the lags grew.
        raise ValueError(f"maxlags={lags:,} must be less than the {periods:,} periods in the data")
    return ErrorType(name, name, lags)
