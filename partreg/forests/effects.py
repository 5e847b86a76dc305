"""A treatment's effect as a weighted mean, and its doubly robust average.

Once y and the treatment are centred on their means given x, the effect at x is the mean there of
their ratio, weighted by the squared treatment (Nie and Wager 2021). So it needs no forest of its
own kind: the splits of least squared error in that ratio are those that separate effects best.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from partreg.forests.growing import Grower, Growth, Response
from partreg.forests.plane import fit_plane
from partreg.forests.tuning import tuned
from partreg.support.arrays import Floats, Integers

_FEWEST_TREES, _LEAST_LEAF, _MOST_STAGES = 100, 5, 4
# No row's treatment is taken to vary by less than this share of the overall variance.
_LEAST_SHARE = 0.04


def centred(grower: Grower, y: Floats, growth: Growth, stream: int, *, linear: bool) -> Floats:
    """Return y less its mean given x, from fits that leave each row out.

    A forest flattens a trend, which would leave confounding behind. So a plane may come first, and
    forests are fitted to the residuals for as long as that lowers their error. They are a quarter
    the size of the effect's forest, and each ``stream`` has random steps of its own.
    """
    weights, trees = grower.sample.weights, max(growth.trees // 4, _FEWEST_TREES)
    growth = replace(growth, trees=trees, honest=False, stream=10 * stream)
    left = Response(y - np.average(y, weights=weights), weights)

    def gain(residuals: Floats) -> float:
        return left.weighted(left.y**2 - residuals**2).sum()

    if linear:
        fitted, leverage = fit_plane(grower.sample.x, left.y, left.weights)
        # A row that the plane fits exactly has no residual of its own, and keeps its value.
        found = np.divide(left.y - fitted, 1 - leverage, out=left.y.copy(), where=leverage < 0.9)
        if gain(found) > 0:
            left = left._replace(y=found)
    growth = tuned(grower, left, growth, None, (_LEAST_LEAF, max(len(left.y), _LEAST_LEAF)))
    for stage in range(_MOST_STAGES):
        forest = grower.grow(left, replace(growth, stream=growth.stream + stage), "Centring")
        found = left.y - np.nan_to_num(forest.means(grower.sample.x, out_of_bag=True))
        if not gain(found) > 0:
            break
        left = left._replace(y=found)
    return left.y


@dataclass(frozen=True, eq=False)
class Centred:
    """The response and the treatment, each less its mean given x.

    Attributes
    ----------
    y, treatment : ndarray, shape (n,)
    variance : ndarray, shape (n,)
        That of the treatment given x, kept away from 0.
    certain : int
        The rows whose treatment x all but decides, so that their variance had to be raised.
    """

    y: Floats
    treatment: Floats
    variance: Floats
    certain: int

    @classmethod
    def of(cls, grower: Grower, growth: Growth) -> "Centred":
        """Centre the rows."""
        sample, dose = grower.sample, np.asarray(grower.sample.treatment)
        # A plane would take a probability or a variance out of its range.
        low, high = dose.min(), dose.max()
        two_arms = bool(((dose == low) | (dose == high)).all())
        y = centred(grower, sample.y, growth, 1, linear=True)
        treatment = centred(grower, dose, growth, 2, linear=not two_arms)
        if two_arms:
            expected = np.clip(dose - treatment, low, high)
            treatment, variance = dose - expected, (expected - low) * (high - expected)
        else:
            variance = treatment**2 - centred(grower, treatment**2, growth, 3, linear=False)
        least = _LEAST_SHARE * np.cov(dose, aweights=sample.weights, ddof=0)
        return cls(y, treatment, np.maximum(variance, least), int((variance < least).sum()))

    def response(self, weights: Floats | None) -> Response:
        """Return the response whose weighted mean near x is the effect there."""
        # The floor keeps the ratio finite, in rows that have next to no weight.
        floor = 1e-4 * np.sqrt(self.variance.mean())
        dose = np.copysign(np.maximum(np.abs(self.treatment), floor), self.treatment)
        squares = dose**2 if weights is None else dose**2 * weights
        return Response(self.y / dose, squares / squares.mean())

    def average(
        self, effects: Floats, errors: Floats, weights: Floats | None, clusters: Integers | None
    ) -> tuple[float, float, float]:
        """Return the doubly robust average effect, its standard error and degrees of freedom.

        ``errors`` are y less the effect and the baseline. Were they taken from the centred columns,
        any error in the chance of treatment would shrink the average towards 0.
        """
        weights = np.ones(len(effects)) if weights is None else weights
        # These would average 1 if the variances were right, and scaling them to do so is steadier.
        scale = np.average(self.treatment**2 / self.variance, weights=weights)
        scores = effects + self.treatment / (self.variance * scale) * errors
        estimate = np.average(scores, weights=weights)
        return float(estimate), *_error(weights * (scores - estimate) / weights.sum(), clusters)


def _error(parts: Floats, clusters: Integers | None) -> tuple[float, float]:
    """Return the standard error of a sum of centred parts, and its degrees of freedom."""
    parts = parts if clusters is None else np.bincount(clusters, parts)
    freedom = len(parts) - 1
    return float(np.sqrt(parts @ parts * len(parts) / freedom)), float(freedom)


def variation_pvalue(response: Response, effects: Floats, clusters: Integers | None) -> float:
    """Test, on one side, whether a response rises with its estimates out of bag."""
    departures = effects - np.average(effects, weights=response.weights)
    parts = response.weighted(departures * (response.y - response.mean))
    error, freedom = _error(parts - parts.mean(), clusters)
    # Rows predict each other, so each pair counts twice, which can double the variance.
    return float(stdtr(freedom, -parts.sum() / (np.sqrt(2) * error))) if error else 1.0
