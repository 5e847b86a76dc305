"""Generated designs on which bands and tests tend to fail, for every kind of fit."""

import numpy as np
from scipy import signal, stats
from scipy.special import expit, ndtr, ndtri

import partreg as pr
from validation.calibration.design import Design, bernoulli, drawn, given_noise, normal, poisson


def _sine(d):
    return np.sin(6 * d.x)


def _bump(d):
    return 4 * d.x - 2 + 0.8 * np.exp(-256 * (d.x - 0.5) ** 2)


def _spending(zeros, spread):
    def response(rng, mean, data):
        amounts = rng.lognormal(-(spread**2) / 2, spread, len(mean))
        return mean * amounts * (rng.random(len(mean)) > zeros) / (1 - zeros)

    return response


def _noise(law, level=None):
    """Return additive noise from a scipy distribution, with mean 0 or that quantile at 0."""
    centre = law.mean() if level is None else law.ppf(level)
    return lambda rng, mean, data: mean + law.rvs(len(mean), random_state=rng) - centre


def _delays(rng, mean, data):
    """Whole minutes, with the median -2 only just, and a long right tail."""
    late = rng.random(len(mean)) < 0.3
    return np.round(np.where(late, rng.exponential(45, len(mean)), rng.normal(-3.8, 4, len(mean))))


def _grouped(*sizes):
    """Return columns in which x and the noise e share a shock with each way of clusters."""

    def columns(rng, n):
        ways = {name: rng.integers(size, size=n) for name, size in zip("gh", sizes, strict=False)}
        shocks = sum(rng.normal(size=(2, way.max() + 1))[:, way] for way in ways.values())
        latent, noise = (shocks + rng.normal(size=(2, n))) / np.sqrt(len(ways) + 1)
        return {"x": ndtr(latent), "e": noise, **ways}

    return columns


def _series(rng, n):
    latent, noise = signal.lfilter([0.8], [1, -0.6], rng.normal(size=(2, n)))
    return {"x": ndtr(latent), "e": noise}


def _panel(units, periods):
    """Return a panel with a skewed x that mostly varies between units, and effects of mean 0."""

    def columns(rng, n):
        g, t = np.divmod(np.arange(n), periods)
        level, trend = rng.normal(size=units)[g], t / periods
        effects = 2 * level + trend
        x = np.exp(level + trend + 0.3 * rng.normal(size=n))
        return {"x": x, "g": g, "t": t, "e": effects - effects.mean() + rng.normal(size=n) / 2}

    return columns


def _with_control(rng, n):
    x = rng.random(n)
    return {"x": x, "w": 2 * x + rng.normal(size=n), "size": rng.lognormal(0, 1, n)}


def _experiment(n, effect, baseline, response=normal, share=0.3):
    """Return a design whose curve is the effect of a treatment that a share of the rows get."""
    return Design(
        n,
        effect,
        lambda rng, m, d: response(rng, np.asarray(baseline(d) + m * d.d), d),
        lambda rng, n: {"x": rng.random(n), "d": 1.0 * (rng.random(n) < share)},
        {"treatment": "d"},
    )


def _wild(rng, n):
    return {"x": np.append(rng.normal(size=n - 1), 1e6)}


def _mass_at_zero(rng, n):
    return {"x": rng.exponential(size=n) * (rng.random(n) < 0.4)}


def _square(rng, n):
    return dict(zip("xz", rng.random((2, n)), strict=True))


def _cloud(correlation):
    def columns(rng, n):
        first, second = rng.normal(size=(2, n))
        mixed = correlation * first + np.sqrt(1 - correlation**2) * second
        return {"x": np.exp(0.7 * first), "z": mixed}

    return columns


def _by_level(rng, n):
    return {"x": rng.random(n), "z": rng.choice(["a", "b", "c"], n, p=[0.6, 0.3, 0.1])}


def _cube(rng, n):
    return dict(zip("xzv", rng.random((3, n)), strict=True))


_AT_ZERO = {"controls": "w", "at": "zero"}
_TWO = "y ~ x + z"

