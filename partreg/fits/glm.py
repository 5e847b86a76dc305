"""Generalised linear models, by iteratively reweighted least squares."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from partreg.arrays import Floats
from partreg.data.sample import Sample
from partreg.fits.base import Fit, Loss, level_start, newton_system
from partreg.fits.design import Chunk, Design
from partreg.fits.normal_equations import invert

_NAMED = {
    "logit": ("Binomial", "Logit"),
    "binomial": ("Binomial", "Logit"),
    "probit": ("Binomial", "Probit"),
    "poisson": ("Poisson", "Log"),
}
_FAMILIES = ("Binomial", "Poisson", "NegativeBinomial", "Gamma", "InverseGaussian", "Gaussian")
_LINKS = ("Logit", "Probit", "CLogLog", "LogLog", "Cauchy", "Log", "Identity")
_MAX_ITERATIONS = 100
_CONVERGED = 1e-13
# Once converged, rows whose fitted values run off to a bound of y are closer to it than this.
_AT_BOUND = 1e-9


@dataclass(frozen=True)
class Glm(Loss):
    """The deviance of a statsmodels family.

    Attributes
    ----------
    family, link : str
        The names of statsmodels' classes.
    alpha : float, optional
        The negative binomial's ancillary parameter.
    bound_margin : float
        Rows fitted this close to a bound of y carry no weight.
    """

    family: str
    link: str
    alpha: float | None = None
    bound_margin: float = 0.0

    def __post_init__(self) -> None:
        if self.family not in _FAMILIES or self.link not in _LINKS:
            raise ValueError(
                f"family must be one of {', '.join(_FAMILIES)} with a link among "
                f"{', '.join(_LINKS)}, not {self.family} with {self.link}"
            )

    @classmethod
    def of(cls, family: Any) -> "Glm":
        """Return the loss for a statsmodels family, or for the name of a common one."""
        if isinstance(family, str) and family.lower() in _NAMED:
            return cls(*_NAMED[family.lower()])
        family = family() if isinstance(family, type) else family
        if not hasattr(family, "link"):
            raise ValueError(
                f"family must be a statsmodels family or one of {list(_NAMED)}, not {family!r}"
            )
        links = {name.lower(): name for name in _LINKS}
        link = type(family.link).__name__
        return cls(type(family).__name__, links.get(link, link), getattr(family, "alpha", None))

    @cached_property
    def _model(self) -> Any:
        from statsmodels.genmod import families

        extra = {} if self.alpha is None else {"alpha": self.alpha}
        return getattr(families, self.family)(getattr(families.links, self.link)(), **extra)

    @property
    def name(self) -> str:
        """The method's name in summaries."""
        return f"{self.family}, {self.link.lower()} link"

    @property
    def has_link(self) -> bool:
        """Whether the coefficients are on another scale than y."""
        return True

    @property
    def known_dispersion(self) -> bool:
        """Whether the model fixes the variance of y given its mean."""
        return self.family in ("Binomial", "Poisson", "NegativeBinomial")

    def check(self, name: str, sample: Sample) -> None:
        """Refuse a response or an exposure that the family cannot take."""
        low, high = sample.y.min(), sample.y.max()
        if self.family == "Binomial" and (low < 0 or high > 1):
            allowed = "from 0 to 1"
        elif self.known_dispersion and low < 0:
            allowed = "of 0 or more"
        elif self.family in ("Gamma", "InverseGaussian") and low <= 0:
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
        link = self._model.link
        with np.errstate(all="ignore"):
            bounded = linear if self.link == "Identity" else np.clip(linear, -300, 300)
            return (link.inverse, link.inverse_deriv, link.inverse_deriv2)[deriv](bounded)

    def derivatives(self, chunk: Chunk, linear: Floats) -> tuple[Floats, Floats]:
        """Return the weighted scores and the working weights."""
        if chunk.exposure is not None:
            linear = linear + np.log(chunk.exposure)
        mean, slope = self.response(linear), self.response(linear, 1)
        residual = chunk.y - mean
        weights = chunk.weights * slope / self._model.variance(mean)
        if self.bound_margin:
            on_bound = (chunk.y == 0) | ((chunk.y == 1) & (self.family == "Binomial"))
            weights[on_bound & (np.abs(residual) < self.bound_margin)] = 0.0
        return weights * residual, weights * slope

    def deviance(self, y: Floats, fitted: Floats) -> Floats:
        """Return each row's deviance."""
        with np.errstate(all="ignore"):
            return self._model._resid_dev(y, fitted)

    def null_fit(self, design: Design) -> Floats | float:
        """Return the fitted values of the model with one cell."""
        exposure, weights = design.sample.exposure, design.sample.weights
        if exposure is None:
            return design.mean_y
        return exposure * (design.mean_y / np.average(exposure, weights=weights))

    def fit(self, design: Design) -> Fit:
        """Run Fisher scoring, and find the cells whose estimates run off to infinity."""
        coefficients = self._start(design)
        deviance = self._total_deviance(design, coefficients)
        supported = invert(design, newton_system(design, self, coefficients)[0]).kept
        for _ in range(_MAX_ITERATIONS):
            gram, score = newton_system(design, self, coefficients)
            step = invert(design, gram, supported) @ score
            dispersion = 1.0 if self.known_dispersion else deviance / design.sample.n
            if step @ score <= _CONVERGED * dispersion:
                break
            coefficients, deviance = self._descend(design, coefficients, step, deviance)
        else:
            if step @ score > np.sqrt(_CONVERGED) * dispersion:
                raise ValueError(f"the {self.name} fit did not converge. Try fewer cells")
        margin = _AT_BOUND * min(1.0, design.moments.high[-1].max() or 1.0)
        loss = replace(self, bound_margin=margin * self.known_dispersion)
        coefficients = coefficients + step
        inverse = invert(design, newton_system(design, loss, coefficients)[0], supported)
        lost = supported & ~inverse.kept
        if len(controls := np.flatnonzero(lost[design.basis.size :])):
            if np.ptp(design.sample.y) == 0:
                raise ValueError(
                    f"the response is {design.sample.y[0]:g} in every row, so the controls have no "
                    "finite estimates"
                )
            raise ValueError(
                f"the control {design.controls.names[controls[0]]} predicts the response perfectly "
                "(separation), so the curve has no finite estimate. Drop it or merge its levels"
            )
        separated = lost[design.basis.columns].any(axis=1) & (design.moments.count > 0)
        return Fit(design, loss, coefficients, inverse, separated=separated)

    def _start(self, design: Design) -> Floats:
        sample, moments, overall = design.sample, design.moments, design.mean_y
        if self.known_dispersion:
            overall = np.clip(overall, 1e-12, 1 - 1e-12 if self.family == "Binomial" else None)
        # One imagined row at the overall mean keeps every cell off the bounds.
        means = (moments.mean[-1] * moments.weight + overall) / (moments.weight + 1)
        if self.link == "Log" and means.min() <= 0:
            raise ValueError("a log link needs a positive mean in every cell")
        exposure = 1.0 if sample.exposure is None else sample.exposure.mean()
        link = self._model.link
        return level_start(design, link(means / exposure), link(overall / exposure))

    def _total_deviance(self, design: Design, coefficients: Floats) -> float:
        def total(chunk: Chunk) -> tuple[float]:
            fitted = self.response(chunk.rows.times(coefficients))
            fitted = fitted if chunk.exposure is None else fitted * chunk.exposure
            return ((chunk.weights * self.deviance(chunk.y, fitted)).sum(),)

        return design.total(total)[0]

    def _descend(
        self, design: Design, coefficients: Floats, step: Floats, deviance: float
    ) -> tuple[Floats, float]:
        """Halve a step until the deviance does not rise."""
        for halvings in range(30):
            trial = coefficients + step / 2**halvings
            if (found := self._total_deviance(design, trial)) <= deviance * (1 + 1e-10) + 1e-10:
                return trial, found
        return coefficients, deviance
