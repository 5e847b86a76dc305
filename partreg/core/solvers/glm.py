"""Generalised linear models: their families and links, and the rows that have no finite fit."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.solvers.absorber import Absorber
from partreg.core.solvers.base import Fit, Loss, level_start
from partreg.core.solvers.controls import Controls
from partreg.core.solvers.design import Chunk, Design
from partreg.core.solvers.families import (
    BinomialVariance,
    NegativeBinomialVariance,
    PowerVariance,
    Variance,
)
from partreg.core.solvers.fixed_effects import Unvarying
from partreg.core.solvers.glm_fixed_effects import held_over, starting_effects, with_effects
from partreg.core.solvers.matrices import Blocks
from partreg.core.solvers.normal_equations import invert
from partreg.core.solvers.run_off import separated_rows
from partreg.core.solvers.scoring import Scoring, System
from partreg.core.solvers.separation import Separation, find_separations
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
# Once converged, the loss of a row whose fit runs off to a bound of y is within this many
# tolerances of its least.
_AT_BOUND = 1e4
_SHORT_OF_BOUND = 1e-15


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
        Rows on a bound of y carry no weight once their loss is below this.
    var_power, link_power : float, optional
        The exponents of a Tweedie variance and of a Power link.
    quasi : bool
        Whether a binomial or Poisson dispersion is estimated.
    separations : tuple of Separation
        Once fitted, the controls whose rows were set aside.
    unvarying : Unvarying, optional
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
    unvarying: Unvarying | None = field(default=None, compare=False)

    has_link = True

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
    def of(cls, family: Any) -> "Glm":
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

    def averaging(self, absorber: Absorber, effects: Floats, rows: Sample) -> Absorber:
        """Return the absorber that holds these effects where they keep some rows' mean of y."""
        return held_over(self, absorber, effects, rows)

    def screen(self, controls: Controls, sample: Sample) -> tuple["Glm", Flags | None]:
        """Find the rows that single controls separate. Return the loss that records them too."""
        if not len(controls) or not (on_bound := self.on_bound(sample.y)).any():
            return self, None
        if np.ptp(sample.y) == 0:
            raise ValueError(
                f"the response is {sample.y[0]:g} in every row, so the controls have no finite "
                "estimates"
            )
        found, keep = find_separations(controls, sample, on_bound)
        return replace(self, separations=(*self.separations, *found)), ~keep if found else None

    def fit(self, design: Design) -> Fit:
        """Minimise the deviance. Rows that controls or effects help to separate get no weight."""
        if (direct := self._from_means(design)) is not None:
            return direct
        loss, aside = replace(self, bound_margin=0.0).screen(design.controls, design.sample)
        allowed = np.append(np.ones(design.basis.size, dtype=bool), ~design.controls.baseline)
        while True:
            fit, lost = loss._solve(_without(design, aside), allowed)
            rows = fit.set_aside
            if rows is None and lost.any():
                # Means may reach their bounds to within rounding, though the minimum is finite.
                every = fit.design.chunk(slice(None))
                rows = _to_set_aside(fit.design, (fit.curvature(every) == 0) & (every.weights > 0))
            if rows is not None:
                loss = replace(loss, separations=(*loss.separations, *_emptied_levels(fit, rows)))
                aside = rows if aside is None else aside | rows
            if not lost.any():
                assert isinstance(fit.loss, Glm)
                finished = replace(fit.loss, separations=loss.separations)
                return replace(fit, loss=finished, set_aside=aside)
            if rows is None:
                # Only the rows of separated cells bear on these columns.
                allowed = allowed & ~lost

    def _from_means(self, design: Design) -> Fit | None:
        """Return the fit without a pass over the rows, if it is each cell's proportion or count."""
        if self.family not in ("Binomial", "Poisson") or not design.is_cell_means:
            return None
        moments, overall = design.moments, design.mean_y
        top = 1.0 if self.family == "Binomial" else np.inf
        means = np.where(moments.count > 0, moments.mean[-1], overall)
        separated = (means <= 0) | (means >= top)
        has_limit = self.on_bound(means[separated]).all()
        if design.data.has("exposure") or not (has_limit and 0 < overall < top):
            return None
        # A separated cell stops short of its bound, as an iteration would.
        short = _SHORT_OF_BOUND * (1.0 if top == 1 else overall)
        means[separated] = means[separated].clip(short, top - short)
        levels = self.linear(means)
        curvature = moments.weight * self.response(levels, 1) ** 2 / self.variance(means)
        inverse = invert(design, Blocks.diagonal(curvature * ~separated))
        loss = replace(self, bound_margin=_AT_BOUND * short * bool(separated.any()))
        return Fit(design, loss, levels, inverse, separated=separated)

    def _solve(self, design: Design, allowed: Flags) -> tuple[Fit, Flags]:
        """Return the fit, and the control columns whose estimates run off to infinity."""
        start = self._start(design)
        if self.family != "Gaussian" and not self._power:
            start = np.append(start, starting_effects(self, design, start))
        elif design.absorber is not None:
            start = np.append(start, np.zeros(len(design.absorber.effects)))
        scoring = Scoring(design, self, start, allowed)
        loss = replace(self, bound_margin=_AT_BOUND * scoring.tolerance * self.has_zeros)
        (position, gram), supported = scoring.solve(loss), scoring.supported
        coefficients, effects = np.split(position, [design.size])
        plain = invert(design, gram, supported)
        lost, columns = supported & ~plain.kept, design.basis.columns
        separated = lost[columns].any(axis=1) | ~supported[columns].any(axis=1)
        separated &= design.moments.count > 0
        fit = Fit(design, loss, coefficients, plain, separated=separated)
        if design.absorber is not None or (lost | scoring.lost)[design.basis.size :].any():
            fit = replace(
                fit, set_aside=_to_set_aside(design, separated_rows(design, self, scoring))
            )
        if design.absorber is not None:
            fit = with_effects(self, replace(fit, effects=effects), scoring)
            lost = scoring.identified & ~fit.inverse.kept
        lost[: design.basis.size] = False
        if self.is_canonical or (design.is_cell_means and design.sample.exposure is None):
            return fit, lost
        # With absorbed effects no weight may be quite 0, as a whole level could then have none.
        exact = loss if design.absorber is None else self
        system = System.of(fit.design, exact, position, observed=True)
        observed = system.definite_inverse(plain.kept, fit.inverse, held=True)
        return replace(fit, observed=observed), lost

    def _start(self, design: Design) -> Floats:
        moments, overall = design.moments, np.array([design.mean_y])
        means = np.where(moments.count > 0, moments.mean[-1], overall)
        if self.has_zeros:
            top = 1 - 1e-12 if self.family == "Binomial" else np.inf
            overall = np.clip(overall if overall > 0 else overall + 1e-12, None, top)
            # One imagined row at the overall mean keeps every cell off the bounds.
            means = (means * moments.weight + overall) / (moments.weight + 1)
        if self._power != 1 and means.min() <= 0:
            raise ValueError(f"the {self.name} fit needs a positive mean in every cell")
        exposure = design.sample.mean_exposure
        levels, level = self.linear(means / exposure), self.linear(overall / exposure)[0]
        return level_start(design, levels, level)


