"""Designs with many predictors for forests: those tuned on, and those set aside."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from validation.calibration.design import Design, bernoulli, poisson


def _uniform(rng, shape):
    return rng.random(shape)


def _normal(rng, shape):
    return rng.normal(size=shape)


def _correlated(rng, shape):
    return np.exp((rng.normal(size=shape) + rng.normal(size=shape[1])) / 2)


def _gaussian(sd):
    return lambda rng, mean, x: mean + sd * rng.normal(size=len(mean))


def _ramp(x):
    return 1 + expit(20 * (x - 1 / 3))


def _friedman(x):
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def _design(draw_x, axes, truth, noise=None, chance=None, baseline=None, dose=False, clusters=0):
    """Return a curve, or with a ``chance`` of treatment, an effect on top of a baseline.

    Its functions take an array with a row for each predictor.
    """
    names, noise = [f"x{axis}" for axis in range(axes)], noise or _gaussian(1)

    def columns(rng, n):
        x, g = draw_x(rng, (axes, n)), np.arange(n) % (clusters or n)
        rows = dict(zip(names, x, strict=True)) | {"g": g}
        if chance:
            rows["d"] = chance(x) + rng.normal(size=n) if dose else rng.random(n)[g] < chance(x)
        return rows

    def response(rng, mean, data):
        x = data[names].to_numpy().T
        if chance:
            mean = (baseline(x) if baseline else 0) + mean * data.d.to_numpy()
        return noise(rng, mean, x) + bool(clusters) * rng.normal(0, 0.5, len(data))[data.g]

    options = {"treatment": "d"} if chance else {}
    return Design(
        1000,
        lambda d: truth(d[names].to_numpy().T) + np.zeros(len(d)),
        response,
        columns,
        options | ({"cluster": "g"} if clusters else {}),
        formula="y ~ " + " + ".join(names),
    )


def as_arrays(design, rng, n):
    """Return y, the predictors, the treatment and its effect, as a peer takes them."""
    rows = replace(design, n=n).draw(rng)
    columns = rows.y, rows[design.predictors], rows.d, design.truth(rows)
    return [np.asarray(column, dtype=float) for column in columns]


HINGE = _design(
    _normal,
    10,
    lambda x: x[0].clip(0),
    chance=lambda x: 0.5,
    baseline=lambda x: x[1] + x[2].clip(max=0),
)
TUNING = {
    "Friedman": _design(_uniform, 8, _friedman),
    "sine": _design(_uniform, 3, lambda x: np.sin(6 * x[0]) + x[1]),
    "plane": _design(_normal, 5, lambda x: x[0] + (x[1] - x[2]) / 2),
    "noise": _design(_uniform, 5, lambda x: 0.0),
    "step": _design(_uniform, 4, lambda x: (x[0] > 0.5) + x[1], _gaussian(0.5)),
    "weak trends": _design(_normal, 10, lambda x: 0.15 * x.sum(axis=0), _gaussian(2)),
    "little noise": _design(_uniform, 3, lambda x: x[0] + x[1] * x[2], _gaussian(0.1)),
    "rare events": _design(_normal, 4, lambda x: expit(-3.5 + x[0]), bernoulli),
    "clusters": _design(_uniform, 3, lambda x: 2 * x[0], clusters=30),
    "twenty predictors": _design(_normal, 20, lambda x: np.tanh(x[0]) + np.abs(x[1])),
    "counts": _design(_uniform, 4, lambda x: np.exp(2 * x[0] - x[1]), poisson),
    "ridge": _design(_normal, 10, lambda x: np.sin(x[0] + x[1]) + x[2].clip(0), _gaussian(0.5)),
    "product": _design(_normal, 8, lambda x: x[0] * x[1] + np.cos(x[2]), _gaussian(0.7)),
    "effect: hinge": HINGE,
    "effect: ramps": _design(
        _uniform, 6, lambda x: _ramp(x[0]) * _ramp(x[1]), chance=lambda x: 0.5
    ),
    "effect: none, confounded": _design(
        _uniform,
        5,
        lambda x: 0.0,
        chance=lambda x: (1 + 20 * x[0] * (1 - x[0]) ** 3) / 4,
        baseline=lambda x: 2 * x[0] - 1,
    ),
    "effect: confounded trends": _design(
        _normal,
        5,
        lambda x: 1 + x[0] / 2,
        chance=lambda x: expit(x[0] * 0.8 + x[1] / 2),
        baseline=lambda x: 2 * x[0] + x[1] + x[2],
    ),
    "effect: one in ten treated": _design(_uniform, 4, lambda x: 2 * x[0], chance=lambda x: 0.1),
    "effect: of a dose": _design(
        _normal,
        4,
        lambda x: 1.0 * (x[0] > 0),
        chance=lambda x: x[1],
        baseline=lambda x: x[1],
        dose=True,
    ),
}
SET_ASIDE = {
    "bowl": _design(_normal, 4, lambda x: (x[0] ** 2 + x[1] ** 2) / 2),
    "skewed x": _design(_correlated, 6, lambda x: np.log(x[0]) + np.sqrt(x[1]), _gaussian(0.5)),
    "uneven noise": _design(
        _uniform,
        5,
        lambda x: 3 * x[0] * x[1],
        lambda r, m, x: m + 2 * x[2] * r.standard_t(4, len(m)),
    ),
    "spending": _design(
        _uniform, 3, lambda x: 1 + 2 * x[0], lambda r, m, x: m * r.lognormal(-0.5, 1, len(m))
    ),
    "thirty predictors": _design(_uniform, 30, lambda x: 2 * np.sin(4 * x[0]) + 2 * x[1] * x[2]),
    "peak": _design(_uniform, 10, lambda x: 4 * np.exp(-6 * ((x[:3] - 0.5) ** 2).sum(axis=0))),
    "effect: wave": _design(
        _uniform, 4, lambda x: np.sin(5 * x[0]), chance=lambda x: 0.3, baseline=lambda x: 4 * x[1]
    ),
    "effect: on a 0/1 response": _design(
        _uniform,
        4,
        lambda x: 0.3 * x[0],
        bernoulli,
        lambda x: 0.3 + 0.4 * x[1],
        lambda x: 0.4 * x[1],
    ),
    "effect: skewed confounder": _design(
        _correlated,
        5,
        lambda x: np.log(x[1]),
        chance=lambda x: expit(np.log(x[0])),
        baseline=lambda x: 2 * np.sqrt(x[0]),
    ),
    "effect: treated clusters": _design(
        _uniform, 3, lambda x: 1 + x[0], chance=lambda x: 0.5, clusters=50
    ),
}
