"""Designs for experiments, discontinuities, sorts, and rules whose cells depend on y."""

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.signal import lfilter

import partreg as pr
from validation.calibration.design import Design, given_noise


def _cube(axes):
    """Return a formula, and a sampler of its uniform predictors."""
    names = ["x", "z", "u", "v"][:axes]
    formula = "y ~ " + " + ".join(names)
    return formula, lambda rng, n: dict(zip(names, rng.random((axes, n)), strict=True))


def _experiment(n, axes=1, share=0.5, freedom=None, schools=0, whole=False, **options):
    """Return a randomised treatment whose effect bends with x, beside a baseline that varies more.

    The noise is t with this ``freedom``, or else normal. ``whole`` schools may be treated together.
    """
    formula, predictors = _cube(axes)

    def columns(rng, n):
        rows, units = predictors(rng, n), schools or n
        school, w = np.arange(n) % units, rng.normal(size=n)
        d = (rng.permutation(units)[school] / units if whole else rng.random(n)) < share
        noise = rng.standard_t(freedom, n) if freedom else rng.normal(size=n)
        e = np.sin(6 * rows[formula[-1]]) + w / 2 + (1 + d / 2) * noise
        e += bool(schools) * rng.normal(size=units)[school] / 2
        return rows | {"d": d, "w": w, "school": school, "e": e}

    return Design(
        n,
        lambda d: 2 * np.maximum(d.x - 0.4, 0) + 0.5,
        lambda rng, effect, d: d.e + d.d * effect,
        columns,
        {"treatment": "d", "cluster": "school" if schools else None, **options},
        formula=formula,
    )


EXPERIMENTS = {
    "n = 200": _experiment(200),
    "n = 2,000, a control": _experiment(2000, controls="w"),
    "one in ten treated": _experiment(1000, share=0.1),
    "t(3) noise": _experiment(1000, freedom=3),
    "40 schools, absorbed": _experiment(2000, schools=40, absorb="school"),
    "40 schools, treated whole": _experiment(2000, schools=40, whole=True),
    "tree, 4 predictors": _experiment(4000, axes=4),
    "tree, one in ten treated": _experiment(4000, axes=4, share=0.1),
    "tree of 8 leaves": _experiment(1000, axes=4, partition=pr.Tree(leaves=8)),
}

# Quintics on each side, fitted to Lee's elections and to Ludwig and Miller's Head Start counties,
# as in Calonico, Cattaneo and Titiunik (2014).
_LEE = [0.48, 1.27, 7.18, 20.21, 21.54, 7.33], [0.52, 0.84, -3.00, 7.99, -9.01, 3.56]
_HEAD_START = [3.71, 2.30, 3.28, 1.45, 0.23, 0.03], [0.26, 18.49, -54.81, 74.30, -45.02, 9.83]


def _quintics(sides):
    return lambda d: np.where(d.x < 0, polyval(d.x, sides[0]), polyval(d.x, sides[1]))


def _votes(rng, n):
    return {"x": 2 * rng.beta(2, 4, n) - 1, "e": rng.normal(0, 0.1295, n)}


def _fuzzy(rng, n):
    rows, keen = _votes(rng, n), rng.random(n)
    took, right = 1.0 * (keen < 0.2 + 0.55 * (rows["x"] >= 0)), rows["x"] >= 0
    return rows | {"took": took, "e": rows["e"] - 0.04 * right + 0.3 * took + 0.2 * keen}


def _clustered(rng, n):
    rows = _votes(rng, n) | {"g": rng.integers(0, 50, n), "z": rng.normal(size=n)}
    return rows | {"e": rows["e"] + rng.normal(0, 0.07, 50)[rows["g"]] + 0.1 * rows["z"]}


def _rounded(rng, n):
    return {"x": rng.integers(-40, 40, n) / 40, "e": rng.exponential(size=n)}


def _jump(n, curve, answer, columns=_votes, deriv=0, **options):
    options["partition"] = pr.EqualCount(2, breaks=[0])
    return Design(n, curve, given_noise, columns, options, deriv=deriv, answer=answer)


JUMPS = {
    "Lee": _jump(500, _quintics(_LEE), 0.04),
    "Head Start": _jump(500, _quintics(_HEAD_START), -3.45),
    "kink": _jump(2000, _quintics(_LEE), -0.43, deriv=1),
    "fuzzy": _jump(2000, _quintics(_LEE), 0.3, _fuzzy),
    "clusters and a control": _jump(
        2000, _quintics(_LEE), 0.04, _clustered, cluster="g", controls="z"
    ),
    "80 values of x, skewed noise": _jump(
        3000, lambda d: np.sin(2 * d.x) + (d.x >= 0), 1.0, _rounded
    ),
}


def _sort(periods, persistence, weights=None):
    """Return 40 firms whose returns load on a factor by their rank, so that the spread is 0.3."""

    def columns(rng, n):
        factor = lfilter([1], [1, -persistence], rng.standard_t(5, periods + 50))[50:]
        month, size = np.arange(periods).repeat(40), rng.lognormal(size=(periods, 40))
        loading = (size.argsort(axis=1).argsort(axis=1).ravel() // 8) / 4
        e = loading * factor[month] + 2 * rng.standard_t(4, n)
        cap = rng.lognormal(size=n)
        return {"month": month, "x": size.ravel(), "loading": loading, "e": e, "cap": cap}

    options = {"partition": pr.EqualCount(5, within="month", weighted=False), "weights": weights}
    return Design(
        40 * periods, lambda d: 0.3 * d.loading, given_noise, columns, options, answer=0.3
    )


SORTS = {
    "24 periods": _sort(24, 0.0),
    "120 periods, value-weighted": _sort(120, 0.1, "cap"),
    "120 periods, autocorrelation 0.3": _sort(120, 0.3),
    "600 periods, autocorrelation 0.3": _sort(600, 0.3),
}


def _noise_and_signal(rules, n, axes, signal):
    formula, columns = _cube(axes)
    return {
        f"{name}, {label}": Design(
            n, curve, columns=columns, options={"partition": rule}, formula=formula
        )
        for name, rule in rules.items()
        for label, curve in {"noise": lambda d: 0 * d.x, "signal": signal}.items()
    }


_TREES = {
    "16 leaves": pr.Tree(leaves=16),
    "automatic": pr.Tree(),
    "optimal": pr.OptimalTree(max_depth=2, thresholds=16),
}
TREES = _noise_and_signal(_TREES, 1000, 3, lambda d: np.sin(6 * d.x) + d.z)

# Here y decides when a cell closes, with no sample split. Each k gives about 16 cells.
_WEIGHTS = {
    "1 + |y|": (lambda y: 1 + np.abs(y), 95),
    "exp(y)": (np.exp, 95),
    "1 + 9 (y > 0)": (lambda y: 1 + 9 * (y > 0), 275),
}
_THRESHOLDS = {f"KThreshold, {name}": pr.KThreshold(k, f) for name, (f, k) in _WEIGHTS.items()}
_BOXES = {f"Gessaman, {name}": pr.Gessaman(4, f) for name, (f, _) in _WEIGHTS.items()}
STOPPING = {
    **_noise_and_signal(_THRESHOLDS, 800, 1, lambda d: np.sin(6 * d.x)),
    **_noise_and_signal(_BOXES, 800, 2, lambda d: np.sin(6 * d.x)),
}