TUNING = {
    "0/1, logistic": Design(2000, lambda d: expit(6 * d.x - 5), bernoulli, nulls=("increasing",)),
    "0/1, rare": Design(5000, lambda d: d.x, bernoulli, drawn("beta", 0.5, 10), nulls=(1,)),
    "logit, normal x": Design(
        5000,
        lambda d: expit(1.5 * d.x - 4),
        bernoulli,
        drawn("normal"),
        {"family": "logit"},
        ("increasing", 1),
    ),
    "logit, steep": Design(
        10_000,
        lambda d: expit(2.7 * d.x - 6),
        bernoulli,
        drawn("normal"),
        {"family": "logit"},
        ("increasing", 1),
    ),
    "logit, control": Design(
        3000,
        lambda d: expit(_sine(d) - 3),
        lambda rng, p, d: bernoulli(rng, expit(np.log(p / (1 - p)) + d.w), d),
        _with_control,
        {"family": "logit", **_AT_ZERO},
    ),
    "Poisson, exposure": Design(
        1000,
        lambda d: np.exp(4 * d.x - 5),
        lambda rng, m, d: poisson(rng, m * d["size"], d),
        _with_control,
        {"family": "poisson", "exposure": "size"},
        (1,),
    ),
    "counts": Design(1000, lambda d: 2 * d.x**2, poisson, nulls=(2, "convex")),
    "spending": Design(
        2000, lambda d: 0.1 * np.exp(2 * d.x + 0.5), _spending(0.9, 1), nulls=("increasing",)
    ),
    "lognormal noise, flat": Design(
        1000, lambda d: 0 * d.x, _noise(stats.lognorm(1)), nulls=(0, "increasing", "concave")
    ),
    "bump, linear spline": Design(1000, _bump, options={"degree": 1, "smoothness": 1}),
    "bump, cubic spline": Design(1000, _bump, options={"degree": 3, "smoothness": 3}),
    "few dots": Design(
        2000, lambda d: d.x**2, normal, drawn("exponential"), {"partition": pr.EqualCount(20)}, (2,)
    ),
    "median of whole numbers": Design(
        20_000, lambda d: 0 * d.x - 2, _delays, options={"quantile": 0.5}, nulls=(0,)
    ),
    "median of counts": Design(
        3000,
        lambda d: stats.poisson.median(1 + 5 * d.x),
        lambda rng, m, d: poisson(rng, 1 + 5 * d.x, d),
        options={"quantile": 0.5},
        nulls=("increasing",),
    ),
    "median, mass at zero": Design(
        3000,
        lambda d: np.maximum(3 * d.x - 1, 0),
        lambda rng, m, d: np.maximum(normal(rng, 3 * d.x - 1, d), 0),
        options={"quantile": 0.5},
        nulls=("convex",),
    ),
    "0.9 quantile, t(3)": Design(600, _sine, _noise(stats.t(3), 0.9), options={"quantile": 0.9}),
    "median, flat": Design(
        500, lambda d: 0 * d.x, options={"quantile": 0.5}, nulls=(1, "increasing")
    ),
    "two ways of clusters": Design(
        3000, lambda d: d.x, given_noise, _grouped(20, 30), {"cluster": ["g", "h"]}, (1, "convex")
    ),
    "panel": Design(
        1680,
        lambda d: np.log(d.x),
        given_noise,
        _panel(140, 12),
        {"absorb": "g + t", "cluster": "g"},
    ),
    "series": Design(3000, _sine, given_noise, _series, {"cov_type": "HAC"}),
    "weights and a control": Design(
        1000,
        _sine,
        lambda rng, m, d: normal(rng, m + 3 * d.w, d),
        _with_control,
        {"weights": "size", **_AT_ZERO},
    ),
    "break": Design(
        1000,
        lambda d: _sine(d) + 2 * (d.x >= 0.3),
        options={"partition": pr.EqualCount(breaks=[0.3])},
    ),
    "one wild x": Design(1000, lambda d: np.tanh(d.x), normal, _wild, nulls=("increasing",)),
    "six values of x": Design(500, lambda d: d.x % 2, normal, drawn("binomial", 5, 0.4)),
    "x with mass at zero": Design(2000, lambda d: (d.x > 0) + np.log1p(d.x), normal, _mass_at_zero),
    "slope": Design(
        2000,
        _sine,
        options={"degree": 1, "smoothness": 1, "deriv": 1},
        deriv=1,
        slope=lambda d: 6 * np.cos(6 * d.x),
    ),
    "effect": _experiment(2000, _sine, lambda d: 3 * d.x**2),
    "effect, 0/1": _experiment(2000, lambda d: 0.1 * d.x, lambda d: 0.03 + 0.1 * d.x, bernoulli),
    "effect, 0/1, few treated": _experiment(
        2000, lambda d: 0.1 * d.x, lambda d: 0.1 + 0 * d.x, bernoulli, 0.1
    ),
    "effect, spending": _experiment(3000, lambda d: d.x, lambda d: 1 + d.x, _spending(0.7, 1), 0.2),
    "effect, lognormal, few untreated": _experiment(
        1000, lambda d: d.x, _sine, _noise(stats.lognorm(1)), 0.8
    ),
    "low bump": Design(1000, lambda d: _bump(d) / 2),
    "fast wave": Design(5000, lambda d: 2 * np.sin(40 * d.x)),
    "surface": Design(2000, lambda d: 2 * np.sin(3 * d.x) * d.z, normal, _square, formula=_TWO),
    "surface, peak": Design(
        5000,
        lambda d: 3 * np.exp(-20 * ((d.x - 0.5) ** 2 + (d.z - 0.4) ** 2)),
        normal,
        _square,
        {"partition": pr.Tree()},
        formula=_TWO,
    ),
    "surface, skewed cloud": Design(
        2000, lambda d: d.x - d.z, _noise(stats.expon()), _cloud(0.7), nulls=(1,), formula=_TWO
    ),
    "curve by level": Design(
        1500, lambda d: _sine(d) * (d.z == "a") + d.x, normal, _by_level, formula=_TWO
    ),
    "0/1, U shape": Design(1000, lambda d: 0.01 + 3.9 * (d.x - 0.5) ** 2, bernoulli, nulls=(2,)),
    "0/1, near one": Design(
        3000, lambda d: 1 - 0.1 * np.exp(-d.x), bernoulli, drawn("exponential"), nulls=("concave",)
    ),
    "probit": Design(
        1500, lambda d: ndtr(d.x - 3), bernoulli, drawn("gamma", 2), {"family": "probit"}, (1,)
    ),
    "overdispersed counts": Design(
        2000,
        lambda d: np.exp(np.sin(d.x)),
        lambda rng, m, d: poisson(rng, m * rng.gamma(0.5, 2, len(m)), d),
        drawn("normal"),
        {"family": "poisson"},
    ),
    "claims": Design(5000, lambda d: 1 + d.x, _spending(0.8, 1.2), drawn("lognormal"), nulls=(1,)),
    "left skew": Design(
        400, lambda d: d.x, lambda rng, m, d: m + 1 - rng.exponential(size=len(m)), nulls=(1,)
    ),
    "kink": Design(
        3000,
        lambda d: 6 * np.abs(d.x - 0.37),
        options={"partition": pr.EqualCount(5)},
        nulls=("convex",),
    ),
    "0.1 quantile, t(4)": Design(
        1500, lambda d: d.x, _noise(stats.t(4), 0.1), drawn("normal"), {"quantile": 0.1}, (1,)
    ),
    "0.75 quantile of counts": Design(
        5000,
        lambda d: stats.poisson.ppf(0.75, 2 + _sine(d)),
        lambda rng, m, d: poisson(rng, 2 + _sine(d), d),
        options={"quantile": 0.75},
    ),
    "clustered median": Design(
        3000, _sine, given_noise, _grouped(50), {"quantile": 0.5, "cluster": "g"}
    ),
    "clustered 0/1": Design(
        4000,
        lambda d: 0.02 + 0.2 * d.x,
        lambda rng, p, d: 1.0 * (d.e < ndtri(p)),
        _grouped(60),
        {"cluster": "g"},
        (1,),
    ),
    "two ways of 25 clusters": Design(
        2000,
        lambda d: 0 * d.x,
        given_noise,
        _grouped(25, 25),
        {"cluster": ["g", "h"]},
        (0, "decreasing"),
    ),
    "short panel": Design(
        2000,
        lambda d: np.sqrt(d.x),
        given_noise,
        _panel(400, 5),
        {"absorb": "g + t", "cluster": "g"},
    ),
    "weighted counts": Design(
        2000, lambda d: 1 + _sine(d) / 2, poisson, _with_control, {"weights": "size"}
    ),
    "heavy-tailed x": Design(
        3000, lambda d: np.arcsinh(d.x), normal, drawn("standard_t", 2), nulls=("increasing",)
    ),
    "second derivative": Design(
        3000, _sine, options={"degree": 2, "smoothness": 2}, deriv=2, slope=lambda d: -36 * _sine(d)
    ),
    "surface, ridge": Design(
        4000, lambda d: np.sin(2 * d.z) + np.log(d.x), normal, _cloud(0.4), formula=_TWO
    ),
    "surface, 0/1": Design(
        5000, lambda d: expit(3 * d.x + 2 * d.z - 4), bernoulli, _square, formula=_TWO
    ),
    "three predictors": Design(
        5000, lambda d: np.sin(4 * d.x) + 2 * d.z * d.v, normal, _cube, formula="y ~ x + z + v"
    ),
    "two corners": Design(10_000, lambda d: 8 * np.clip(d.x, 0.28, 0.61)),
}