def _without(design: Design, aside: Flags | None) -> Design:
    """Give some rows no weight. They keep their places, so that the clusters still match."""
    if aside is None:
        return design
    weights = design.sample.weights
    return design.reweighted(np.where(aside, 0.0, 1.0 if weights is None else weights))


def _to_set_aside(design: Design, separated: Flags) -> Flags | None:
    """Choose the separated rows to leave out, unless they are all that there is to fit."""
    if not separated.any():
        return None
    rows, moments = design.chunk(slice(None)), design.moments
    if not (others := ~separated & (rows.weights > 0)).any():
        terms = ["the controls"] * bool(len(design.controls))
        if design.absorber is not None:
            terms.append(f"the effects of {', '.join(design.absorber.effects.names)}")
        raise ValueError(
            f"the cells and {' and '.join(terms)} predict the response perfectly (separation). "
            "Use fewer cells, controls or effects"
        )
    # A cell whose y is constant is separated on its own, and stays to be flagged, less the rows of
    # any level that has nothing else to go on.
    aside = (moments.low[-1] < moments.high[-1])[design.cell]
    for levels in (*rows.rows.index, *(() if rows.levels is None else rows.levels)):
        aside |= (np.bincount(levels, others) == 0)[levels]
    aside &= separated
    return aside if aside.any() else None


def _emptied_levels(fit: Fit, aside: Flags) -> list[Separation]:
    """Return the controls' levels that lose all their rows, with the help of other columns."""
    rows, size = fit.design.chunk(slice(None)), len(fit.design.controls)
    before, after = (
        np.bincount(rows.rows.index[:, kept].ravel(), None, size) > 0
        for kept in (rows.weights > 0, (rows.weights > 0) & ~aside)
    )
    return [Separation(column) for column in np.flatnonzero(before & ~after).tolist()]
