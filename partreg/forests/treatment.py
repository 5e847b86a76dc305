"""A treatment's effect as a weighted mean, and its doubly robust average.

Once y and the treatment are centred on their means given x, the effect at x is the mean there of
their ratio, weighted by the squared treatment (Nie and Wager 2021). So it needs no forest of its
own kind: the splits of least squared error in that ratio are those that separate effects best.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from partreg.core.moments.isotonic import isotonic_edges
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.forests.growing import Grower, Growth, Response
from partreg.forests.plane import fit_plane
from partreg.forests.tuning import tuned

_FEWEST_TREES, _LEAST_LEAF, _MOST_STAGES = 100, 5, 4
# Arms overlap where the treatment keeps this share of its variance: with equal arms, where the
# chance of treatment is from 1% to 99%.
_LEAST_SHARE = 0.04


def mean_given_x(grower: Grower, y: Floats, growth: Growth, stream: int, *, linear: bool) -> Floats:
    """Return each row's mean of y given x, from fits that leave the row out.

    A forest flattens a trend, which would leave confounding behind. So a plane may come first, and
    forests are fitted to the residuals for as long as that lowers their error. They are a quarter
    the size of the effect's forest, and each ``stream`` has random steps of its own.
    """
    x, weights = grower.sample.x, grower.sample.weights
    trees = max(growth.trees // 4, _FEWEST_TREES)
    growth = replace(growth, trees=trees, honest=False, stream=10 * stream)
    means = np.full(len(y), np.average(y, weights=weights))

    def added(change: Floats) -> bool:
        helps = np.average(change * (2 * (y - means) - change), weights=weights) > 0
        means[:] += change * helps
        return bool(helps)

    if linear:
        plane, leverage = fit_plane(x, left := y - means, weights)
        # A row that the plane fits exactly has no other rows to predict it.
        added((plane - leverage * left) / np.where(leverage < 0.9, 1 - leverage, np.inf))
    leaves = _LEAST_LEAF, max(len(y), _LEAST_LEAF)
    growth = tuned(grower, Response(y - means, weights), growth, None, leaves)
    for stage in range(_MOST_STAGES):
        own = replace(growth, stream=growth.stream + stage)
        forest = grower.grow(Response(y - means, weights), own, "Centring")
        if not added(np.nan_to_num(forest.means(x, out_of_bag=True))):
            break
    return means


def _calibrated(expected: Floats, dose: Floats, prior: float) -> Floats:
    """Return the isotonic fit of a treatment, with ``prior`` average rows added to each step."""
    step = np.searchsorted(isotonic_edges(expected, dose, None, 1), expected)
    return ((np.bincount(step, dose) + prior * dose.mean()) / (np.bincount(step) + prior))[step]


@dataclass(frozen=True, eq=False)
class Centred:
    """The response and the treatment, each less its mean given x.

    Attributes
    ----------
    y, treatment : ndarray, shape (n,)
    variance : ndarray, shape (n,)
        That of the treatment given x.
    least : float
        The variance below which x is taken to decide the treatment, so that arms do not overlap.
    """

    y: Floats
    treatment: Floats
    variance: Floats
    least: float

    @classmethod
    def of(cls, grower: Grower, growth: Growth) -> "Centred":
        """Centre the rows."""
        sample, dose = grower.sample, np.asarray(grower.sample.treatment)
        # A plane would take a probability or a variance out of its range.
        low, high = dose.min(), dose.max()
        two_arms = bool(((dose == low) | (dose == high)).all())
        y = sample.y - mean_given_x(grower, sample.y, growth, 1, linear=True)
        expected = mean_given_x(grower, dose, growth, 2, linear=not two_arms)
        least = _LEAST_SHARE * float(np.cov(dose, aweights=sample.weights, ddof=0))
        if two_arms:
            expected = expected.clip(low, high)
            # A forest blurs the edge of a region with one arm, which the rows in it still show.
            shown = _calibrated(expected, dose, sample.n / grower.units)
            expected = np.where((shown - low) * (high - shown) < least, shown, expected)
            treatment, variance = dose - expected, (expected - low) * (high - expected)
        else:
            treatment = dose - expected
            variance = mean_given_x(grower, treatment**2, growth, 3, linear=False)
        # Chances that are too moderate overstate the variance, which the residuals then show.
        seen, implied = (np.average(v, weights=sample.weights) for v in (treatment**2, variance))
        variance = variance * (seen / implied) if seen < implied else variance
        return cls(y, treatment, variance.clip(0), least)

    @property
    def overlap(self) -> Flags:
        """The rows that could have had another treatment."""
        return self.variance >= self.least

    @property
    def _prior(self) -> Floats:
        """The weight that each row gives to the overall effect, for want of overlap near it."""
        return (self.least - self.variance).clip(1e-8 * self.least)

    def response(self, weights: Floats | None) -> Response:
        """Return the response whose weighted mean near x is the effect there."""
        products, squares, prior = self.y * self.treatment, self.treatment**2, self._prior
        overall = np.average(products, weights=weights) / np.average(squares, weights=weights)
        masses = (squares + prior) * (1.0 if weights is None else weights)
        return Response((products + prior * overall) / (squares + prior), masses / masses.mean())

    def unknown(self, y: Floats) -> Floats:
        """Return how far off the effect at each row may be for want of overlap: up to y's SD."""
        per_unit = y.std() / (2 * np.sqrt(self.least / _LEAST_SHARE))
        return per_unit * self._prior / self.least

    def average(
        self, effects: Floats, errors: Floats, weights: Floats | None, clusters: Integers | None
    ) -> tuple[float, float, float]:
        """Return the doubly robust average where arms overlap, its error and degrees of freedom.

        ``errors`` are y less the effect and the baseline. Were they taken from the centred columns,
        any error in the chance of treatment would shrink the average towards 0.
        """
        kept = np.where(self.overlap, 1.0 if weights is None else weights, 0.0)
        inverse = self.treatment / np.maximum(self.variance, self.least)
        # This would be 1 if the variances were right, and dividing by it is steadier.
        scale = np.average(self.treatment * inverse, weights=kept)
        scores = effects + inverse / scale * errors
        estimate = np.average(scores, weights=kept)
        return float(estimate), *sum_error(kept * (scores - estimate) / kept.sum(), clusters)


def sum_error(parts: Floats, clusters: Integers | None) -> tuple[float, float]:
    """Return the standard error of a sum of centred parts, and its degrees of freedom."""
    parts = parts if clusters is None else np.bincount(clusters, parts)
    freedom = len(parts) - 1
    return float(np.sqrt(parts @ parts * len(parts) / freedom)), float(freedom)


def variation_pvalue(response: Response, effects: Floats, clusters: Integers | None) -> float:
    """Test, on one side, whether a response rises with its estimates out of bag."""
    departures = effects - np.average(effects, weights=response.weights)
    parts = response.weighted(departures * (response.y - response.mean)) / (response.y.var() or 1.0)
    error, freedom = sum_error(parts - parts.mean(), clusters)
    # Rows predict each other, so each pair counts twice, which can double the variance.
    return float(stdtr(freedom, -parts.sum() / (np.sqrt(2) * error))) if error else 1.0