SET_ASIDE = {
    "dip near an end": Design(2500, lambda d: d.x - np.exp(-300 * (d.x - 0.17) ** 2)),
    "hinge, skewed x": Design(
        5000, lambda d: 2 * np.minimum(d.x, 1.3), normal, drawn("gamma", 2), nulls=("concave",)
    ),
    "kink, many rows": Design(20_000, lambda d: 5 * np.maximum(d.x - 0.72, 0) - d.x),
    "tent": Design(6000, lambda d: np.maximum(1.2 - 5 * np.abs(d.x - 0.44), 0)),
    "square root": Design(4000, lambda d: 4 * np.sqrt(d.x), nulls=("increasing",)),
    "chirp": Design(3000, lambda d: np.sin(25 * d.x**2)),
    "logit, hump": Design(
        4000,
        lambda d: expit(2 * np.exp(-4 * d.x**2) - 2),
        bernoulli,
        drawn("normal"),
        {"family": "logit"},
    ),
    "median, corner": Design(
        2000,
        lambda d: 4 * np.abs(d.x - 0.55),
        _noise(stats.expon(), 0.5),
        options={"quantile": 0.5},
    ),
    "effect, counts": _experiment(1500, lambda d: d.x**2, lambda d: 0.2 + d.x, poisson, 0.25),
    "effect, 0/1, even arms": _experiment(
        1000, lambda d: -0.1 * d.x, lambda d: 0.95 - 0.2 * d.x, bernoulli, 0.5
    ),
}
