"""A treatment's effect as a weighted mean, and its doubly robust average.

Once y and the treatment are centred on their means given x, the effect at x is the mean there of
their ratio, weighted by the squared treatment (Nie and Wager 2021). So it needs no forest of its
own kind: the splits of least squared error in that ratio are those that separate effects best.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from partreg.forests.growing import Grower, Growth, Response
from partreg.forests.tuning import tuned
from partreg.support.arrays import Floats, Integers

_FEWEST_TREES, _LEAST_LEAF, _MOST_STAGES = 100, 5, 4
# No row's treatment is taken to vary by less than this share of the overall variance.
_LEAST_SHARE = 0.04


def _centred(grower: Grower, response: Response, growth: Growth) -> Floats:
    """Return y less its mean given x, out of bag.

    A forest flattens a trend, which would leave confounding behind, so further forests are fitted
    to the residuals for as long as that lowers their error.
    """
    growth = tuned(grower, response, growth, None, (_LEAST_LEAF, max(len(response.y), _LEAST_LEAF)))
    left = response._replace(y=response.y - response.mean)
    for stage in range(_MOST_STAGES):
        trees = grower.grow(left, replace(growth, stream=growth.stream + stage), "Centring")
        if not left.weighted((found := grower.residuals(left, trees)) ** 2 - left.y**2).sum() < 0:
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
        """Centre the rows, with forests a quarter the size of the effect's."""
        sample, trees = grower.sample, max(growth.trees // 4, _FEWEST_TREES)
        assert (dose := sample.treatment) is not None

        def centred(values: Floats, stream: int) -> Floats:
            own = replace(growth, trees=trees, honest=False, stream=10 * stream)
            return _centred(grower, Response(values, sample.weights), own)

        y, treatment, low, high = centred(sample.y, 1), centred(dose, 2), dose.min(), dose.max()
        if ((dose == low) | (dose == high)).all():
            expected = np.clip(dose - treatment, low, high)
            treatment, variance = dose - expected, (expected - low) * (high - expected)
        else:
            variance = treatment**2 - centred(treatment**2, 3)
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
        self, effects: Floats, weights: Floats | None, clusters: Integers | None
    ) -> tuple[float, float, float]:
        """Return the doubly robust average effect, its standard error and degrees of freedom."""
        weights = np.ones(len(effects)) if weights is None else weights
        # These would average 1 if the variances were right, and scaling them to do so is steadier.
        scale = np.average(self.treatment**2 / self.variance, weights=weights)
        errors = self.y - effects * self.treatment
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
