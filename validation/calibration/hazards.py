"""What real data do to a method. Each hazard changes one thing about the plain design."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import signal, stats
from scipy.special import expit, logit, ndtr

from validation.calibration.design import bernoulli, given_noise

_HEAP = 0.4
_SITE_EFFECTS = {f"s{k}": np.sin(k * k) / 2 for k in range(40)}


@dataclass(frozen=True)
class Hazard:
    """How rows are drawn, for any kind of fit.

    By default x is uniform, and the noise e is standard normal. ``columns`` replaces those or adds
    others. A study's signal s, which lies within 2 of 0, gives y the mean
    ``link(level + scale * s)``. ``chance`` is that of being treated, or in the second group, and
    ``first_stage`` is how far a cutoff raises the chance of taking a treatment up. A ``category``
    is one more predictor, and ``departure`` is added to any signal that is not flat.

    The hazard applies to outputs with the trait that it ``needs``, and without those that it
    ``bars``. Both give the reason.
    """

    n: int = 1000
    columns: Callable = lambda rng, n: {}
    options: dict = field(default_factory=dict)
    response: Callable = given_noise
    level: float = 0.0
    scale: float = 1.0
    link: Callable = lambda linear: linear
    chance: Callable = lambda x: 0.5
    first_stage: float = 0.6
    category: str | None = None
    departure: Callable = lambda rows: 0.0
    copies: int = 1
    needs: dict = field(default_factory=dict)
    bars: dict = field(default_factory=dict)

    def mean(self, signal):
        return self.link(self.level + self.scale * signal)

    def why_not(self, traits):
        """Return why the hazard cannot apply to an output with these traits, or None if it can."""
        lacking = [reason for trait, reason in self.needs.items() if trait not in traits]
        barred = [reason for trait, reason in self.bars.items() if trait in traits]
        return next(iter(lacking + barred), None)


def noise_from(law):
    return lambda rng, n: {"e": (law.rvs(n, random_state=rng) - law.mean()) / law.std()}


def clusters(sizes, shared=0.5):
    """Return rows in clusters of these relative sizes, which share that much of x and the noise."""

    def columns(rng, n):
        g = rng.choice(len(sizes), n, p=sizes / np.sum(sizes))
        own, shocks = rng.normal(size=(2, n)), rng.normal(size=(2, len(sizes)))[:, g]
        latent, e = np.sqrt(shared) * shocks + np.sqrt(1 - shared) * own
        return {"x": ndtr(latent), "e": e, "g": g}

    return columns


def clusters_at_values(count, shared=0.2):
    """Return rows whose cluster is their value of x, as a cohort's is."""

    def columns(rng, n):
        rows = clusters(np.ones(count), shared)(rng, n)
        return rows | {"x": (rows["g"] + 0.5) / count}

    return columns


def _sites(rng, n):
    """The same sites in every sample."""
    return {"site": rng.choice(list(_SITE_EFFECTS), n)}


def lognormal_weights(spread):
    return lambda rng, n: {"size": rng.lognormal(0, spread, n)}


def _series(rng, n):
    e = signal.lfilter([np.sqrt(1 - 0.7**2)], [1, -0.7], rng.normal(size=n + 50))[50:]
    return {"x": (np.arange(n) + 0.5) / n, "e": e}


def _heaped(rng, n):
    return {"x": np.where(rng.random(n) < 0.5, _HEAP, rng.random(n))}


def one_x_at(value):
    return lambda rng, n: {"x": rng.permutation(np.append(rng.random(n - 1), value))}


_EVENT = 0.002
_NO_QUANTILES = {"quantile": "every usual quantile of a rare event is 0"}
_ARMS = {"arms": "it has no arms or groups"}

HAZARDS = {
    "plain": Hazard(),
    "100 rows": Hazard(100),
    "skewed noise": Hazard(columns=noise_from(stats.lognorm(1))),
    "a 0.2% event": Hazard(
        5000, response=bernoulli, level=_EVENT, scale=_EVENT / 2, bars=_NO_QUANTILES
    ),
    "a 0.2% event, by logit": Hazard(
        5000,
        options={"family": "logit"},
        response=bernoulli,
        level=logit(_EVENT),
        scale=0.5,
        link=expit,
        bars=_NO_QUANTILES | {"linear": "it is a difference of means, and takes no family"},
    ),
    "an arm of 2%": Hazard(2000, chance=lambda x: 0.02, needs=_ARMS),
    "confounding": Hazard(2000, chance=lambda x: expit(4 * x - 2), needs=_ARMS),
    "15 clusters": Hazard(columns=clusters(np.ones(15)), options={"cluster": "g"}),
    # Of 50 clusters, the largest has a third of the rows, and half have under six rows.
    "very unequal clusters": Hazard(
        columns=clusters(np.arange(1, 51) ** -1.3), options={"cluster": "g"}
    ),
    "a cluster that is also x": Hazard(columns=clusters_at_values(40), options={"cluster": "x"}),
    "a cluster that is also a category": Hazard(
        columns=_sites,
        options={"cluster": "site"},
        category="site",
        departure=lambda d: d.site.map(_SITE_EFFECTS).astype(float),
        needs={"several": "it is for a single numeric predictor"},
    ),
    # The largest weight is about 600 times the median, and 1,000 rows count as about 70.
    "wild weights": Hazard(columns=lognormal_weights(2), options={"weights": "size"}),
    "x as time": Hazard(
        columns=_series,
        options={"cov_type": "HAC"},
        bars={"sort": "a sort's x varies within each period"},
    ),
    # Half of the rows report one value, and their mean is off the curve.
    "heaped x": Hazard(columns=_heaped, departure=lambda d: 0.5 * (d.x == _HEAP)),
    "one wild x": Hazard(columns=one_x_at(1000.0)),
    "repeated rows": Hazard(
        400, copies=3, needs={"prediction": "standard errors count copies as independent rows"}
    ),
    "a weak first stage": Hazard(first_stage=0.05, needs={"fuzzy": "it has no first stage"}),
}
