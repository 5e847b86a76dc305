"""The loss of a GLM: its family, its link and their derivatives. ``glm`` minimises it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.moments.cells import CellMoments
from partreg.core.solvers.base import Fit, Loss
from partreg.core.solvers.design import Chunk, Design
from partreg.core.solvers.families import (
    BinomialVariance,
    NegativeBinomialVariance,
    PowerVariance,
    Variance,
)
from partreg.core.solvers.fixed_effects import SeparatedLevels
from partreg.core.solvers.response_range import ResponseRange, extremes
from partreg.core.solvers.separation import Separation
from partreg.core.support.arrays import Flags, Floats

_NAMED: dict[str, dict[str, Any]] = {
    "logit": {"family": "Binomial", "link": "Logit"},
    "binomial": {"family": "Binomial", "link": "Logit"},
    "probit": {"family": "Binomial", "link": "Probit"},
    "poisson": {"family": "Poisson", "link": "Log"},
    "quasibinomial": {"family": "Binomial", "link": "Logit", "quasi": True},
    "quasipoisson": {"family": "Poisson", "link": "Log", "quasi": True},
}
_VARIANCE_POWERS = {"Gaussian": 0.0, "Poisson": 1.0, "Gamma": 2.0, "InverseGaussian": 3.0}
_FAMILIES = ("Binomial", "NegativeBinomial", *_VARIANCE_POWERS, "Tweedie")
_LINK_POWERS = {
    "Log": 0.0,
    "Identity": 1.0,
    "Sqrt": 0.5,
    "InversePower": -1.0,
    "InverseSquared": -2.0,
}
_LINKS = ("Logit", "Probit", "CLogLog", "LogLog", "Cauchy", *_LINK_POWERS, "Power")


@dataclass(frozen=True)
class Deviance(Loss):
    """The deviance of a statsmodels family.

    Attributes
    ----------
    family, link : str
        The names of statsmodels' classes.
    alpha : float, optional
        The negative binomial's ancillary parameter.
    bound_margin : float
        Rows on a bound of y carry no weight once their loss is below this.
    var_power, link_power : float, optional
        The exponents of a Tweedie variance and of a Power link.
    quasi : bool
        Whether a binomial or Poisson dispersion is estimated.
    separations : tuple of Separation
        Once fitted, the controls whose rows were set aside.
    unvarying : SeparatedLevels, optional
        While fitting, the absorbed levels that were dropped.
    """

    family: str
    link: str
    alpha: float | None = None
    bound_margin: float = 0.0
    var_power: float | None = None
    link_power: float | None = None
    quasi: bool = False
    separations: tuple[Separation, ...] = ()
    unvarying: SeparatedLevels | None = field(default=None, compare=False)

    has_link = is_mean = True

    def __post_init__(self) -> None:
        if self.family not in _FAMILIES or self.link not in _LINKS:
            raise ValueError(
                f"family must be one of {', '.join(_FAMILIES)} with a link among "
                f"{', '.join(_LINKS)}, not {self.family} with {self.link}"
            )
        if self.alpha is not None and not 0 < self.alpha < np.inf:
            raise ValueError(f"the negative binomial's alpha must be positive, not {self.alpha}")
        if self.var_power is not None and not 0 <= self.var_power < np.inf:
            raise ValueError(f"Tweedie's var_power must be 0 or more, not {self.var_power}")

    @classmethod
    def of(cls, family: Any) -> Self:
        """Return the loss for a statsmodels family, or for the name of a common one."""
        if isinstance(family, str) and family.lower() in _NAMED:
            return cls(**_NAMED[family.lower()])
        family = family() if isinstance(family, type) else family
        if not hasattr(family, "link"):
            raise ValueError(
                f"family must be a statsmodels family or one of {list(_NAMED)}, not {family!r}"
            )
        link, power = type(family.link).__name__, getattr(family.link, "power", None)
        if power is None:
            link = {name.lower(): name for name in _LINKS}.get(link, link)
        else:
            link = {each: name for name, each in _LINK_POWERS.items()}.get(power, "Power")
        return cls(
            type(family).__name__,
            link,
            getattr(family, "alpha", None),
            var_power=getattr(family, "var_power", None),
            link_power=float(power) if power and link == "Power" else None,
            # statsmodels has no quasi families, so R's are marked with this attribute.
            quasi=getattr(family, "quasi", False),
        )

    @property
    def distribution(self) -> str:  # type: ignore[override]
        """The family of y."""
        return self.family

    @property
    def options(self) -> tuple[str, ...]:  # type: ignore[override]
        """What the family counts as in the table of options that combine."""
        kinds = {"Binomial": ["a binomial family"], "Poisson": [], "Gaussian": []}
        return "family=", *kinds.get(self.family, ["a family= other than binomial or Poisson"])

    @cached_property
    def _link(self) -> Any:
        from statsmodels.genmod.families import links

        return links.Power(self._power) if self._power else getattr(links, self.link)()

    @property
    def _power(self) -> float | None:
        """The link's exponent: 0 for the log, and None for the links of probabilities."""
        return _LINK_POWERS.get(self.link, self.link_power)

    @cached_property
    def variance(self) -> Variance:
        """The variance of y as a function of its mean, up to the dispersion."""
        if self.family == "Binomial":
            return BinomialVariance()
        if self.family == "NegativeBinomial":
            return NegativeBinomialVariance(self.alpha or 1.0)
        return PowerVariance(_VARIANCE_POWERS.get(self.family, self.var_power or 0.0))

    @property
    def name(self) -> str:  # type: ignore[override]
        """The method's name in summaries."""
        family = "Quasi-" * self.quasi + self.family
        family += "" if self.var_power is None else f"({self.var_power:g})"
        link = self.link.lower().replace("inversepower", "inverse")
        link += "" if self.link_power is None else f"({self.link_power:g})"
        return f"{family}, {link.replace('inversesquared', 'inverse squared')} link"

    @property
    def is_reversed(self) -> bool:  # type: ignore[override]
        """Whether the mean falls as the linear predictor rises."""
        return (self._power or 0.0) < 0

    @property
    def is_canonical(self) -> bool:
        """Whether the loss's second derivative equals its expectation."""
        if isinstance(self.variance, PowerVariance):
            return self._power == 1 - self.variance.power
        return (self.family, self.link) == ("Binomial", "Logit")

    @property
    def known_dispersion(self) -> bool:  # type: ignore[override]
        """Whether the model fixes the variance of y given its mean."""
        return self.family in ("Binomial", "Poisson", "NegativeBinomial") and not self.quasi

    @property
    def has_zeros(self) -> bool:
        """Whether 0 is the least y, and y can equal it."""
        return not isinstance(self.variance, PowerVariance) or 0 < self.variance.power < 2

    @property
    def exact_levels(self) -> str:  # type: ignore[override]
        """Which absorbed levels fit exactly besides those of one row, as the end of a sentence."""
        bounds = " or ".join(f"always {y}" for y in np.flatnonzero(self.on_bound(np.arange(2.0))))
        return f", or in one where y is {bounds}" * bool(bounds)

    def check(self, name: str, sample: Sample) -> None:
        """Refuse a response or an exposure that the family cannot take."""
        low, high = sample.y.min(), sample.y.max()
        if self.family == "Binomial" and (low < 0 or high > 1):
            allowed = "from 0 to 1"
        elif self.has_zeros and low < 0:
            allowed = "of 0 or more"
        elif not self.has_zeros and low <= 0 and self.variance != PowerVariance(0.0):
            allowed = "above 0"
        elif sample.exposure is not None and self.link != "Log":
            raise ValueError(f"exposure needs a log link, not {self.link}")
        else:
            return
        raise ValueError(
            f"the {self.family} family needs values {allowed}, but {name} runs from {low:g} to "
            f"{high:g}"
        )

    def response(self, linear: Floats, deriv: int = 0) -> Floats:
        """Return the inverse link, or its first or second derivative."""
        link = self._link
        if self._power:
            # A power reaches the end of its range at 0, and stays there.
            linear = linear if self._power == 1 else np.maximum(linear, 0.0)
        elif self.link != "Cauchy":
            linear = np.clip(linear, -300, 300)
        with np.errstate(all="ignore"):
            if self.link == "Log":
                return np.exp(linear)
            return (link.inverse, link.inverse_deriv, link.inverse_deriv2)[deriv](linear)

    def linear(self, mean: Floats) -> Floats:
        """Return the link of some means."""
        with np.errstate(all="ignore"):
            return np.log(mean) if self.link == "Log" else self._link(mean)

    def derivatives(self, chunk: Chunk, linear: Floats) -> tuple[Floats, Floats]:
        """Return the weighted scores, and the loss's expected second derivatives."""
        return self.derivatives_at(chunk, *self.with_exposure(chunk, linear))

    def with_exposure(self, chunk: Chunk, linear: Floats) -> tuple[Floats, Floats]:
        """Return the linear predictor with any log of exposure added, and the means."""
        if chunk.exposure is not None:
            linear = linear + np.log(chunk.exposure)
        return linear, self.response(linear)

    def derivatives_at(
        self, chunk: Chunk, linear: Floats, mean: Floats, *, observed: bool = False
    ) -> tuple[Floats, Floats]:
        """Return the weighted scores, and the loss's expected or observed second derivatives."""
        slope = mean if self.link == "Log" else self.response(linear, 1)
        residual, weights = chunk.y - mean, chunk.weights / self.variance(mean)
        if self.bound_margin:
            with np.errstate(all="ignore"):
                # On a bound of y, the least loss is 0.
                near = self.variance.loss(chunk.y, mean) < self.bound_margin
            weights[near & self.on_bound(chunk.y)] = 0.0
        gain = weights * slope
        curvature = gain * slope
        if observed:
            curvature += residual * (gain * (slope * self.variance.log_slope(mean)))
            curvature -= residual * weights * np.nan_to_num(self.response(linear, 2))
        return gain * residual, curvature

    def on_bound(self, y: Floats) -> Flags:
        """Find the values of y that the mean approaches only as the linear predictor runs off."""
        at_zero = self.has_zeros and (self._power or 0.0) <= 0
        return ((y == 0) & at_zero) | (
            (y == 1) & (self.family == "Binomial" and self._power is None)
        )

    def deviance(self, y: Floats, fitted: Floats) -> Floats:
        """Return each row's deviance."""
        with np.errstate(all="ignore"):
            return 2 * (self.variance.loss(y, fitted) - self.variance.loss(y, y))

    def null_fit(self, design: Design) -> Floats | float:
        """Return the fitted values of the model with one cell."""
        exposure, weights = design.sample.exposure, design.sample.weights
        if exposure is None:
            return design.mean_y
        return exposure * (design.mean_y / np.average(exposure, weights=weights))

    def with_separated_levels(self, levels: SeparatedLevels | None) -> Self:
        """Return the loss that records which absorbed levels were dropped."""
        return replace(self, unvarying=levels)

    def events(self, moments: CellMoments) -> Floats | None:
        """Count the rows of the rarer outcome, or the equal rows that would match uneven counts."""
        if not self.has_zeros:
            return None
        mean = moments.mean[-1]
        rarer = np.minimum(mean, 1 - mean) if self.family == "Binomial" else mean
        squares = rarer**2 + moments.squares[-1] / np.maximum(moments.weight, 1e-300)
        return moments.count * rarer**2 / np.maximum(squares, 1e-300)

    def response_range(self, design: Design) -> ResponseRange:
        """Return the family's bounds, and each cell's exposure or trials."""
        exposure, outcomes = design.sample.exposure, design.sample.outcomes
        if outcomes is not None:
            exposure = outcomes if exposure is None else outcomes * exposure
        if exposure is not None:
            exposure = np.bincount(design.cell, exposure, len(design.moments.count))
        return ResponseRange(
            0.0 if self.has_zeros or self.link != "Identity" else -np.inf,
            1.0 if self.family == "Binomial" else np.inf,
            self.family == "Binomial" and extremes(design.moments) == (0, 1, True),
            confined=True,
            exposure=exposure,
        )

    def skew_terms(
        self, fit: Fit, chunk: Chunk, score: Floats, unit: float
    ) -> tuple[Floats, Floats]:
        """Return the powers of the residuals on the scale of y."""
        return super().skew_terms(fit, chunk, chunk.weights * (chunk.y - fit.fitted(chunk)), unit)
